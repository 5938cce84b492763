"""Installs the chart with helm on a real Kubernetes API server."""

import json
import tomllib

import pytest
from ruamel.yaml import YAML

from crowdgauge.config import parse_site
from tests.deploy.containers import ROOT
from tests.deploy.kubernetes import CHART_DIRECTORY, decode_secret
from tests.deploy.pods import matches_selector

VALUES_FILES = sorted(
    [*CHART_DIRECTORY.glob("values*.yaml"), *CHART_DIRECTORY.glob("examples/*.yaml")]
)
WORKLOAD_KINDS = "deployments,statefulsets"


def render_objects(cluster, *options, release="site"):
    text = cluster.render_chart(release, *options)
    return [resource for resource in YAML(typ="safe").load_all(text) if resource]


def find_object(objects, kind, name_suffix):
    (match,) = [
        resource
        for resource in objects
        if resource["kind"] == kind and resource["metadata"]["name"].endswith(name_suffix)
    ]
    return match


def list_pod_templates(objects):
    kinds = ("Deployment", "StatefulSet")
    return [resource["spec"]["template"] for resource in objects if resource["kind"] in kinds]


def list_job_templates(objects):
    specs = [resource["spec"] for resource in objects if resource["kind"] in ("Job", "CronJob")]
    return [spec.get("jobTemplate", {"spec": spec})["spec"]["template"] for spec in specs]


@pytest.mark.parametrize("values", VALUES_FILES, ids=lambda path: path.stem)
def test_values_file_installs_and_upgrades_without_warnings(cluster, values):
    namespace = cluster.create_namespace(values.stem)
    release = ["site", CHART_DIRECTORY, "-n", namespace, "-f", values]
    cluster.run_helm("install", *release)
    cluster.run_helm("upgrade", *release, "--set=images.crowdgauge=crowdgauge:next")

    # Pod Security is enforced only on pods, and no controller runs here to create them.
    hook = YAML(typ="safe").load(cluster.run_helm("get", "hooks", "site", "-n", namespace))
    templates = [*list_pod_templates(cluster.list_objects(namespace, WORKLOAD_KINDS)), hook]
    templates += list_job_templates(cluster.list_objects(namespace, "jobs,cronjobs"))
    pods = []
    for index, template in enumerate(templates):
        spec = template["spec"]
        mounted_names = {mount["name"] for mount in spec["containers"][0].get("volumeMounts", [])}
        claimed_names = mounted_names - {volume["name"] for volume in spec.get("volumes", [])}
        assert claimed_names <= {"cache", "data"}
        spec.setdefault("volumes", []).extend(
            {"name": name, "emptyDir": {}} for name in claimed_names
        )
        metadata = {"name": f"pod-{index}"}
        pods.append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    cluster.run_kubectl("create", "--dry-run=server", "-n", namespace, objects=pods)
    assert "crowdgauge:next" in json.dumps(pods)

    if site_file := YAML(typ="safe").load(values).get("siteFile"):
        assert parse_site(site_file, {"CAMERA_PASSWORD": "example"}).cameras


def test_namespace_rejects_root_pod(cluster):
    namespace = cluster.create_namespace("root")
    error_output = cluster.run_tool(
        "kubectl", "run", "test", "--image=test", "-n", namespace
    ).stderr
    assert 'violates PodSecurity "restricted' in error_output


def test_keys_persist_across_upgrades_and_only_site_file_change_restarts_pods(cluster):
    namespace = cluster.create_namespace("keys")

    def apply_site_file(site_file):
        site = f"--set-literal=siteFile={site_file}"
        cluster.run_helm("upgrade", "--install", "site", CHART_DIRECTORY, "-n", namespace, site)
        resources = cluster.list_objects(namespace, f"secrets,{WORKLOAD_KINDS}")
        pods = {
            resource["metadata"]["name"]: resource["spec"]["template"]
            for resource in resources
            if "spec" in resource
        }
        keys, site = (
            decode_secret(find_object(resources, "Secret", suffix)) for suffix in ("gauge", "-site")
        )
        assert site == {"site.yaml": site_file}
        return keys, pods

    keys, pods = apply_site_file("site: {id: no}")
    assert len(set(keys.values())) == 4
    assert apply_site_file("site: {id: no}") == (keys, pods)
    updated_keys, updated_pods = apply_site_file("site: {id: '{{ yes }}'}")
    assert updated_keys == keys
    assert [name for name in pods if pods[name] != updated_pods[name]] == [
        "site-crowdgauge-aggregator"
    ]
    cluster.run_helm("uninstall", "site", "-n", namespace)
    assert apply_site_file("site: {id: no}")[0] == keys


def test_offline_render_fails_instead_of_generating_secrets(cluster):
    result = cluster.run_tool("helm", "template", "site", CHART_DIRECTORY)
    assert (result.returncode, result.stdout) == (1, "")
    assert "existingSecret is required" in result.stderr


def test_offline_render_with_existing_secret_is_deterministic(cluster):
    assert cluster.render_chart("site") == cluster.render_chart("site")


def test_first_install_generates_secrets_in_a_namespace_that_it_creates(cluster):
    cluster.run_helm("install", "site", CHART_DIRECTORY, "-n", "created", "--create-namespace")
    assert (
        len(
            decode_secret(
                find_object(cluster.list_objects("created", "secrets"), "Secret", "gauge")
            )
        )
        == 4
    )


def test_upgrade_that_omits_existing_secret_fails_instead_of_replacing_the_key(cluster):
    release = ["site", CHART_DIRECTORY, "-n", cluster.create_namespace("omitted-secret")]
    cluster.run_helm("install", *release, "--set=existingSecret=keys")
    result = cluster.run_tool("helm", "upgrade", *release, "--set=ingest.replicas=2")
    assert "omitted-secret/site-crowdgauge has no secret-key" in result.stderr


def test_install_over_a_retained_claim_fails_without_its_secret(cluster):
    namespace = cluster.create_namespace("retained-claim")
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data-site-crowdgauge-postgresql-0"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    cluster.run_kubectl("create", "-n", namespace, objects=[claim])
    result = cluster.run_tool("helm", "install", "site", CHART_DIRECTORY, "-n", namespace)
    assert "has no secret-key" in result.stderr


def test_upgrade_to_another_postgresql_major_version_fails_before_any_change(cluster):
    release = ["site", CHART_DIRECTORY, "-n", cluster.create_namespace("postgresql-major")]
    cluster.run_helm("install", *release, "--set=images.postgresql=postgres:18")
    result = cluster.run_tool("helm", "upgrade", *release, "--set=images.postgresql=postgres:19")
    assert "Set images.postgresql=postgres:18," in result.stderr
    cluster.run_helm("upgrade", *release, "--set=images.postgresql=postgres:18.7")


def test_longest_names_and_multiple_pools_are_valid(cluster):
    namespace = cluster.create_namespace("pools")
    pools = {
        "gpu": {"enabled": True, "cache": {"existingClaim": "engines"}},
        "twelve-chars": {"replicas": 0, "nodeSelector": {"rack": "b"}},
    }
    for release in ("a" * 52 + "1", "a" * 52 + "2"):
        option = f"--set-json=triton.pools={json.dumps(pools)}"
        cluster.run_helm("install", release, CHART_DIRECTORY, "-n", namespace, option)
    stateful_sets = cluster.list_objects(namespace, "statefulsets")
    # A longer name is accepted, but its pods cannot be created.
    assert max(len(resource["metadata"]["name"]) for resource in stateful_sets) <= 52
    for resource in stateful_sets:
        selector = resource["spec"]["selector"]["matchLabels"]
        assert (
            sum(
                matches_selector(selector, template)
                for template in list_pod_templates(stateful_sets)
            )
            == 1
        )
    assert sorted(resource["spec"]["replicas"] for resource in stateful_sets) == [
        0,
        0,
        1,
        1,
        1,
        1,
        1,
        1,
    ]


def test_jetson_pool_sets_runtime_class_groups_and_startup_timeout(cluster):
    objects = render_objects(cluster, "-f", CHART_DIRECTORY / "examples/harbour-station.yaml")
    triton = find_object(objects, "StatefulSet", "triton-jetson")["spec"]
    pod = triton["template"]["spec"]
    assert pod["runtimeClassName"] == "nvidia"
    assert 44 in pod["securityContext"]["supplementalGroups"]
    assert [claim["metadata"]["name"] for claim in triton["volumeClaimTemplates"]] == ["cache"]
    assert pod["initContainers"][0]["args"] == ["gs-yolov5-crowd", "/own-models/platform.onnx"]
    probe = pod["containers"][0]["startupProbe"]
    startup_timeout_seconds = probe["periodSeconds"] * probe["failureThreshold"]
    assert startup_timeout_seconds > 2 * 20 * 60


def test_network_policies_allow_only_client_services(cluster):
    objects = render_objects(cluster)

    def list_allowed_clients(component, port):
        rules = find_object(objects, "NetworkPolicy", component)["spec"]["ingress"]
        (peers,) = [rule["from"] for rule in rules if rule["ports"] == [{"port": port}]]
        return {
            template["metadata"]["labels"]["app.kubernetes.io/component"]
            for template in list_pod_templates(objects) + list_job_templates(objects)
            if any(matches_selector(peer["podSelector"]["matchLabels"], template) for peer in peers)
        }

    assert list_allowed_clients("redis", 6379) == {"ingest", "aggregator"}
    assert list_allowed_clients("postgresql", 5432) == {"ingest", "aggregator", "migrate", "backup"}
    assert list_allowed_clients("aggregator", 4318) == {"triton"}
    assert list_allowed_clients("triton", 8001) == {"aggregator"}


def test_monitoring_embeds_rules_and_dashboard_unchanged(cluster):
    objects = render_objects(cluster, "-f", CHART_DIRECTORY / "examples/north-tower.yaml")
    rules = YAML(typ="safe").load(CHART_DIRECTORY / "files/rules.yaml")
    assert find_object(objects, "PrometheusRule", "rules")["spec"] == rules
    dashboard = find_object(objects, "ConfigMap", "dashboard")["data"]["crowdgauge.json"]
    assert dashboard == (CHART_DIRECTORY / "files/dashboard.json").read_text()
    monitor = find_object(objects, "ServiceMonitor", "metrics")["spec"]
    scraped_ports = {endpoint["port"] for endpoint in monitor["endpoints"]}
    components = [
        service["spec"]["selector"]["app.kubernetes.io/component"]
        for service in objects
        if service["kind"] == "Service"
        and matches_selector(monitor["selector"]["matchLabels"], service)
        for port in service["spec"]["ports"]
        if port["name"] in scraped_ports
    ]
    assert sorted(components) == ["aggregator", "ingest", "triton"]


@pytest.mark.parametrize(
    ("setting", "expected_message"),
    [
        ("ingest.replica=2", "'replica' not allowed"),
        ("triton.pools.gpu.precision=fp8", "'int8', 'fp16'"),
        ("triton.pools.cpu.image=tirton", "images has no key tirton"),
        ("models={lift.onnx}", "lift.onnx needs modelsClaim"),
        ("monitoring.serviceMonitor=true", "needs the site's id"),
        ("siteId=a,siteFile=site: {id: b}", 'siteId is "a", but siteFile has the id "b"'),
        ("gateway.rest.host=a.example", "needs gateway.parentRefs"),
        ("affinity.nodeAfinity.a=b", "nodeAfinity"),
        ("siteFile.cameras=none", "want string"),
        ("imageRegistry=https://registry.example", "imageRegistry"),
    ],
)
def test_invalid_value_error_names_key(cluster, setting, expected_message):
    option = f"--set=existingSecret=keys,{setting}"
    assert (
        expected_message
        in cluster.run_tool("helm", "template", "site", CHART_DIRECTORY, option).stderr
    )


def test_chart_matches_package_version_and_has_no_dependencies():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart, values = (
        YAML(typ="safe").load(CHART_DIRECTORY / name) for name in ("Chart.yaml", "values.yaml")
    )
    assert chart["appVersion"] == chart["version"] == version
    assert "dependencies" not in chart
    assert {values["images"][key].split(":")[1] for key in ("crowdgauge", "triton")} == {version}


def test_network_policies_cover_only_deployed_components(cluster):
    external_servers_option = (
        "--set=redis.urlSecret=a,postgresql.urlSecret=b,triton.pools.cpu.enabled=false"
    )
    objects = render_objects(cluster, external_servers_option)
    policies = [resource for resource in objects if resource["kind"] == "NetworkPolicy"]
    assert len(policies) == len(list_pod_templates(objects)) == 2


def test_new_pool_defaults_to_backend_image(cluster):
    objects = render_objects(
        cluster, "--set=triton.pools.arm.backend=openvino,triton.pools.l4.replicas=1"
    )
    arm_template, l4_template = (
        find_object(objects, "StatefulSet", suffix)["spec"]["template"] for suffix in ("arm", "l4")
    )
    assert arm_template["spec"]["containers"][0]["image"].startswith("crowdgauge-triton:")
    assert l4_template["spec"]["containers"][0]["image"].startswith("nvcr.io/")


def test_enabled_value_and_uppercase_model_suffix_are_accepted(cluster):
    objects = render_objects(cluster, "--set=enabled=true,models={LIFT.ONNX},modelsClaim=own")
    (export_container,) = find_object(objects, "StatefulSet", "cpu")["spec"]["template"]["spec"][
        "initContainers"
    ]
    assert export_container["args"] == ["/own-models/LIFT.ONNX"]


def test_aggregator_has_media_storage_only_with_claim(cluster):
    def render_pod(*options):
        objects = render_objects(cluster, *options)
        return find_object(objects, "Deployment", "aggregator")["spec"]["template"]["spec"]

    assert "MEDIA" not in str(render_pod())
    pod = render_pod("--set=media.claimName=video")
    [container] = pod["containers"]
    assert {"name": "media", "persistentVolumeClaim": {"claimName": "video"}} in pod["volumes"]
    assert {"name": "media", "mountPath": "/media"} in container["volumeMounts"]
    assert {"name": "CROWDGAUGE_MEDIA_DIR", "value": "/media"} in container["env"]

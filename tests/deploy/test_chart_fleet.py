"""The chart's scheduling values, routes, site id, backups and Argo CD example."""

import json
from contextlib import closing

from ruamel.yaml import YAML

from crowdgauge.security.oidc import parse_groups
from crowdgauge.store.database import Database, read_schema_version, update_schema
from crowdgauge.store.migrations import HEAD_REVISION
from tests.deploy.containers import ROOT, LocalContainerRuntime
from tests.deploy.kubernetes import CHART_DIRECTORY
from tests.deploy.pods import Pod
from tests.deploy.test_chart import (
    find_object,
    list_job_templates,
    list_pod_templates,
    render_objects,
)


def create_affinity(zone):
    expression = {"key": "zone", "operator": "In", "values": [zone]}
    selector = {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}


def test_scheduling_values_reach_every_pod_and_components_override_them(cluster, tmp_path):
    values = {
        "affinity": create_affinity("a"),
        "priorityClassName": "high",
        "podLabels": {"team": "facilities", "app.kubernetes.io/component": "ignored"},
        "serviceAccount": {"create": True, "annotations": {"role": "counting"}},
        "service": {"annotations": {"lb": "internal"}, "grpcAnnotations": {"lb": "h2"}},
        "ingest": {"affinity": create_affinity("b"), "podLabels": {"team": "video"}},
        "oidc": {"issuer": "https://login.example", "adminGroups": ['cn="a",dc=b', "it"]},
    }
    (tmp_path / "values.json").write_text(json.dumps(values))
    namespace = cluster.create_namespace("scheduling")
    cluster.run_helm(
        "install", "s", CHART_DIRECTORY, "-n", namespace, "-f", tmp_path / "values.json"
    )
    objects = cluster.list_objects(namespace, "deploy,sts,jobs,cronjobs,services,serviceaccounts")

    templates = {
        template["metadata"]["labels"]["app.kubernetes.io/component"]: template
        for template in list_pod_templates(objects) + list_job_templates(objects)
    }
    assert len(templates) == 7
    account = find_object(objects, "ServiceAccount", "crowdgauge")["metadata"]
    assert account["annotations"]["role"] == "counting"
    for component, template in templates.items():
        zone, team = ("b", "video") if component == "ingest" else ("a", "facilities")
        assert template["metadata"]["labels"]["team"] == team
        assert template["spec"]["affinity"] == create_affinity(zone)
        assert template["spec"]["priorityClassName"] == "high"
        assert template["spec"]["serviceAccountName"] == account["name"]
    services = [find_object(objects, "Service", name) for name in ("rest", "grpc")]
    assert [service["metadata"]["annotations"]["lb"] for service in services] == ["internal", "h2"]
    variables = templates["aggregator"]["spec"]["containers"][0]["env"]
    env = {variable["name"]: variable.get("value") for variable in variables}
    assert parse_groups(env["CROWDGAUGE_OIDC_ADMIN_GROUPS"]) == {'cn="a",dc=b', "it"}


def test_routes_lead_to_services_and_exclude_metrics(cluster):
    objects = render_objects(cluster, "-f", CHART_DIRECTORY / "examples/north-tower.yaml")
    rules = {}
    for kind, protocol in (("HTTPRoute", "rest"), ("GRPCRoute", "grpc")):
        (rules[protocol],) = find_object(objects, kind, protocol)["spec"]["rules"]
        service = find_object(objects, "Service", protocol)
        assert rules[protocol]["backendRefs"] == [
            {"name": service["metadata"]["name"], "port": service["spec"]["ports"][0]["port"]}
        ]
    paths = [match["path"] for match in rules["rest"]["matches"]]
    prefixes = tuple(path["value"] for path in paths if path["type"] == "PathPrefix")
    assert "/v1" in prefixes
    assert not "/metrics".startswith(prefixes)


def test_argo_cd_example_gives_sites_with_one_release_name_their_own_label(cluster, tmp_path):
    example = YAML(typ="safe").load(ROOT / "deploy/argocd/applicationset.yaml")
    source = example["spec"]["template"]["spec"]["sources"][0]
    for site_id in ("north-tower", "harbour-station"):
        values_text = json.dumps(source["helm"]["valuesObject"]).replace("{{ .name }}", site_id)
        (tmp_path / "values.json").write_text(values_text)
        text = cluster.run_helm(
            *("template", source["helm"]["releaseName"], ROOT / source["path"]),
            *("-f", CHART_DIRECTORY / f"examples/{site_id}.yaml", "-f", tmp_path / "values.json"),
        )
        objects = list(filter(None, YAML(typ="safe").load_all(text)))
        endpoints = find_object(objects, "ServiceMonitor", "metrics")["spec"]["endpoints"]
        assert {endpoint["relabelings"][0]["replacement"] for endpoint in endpoints} == {site_id}


def test_jobs_back_up_before_migrating_and_on_schedule(cluster, postgres_server):
    objects = render_objects(cluster, "--set=postgresql.urlSecret=database")
    update_schema(postgres_server.url, "initial")
    with LocalContainerRuntime() as runtime, closing(Database(postgres_server.url)) as database:
        for template in list_job_templates(objects):
            pod = Pod(template, {"database": {"url": postgres_server.url}}, runtime)
            runtime.run(pod.container)
        assert read_schema_version(database) == HEAD_REVISION
        for component, revision in (("migrate", "initial"), ("backup", HEAD_REVISION)):
            (path,) = runtime.get_volume(f"{component}-backups").iterdir()
            with closing(Database(f"sqlite:///{path}")) as backup:
                assert read_schema_version(backup) == revision

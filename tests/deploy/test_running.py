"""Runs the services with the commands, variables and files of the chart and the compose file."""

import re

import httpx
from ruamel.yaml import YAML

from tests.deploy.compose import load_compose_services, plan_containers
from tests.deploy.containers import ROOT, LocalContainerRuntime
from tests.deploy.kubernetes import CHART_DIRECTORY
from tests.deploy.pods import plan_pods
from tests.detection.markers import write_marker_model
from tests.support.ports import is_listening
from tests.support.waiting import wait_until
from tests.telemetry.collector import Collector
from tests.telemetry.promtool import run_promtool

MISSING_BACKEND_MESSAGE = "unable to find backend library for backend 'tensorrt'"


def send_get_request(port, path, api_key=""):
    headers = {"authorization": f"Bearer {api_key}"} if api_key else {}
    url = f"http://127.0.0.1:{port}{path}"
    return httpx.get(url, headers=headers, timeout=60, trust_env=False)


def wait_for_nonzero_count(port, api_key):
    def get_nonzero_state():
        state = send_get_request(port, "/v1/cameras/lobby/state", api_key).json()
        return state if state.get("status") == "online" and state["count"] else None

    return wait_until(get_nonzero_state, 120, "people in the lobby")


def wait_for_spans_from_all_services(collector):
    services = {f"crowdgauge-{name}" for name in ("ingest", "aggregator", "triton")}
    wait_until(lambda: {span.service for span in collector.spans} == services, description="spans")
    assert {span.site for span in collector.spans} == {"demo"}


def test_chart_pods_count_camera(cluster):
    namespace = cluster.create_namespace("running")
    sampling_options = ["--from-literal=OTEL_TRACES_SAMPLER_ARG=1"]
    cluster.run_kubectl(
        "create", "secret", "generic", "extra-env", *sampling_options, "-n", namespace
    )
    with Collector() as collector, LocalContainerRuntime() as runtime:
        settings = [
            f"--set-file=siteFile={ROOT / 'deploy/site/site.yaml'}",
            f"--set=envSecret=extra-env,tracing.endpoint={collector.grpc_url},tracing.protocol=grpc",
            "--set=ingest.hardwareDecoding=true,ingress.rest.host=site.example",
        ]
        cluster.run_helm("install", "site", CHART_DIRECTORY, "-n", namespace, *settings)
        hook = YAML(typ="safe").load(cluster.run_helm("get", "hooks", "site", "-n", namespace))
        pods = plan_pods(cluster, namespace, runtime, [hook])
        helm_test = pods.pop("test")
        for pod in pods.values():
            pod.start()
        for pod in pods.values():
            pod.wait_for_probes()

        port = runtime.addresses["site-crowdgauge-rest:8080"]
        state = wait_for_nonzero_count(port, pods["aggregator"].container.env["CROWDGAUGE_API_KEY"])
        assert state["zones"]["waiting-area"]["density"] is not None
        assert re.search(r"simulated lobby: [1-9]", runtime.run(helm_test.container))
        assert (
            "nv_inference_count"
            in send_get_request(pods["triton"].get_port("metrics"), "/metrics").text
        )
        wait_for_spans_from_all_services(collector)

        (ingress,) = cluster.list_objects(namespace, "ingresses")
        prefixes = tuple(
            route["path"] for route in ingress["spec"]["rules"][0]["http"]["paths"][1:]
        )
        pages = send_get_request(port, "/docs").text + send_get_request(port, "/").text
        links = re.findall(r'(?:src|href)="\.?/?([^"]+)"', pages)
        assert links
        assert all(f"/{link}".startswith(prefixes) for link in links), links
        assert not "/metrics".startswith(prefixes)


def test_chart_counts_with_in_process_inference_and_external_servers(
    cluster, redis_server, postgres_server
):
    namespace = cluster.create_namespace("external")
    for name, values in {
        "redis": {"url": redis_server.url},
        "database": {"url": postgres_server.url},
        "keys": {"api-key": "an-existing-key\n", "secret-key": "an-existing-secret"},
    }.items():
        literals = [f"--from-literal={field}={value}" for field, value in values.items()]
        cluster.run_kubectl("create", "secret", "generic", name, *literals, "-n", namespace)
    settings = [
        f"--set-file=siteFile={ROOT / 'deploy/site/site.yaml'}",
        "--set=existingSecret=keys,redis.urlSecret=redis,postgresql.urlSecret=database",
        "--set=triton.pools.cpu.enabled=false",
    ]
    cluster.run_helm("install", "site", CHART_DIRECTORY, "-n", namespace, *settings)
    with LocalContainerRuntime() as runtime:
        pods = plan_pods(cluster, namespace, runtime)
        assert pods.keys() == {"ingest", "aggregator"}
        for pod in pods.values():
            pod.start()
        pods["aggregator"].wait_for_probes()
        assert wait_for_nonzero_count(pods["aggregator"].get_port("http"), "an-existing-key")


def test_aggregator_is_ready_after_migrating_and_serves_without_redis_or_triton(cluster):
    namespace = cluster.create_namespace("outage")
    site_file = f"--set-file=siteFile={ROOT / 'deploy/site/site.yaml'}"
    cluster.run_helm("install", "site", CHART_DIRECTORY, "-n", namespace, site_file)
    with LocalContainerRuntime() as runtime:
        pods = plan_pods(cluster, namespace, runtime)
        aggregator, port = pods["aggregator"], runtime.addresses["site-crowdgauge-rest:8080"]
        aggregator.start()
        wait_until(
            lambda: is_listening(port) and send_get_request(port, "/healthz").is_success,
            120,
            "liveness",
        )
        assert not aggregator.is_ready()

        database = pods["postgresql"].start()
        wait_until(aggregator.is_ready, 60, "the readiness probe")
        api_key = aggregator.container.env["CROWDGAUGE_API_KEY"]
        wait_until(
            lambda: send_get_request(port, "/v1/cameras/lobby/state", api_key).is_success,
            description="the state",
        )
        assert send_get_request(port, "/").is_success
        checks = send_get_request(port, "/readyz").json()["checks"]
        assert "ok" not in (checks["transport"], checks["detector"])

        database.close()
        wait_until(
            lambda: send_get_request(port, "/readyz").json()["checks"]["database"] != "ok",
            60,
            "a database error",
        )
        assert aggregator.is_ready()


def test_chart_gpu_pod_builds_engine_with_valid_triton_config(cluster):
    namespace = cluster.create_namespace("gpu")
    cluster.run_helm(
        "install",
        "site",
        CHART_DIRECTORY,
        "-n",
        namespace,
        "-f",
        CHART_DIRECTORY / "values-gpu.yaml",
    )
    with LocalContainerRuntime() as runtime:
        triton = plan_pods(cluster, namespace, runtime)["triton"].start()
        triton.wait(120)
        assert "gs-yolov5-crowd: the new engine agrees" in triton.output
        assert MISSING_BACKEND_MESSAGE in triton.output
        assert len(list(runtime.get_volume("triton-cache").rglob("*.plan"))) == 1


def test_compose_services_count_demo_camera():
    with Collector() as collector, LocalContainerRuntime() as runtime:
        services = load_compose_services(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
        containers = plan_containers(services, runtime)
        runtime.run(containers.pop("models"))
        for container in containers.values():
            runtime.start(container)
        port = runtime.addresses["aggregator:8080"]
        wait_until(
            lambda: is_listening(port) and send_get_request(port, "/readyz").is_success,
            120,
            "readiness",
        )

        create_key_command = ["crowdgauge", "keys", "create", "me", "--role", "admin"]
        (api_key,) = re.findall(
            r"cg_\S+", runtime.run(containers["aggregator"], create_key_command)
        )
        assert "door" in wait_for_nonzero_count(port, api_key)["lines"]
        for name in ("ingest", "aggregator", "triton"):
            runtime.run(containers[name], services[name]["healthcheck"]["test"][1:])

        scrape_config = YAML(typ="safe").load(ROOT / "deploy/prometheus.yaml")["scrape_configs"][0]
        for target in scrape_config["static_configs"][0]["targets"]:
            assert "# TYPE" in send_get_request(runtime.addresses[target], "/metrics").text


def test_compose_gpu_profile_builds_engine():
    with Collector() as collector, LocalContainerRuntime() as runtime:
        services = load_compose_services("--profile=gpu", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
        containers = plan_containers(services, runtime)
        runtime.run(containers["models-gpu"])
        triton = runtime.start(containers["triton-gpu"])
        triton.wait(120)
        assert "gs-yolov5-crowd: the new engine agrees" in triton.output
        assert MISSING_BACKEND_MESSAGE in triton.output


def test_compose_publishes_on_loopback_and_mounts_existing_paths():
    services = load_compose_services("--profile=*").values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    for mount in (mount for service in services for mount in service.get("volumes", [])):
        assert mount["type"] == "volume" or (ROOT / mount["source"]).exists()


def test_compose_prometheus_config_is_valid(tmp_path):
    for mount in load_compose_services("--profile=observe")["prometheus"]["volumes"]:
        if mount["type"] == "bind":
            (tmp_path / mount["target"].removeprefix("/etc/prometheus/")).symlink_to(
                mount["source"]
            )
    run_promtool("check", "config", tmp_path / "prometheus.yml")


def test_compose_exports_custom_model_for_cpu_triton(tmp_path):
    write_marker_model(tmp_path / "lobby.onnx")
    models = "gs-yolov5-crowd /site/lobby.onnx"
    with LocalContainerRuntime() as runtime:
        services = load_compose_services(SITE_FOLDER=str(tmp_path), TRITON_MODELS=models)
        runtime.run(plan_containers(services, runtime)["models"])
        assert (runtime.get_volume("models") / "repository/lobby/config.pbtxt").is_file()

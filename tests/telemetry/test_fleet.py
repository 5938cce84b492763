"""Two sites report to one real Prometheus and one real broker, with no label added by either."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx

from tests.delivery.subscriber import MqttSubscriber
from tests.support.ports import allocate_port
from tests.support.servers import Server
from tests.support.tools import get_tool_path
from tests.support.waiting import wait_until
from tests.system.services import Service, make_camera, write_footage
from tests.telemetry.queries import CHART_FILES_DIRECTORY

CAPACITIES = {"north": 10, "south": 20}


class Prometheus(Server):
    def __init__(self, target_ports):
        super().__init__()
        targets = [f"127.0.0.1:{port}" for port in target_ports]
        job = {"job_name": "crowdgauge", "static_configs": [{"targets": targets}]}
        config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
        (self.directory / "prometheus.yml").write_text(json.dumps(config))
        self.args = [get_tool_path("prometheus"), f"--web.listen-address=127.0.0.1:{self.port}"]

    def query_by_site(self, expression):
        url, values = f"http://127.0.0.1:{self.port}/api/v1/query", {}
        response = httpx.get(url, params={"query": expression}, timeout=60, trust_env=False)
        if response.status_code != 503:  # It is still starting.
            for series in response.raise_for_status().json()["data"]["result"]:
                values.setdefault(series["metric"]["site"], []).append(float(series["value"][1]))
        return values


def create_site_service(directory, site_id, mqtt_url):
    """Both sites have the same camera, space and rule ids."""
    rule = {"id": "busy", "kind": "count", "space": "room", "above": 0, "hold_seconds": 0}
    zones = [{"camera": "hall", "zone": "left"}]
    site = {
        "site": {"id": site_id},
        "cameras": [
            make_camera("hall", directory / "walk.mp4", fps=2),
            make_camera("yard", f"rtsp://127.0.0.1:{allocate_port()}/offline"),
        ],
        "spaces": [{"id": "room", "zones": zones, "capacity": CAPACITIES[site_id]}],
        "alerts": [rule | {"severity": "critical" if site_id == "north" else "warning"}],
    }
    (config := directory / f"{site_id}.yaml").write_text(json.dumps(site))
    return Service("run", config=config, model=directory / "markers.onnx", mqtt_url=mqtt_url)


def test_every_fleet_query_and_topic_tells_sites_apart(tmp_path, mqtt_server):
    dashboard = json.loads((CHART_FILES_DIRECTORY / "fleet-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    write_footage(tmp_path)
    with ExitStack() as stack:
        subscriber = stack.enter_context(closing(MqttSubscriber(mqtt_server.port)))
        sites = [create_site_service(tmp_path, name, mqtt_server.url) for name in CAPACITIES]
        prometheus = Prometheus([site.port for site in sites])
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(stack.enter_context, [*sites, prometheus]))

        def run_query(query, site_pattern=".+"):
            return prometheus.query_by_site(query.replace("$site", site_pattern))

        def find_query(text):
            return next(query for query in queries if text in query)

        for query in queries:
            wait_until(lambda query=query: run_query(query).keys() == CAPACITIES.keys(), 120, query)
            assert run_query(query, "south").keys() == {"south"}, query
        assert run_query(find_query("space_capacity")) == {"north": [10], "south": [20]}
        wait_until(lambda: run_query(find_query("critical")) == {"north": [1], "south": [0]})
        wait_until(lambda: run_query(find_query("camera_online")) == {"north": [1], "south": [1]})

        def list_topics(site_id):
            prefix = f"crowdgauge/{site_id}/"
            topics = (message.topic for message in subscriber.messages[:])
            return {topic.removeprefix(prefix) for topic in topics if topic.startswith(prefix)}

        wait_until(lambda: len(list_topics("north") & list_topics("south")) >= 4)
        assert {message.topic.split("/")[1] for message in subscriber.messages} == {*CAPACITIES}

        sites[1].kill()
        wait_until(lambda: run_query(find_query("last_over_time")) == {"north": [1], "south": [0]})
        assert run_query(find_query("alerts_open")).keys() == {"north"}

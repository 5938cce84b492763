"""The deployed services with tracing on, and a Triton and a webhook receiver with set delays."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx

from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import load_model
from tests.delivery.receiver import SIGNING_SECRET, WebhookReceiver
from tests.support.ports import allocate_port
from tests.support.servers import Redis
from tests.support.triton import Triton
from tests.support.waiting import wait_until
from tests.system.services import API_KEY, Service, make_camera, write_footage
from tests.telemetry.collector import Collector

_DELAY_PATCH = """

_execute = TritonPythonModel.execute


def _execute_with_delay(self, requests):
    import time

    time.sleep(float(Path({!r}).read_text() or 0))
    return _execute(self, requests)


TritonPythonModel.execute = _execute_with_delay
"""


def build_triton_tracing_flags(collector_url):
    """Return the Triton flags that docs/observability.md documents."""
    settings = (
        "mode=opentelemetry",
        "level=TIMESTAMPS",
        "rate=0",
        f"opentelemetry,url={collector_url}/v1/traces",
        "opentelemetry,resource=service.name=crowdgauge-triton",
    )
    return [f"--trace-config={setting}" for setting in settings]


class TracedSite(ExitStack):
    """Ingest samples no frame until `sample_all_frames` is called. The camera id is `hall`.

    The collector is reached only over gRPC, so Triton's spans pass through the relay.
    """

    def __init__(self, directory):
        super().__init__()
        self._directory, self._rule_count = directory, 0

    def __enter__(self):
        try:
            self._start_services(self._directory)
        except BaseException:
            self.close()
            raise
        return self

    def _start_services(self, directory):
        self.collector = self.enter_context(Collector())
        self.receiver = self.enter_context(closing(WebhookReceiver().start()))
        write_repository(
            directory / "models", [load_model(write_footage(directory) / "markers.onnx")]
        )
        with (directory / "models/markers/1/model.py").open("a") as model_file:
            model_file.write(_DELAY_PATCH.format(str(directory / "delay")))
        self.set_triton_delay(0)
        export_delay_flag = "--trace-config=opentelemetry,bsp_schedule_delay=100"
        relay_port = allocate_port()
        tracing_flags = build_triton_tracing_flags(f"http://127.0.0.1:{relay_port}")
        self.triton = Triton(directory / "models", *tracing_flags, export_delay_flag)
        self.redis = Redis()
        site = {
            "site": {"id": "harbour"},
            "cameras": [make_camera("hall", directory / "walk.mp4")],
            "spaces": [
                {"id": "room", "zones": [{"camera": "hall", "zone": "left"}]},
                {"id": "building", "doors": [{"camera": "hall", "line": "door"}]},
            ],
        }
        (directory / "site.yaml").write_text(json.dumps(site))
        self.settings = {
            "redis_url": self.redis.url,
            "database_url": f"sqlite:///{directory / 'site.db'}",
            "triton_url": self.triton.url,
            "secret_key": "a key for the tracing tests",
            "model": "markers",
            "config": directory / "site.yaml",
            "allow_loopback": "true",
            "site_id": "harbour",
            "trace_relay_port": relay_port,
            "slow_call_seconds": 60,
        }
        self.aggregator = Service("aggregator", **self.settings)
        self.ingest = Service("ingest", **self.settings)
        for service in (self.aggregator, self.ingest):
            service.env |= {
                "OTEL_EXPORTER_OTLP_ENDPOINT": self.collector.grpc_url,
                "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
                "OTEL_TRACES_SAMPLER_ARG": "0",
                "OTEL_BSP_SCHEDULE_DELAY": "100",
            }
        processes = [self.triton, self.redis, self.aggregator, self.ingest]
        for process in processes:
            self.callback(process.close)
        with ThreadPoolExecutor(len(processes)) as pool:
            list(pool.map(lambda process: process.start(), processes))
        # A call that precedes readiness fails, and every failed call leaves a trace.
        wait_until(lambda: not self.aggregator.get_failed_checks(), 120)
        wait_until(lambda: self.aggregator.get_camera_state("hall").get("status") == "online", 120)
        webhook = {
            "id": "desk",
            "url": self.receiver.url,
            "secret": SIGNING_SECRET,
            "types": ["alert.fired"],
        }
        self.post("/v1/webhooks", webhook)

    def post(self, path, body):
        headers = {"authorization": f"Bearer {API_KEY}"}
        url = self.aggregator.url + path
        response = httpx.post(url, json=body, headers=headers, timeout=60, trust_env=False)
        assert response.is_success, response.text

    def set_triton_delay(self, delay_seconds):
        (self._directory / "delay").write_text(str(delay_seconds))

    def set_receiver_delay(self, delay_seconds, failure_count=0):
        statuses = iter([503] * failure_count)
        self.receiver.get_response = lambda _message: (
            time.sleep(delay_seconds) or next(statuses, 200)
        )

    def sample_all_frames(self):
        self.ingest.stop()
        self.ingest.env["OTEL_TRACES_SAMPLER_ARG"] = "1"
        self.ingest.start()

    def fire_alert(self, **rule):
        """Add a rule that fires, and return the alert's id from the webhook message."""
        self._rule_count += 1
        rule_id = f"rule-{self._rule_count}"
        self.post("/v1/alert-rules", {"id": rule_id, **rule})
        [message] = wait_until(
            lambda: [
                message
                for message in self.receiver.accepted_messages
                if message["data"]["rule"] == rule_id
            ]
        )
        return message["data"]["alert"]

"""The ingest service's Prometheus metrics."""

from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from crowdgauge.telemetry.metrics import LATENCY_BUCKETS


class IngestMetrics:
    """Every metric except the stage durations has a `camera` label."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def create_counter(name: str, description: str) -> Counter:
            return Counter(f"crowdgauge_ingest_{name}", description, ["camera"], registry=registry)

        self.published_frames = create_counter("frames", "Frames published.")
        self.unchanged_frames = create_counter(
            "unchanged_frames", "Published frames in which nothing changed."
        )
        self.dropped_frames = create_counter(
            "dropped_frames", "Frames lost to overload or a Redis outage."
        )
        self.failures = create_counter(
            "failures", "Connections to the camera that failed or ended."
        )
        self.online = Gauge(
            "crowdgauge_ingest_online",
            "1 while the camera sends video.",
            ["camera"],
            registry=registry,
        )
        stage_seconds = Histogram(
            "crowdgauge_ingest_stage_seconds",
            "Time in a stage.",
            ["stage"],
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        self.decode_seconds, self.publish_seconds = map(stage_seconds.labels, ("decode", "publish"))

    def remove_camera(self, camera_id: str) -> None:
        for metric in (
            self.published_frames,
            self.unchanged_frames,
            self.dropped_frames,
            self.failures,
            self.online,
        ):
            with suppress(KeyError):
                metric.remove(camera_id)

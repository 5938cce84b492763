"""The aggregator's Prometheus metrics."""

from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily

from crowdgauge.telemetry.metrics import LATENCY_BUCKETS
from crowdgauge.transport.state import CameraState

type StateProvider = Callable[[], Mapping[str, CameraState]]
"""Returns the state of each camera that this replica owns, by camera id."""


class AggregatorMetrics:
    """A camera's series exist only on the replica that owns it."""

    def __init__(self, registry: CollectorRegistry, get_states: StateProvider) -> None:
        registry.register(_CameraGauges(get_states))
        self.configured_cameras = Gauge(
            "crowdgauge_cameras_configured", "Cameras of the whole site", registry=registry
        )
        self.counted_frames = Counter(
            "crowdgauge_frames_counted", "Frames counted", ["camera"], registry=registry
        )
        self.dropped_frames = Counter(
            "crowdgauge_frames_dropped",
            "Frames that were read and not counted",
            ["camera", "cause"],
            registry=registry,
        )
        self.frame_age_seconds = Histogram(
            "crowdgauge_frame_age_seconds",
            "From a frame's decoding to its count",
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        stage_seconds = Histogram(
            "crowdgauge_stage_seconds",
            "Time in a stage",
            ["stage"],
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        self.queue_seconds, self.detect_seconds, self.analytics_seconds, self.commit_seconds = map(
            stage_seconds.labels, ("queue", "detect", "analytics", "commit")
        )
        self.committed_events = Counter(
            "crowdgauge_events_committed", "Camera events", registry=registry
        )
        commit_failures = Counter(
            "crowdgauge_commit_failures", "Commits that failed", ["cause"], registry=registry
        )
        self.commits_unavailable, self.commits_fenced = map(
            commit_failures.labels, ("unavailable", "fenced")
        )

    def remove_camera(self, camera_id: str) -> None:
        for metric in (self.counted_frames, self.dropped_frames):
            metric.remove_by_labels({"camera": camera_id})


class _CameraGauges:
    """Computed at each scrape, so that no series outlives its camera's lease."""

    def __init__(self, get_states: StateProvider) -> None:
        self._get_states = get_states

    def collect(self) -> Iterator[GaugeMetricFamily]:
        states = self._get_states()
        online_gauge = GaugeMetricFamily(
            "crowdgauge_camera_online", "1 while counted", labels=["camera"]
        )
        people_gauge = GaugeMetricFamily(
            "crowdgauge_camera_people", "People in view", labels=["camera"]
        )
        status_gauge = GaugeMetricFamily(
            "crowdgauge_camera_status", "1 for its present status", labels=["camera", "status"]
        )
        degraded_gauge = GaugeMetricFamily(
            "crowdgauge_camera_degraded",
            "1 for each reason to doubt its counts",
            labels=["camera", "reason"],
        )
        for camera_id, state in states.items():
            status_gauge.add_metric([camera_id, state.status], 1)
            if state.status != "paused":
                online_gauge.add_metric([camera_id], state.count is not None)
            if state.count is not None:
                people_gauge.add_metric([camera_id], state.count)
            for code in state.quality_reasons:
                degraded_gauge.add_metric([camera_id, code], 1)
        yield GaugeMetricFamily("crowdgauge_cameras_owned", "Cameras counted here", len(states))
        yield status_gauge
        yield online_gauge
        yield people_gauge
        yield degraded_gauge

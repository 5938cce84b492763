"""The Prometheus registry that a service exposes at /metrics."""

from collections.abc import Iterator
from importlib.metadata import version

from prometheus_client import (
    CollectorRegistry,
    Info,
    Metric,
    ProcessCollector,
    disable_created_metrics,
)

from crowdgauge.telemetry.site_id import get_site_id

LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class _SiteRegistry(CollectorRegistry):
    """Adds the `site` label at each scrape, since the site's id can change at run time."""

    def collect(self) -> Iterator[Metric]:
        site_label = {"site": site_id} if (site_id := get_site_id()) else {}
        for metric in super().collect():
            metric.samples = [
                sample._replace(labels=sample.labels | site_label) for sample in metric.samples
            ]
            yield metric


def create_registry() -> CollectorRegistry:
    """Return a registry with the version and, on Linux, process CPU, memory and file metrics."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = _SiteRegistry()
    ProcessCollector(registry=registry)
    Info("crowdgauge", "The running release", registry=registry).info(
        {"version": version("crowdgauge")}
    )
    return registry

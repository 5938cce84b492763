"""Lease renewal: which of the configured cameras this replica owns."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from crowdgauge.aggregator.camera_processor import CameraSettings
from crowdgauge.aggregator.metrics import AggregatorMetrics
from crowdgauge.config import AlertRule, Site
from crowdgauge.store.config_cache import ConfigCache
from crowdgauge.store.database import Database
from crowdgauge.store.lease_balancer import LeaseBalancer


class CameraLeases:
    """Holds this replica's `owner` leases over the cameras of the current configuration.

    Attributes:
        site: The configuration that the last `renew_leases` loaded.
    """

    def __init__(
        self, database: Database, metrics: AggregatorMetrics, lease_seconds: float
    ) -> None:
        self.site = Site()
        self._metrics = metrics
        self._config_cache = ConfigCache(database)
        self._balancer = LeaseBalancer(database, "owner", lease_seconds)
        self._settings: dict[str, CameraSettings] = {}

    @property
    def error_message(self) -> str | None:
        """Why the leases are not being renewed, or None."""
        is_loaded = self._config_cache.latest.revision >= 0
        return self._balancer.error_message or (None if is_loaded else "not reached yet")

    def get_settings(self, camera_id: str) -> CameraSettings | None:
        """Return None for a camera that is not configured. Thread-safe."""
        return self._settings.get(camera_id)

    def renew_leases(self, busy_ids: Collection[str]) -> dict[str, int]:
        """Reload the configuration, renew and rebalance, and return fencing tokens by camera id.

        Args:
            busy_ids: Cameras that still have a worker. Their leases are not released yet.
        """
        if (site := self._config_cache.refresh().site) is not self.site:
            self.site, self._settings = site, _build_settings(site, self._settings)
            self._metrics.configured_cameras.set(len(site.cameras))
        return self._balancer.balance_leases(self._settings, busy_ids)

    def release_leases(self) -> None:
        self._balancer.release_leases()


def _build_settings(
    site: Site, previous_settings: Mapping[str, CameraSettings]
) -> dict[str, CameraSettings]:
    """Unchanged settings keep their identity, so that their worker does not reconfigure."""
    rules: defaultdict[str | None, list[AlertRule]] = defaultdict(list)
    for rule in site.alerts:
        if not rule.space:
            rules[rule.camera].append(rule)
    settings = {}
    for camera in site.cameras:
        camera_rules = () if camera.paused else (*rules[camera.id], *rules[None])
        current = CameraSettings(camera, camera_rules, site.timezone)
        is_unchanged = previous_settings.get(camera.id) == current
        settings[camera.id] = previous_settings[camera.id] if is_unchanged else current
    return settings

"""The leader's retention task: deletes expired rows and clears orphaned alerts."""

from crowdgauge.store.alerts import clear_orphaned_alerts
from crowdgauge.store.configuration import Config, load_config
from crowdgauge.store.database import Database
from crowdgauge.store.events import append_events
from crowdgauge.store.floors import delete_expired_samples
from crowdgauge.store.recordings import delete_expired_recordings
from crowdgauge.store.retention import delete_expired_rows

RETENTION_INTERVAL_SECONDS = 60.0


class RetentionTask:
    """Runs every `RETENTION_INTERVAL_SECONDS`, and after each configuration change."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._config: Config | None = None
        self._next_run_time = 0.0

    def run_if_due(self, config: Config, now: float) -> None:
        if config is not self._config:
            self._config, self._next_run_time = config, 0.0
        if now >= self._next_run_time:
            has_more_rows = self._apply_retention(now)
            self._next_run_time = now if has_more_rows else now + RETENTION_INTERVAL_SECONDS

    def _apply_retention(self, now: float) -> bool:
        """Return whether more rows have expired than one short transaction could delete."""
        with self._database.write() as connection:
            site = load_config(connection, self._database.cipher, self._config).site
            camera_ids = [camera.id for camera in site.cameras]
            space_ids = [space.id for space in site.spaces]
            append_events(connection, clear_orphaned_alerts(connection, camera_ids, space_ids, now))
        with self._database.write() as connection:
            delete_expired_samples(connection, now)
            delete_expired_recordings(connection, now)
            return delete_expired_rows(connection, site.retention, now)

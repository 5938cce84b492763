"""The leader's occupancy task: feeds committed events to `OccupancyProcessor` and commits it."""

import time
from collections.abc import Mapping

from crowdgauge.aggregator.alert_snapshots import SnapshotRequester
from crowdgauge.aggregator.batch import Batch, write_batches
from crowdgauge.aggregator.leader.floor_processor import FloorProcessor
from crowdgauge.aggregator.leader.occupancy_processor import OccupancyProcessor
from crowdgauge.aggregator.leader.watermarks import WatermarkTracker, get_online_times
from crowdgauge.aggregator.traces import report_commit
from crowdgauge.config import Site
from crowdgauge.store.alerts import AlertTransition
from crowdgauge.store.checkpoints import claim_checkpoint, read_progress
from crowdgauge.store.configuration import Config, load_config
from crowdgauge.store.database import Database
from crowdgauge.store.events import EventFilter, read_events, read_log_head
from crowdgauge.store.floors import read_floor_samples
from crowdgauge.store.gaps import Gap, read_gaps
from crowdgauge.store.spaces import SITE_LEASE_NAME
from crowdgauge.telemetry.tracing import Tracer
from crowdgauge.transport.base import REPLAY_SECONDS

EVENT_PAGE_SIZE = 5000
_NO_ROW_LIMIT = 2**31 - 1
_OCCUPANCY_EVENTS = EventFilter(
    types=("line.crossed", "space.correction_requested", "space.corrected")
)


class OccupancyTask:
    """Does the I/O for the occupancy of the site's spaces."""

    def __init__(
        self, database: Database, tracer: Tracer, request_snapshots: SnapshotRequester
    ) -> None:
        self._request_snapshots = request_snapshots
        self._database = database
        self._tracer = tracer
        self._watermark_tracker = WatermarkTracker()
        self._config: Config | None = None
        self._processor: OccupancyProcessor | None = None

    def reset(self) -> None:
        """Discard the in-memory state, so that the next `update` reloads the checkpoint."""
        self._processor = None

    def update(self, fencing_token: int, now: float, is_writable: bool) -> Config | None:
        """Fold and commit the new events. After any failure, the next call reloads the checkpoint.

        Args:
            is_writable: False while this replica's other writes to the database fail.

        Returns:
            The configuration that was used, or None if the checkpoint claim or the commit was
            rejected.
        """
        processor, self._processor = self._processor, None
        if processor is None or not is_writable:
            # Owners may hold backlogs that they could not commit, so the stall timers restart.
            self._watermark_tracker = WatermarkTracker()
        with self._database.read() as connection:
            # The order matters: each read must include everything that the previous one implies.
            camera_progress = read_progress(connection, "owner")
            last_number = read_log_head(connection).last_number
            self._config = config = load_config(connection, self._database.cipher, self._config)
        site = config.site
        if not (processor := processor or self._load_processor(fencing_token, site)):
            return None
        processor.reconfigure(site)
        if site.spaces:
            self._add_events(processor, last_number)
        processor.cursor = max(processor.cursor, last_number)
        camera_ids = [camera.id for camera in site.cameras]
        watermarks = self._watermark_tracker.update(camera_ids, camera_progress, now)
        gaps = self._read_unfolded_gaps(processor, site, now)
        self._fuse_floors(processor.floors, get_online_times(camera_progress, watermarks), now)
        with self._tracer.start_trace("spaces", is_sampled=False):
            batch = processor.advance_spaces(camera_progress, watermarks, gaps, now)
        if batch and not self._commit_batch(batch, site):
            return None
        if batch:
            self._request_space_snapshots(batch, site)
        self._processor = processor
        return config

    def _request_space_snapshots(self, batch: Batch, site: Site) -> None:
        transitions = [
            transition
            for transition in (*batch.events, *batch.peaks)
            if isinstance(transition, AlertTransition) and transition.change.state == "fired"
            if transition.rule and transition.rule.snapshot_days
        ]
        members = site.resolve_space_members() if transitions else {}
        for transition in transitions:
            camera_ids = members[transition.space_id or ""].camera_ids
            cameras = [camera for camera in site.cameras if camera.id in camera_ids]
            self._request_snapshots(transition, cameras, None)

    def _load_processor(self, fencing_token: int, site: Site) -> OccupancyProcessor | None:
        with self._database.write() as connection:
            checkpoint = claim_checkpoint(connection, "site", SITE_LEASE_NAME, fencing_token)
        return OccupancyProcessor(checkpoint, site) if checkpoint else None

    def _add_events(self, processor: OccupancyProcessor, last_number: int) -> None:
        while (cursor := processor.cursor) < last_number:
            with self._database.read() as connection:
                page = read_events(
                    connection, cursor, EVENT_PAGE_SIZE, _OCCUPANCY_EVENTS, max_number=last_number
                )
            processor.add_events(page)
            processor.cursor = page[-1].number if len(page) == EVENT_PAGE_SIZE else last_number

    def _read_unfolded_gaps(
        self, processor: OccupancyProcessor, site: Site, now: float
    ) -> list[Gap]:
        if not site.spaces:
            return []
        camera_ids = processor.space_camera_ids
        folded_time = min(
            processor.get_folded_time(space.id, now - REPLAY_SECONDS) for space in site.spaces
        )
        with self._database.read() as connection:
            # One second earlier, to include an open gap that ends exactly at `folded_time`.
            return read_gaps(connection, camera_ids, folded_time - 1, now, _NO_ROW_LIMIT)

    def _fuse_floors(
        self, floors: FloorProcessor, online_times: Mapping[str, float], now: float
    ) -> None:
        for request in floors.list_requests(online_times, now):
            with self._database.read() as connection:
                samples = read_floor_samples(
                    connection, request.camera_ids, request.since, request.until
                )
            floors.apply_samples(request, samples)

    def _commit_batch(self, batch: Batch, site: Site) -> bool:
        committed_names: set[str] = set()
        start_time = time.time()
        try:
            with self._database.write() as connection:
                written_names = write_batches(connection, [batch], site.timezone)
            committed_names = written_names
        finally:
            report_commit([batch], committed_names, start_time)
        return bool(committed_names)

"""Persistence of each camera's reference view, so that `moved` survives restarts and handovers."""

import logging
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from crowdgauge.config import Camera
from crowdgauge.serialization import (
    CheckpointFormatError,
    StateStruct,
    deserialize_state,
    serialize_state,
)
from crowdgauge.serialization.format_1 import migrate_reader_state
from crowdgauge.store.checkpoints import (
    Checkpoint,
    advance_checkpoints,
    claim_checkpoint,
    read_progress,
)
from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.store.summaries import ReaderSummary
from crowdgauge.video.tamper import ViewMonitor

logger = logging.getLogger(__name__)

SAVE_INTERVAL_SECONDS = 60.0


class ReaderState(StateStruct):
    """The state that a `reader` checkpoint stores: the result of `ViewMonitor.encode_reference`."""

    reference_view: bytes


@dataclass(slots=True)
class _ViewState:
    """One leased camera's view monitor and its stored checkpoint.

    Attributes:
        geometry: Checksums of the zones and lines that were drawn for the reference view.
        source: The masked source that the reference view was read from.
        is_unreadable: The checkpoint could not be decoded, so it must not be overwritten.
    """

    checkpoint: Checkpoint
    monitor: ViewMonitor
    geometry: list[int]
    source: str | None
    camera: Camera | None = None
    saved_at: float = 0.0
    is_unreadable: bool = False

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> _ViewState:
        summary = ReaderSummary.from_dict(checkpoint.summary)
        state = cls(
            checkpoint,
            ViewMonitor(None, summary.is_moved),
            summary.geometry,
            summary.source,
            saved_at=time.monotonic(),
        )
        if checkpoint.state:
            try:
                saved = deserialize_state(checkpoint.state, ReaderState, migrate_reader_state)
                state.monitor = ViewMonitor(saved.reference_view, summary.is_moved)
            except (CheckpointFormatError, ValueError) as error:
                state.is_unreadable = True
                logger.error(
                    "Camera %s: confirm its view to replace its unreadable reference view: %s",
                    checkpoint.name,
                    error,
                    extra={"camera": checkpoint.name},
                )
        return state

    @property
    def summary(self) -> dict[str, Any]:
        return ReaderSummary(self.monitor.is_moved, self.geometry, self.source).to_dict()

    def apply_settings(self, camera: Camera) -> None:
        """Discard the reference if all drawings are new, or an unmoved camera's source is."""
        if camera is self.camera:
            return
        shapes = [zone.polygon for zone in camera.zones] + [
            sorted((line.start, line.end)) for line in camera.lines
        ]
        geometry = [zlib.crc32(repr(shape).encode()) for shape in shapes]
        is_redrawn = geometry != self.geometry and set(geometry).isdisjoint(self.geometry)
        if is_redrawn or (str(camera.source) != self.source and not self.monitor.is_moved):
            self.monitor = ViewMonitor()
        if not self.monitor.is_moved:
            self.camera, self.geometry, self.source = camera, geometry, str(camera.source)


class ReferenceViewStore:
    """Keeps each leased camera's `ViewMonitor` in its `reader` checkpoint. Not thread-safe."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._states: dict[str, _ViewState] = {}

    def sync_monitors(
        self, cameras: Mapping[str, Camera], fencing_tokens: Mapping[str, int]
    ) -> dict[str, ViewMonitor]:
        """Load and save checkpoints, and return the monitor that each camera must use now.

        A camera in `fencing_tokens` is omitted until its checkpoint has been loaded.
        """
        self._states = {
            camera_id: state
            for camera_id, state in self._states.items()
            if fencing_tokens.get(camera_id) == state.checkpoint.fencing_token
        }
        with suppress(StoreUnavailableError):
            self._load_checkpoints(fencing_tokens)
            for camera_id, state in self._states.items():
                state.apply_settings(cameras[camera_id])
            self._save_checkpoints()
        return {camera_id: state.monitor for camera_id, state in self._states.items()}

    def _load_checkpoints(self, fencing_tokens: Mapping[str, int]) -> None:
        """Load the checkpoints of new leases, and those that a confirmation has reset."""
        with self._database.read() as connection:
            stored = read_progress(connection, "reader", list(self._states))
        current_ids = {
            camera_id
            for camera_id, progress in stored.items()
            if progress.time == self._states[camera_id].checkpoint.time
        }
        if stale_ids := sorted(fencing_tokens.keys() - current_ids):
            with self._database.write() as connection:
                checkpoints = [
                    claim_checkpoint(connection, "reader", camera_id, fencing_tokens[camera_id])
                    for camera_id in stale_ids
                ]
            for checkpoint in filter(None, checkpoints):
                self._states[checkpoint.name] = _ViewState.from_checkpoint(checkpoint)

    def _save_checkpoints(self) -> None:
        now, successors = time.monotonic(), {}
        for camera_id, state in self._states.items():
            if state.is_unreadable:
                continue
            checkpoint, summary = state.checkpoint, state.summary
            is_due = summary != checkpoint.summary or now - state.saved_at >= SAVE_INTERVAL_SECONDS
            if is_due and (reference := state.monitor.encode_reference()):
                successors[camera_id] = replace(
                    checkpoint,
                    version=checkpoint.version + 1,
                    time=time.time(),
                    summary=summary,
                    state=serialize_state(ReaderState(reference)),
                )
        if not successors:
            return
        with self._database.write() as connection:
            accepted_ids = advance_checkpoints(connection, successors.values())
        for camera_id in accepted_ids:
            state = self._states[camera_id]
            state.checkpoint, state.saved_at = successors[camera_id], now

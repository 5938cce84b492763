"""Builds state models from the configuration, the committed totals and the latest counts."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from sqlalchemy import Connection

from crowdgauge.analytics.quality import describe_quality
from crowdgauge.config import Camera, Site, Space
from crowdgauge.config.space_members import SpaceMembers
from crowdgauge.schemas.floors import FloorState
from crowdgauge.schemas.states import CameraState, SpaceState, SpaceWarning
from crowdgauge.store import summaries
from crowdgauge.store.checkpoints import read_line_totals
from crowdgauge.store.recordings import read_running_recordings
from crowdgauge.store.spaces import get_max_ages, read_floor_summaries, read_space_states
from crowdgauge.transport import state as transport_state
from crowdgauge.transport.base import REPLAY_SECONDS, EncodedState

# A space with a blind door lags by REPLAY_SECONDS, while that door's frames may still be replayed.
BLIND_MAX_AGE_SECONDS = REPLAY_SECONDS + 15
PROCESS_START_TIME = time.time()


@dataclass(frozen=True, slots=True)
class CommittedState:
    """The part of the states that is read from the database.

    Attributes:
        line_totals_by_camera: Crossing counts by camera id, line id and direction.
        max_age_seconds: By space id, the age above which the occupancy is stale.
        recording_end_times: By camera id, for the running validation recordings.
    """

    line_totals_by_camera: Mapping[str, Mapping[str, Mapping[str, int]]]
    space_states: Mapping[str, summaries.SpaceState]
    max_age_seconds: Mapping[str, float]
    floor_summaries: Mapping[str, summaries.FloorSummary]
    members_by_space: Mapping[str, SpaceMembers]
    recording_end_times: Mapping[str, float]

    @classmethod
    def read(cls, connection: Connection, site: Site) -> Self:
        space_states = read_space_states(connection, [space.id for space in site.spaces])
        floor_summaries = read_floor_summaries(connection) if site.floors else {}
        recordings = read_running_recordings(connection, time.time())
        return cls(
            read_line_totals(connection),
            space_states,
            get_max_ages(site),
            floor_summaries,
            site.resolve_space_members(),
            {camera_id: recording.ends_at for camera_id, recording in recordings.items()},
        )


class StateBuilder:
    """A snapshot of the site at `time`. Each state is built on first access, then cached.

    Args:
        latest_states: The states that were read from the transport, by camera id.
        transport_error: The error message if `latest_states` could not be read.
    """

    def __init__(
        self,
        committed_state: CommittedState,
        latest_states: Mapping[str, EncodedState],
        transport_error: str | None = None,
    ) -> None:
        self.time = time.time()
        self._committed_state = committed_state
        self._latest_states = latest_states
        self._transport_error = transport_error
        self._camera_states: dict[str, CameraState] = {}
        self._space_states: dict[str, SpaceState] = {}
        self._floor_states: dict[str, FloorState] = {}

    def get_camera_state(self, camera: Camera) -> CameraState:
        if camera.id not in self._camera_states:
            fields = self._build_camera_fields(camera)
            self._camera_states[camera.id] = CameraState.model_validate(fields)
        return self._camera_states[camera.id]

    def get_space_state(self, space: Space) -> SpaceState:
        if space.id not in self._space_states:
            fields = self._build_space_fields(space)
            self._space_states[space.id] = SpaceState.model_validate(fields)
        return self._space_states[space.id]

    def get_floor_state(self, floor_id: str, cameras: list[Camera]) -> FloorState:
        if floor_id not in self._floor_states:
            summary = self._committed_state.floor_summaries.get(floor_id)
            state = FloorState.from_summary(floor_id, cameras, summary, self.time)
            self._floor_states[floor_id] = state
        return self._floor_states[floor_id]

    def _decode_camera_state(self, camera_id: str) -> transport_state.CameraState:
        encoded_state = self._latest_states.get(camera_id)
        body = encoded_state.body if encoded_state else None
        return transport_state.CameraState.decode(body, self.time)

    def _build_camera_fields(self, camera: Camera) -> dict[str, Any]:
        state = self._decode_camera_state(camera.id)
        line_totals = self._committed_state.line_totals_by_camera.get(camera.id, {})
        return {
            "camera_id": camera.id,
            "status": state.status,
            "cause": state.cause and (self._transport_error or state.cause),
            **self._build_time_fields(state.time),
            "count": state.count,
            "saturated": state.saturated,
            "quality": None if state.count is None else describe_quality(state.quality_reasons),
            "zones": {zone.id: state.zones.get(zone.id, {}) for zone in camera.zones},
            "lines": {line.id: line_totals.get(line.id, {}) for line in camera.lines},
            "flow": {line.id: state.lines.get(line.id, {}) for line in camera.lines},
            "recording_until": self._committed_state.recording_end_times.get(camera.id),
            "labels": camera.labels,
        }

    def _build_space_fields(self, space: Space) -> dict[str, Any]:
        state = self._committed_state.space_states.get(space.id, summaries.SpaceState())
        is_fresh = self._is_space_fresh(space.id, state)
        has_drift = is_fresh and bool(space.doors)
        is_blind = state.blind_cameras or state.occupancy is None
        return {
            "space_id": space.id,
            "status": ("blind" if is_blind else "online") if is_fresh else "offline",
            **self._build_time_fields(state.time),
            "occupancy": state.occupancy if is_fresh else None,
            "capacity": space.capacity,
            "blind_cameras": sorted(state.blind_cameras),
            "blind_seconds": round(state.blind_seconds, 1) if has_drift else None,
            "unmatched_exits": state.unmatched_exits if has_drift else None,
            "labels": space.labels,
            **(asdict(state.floor_reading) if is_fresh and state.floor_reading else {}),
            "warnings": _build_warnings(state),
        }

    def _is_space_fresh(self, space_id: str, state: summaries.SpaceState) -> bool:
        members = self._committed_state.members_by_space.get(space_id)
        if state.time is None or members is None:
            return False
        # After a quick restart, the previous process's last figure is recent but not current.
        if state.time < PROCESS_START_TIME and any(
            self._decode_camera_state(camera_id).status == "connecting"
            for camera_id in members.camera_ids.difference(state.blind_cameras)
        ):
            return False
        max_age_seconds = self._committed_state.max_age_seconds[space_id]
        if state.blind_cameras and members.door_spaces:
            max_age_seconds = max(max_age_seconds, BLIND_MAX_AGE_SECONDS)
        return self.time - state.time <= max_age_seconds

    def _build_time_fields(self, timestamp: float | None) -> dict[str, float | None]:
        age_seconds = None if timestamp is None else round(max(0.0, self.time - timestamp), 3)
        return {"time": timestamp, "age_seconds": age_seconds}


def _build_warnings(state: summaries.SpaceState) -> list[SpaceWarning]:
    warnings = [
        SpaceWarning(
            code="overlap",
            detail=f"the counts of {first_id!r} and {second_id!r} rise and fall together, so their "
            "zones seem to overlap; put both cameras on one floor, or redraw the zones",
            cameras=[first_id, second_id],
        )
        for first_id, second_id in state.overlapping_cameras
    ]
    return warnings + [
        SpaceWarning(
            code="unseen",
            detail=f"no camera sees {space_id!r}; calibrate one on its floor, or move its polygon",
            cameras=[],
        )
        for space_id in state.unseen_spaces
    ]


def has_state_changed[StateT: (CameraState, SpaceState)](
    state: StateT, previous_state: StateT | None
) -> bool:
    """Return True if a field other than `time` and `age_seconds` differs."""
    if previous_state is None:
        return True
    time_fields = {"time": previous_state.time, "age_seconds": previous_state.age_seconds}
    return vars(state) | time_fields != vars(previous_state)

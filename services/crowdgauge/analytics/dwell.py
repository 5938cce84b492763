"""Dwell time in zones, and the estimated wait time of queues."""

import math
from collections.abc import Sequence

import numpy as np

from crowdgauge.analytics.results import ZoneChange
from crowdgauge.analytics.zones import ZoneFields
from crowdgauge.config import Zone
from crowdgauge.serialization import StateStruct
from crowdgauge.tracking.track_arrays import (
    BoolArray,
    FloatArray,
    drop_tracks,
    pad_tracks,
    restore_by_key,
)
from crowdgauge.tracking.tracker import MAX_STEP_SECONDS, TrackerOutput

EXIT_GRACE_SECONDS = 2.0
"""A track that is outside a zone for less than this keeps its dwell time."""
MIN_QUEUED_SECONDS = 5.0
"""A track with a shorter dwell time passed through the queue, and is not a departure."""
MIN_STAY_SECONDS = 1.0
"""A shorter stay is jitter at the zone's edge, and is not recorded in history."""
SERVICE_RATE_DECAY_SECONDS = 600.0
MIN_DEPARTURE_COUNT = 3
_TIMER_FIELD_COUNT = 3


class QueueState(StateStruct):
    """The statistics of one queue's service rate.

    Attributes:
        recent_departures: The exponentially decayed number of departures.
        recent_busy_seconds: The exponentially decayed time for which the queue was not empty.
        total_departures: The number of departures, without decay.
    """

    recent_departures: float = 0.0
    recent_busy_seconds: float = 0.0
    total_departures: int = 0


class DwellState(StateStruct):
    """The checkpointed state of a `DwellTimer`.

    Attributes:
        timers: (3, zones, tracks): whether the timer is running, the dwell time in seconds, and
            the seconds since the track was last inside.
    """

    zone_ids: list[str]
    timers: FloatArray
    queues: dict[str, QueueState]


class DwellTimer:
    """Measures each track's dwell time in each zone."""

    def __init__(self, zones: Sequence[Zone], state: DwellState | None = None) -> None:
        state = state or DwellState([], np.zeros((_TIMER_FIELD_COUNT, 0, 0)), {})
        self._zones = zones
        self._zone_ids = [zone.id for zone in zones]
        self._event_zones = [(index, zone.id) for index, zone in enumerate(zones) if zone.events]
        self._changes: list[ZoneChange] = []
        self._timers = restore_by_key(state.timers, state.zone_ids, self._zone_ids)
        self._queues = {
            zone.id: state.queues.get(zone.id, QueueState())
            for zone in zones
            if zone.kind == "queue"
        }
        self._ended_stays: list[tuple[str, float]] = []

    def get_state(self) -> DwellState:
        return DwellState(self._zone_ids, self._timers, self._queues)

    def reset_tracks(self) -> None:
        """Discard each track's dwell time. Queue service rates are kept."""
        self._timers = self._timers[..., :0]

    def drain_changes(self) -> tuple[ZoneChange, ...]:
        """Return the entries and exits since the previous call."""
        changes, self._changes = self._changes, []
        return tuple(changes)

    def drain_stays(self) -> list[tuple[str, float]]:
        """Return the zone id and dwell seconds of each stay that ended since the previous call."""
        stays, self._ended_stays = self._ended_stays, []
        return stays

    def update(
        self, tracks: TrackerOutput, is_inside: BoolArray, step_seconds: float
    ) -> list[ZoneFields]:
        """Return each zone's dwell and wait fields. `is_inside` is (zones, tracks)."""
        self._timers = pad_tracks(self._timers, len(tracks.ids))
        step_seconds = min(step_seconds, MAX_STEP_SECONDS)
        zone_fields = self._advance_timers(tracks, is_inside, step_seconds) if self._zones else []
        self._timers = drop_tracks(self._timers, tracks.is_ended)
        return zone_fields

    def _advance_timers(
        self, tracks: TrackerOutput, is_inside: BoolArray, step_seconds: float
    ) -> list[ZoneFields]:
        is_running, dwell_seconds, outside_seconds = self._timers
        is_present = is_inside & tracks.is_counted
        dwell_seconds += is_running * step_seconds
        outside_seconds += is_running * step_seconds
        outside_seconds[is_inside] = 0
        has_exited = (outside_seconds > EXIT_GRACE_SECONDS) | tracks.is_ended
        self._record_changes(tracks, is_present, has_exited)
        is_running[is_present] = 1
        stay_seconds = dwell_seconds - outside_seconds
        is_departure = has_exited & (stay_seconds >= MIN_QUEUED_SECONDS)
        for zone_index, track_index in zip(*has_exited.nonzero(), strict=True):
            if (seconds := float(stay_seconds[zone_index, track_index])) >= MIN_STAY_SECONDS:
                self._ended_stays.append((self._zone_ids[zone_index], seconds))
        self._timers[:, has_exited] = 0

        zone_fields: list[ZoneFields] = []
        for index, zone in enumerate(self._zones):
            durations = dwell_seconds[index][is_present[index]]
            zone_fields.append({})
            if len(durations):
                zone_fields[-1]["mean_dwell_seconds"] = float(durations.sum()) / len(durations)
                zone_fields[-1]["max_dwell_seconds"] = float(durations.max())
            if zone.kind == "queue":
                departure_count = int(np.count_nonzero(is_departure[index]))
                zone_fields[-1]["wait_seconds"] = _update_wait_estimate(
                    self._queues[zone.id], len(durations), departure_count, step_seconds
                )
        return zone_fields

    def _record_changes(
        self, tracks: TrackerOutput, is_present: BoolArray, has_exited: BoolArray
    ) -> None:
        """Record the timers that start or stop in this frame. Call it before they do."""
        for index, zone_id in self._event_zones:
            is_running, dwell_seconds, outside_seconds = self._timers[:, index]
            is_entry = is_present[index] & (is_running == 0)
            is_exit = has_exited[index] & ((is_running > 0) | is_entry)
            self._changes += [ZoneChange(zone_id, track) for track in tracks.ids[is_entry].tolist()]
            durations = (dwell_seconds - outside_seconds)[is_exit].round(2).tolist()
            self._changes += [
                ZoneChange(zone_id, track, duration)
                for track, duration in zip(tracks.ids[is_exit].tolist(), durations, strict=True)
            ]


def _update_wait_estimate(
    queue: QueueState, queue_length: int, departure_count: int, step_seconds: float
) -> float | None:
    """Return `queue_length` / service rate, in seconds. Idle time does not lower the rate."""
    queue.recent_departures += departure_count
    queue.total_departures += departure_count
    if not queue_length:
        return 0.0
    decay = math.exp(-step_seconds / SERVICE_RATE_DECAY_SECONDS)
    queue.recent_departures *= decay
    queue.recent_busy_seconds = queue.recent_busy_seconds * decay + step_seconds
    if queue.total_departures < MIN_DEPARTURE_COUNT:
        return None
    return queue_length * queue.recent_busy_seconds / max(queue.recent_departures, 1.0)

"""A space's occupancy, from the crossings of its doors or from samples of its members."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

from crowdgauge.analytics.alerts import AlertMonitor, RuleState
from crowdgauge.analytics.results import AlertChange, Crossing
from crowdgauge.analytics.rollups import Rollup, RollupRecorder
from crowdgauge.analytics.space_sampler import FloorReading, SpaceSample
from crowdgauge.config import AlertRule, Space
from crowdgauge.config.alerts import DENSITY_KINDS
from crowdgauge.config.fields import parse_minute_of_day
from crowdgauge.serialization import StateStruct

DEFAULT_MAX_STEP_SECONDS = 120.0

_ENTRY, _EXIT, _CORRECTION = range(3)
"""The sort order of simultaneous events. Entries come first, so that no exit is unmatched."""


@dataclass(frozen=True, slots=True)
class Correction:
    """A manual change at `time`: to `occupancy` people or, if that is None, by `difference`.

    Attributes:
        actor: Who requested it, or None if its record is already stored.
    """

    time: float
    occupancy: int | None
    difference: int | None = None
    actor: str | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Adjustment:
    """A change of the occupancy from `before` to `after` that no crossing caused."""

    time: float
    cause: Literal["reset", "correction"]
    before: int
    after: int
    correction: Correction | None = None


@dataclass(frozen=True, slots=True)
class SpaceReading:
    """A space at `time`, with the alerts and adjustments since the previous reading.

    Attributes:
        occupancy: None while all of its cameras are blind.
        blind_cameras: The cameras that are blind now. With any, `occupancy` is incomplete.
        blind_seconds: The time for which a door was unobserved since the last adjustment.
        unmatched_exits: Exits at an occupancy of 0 since the last adjustment: a measure of drift.
    """

    time: float
    occupancy: int | None
    capacity: int | None
    blind_cameras: tuple[str, ...]
    blind_seconds: float
    unmatched_exits: int
    alerts: tuple[AlertChange, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()


class OccupancyState(StateStruct):
    """A space's occupancy at `time`. `adjusted_at` is the time of the last reset or correction."""

    time: float | None = None
    occupancy: int = 0
    adjusted_at: float | None = None
    blind_seconds: float = 0.0
    unmatched_exits: int = 0
    blind_cameras: tuple[str, ...] = ()
    floor_reading: FloorReading | None = None


class SpaceCounterState(StateStruct):
    """The checkpointed state of a `SpaceCounter`. `alerts` is by rule id."""

    occupancy: OccupancyState
    alerts: dict[str, RuleState]


class SpaceCounter:
    """Applies one space's events in time order. To reconfigure it, create another from its state.

    Args:
        state: The state to resume from. The counter takes ownership of it and mutates it.
        max_step_seconds: A call of `advance` that covers more time records it as unobserved.
        camera_ids: The cameras of the space's members. Default: those of its own doors.
    """

    def __init__(
        self,
        space: Space,
        rules: Iterable[AlertRule] = (),
        timezone: tzinfo = UTC,
        state: SpaceCounterState | None = None,
        max_step_seconds: float = DEFAULT_MAX_STEP_SECONDS,
        camera_ids: frozenset[str] = frozenset(),
    ) -> None:
        state = state or SpaceCounterState(OccupancyState(), {})
        self._space = space
        self._max_step_seconds = max_step_seconds
        self._camera_ids = camera_ids | {door.camera for door in space.doors}
        self._timezone = timezone
        self._is_door_reversed = {(door.camera, door.line): door.reverse for door in space.doors}
        self._state = state.occupancy
        own_rules = [rule for rule in rules if rule.space == space.id]
        self._alerts = AlertMonitor(own_rules, timezone, state.alerts)
        self._rollups = RollupRecorder()
        self._blind_cameras: tuple[str, ...] = ()
        self._is_sparse = False
        self._alert_changes: list[AlertChange] = []
        self._adjustments: list[Adjustment] = []

    def get_state(self) -> SpaceCounterState:
        """Return all state except the rollups, which must be drained and committed with it.

        The result shares memory with the counter, so serialize it before the next `advance`.
        """
        return SpaceCounterState(self._state, self._alerts.get_state())

    def drain_rollups(self) -> list[Rollup]:
        return self._rollups.drain_rollups()

    @property
    def open_alerts(self) -> tuple[AlertChange, ...]:
        return self._alerts.open_alerts

    def advance(
        self,
        until: float,
        crossings: Iterable[tuple[str, Crossing]] = (),
        corrections: Iterable[Correction] = (),
        sample: SpaceSample | None = None,
        blind_cameras: Collection[str] = (),
        is_sparse: bool = False,
    ) -> SpaceReading:
        """Apply the events up to `until`, and return the reading at that time.

        Args:
            until: The time up to which every door that is not blind has reported.
            crossings: New (camera id, crossing) pairs up to `until`, in any order. Those of other
                lines are ignored. A late crossing counts, unless it precedes an adjustment.
            corrections: New corrections up to `until`.
            sample: For a space without doors, its members at `until`.
            blind_cameras: The cameras that did not observe the time since the previous call.
            is_sparse: A door's frames were too far apart in that time to count every crossing.
                The occupancy stays known, but the time is unobserved and adds to `blind_seconds`.
        """
        missing_cameras: frozenset[str] = frozenset()
        if sample:
            is_unknown = sample.occupancy is None
            missing_cameras = self._camera_ids if is_unknown else sample.uncovered_cameras
        blind_at_end = tuple(sorted(self._camera_ids.intersection(blind_cameras) | missing_cameras))
        events = self._sort_events(crossings, corrections)

        state = self._state
        if state.time is None:
            state.time = min([until, *(event[0] for event in events)])
            state.blind_cameras = tuple(sorted(self._camera_ids))
        until = max(until, state.time)
        # The previous sample applies up to `until`.
        blind_at_start = state.blind_cameras if sample else ()
        blind_in_step = self._camera_ids.intersection([*blind_cameras, *blind_at_start])
        is_too_long = until - state.time > self._max_step_seconds
        self._blind_cameras = tuple(self._camera_ids if is_too_long else blind_in_step)
        self._is_sparse = is_sparse
        self._update_alerts(state.time, 0.0)
        for event_time, event_kind, correction in events:
            now = self._advance_time(min(event_time, until))
            if correction:
                self._adjust_occupancy(now, correction)
            else:
                self._apply_crossing(event_time, is_entry=event_kind == _ENTRY)
            self._update_alerts(now, 0.0)
        self._advance_time(until)
        self._blind_cameras = state.blind_cameras = blind_at_end
        if sample:
            state.occupancy, state.floor_reading = sample.occupancy or 0, sample.floor_reading
        self._update_alerts(until, 0.0)
        return self._create_reading(until)

    def _sort_events(
        self, crossings: Iterable[tuple[str, Crossing]], corrections: Iterable[Correction]
    ) -> list[tuple[float, int, Correction | None]]:
        """Return (time, kind, correction) tuples. `correction` is None for a crossing."""
        events: list[tuple[float, int, Correction | None]] = [
            (correction.time, _CORRECTION, correction) for correction in corrections
        ]
        for camera_id, crossing in crossings:
            if (is_reversed := self._is_door_reversed.get((camera_id, crossing.line))) is not None:
                is_entry = (crossing.direction == "in") != is_reversed
                events.append((crossing.time, _ENTRY if is_entry else _EXIT, None))
        return sorted(events, key=lambda event: event[:2])

    def _create_reading(self, time: float) -> SpaceReading:
        alert_changes, self._alert_changes = self._alert_changes, []
        adjustments, self._adjustments = self._adjustments, []
        return SpaceReading(
            time=time,
            occupancy=self._get_occupancy(),
            capacity=self._space.capacity,
            blind_cameras=self._blind_cameras,
            blind_seconds=self._state.blind_seconds,
            unmatched_exits=self._state.unmatched_exits,
            alerts=tuple(alert_changes),
            adjustments=tuple(adjustments),
        )

    def _get_occupancy(self) -> int | None:
        return None if self._camera_ids.issubset(self._blind_cameras) else self._state.occupancy

    def _advance_time(self, until: float) -> float:
        """Step to each minute and alert deadline, so results do not depend on the call rate."""
        state = self._state
        now = until if state.time is None else state.time
        while now < until:
            reset_time = self._get_next_reset_time(now)
            step_end = min(until, reset_time, now + self._alerts.get_seconds_to_change())
            if self._get_occupancy() is not None:
                step_end = min(step_end, (now // 60 + 1) * 60)
            if not (self._blind_cameras or self._is_sparse):
                self._rollups.record_count("space", self._space.id, now, step_end, state.occupancy)
            elif self._space.doors:
                state.blind_seconds += step_end - now
            if step_end == reset_time:
                self._adjust_occupancy(step_end)
            self._update_alerts(step_end, step_end - now)
            now = step_end
        state.time = now
        return now

    def _get_next_reset_time(self, after: float) -> float:
        """A local time that DST skips occurs an hour later. One that DST repeats occurs once."""
        if self._space.reset_at is None:
            return float("inf")
        local_time = datetime.fromtimestamp(after, self._timezone)
        midnight = local_time.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        first_reset = midnight + timedelta(minutes=parse_minute_of_day(self._space.reset_at))
        reset_times = ((first_reset + timedelta(days=days)).timestamp() for days in range(3))
        return next(time for time in reset_times if time > after)

    def _apply_crossing(self, time: float, is_entry: bool) -> None:
        state = self._state
        self._rollups.record_crossing("space", self._space.id, time, is_entry)
        if state.adjusted_at is not None and time < state.adjusted_at:
            return
        if is_entry or state.occupancy:
            state.occupancy += 1 if is_entry else -1
        else:
            state.unmatched_exits += 1

    def _adjust_occupancy(self, time: float, correction: Correction | None = None) -> None:
        """Apply `correction`, or the daily reset if it is None."""
        if not self._space.doors:
            return
        state, before = self._state, self._state.occupancy
        if correction and correction.difference is not None:
            # A difference is not a recount, so a late crossing that precedes it still counts.
            state.occupancy = max(before + correction.difference, 0)
        else:
            occupancy = correction.occupancy if correction else 0
            state.occupancy, state.adjusted_at = max(occupancy or 0, 0), time
        cause: Literal["reset", "correction"] = "correction" if correction else "reset"
        self._adjustments.append(Adjustment(time, cause, before, state.occupancy, correction))
        state.blind_seconds, state.unmatched_exits = 0.0, 0

    def _update_alerts(self, time: float, observed_seconds: float) -> None:
        occupancy, capacity = self._get_occupancy(), self._space.capacity

        def get_rule_value(rule: AlertRule) -> float | None:
            if rule.kind in DENSITY_KINDS and occupancy is not None:
                return getattr(self._state.floor_reading, rule.kind, None)
            if rule.kind != "capacity" or occupancy is None:
                return occupancy
            return occupancy / capacity if capacity else None

        self._alert_changes += self._alerts.update(
            get_rule_value, time, observed_seconds, is_lower_bound=bool(self._blind_cameras)
        )

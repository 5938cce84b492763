"""Per-minute statistics, and their aggregation into longer periods in site time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Literal

from crowdgauge.analytics.results import ZoneReading

Subject = Literal["camera", "zone", "line", "space"]
Interval = Literal["minute", "quarter_hour", "hour", "day", "week", "month"]


@dataclass(slots=True)
class Rollup:
    """One subject's statistics for a period, or an increment.

    `peak` and the `_max` fields merge by maximum, and the others by sum. Only a zone has density,
    wait and dwell. The mean of each is its `_sum` over its `_weight`, and unknown if that is 0.

    Attributes:
        id: The id of the camera, zone, line or space.
        start: The start time of the period, in seconds.
        observed_seconds: The observed duration within the period.
        person_seconds: The count, integrated over that time. 0 for a line.
        density_weight: The seconds for which the density was known.
        wait_weight: The seconds for which the queue was not empty and its wait time was known.
        dwell_weight: The number of stays that ended.
    """

    subject: Subject
    id: str
    start: int
    observed_seconds: float = 0.0
    person_seconds: float = 0.0
    peak: int = 0
    crossings_in: int = 0
    crossings_out: int = 0
    density_sum: float = 0.0
    density_weight: float = 0.0
    density_max: float = 0.0
    wait_sum: float = 0.0
    wait_weight: float = 0.0
    wait_max: float = 0.0
    dwell_sum: float = 0.0
    dwell_weight: float = 0.0
    dwell_max: float = 0.0

    @property
    def mean(self) -> float | None:
        """The mean count while observed."""
        return self.person_seconds / self.observed_seconds if self.observed_seconds else None

    def merge(self, other: Rollup) -> None:
        self.observed_seconds += other.observed_seconds
        self.person_seconds += other.person_seconds
        self.peak = max(self.peak, other.peak)
        self.crossings_in += other.crossings_in
        self.crossings_out += other.crossings_out
        if self.subject == "zone":
            self.density_sum += other.density_sum
            self.density_weight += other.density_weight
            self.density_max = max(self.density_max, other.density_max)
            self.wait_sum += other.wait_sum
            self.wait_weight += other.wait_weight
            self.wait_max = max(self.wait_max, other.wait_max)
            self.dwell_sum += other.dwell_sum
            self.dwell_weight += other.dwell_weight
            self.dwell_max = max(self.dwell_max, other.dwell_max)


def get_period_bounds(time: float, interval: Interval, timezone: tzinfo) -> tuple[int, int]:
    """Return the start and end of the period of `interval` that contains `time`, in `timezone`.

    At a DST transition a day has 23 or 25 hours, and a repeated hour is two periods. A week
    starts on Monday.
    """
    minute_start = int(time // 60) * 60
    if interval == "minute":
        return minute_start, minute_start + 60
    if interval == "quarter_hour":  # Every UTC offset in use is a multiple of 15 minutes.
        return minute_start // 900 * 900, minute_start // 900 * 900 + 900
    local_time = datetime.fromtimestamp(minute_start, timezone)
    if interval != "hour":
        start, end = _get_calendar_bounds(local_time.replace(hour=0, minute=0, fold=0), interval)
        return int(start.timestamp()), int(end.timestamp())
    hour_start = minute_start - local_time.minute * 60
    # Where DST shifts by 30 minutes, only one half of this hour may exist.
    start_shift, end_shift = (
        1800 * (datetime.fromtimestamp(bound, timezone).utcoffset() != local_time.utcoffset())
        for bound in (hour_start, hour_start + 3599)
    )
    return hour_start + start_shift, hour_start + 3600 - end_shift


def _get_calendar_bounds(
    midnight: datetime, interval: Literal["day", "week", "month"]
) -> tuple[datetime, datetime]:
    if interval == "day":
        return midnight, midnight + timedelta(days=1)
    if interval == "week":
        monday = midnight - timedelta(days=midnight.weekday())
        return monday, monday + timedelta(days=7)
    first_day = midnight.replace(day=1)
    return first_day, (first_day + timedelta(days=31)).replace(day=1)


def aggregate_rollups(
    rollups: Iterable[Rollup], interval: Interval, timezone: tzinfo
) -> list[Rollup]:
    """Merge `rollups` into periods of `interval`, sorted by subject and time."""
    aggregates: dict[tuple[Subject, str, int], Rollup] = {}
    start = end = 0
    for rollup in rollups:
        if not start <= rollup.start < end:
            start, end = get_period_bounds(rollup.start, interval, timezone)
        key = (rollup.subject, rollup.id, start)
        if key not in aggregates:
            aggregates[key] = Rollup(*key)
        aggregates[key].merge(rollup)
    return [aggregates[key] for key in sorted(aggregates)]


class RollupRecorder:
    """Accumulates per-minute increments until `drain_rollups` is called."""

    def __init__(self) -> None:
        self._rollups: dict[tuple[Subject, str, int], Rollup] = {}

    def record_count(
        self,
        subject: Subject,
        subject_id: str,
        start_time: float,
        end_time: float,
        count: int,
        zone: ZoneReading | None = None,
    ) -> None:
        """Record that `count` people were observed from `start_time` to `end_time`.

        Args:
            zone: The reading whose density and wait time applied in that time.
        """
        while True:
            rollup = self._get_minute_rollup(subject, subject_id, start_time)
            until = min(end_time, rollup.start + 60)
            seconds = until - start_time
            rollup.observed_seconds += seconds
            rollup.person_seconds += seconds * count
            rollup.peak = max(rollup.peak, count)
            if zone and zone.density is not None:
                rollup.density_sum += seconds * zone.density
                rollup.density_weight += seconds
                rollup.density_max = max(rollup.density_max, zone.density)
            if zone and count and zone.wait_seconds is not None:
                rollup.wait_sum += seconds * zone.wait_seconds
                rollup.wait_weight += seconds
                rollup.wait_max = max(rollup.wait_max, zone.wait_seconds)
            if until >= end_time:
                return
            start_time = until

    def record_crossing(
        self, subject: Subject, subject_id: str, time: float, is_entry: bool
    ) -> None:
        rollup = self._get_minute_rollup(subject, subject_id, time)
        rollup.crossings_in += is_entry
        rollup.crossings_out += not is_entry

    def record_stay(self, zone_id: str, time: float, dwell_seconds: float) -> None:
        """Record that a stay of `dwell_seconds` in a zone ended at `time`."""
        rollup = self._get_minute_rollup("zone", zone_id, time)
        rollup.dwell_sum += dwell_seconds
        rollup.dwell_weight += 1
        rollup.dwell_max = max(rollup.dwell_max, dwell_seconds)

    def _get_minute_rollup(self, subject: Subject, subject_id: str, time: float) -> Rollup:
        key = (subject, subject_id, int(time // 60) * 60)
        if key not in self._rollups:
            self._rollups[key] = Rollup(*key)
        return self._rollups[key]

    def drain_rollups(self) -> list[Rollup]:
        rollups, self._rollups = self._rollups, {}
        return list(rollups.values())

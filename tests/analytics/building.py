"""One day in a simulated building with ground truth: three doors, a DST change and a crowd crush.

Each door's detections pass through all of the analytics, up to the building's occupancy. A camera
produces 5 fps while a person is in view, and 0.5 fps otherwise.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.analytics.occupancy import SpaceCounter
from crowdgauge.analytics.rollups import aggregate_rollups, get_period_bounds
from crowdgauge.config import Site
from tests.analytics.scenes import (
    FULL_FRAME_POLYGON,
    TEN_METER_CALIBRATION,
    create_detections_at,
    create_grid_positions,
)

FPS = 5
IDLE_FRAME_STRIDE = 10
VISIBLE_SECONDS = 2.0
"""How long a visitor is in view on each side of the line."""
CHECK_MARGIN_SECONDS = 1.5
"""Occupancy is checked at each minute that has no crossing within this time."""
DOOR_IDS = ("north", "south", "east")
CRUSH_SECONDS = 90

SITE = Site.model_validate(
    {
        "site": {"timezone": "Europe/London"},
        "cameras": [
            {
                "id": door_id,
                "source": "simulated.mp4",
                "fps": FPS,
                "calibration": TEN_METER_CALIBRATION,
                "lines": [{"id": "door", "start": [0.35, 1], "end": [0.35, 0]}],
                "zones": [{"id": "lobby", "polygon": FULL_FRAME_POLYGON}],
            }
            for door_id in DOOR_IDS
        ],
        "spaces": [
            {
                "id": "building",
                "reset_at": "04:00",
                "doors": [{"camera": door_id, "line": "door"} for door_id in DOOR_IDS],
            }
        ],
        "alerts": [
            {"id": door_id, "kind": "peak_density", "camera": door_id, "zone": "lobby", "above": 4}
            for door_id in DOOR_IDS
        ],
    }
)
START_TIME, END_TIME = get_period_bounds(
    datetime(2027, 10, 31, 12, tzinfo=SITE.timezone).timestamp(), "day", SITE.timezone
)
CRUSH_START_TIME = START_TIME + 14 * 3600


@dataclass(frozen=True)
class DayResult:
    """`errors` holds the counted minus the true occupancy, at each checked minute."""

    frame_count: int
    errors: np.ndarray
    alerts: list
    adjustments: list
    hourly_rollups: list


def simulate_day(visitor_count=2000, miss_ratio=0.0, seed=0):
    rng = np.random.default_rng(seed)
    entry_times = START_TIME + 3600 * rng.triangular(8, 10, 19, visitor_count)
    times = np.r_[entry_times, entry_times + rng.uniform(300, 4 * 3600, visitor_count)]
    directions = np.repeat([1, -1], visitor_count)
    door_indices = rng.integers(0, len(DOOR_IDS), len(times))

    frame_count, alerts, crossings_by_minute = 0, [], {}
    for index, camera in enumerate(SITE.cameras):
        counter = CameraCounter(camera, SITE.alerts, SITE.timezone)
        is_at_door = door_indices == index
        for time, detections in _generate_frames(
            times[is_at_door], directions[is_at_door], index == 0, miss_ratio, rng
        ):
            counts = counter.update(detections, time)
            frame_count += 1
            alerts += counts.alerts
            for crossing in counts.crossings:
                minute_end = time // 60 * 60 + 60
                crossings_by_minute.setdefault(minute_end, []).append((camera.id, crossing))

    space_counter = SpaceCounter(SITE.spaces[0], SITE.alerts, SITE.timezone)
    errors, adjustments = [], []
    for minute in range(START_TIME, END_TIME + 1, 60):
        reading = space_counter.advance(minute, crossings_by_minute.get(minute, []))
        adjustments += reading.adjustments
        if abs(times - minute).min() > CHECK_MARGIN_SECONDS:
            errors.append(reading.occupancy - directions[times < minute].sum())
    hourly_rollups = aggregate_rollups(space_counter.drain_rollups(), "hour", SITE.timezone)
    return DayResult(frame_count, np.array(errors), alerts, adjustments, hourly_rollups)


def _generate_frames(crossing_times, directions, has_crush, miss_ratio, rng):
    """Yield one camera's (time, detections). Consecutive visitors use different lanes."""
    sort_order = crossing_times.argsort()
    crossing_times, directions = crossing_times[sort_order], directions[sort_order]
    lane_y = 0.3 + 0.11 * (np.arange(len(crossing_times)) % 6)
    speeds = directions * rng.uniform(0.1, 0.16, len(crossing_times))
    frame_times = START_TIME + np.arange((END_TIME - START_TIME) * FPS) / FPS
    start_indices, end_indices = crossing_times.searchsorted(
        [frame_times - VISIBLE_SECONDS, frame_times + VISIBLE_SECONDS]
    )
    is_crush = has_crush & (frame_times >= CRUSH_START_TIME)
    is_crush &= frame_times < CRUSH_START_TIME + CRUSH_SECONDS
    is_occupied = (end_indices > start_indices) | is_crush
    no_detections = create_detections_at([])
    crush_positions = 0.78 + create_grid_positions(25) * 0.2
    is_sampled = is_occupied | (np.arange(len(frame_times)) % IDLE_FRAME_STRIDE == 0)
    for frame_index in is_sampled.nonzero()[0]:
        time = float(frame_times[frame_index])
        if not is_occupied[frame_index]:
            yield time, no_detections
            continue
        visitors = slice(start_indices[frame_index], end_indices[frame_index])
        x = 0.35 + speeds[visitors] * (time - crossing_times[visitors])
        positions = np.column_stack((x, lane_y[visitors]))
        if is_crush[frame_index]:
            positions = np.concatenate((positions, crush_positions))
        is_detected = rng.random(len(positions)) >= miss_ratio
        yield time, create_detections_at(positions[is_detected], height=0.17)

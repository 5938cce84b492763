"""The migration of checkpoints from format 1 to format 2. No other module knows format 1's keys.

Format 1 has no version, and a different encoding for each role:

- camera: a JSON line with the pipeline's state, then a counter block
- site: JSON by space id, with a base64 counter block for each space
- reader: the bytes of the reference view

A counter block is a JSON line, then the buffers of the arrays that the line describes.
"""

import io
import json
import zlib
from base64 import b64decode
from collections.abc import Mapping
from typing import Any

import numpy as np

type Fields = dict[str, Any]

_ACTIONS = {"detect": "detect", "follow": "propagate", "repeat": "reuse"}
_PLAN_FIELDS = ("action", "input_size", "is_reduced", "is_moving", "time", "full_size_time")
_EVENT_FIELDS = ("time", "camera_id", "line_id", "direction", "occupancy")

# Each maps a key of format 1 to its key in format 2.
_FULL_SIZE_KEYS = {
    "side": "full_size",
    "candidate": "candidate_size",
    "since": "candidate_start_time",
}
_REDUCED_SIZE_KEYS = {
    "side": "reduced_size",
    "people": "mean_person_count",
    "losses": "mean_miss_counts",
    "seconds": "window_seconds",
}
_COUNTER_KEYS = {"heatmaps": "pending_heatmaps", "aspect": "aspect_ratio"}
_TRACKER_KEYS = {
    "motion": "filter_state",
    "facts": "track_table",
    "last_id": "last_track_id",
    "threshold": "score_threshold",
    "level": "mean_count",
    "calm_seconds": "stationary_seconds",
}
_LINE_KEYS = {
    "keys": "geometry_keys",
    "sides": "side_states",
    "trails": "trajectories",
    "recent": "recent_crossing_times",
    "clock": "clock_seconds",
}
_TRAJECTORY_KEYS = {"overhead": "is_overhead", "trails": "array"}
_DWELL_KEYS = {"ids": "zone_ids", "stays": "timers", "service": "queues"}
_RULE_KEYS = {"trend": "progress_rate", "fired": "open_alert"}
_OCCUPANCY_KEYS = {"set_at": "adjusted_at", "blind": "blind_cameras"}


def migrate_camera_state(data: bytes) -> Fields:
    header_line, _, counter_block = data.partition(b"\n")
    header = json.loads(header_line)
    action, *plan_values = header["glance"]
    return {
        "last_plan": dict(zip(_PLAN_FIELDS, (_ACTIONS[action], *plan_values), strict=True)),
        "input_size": _rename_keys(header["sides"], _FULL_SIZE_KEYS)
        | _rename_keys(header["thrift"], _REDUCED_SIZE_KEYS),
        "counter": _migrate_camera_counter(_decode_counter_block(counter_block)),
    }


def migrate_site_state(data: bytes) -> Fields:
    spaces = {}
    for space_id, space in json.loads(data).items():
        counter = _decode_counter_block(b64decode(space["counter"]))
        spaces[space_id] = {
            "counter": {
                "occupancy": _rename_keys(counter["tally"], _OCCUPANCY_KEYS),
                "alerts": _migrate_alerts(counter["alerts"]),
            },
            "unfolded_events": [
                dict(zip(_EVENT_FIELDS, values, strict=True)) for values in space["waiting"]
            ],
        }
    return {"spaces": spaces}


def migrate_reader_state(data: bytes) -> Fields:
    return {"reference_view": data}


def _migrate_camera_counter(old_counter: Fields) -> Fields:
    counter = _rename_keys(old_counter, _COUNTER_KEYS)
    lines = _rename_keys(counter["lines"], _LINE_KEYS)
    lines["trajectories"] = _rename_keys(lines["trajectories"], _TRAJECTORY_KEYS)
    dwell = _rename_keys(counter["dwell"], _DWELL_KEYS)
    dwell["queues"] = {
        zone_id: {
            "recent_departures": recent_departures,
            "recent_busy_seconds": busy_seconds,
            "total_departures": int(total_departures),
        }
        for zone_id, (recent_departures, busy_seconds, total_departures) in dwell["queues"].items()
    }
    return counter | {
        "tracker": _rename_keys(counter["tracker"], _TRACKER_KEYS),
        "lines": lines,
        "dwell": dwell,
        "pending_heatmaps": {int(hour): grid for hour, grid in counter["pending_heatmaps"].items()},
        "alerts": _migrate_alerts(counter["alerts"]),
    }


def _migrate_alerts(rule_states: Mapping[str, Fields]) -> Fields:
    return {rule_id: _rename_keys(state, _RULE_KEYS) for rule_id, state in rule_states.items()}


def _rename_keys(fields: Fields, new_keys: Mapping[str, str]) -> Fields:
    return {new_keys.get(key, key): value for key, value in fields.items()}


def _decode_counter_block(block: bytes) -> Fields:
    stream = io.BytesIO(block)

    def read_array(json_object: Fields) -> Any:
        # No id can contain `$`, so a mapping by id is never mistaken for an array.
        if "$array" not in json_object:
            return json_object
        dtype, shape, is_compressed, byte_count = json_object["$array"]
        buffer = stream.read(byte_count)
        buffer = zlib.decompress(buffer) if is_compressed else buffer
        return np.frombuffer(buffer, dtype).reshape(shape)

    fields: Fields = json.loads(stream.readline(), object_hook=read_array)
    return fields

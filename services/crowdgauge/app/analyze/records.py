"""Formats each frame's result as a JSON object, a CSV row or MOTChallenge rows."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from crowdgauge.analytics.results import ZoneReading
from crowdgauge.config import Camera
from crowdgauge.pipeline.recording import FrameResult
from crowdgauge.vision.detections import Detections

type FrameSink = Callable[[FrameResult], object]
"""Receives each analysed frame's result, in order."""

_ZONE_FIELDS = [field.name for field in fields(ZoneReading)]


def build_frame_record(
    result: FrameResult, camera: Camera, *, include_boxes: bool
) -> dict[str, Any]:
    """Return a frame's JSON object. It omits empty `crossings`, `zone_events` and `saturated`."""
    frame, counts = result.decoded_frame, result.counts
    record = {
        "type": "frame",
        "index": frame.index,
        "time": round(frame.time, 3),
        "file": frame.file,
        "count": result.count,
        "zones": {zone.id: _build_zone_record(counts.zones.get(zone.id)) for zone in camera.zones},
    }
    if counts.crossings:
        record["crossings"] = [crossing.to_dict() for crossing in counts.crossings]
    if counts.zone_changes:
        record["zone_events"] = [
            {"type": change.event_type, **change.to_event_data()} for change in counts.zone_changes
        ]
    if counts.is_saturated:
        record["saturated"] = True
    if include_boxes:
        record["detections"] = _build_detection_records(result.detections, frame.size)
    return record


def _build_zone_record(reading: ZoneReading | None) -> dict[str, Any]:
    if reading is None:
        return {"count": None, "density": None}
    values = {
        name: round_significant(value)
        for name in _ZONE_FIELDS
        if (value := getattr(reading, name)) is not None
    }
    return {"count": reading.count, "density": None, **values}


def round_significant(value: Any) -> Any:
    """Round a float, or each float in a tuple, to 6 significant digits. Other values pass."""
    if isinstance(value, tuple):
        return [round_significant(element) for element in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _build_detection_records(
    detections: Detections, frame_size: tuple[int, int]
) -> list[dict[str, Any]]:
    """Boxes are (left, top, right, bottom), in pixels of `frame_size` (width, height)."""
    scale = np.array(frame_size * 2)
    columns = {
        "head": (detections.heads * scale).round(1),
        "body": (detections.bodies * scale).round(1),
        "score": detections.scores.astype(np.float64).round(4),
        "confident": detections.is_confident,
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


@contextmanager
def open_mot_sink(path: Path) -> Iterator[FrameSink]:
    """Write frame number (from 1), track id, left, top, width, height (source pixels) and score."""

    def write_rows(result: FrameResult) -> None:
        tracks, frame_number = result.counts.tracks, result.decoded_frame.index + 1
        boxes = tracks.bodies * (result.decoded_frame.size * 2)
        boxes[:, 2:] -= boxes[:, :2]
        rows = zip(tracks.ids.tolist(), boxes.tolist(), tracks.scores.tolist(), strict=True)
        file.writelines(
            f"{frame_number},{track_id},{x:.2f},{y:.2f},{width:.2f},{height:.2f},{score:.3f},"
            "-1,-1,-1\n"
            for track_id, (x, y, width, height), score in rows
        )

    with path.open("w", encoding="ascii", newline="") as file:
        yield write_rows


@contextmanager
def open_csv_sink(path: Path, camera: Camera, *, is_image_sequence: bool) -> Iterator[FrameSink]:
    """Write one row per frame: count, each zone's count and density, and each line's totals."""
    zone_ids = [zone.id for zone in camera.zones]
    line_ids = [] if is_image_sequence else [line.id for line in camera.lines]

    def write_row(result: FrameResult) -> None:
        frame, counts = result.decoded_frame, result.counts
        file_or_time = _escape_formula(frame.file) if frame.file else round(frame.time, 3)
        row = [frame.index, file_or_time, result.count]
        for zone_id in zone_ids:
            reading = counts.zones.get(zone_id)
            row += [reading.count, round_significant(reading.density)] if reading else [None, None]
        for line_id in line_ids:
            row += [counts.lines[line_id].total_in, counts.lines[line_id].total_out]
        writer.writerow(row)

    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["index", "file" if is_image_sequence else "time", "count"]
            + [f"{zone_id}.{column}" for zone_id in zone_ids for column in ("count", "density")]
            + [f"{line_id}.{column}" for line_id in line_ids for column in ("in", "out")]
        )
        yield write_row


def _escape_formula(file_name: str) -> str:
    """Prevent a spreadsheet from evaluating `file_name` as a formula."""
    return f"'{file_name}" if file_name[0] in "=+-@\t\r" else file_name

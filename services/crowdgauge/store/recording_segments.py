"""A recording's frames, in segments of a few seconds.

A segment is an index row with each frame's counts, and two encrypted media objects: the images,
and the detections with the tracks. A new owner replays uncommitted frames, so segments may
overlap. A frame then belongs to the segment that starts first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, func, select

from crowdgauge.analytics.results import Direction, Tracks
from crowdgauge.serialization import StateStruct, deserialize_state, serialize_state
from crowdgauge.store.database import build_upsert
from crowdgauge.store.media import MediaError, MediaStorage
from crowdgauge.store.recordings import RecordingRow
from crowdgauge.store.tables import recording_segments
from crowdgauge.vision.detections import Detections

_columns = recording_segments.c


class FrameCounts(msgspec.Struct, array_like=True, frozen=True):
    """What was counted live in one frame.

    Attributes:
        time_ms: Unix time.
        zone_counts: In the order of the recorded camera's zones.
        crossings: The line id and direction of each crossing that this frame confirmed.
    """

    time_ms: int
    count: int
    zone_counts: list[int]
    crossings: list[tuple[str, Direction]]


class SegmentImages(StateStruct):
    """One JPEG for each frame. None repeats the previous frame's."""

    jpegs: list[bytes | None]


class SegmentPeople(StateStruct):
    """The detections and the tracks of each frame."""

    detections: list[Detections]
    tracks: list[Tracks]


@dataclass(frozen=True, slots=True)
class Segment:
    """An index row. `frames` is parallel to the lists in the segment's media objects."""

    frames: Sequence[FrameCounts]
    size_bytes: int = 0

    @property
    def name(self) -> str:
        return f"{self.frames[0].time_ms}-{self.frames[-1].time_ms}"


class VideoSummary(NamedTuple):
    """`start_ms` is the Unix time of the first frame."""

    start_ms: int
    duration_seconds: float
    size_bytes: int


def write_segment_media(
    media: MediaStorage,
    recording: RecordingRow,
    frames: Sequence[FrameCounts],
    images: SegmentImages,
    people: SegmentPeople,
) -> Segment:
    """Store the media objects, and return the row to pass to `insert_segment`."""
    contents = {"images": serialize_state(images), "people": serialize_state(people)}
    segment = Segment(frames, sum(map(len, contents.values())))
    for prefix, content in contents.items():
        name = f"{prefix}-{segment.name}"
        media.write_object(recording.media_collection, name, content, recording.expires_at)
    return segment


def read_segment_images(
    media: MediaStorage, recording: RecordingRow, segment: Segment
) -> SegmentImages:
    content = _read_object(media, recording, f"images-{segment.name}")
    return deserialize_state(content, SegmentImages)


def read_segment_people(
    media: MediaStorage, recording: RecordingRow, segment: Segment
) -> SegmentPeople:
    content = _read_object(media, recording, f"people-{segment.name}")
    return deserialize_state(content, SegmentPeople)


def insert_segment(connection: Connection, recording_id: str, segment: Segment) -> None:
    row = {
        "recording_id": recording_id,
        "start_ms": segment.frames[0].time_ms,
        "end_ms": segment.frames[-1].time_ms,
        "size_bytes": segment.size_bytes,
        "frames": msgspec.to_builtins(segment.frames),
    }
    statement = build_upsert(connection, recording_segments).values(row)
    key_columns = list(recording_segments.primary_key)
    connection.execute(statement.on_conflict_do_update(index_elements=key_columns, set_=row))


def read_segments(
    connection: Connection, recording_id: str, from_ms: int = 0, limit: int | None = None
) -> list[Segment]:
    """Return the segments that end at or after Unix time `from_ms`, in the order of their start."""
    query = (
        select(_columns.frames, _columns.size_bytes)
        .where(_columns.recording_id == recording_id, _columns.end_ms >= from_ms)
        .order_by(_columns.start_ms, _columns.end_ms)
        .limit(limit)
    )
    return [
        Segment(msgspec.convert(frames, list[FrameCounts]), size_bytes)
        for frames, size_bytes in connection.execute(query)
    ]


def read_video_summary(connection: Connection, recording: RecordingRow) -> VideoSummary | None:
    """Return None if the recording has no frames."""
    ends_ms = int(recording.ends_at * 1000)
    totals = func.min(_columns.start_ms), func.max(_columns.end_ms), func.sum(_columns.size_bytes)
    query = select(*totals).where(_columns.recording_id == recording.id)
    start_ms, end_ms, size_bytes = connection.execute(query).one()
    if start_ms is None or start_ms >= ends_ms:
        return None
    return VideoSummary(start_ms, (min(end_ms, ends_ms) - start_ms) / 1000, size_bytes)


def _read_object(media: MediaStorage, recording: RecordingRow, name: str) -> bytes:
    content = media.read_object(recording.media_collection, name)
    if content is None:
        raise MediaError(
            f"a part of recording {recording.id} is missing from --media-dir; "
            "every aggregator needs the same directory"
        )
    return content

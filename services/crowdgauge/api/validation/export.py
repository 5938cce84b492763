"""Writes a recording as the ZIP archive that `crowdgauge audit` and `adapt` read, as a stream."""

import csv
import io
import json
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate
from typing import IO, Any
from zipfile import ZipFile

import av
import numpy as np
from PIL import Image

from crowdgauge.analytics.zones import ZoneMap
from crowdgauge.api.validation.tally import HeadSample, Tally
from crowdgauge.api.validation.timeline import Timeline, TimelineFrame
from crowdgauge.config import Camera, Site, Source, dump_site
from crowdgauge.store.media import MediaStorage
from crowdgauge.store.recording_segments import read_segment_images, read_segment_people

VIDEO_NAME = "footage.mkv"
_TIME_BASE = Fraction(1, 1000)
# In fractions of the frame. It keeps the whole of each marked head inside the labelled region.
_HEAD_MARGIN = 0.04


class _ChunkBuffer(io.RawIOBase):
    """An unseekable file, whose content is taken as it is written."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def take_bytes(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def generate_archive(media: MediaStorage, timeline: Timeline, tally: Tally) -> Iterator[bytes]:
    """Yield the archive in chunks of about one segment. Nothing is written to disk."""
    buffer = _ChunkBuffer()
    with ZipFile(buffer, "w") as archive:
        with archive.open(VIDEO_NAME, "w", force_zip64=True) as video_file:
            for _ in _write_video(video_file, media, timeline):
                yield buffer.take_bytes()
        labels = {}
        # A sample of the whole frame is last, so that it replaces one of a zone in that frame.
        samples = sorted(tally.samples, key=lambda sample: sample.zone is None)
        for frame_time, sample in {timeline.find_frame(s.time).time: s for s in samples}.items():
            frame, name = timeline.find_frame(frame_time), f"{round(frame_time * 1000):09}.jpg"
            jpeg = _read_jpegs(media, timeline, frame)[frame.position]
            archive.writestr(f"labelled/{name}", jpeg)
            labels[name] = _build_labels(media, timeline, frame, sample, _get_image_size(jpeg))
            yield buffer.take_bytes()
        if labels:
            archive.writestr("labelled/labels.json", json.dumps(labels))
        archive.writestr("tally.csv", _format_tally(tally))
        archive.writestr("site.yaml", _format_site(timeline.recording.recorded_camera))
    yield buffer.take_bytes()


def _write_video(file: IO[bytes], media: MediaStorage, timeline: Timeline) -> Iterator[None]:
    """Copy the JPEGs into a Motion JPEG stream, and yield after each segment."""
    with av.open(file, "w", "matroska") as container:
        stream = None
        for frames in timeline.group_by_segment():
            jpegs = _read_jpegs(media, timeline, frames[0])
            if stream is None:
                width, height = _get_image_size(jpegs[0])
                stream = container.add_mux_stream("mjpeg", width=width, height=height)
            for frame in frames:
                packet = av.Packet(jpegs[frame.position])
                packet.stream, packet.time_base, packet.is_keyframe = stream, _TIME_BASE, True
                packet.pts = packet.dts = round(frame.time / _TIME_BASE)
                container.mux(packet)
            yield


def _read_jpegs(media: MediaStorage, timeline: Timeline, frame: TimelineFrame) -> list[bytes]:
    """Return the image of every frame in the segment of `frame`."""
    jpegs = read_segment_images(media, timeline.recording, frame.segment).jpegs
    return list(accumulate(jpegs, lambda previous, jpeg: jpeg or previous, initial=b""))[1:]


def _get_image_size(jpeg: bytes) -> tuple[int, int]:
    return Image.open(io.BytesIO(jpeg)).size


def _build_labels(
    media: MediaStorage,
    timeline: Timeline,
    frame: TimelineFrame,
    sample: HeadSample,
    image_size: tuple[int, int],
) -> dict[str, Any]:
    """Return the `points` format's labels. What a zone's sample left unmarked is `ignored`."""
    heads, ignored = np.reshape(sample.heads, (-1, 2)), np.zeros((0, 4))
    if sample.zone is not None:
        camera = timeline.recording.recorded_camera
        zone_index = [zone.id for zone in camera.zones].index(sample.zone)
        points = np.vstack(
            [camera.zones[zone_index].polygon, heads - _HEAD_MARGIN, heads + _HEAD_MARGIN]
        )
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        border = [(0, 0, 1, top), (0, bottom, 1, 1), (0, 0, left, 1), (right, 0, 1, 1)]
        people = read_segment_people(media, timeline.recording, frame.segment)
        tracks = people.tracks[frame.position]
        is_inside = ZoneMap(camera).compute_membership(tracks.positions)[zone_index]
        ignored = np.vstack([border, tracks.bodies[~is_inside]]).clip(0, 1)
        ignored = ignored[(ignored[:, 2:] > ignored[:, :2]).all(axis=1)]
    return {
        "points": (heads * image_size).round(1).tolist(),
        "ignored": (ignored * (image_size * 2)).round(1).tolist(),
    }


def _format_tally(tally: Tally) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([("time", "line", "direction"), *tally.list_marks()])
    return text.getvalue()


def _format_site(camera: Camera) -> str:
    """The camera alone, reading the exported video, which is already upright."""
    settings = {"source": Source.parse(VIDEO_NAME), "certificate": None, "rotate": 0, "floor": None}
    return dump_site(Site(cameras=(camera.model_copy(update=settings),)))

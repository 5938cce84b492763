"""The encoding of a frame in Redis: one line of JSON, then JPEGs of its pixels and difference."""

import json
import math
from typing import cast

import cv2
import numpy as np

from crowdgauge.vision.frame import Frame, Pixels

_STREAM_QUALITY = 90


class JpegCodec:
    """One camera's `transport.redis_streams.Codec`.

    An unchanged frame still carries its JPEG, so that a reader can start anywhere in the stream,
    but the JPEG is neither encoded nor decoded again. The header only flags such a frame. Its
    decoded reference frame is the one with which this codec began to read the same JPEG, which is
    the frame itself if the original reference was skipped.
    """

    def __init__(self) -> None:
        self._last_encoded: tuple[Frame, tuple[bytes, bytes]] | None = None
        self._decoded_reference: tuple[Frame, bytes] | None = None

    def encode(self, frame: Frame) -> bytes:
        cached = self._last_encoded
        if cached is not None and frame.repeats_image_of(cached[0]):
            jpegs = cached[1]
        else:
            jpegs = (
                encode_jpeg(frame.pixels),
                b"" if frame.difference is None else encode_jpeg(frame.difference),
            )
        self._last_encoded = frame, jpegs
        # Replicas of different versions share a stream during an upgrade, so no key changes.
        header = {
            "time": frame.time,
            "index": frame.index,
            "source_size": frame.source_size,
            "file": frame.file,
            "unchanged": frame.is_unchanged,
            "fault": frame.tamper_kind,
        }
        if frame.difference is not None:
            header["difference_offset"] = len(jpegs[0])
        if frame.capture_time is not None:
            header["capture_time"] = frame.capture_time
        return b"".join((json.dumps(header).encode(), b"\n", *jpegs))

    def decode(self, data: bytes) -> Frame:
        header_line, _, jpeg = data.partition(b"\n")
        header, cached = json.loads(header_line), self._decoded_reference
        time, index, is_unchanged = header["time"], header["index"], header["unchanged"]
        reference = cached[0] if cached is not None and cached[1] == jpeg else None
        if reference is None:
            pixels = _decode_jpeg(jpeg, cv2.IMREAD_COLOR_RGB)
            offset = header.get("difference_offset")
            difference = _decode_jpeg(jpeg[offset:], cv2.IMREAD_GRAYSCALE) if offset else None
        else:
            pixels, difference = reference.pixels, reference.difference
        source_size = tuple(header["source_size"])
        # A reader may go back in the stream, and a reference must not be later than its frame.
        if reference is None or not is_unchanged or time < reference.time:
            reference = Frame(pixels, time, index, source_size, difference=difference)
            self._decoded_reference = reference, jpeg
        return Frame(
            pixels,
            time,
            index,
            source_size,
            header["file"],
            reference_frame_index=reference.index if is_unchanged else None,
            reference_frame_time=reference.time if is_unchanged else -math.inf,
            tamper_kind=header["fault"],
            capture_time=header.get("capture_time"),
            difference=difference,
        )


def encode_jpeg(image: Pixels, quality: int = _STREAM_QUALITY) -> bytes:
    """Encode an RGB or a single-channel image."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def _decode_jpeg(data: bytes, flags: int) -> Pixels:
    """Decode the first JPEG in `data`."""
    return cast(Pixels, cv2.imdecode(np.frombuffer(data, np.uint8), flags))

"""Polls a camera's snapshot address, which returns one image per request."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import av
from av.container import InputContainer

from crowdgauge.video.clocks import LiveClock
from crowdgauge.video.decoding.decoded_frame import LiveFrames
from crowdgauge.video.decoding.decoder import Decoder
from crowdgauge.video.sampling import FrameSampler
from crowdgauge.video.tamper import FROZEN_SECONDS

IMAGE_FORMATS = ("jpeg_pipe", "png_pipe", "mjpeg")
"""FFmpeg's names for a response that consists of images without a container."""

_MAX_POLLS_PER_SECOND = 10
_MAX_ATTEMPTS = 4
_RETRY_DELAY_SECONDS = 0.25
_HEARTBEAT_INTERVAL_SECONDS = 0.5
_REPEAT_INTERVAL_SECONDS = 1.0

# A camera's web server drops or rejects a request when it is busy.
_TRANSIENT_ERRORS = (av.HTTPServerError, av.EOFError, av.InvalidDataError, ConnectionError)


def poll_snapshots(
    response: InputContainer, send_request: Callable[[], InputContainer], sampler: FrameSampler
) -> LiveFrames:
    """Yield the image in `response`, then request one per sampling interval until that fails."""
    reader, request_time = _SnapshotReader(sampler), time.monotonic()
    while True:
        with response:
            yield from reader.read_response(response)
        while (delay := request_time + _get_poll_interval(sampler) - time.monotonic()) > 0:
            time.sleep(min(delay, _HEARTBEAT_INTERVAL_SECONDS))
            if delay > _HEARTBEAT_INTERVAL_SECONDS:
                yield None
        request_time = time.monotonic()
        response = _send_with_retries(send_request)


def _get_poll_interval(sampler: FrameSampler) -> float:
    return 1 / min(sampler.fps or math.inf, _MAX_POLLS_PER_SECOND)


def _send_with_retries(send_request: Callable[[], InputContainer]) -> InputContainer:
    for _ in range(_MAX_ATTEMPTS - 1):
        try:
            return send_request()
        except _TRANSIENT_ERRORS:
            time.sleep(_RETRY_DELAY_SECONDS)
    return send_request()


class _SnapshotReader:
    """Decodes responses, and drops most repeats of an image that the camera has cached.

    The tracker would take a repeat for everyone standing still, and the next image for a jump.
    """

    def __init__(self, sampler: FrameSampler) -> None:
        self._sampler = sampler
        self._clock = LiveClock()
        self._frame_count = 0
        self._last_image = b""
        self._change_time = self._last_frame_time = -math.inf

    def read_response(self, response: InputContainer) -> LiveFrames:
        """Yield the sampled images. A raw MJPEG stream is one response with many."""
        decoder = Decoder(response, "the snapshot")
        for packet_index, packet in enumerate(response.demux(decoder.stream)):
            if not packet.size:
                continue
            arrival_time = time.time()
            frame_time = self._clock.assign_time(None, arrival_time)
            if is_new := bytes(packet) != self._last_image:
                self._last_image, self._change_time = bytes(packet), frame_time
            # The first image was requested when it was due, however long the response took.
            is_due = self._sampler.sample_frame(frame_time) or packet_index == 0
            is_recent = 0 <= frame_time - self._last_frame_time < _REPEAT_INTERVAL_SECONDS
            raw_frames = decoder.decode(packet) if is_due and (is_new or not is_recent) else ()
            raw_frame = next((frame for frame in raw_frames if frame.is_valid), None)
            if raw_frame is None:
                yield None
                continue
            self._last_frame_time, self._frame_count = frame_time, self._frame_count + 1
            yield replace(
                decoder.create_decoded_frame(raw_frame, frame_time),
                index=self._frame_count - 1,
                # An identical keyframe is evidence of a frozen camera, but a cached image is not.
                follows_keyframe=is_new or frame_time - self._change_time >= FROZEN_SECONDS,
                decode_seconds=time.time() - arrival_time,
            )

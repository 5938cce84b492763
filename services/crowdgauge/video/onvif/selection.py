"""A device's video streams, and the choice of the cheapest that is large enough."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

DEFAULT_MIN_SIDE = 640
"""The long side, in pixels, of the default model's input."""

_MIN_FPS = 5
_ASSUMED_FPS = 25
# Approximate decoding cost per pixel. Other codecs count as the costliest.
_CODEC_COSTS = {"H264": 1.0, "H265": 1.5}
_DEFAULT_CODEC_COST = 2.0


@dataclass(frozen=True, slots=True)
class Stream:
    """One media profile of a device.

    Attributes:
        channel: The video source, which a recorder has one of per camera.
        source: The stream's URL, with `***` for the password.
    """

    name: str
    channel: str
    source: str
    codec: str
    width: int | None
    height: int | None
    fps: int | None
    recommended: bool = False


def mark_recommended(streams: Sequence[Stream], min_side: int) -> list[Stream]:
    """Return `streams` with `recommended` set on one per channel."""
    streams_by_channel = defaultdict(list)
    for stream in streams:
        streams_by_channel[stream.channel].append(stream)
    best_streams = {
        channel: min(candidates, key=lambda stream: _rank_stream(stream, min_side))
        for channel, candidates in streams_by_channel.items()
    }
    return [
        replace(stream, recommended=stream is best_streams[stream.channel]) for stream in streams
    ]


def _rank_stream(stream: Stream, min_side: int) -> tuple[int, bool, float]:
    """Order by pixels short of `min_side`, then by a rate too low to track, then by cost."""
    width, height, fps = stream.width or 0, stream.height or 0, stream.fps or _ASSUMED_FPS
    cost = width * height * fps * _CODEC_COSTS.get(stream.codec, _DEFAULT_CODEC_COST)
    return max(0, min_side - max(width, height)), fps < _MIN_FPS, cost

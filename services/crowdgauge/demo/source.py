"""The simulated lobby as a video source."""

from collections.abc import Iterator
from itertools import count

from crowdgauge.demo.scene import Lobby
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.sampling import FrameSampler

_SOURCE_FPS = 30


def render_demo_frames(sampler: FrameSampler) -> Iterator[DecodedFrame]:
    """Implements `video.sources.live.DemoSource`. Only the sampled frames are rendered."""
    lobby = Lobby()
    for index in count():
        if sampler.sample_frame(seconds := index / _SOURCE_FPS):
            yield DecodedFrame.from_pixels(lobby.render(seconds).pixels, seconds, index)

"""Generates test video from the simulated lobby."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from crowdgauge import demo
from crowdgauge.demo.scene import Lobby
from tests.support.tools import get_cached_directory

_FAST_ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "20", "bf": "0", "g": "10"},
    "libx265": {"preset": "ultrafast", "crf": "18", "x265-params": "log-level=none:keyint=10"},
}


def render_lobby_frames(seconds, fps=10, seed=0):
    scene = Lobby(seed)
    return (scene.render(index / fps).pixels for index in range(round(seconds * fps)))


def add_noise(frames, levels=2):
    """Add Gaussian sensor noise with a standard deviation of `levels`, different in each frame."""
    rng = np.random.default_rng(0)
    for pixels in frames:
        noise = levels * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
        yield (pixels + noise).round().clip(0, 255).astype(np.uint8)


def get_lobby_recording(seconds=20, fps=10):
    """Return the path of a cached MP4 of `Lobby(0)` from time 0, which mediamtx can loop."""
    renderer_sources = [
        file.read_text() for file in sorted(Path(demo.__file__).parent.glob("*.py"))
    ]

    def write_recording(directory):
        write_video(directory / "lobby.mp4", render_lobby_frames(seconds, fps), fps)

    return (
        get_cached_directory("lobby", repr([seconds, fps, renderer_sources]), write_recording)
        / "lobby.mp4"
    )


def write_video(
    path,
    frames,
    fps=10,
    codec="libx264",
    *,
    times=None,
    options=None,
    configure_stream=None,
    **settings,
):
    """Encode RGB arrays or `av.VideoFrame`s in the format of the suffix of `path`. Return `path`.

    Args:
        times: Each frame's time in seconds. By default the frames are spaced by `fps`.
        options: Encoder options.
        configure_stream: Called with the stream before the first frame.
        settings: Attributes of the codec context, such as `pix_fmt`.
    """
    muxer_options = {"movflags": "faststart"} if Path(path).suffix == ".mp4" else {}
    with av.open(str(path), "w", container_options=muxer_options) as container:
        stream = container.add_stream(
            codec, fps, _FAST_ENCODER_OPTIONS.get(codec, {}) | (options or {})
        )
        context = stream.cctx
        context.time_base = Fraction(1, 1000) if times else 1 / Fraction(fps)
        for name, value in ({"pix_fmt": "yuv420p", "thread_count": 1} | settings).items():
            setattr(context, name, value)
        for index, frame in enumerate(frames):
            if isinstance(frame, np.ndarray):
                frame = av.VideoFrame.from_ndarray(frame, "rgb24")
            if index == 0:
                context.width, context.height = frame.width, frame.height
                if configure_stream:
                    configure_stream(stream)
            frame.pts = round(times[index] * 1000) if times else index
            frame.time_base = context.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def corrupt_packet(path, packet_index, from_byte):
    """Overwrite one packet of an MP4 file with seeded noise, from offset `from_byte` to its end."""
    with av.open(str(path)) as container:
        packet = list(container.demux())[packet_index]
    with Path(path).open("r+b") as file:
        file.seek(packet.pos + from_byte)
        file.write(np.random.default_rng(0).bytes(packet.size - from_byte))

"""Cached recordings and site files that the benchmarks derive from the test footage."""

import json
from itertools import islice

import av
import numpy as np
import yaml

from tests.support.tools import get_cached_directory

MOVING_FRAME_COUNT = 35
MOVING_SEGMENT_COUNT = 4


def get_repeated_recording(source, repeat_count):
    """Return the recording concatenated `repeat_count` times, without re-encoding."""

    def write_recording(directory):
        with av.open(directory / "video.mp4", "w") as output:
            output_stream = None
            for iteration in range(repeat_count):
                with av.open(source) as container:
                    input_stream = container.streams.video[0]
                    output_stream = output_stream or output.add_stream_from_template(input_stream)
                    for packet in (
                        packet for packet in container.demux(input_stream) if packet.size
                    ):
                        packet.pts += iteration * input_stream.duration
                        packet.dts += iteration * input_stream.duration
                        packet.stream = output_stream
                        output.mux(packet)

    return (
        get_cached_directory("repeated", f"{source} {repeat_count}", write_recording) / "video.mp4"
    )


def get_mostly_static_recording(source, noise_stddev):
    """Return a recording in which each moving segment is followed by a freeze 9 times as long.

    Frozen frames get new noise with deviation `noise_stddev`, and a keyframe every two seconds.
    """

    def write_recording(directory):
        rng = np.random.default_rng(0)
        with av.open(source) as container, av.open(directory / "video.mp4", "w") as output:
            input_stream = container.streams.video[0]
            settings = {
                "preset": "veryfast",
                "crf": "23",
                "g": str(round(2 * input_stream.average_rate)),
            }
            output_stream = output.add_stream("libx264", input_stream.average_rate, settings)
            output_stream.width, output_stream.height = input_stream.width, input_stream.height

            def write_frame(planes):
                output.mux(output_stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))

            frames = container.decode(input_stream)
            for _ in range(MOVING_SEGMENT_COUNT):
                for frame in islice(frames, MOVING_FRAME_COUNT):
                    write_frame(planes := frame.to_ndarray(format="yuv420p"))
                for _ in range(9 * MOVING_FRAME_COUNT):
                    noise = noise_stddev * rng.standard_normal(planes.shape, np.float32)
                    write_frame((planes + noise).round().clip(0, 255).astype(np.uint8))
            output.mux(output_stream.encode(None))

    cache_key = f"{source} {MOVING_FRAME_COUNT} {MOVING_SEGMENT_COUNT} {noise_stddev}"
    return get_cached_directory("mostly-still", cache_key, write_recording) / "video.mp4"


def get_detect_every_frame_site(site_file=None):
    """Return a copy of `site_file`, or of a minimal site, with `detect_every_frame` set."""
    minimal_site = {"cameras": [{"id": "camera", "source": "video.mp4"}]}
    site = yaml.safe_load(site_file.read_text()) if site_file else minimal_site
    site["cameras"][0]["detect_every_frame"] = True
    text = json.dumps(site)
    directory = get_cached_directory(
        "site", text, lambda directory: (directory / "site.yaml").write_text(text)
    )
    return directory / "site.yaml"

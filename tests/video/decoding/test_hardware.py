"""Hardware decoding. The comparison with the CPU runs only where there is an NVIDIA GPU."""

import av
import numpy as np
import pytest

from crowdgauge.video.decoding.decoder import Decoder
from crowdgauge.video.decoding.hardware import GpuProbe
from crowdgauge.video.decoding.scaling import Scaler
from tests.support.footage import render_lobby_frames, write_video


def compute_mean_difference(actual, expected):
    return np.abs(np.subtract(actual, expected, dtype=float)).mean()


def decode_video(path, accelerator):
    with av.open(str(path), hwaccel=accelerator) as container:
        decoder = Decoder(container, "test video")
        decoded = [
            raw_frame for packet in container.demux() for raw_frame in decoder.decode(packet)
        ]
    frames = [
        decoder.create_decoded_frame(raw_frame, raw_frame.timestamp).to_frame(320)
        for raw_frame in decoded
    ]
    return {raw_frame.frame.format.name for raw_frame in decoded}, frames


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_gpu_and_cpu_decoding_match(codec, tmp_path):
    if not (accelerator := GpuProbe().open_accelerator()):
        pytest.skip("there is no NVIDIA GPU")
    path = write_video(tmp_path / "lobby.mp4", render_lobby_frames(2), codec=codec)
    (formats, frames), (_, expected) = decode_video(path, accelerator), decode_video(path, None)
    assert formats == {"nv12"}
    assert [frame.time for frame in frames] == [frame.time for frame in expected]
    assert (
        compute_mean_difference(
            [frame.pixels for frame in frames], [frame.pixels for frame in expected]
        )
        < 2
    )


@pytest.mark.parametrize(
    ("gpu_format", "cpu_format"), [("nv12", "yuv420p"), ("p010le", "yuv420p10le")]
)
def test_gpu_pixel_format_scales_to_same_pixels(gpu_format, cpu_format):
    decoded = av.VideoFrame.from_ndarray(next(render_lobby_frames(1)), "rgb24").reformat(
        format=cpu_format
    )
    expected = Scaler().to_rgb(decoded, (320, 180))
    assert (
        compute_mean_difference(
            Scaler().to_rgb(decoded.reformat(format=gpu_format), (320, 180)), expected
        )
        < 2
    )


def test_cpu_probe_reports_software_pixel_format():
    assert GpuProbe().probe_pixel_format(None) == "yuv420p"

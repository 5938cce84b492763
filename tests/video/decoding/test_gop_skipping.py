"""Frames that no sampled frame depends on are not decoded, and the sampled frames are unchanged."""

import numpy as np
import pytest

from crowdgauge.video.decoding.decoder import Decoder
from crowdgauge.video.sources.recording import open_recording
from tests.support.footage import corrupt_packet, render_lobby_frames, write_video

FRAME_COUNT = 72
X265_OPTIONS = {"x265-params": "log-level=none:keyint=10:bframes=0"}
SKIPPABLE_ENCODINGS = {
    "h264.mp4": {},
    "h264.mkv": {},
    "h264.ts": {},
    "open-gop.mp4": {"options": {"x264-params": "open-gop=1"}},
    "h265.mp4": {"codec": "libx265", "options": X265_OPTIONS},
    "mjpeg.mov": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "mpeg4.avi": {"codec": "mpeg4", "gop_size": 10},
    "paused.mp4": {"times": [index / 24 + 9 * (index > 33) for index in range(FRAME_COUNT)]},
}
UNSKIPPABLE_ENCODINGS = {
    "b-frames.mp4": {"options": {"bf": "3", "b_strategy": "0"}},
    "intra-refresh.mp4": {"options": {"x264-params": "intra-refresh=1"}},
    "raw.h264": {},
}


@pytest.fixture(scope="module")
def lobby_images():
    return [
        np.ascontiguousarray(pixels[::2, ::2]) for pixels in render_lobby_frames(FRAME_COUNT / 10)
    ]


@pytest.fixture
def read_samples(monkeypatch):
    """Returns ((samples, read frame count, read errors), decoded packet count) for a video."""

    def read_samples(path, fps, allow_skipping=True):
        packets, decode = [], Decoder.decode
        with monkeypatch.context() as patch:
            patch.setattr(
                Decoder,
                "decode",
                lambda decoder, packet: packets.append(packet) or decode(decoder, packet),
            )
            if not allow_skipping:
                patch.setattr(Decoder, "can_skip_packets", False)
            recording = open_recording(path, fps)
            samples = [
                (frame.index, frame.time, frame.to_frame().pixels.tobytes()) for frame in recording
            ]
        decoded_count = sum(packet is not None for packet in packets)
        return (samples, recording.read_frame_count, recording.read_errors), decoded_count

    return read_samples


@pytest.mark.parametrize("name", SKIPPABLE_ENCODINGS | UNSKIPPABLE_ENCODINGS)
def test_samples_match_full_decoding(name, lobby_images, read_samples, tmp_path):
    path = write_video(
        tmp_path / name, lobby_images, 24, **(SKIPPABLE_ENCODINGS | UNSKIPPABLE_ENCODINGS)[name]
    )
    for fps in (0.7, 2, 10):
        (result, decoded_count), (expected, total_count) = (
            read_samples(path, fps),
            read_samples(path, fps, False),
        )
        assert result == expected
        assert (decoded_count < total_count == FRAME_COUNT) == (name in SKIPPABLE_ENCODINGS)


def test_samples_match_with_threaded_decoding(lobby_images, read_samples, tmp_path):
    path = write_video(
        tmp_path / "large.mp4", (image.repeat(4, 0).repeat(4, 1) for image in lobby_images), 24
    )
    (result, decoded_count), (expected, _) = read_samples(path, 2), read_samples(path, 2, False)
    assert result == expected
    assert decoded_count < FRAME_COUNT


def test_corruption_in_reference_frame_is_detected(lobby_images, read_samples, tmp_path):
    corrupt_packet(path := write_video(tmp_path / "damaged.mp4", lobby_images, 24), 32, 8)
    (samples, _, read_errors), _ = read_samples(path, 2)
    assert samples == read_samples(path, 2, False)[0][0]
    assert "corrupt" in read_errors[0]

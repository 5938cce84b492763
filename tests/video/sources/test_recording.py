"""Every encoding of a video yields the same frames and times as the original."""

import select
import socket
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter

from crowdgauge.errors import UserError
from crowdgauge.video.sources.recording import open_recording
from tests.support.footage import corrupt_packet, render_lobby_frames, write_video

FRAME_SIZE = (320, 180)


@pytest.fixture(scope="module")
def original_images():
    return [resize_pixels(pixels, FRAME_SIZE) for pixels in render_lobby_frames(3)]


def resize_pixels(pixels, size):
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def read_recording(path, fps=None, max_frame_size=320):
    recording = open_recording(path, fps)
    return [
        decoded_frame.to_frame(max_frame_size) for decoded_frame in recording
    ], recording.read_errors


def assert_frames_match(frames, original_images, min_psnr_db=28):
    assert [frame.index for frame in frames] == list(range(len(original_images)))
    assert [frame.time for frame in frames] == pytest.approx(
        np.arange(len(original_images)) / 10, abs=2e-3
    )
    for frame, pixels in zip(frames, original_images, strict=True):
        assert cv2.PSNR(frame.pixels, pixels) > min_psnr_db


B_FRAMES = {"options": {"bf": "3", "b_strategy": "0"}}
ENCODINGS = {
    "h264.mp4": {},
    "h264.mkv": {},
    "h264.avi": {},
    "h264.ts": {},
    "h264.flv": {},
    "raw.h264": {},
    "b-frames.mp4": B_FRAMES,
    "b-frames.avi": B_FRAMES,
    "b-frames.ts": B_FRAMES,
    "b-frames.h264": B_FRAMES,
    "h265.mp4": {"codec": "libx265"},
    "raw.hevc": {"codec": "libx265"},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p", "qmax": 3},
    "mpeg4.avi": {"codec": "mpeg4", "qmax": 3},
    "10-bit.mp4": {"codec": "libx265", "pix_fmt": "yuv420p10le"},
    "rgb.mov": {"codec": "png", "pix_fmt": "rgb24"},
    "packed.avi": {"codec": "rawvideo", "pix_fmt": "yuyv422"},
    "full-range.mp4": {"pix_fmt": "yuvj420p"},
    "10:30 at 100% ünï.MP4": {},
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_codecs_and_containers_decode_to_same_frames(name, original_images, tmp_path):
    frames, read_errors = read_recording(
        write_video(tmp_path / name, original_images, **ENCODINGS[name])
    )
    assert_frames_match(frames, original_images)
    assert read_errors == []


def test_longer_leading_audio_stream_is_ignored(original_images, tmp_path):
    with (
        av.open(write_video(tmp_path / "silent.mkv", original_images)) as video_only,
        av.open(tmp_path / "sound.mkv", "w") as container,
    ):
        audio_stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        video_stream = container.add_stream_from_template(video_only.streams.video[0])
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * 5), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux(audio_stream.encode(silence))
        for packet in video_only.demux():
            packet.stream = video_stream
            if packet.size:
                container.mux(packet)
    frames, read_errors = read_recording(tmp_path / "sound.mkv")
    assert_frames_match(frames, original_images)
    assert read_errors == []


def test_grayscale_video_decodes_to_rgb(original_images, tmp_path):
    gray_images = [
        cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2)
        for pixels in original_images
    ]
    assert_frames_match(
        read_recording(write_video(tmp_path / "a.mkv", gray_images, 10, "ffv1", pix_fmt="gray"))[0],
        gray_images,
    )


def test_odd_dimensions_are_decoded(original_images, tmp_path):
    odd_sized_images = [resize_pixels(pixels, (641, 361)) for pixels in original_images]
    frames, _ = read_recording(write_video(tmp_path / "a.mkv", odd_sized_images, codec="ffv1"))
    assert_frames_match(frames, original_images)
    assert frames[0].source_size == (641, 361)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_non_square_pixels_are_corrected(name, original_images, tmp_path):
    anamorphic_images = [resize_pixels(pixels, (240, 180)) for pixels in original_images]
    frames, _ = read_recording(
        write_video(tmp_path / name, anamorphic_images, sample_aspect_ratio=Fraction(4, 3))
    )
    assert_frames_match(frames, original_images, min_psnr_db=26)
    assert frames[0].source_size == FRAME_SIZE


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_rotation_metadata_is_applied(quarter_turns, original_images, tmp_path):
    rotated_images = [
        np.ascontiguousarray(np.rot90(pixels, -quarter_turns)) for pixels in original_images
    ]
    path = write_video(
        tmp_path / "a.mp4",
        rotated_images,
        configure_stream=lambda stream: stream.set_display_rotation(90 * quarter_turns),
    )
    assert_frames_match(read_recording(path)[0], original_images)


@pytest.mark.parametrize("transfer_function", [ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084])
def test_hdr_is_tone_mapped(transfer_function, original_images, tmp_path):
    converter = VideoReformatter()

    def to_hdr(pixels):
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
        frame.color_trc, frame.color_primaries = ColorTrc.BT709, ColorPrimaries.BT709
        target = {"dst_color_trc": transfer_function, "dst_color_primaries": ColorPrimaries.BT2020}
        return converter.reformat(
            frame, format="yuv420p10le", dst_colorspace=Colorspace.BT2020, **target
        )

    tags = {
        "color_trc": transfer_function,
        "color_primaries": ColorPrimaries.BT2020,
        "colorspace": 9,
    }
    hdr_frames = [to_hdr(pixels) for pixels in original_images[:5]]
    path = write_video(
        tmp_path / "a.mov", hdr_frames, codec="libx265", pix_fmt="yuv420p10le", **tags
    )
    assert_frames_match(read_recording(path)[0], original_images[:5], min_psnr_db=24)


def test_interlaced_frame_is_deinterlaced(tmp_path):
    interlaced_image = np.full((180, 320, 3), 40, np.uint8)
    interlaced_image[::2, 100:140] = 220
    options = {"flags": "+ildct+ilme", "x264-params": "tff=1"}
    frames, _ = read_recording(
        write_video(tmp_path / "a.ts", [interlaced_image] * 4, options=options)
    )
    assert frames[0].pixels.shape == interlaced_image.shape
    np.testing.assert_allclose(frames[0].pixels[10:170, 110:130], 130, atol=12)


def test_downscaling_preserves_small_head_at_any_offset(tmp_path):
    def draw_head(offset):
        pixels = np.full((1080, 1920, 3), 200, np.uint8)
        pixels[300 + offset : 315 + offset, 600 + offset : 615 + offset] = 40
        return pixels

    frames, _ = read_recording(
        write_video(tmp_path / "a.mp4", map(draw_head, range(3))), max_frame_size=640
    )
    head_areas = [(200.0 - frame.pixels[95:110, 195:210, 1]).sum() / 160 for frame in frames]
    assert head_areas == pytest.approx([25] * 3, rel=0.1)


@pytest.mark.parametrize(("keyframe_interval", "is_exact"), [(35, False), (70, True)])
def test_deblocking_is_skipped_only_for_short_gops(
    keyframe_interval, is_exact, original_images, tmp_path
):
    large_input = av.VideoFrame.from_ndarray(original_images[0], "rgb24").reformat(
        1920, 1080, "yuv420p"
    )
    options = {"g": str(keyframe_interval), "crf": "30", "preset": "ultrafast", "deblock": "0:0"}
    path = write_video(tmp_path / "a.ts", [large_input] * 70, options=options)
    with av.open(path) as container:
        deblocked_pixels = next(container.decode(video=0)).to_ndarray(format="rgb24")
    decoded_pixels = next(iter(open_recording(path))).to_frame().pixels
    assert np.array_equal(decoded_pixels, deblocked_pixels) == is_exact
    assert cv2.PSNR(decoded_pixels, deblocked_pixels) > 38


def test_frame_is_scaled_on_demand_and_never_upscaled(lobby_mp4):
    decoded_frame = next(iter(open_recording(lobby_mp4)))
    shapes = [
        decoded_frame.to_frame(max_frame_size).pixels.shape[:2]
        for max_frame_size in (320, 1280, None)
    ]
    assert shapes == [(180, 320), (360, 640), (360, 640)]


def test_mid_stream_resolution_change_is_handled(original_images, tmp_path):
    large_input = [resize_pixels(pixels, (640, 360)) for pixels in original_images[15:]]
    segments = [
        write_video(tmp_path / "a.ts", original_images[:15]),
        write_video(tmp_path / "b.ts", large_input),
    ]
    (tmp_path / "both.ts").write_bytes(b"".join(segment.read_bytes() for segment in segments))
    frames, _ = read_recording(tmp_path / "both.ts")
    assert_frames_match(frames, original_images)
    assert [frames[0].source_size, frames[-1].source_size] == [FRAME_SIZE, (640, 360)]


def test_sampling_uses_timestamps_not_declared_fps(original_images, tmp_path):
    path = write_video(tmp_path / "a.mkv", original_images, fps=25, times=list(np.arange(30) / 10))
    frames, _ = read_recording(path, fps=5)
    assert [frame.index for frame in frames] == list(range(0, 30, 2))
    assert frames[-1].time == pytest.approx(2.8)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("corruption", ["slice data", "entire packet"])
def test_corrupt_packet_affects_only_frames_before_next_keyframe(
    codec, corruption, original_images, tmp_path
):
    path = write_video(tmp_path / "a.mp4", original_images, codec=codec)
    corrupt_packet(path, 11, from_byte=12 if corruption == "slice data" else 0)
    frames, read_errors = read_recording(path)
    frames_by_tenth = {round(frame.time * 10): frame for frame in frames}
    assert frames_by_tenth.keys() >= {*range(9), *range(20, 30)}
    assert frames_by_tenth[29].index in (28, 29)  # H.265 may drop a frame without an error.
    corrupt_tenths = {
        tenth
        for tenth, frame in frames_by_tenth.items()
        if cv2.PSNR(frame.pixels, original_images[tenth]) < 28
    }
    if (codec, corruption) == ("libx265", "slice data"):  # Any bytes are valid H.265 slice data.
        assert corrupt_tenths <= set(range(9, 20))
    else:
        assert not corrupt_tenths
        assert "corrupt" in read_errors[0]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.h264"])
def test_truncated_recording_is_read_up_to_truncation(name, original_images, tmp_path):
    path = write_video(tmp_path / name, original_images)
    with av.open(path) as container:
        keyframe = list(container.demux())[20]
    path.write_bytes(path.read_bytes()[: keyframe.pos + keyframe.size // 2])
    frames, read_errors = read_recording(path)
    assert_frames_match(frames, original_images[:20])
    assert "truncated" in read_errors[0]


@pytest.mark.parametrize(
    ("name", "content", "message_pattern"),
    [
        ("missing.mp4", None, "No such file"),
        ("empty.mp4", b"", "is empty"),
        ("notes.mp4", b"Dear all,\n" * 300, "is not a video"),
        ("notes.txt", b"Dear all,\n" * 300, "contains no video"),
        ("noise.h264", np.random.default_rng(0).bytes(5000), "is not a video"),
        ("unfinished.mp4", b"\0\0\0\x14ftypisom\0\0\2\0isom\0\0\0\0mdat" + bytes(999), "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_video_raises_user_error(name, content, message_pattern, tmp_path, capfd):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message_pattern) as raised:
        read_recording(tmp_path / name)
    assert name in str(raised.value)
    assert capfd.readouterr().err == ""


def test_local_playlist_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        segment = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = tmp_path / "a.m3u8"
        playlist.write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{segment}\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(UserError):
            read_recording(playlist)
        assert select.select([server], [], [], 0)[0] == []

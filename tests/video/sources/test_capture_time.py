"""The camera's own clock, from RTCP sender reports to the aggregator's frames."""

import struct
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice

import av
import numpy as np
import pytest
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.decoding.decoder import Decoder
from crowdgauge.video.frame_codec import JpegCodec
from crowdgauge.video.tamper import TamperDetector
from tests.support.cameras import publish_recordings
from tests.support.footage import write_video
from tests.support.servers import Rtsp
from tests.video.sources.test_live import iterate_frames, render_small_lobby

CLOCK_ERROR_SECONDS = -3600


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "camera.ts"
    write_video(path, render_small_lobby(1), 10, options={"bf": "0"})
    return path


def test_capture_time_follows_the_clock_of_an_rtsp_camera(recording):
    with Rtsp(pathDefaults={"useAbsoluteTimestamp": True}) as server:
        start_microseconds = str(round((time.time() + CLOCK_ERROR_SECONDS) * 1e6))
        with (
            publish_recordings(
                server.get_url("door"), recording, start_time_realtime=start_microseconds
            ) as url,
            closing(iterate_frames(url)) as frames,
        ):
            frame = next(frame for frame in frames if frame.capture_time is not None)
            next_frame = next(frames)
    assert frame.capture_time - frame.time == pytest.approx(CLOCK_ERROR_SECONDS, abs=60)
    step_seconds = (next_frame.index - frame.index) / 10
    assert next_frame.capture_time - frame.capture_time == pytest.approx(step_seconds, abs=0.02)


@pytest.mark.parametrize(
    ("reported_time", "expected"), [(None, None), (1.8e9, 1.8e9), (86_400, None), (-2e9, None)]
)
def test_absent_or_unset_camera_clock_gives_no_capture_time(recording, reported_time, expected):
    with av.open(recording) as container:
        decoder, raw_frames = Decoder(container, "camera"), []
        for packet in islice(container.demux(), 2):
            if reported_time is not None:
                side_data = PacketSideData(packet_sidedata_type_from_literal("prft"), 16)
                side_data.update(struct.pack("qq", int(reported_time * 1e6), 0))
                packet.set_sidedata(side_data)
            raw_frames += decoder.decode(packet)
        raw_frames += decoder.decode(None)
        assert decoder.create_decoded_frame(raw_frames[-1], 0).capture_time == expected


def test_capture_time_of_changed_and_unchanged_frames_survives_transport():
    tamper_detector, codec = TamperDetector(), JpegCodec()
    for index in range(2):
        decoded_frame = DecodedFrame.from_pixels(np.zeros((36, 64, 3), np.uint8), index, index)
        decoded_frame = replace(decoded_frame, capture_time=1.8e9 + index)
        data = codec.encode(tamper_detector.inspect_frame(decoded_frame, 64))
        frame = JpegCodec().decode(data)
        assert (frame.is_unchanged, frame.capture_time) == (index == 1, 1.8e9 + index)

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from crowdgauge.demo.scene import Lobby
from crowdgauge.video.frame_codec import JpegCodec
from crowdgauge.vision.frame import Frame


def create_frame(index, value):
    return Frame(np.full((36, 64, 3), value, np.uint8), index / 10, index, (640, 360))


def repeat_frame(reference, index):
    return replace(
        reference,
        pixels=reference.pixels.copy(),
        time=index / 10,
        index=index,
        reference_frame_index=reference.index,
        reference_frame_time=reference.time,
    )


def test_unchanged_frame_is_encoded_and_decoded_once_and_readable_alone(monkeypatch):
    reference = Frame(Lobby().render(0).pixels, 0.0, 0, (640, 360))
    writer, reader = JpegCodec(), JpegCodec()
    reference_data = writer.encode(reference)
    monkeypatch.delattr(cv2, "imencode")
    repeat_data = writer.encode(repeat_frame(reference, 1))
    decoded_reference, decoded_repeat = reader.decode(reference_data), reader.decode(repeat_data)
    assert decoded_reference.pixels is decoded_repeat.pixels
    assert (decoded_reference.is_unchanged, decoded_repeat.reference_frame_index) == (False, 0)
    assert decoded_repeat.repeats_image_of(decoded_reference)
    assert cv2.PSNR(JpegCodec().decode(repeat_data).pixels, reference.pixels) > 36


def test_reader_that_skips_the_reference_frame_links_only_its_repeats():
    reference = create_frame(1, 200)
    frames = [create_frame(0, 50), reference, *(repeat_frame(reference, i) for i in (2, 3))]
    messages = list(map(JpegCodec().encode, frames))
    del messages[1]
    other, first_repeat, second_repeat = map(JpegCodec().decode, messages)
    assert first_repeat.is_unchanged
    assert not first_repeat.repeats_image_of(other)
    assert second_repeat.repeats_image_of(first_repeat)


def test_reader_that_goes_back_in_the_stream_links_the_repeats():
    reference = create_frame(0, 200)
    messages = [JpegCodec().encode(repeat_frame(reference, index)) for index in (9, 1, 2)]
    _, first_repeat, second_repeat = map(JpegCodec().decode, messages)
    assert second_repeat.repeats_image_of(first_repeat)


def test_writer_encodes_a_new_image_whose_reference_index_repeats_after_a_reconnect():
    writer = JpegCodec()
    writer.encode(create_frame(0, 50))
    dropped_reference = replace(create_frame(0, 200), time=2.0)
    data = writer.encode(replace(repeat_frame(dropped_reference, 1), time=2.1))
    assert JpegCodec().decode(data).pixels.mean() == pytest.approx(200, abs=2)


def test_header_keeps_the_released_keys():
    header = (
        b'{"time": 0.7, "index": 7, "source_size": [640, 360], "file": null, '
        b'"unchanged": true, "fault": "moved"}'
    )
    jpeg = cv2.imencode(".jpg", create_frame(0, 90).pixels)[1].tobytes()
    frame = JpegCodec().decode(header + b"\n" + jpeg)
    assert (frame.time, frame.index, frame.source_size, frame.file) == (0.7, 7, (640, 360), None)
    assert (frame.is_unchanged, frame.tamper_kind) == (True, "moved")
    assert json.loads(JpegCodec().encode(frame).partition(b"\n")[0]) == json.loads(header)


def test_difference_travels_with_changed_and_unchanged_frames():
    difference = np.full((9, 16), 70, np.uint8)
    changed = replace(create_frame(0, 90), difference=difference)
    unchanged = replace(changed, index=1, reference_frame_index=0, reference_frame_time=0)
    encoder, decoder = JpegCodec(), JpegCodec()
    for frame in (changed, unchanged):
        data = encoder.encode(frame)
        for decoded in (decoder.decode(data), JpegCodec().decode(data)):
            np.testing.assert_allclose(decoded.difference, difference, atol=1)
            np.testing.assert_allclose(decoded.pixels, frame.pixels, atol=2)

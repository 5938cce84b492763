from dataclasses import replace

from tests.aggregator import records, walkers
from tests.aggregator.test_camera_processor import SITE, START_TIME, commit_batch, load_processor


def test_crossing_event_has_position_and_capture_time(db):
    processor = load_processor(db, 1)
    for number in range(1, 200):
        message = walkers.make_message(number, START_TIME + number / walkers.FPS)
        frame = replace(message.frame, capture_time=message.frame.time - 3600)
        pending = processor.pipeline.start_detection(frame)
        processor.process_frame(replace(message, frame=frame), pending, is_shed=False)
    commit_batch(db, processor.create_batch())
    event = records.list_events(db, "hall", ["line.crossed"])[0]
    assert event.data["captured_at"] == event.time - 3600
    assert event.data["position"][0] == SITE.cameras[0].lines[0].start[0]

from crowdgauge.aggregator.gap_detector import GapDetector
from crowdgauge.store.gaps import Gap
from crowdgauge.transport.base import StreamOffset


def record_frame(
    detector, sequence, time, fencing_token=1, is_shed=False, tamper_cause=None, is_sparse=False
):
    return detector.record_frame(
        StreamOffset(fencing_token, sequence), time, 3.0, is_shed, tamper_cause, is_sparse
    )


def create_detector():
    detector = GapDetector("hall")
    record_frame(detector, 1, 10)
    return detector


def test_consecutive_frames_create_no_gap():
    detector = create_detector()
    assert [record_frame(detector, sequence, 10 + sequence) for sequence in (2, 3, 4)] == [0, 0, 0]
    assert detector.drain_gaps() == []


def test_each_interruption_creates_one_gap_with_its_cause():
    detector = create_detector()
    assert record_frame(detector, 5, 11) == 3
    record_frame(detector, 6, 20)
    record_frame(detector, 1, 21, fencing_token=2)
    record_frame(detector, 2, 22, fencing_token=2, tamper_cause="covered")
    record_frame(detector, 3, 23, fencing_token=2, tamper_cause="covered")
    record_frame(detector, 4, 23.5, fencing_token=2)
    assert detector.drain_gaps() == [
        Gap("hall", 10, 11, "lost", 3),
        Gap("hall", 11, 20, "offline"),
        Gap("hall", 20, 21, "offline"),
        Gap("hall", 21, 23.5, "covered"),
    ]


def test_open_gap_extends_until_next_frame():
    detector = create_detector()
    detector.record_outage(20, "offline")
    assert detector.drain_gaps() == [Gap("hall", 10, 20, "offline")]
    record_frame(detector, 8, 19.5)
    record_frame(detector, 9, 20)
    assert detector.drain_gaps() == [Gap("hall", 10, 19.5, "lost", 6)]


def test_overload_gaps_merge_and_sum_lost_frames():
    detector = create_detector()
    for step in range(1, 51):
        record_frame(detector, 1 + 3 * step, 10 + step, is_shed=True, is_sparse=True)
    assert detector.drain_gaps() == [Gap("hall", 10, 60, "overload", 100)]

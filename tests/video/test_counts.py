"""The effect of video defects on the pipeline's counts."""

import numpy as np
import pytest

from crowdgauge.config import Calibration, parse_site
from crowdgauge.detection.detector import Detector
from crowdgauge.pipeline.camera import CameraPipeline
from crowdgauge.pipeline.recording import count_recording
from crowdgauge.video.sources.recording import open_recording
from tests.analytics.scenes import TEN_METER_CALIBRATION
from tests.detection.markers import SpyRuntime, draw_markers, write_marker_model
from tests.pipeline.scenes import SITE, WALK_SECONDS, get_walker_positions
from tests.support.footage import corrupt_packet, write_video


@pytest.fixture(scope="module")
def count_video(tmp_path_factory):
    runtime = SpyRuntime(write_marker_model(tmp_path_factory.mktemp("model") / "a.onnx"))

    def get_final_counts(path, **settings):
        camera = parse_site(SITE).cameras[0].model_copy(update=settings)
        pipeline = CameraPipeline(camera, Detector(runtime))
        return list(count_recording(open_recording(path, 10), pipeline))[-1].counts

    return get_final_counts


def render_walk(start=0, end=WALK_SECONDS, size=(640, 360)):
    return [
        draw_markers(get_walker_positions(frame_index / 10), size)
        for frame_index in range(10 * start, 10 * end)
    ]


def get_door_totals(counts):
    return counts.lines["door"].total_in, counts.lines["door"].total_out


@pytest.mark.parametrize("later_size", [(640, 360), (1280, 720)])
def test_timestamp_reset_and_resolution_change_preserve_counts(later_size, count_video, tmp_path):
    segments = [
        write_video(tmp_path / "a.ts", render_walk(end=3)),
        write_video(tmp_path / "b.ts", render_walk(start=3, size=later_size)),
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(segment.read_bytes() for segment in segments))
    expected, concatenated = (
        count_video(write_video(tmp_path / "a.mp4", render_walk())),
        count_video(tmp_path / "joined.ts"),
    )
    assert get_door_totals(concatenated) == get_door_totals(expected) == (2, 1)
    assert sorted(concatenated.tracks.ids) == [1, 2, 3, 4]
    for field in ("count", "density"):
        assert getattr(concatenated.zones["left"], field) == getattr(expected.zones["left"], field)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("packet_index", [10, 17, 31, 36])
def test_corrupt_packet_adds_no_crossing(codec, packet_index, count_video, tmp_path):
    path = write_video(tmp_path / "a.mp4", render_walk(), codec=codec)
    corrupt_packet(path, packet_index, from_byte=12)
    assert get_door_totals(count_video(path)) == (2, 1)


def test_speed_and_dwell_use_timestamps_not_declared_fps(count_video, tmp_path):
    images = [draw_markers([(0.1 + 0.008 * frame_index, 0.3)]) for frame_index in range(40)]
    path = write_video(tmp_path / "a.mkv", images, fps=25, times=list(np.arange(40) / 10))
    zone = count_video(path, calibration=Calibration.model_validate(TEN_METER_CALIBRATION)).zones[
        "left"
    ]
    assert zone.speed_mps == pytest.approx(0.8, rel=0.1)
    assert zone.max_dwell_seconds == pytest.approx(3.9, abs=0.4)

"""`analyze` on recordings from a camera on its side, and on a time-lapse."""

import cv2
import numpy as np
import pytest

from crowdgauge.errors import UserError
from tests.cli.test_analyze import (  # noqa: F401
    analyze_to_json,
    run_analyze,
    template_directory,
    work_directory,
)
from tests.detection.markers import draw_markers
from tests.pipeline.scenes import SITE, WALK_SECONDS, get_walker_positions
from tests.support.footage import write_video
from tests.video.test_no_signal import CARDS

EXPECTED_LINES = {"door": {"in": 2, "out": 1}}


def render_walk(fps):
    return [draw_markers(get_walker_positions(index / fps)) for index in range(WALK_SECONDS * fps)]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_gives_upright_counts_and_keeps_no_signal_unknown(work_directory, degrees):  # noqa: F811
    frames = [np.ascontiguousarray(np.rot90(pixels, degrees // 90)) for pixels in render_walk(5)]
    # A recorder draws its clock along the top of the stream, however the camera is mounted.
    card = cv2.resize(CARDS["clock only"](), frames[0].shape[1::-1])
    write_video("turned.mp4", [*frames, card], 5)
    (work_directory / "turned.yaml").write_text(f"{SITE}    rotate: {degrees}\n")
    records, summary = analyze_to_json("turned.mp4 --config turned.yaml")
    assert summary["lines"] == EXPECTED_LINES
    assert (records[2]["zones"]["left"]["count"], records[-1]["count"]) == (3, None)


def test_capture_fps_restores_times_and_its_absence_is_reported():
    heads_by_frame = [[(0.1 + 0.02 * index, y) for y in (0.1, 0.4, 0.7)] for index in range(40)]
    write_video("fast.mp4", map(draw_markers, heads_by_frame * 5), 60)
    records, summary = analyze_to_json("fast.mp4 --config site.yaml --capture-fps 4")
    assert [record["time"] for record in records[:3]] == [0, 0.25, 0.5]
    assert (len(records), summary["lines"]["door"]["in"], summary["problems"]) == (200, 15, [])
    [problem] = analyze_to_json("fast.mp4 --config site.yaml")[1]["problems"]
    assert "--capture-fps" in problem


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("walk.mp4 --rotate 45", "rotate: write 90, 180 or 270"),
        ("walk.mp4 --capture-fps 0", "--capture-fps must be from"),
        ("walk.mp4 --capture-fps nan", "--capture-fps must be from"),
        ("images --capture-fps 2", "applies to a video"),
    ],
)
def test_invalid_option_is_rejected(arguments, expected_message):
    with pytest.raises(UserError, match=expected_message):
        run_analyze(arguments)

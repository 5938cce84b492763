"""`analyze` on frames that show no scene, and with `detect_every_frame`."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from crowdgauge.detection.detector import Detector
from tests.cli.test_analyze import (  # noqa: F401
    analyze_to_json,
    run_analyze,
    template_directory,
    work_directory,
)
from tests.detection.markers import draw_markers
from tests.pipeline.scenes import SITE
from tests.support.footage import write_video
from tests.video.test_no_signal import CARDS

SCENE = draw_markers([(0.2, 0.3), (0.3, 0.5)])
RULES = """
spaces: [{id: lift, zones: [{camera: hall, zone: left}]}]
alerts: [{id: down, kind: camera, hold_seconds: 1, clear_seconds: 0}]
"""
FILE_OUTPUTS = "--csv a.csv --chart a.png --heatmap b.png --render a.mp4 --mot a.txt"


@pytest.fixture(autouse=True)
def _write_site_file(work_directory):  # noqa: F811
    (work_directory / "down.yaml").write_text(SITE + RULES)


@pytest.mark.parametrize("style", ["blue", "clock only"])
def test_no_signal_card_has_null_count_and_reported_interval(work_directory, style):  # noqa: F811
    write_video(work_directory / "loss.mp4", [SCENE] * 10 + [CARDS[style]()] * 20 + [SCENE] * 10)
    frames, summary = analyze_to_json(f"loss.mp4 --config down.yaml {FILE_OUTPUTS}")
    assert [frame["count"] for frame in frames] == [2] * 10 + [None] * 20 + [2] * 10
    assert frames[10]["zones"]["left"] == {"count": None, "density": None}
    assert (summary["frames"], summary["mean_count"]) == (40, 2)
    [problem] = summary["problems"]
    assert "1.0 s to 2.9 s (frames 10 to 29)" in problem
    assert [
        (alert["rule"], alert["fired_at"], alert["cleared_at"]) for alert in summary["alerts"]
    ] == [("down", 2, 3)]
    rows = list(csv.DictReader((work_directory / "a.csv").read_text().splitlines()))
    assert [(row["count"], row["left.count"]) for row in rows[9:11]] == [("2", "2"), ("", "")]


def test_recording_without_scene_has_null_summary(work_directory):  # noqa: F811
    write_video(work_directory / "loss.mp4", [CARDS["blue"]()] * 5)
    _, summary = analyze_to_json(f"loss.mp4 --config down.yaml {FILE_OUTPUTS}")
    assert (summary["mean_count"], summary["peak_count"]) == (None, None)
    assert summary["zones"]["left"]["mean_count"] is None
    assert summary["spaces"]["lift"]["peak_occupancy"] is None
    assert "unknown" in run_analyze("loss.mp4 --config down.yaml").stdout


def test_no_signal_image_has_null_count(work_directory):  # noqa: F811
    Image.fromarray(CARDS["blue"]()).save(work_directory / "card.png")
    [frame], summary = analyze_to_json("card.png --config down.yaml")
    assert frame["count"] is None
    assert "card.png" in summary["problems"][0]


def test_frame_rate_too_low_for_lines_is_reported():
    _, summary = analyze_to_json("walk.mp4 --config site.yaml --fps 1")
    assert "lines need 2 fps" in json.dumps(summary["problems"])


def test_detect_every_frame_infers_below_motion_threshold(
    work_directory,  # noqa: F811
    monkeypatch,
):
    write_video(
        work_directory / "fade.mp4",
        [np.maximum(SCENE, level) for level in range(90, 98)],
        options={"crf": "0"},
    )
    (work_directory / "every.yaml").write_text(
        "cameras: [{id: hall, source: fade.mp4, model: markers.onnx, detect_every_frame: true}]"
    )
    levels, infer = set(), Detector.infer

    def record_level(detector, pixels, *arguments):
        levels.add(int(pixels[0, 0, 0]))
        return infer(detector, pixels, *arguments)

    monkeypatch.setattr(Detector, "infer", record_level)
    analyze_to_json("fade.mp4 --config every.yaml")
    assert len(levels) >= 6

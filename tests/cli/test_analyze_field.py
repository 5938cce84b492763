"""The default model on real footage: sideways, as a time-lapse, and through a fisheye lens."""

import json
from itertools import islice

import pytest
from PIL import Image

from crowdgauge.video.sources.recording import open_recording
from tests.cli.test_analyze_accuracy import analyze_to_json
from tests.support.fisheye import FisheyeProjection


@pytest.mark.parametrize(
    ("name", "flags", "expected_totals"),
    [
        ("sideways.mp4", ["--rotate", 90], [4, 7, 1, 5]),
        ("time-lapse.mp4", ["--capture-fps", 2.33], [6, 8, 8, 9]),
    ],
)
def test_field_recording_matches_expected_crossings(shared, name, flags, expected_totals):
    site_path = shared / "data/pets09-s2l1/site.yaml"
    _, summary = analyze_to_json(shared / "data/field" / name, "--config", site_path, *flags)
    totals = [total for line in summary["lines"].values() for total in line.values()]
    errors = [
        abs(total - expected) for total, expected in zip(totals, expected_totals, strict=True)
    ]
    assert sum(errors) <= 3, totals
    assert summary["mean_count"] == pytest.approx(6.2, rel=0.1)
    assert "rotate" not in str(summary["quality"])
    assert "--capture-fps" not in str(summary["problems"])


def test_sideways_recording_without_rotate_gets_hint(shared):
    _, summary = analyze_to_json(shared / "data/field/sideways.mp4", "--fps", 3.5)
    details = {reason["code"]: reason["detail"] for reason in summary["quality"]["reasons"]}
    assert "`rotate`" in details["sideways"]


def test_reprojected_fisheye_count_is_near_original(shared, tmp_path):
    projection = FisheyeProjection((768, 576))
    for name in ("original", "fisheye"):
        (tmp_path / name).mkdir()
    for frame in islice(open_recording(shared / "data/pets09-s2l1/video.mp4", 0.25), 12):
        pixels, name = frame.to_frame().pixels, f"{frame.index}.bmp"
        Image.fromarray(pixels).save(tmp_path / "original" / name)
        Image.fromarray(projection.project_frame(pixels)).save(tmp_path / "fisheye" / name)
    site_path = tmp_path / "site.yaml"
    site_path.write_text(json.dumps({"cameras": [{"id": "a", "source": "a", "view": "fisheye"}]}))
    _, original = analyze_to_json(tmp_path / "original")
    _, fisheye = analyze_to_json(tmp_path / "fisheye", "--config", site_path)
    expected_count = len(projection.azimuths) * original["mean_count"]
    assert fisheye["mean_count"] == pytest.approx(expected_count, rel=0.1)

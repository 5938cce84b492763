"""The default model, with default settings, on real recordings with ground truth."""

import json

import pytest
from typer.testing import CliRunner

from benchmarks.accuracy import compute_count_mae, compute_crossing_errors, read_labels
from crowdgauge.cli.app import app


def analyze_to_json(*arguments):
    result = CliRunner().invoke(
        app, ["analyze", *map(str, arguments), "--json"], catch_exceptions=False
    )
    *frames, summary = map(json.loads, result.stdout.splitlines())
    return frames, summary


def test_pets_crossings_and_area_match_ground_truth(shared):
    pets_directory = shared / "data/pets09-s2l1"
    _, summary = analyze_to_json(
        pets_directory / "video.mp4", "--config", pets_directory / "site.yaml"
    )
    assert summary["frames"] == 795
    assert summary["zones"]["junction"]["area_m2"] == pytest.approx(125.5, rel=0.01)
    assert max(compute_crossing_errors(summary["lines"])) <= 3, summary["lines"]


def test_mall_count_error_is_within_limit(shared):
    mall_directory = shared / "data/mall"
    frames, _ = analyze_to_json(mall_directory / "images")
    assert (
        compute_count_mae(
            {frame["file"]: frame["count"] for frame in frames}, read_labels(mall_directory)
        )
        <= 6
    )

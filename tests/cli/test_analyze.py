"""`analyze` end to end, with a marker model and a recording that have exact ground truth."""

import csv
import json
import os
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from crowdgauge.cli.app import app
from crowdgauge.errors import UserError
from crowdgauge.rendering.annotation import LINE_COLOR
from crowdgauge.rendering.chart import MAX_POINTS, CountSeries
from tests.detection.markers import draw_markers, write_marker_model
from tests.detection.yolo_models import write_yolo
from tests.pipeline.scenes import SITE, write_walk_video

WALK_ARGUMENTS = "walk.mp4 --config site.yaml"
SECOND_CAMERA = "  - {id: gate, source: other.mp4, lines: [{id: g, start: [0, 0], end: [1, 1]}]}\n"
RULES = """
spaces:
  - {id: room, capacity: 1, reset_at: "00:00", doors: [{camera: hall, line: door}]}
  - {id: lift, zones: [{camera: hall, zone: left}]}
  - {id: floor, doors: [{camera: hall, line: door}, {camera: gate, line: g}]}
alerts:
  - {id: busy, kind: count, camera: hall, zone: left, above: 2, clear_at: 2, hold_seconds: 1,
     clear_seconds: 0}
  - {id: full, kind: capacity, space: room, above: 0.5, hold_seconds: 0}
  - {id: night, kind: out_of_hours, camera: hall, hours: [{open: "08:00", close: "18:00"}]}
"""


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")
    write_walk_video(directory / "walk.mp4")
    write_marker_model(directory / "markers.onnx")
    (directory / "site.yaml").write_text(SITE)
    (directory / "rules.yaml").write_text(SITE + SECOND_CAMERA + RULES)
    (directory / "images").mkdir()
    for name, person_count in [("a.png", 3), ("b.png", 0), ("=c.PNG", 1)]:
        heads = [(0.2 + 0.2 * index, 0.3) for index in range(person_count)]
        pixels = draw_markers(heads)
        pixels[-100:] = 40  # A floor: a uniform image shows no scene, and its count is null.
        Image.fromarray(pixels).save(directory / "images" / name)
    (directory / "images/Thumbs.db").write_bytes(b"stray")
    (directory / "broken.png").touch()
    return directory


@pytest.fixture(autouse=True)
def work_directory(template_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template_directory, tmp_path / "work"))
    return tmp_path / "work"


def run_analyze(arguments):
    result = CliRunner().invoke(app, ["analyze", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def analyze_to_json(arguments):
    *frames, summary = map(json.loads, run_analyze(f"{arguments} --json").stdout.splitlines())
    assert summary["type"] == "summary"
    return frames, summary


def test_json_output_matches_documented_format():
    frames, summary = analyze_to_json(WALK_ARGUMENTS)
    assert [frame["index"] for frame in frames] == list(range(0, 120, 2))
    expected = {"type": "frame", "index": 10, "time": 0.5, "file": None, "count": 4}
    assert expected.items() <= frames[5].items()
    assert {"count": 3, "density": 0.3}.items() <= frames[5]["zones"]["left"].items()
    assert frames[5]["zones"]["corner"] == {"count": 0, "density": None}
    assert (summary["frames"], summary["lines"]) == (60, {"door": {"in": 2, "out": 1}})
    assert [zone["area_m2"] for zone in summary["zones"].values()] == [10, None]
    left = summary["zones"]["left"]
    assert (left["peak_count"], left["worst_level_of_service"]) == (3, "A")
    assert left["max_dwell_seconds"] == pytest.approx(5.9, abs=0.2)
    crossings = [
        crossing["direction"] for frame in frames for crossing in frame.get("crossings", [])
    ]
    assert crossings == ["in", "out", "in"]


@pytest.mark.parametrize(("fps", "frame_count"), [(5, 30), (60, 120)])
def test_fps_changes_frame_count_but_not_crossings(fps, frame_count):
    _, summary = analyze_to_json(f"{WALK_ARGUMENTS} --fps {fps}")
    assert (summary["frames"], summary["lines"]["door"]) == (frame_count, {"in": 2, "out": 1})


def test_images_are_counted_independently_with_the_only_camera():
    frames, summary = analyze_to_json("images --config site.yaml")
    actual = [
        (frame["index"], frame["file"], frame["count"], frame["zones"]["left"]["count"])
        for frame in frames
    ]
    assert actual == [(0, "=c.PNG", 1, 1), (1, "a.png", 3, 2), (2, "b.png", 0, 0)]
    assert summary["frames"] == 3


def test_flags_override_camera_settings(work_directory):
    write_yolo(work_directory / "third-party.onnx", "v8")
    _, summary = analyze_to_json("images/a.png --config site.yaml --model third-party.onnx")
    assert (summary["model"], summary["peak_count"]) == ("third-party", 3)
    Image.fromarray(draw_markers([(0.5, 0.5)], redness=100)).save("faint.png")
    assert analyze_to_json("faint.png --config site.yaml")[1]["peak_count"] == 0
    assert analyze_to_json("faint.png --config site.yaml --threshold 0.2")[1]["peak_count"] == 1


def test_text_summary_lists_frames_and_lines():
    lines = [" ".join(line.split()) for line in run_analyze(WALK_ARGUMENTS).stdout.splitlines()]
    assert lines[0].startswith("60 frames analysed")
    assert "door 2 1" in lines
    assert "3  a.png" in run_analyze("images --model markers.onnx").stdout


def test_boxes_and_mot_use_source_pixels(work_directory):
    write_walk_video(
        work_directory / "large.mp4", 10, (1280, 720), lambda _: [(0.25, 0.25)], seconds=1
    )
    frames, _ = analyze_to_json("large.mp4 --model markers.onnx --boxes --mot out.txt")
    (person,) = frames[0]["detections"]
    assert person["head"] == pytest.approx([304, 164, 336, 196], abs=5)
    left, top, right, bottom = person["body"]
    rows = np.loadtxt("out.txt", delimiter=",")
    assert rows[:, :2].tolist() == [[frame_number, 1] for frame_number in range(1, 11)]
    assert rows[-1, 2:6] == pytest.approx([left, top, right - left, bottom - top], abs=1)


def test_csv_has_one_row_per_frame(work_directory):
    run_analyze(f"{WALK_ARGUMENTS} --csv out.csv")
    rows = list(csv.DictReader((work_directory / "out.csv").read_text().splitlines()))
    expected = {"time": "5.9", "count": "4", "corner.density": "", "door.in": "2", "door.out": "1"}
    assert (len(rows), expected.items() <= rows[-1].items()) == (60, True)
    run_analyze("images --model markers.onnx --csv out.csv")
    assert (work_directory / "out.csv").read_text().splitlines()[:2] == [
        "index,file,count",
        "0,'=c.PNG,1",
    ]


def test_rendered_video_keeps_timestamps_and_draws_line():
    run_analyze(f"{WALK_ARGUMENTS} --render out.mp4")
    with av.open("out.mp4") as video:
        frames = list(video.decode())
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 10)
    assert frames[0].to_ndarray(format="rgb24")[280, 320].tolist() == pytest.approx(
        LINE_COLOR, abs=20
    )


def test_render_of_images_writes_directory_image_or_video(work_directory):
    run_analyze("images --model markers.onnx --render rendered")
    assert len(list((work_directory / "rendered").glob("*.jpg"))) == 3
    Image.fromarray(draw_markers([], (333, 201))).save("odd.png")
    run_analyze("odd.png --model markers.onnx --render rendered.png")
    assert Image.open("rendered.png").size == (333, 201)
    run_analyze("odd.png --model markers.onnx --render rendered.mp4")


def test_heatmap_peaks_at_stationary_person():
    run_analyze(f"{WALK_ARGUMENTS} --heatmap heat.png")
    intensity = np.asarray(Image.open("heat.png"), int).sum(axis=2)
    row, column = np.unravel_index(intensity.argmax(), intensity.shape)
    assert (column / 640, row / 360) == pytest.approx((0.08, 0.77), abs=0.03)


def test_spaces_and_alerts_appear_in_summary_and_chart(work_directory):
    _, summary = analyze_to_json("walk.mp4 --config rules.yaml --chart chart.svg")
    occupancies = {name: space["occupancy"] for name, space in summary["spaces"].items()}
    assert occupancies == {"room": 1, "lift": 2, "floor": None}
    assert summary["spaces"]["floor"]["blind_cameras"] == ["gate"]
    busy_alert = summary["alerts"][0]
    assert (busy_alert["rule"], busy_alert["fired_at"]) == ("busy", pytest.approx(1, abs=0.15))
    assert busy_alert["cleared_at"] == pytest.approx(2, abs=0.4)
    assert "full" in {alert["rule"] for alert in summary["alerts"]}
    assert "busy (warning)" in (work_directory / "chart.svg").read_text()
    assert "also needs gate" in run_analyze("walk.mp4 --config rules.yaml").stdout


@pytest.mark.parametrize(
    ("start", "should_fire", "occupancy"),
    [("", False, 1), ("2026-07-01T17:30", False, 1), ("2026-07-01T17:30Z", True, 1),
     ("2026-07-01T23:59:55", True, 0)],
)  # fmt: skip
def test_start_flag_sets_time_of_day(start, should_fire, occupancy):
    _, summary = analyze_to_json(f"walk.mp4 --config rules.yaml {start and '--start'} {start}")
    assert ("night" in {alert["rule"] for alert in summary["alerts"]}) == should_fire
    assert summary["spaces"]["room"]["occupancy"] == occupancy
    assert any("check the alert 'night'" in line for line in summary["problems"]) == (not start)


@pytest.mark.filterwarnings("error")
def test_non_latin_ids_render_without_warnings(work_directory):
    (work_directory / "site.yaml").write_text(
        SITE.replace("id: left", "id: 入口"), encoding="utf-8"
    )
    assert "入口" in run_analyze("images --config site.yaml --chart c.svg --render rendered").stdout
    assert "zone 入口" in (work_directory / "c.svg").read_text(encoding="utf-8")


def test_chart_series_downsamples_and_keeps_peak():
    series = CountSeries()
    for index in range(50_000):
        series.add_row([index, 99 if index == 12_345 else 1])
    assert len(series.rows) <= MAX_POINTS
    assert np.max(series.rows, axis=0).tolist() == [49_999, 99]


def test_truncated_recording_is_counted_and_reported(work_directory):
    video_bytes = write_walk_video(work_directory / "whole.mkv").read_bytes()
    (work_directory / "cut.mkv").write_bytes(video_bytes[: len(video_bytes) * 2 // 3])
    result = run_analyze("cut.mkv --config site.yaml --json")
    assert 0 < json.loads(result.stdout.splitlines()[-1])["frames"] < 60
    assert "truncated" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("missing.mp4", "missing.mp4"),
        ("site.yaml", "video"),
        ("rtsp://me:hunter2@camera/1", "^analyze reads files; for a live camera, use .*run`$"),
        ("walk.mp4 --camera hall", "add --config"),
        (f"{WALK_ARGUMENTS} --camera hal", "no camera 'hal'.*hall"),
        ("images --config rules.yaml", r"--camera \(hall, gate\)"),
        (f"{WALK_ARGUMENTS} --fps 0", "fps"),
        (f"{WALK_ARGUMENTS} --fps nan", "fps"),
        (f"{WALK_ARGUMENTS} --threshold 50", "threshold"),
        (f"{WALK_ARGUMENTS} --start noon", "--start"),
        (f"{WALK_ARGUMENTS} --model yolo", "no model named yolo"),
        (f"{WALK_ARGUMENTS} --render walk.mp4", "overwrite the source"),
        ("images --heatmap images/a.png", "add an image to the source directory"),
        (f"{WALK_ARGUMENTS} --csv site.yaml", "overwrite the site file"),
        (f"{WALK_ARGUMENTS} --csv out --mot out", "overwrite the output of --mot"),
        (f"{WALK_ARGUMENTS} --mot missing/out.txt", "directory missing does not exist"),
        (f"{WALK_ARGUMENTS} --mot images", "cannot write images"),
        (f"{WALK_ARGUMENTS} --render out.png --mot rules.yaml", "--render takes a video"),
        (f"{WALK_ARGUMENTS} --mot rules.yaml --csv images", "cannot write images"),
        ("broken.png --csv rules.yaml", "broken.png is not"),
        (f"{WALK_ARGUMENTS} --chart out.txt", "--chart takes"),
        (f"{WALK_ARGUMENTS} --heatmap out.gif", "--heatmap takes"),
    ],
)
def test_invalid_argument_gives_one_line_error_and_changes_no_file(
    work_directory, arguments, expected_message
):
    contents_before = {path: path.read_bytes() for path in work_directory.rglob("*.*")}
    with pytest.raises(UserError, match=expected_message) as raised:
        run_analyze(arguments)
    assert "\n" not in str(raised.value)
    assert {path: path.read_bytes() for path in work_directory.rglob("*.*")} == contents_before


def test_closed_stdout_pipe_exits_without_error_output():
    command = [sys.executable, "-c", "from crowdgauge.cli.main import main; main()", "analyze"]
    command += [*WALK_ARGUMENTS.split(), "--boxes", "--fps", "20"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        assert json.loads(process.stdout.readline())["index"] == 0
        process.stdout.close()
        assert process.stderr.read() == b""
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("source", ["rtsp://viewer:${UNSET}@${UNSET}/live", "${UNSET}"])
def test_unset_variable_is_allowed_only_in_camera_source(work_directory, source):
    (work_directory / "live.yaml").write_text(SITE.replace("walk.mp4", source))
    assert analyze_to_json("images --config live.yaml") == analyze_to_json(
        "images --config site.yaml"
    )
    (work_directory / "live.yaml").write_text(SITE.replace("markers.onnx", "${UNSET}"))
    with pytest.raises(UserError, match="UNSET is not set"):
        run_analyze("images --config live.yaml")


def test_unwritable_output_is_rejected_before_others_are_truncated(work_directory, monkeypatch):
    (work_directory / "locked").mkdir()
    # CI runs as root, which ignores file permissions.
    monkeypatch.setattr(os, "access", lambda path, mode: "locked" not in str(path))
    with pytest.raises(UserError, match=r"cannot write locked.a\.png"):
        run_analyze(f"{WALK_ARGUMENTS} --chart locked/a.png --csv rules.yaml")
    assert RULES in (work_directory / "rules.yaml").read_text()

"""`audit` end to end, with a marker model and a recording that have exact ground truth."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from crowdgauge.analytics.accuracy import CrossingScore
from crowdgauge.app.analyze.options import AnalyzeOptions
from crowdgauge.app.audit.model_auditor import create_model_auditor
from crowdgauge.cli.analyze_output import open_progress_sinks
from crowdgauge.cli.app import app
from crowdgauge.errors import UserError
from tests.detection.markers import write_marker_model
from tests.pipeline.scenes import SITE, write_walk_video

SECOND_LINE = "      - {id: gate, start: [0.6, 1], end: [0.6, 0]}\n"
TALLY = "time;line;direction\n1,9;door;in\n3,1;door;out\n0,2;door;out\n"
"""It omits the entry at 3.75 s, and has an exit at 0.2 s that did not happen."""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("audit")
    write_walk_video(directory / "walk.mp4", fps=10)
    write_marker_model(directory / "markers.onnx")
    (directory / "site.yaml").write_text(SITE + SECOND_LINE)
    (directory / "no-lines.yaml").write_text(SITE.partition("    lines:")[0])
    return directory


@pytest.fixture(autouse=True)
def change_directory(directory, monkeypatch):
    monkeypatch.chdir(directory)


def run_audit(*flags, tally=TALLY):
    Path("tally.csv").write_text(tally)
    arguments = ["audit", "walk.mp4", "--config", "site.yaml", "--tally", "tally.csv", *flags]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_json_names_the_planted_mistakes():
    record = json.loads(run_audit("--json", "--line", "door", "--improve").stdout)
    counts = {
        direction: [score[key] for key in ("expected", "counted", "missed", "extra")]
        for direction, score in record["lines"]["door"].items()
    }
    assert counts == {"in": [1, 2, 0, 1], "out": [2, 1, 1, 0]}
    assert (list(record["lines"]), record["problems"]) == (["door"], [])
    assert record["total"]["accuracy"] == 0.5
    assert record["total"]["accuracy_interval"] == pytest.approx([0.15, 0.85], abs=0.01)
    missed, extra = record["disagreements"]
    assert missed == {"time": 0.2, "line": "door", "direction": "out", "kind": "missed"}
    assert (extra["kind"], extra["direction"]) == ("extra", "in")
    assert 3.75 < extra["time"] < 5
    assert not record["improvement"]["recommended"]


def test_tables_show_scores_and_warn_of_untallied_line():
    result = run_audit()
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["door", "in", "1", "2", "0", "1", "50.0%", "9%", "to", "91%"] in rows
    assert ["0:00.2", "door", "out", "missed"] in rows
    assert "no row for the line 'gate'" in result.stderr


def test_model_is_judged_only_on_tallied_lines():
    options = AnalyzeOptions(Path("walk.mp4"), Path("site.yaml"), None, {})
    audit_model = create_model_auditor(
        options, tally_path := Path("tally.csv"), open_progress_sinks
    )
    tally_path.write_text(TALLY)
    assert audit_model("markers.onnx") == CrossingScore(matched=2, missed=1, extra=1)
    tally_path.write_text("time,line,direction")
    with pytest.raises(UserError, match="no crossing by which to judge"):
        audit_model("markers.onnx")


@pytest.mark.parametrize(
    ("flags", "tally", "message"),
    [
        (["--line", "dor"], TALLY, "did you mean 'door'"),
        (["--config", "no-lines.yaml"], TALLY, "has no line: add one"),
        ([], TALLY + "60;door;in\n", "line 5: time '60' is 60 s, but the video ends at 5.9 s"),
    ],
)
def test_invalid_input_is_rejected(flags, tally, message):
    with pytest.raises(UserError, match=message):
        run_audit(*flags, tally=tally)

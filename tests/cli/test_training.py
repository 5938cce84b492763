"""`train`, `label` and `export`, end to end."""

import json

import pytest
from PIL import Image
from typer.testing import CliRunner

from crowdgauge.cli.app import app
from crowdgauge.demo.scene import Lobby
from crowdgauge.detection.models import list_bundled_models, load_model
from crowdgauge.errors import UserError
from crowdgauge.training.labels.pseudo_labels import read_pseudo_labels
from tests.training.toys import write_toy_dataset, write_toy_recipe


def run_crowdgauge(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def _enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_lobby_dataset(directory, times):
    """Write lobby images, with head point labels."""
    directory.mkdir()
    labels, lobby = {}, Lobby(1)
    for time in times:
        frame = lobby.render(time)
        Image.fromarray(frame.pixels).save(directory / f"{time}.png")
        points = (frame.heads[:, :2] + frame.heads[:, 2:]) / 2
        labels[f"{time}.png"] = {"points": points[points[:, 0] > 0].tolist()}
    (directory / "labels.json").write_text(json.dumps(labels))


def test_trained_recipe_exports_for_analyze_and_triton(tmp_path):
    write_toy_dataset(tmp_path / "toys")
    write_toy_recipe(tmp_path / "toy.yaml")
    assert "100%" in run_crowdgauge("train", "toy.yaml")
    checkpoint, flags = "runs/toy/toy.safetensors", ("--out", "models", "--triton", "triton")
    run_crowdgauge("export", checkpoint, "--calibration", "toys", *flags)
    assert load_model("models/toy.onnx").metadata.precision == "int8"
    assert (tmp_path / "triton" / "toy" / "config.pbtxt").is_file()
    lines = run_crowdgauge("analyze", "toys/images", "--model", "models/toy.onnx", "--json")
    assert json.loads(lines.splitlines()[-1])["frames"] == 12


def test_export_writes_every_bundled_model_for_triton(tmp_path):
    run_crowdgauge("export", "--triton", "triton")
    assert {path.name for path in (tmp_path / "triton").iterdir()} == set(list_bundled_models())


def test_teacher_pseudo_labels_bodies_of_head_only_dataset(tmp_path):
    write_lobby_dataset(tmp_path / "lobby", [10])
    recipe = "extends: gs-yolov5-crowd\nsets: [{id: lobby, format: points}]"
    (tmp_path / "mine.yaml").write_text(recipe)
    run_crowdgauge("label", "mine.yaml", "--teacher", "gs-yolov5-crowd")
    (pseudo_labels,) = read_pseudo_labels(tmp_path / "runs/cache/lobby.model-labelled.npz").values()
    assert (pseudo_labels.bodies[:, 4] > 0.5).sum() >= len(Lobby(1).render(10).ids) - 1


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["train", "nothing"], "there is no recipe nothing"),
        (["train", "gs-yolov5-paper"], "widerperson is not a directory"),
        (["train", "gs-yolov5-paper", "--commercial"], "research_only"),
        (["export"], "no output is set"),
        (["export", "--out", "models", "--precision", "int8"], "INT8 needs --calibration"),
        (
            ["export", "missing.safetensors", "--out", "models"],
            "missing.safetensors does not exist",
        ),
        (["adapt", "a.mp4", "--labelled", ".", "--format", "yolo", "--out", "a"], "end in .onnx"),
        (["export", "a/m.safetensors", "b/m.safetensors", "--out", "o"], "both be written as m:"),
        (["export", "a/m.onnx", "b/m.onnx", "--triton", "o"], "both be written as m:"),
        (["export", "gs-yolov5-n", "--out", "lift.onnx"], "--out takes a directory"),
    ],
)
def test_invalid_argument_raises_user_error(arguments, expected_message):
    with pytest.raises(UserError, match=expected_message):
        run_crowdgauge(*arguments)


def test_models_without_subcommand_lists_models():
    assert run_crowdgauge("models") == run_crowdgauge("models", "list") != ""

"""`adapt` end to end, at a small input size and with a few steps."""

import shutil
from contextlib import chdir, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from crowdgauge.analytics.accuracy import CrossingScore
from crowdgauge.demo.scene import Lobby
from crowdgauge.detection.models import DEFAULT_MODEL, list_bundled_models, load_model
from crowdgauge.errors import UserError
from crowdgauge.training.adaptation import adapt, labelled_frames
from crowdgauge.training.fixed_camera import export, pseudo_labels
from crowdgauge.training.networks.ancestry import Ancestry
from crowdgauge.training.networks.checkpoint import find_checkpoint, read_ancestry
from tests.cli.test_training import run_crowdgauge, write_lobby_dataset
from tests.support.footage import write_video

SITE = """
cameras:
  - id: lobby
    source: lobby.mp4
    max_side: 384
    lines:
      - {id: door, start: [0.5, 1], end: [0.5, 0]}
      - {id: untallied, start: [0, 0.6], end: [1, 0.6]}
"""
LABELLED_FLAGS = ("--labelled", "labelled", "--format", "points")


@contextmanager
def shorten_adaptation(final_precision="fp32"):
    """Yield the arguments of each training round. Quantization takes most of a short run."""
    rounds, train_stage, export_onnx = [], adapt.train_stage, export.export_onnx

    def record_round(stage, initial, datasets, *arguments, **options):
        names = [[sample.name for sample in samples] for _, samples in datasets]
        rounds.append(SimpleNamespace(history=initial.history, sample_names=names))
        train_stage(
            stage.model_copy(update={"crop_size": 64}), initial, datasets, *arguments, **options
        )

    def export_model(spec, network, _precision, images):
        precision = final_precision if len(rounds) == 2 else "fp32"
        return export_onnx(spec, network, precision, [image[:64] for image in images])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adapt, "train_stage", record_round)
        patch.setattr(export, "export_onnx", export_model)
        patch.setattr(adapt, "STEP_COUNT", 2)
        patch.setattr(adapt, "CALIBRATION_IMAGE_COUNT", 2)
        patch.setattr(adapt, "MIN_PSEUDO_LABELLED_HEADS", 5)
        patch.setattr(pseudo_labels, "VIEWS", ((1.0, False), (0.7, True)))
        patch.setattr(pseudo_labels, "BATCH_SIZE", 1)
        yield rounds


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("adapt")
    write_lobby_dataset(directory / "labelled", range(10, 22, 3))
    write_lobby_dataset(directory / "footage", (13, 30, 31))
    lobby = Lobby(1)
    frames = [lobby.render(10 + index / 5).pixels for index in range(20)]
    write_video(directory / "lobby.mp4", frames, 5)
    (directory / "site.yaml").write_text(SITE)
    (directory / "tally.csv").write_text("time,line,direction\n1,door,in\n")
    return directory


@pytest.fixture(scope="module")
def first_run(template_directory):
    """A labelled run with INT8 export, whose result is kept even if two steps made it worse."""
    with (
        chdir(template_directory),
        shorten_adaptation("int8") as rounds,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(adapt.AdaptationResult, "is_worse", False)
        output = run_adapt("footage", *LABELLED_FLAGS, "--out", "lobby.onnx")
    return SimpleNamespace(output=output, rounds=rounds, path=template_directory / "lobby.onnx")


@pytest.fixture(autouse=True)
def _enter_copy_of_template(template_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template_directory, tmp_path / "work"))


def run_adapt(*arguments):
    return run_crowdgauge("adapt", *arguments, "--config", "site.yaml")


def test_holdout_frames_are_excluded_from_training(first_run):
    training_images = ["labelled/10.png", "labelled/16.png", "labelled/19.png"]
    assert [each.sample_names for each in first_run.rounds] == [
        [training_images],
        [training_images, ["footage/5", "footage/10"]],
    ]
    assert "before  count error" in first_run.output
    metadata = load_model(str(first_run.path)).metadata
    assert (metadata.precision, metadata.uses_background) == ("int8", True)


def test_adapted_model_inherits_the_ancestry_of_its_start(first_run):
    initial = read_ancestry(find_checkpoint(DEFAULT_MODEL))
    ancestry = read_ancestry(first_run.path.with_suffix(".safetensors"))
    assert ancestry == initial | Ancestry(cleared=frozenset({"camera"}))
    assert not ancestry.is_complete
    with pytest.raises(UserError, match=r"rejects --model lobby\.onnx"):
        run_adapt(
            "footage", *LABELLED_FLAGS, "--out=new.onnx", "--model=lobby.onnx", "--commercial"
        )


def test_fisheye_camera_is_rejected():
    Path("site.yaml").write_text(SITE + "    view: fisheye\n")
    with pytest.raises(UserError, match="view: fisheye"):
        run_adapt("lobby.mp4", "--out", "new.onnx")


def test_readapting_holds_out_only_frames_unseen_by_both_runs(first_run, monkeypatch):
    flags = ("--format", "points", "--model", "lobby.onnx", "--out", "lobby.onnx")
    with pytest.raises(UserError, match=r"at least 4 frames that lobby\.onnx was not trained on"):
        run_adapt("footage", "--labelled", "labelled", *flags)
    holdout_sets = []
    monkeypatch.setattr(
        labelled_frames,
        "measure_holdout_error",
        lambda _, images: holdout_sets.append(images) or labelled_frames.HoldoutError(0, 0),
    )
    write_lobby_dataset(Path("more"), (5, 10, 13, 16, 19, 22, 25))
    with shorten_adaptation() as rounds:
        run_adapt("footage", "--labelled", "more", *flags)
    assert len(rounds[0].history) == len(first_run.rounds[0].history) + 2
    assert [image.path.name for image in holdout_sets[0]] == ["13.png"]
    assert Path("lobby.onnx").read_bytes() != first_run.path.read_bytes()


def test_model_with_larger_holdout_error_is_rejected(monkeypatch):
    export_int8 = adapt.export_int8

    def export_without_detections(checkpoint, images, path):
        if path.stem == "adapted":
            checkpoint.network.heads.output.bias.data[:4] = -50
        export_int8(checkpoint, images, path)

    monkeypatch.setattr(adapt, "export_int8", export_without_detections)
    with shorten_adaptation(), pytest.raises(UserError, match="worse, so it was not kept"):
        run_adapt("footage", *LABELLED_FLAGS, "--out", "new.onnx")
    assert not list(Path().glob("new.*"))


def test_unlabelled_footage_trains_on_composites_and_is_audited(monkeypatch):
    monkeypatch.setattr(adapt.AdaptationResult, "is_worse", False)
    with shorten_adaptation() as rounds:
        output = run_adapt("lobby.mp4", "--tally", "tally.csv", "--out", "new.onnx")
    ((composite_names, footage_names),) = (each.sample_names for each in rounds)
    assert footage_names == [f"footage/{index}" for index in range(20)]
    assert composite_names == [f"composite/{name}" for name in footage_names]
    assert "Against the 1 crossings of the tally" in output
    assert load_model("new.onnx").metadata.uses_background
    # A second run may replace the first's checkpoint, although that lists no labelled frame.
    with pytest.raises(UserError, match=r"missing\.mp4"):
        run_adapt("missing.mp4", "--out", "new.onnx")


def test_model_with_more_crossing_errors_is_rejected(monkeypatch):
    audited_models, scores = [], [CrossingScore(8, 1, 1), CrossingScore(9, 0, 3)]
    monkeypatch.setattr(
        "crowdgauge.app.audit.model_auditor.create_model_auditor",
        lambda *_: lambda model: audited_models.append(Path(model).name) or scores.pop(0),
    )
    flags = ("--model", find_checkpoint(DEFAULT_MODEL), "--tally", "tally.csv", "--out", "new.onnx")
    with shorten_adaptation(), pytest.raises(UserError, match="worse, so it was not kept"):
        run_adapt("lobby.mp4", *flags)
    assert audited_models == ["initial.onnx", "adapted.onnx"]
    assert not list(Path().glob("new.*"))


def test_footage_without_moving_people_is_rejected():
    write_video(Path("still.mp4"), [Lobby(1).render(10).pixels] * 5, 5)
    with shorten_adaptation(), pytest.raises(UserError, match="has 0 detections of moving people"):
        run_adapt("still.mp4", "--out", "new.onnx")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["rtsp://admin:SECRET@camera.invalid/live"], "^adapt reads files[^@]*$"),
        (["footage", "--out", "labelled/labels.json/a.onnx"], "cannot write"),
        (["footage", "--labelled", "labelled"], "--labelled and --format go together"),
        (["lobby.mp4", "--tally", "tally.csv"], "add --config"),
        (["lobby.mp4", "--model", "ghostnet-ssd"], "not a YOLO"),
    ],
)
def test_invalid_argument_is_rejected_before_training(arguments, expected_message):
    with pytest.raises(UserError, match=expected_message):
        run_crowdgauge("adapt", "--out", "a.onnx", *arguments)


def test_missing_or_overwritten_checkpoint_is_rejected():
    shutil.copy(list_bundled_models()[DEFAULT_MODEL], "alone.onnx")
    with pytest.raises(UserError, match=r"alone\.safetensors, which is not next to it"):
        run_adapt("labelled", *LABELLED_FLAGS, "--model", "alone.onnx", "--out", "new.onnx")
    shutil.copy(find_checkpoint(DEFAULT_MODEL), "mine.safetensors")
    with pytest.raises(UserError, match=r"overwrite mine\.safetensors"):
        run_adapt("labelled", *LABELLED_FLAGS, "--model", "mine.safetensors", "--out", "mine.onnx")

"""`--commercial` follows research-only data through checkpoints, teachers and pseudo-labels."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from crowdgauge.errors import UserError
from crowdgauge.training import loop
from crowdgauge.training.data import dataset
from crowdgauge.training.networks.tensor_files import read_tensors, write_tensors
from tests.cli.test_training import run_crowdgauge
from tests.training.toys import write_toy_dataset, write_toy_recipe

LABELLED = {"id": "toys", "format": "yolo"}
UNLABELLED = {"id": "frames", "folder": "toys/images", "format": "unlabelled"}
RESTRICTED = {"id": "restricted", "folder": "toys", "format": "yolo", "research_only": True}
LABEL_FILE = Path("runs/cache/frames.model-labelled.npz")
DERIVES_FROM_RESTRICTED = r"derives from research_only sets \(restricted\)"


@pytest.fixture(autouse=True)
def _enter_data_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_toy_dataset(tmp_path / "toys", image_count=3)


def write_recipe(name, datasets, step_count=1):
    path = write_toy_recipe(Path(f"{name}.yaml"), steps=step_count)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"sets": datasets}))
    return path


def train_model(name, datasets, *options, step_count=1):
    run_crowdgauge("train", write_recipe(name, datasets, step_count), *options)
    return Path("runs", name, f"{name}.safetensors")


def label_frames(teacher, *options):
    run_crowdgauge("label", write_recipe("frames", [UNLABELLED]), "--teacher", teacher, *options)


def remove_ancestry(path):
    """Convert a checkpoint or a progress file to the format of version 0.1.0."""
    tensors, metadata = read_tensors(path)
    metadata.pop("ancestry", None)
    write_tensors(path, tensors, metadata)


def test_start_from_a_descendant_of_research_only_weights_is_rejected():
    child = train_model("child", [LABELLED], "--start", train_model("parent", [RESTRICTED]))
    with pytest.raises(UserError, match=DERIVES_FROM_RESTRICTED):
        train_model("mine", [LABELLED], "--commercial", "--start", child)


def test_checkpoint_without_ancestry_loads_but_is_not_cleared():
    remove_ancestry(old_checkpoint := train_model("old", [LABELLED]))
    for start in (
        old_checkpoint,
        train_model("child", [LABELLED], "--start", old_checkpoint),
        "gs-yolov5-n",
    ):
        with pytest.raises(UserError, match="ancestry is unknown"):
            train_model("mine", [LABELLED], "--commercial", "--start", start)


def test_labels_of_a_research_only_teacher_are_rejected_and_taint_their_student():
    label_frames(train_model("teacher", [RESTRICTED]))
    with pytest.raises(UserError, match=f"frames.*{DERIVES_FROM_RESTRICTED}"):
        train_model("mine", [LABELLED, UNLABELLED], "--commercial")
    student = train_model("student", [LABELLED, UNLABELLED])
    with pytest.raises(UserError, match=DERIVES_FROM_RESTRICTED):
        train_model("mine", [LABELLED], "--commercial", "--start", student)


def test_merged_labels_keep_the_earlier_teachers_ancestry():
    label_frames(train_model("first", [RESTRICTED]))
    label_frames(cleared_teacher := train_model("second", [LABELLED]))
    with pytest.raises(UserError, match=DERIVES_FROM_RESTRICTED):
        train_model("mine", [LABELLED, UNLABELLED], "--commercial")
    with pytest.raises(UserError, match=DERIVES_FROM_RESTRICTED):
        label_frames(cleared_teacher, "--commercial")


def test_label_file_without_ancestry_loads_but_is_not_cleared():
    label_frames(train_model("teacher", [LABELLED]))
    with np.load(LABEL_FILE) as stored:
        arrays = {name: stored[name] for name in stored if name != "ancestry"}
    np.savez(LABEL_FILE, **arrays)
    assert train_model("research", [LABELLED, UNLABELLED]).is_file()
    with pytest.raises(UserError, match="ancestry is unknown"):
        train_model("mine", [LABELLED, UNLABELLED], "--commercial")


def test_bundled_labels_are_not_loaded(tmp_path, monkeypatch):
    label_frames("gs-yolov5-n")
    (bundled_directory := tmp_path / "bundled").mkdir()
    shutil.move(LABEL_FILE, bundled_directory)
    monkeypatch.setattr(dataset, "BUNDLED_LABELS_DIRECTORY", bundled_directory)
    research_checkpoint = train_model("research", [LABELLED, UNLABELLED])
    with pytest.raises(UserError, match="ancestry is unknown"):
        train_model("child", [LABELLED], "--commercial", "--start", research_checkpoint)

    output = run_crowdgauge("train", write_recipe("mine", [LABELLED, UNLABELLED]), "--commercial")
    assert "Not loading the bundled pseudo-labels of frames" in output
    train_model("child", [LABELLED], "--commercial", "--start", "runs/mine/mine.safetensors")


@pytest.mark.parametrize("has_ancestry", [True, False])
def test_resuming_a_run_that_is_not_cleared_is_rejected(has_ancestry):
    checkpoint = train_model("mine", [LABELLED, RESTRICTED])
    if not has_ancestry:
        remove_ancestry(checkpoint.with_name(loop.PROGRESS_FILE))
    with pytest.raises(UserError, match="rejects the run in"):
        train_model("mine", [LABELLED, RESTRICTED], "--commercial", step_count=2)
    train_model("mine", [LABELLED], step_count=2)
    with pytest.raises(UserError, match="rejects --start"):
        train_model("child", [LABELLED], "--commercial", "--start", checkpoint)


def test_cleared_teacher_labels_and_start_are_accepted_and_recorded():
    teacher = train_model("teacher", [LABELLED, RESTRICTED], "--commercial")
    label_frames(teacher, "--commercial")
    train_model("mine", [LABELLED, UNLABELLED], "--commercial", "--start", teacher)
    resumed = train_model("mine", [LABELLED], "--commercial", step_count=2)
    expected = {"cleared": ["frames", "toys"], "research_only": [], "is_complete": True}
    assert read_tensors(resumed)[1]["ancestry"] == expected


def test_label_rejects_a_teacher_that_is_not_cleared():
    with pytest.raises(UserError, match="rejects --teacher gs-yolov5-n"):
        label_frames("gs-yolov5-n", "--commercial")
    assert not LABEL_FILE.exists()

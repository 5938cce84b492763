import numpy as np
import pytest

from crowdgauge.errors import UserError
from crowdgauge.training import loop
from crowdgauge.training.data.batches import BatchGenerator
from crowdgauge.training.data.cache import encode_pixels, load_cached_images
from crowdgauge.training.data.dataset import Dataset, load_datasets
from crowdgauge.training.data.formats.reader import read_labelled_images
from crowdgauge.training.evaluation.evaluator import evaluate_model, open_runtime
from crowdgauge.training.labels.ground_truth import Labels
from crowdgauge.training.recipe import DatasetConfig
from tests.training.toys import (
    have_equal_weights,
    interrupt_at_step_4,
    load_toy_training,
    write_toy_dataset,
)


def test_gs_yolov5_overfits_toy_dataset(data_directory, tmp_path):
    checkpoint = loop.train_model(
        *load_toy_training(data_directory, steps=250, batch=8), tmp_path / "run"
    )
    result = evaluate_model(
        open_runtime(str(checkpoint)),
        read_labelled_images("yolo", data_directory / "toys"),
        input_size=96,
    )
    assert result.heads.ap50 > 0.9
    assert result.bodies.ap50 > 0.9
    assert result.people.mae < 0.2


def test_interrupted_run_resumes_to_identical_weights(data_directory, tmp_path, monkeypatch):
    recipe, datasets = load_toy_training(data_directory)
    uninterrupted = loop.train_model(recipe, datasets, tmp_path / "uninterrupted")
    monkeypatch.setattr(loop, "REPORT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVE_INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        loop.train_model(
            recipe, datasets, tmp_path / "interrupted", on_progress=interrupt_at_step_4
        )
    reports = []
    resumed = loop.train_model(
        recipe, datasets, tmp_path / "interrupted", on_progress=reports.append
    )
    assert [report.step_count for report in reports] == [4, 5, 6]
    assert have_equal_weights(resumed, uninterrupted)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_weights_depend_on_seed_but_not_worker_count(data_directory, tmp_path):
    first = loop.train_model(*load_toy_training(data_directory), tmp_path / "first")
    assert have_equal_weights(
        first,
        loop.train_model(*load_toy_training(data_directory), tmp_path / "second", worker_count=1),
    )
    assert not have_equal_weights(
        first, loop.train_model(*load_toy_training(data_directory, seed=1), tmp_path / "third")
    )


def test_own_datasets_fill_own_share_of_each_batch(data_directory):
    recipe, datasets = load_toy_training(data_directory, batch=8, own_share=0.3)
    white = encode_pixels("white", np.full((96, 96, 3), 255, np.uint8), Labels())
    own_dataset = Dataset.from_images(
        DatasetConfig(id="lift", format="empty", own=True, weight=1e-9), [white], {}
    )
    generator = BatchGenerator(recipe, [*datasets, own_dataset])
    pixels = np.empty(generator.shape, np.uint8)
    for step in range(5):
        generator.fill_batch(step, pixels)
        assert (np.median(pixels, (1, 2, 3)) > 250).sum() == 3


def test_unlabelled_datasets_are_rejected(data_directory, tmp_path):
    recipe, _ = load_toy_training(data_directory)
    datasets = load_datasets(
        [DatasetConfig(id="toys", format="unlabelled")], data_directory, tmp_path / "cache"
    )
    with pytest.raises(UserError, match="no set labels a head or body"):
        loop.train_model(recipe, datasets, tmp_path / "run")


def test_cache_is_rebuilt_on_label_change_and_used_without_directory(data_directory, tmp_path):
    recipe, (before,) = load_toy_training(data_directory)
    (data_directory / "toys" / "labels" / "0.txt").write_text("")
    _, (after,) = load_toy_training(data_directory)
    (cached,) = load_datasets(recipe.sets, tmp_path / "elsewhere", tmp_path / "cache")
    head_counts = [
        len(dataset.samples[0].image.labels.heads) for dataset in (before, after, cached)
    ]
    assert head_counts == [1, 0, 0]


def test_finished_run_resumes_only_with_longer_schedule(data_directory, tmp_path):
    loop.train_model(*load_toy_training(data_directory, steps=1), tmp_path / "run")
    with pytest.raises(UserError, match="has finished"):
        loop.train_model(*load_toy_training(data_directory, steps=1, rate=0.1), tmp_path / "run")
    reports = []
    loop.train_model(
        *load_toy_training(data_directory, steps=2), tmp_path / "run", on_progress=reports.append
    )
    assert reports[-1].step_count == 2


def test_unwritable_output_directory_is_rejected_before_training(data_directory, tmp_path):
    (file_path := tmp_path / "file").touch()
    reports = []
    with pytest.raises(UserError, match="cannot write"):
        loop.train_model(*load_toy_training(data_directory), file_path, on_progress=reports.append)
    assert not reports


def test_same_file_name_in_two_directories_gets_unique_image_names(data_directory, tmp_path):
    for split in ("train", "valid"):
        write_toy_dataset(data_directory / "both" / split, image_count=2)
    images = load_cached_images(
        DatasetConfig(id="both", format="unlabelled"), data_directory, tmp_path / "cache"
    )
    assert len({image.name for image in images}) == 4


def test_cache_is_rebuilt_on_change_in_symlinked_directory(data_directory, tmp_path):
    labels = (data_directory / "toys/labels").rename(tmp_path / "labels")
    (data_directory / "toys/labels").symlink_to(labels)
    load_toy_training(data_directory)
    (labels / "0.txt").write_text("")
    _, (after,) = load_toy_training(data_directory)
    assert not len(after.samples[0].image.labels.heads)


def test_truncated_pseudo_label_file_error_names_file(data_directory, tmp_path):
    load_toy_training(data_directory)
    (tmp_path / "cache/toys.model-labelled.npz").write_bytes(b"PK\3\4")
    with pytest.raises(UserError, match=r"toys\.model-labelled\.npz is corrupt"):
        load_toy_training(data_directory)

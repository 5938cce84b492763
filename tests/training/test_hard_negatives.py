import numpy as np
import pytest

from crowdgauge.demo.scene import Lobby
from crowdgauge.detection.models import DEFAULT_MODEL
from crowdgauge.errors import UserError
from crowdgauge.training import hard_negatives, loop
from crowdgauge.training.data.cache import encode_pixels
from crowdgauge.training.data.dataset import Dataset
from crowdgauge.training.hard_negatives import add_hard_negatives
from crowdgauge.training.labels import teachers
from crowdgauge.training.labels.ground_truth import Labels
from crowdgauge.training.labels.targets import HARD_NEGATIVE, KIND
from crowdgauge.training.networks.checkpoint import find_checkpoint
from crowdgauge.training.recipe import DatasetConfig
from tests.training.toys import have_equal_weights, interrupt_at_step_4, load_toy_training


def get_image_names(dataset):
    return {sample.image.name for sample in dataset.samples}


def make_empty_dataset(max_score, name="rooms"):
    """Return a blank image and a rendered crowd, both labelled as empty."""
    no_boxes = np.zeros((0, 4), np.float32)
    pixels = {"wall": np.full((360, 640, 3), 150, np.uint8), "figures": Lobby(3).render(12).pixels}
    images = [
        encode_pixels(name, image_pixels, Labels(no_boxes, no_boxes))
        for name, image_pixels in pixels.items()
    ]
    config = DatasetConfig(id=name, format="empty", weight=3, lookalikes_up_to=max_score)
    return Dataset.from_images(config, images, {})


def mine_hard_negatives(max_score, directory):
    return add_hard_negatives(
        [make_empty_dataset(max_score)], find_checkpoint(DEFAULT_MODEL), 0.25, directory / "finds"
    )


def test_false_positive_images_get_requested_weight(tmp_path):
    kept_dataset, hard_dataset = mine_hard_negatives(1, tmp_path)
    assert (get_image_names(kept_dataset), get_image_names(hard_dataset)) == (
        {"wall", "figures"},
        {"figures"},
    )
    assert hard_dataset.weight == pytest.approx(1)
    assert (hard_dataset.samples[0].targets[:, KIND] == HARD_NEGATIVE).sum() >= 3


@pytest.mark.parametrize(
    ("max_score", "expected_names"), [(0.5, {"wall"}), (0, {"wall", "figures"})]
)
def test_high_score_images_are_excluded_only_if_mining_is_enabled(
    max_score, expected_names, tmp_path
):
    assert [get_image_names(dataset) for dataset in mine_hard_negatives(max_score, tmp_path)] == [
        expected_names
    ]


def test_mining_requires_initial_checkpoint(data_directory, tmp_path):
    with pytest.raises(UserError, match="--start"):
        loop.train_model(*load_toy_training(data_directory, lookalike_share=0.1), tmp_path / "run")


def test_resumed_run_reuses_mined_images_and_reproduces_weights(
    data_directory, tmp_path, monkeypatch
):
    initial_checkpoint = loop.train_model(
        *load_toy_training(data_directory, steps=1), tmp_path / "first"
    )
    recipe, datasets = load_toy_training(data_directory, lookalike_share=0.5)
    datasets.append(make_empty_dataset(1))
    searched_images, predict = [], hard_negatives.predict_pseudo_labels
    monkeypatch.setattr(
        hard_negatives,
        "predict_pseudo_labels",
        lambda *args: searched_images.extend(args[1]) or predict(*args),
    )
    monkeypatch.setattr(hard_negatives, "MIN_BODY_SCORE", 0)
    monkeypatch.setattr(teachers, "MIN_PSEUDO_LABEL_SCORE", 0)
    uninterrupted = loop.train_model(
        recipe, datasets, tmp_path / "uninterrupted", initial_checkpoint=initial_checkpoint
    )
    monkeypatch.setattr(loop, "REPORT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVE_INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        loop.train_model(
            recipe,
            datasets,
            tmp_path / "interrupted",
            initial_checkpoint=initial_checkpoint,
            on_progress=interrupt_at_step_4,
        )
    assert searched_images
    searched_images.clear()

    assert have_equal_weights(
        loop.train_model(
            recipe, datasets, tmp_path / "interrupted", initial_checkpoint=initial_checkpoint
        ),
        uninterrupted,
    )
    with pytest.raises(UserError, match="has finished"):
        loop.train_model(
            recipe,
            [*datasets, make_empty_dataset(1, "more")],
            tmp_path / "interrupted",
            initial_checkpoint=initial_checkpoint,
        )
    assert not searched_images

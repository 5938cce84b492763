"""A small network, and a synthetic dataset that it can learn in seconds."""

import json
from dataclasses import asdict

import cv2
import numpy as np
import torch

from crowdgauge.training.data.dataset import load_datasets
from crowdgauge.training.networks.checkpoint import load_checkpoint
from crowdgauge.training.networks.yolo_config import YoloConfig
from crowdgauge.training.recipe import load_recipe

IMAGE_SIZE = 96
TINY_YOLO = YoloConfig(
    finds=("head", "body"),
    stem_width=8,
    widths=(16, 24, 32, 32),
    depths=(1, 1, 1, 1),
    ghost_expansion=1,
    neck_widths=(24, 24, 24),
    anchors=(((16, 36),), ((32, 64),), ((96, 96),)),
)


def write_toy_dataset(directory, image_count=12):
    """Write a YOLO dataset with one to three people per image: a light head on a blue body."""
    rng = np.random.default_rng(0)
    for name in ("images", "labels"):
        (directory / name).mkdir(parents=True)
    (directory / "classes.txt").write_text("head\nperson\n")
    for image_index in range(image_count):
        pixels, rows = rng.integers(40, 90, (IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8), []
        for column in rng.permutation(3)[: 1 + image_index % 3]:
            x, top = int(16 + 32 * column + rng.integers(-5, 5)), int(rng.integers(4, 46))
            cv2.rectangle(pixels, (x - 8, top + 10), (x + 7, top + 43), (220, 90, 30), -1)
            cv2.circle(pixels, (x, top + 5), 5, (190, 210, 250), -1)
            for kind, box in enumerate(((x, top + 5, 10, 10), (x, top + 22, 16, 44))):
                rows.append(" ".join(map(str, (kind, *np.divide(box, IMAGE_SIZE)))))
        cv2.imwrite(str(directory / "images" / f"{image_index}.png"), pixels)
        (directory / "labels" / f"{image_index}.txt").write_text("\n".join(rows))


def write_toy_recipe(path, **schedule):
    recipe = {
        "yolo": asdict(TINY_YOLO),
        "side": IMAGE_SIZE,
        "augmentation": {
            "crop": IMAGE_SIZE,
            "sides": [88, 104],
            "turn": 0,
            "occlude": 0,
            "colour": 0.2,
        },
        "schedule": {"steps": 6, "batch": 4, "rate": 0.01} | schedule,
        "sets": [{"id": "toys", "format": "yolo"}],
    }
    path.write_text(json.dumps(recipe))
    return path


def load_toy_training(data_directory, **schedule):
    recipe = load_recipe(write_toy_recipe(data_directory / "toy.yaml", **schedule))
    return recipe, load_datasets(recipe.sets, data_directory, data_directory.parent / "cache")


def have_equal_weights(first_path, second_path):
    first_weights, second_weights = (
        load_checkpoint(path)[1].state_dict() for path in (first_path, second_path)
    )
    return all(torch.equal(first_weights[name], second_weights[name]) for name in first_weights)


def interrupt_at_step_4(report):
    if report.step_count == 4:
        raise KeyboardInterrupt

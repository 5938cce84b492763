from random import Random

import cv2
import numpy as np
import pytest

from crowdgauge.training.data.augmentation import CropAugmenter
from crowdgauge.training.data.cache import encode_pixels
from crowdgauge.training.data.dataset import Sample
from crowdgauge.training.labels.ground_truth import Labels
from crowdgauge.training.labels.targets import BOX, HEAD, KIND, build_targets
from crowdgauge.training.recipe import Augmentation, DatasetConfig


@pytest.mark.parametrize("stretch_to_square", [False, True])
@pytest.mark.parametrize("is_overhead", [False, True])
def test_boxes_stay_aligned_under_geometric_transforms(stretch_to_square, is_overhead):
    pixels = np.zeros((300, 400, 3), np.uint8)
    centers = np.array([(x, y) for x in range(40, 400, 80) for y in range(50, 300, 100)])
    for center in centers:
        cv2.circle(pixels, center.tolist(), 12, (255, 0, 0), -1)
    labels = Labels(heads=np.float32(np.hstack((centers - 12, centers + 13))))
    sample = Sample(
        encode_pixels("", pixels, labels), build_targets(labels, None, (400, 300), False), pixels
    )
    dataset_config = DatasetConfig(id="discs", format="points", overhead=is_overhead)
    config = Augmentation(crop=192, sides=(160, 600), mosaic=0, occlude=0, degrade=0)
    augmenter, checked_count = CropAugmenter(config, Random(0), stretch_to_square), 0
    for _ in range(40):
        canvas = np.empty((192, 192, 3), np.uint8)
        targets = augmenter.render_crop(canvas, lambda: (dataset_config, sample))
        red_mask = np.uint8(canvas[..., 0].astype(int) - canvas[..., 1] > 127)
        stats = cv2.connectedComponentsWithStats(red_mask)[2][1:]
        discs = np.hstack((stats[:, :2], stats[:, :2] + stats[:, 2:4]))
        for box in targets[targets[:, KIND] == HEAD, BOX]:
            if box.min() > 0 and box.max() < 192:
                assert abs(discs - box).max(1).min() < 1.6
                checked_count += 1
    assert checked_count > 100


def test_mosaic_with_mixup_samples_eight_images():
    pixels, sampled = np.zeros((64, 64, 3), np.uint8), []
    sample = Sample(
        encode_pixels("", pixels, Labels()), build_targets(Labels(), None, (64, 64), False)
    )

    def draw_sample():
        sampled.append(sample)
        return DatasetConfig(id="black", format="unlabelled"), sample

    CropAugmenter(Augmentation(crop=64, mosaic=1, mixup=1), Random(0), False).render_crop(
        pixels, draw_sample
    )
    assert len(sampled) == 8

import math

import numpy as np
import pytest

from crowdgauge.training.fixed_camera.compositing import Compositor
from crowdgauge.training.fixed_camera.mannequins import render_mannequin
from crowdgauge.training.fixed_camera.samples import BODY, BOX, KIND, decode_image
from crowdgauge.training.fixed_camera.sprites import blend_layer, load_cutout, warp_sprite


def test_warped_sprite_boxes_enclose_its_pixels(cutout):
    quarter_turn = np.array([[0, -0.5], [0.5, 0]])
    layer = warp_sprite(load_cutout(cutout), quarter_turn, np.array([20, 50]), (100, 100))
    image = np.zeros((100, 100, 3), np.float32)
    blend_layer(image, layer)
    rows, columns = np.nonzero(image[..., 0] > 128)
    expected = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert layer.body_box == pytest.approx(expected, abs=1.5)
    assert layer.head_box[2] == pytest.approx(layer.body_box[2], abs=1)


def test_sprite_outside_frame_has_no_layer(cutout):
    assert warp_sprite(load_cutout(cutout), np.eye(2), np.array([500, 50]), (100, 100)) is None


def test_mannequin_is_foreshortened_from_above():
    level, overhead = (
        render_mannequin(np.random.default_rng(0), elevation, 0) for elevation in (0, math.pi / 2)
    )
    assert len(overhead.pixels) < 0.65 * len(level.pixels)
    assert level.head_box[1] < 4


def test_composited_people_differ_from_background(empty_sample, cutout):
    compositor = Compositor([empty_sample], [cutout], np.random.default_rng(0))
    inside, overall = [], []
    for sample in (compositor.create_sample(str(index)) for index in range(5)):
        frame, background = map(decode_image, (sample.image, *sample.backgrounds))
        difference = np.abs(frame.astype(int) - background).sum(2)
        boxes = sample.targets[sample.targets[:, KIND] == BODY, BOX].astype(int)
        inside += [difference[y1:y2, x1:x2].mean() for x1, y1, x2, y2 in boxes]
        overall.append(np.median(difference))
    assert len(inside) > 10
    assert np.median(inside) > 15 + np.median(overall)


def test_compositor_requires_scenes(cutout):
    with pytest.raises(ValueError, match="on 0 scenes"):
        Compositor([], [cutout], np.random.default_rng(0))

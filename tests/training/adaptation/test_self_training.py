import numpy as np
import pytest

from crowdgauge.training.adaptation import self_training
from crowdgauge.training.adaptation.footage import resize_clip, sample_footage
from crowdgauge.training.fixed_camera.clips import get_frame_index
from crowdgauge.training.fixed_camera.samples import (
    BODY,
    BOX,
    HEAD,
    IGNORE_HEADS,
    KIND,
    decode_image,
)
from tests.support.footage import write_video

WIDTH, HEIGHT = 192, 128
POSTER_LEFT = 170


def draw_frame(*corners):
    """Return a gray scene with a white poster, and a white person at each (left, top)."""
    pixels = np.full((HEIGHT, WIDTH, 3), 60, np.uint8)
    for left, top in ((POSTER_LEFT, 90), *corners):
        pixels[top : top + 30, left : left + 12] = 255
    return pixels


def create_detection(left, top):
    return [left + 2, top, left + 10, top + 8, left, top, left + 12, top + 30, 0.9, 1]


@pytest.fixture(scope="module")
def labelled_clip(tmp_path_factory):
    """The teacher detects the upper walker and the poster, and misses the lower walker."""
    path = tmp_path_factory.mktemp("clip") / "walk.mp4"
    write_video(
        path, [draw_frame((10 + 7 * index, 20), (10 + 7 * index, 80)) for index in range(20)], 5
    )
    (clip,) = sample_footage(path, 0, 100, [])
    detections = [
        np.float32([create_detection(10 + 7 * index, 20), create_detection(POSTER_LEFT, 90)])
        for index in range(20)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(self_training, "infer_views", lambda *_: None)
        patch.setattr(self_training, "fuse_clip", lambda *_: detections)
        return self_training.pseudo_label_clip(None, clip, np.random.default_rng(0))


def get_centers(sample, kind):
    boxes = sample.targets[sample.targets[:, KIND] == kind, BOX]
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def test_static_detection_and_missed_person_are_ignored(labelled_clip):
    sample = labelled_clip.samples[10]
    assert get_centers(sample, HEAD).tolist() == [[86, 24]]
    np.testing.assert_allclose(get_centers(sample, IGNORE_HEADS), [[176, 94], [86, 95]], atol=2)


def test_composite_targets_are_on_pasted_people(labelled_clip):
    composites = list(self_training.create_composites(labelled_clip, np.random.default_rng(0)))
    assert len(composites) == len(labelled_clip.cutouts) == 20
    contrasts = [
        abs(int(decode_image(sample.image)[y, x, 0]) - 60)
        for sample in composites
        for x, y in get_centers(sample, BODY).astype(int)
    ]
    assert len(contrasts) > 2 * len(composites)
    assert min(contrasts) > 5 and np.median(contrasts) > 150


def test_sampling_prefers_activity_and_applies_rotation(tmp_path):
    frames = [draw_frame()] * 100 + [draw_frame((7 * index, 20)) for index in range(20)]
    write_video(path := tmp_path / "quiet.mp4", frames, 5)
    (clip,) = sample_footage(path, 90, 30, [])
    assert len(clip) == 30
    assert {*range(100, 120)} < set(map(get_frame_index, clip))
    sample = resize_clip(clip, 96)[-1]
    assert sample.size == (64, 96)
    median, _ = map(decode_image, sample.backgrounds)
    assert median.shape == (96, 64, 3)
    assert (median > 200).mean() == pytest.approx(12 * 30 / (WIDTH * HEIGHT), rel=0.3)

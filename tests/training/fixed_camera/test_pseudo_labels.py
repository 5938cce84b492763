import numpy as np
import pytest

from crowdgauge.training.fixed_camera.label_fusion import (
    POSITIVE_SCORE,
    SCORE,
    convert_to_targets,
    merge_views,
    smooth_scores,
)
from crowdgauge.training.fixed_camera.pseudo_labels import (
    ViewOutput,
    fuse_clip,
    read_pseudo_labels,
    write_pseudo_labels,
)
from crowdgauge.training.fixed_camera.samples import BODY, HEAD, IGNORE_BODIES, IGNORE_HEADS, KIND


def create_detections(*people):
    """Each person is (x, score)."""
    rows = [(x, 0, x + 10, 10, x - 5, 0, x + 15, 60, score, 1) for x, score in people]
    return np.float32(rows).reshape(-1, 10)


def test_merged_score_is_mean_of_best_two_views():
    views = [[(0, 0.8)], [(1, 0.6), (100, 0.9)], [(0, 0.1)]]
    merged = merge_views([create_detections(*view) for view in views])
    assert merged[:, SCORE] == pytest.approx([0.7, 0.45])


def test_weak_detection_is_positive_only_if_it_moves():
    frames = {index: create_detections((index * 8, 0.35), (300, 0.35)) for index in range(10)}
    moving, static = smooth_scores(frames)[5][:, SCORE]
    assert static < POSITIVE_SCORE < moving


def test_gap_in_track_is_interpolated_as_ignore_region():
    frames = {index: create_detections((index * 8, 0.9)) for index in range(10)}
    frames[4] = create_detections()
    interpolated = smooth_scores(frames)[4]
    assert interpolated[:, 0].tolist() == [32]
    assert convert_to_targets(interpolated)[:, KIND].tolist() == [IGNORE_HEADS, IGNORE_BODIES]


def test_detection_in_one_frame_is_not_positive():
    frames = {index: create_detections() for index in range(10)} | {5: create_detections((0, 0.7))}
    assert not np.isin(convert_to_targets(smooth_scores(frames)[5])[:, KIND], (HEAD, BODY)).any()


def test_mirrored_view_is_mapped_to_frame_coordinates():
    head = np.float32([[0.99, 0, 20, 20, 40, 40, 10, 20, 50, 140]]).T
    mirrored = np.float32([[0.99, 0, 160, 20, 180, 40, 150, 20, 190, 140]]).T
    views = [ViewOutput(head, (200, 200), False), ViewOutput(mirrored, (200, 200), True)]
    (detections,) = fuse_clip([0], (100, 100), [views])
    np.testing.assert_allclose(detections[:, :8], [[10, 10, 20, 20, 5, 10, 25, 70]], atol=1e-3)


def test_pseudo_label_file_round_trip(tmp_path):
    labels = {"a/0": create_detections((10.5, 0.42), (600, 1)), "a/1": create_detections()}
    write_pseudo_labels(tmp_path / "labels.npz", labels)
    restored = read_pseudo_labels(tmp_path / "labels.npz")
    assert restored.keys() == labels.keys()
    for name, detections in labels.items():
        np.testing.assert_allclose(restored[name], detections, atol=1e-6)

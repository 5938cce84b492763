import numpy as np
import pytest

from crowdgauge.training.labels.ground_truth import Labels
from crowdgauge.training.labels.pseudo_labels import (
    PseudoLabels,
    read_pseudo_labels,
    write_pseudo_labels,
)
from crowdgauge.training.labels.targets import (
    BODY,
    BOX,
    HARD_NEGATIVE,
    HEAD,
    IGNORE_BODIES,
    IGNORE_HEADS,
    KIND,
    PARTNER,
    SIZE_KNOWN,
    build_targets,
)

HEAD_BOX, BODY_BOX = [45, 10, 55, 20], [38, 10, 62, 75]
OTHER_BODY_BOX = [70, 20, 90, 80]


def make_pseudo_labels(heads, bodies):
    def make_rows(scored_boxes):
        return np.float32([[*np.divide(box, 100), score] for box, score in scored_boxes]).reshape(
            -1, 5
        )

    return PseudoLabels(None if heads is None else make_rows(heads), make_rows(bodies))


def build_targets_by_kind(labels, pseudo_labels=None):
    targets = build_targets(labels, pseudo_labels, (100, 100), is_overhead=False)
    return {kind: targets[targets[:, KIND] == kind] for kind in range(-1, 4)}


def test_labelled_head_and_body_are_paired():
    targets = build_targets_by_kind(
        Labels(np.float32([HEAD_BOX]), np.float32([OTHER_BODY_BOX, BODY_BOX]))
    )
    assert targets[HEAD][0, PARTNER].tolist() == BODY_BOX
    assert targets[BODY][1, PARTNER].tolist() == HEAD_BOX
    assert np.isnan(targets[BODY][0, PARTNER]).all()


def test_occluded_body_is_not_used_as_full_body_target():
    targets = build_targets_by_kind(Labels(np.float32([HEAD_BOX]), np.float32([[38, 10, 62, 35]])))
    assert targets[BODY][0, PARTNER].tolist() == HEAD_BOX
    assert np.isnan(targets[HEAD][0, PARTNER]).all()


def test_pseudo_body_is_kept_only_under_labelled_head():
    targets = build_targets_by_kind(
        Labels(np.float32([HEAD_BOX])),
        make_pseudo_labels(None, [(BODY_BOX, 0.6), (OTHER_BODY_BOX, 0.9)]),
    )
    assert targets[BODY][:, BOX] == pytest.approx(np.float32([BODY_BOX]))
    assert len(targets[IGNORE_BODIES]) == 1


def test_unmatched_head_creates_body_ignore_region():
    targets = build_targets_by_kind(Labels(np.float32([HEAD_BOX])), make_pseudo_labels(None, []))
    ((x1, y1, x2, y2),) = targets[IGNORE_BODIES][:, BOX]
    assert x1 < 50 < x2
    assert y1 < 42 < y2


def test_head_point_takes_pseudo_label_size_and_keeps_center():
    point = Labels(np.float32([[52, 16, 52, 16]]))
    assert not build_targets_by_kind(point)[HEAD][0, SIZE_KNOWN]
    (head,) = build_targets_by_kind(point, make_pseudo_labels([(HEAD_BOX, 0.9)], []))[HEAD]
    assert head[SIZE_KNOWN]
    assert head[BOX] == pytest.approx([47, 11, 57, 21])


def test_low_score_pseudo_label_becomes_ignore_region():
    targets = build_targets_by_kind(
        Labels(), make_pseudo_labels([(HEAD_BOX, 0.9), ([5, 5, 15, 15], 0.3)], [(BODY_BOX, 0.8)])
    )
    assert (len(targets[HEAD]), len(targets[BODY]), len(targets[IGNORE_HEADS])) == (1, 1, 1)


def test_pseudo_head_in_image_without_bodies_is_hard_negative():
    targets = build_targets_by_kind(Labels(), make_pseudo_labels([(HEAD_BOX, 0.9)], []))
    assert [kind for kind, rows in targets.items() if len(rows)] == [HARD_NEGATIVE]


def test_pseudo_labels_round_trip_through_file(tmp_path):
    expected = {
        "é/a.jpg": make_pseudo_labels(None, [(BODY_BOX, 0.5)]),
        "b.jpg": make_pseudo_labels([(HEAD_BOX, 0.25)], []),
    }
    write_pseudo_labels(tmp_path / "set.npz", expected)
    first, second = (read_pseudo_labels(tmp_path / "set.npz")[name] for name in expected)
    assert first.heads is None
    assert first.bodies == pytest.approx(expected["é/a.jpg"].bodies, abs=1e-3)
    assert second.heads == pytest.approx(expected["b.jpg"].heads, abs=1e-3)
    assert second.bodies.shape == (0, 5)

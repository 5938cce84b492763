"""Training samples from unlabelled footage: pseudo-labelled frames, and composites of its people.

A model that learns its own detections also learns its own errors. So the pseudo-labels assert only
what the background confirms, and the composites add the cases that the model gets wrong, groups
and low contrast, with exact targets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from crowdgauge.training.adaptation.footage import Clip
from crowdgauge.training.fixed_camera.compositing import draw_people
from crowdgauge.training.fixed_camera.label_fusion import (
    BODY_BOX,
    HAS_BODY,
    HEAD_BOX,
    IGNORE_SCORE,
    POSITIVE_SCORE,
    SCORE,
    convert_to_targets,
)
from crowdgauge.training.fixed_camera.pseudo_labels import (
    Teacher,
    fuse_clip,
    infer_views,
    list_frame_indices,
)
from crowdgauge.training.fixed_camera.samples import (
    BODY,
    BOX,
    IGNORE_BODIES,
    IGNORE_HEADS,
    KIND,
    Floats,
    Image,
    Sample,
    create_targets,
    decode_image,
    encode_image,
)
from crowdgauge.training.fixed_camera.sprites import Layer
from crowdgauge.vision.background import compute_difference
from crowdgauge.vision.boxes import compute_areas, compute_intersection_areas

FOREGROUND_LEVEL = 27
"""Below the live pipeline's level, so that a dark person on a dark floor is foreground."""
MIN_FOREGROUND_RATIO = 0.15
"""With less of its body box in the foreground, a detection may be a poster or a seated person."""
MIN_BLOB_AREA_RATIO, MAX_BLOB_AREA_RATIO = 0.1, 4.0
"""Foreground of this size, relative to the median body box, may be people that were missed."""
MIN_CUTOUT_SCORE = 0.7
MAX_CUTOUT_OVERLAP = 0.05
MAX_CUTOUT_COUNT = 300
NEIGHBOR_COUNT = 24
"""A person is drawn from this many that were seen nearest, who have the right size and lean."""
GROUP_SIZES = (1, 1, 2, 2, 3, 4)
MAX_GROUP_COUNT = 4
MAX_PASTED_OVERLAP = 0.3
"""Of the smaller body box. Piles of people would teach the model to report duplicates."""
DIMMED_PROBABILITY = 0.25


class LabelledClip(NamedTuple):
    """Samples with targets, and the people in them who can be cut out."""

    samples: Clip
    cutouts: list[Layer]


def pseudo_label_clip(teacher: Teacher, clip: Clip, rng: Generator) -> LabelledClip:
    """Label `clip` with the teacher's detections, fused across scales and over time."""
    all_detections = fuse_clip(list_frame_indices(clip), clip[0].size, infer_views(teacher, clip))
    stacked = np.vstack(all_detections)
    body_areas = compute_areas(stacked[stacked[:, SCORE] >= POSITIVE_SCORE, BODY_BOX])
    body_area = float(np.median(body_areas)) if len(body_areas) else 0.0
    isolated_count = sum(int(_find_isolated(detections).sum()) for detections in all_detections)
    keep_probability = MAX_CUTOUT_COUNT / max(1, isolated_count)
    median, samples, cutouts = decode_image(clip[0].backgrounds[0]), [], list[Layer]()
    for sample, detections in zip(clip, all_detections, strict=True):
        image = decode_image(sample.image)
        foreground = _compute_foreground(image, median)
        is_static = [foreground[_get_region(box)].sum() for box in detections[:, BODY_BOX]] < (
            MIN_FOREGROUND_RATIO * compute_areas(detections[:, BODY_BOX].clip(0, sample.size * 2))
        )
        detections[is_static, SCORE] = IGNORE_SCORE
        blobs = _find_undetected_blobs(foreground, detections, body_area)
        ignored = (create_targets(kind, blobs) for kind in (IGNORE_HEADS, IGNORE_BODIES))
        samples.append(
            replace(sample, targets=np.vstack((convert_to_targets(detections), *ignored)))
        )
        is_kept = _find_isolated(detections) & (rng.random(len(detections)) < keep_probability)
        cutouts += filter(None, (_cut_out(image, foreground, row) for row in detections[is_kept]))
    return LabelledClip(samples, cutouts)


def create_composites(clip: LabelledClip, rng: Generator) -> Iterator[Sample]:
    """Yield each sample with more of the clip's people pasted in, unless it has no cutouts."""
    if not clip.cutouts:
        return
    centers = np.array([_get_center(layer.body_box) for layer in clip.cutouts])
    for sample in clip.samples:
        frame, background = (
            decode_image(image).astype(np.float32)
            for image in (sample.image, sample.backgrounds[0])
        )
        bodies, layers = sample.targets[sample.targets[:, KIND] == BODY, BOX], []
        for _ in range(rng.integers(MAX_GROUP_COUNT) + 1):
            for layer in _place_group(clip.cutouts, centers, frame.shape, rng):
                if not _overlaps_body(layer.body_box[None], bodies):
                    bodies = np.vstack((bodies, layer.body_box))
                    layers.append(layer)
        layers.sort(key=lambda layer: layer.body_box[3])
        targets = draw_people(rng, frame, background, layers, sample.targets.copy())
        image, median = (
            encode_image(each.clip(0, 255).astype(np.uint8)) for each in (frame, background)
        )
        yield Sample(f"composite/{sample.name}", sample.size, image, targets, (median,))


def _compute_foreground(image: Image, median: Image) -> Image:
    """Return a (height, width) mask of 0 and 1."""
    difference = compute_difference(
        *(cast(Image, cv2.blur(each, (3, 3))) for each in (image, median))
    )
    mask = (difference > FOREGROUND_LEVEL).astype(np.uint8)
    return cast(Image, cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)))


def _find_undetected_blobs(foreground: Image, detections: Floats, body_area: float) -> Floats:
    """Return the boxes of the person-sized foreground blobs that touch no confident detection."""
    statistics = cv2.connectedComponentsWithStats(foreground)[2][1:].astype(np.float32)
    boxes = np.hstack((statistics[:, :2], statistics[:, :2] + statistics[:, 2:4]))
    areas = statistics[:, cv2.CC_STAT_AREA]
    boxes = boxes[
        (areas > MIN_BLOB_AREA_RATIO * body_area) & (areas < MAX_BLOB_AREA_RATIO * body_area)
    ]
    bodies = detections[detections[:, SCORE] >= POSITIVE_SCORE, BODY_BOX]
    return np.asarray(boxes[~compute_intersection_areas(boxes, bodies).any(1)])


def _find_isolated(detections: Floats) -> NDArray[np.bool_]:
    """Return a mask of the confident detections with a body that overlaps no other detection."""
    bodies = detections[:, BODY_BOX]
    overlaps = compute_intersection_areas(bodies, bodies).sum(1) - compute_areas(bodies)
    is_confident = (detections[:, SCORE] >= MIN_CUTOUT_SCORE) & (detections[:, HAS_BODY] >= 0.5)
    return np.asarray(is_confident & (overlaps <= MAX_CUTOUT_OVERLAP * compute_areas(bodies)))


def _cut_out(image: Image, foreground: Image, detection: Floats) -> Layer | None:
    """Return the foreground around a detection, or None if the frame's border truncates it."""
    head, body = detection[HEAD_BOX], detection[BODY_BOX]
    box = np.concatenate((np.minimum(head, body)[:2] - 2, np.maximum(head, body)[2:] + 2))
    if (box[:2] < 0).any() or (box[2:] > np.subtract(foreground.shape[::-1], 1)).any():
        return None
    region = _get_region(box)
    mask = foreground[region].astype(np.float32)
    # A head that has the background's color is still opaque.
    center = _get_center(head) - (region[1].start, region[0].start)
    cv2.ellipse(
        mask, (center.tolist(), ((head[2:] - head[:2]) * 0.8).tolist(), 0), (1,), cv2.FILLED
    )
    alpha = cv2.GaussianBlur(mask, (3, 3), 0, borderType=cv2.BORDER_CONSTANT)[..., None]
    return Layer(np.dstack((image[region] * alpha, alpha)).astype(np.float32), region, head, body)


def _place_group(
    cutouts: Sequence[Layer], centers: Floats, frame_shape: tuple[int, ...], rng: Generator
) -> Iterator[Layer]:
    """Yield people side by side, near a position at which somebody was seen."""
    body = cutouts[int(rng.integers(len(cutouts)))].body_box
    body_size = body[2:] - body[:2]
    position = _get_center(body) + rng.normal(0, body_size.max(), 2)
    angle = rng.uniform(0, 2 * np.pi)
    for _ in range(rng.choice(GROUP_SIZES)):
        neighbors = np.hypot(*(centers - position).T).argsort()[:NEIGHBOR_COUNT]
        if layer := _move_layer(cutouts[rng.choice(neighbors)], position, frame_shape):
            if rng.random() < DIMMED_PROBABILITY:
                gains = np.array([*[rng.uniform(0.3, 0.8)] * 3, 1], np.float32)
                layer = layer._replace(pixels=layer.pixels * gains)
            yield layer
        angle += rng.normal(0, 0.6)
        spacing = body_size.min() * rng.uniform(0.7, 1.3)
        position = position + spacing * np.array((np.cos(angle), np.sin(angle)))


def _overlaps_body(box: Floats, bodies: Floats) -> bool:
    min_areas = np.minimum(compute_areas(box), compute_areas(bodies))
    return bool((compute_intersection_areas(box, bodies) > MAX_PASTED_OVERLAP * min_areas).any())


def _move_layer(
    layer: Layer, center: NDArray[np.floating], frame_shape: tuple[int, ...]
) -> Layer | None:
    """Return `layer` with its body at `center`, or None if it would leave the frame."""
    x, y = (center - _get_center(layer.body_box)).round().astype(int).tolist()
    rows, columns = (
        slice(span.start + shift, span.stop + shift)
        for span, shift in zip(layer.region, (y, x), strict=True)
    )
    if (
        min(rows.start, columns.start, frame_shape[0] - rows.stop, frame_shape[1] - columns.stop)
        < 0
    ):
        return None
    offset = np.array((x, y, x, y), np.float32)
    return Layer(layer.pixels, (rows, columns), layer.head_box + offset, layer.body_box + offset)


def _get_center(box: Floats) -> Floats:
    return (box[:2] + box[2:]) / 2


def _get_region(box: Floats) -> tuple[slice, slice]:
    left, top, right, bottom = box.round().clip(0).astype(int).tolist()
    return slice(top, bottom), slice(left, right)

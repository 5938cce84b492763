"""Composite samples: people with shadows on a scene, with that scene as the background."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from crowdgauge.training.fixed_camera import distractors
from crowdgauge.training.fixed_camera.mannequins import PIXELS_PER_METRE, render_mannequin
from crowdgauge.training.fixed_camera.samples import (
    BODY,
    BOX,
    HEAD,
    IGNORE_HEADS,
    KIND,
    Floats,
    Sample,
    create_targets,
    decode_image,
    encode_image,
)
from crowdgauge.training.fixed_camera.sprites import Layer, blend_layer, load_cutout, warp_sprite

SIZE = WIDTH, HEIGHT = 512, 384
PERSON_HEIGHT_METRES = 1.7
MAX_CUTOUT_ELEVATION = math.radians(55)
MAX_OCCLUDED_RATIO = 0.7
MIN_CONTRAST = 4.5
"""A person whose mean absolute difference from the scene is lower is ignored."""


class View(NamedTuple):
    """The geometry and lighting that the people of one composite share.

    Attributes:
        elevation: The camera's angle above the horizon, in radians.
        perspective: How strongly people lean away from the centre and grow towards the bottom.
        roll: The camera's rotation about its axis, in radians.
        shadow: The (x, y) of the shadow of a head from its feet, in person heights.
        contrast: 1 leaves people as they are; lower values blend them into the scene's colour.
    """

    elevation: float
    pixels_per_metre: float
    perspective: float
    roll: float
    shadow: NDArray[np.float64]
    contrast: float


class Compositor:
    """Draws `cutouts` and mannequins on `scenes`. People already in a scene keep their targets."""

    def __init__(self, scenes: Sequence[Sample], cutouts: Sequence[Sample], rng: Generator) -> None:
        if not scenes or not cutouts:
            raise ValueError(f"cannot composite {len(cutouts)} cutouts on {len(scenes)} scenes")
        self._scenes, self._cutouts, self._rng = scenes, cutouts, rng

    def create_sample(self, name: str) -> Sample:
        rng, view = self._rng, self._sample_view()
        frame, background, scene_targets = self._crop_scene()
        if not len(scene_targets) and rng.random() < 0.4:
            gain = self._sample_dark_regions()
            frame, background = frame * gain, background * gain
        self._add_distractors(frame, background, view, can_occlude=not len(scene_targets))
        group_count = 0 if rng.random() < 0.12 else int(np.exp(rng.uniform(0.7, 3)))
        people = list(self._place_people(frame, view, group_count))
        shadows = self._cast_shadows(view, [position for position, _ in people])
        frame *= shadows[..., None]
        targets = draw_people(rng, frame, background, [layer for _, layer in people], scene_targets)
        if rng.random() < 0.25:
            # People who have left since the background absorbed them.
            for _, layer in self._place_people(background, view, int(rng.integers(1, 4))):
                blend_layer(background, layer._replace(pixels=layer.pixels * rng.uniform(0.3, 1)))
        if rng.random() < 0.15:
            distractors.add_precipitation(rng, frame)
        sigma = rng.uniform(0.3, 0.9)
        frame_bytes, background_bytes = (
            encode_image(
                cv2.GaussianBlur(image, (5, 5), sigma).clip(0, 255).astype(np.uint8),
                ".jpg",
                quality,
            )
            for image, quality in ((frame, int(rng.integers(45, 95))), (background, 92))
        )
        return Sample(name, SIZE, frame_bytes, targets, (background_bytes,))

    def _sample_view(self) -> View:
        rng = self._rng
        elevation = math.radians(rng.uniform(10, 50) if rng.random() < 0.4 else rng.uniform(45, 88))
        max_scale = 120 if rng.random() < 0.25 else 50
        return View(
            elevation,
            math.exp(rng.uniform(math.log(11 if elevation < 0.9 else 16), math.log(max_scale))),
            rng.uniform(0, 0.7),
            rng.normal(0, 0.08),
            rng.normal(0, 0.6, 2) * (1, max(0.4, math.sin(elevation))),
            rng.uniform(0.15, 0.6) if rng.random() < 0.25 else 1,
        )

    def _crop_scene(self) -> tuple[Floats, Floats, Floats]:
        rng = self._rng
        scene = self._scenes[int(rng.integers(len(self._scenes)))]
        targets = scene.targets[scene.targets[:, KIND] >= HEAD]
        max_zoom = 1.2 if scene.backgrounds else 2.2
        scale = max(WIDTH / scene.size[0], HEIGHT / scene.size[1]) * rng.uniform(1, max_zoom)
        offset = (SIZE - np.multiply(scene.size, scale)) * rng.uniform((0, 0.3), 1)
        matrix = np.column_stack((np.eye(2) * scale, offset + scale / 2 - 0.5))
        frame, background = (
            cv2.warpAffine(decode_image(image), matrix, SIZE, borderMode=cv2.BORDER_REFLECT)
            for image in (scene.image, (*scene.backgrounds, scene.image)[0])
        )
        targets[:, BOX.start :] = targets[:, BOX.start :] * scale + np.tile(offset, 4)
        return frame.astype(np.float32), background.astype(np.float32), targets

    def _sample_dark_regions(self) -> Floats:
        noise = distractors.create_smooth_noise(self._rng, (HEIGHT, WIDTH), 200)
        mask = (noise * self._rng.uniform(2, 30) + 1).clip(0, 1)
        return np.asarray(1 - mask[..., None] * self._rng.uniform(0.5, 0.88), np.float32)

    def _add_distractors(
        self, frame: Floats, background: Floats, view: View, can_occlude: bool
    ) -> None:
        rng = self._rng
        if can_occlude and rng.random() < 0.5:
            texture, _, texture_targets = self._crop_scene()
            if not len(texture_targets):
                distractors.add_objects(rng, frame, texture, view.pixels_per_metre)
                if rng.random() < 0.4:
                    background[:] = frame
        if rng.random() < 0.25:
            distractors.add_sway(rng, background)
        if rng.random() < 0.25:
            distractors.add_light_patches(rng, frame if rng.random() < 0.7 else background)

    def _place_people(
        self, scene: Floats, view: View, group_count: int
    ) -> Iterator[tuple[NDArray[np.float64], Layer]]:
        """Yield each person's foot position and layer, from the farthest to the nearest."""
        rng = self._rng
        ground_scale = view.pixels_per_metre * np.array((1, max(0.3, math.sin(view.elevation))))
        members: list[tuple[NDArray[np.float64], float]] = []
        for _ in range(group_count):
            position, heading = rng.uniform(0, (WIDTH, HEIGHT * 1.1)), rng.uniform(0, math.tau)
            for _ in range(rng.choice((1, 1, 1, 2, 2, 3, 4, 6))):
                if all(np.hypot(*(position - other) / ground_scale) > 0.5 for other, _ in members):
                    members.append((position, heading + rng.normal(0, 0.25)))
                angle = heading + rng.normal(0, 0.7)
                step = np.array((math.cos(angle), -math.sin(angle))) * rng.uniform(0.55, 1)
                position = position + step * ground_scale
        scene_color = scene[::8, ::8].mean((0, 1))
        for position, heading in sorted(members, key=lambda member: member[0][1]):
            if layer := self._render_person(view, position, heading):
                local_color = scene[layer.region].mean((0, 1))
                light = ((local_color + scene_color + 20) / 250) ** 0.6 * rng.uniform(0.7, 1.2)
                rgb, alpha = layer.pixels[..., :3], layer.pixels[..., 3:]
                rgb *= light * view.contrast
                rgb += alpha * local_color * (1 - view.contrast) * rng.uniform(0.2, 0.9)
                yield position, layer

    def _render_person(
        self, view: View, position: NDArray[np.float64], heading: float
    ) -> Layer | None:
        rng = self._rng
        from_center = (position - (WIDTH / 2, HEIGHT / 2)) / WIDTH
        cos, sin = math.cos(view.elevation), math.sin(view.elevation)
        lean = np.array((0, -cos)) + from_center * view.perspective * sin**2
        elevation = math.acos(min(math.hypot(*lean), 0.99))
        angle = math.atan2(lean[0], -lean[1]) + view.roll
        scale = view.pixels_per_metre * (1 + from_center[1] * view.perspective * 2 * cos)
        scale *= rng.uniform(0.65, 0.9) if rng.random() < 0.06 else rng.uniform(0.92, 1.08)
        if elevation < MAX_CUTOUT_ELEVATION and rng.random() < (0.9 if scale > 30 else 0.65):
            sprite = load_cutout(self._cutouts[int(rng.integers(len(self._cutouts)))])
            scale *= PERSON_HEIGHT_METRES / len(sprite.pixels)
            stretch = rng.uniform(0.95, 1.3), min(1, math.cos(elevation) + 0.1)
            if rng.random() < 0.03:
                angle += rng.choice((-1, 1)) * rng.uniform(1, 2)
        else:
            sprite = render_mannequin(rng, elevation, heading)
            stretch = 1 / PIXELS_PER_METRE, 1 / PIXELS_PER_METRE
        rotation = np.array(
            ((math.cos(angle), -math.sin(angle)), (math.sin(angle), math.cos(angle)))
        )
        return warp_sprite(sprite, rotation * stretch * scale, position, SIZE)

    def _cast_shadows(self, view: View, positions: list[NDArray[np.float64]]) -> Floats:
        """Return a gain for each pixel. A few shadows belong to people outside the frame."""
        rng = self._rng
        mask = np.zeros((HEIGHT, WIDTH), np.float32)
        normal = np.array((-view.shadow[1], view.shadow[0])) / (np.hypot(*view.shadow) + 1e-6)
        for position in (*positions, *rng.uniform(0, SIZE, (rng.integers(3), 2))):
            sprite = load_cutout(self._cutouts[int(rng.integers(len(self._cutouts)))])
            scale = view.pixels_per_metre * PERSON_HEIGHT_METRES / len(sprite.pixels)
            linear = np.column_stack((normal, -view.shadow)) * scale
            if layer := warp_sprite(sprite, linear, position, SIZE):
                mask[layer.region] = np.maximum(mask[layer.region], layer.pixels[..., 3])
        is_sunny = rng.random() < 0.4
        sigma = view.pixels_per_metre * (0.02 if is_sunny else 0.15)
        opacity = rng.uniform(0.3, 0.75) if is_sunny else rng.uniform(0, 0.35)
        return np.asarray(1 - cv2.GaussianBlur(mask, (0, 0), sigma) * opacity, np.float32)


def draw_people(
    rng: Generator, frame: Floats, background: Floats, layers: list[Layer], scene_targets: Floats
) -> Floats:
    """Draw `layers`, and return their targets followed by `scene_targets`."""
    contrasts = []
    for layer in layers:
        alpha = layer.pixels[..., 3:]
        difference = np.abs(layer.pixels[..., :3] - frame[layer.region] * alpha).sum()
        contrasts.append(difference / (3 * alpha.sum() + 1e-6))
        blend_layer(frame, layer)
        if contrasts[-1] > 15 and rng.random() < 0.1:
            blend_layer(background, layer)
    coverage = np.zeros(frame.shape[:2], np.float32)
    targets = []
    for layer, contrast in zip(layers[::-1], contrasts[::-1], strict=True):
        head, body = layer.head_box[None], layer.body_box[None]
        rows = np.vstack((create_targets(HEAD, head, body), create_targets(BODY, body, head)))
        if contrast < MIN_CONTRAST:
            rows[:, KIND] += IGNORE_HEADS
        targets.append(_ignore_occluded(rows, coverage))
        coverage[layer.region] = np.maximum(coverage[layer.region], layer.pixels[..., 3])
    return np.vstack((*targets, _ignore_occluded(scene_targets, coverage)))


def _ignore_occluded(targets: Floats, coverage: Floats) -> Floats:
    """Drop the targets outside the frame, and turn those under `coverage` into ignore regions."""
    height, width = coverage.shape
    is_inside = np.zeros(len(targets), np.bool_)
    for index, row in enumerate(targets):
        x1, y1, x2, y2 = (row[BOX] + (0, 0, 1, 1)).clip(0).astype(int)
        covered = coverage[y1:y2, x1:x2]
        is_inside[index] = covered.size > 0
        if not covered.size or row[KIND] > BODY:
            continue
        is_centered = 0 < x1 + x2 < 2 * width and 0 < row[BOX][1] + row[BOX][3] < 2 * height
        if covered.mean() > MAX_OCCLUDED_RATIO or not is_centered:
            row[KIND] += IGNORE_HEADS
        if row[KIND] != HEAD:
            row[BOX] = row[BOX].clip(0, (width, height) * 2)
    return targets[is_inside]

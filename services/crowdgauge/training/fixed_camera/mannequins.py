"""Procedural people for steep and straight-down views, for which no cut-outs exist.

A mannequin is a set of spheres in metres: x to its right, y forwards, z up.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from crowdgauge.training.fixed_camera.sprites import Sprite

Spheres = NDArray[np.float64]
"""(n, 7): x, y, z, radius, red, green, blue. The first row is the head."""

PIXELS_PER_METRE = 64
SKIN_COLORS = np.array(((235, 195, 170), (205, 155, 120), (150, 100, 70), (85, 55, 40)))
HAIR_COLORS = np.array(((15, 13, 13), (28, 22, 20), (70, 48, 32), (165, 130, 80), (170, 168, 165)))
HAIR_PROBABILITIES = (0.35, 0.25, 0.22, 0.1, 0.08)
SPHERES_PER_LIMB = 6


def render_mannequin(rng: Generator, elevation: float, heading: float) -> Sprite:
    """Render a random person seen from `elevation` radians above the horizon."""
    spheres = _build_spheres(rng)
    cos, sin = math.cos(heading), math.sin(heading)
    x, y = (spheres[:, :2] @ ((cos, sin), (-sin, cos))).T
    z, radii = spheres[:, 2], spheres[:, 3] * PIXELS_PER_METRE
    up = y * math.sin(elevation) + z * math.cos(elevation)
    nearness = z * math.sin(elevation) - y * math.cos(elevation)
    centers = np.column_stack((x, -up)) * PIXELS_PER_METRE
    origin = 2 - (centers - radii[:, None]).min(0)
    centers += origin
    width, height = ((centers + radii[:, None]).max(0) + 3).astype(int)

    image, depth = np.zeros((height, width, 4), np.uint8), np.zeros((height, width), np.float32)
    colors = spheres[:, 4:] * rng.normal(1, 0.06, (len(spheres), 1))
    colors *= (0.65 + 0.35 * z / z.max())[:, None]
    for index in np.argsort(nearness + spheres[:, 3]):
        center, radius = (centers[index] * 4).astype(int).tolist(), int(radii[index] * 4)
        cv2.circle(image, center, radius, (*colors[index].tolist(), 255), -1, shift=2)
        cv2.circle(depth, center, radius, (nearness[index] - nearness.min() + 0.3,), -1, shift=2)
    alpha = image[..., 3:].astype(np.float32) / 255
    shaded = image[..., :3] * _compute_shading(rng, depth)[..., None]
    head_box = np.concatenate((centers[0] - radii[0] * 1.2, centers[0] + radii[0] * 1.2))
    pixels = np.dstack((shaded.clip(0, 255), alpha)).astype(np.float32)
    return Sprite(pixels, head_box.astype(np.float32), (origin[0], origin[1]))


def _compute_shading(rng: Generator, depth: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a gain for each pixel: directional light on the depth map, and cloth folds."""
    smooth = cv2.GaussianBlur(depth, (0, 0), 2)
    light_x, light_y = rng.normal(0, 0.5, 2)
    slope = light_x * cv2.Sobel(smooth, -1, 1, 0) + light_y * cv2.Sobel(smooth, -1, 0, 1)
    folds = cv2.resize(rng.normal(0, rng.uniform(0.03, 0.2), (16, 10)), depth.shape[::-1])
    return np.asarray(1 + 0.45 * np.tanh(2 * slope) + folds, np.float32)


def _sample_clothing_color(rng: Generator) -> NDArray[np.float64]:
    level = rng.uniform(10, 55) if rng.random() < 0.55 else rng.uniform(55, 235)
    saturation = 0.6 if rng.random() < 0.3 else 0.12
    return np.asarray((level * np.exp(rng.normal(0, saturation, 3))).clip(0, 250))


def _build_limb(
    start: NDArray[np.float64], end: NDArray[np.float64], radius: float, color: NDArray[np.float64]
) -> Spheres:
    spheres = np.empty((SPHERES_PER_LIMB, 7))
    spheres[:, :3] = start + (end - start) * np.linspace(0, 1, SPHERES_PER_LIMB)[:, None]
    spheres[:, 3], spheres[:, 4:] = radius, color
    return spheres


def _swing(joint: NDArray[np.float64], length: float, angle: float) -> NDArray[np.float64]:
    """Return the end of a limb that hangs from `joint`, swung forwards by `angle` radians."""
    return np.add(joint, (0, length * math.sin(angle), -length * math.cos(angle)), dtype=np.float64)


def _build_spheres(rng: Generator) -> Spheres:
    top, trousers, shoes = (_sample_clothing_color(rng) for _ in range(3))
    skin = SKIN_COLORS[rng.integers(len(SKIN_COLORS))] * rng.uniform(0.7, 1)
    hair = rng.choice(HAIR_COLORS, p=HAIR_PROBABILITIES) * rng.uniform(0.7, 1.3)
    hair = (hair, skin, top, shoes)[rng.choice(4, p=(0.78, 0.05, 0.07, 0.1))]
    is_seated, girth = rng.random() < 0.08, rng.uniform(0.9, 1.35)
    stride = rng.uniform(-0.5, 0.5) if rng.random() < 0.8 else 0
    hip = np.array((0, 0, 0.5 if is_seated else 0.92))
    neck = hip + np.array((rng.normal(0, 0.02), rng.normal(0.04, 0.05), 0.5))
    head = neck + np.array((0, rng.normal(0.04, 0.025), 0.2))
    face = head + np.array((rng.normal(0, 0.015), 0.035, -0.045))
    parts = [np.array([(*head, rng.uniform(0.095, 0.115), *hair), (*face, 0.082, *skin)])]
    if rng.random() < 0.25:
        parts.append(_build_limb(head - (0, 0.03, 0.02), neck - (0, 0.1, 0), 0.08, hair))
    hem = hip - (0, 0, 0.3 if rng.random() < 0.25 and not is_seated else 0)
    for side in (-1, 1):
        lateral = np.array((side, 0, 0))
        parts.append(
            _build_limb(
                hem + lateral * 0.07, neck + lateral * 0.08 - (0, 0, 0.04), 0.11 * girth, top
            )
        )
        thigh_angle = math.pi / 2 if is_seated else side * stride
        knee = _swing(hip + lateral * 0.09, 0.44, thigh_angle)
        ankle = _swing(knee, 0.42, 0 if is_seated else thigh_angle - rng.uniform(0, 0.5))
        shoulder = neck + lateral * 0.17 * girth**0.5 - (0, 0, 0.02)
        elbow = _swing(shoulder, 0.29, -side * stride * 0.8) + lateral * rng.uniform(0.01, 0.07)
        hand = _swing(elbow, 0.27, -side * stride + rng.choice((0.3, 0.4, 1.5)))
        parts += [
            _build_limb(hip + lateral * 0.09, knee, 0.082, trousers),
            _build_limb(knee, ankle, 0.062, trousers),
            _build_limb(ankle, ankle + np.array((0, 0.15, -0.02)), 0.047, shoes),
            _build_limb(shoulder, elbow, 0.055 * girth, top),
            _build_limb(elbow, hand, 0.045, skin if rng.random() < 0.2 else top),
            np.array([(*hand, 0.047, *skin)]),
        ]
    if rng.random() < 0.4:
        offset = (0, -0.18, -0.15) if rng.random() < 0.6 else (rng.choice((-0.27, 0.27)), 0, -0.55)
        bag = neck + offset
        parts.append(_build_limb(bag, bag - (0, 0, 0.2), 0.12, _sample_clothing_color(rng)))
    return np.vstack(parts)

"""The mesh of a 1.75 m pedestrian: six tubes, each a stack of horizontal elliptical rings.

Body coordinates are in meters: x right, y forward, z up. A ring is (x, y, z, half width,
half depth), and each tube's rings are ordered bottom to top.
"""

import math

import numpy as np

from crowdgauge.demo.projection import FloatArray

RING_VERTEX_COUNT = 14
RING_ANGLES = (np.arange(RING_VERTEX_COUNT) + 0.5) * math.tau / RING_VERTEX_COUNT
"""Radians clockwise from the y axis, offset so that one facet faces exactly forward."""

_HEAD_MESH = np.array(
    [
        (0, 0.000, 1.470, 0.055, 0.055),  # Neck
        (0, 0.012, 1.520, 0.052, 0.060),
        (0, 0.022, 1.545, 0.064, 0.082),  # Chin
        (0, 0.020, 1.575, 0.074, 0.092),  # Mouth
        (0, 0.018, 1.590, 0.078, 0.096),
        (0, 0.015, 1.628, 0.084, 0.104),  # Eyes
        (0, 0.012, 1.655, 0.087, 0.104),
        (0, 0.008, 1.690, 0.088, 0.106),  # Hairline
        (0, 0.005, 1.728, 0.074, 0.090),
        (0, 0.000, 1.755, 0.045, 0.056),
        (0, 0.000, 1.766, 0.001, 0.001),
    ]
)
_TORSO_MESH = np.array(
    [
        (0, 0.000, 0.80, 0.150, 0.085),
        (0, -0.01, 0.91, 0.182, 0.122),  # Hips
        (0, 0.000, 1.04, 0.168, 0.115),
        (0, 0.008, 1.17, 0.172, 0.120),
        (0, 0.012, 1.31, 0.190, 0.128),  # Chest
        (0, -0.005, 1.42, 0.205, 0.098),
        (0, -0.01, 1.465, 0.140, 0.072),
        (0, 0.000, 1.500, 0.056, 0.056),
    ]
)
_LEG_RING_COUNT, _ARM_RING_COUNT = 8, 8
TUBE_RING_COUNTS = (
    len(_HEAD_MESH),
    len(_TORSO_MESH),
    _LEG_RING_COUNT,
    _LEG_RING_COUNT,
    _ARM_RING_COUNT,
    _ARM_RING_COUNT,
)
HEAD_RING_SLICE = slice(1, len(_HEAD_MESH))


def compute_pose(phase: float, stride: float, girth: float) -> FloatArray:
    """Return the (rings, 5) rings of the head, the torso, two legs and two arms.

    Args:
        phase: Radians through a gait cycle of two steps.
        stride: 0 when standing, 1 at full walking speed.
        girth: Scales the width and depth of every tube except the head.
    """
    legs = [
        _compute_leg_rings(side_sign, phase + phase_offset, stride)
        for side_sign, phase_offset in ((1, 0), (-1, math.pi))
    ]
    arms = [
        _compute_arm_rings(side_sign, phase + phase_offset, stride)
        for side_sign, phase_offset in ((1, math.pi), (-1, 0))
    ]
    rings = np.concatenate([_HEAD_MESH, _TORSO_MESH, *legs, *arms])
    rings[len(_HEAD_MESH) :, [0, 3, 4]] *= girth
    rings[:, 2] -= rings[:, 2].min()  # Keep the lower foot on the floor.
    return rings


def _compute_leg_rings(side_sign: int, phase: float, stride: float) -> FloatArray:
    thigh_radians = stride * (0.33 * math.sin(phase) + 0.1)
    shin_radians = thigh_radians - stride * (0.1 + 0.8 * max(0, math.cos(phase + 0.6)) ** 2)
    hip = np.array([side_sign * 0.088, 0, 0.92])
    knee = hip + _compute_limb_vector(side_sign * 0.005, thigh_radians, 0.43)
    ankle = knee + _compute_limb_vector(side_sign * 0.005, shin_radians, 0.40)
    return np.array(
        [
            (*(ankle - (0, -0.055, 0.09)), 0.050, 0.135),
            (*(ankle - (0, -0.050, 0.05)), 0.048, 0.125),
            (*ankle, 0.046, 0.054),
            (*(0.4 * ankle + 0.6 * knee), 0.063, 0.070),
            (*knee, 0.061, 0.066),
            (*(0.6 * knee + 0.4 * hip), 0.078, 0.086),
            (*(0.2 * knee + 0.8 * hip), 0.088, 0.098),
            (*hip, 0.084, 0.095),
        ]
    )


def _compute_arm_rings(side_sign: int, phase: float, stride: float) -> FloatArray:
    upper_arm_radians = stride * 0.3 * math.sin(phase) - 0.06
    forearm_radians = upper_arm_radians * 1.4 + 0.35
    shoulder = np.array([side_sign * 0.195, -0.005, 1.40])
    elbow = shoulder + _compute_limb_vector(side_sign * 0.045, upper_arm_radians, 0.28)
    wrist = elbow + _compute_limb_vector(0, forearm_radians, 0.25)
    return np.array(
        [
            (*(wrist + _compute_limb_vector(0, forearm_radians, 0.15)), 0.012, 0.022),
            (*(wrist + _compute_limb_vector(0, forearm_radians, 0.07)), 0.026, 0.044),
            (*wrist, 0.030, 0.034),
            (*(0.4 * wrist + 0.6 * elbow), 0.043, 0.049),
            (*elbow, 0.045, 0.049),
            (*(0.5 * elbow + 0.5 * shoulder), 0.052, 0.058),
            (*shoulder, 0.054, 0.062),
            (*(shoulder - (side_sign * 0.03, 0, -0.05)), 0.020, 0.030),
        ]
    )


def _compute_limb_vector(
    lateral_offset_m: float, forward_radians: float, length_m: float
) -> FloatArray:
    return np.array(
        [
            lateral_offset_m,
            length_m * math.sin(forward_radians),
            -length_m * math.cos(forward_radians),
        ]
    )

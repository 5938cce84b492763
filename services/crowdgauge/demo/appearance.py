"""A pedestrian's skin, hair and clothing, as one color per mesh facet."""

import numpy as np

from crowdgauge.demo.body import RING_VERTEX_COUNT, TUBE_RING_COUNTS
from crowdgauge.demo.projection import FloatArray

_SKIN_COLORS = np.array(
    [(232, 190, 166), (218, 170, 138), (190, 140, 104), (146, 100, 72), (104, 70, 52)]
)
_HAIR_COLORS = np.array([(24, 20, 20), (30, 24, 22), (58, 40, 30), (96, 66, 42), (160, 128, 84)])
_TOP_COLORS = np.array(
    [
        *[(34, 36, 42), (38, 50, 82), (92, 96, 102), (226, 226, 228), (150, 180, 214)],
        *[(160, 44, 48), (62, 92, 70), (176, 150, 112), (206, 160, 60), (52, 96, 158)],
    ]
)
_TROUSER_COLORS = np.array(
    [(28, 28, 32), (40, 52, 78), (68, 90, 122), (70, 70, 74), (140, 124, 98)]
)
_SHOE_COLORS = np.array([(22, 22, 24), (22, 22, 24), (72, 48, 34), (216, 216, 216)])

# Each facet's distance from the front, in facets. Facet i joins ring vertices i - 1 and i.
_DISTANCE_FROM_FRONT = np.minimum(
    np.arange(RING_VERTEX_COUNT), RING_VERTEX_COUNT - np.arange(RING_VERTEX_COUNT)
)


def generate_facet_colors(rng: np.random.Generator) -> FloatArray:
    """Return (bands, RING_VERTEX_COUNT, 3) RGB. A band joins adjacent rings of a tube."""

    def sample_color(palette: FloatArray) -> FloatArray:
        return np.asarray(rng.choice(palette) * rng.uniform(0.9, 1.1) + rng.uniform(-4, 4, 3))

    skin_color, hair_color, top_color, shirt_color, trouser_color, shoe_color = map(
        sample_color,
        (_SKIN_COLORS, _HAIR_COLORS, _TOP_COLORS, _TOP_COLORS, _TROUSER_COLORS, _SHOE_COLORS),
    )
    head, torso, leg, _, arm, _ = (
        np.empty((ring_count - 1, RING_VERTEX_COUNT, 3)) for ring_count in TUBE_RING_COUNTS
    )

    head[:] = skin_color
    head[0] *= 0.75
    head[3, 0] = skin_color * (0.8, 0.58, 0.58)
    head[5, _DISTANCE_FROM_FRONT == 1] = skin_color * 0.42
    head[7:] = hair_color
    head[6, _DISTANCE_FROM_FRONT >= 2] = hair_color
    head[5, _DISTANCE_FROM_FRONT >= 4] = hair_color
    head[3:, _DISTANCE_FROM_FRONT >= 5] = hair_color

    torso[:] = top_color
    torso[: rng.integers(0, 3)] = trouser_color
    if rng.random() < 0.5:  # An open jacket
        torso[2:, 0] = shirt_color
    if rng.random() < 0.25:  # A rucksack
        torso[2:5, _DISTANCE_FROM_FRONT >= 6] = sample_color(_TROUSER_COLORS)
    if rng.random() < 0.4:  # Long hair
        head[:, _DISTANCE_FROM_FRONT >= 3] = hair_color
        torso[5:, _DISTANCE_FROM_FRONT >= 6] = hair_color

    leg[:] = trouser_color
    leg[:2] = shoe_color
    arm[:] = top_color * 0.92
    arm[: rng.choice([2, 2, 2, 5])] = skin_color

    facet_colors = np.concatenate([head, torso, leg, leg, arm, arm])
    shading_noise = rng.normal(1, 0.06, (len(facet_colors), RING_VERTEX_COUNT, 1))
    return np.asarray(facet_colors * shading_noise)

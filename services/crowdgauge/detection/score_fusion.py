"""Fuses a person's head score, body score and the scene's crowd size into one score.

The constants were fitted on the validation scenes that the model card lists.
"""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]

BODY_WEIGHT = 0.2
"""False heads, such as door knobs and lamps, seldom have a matching body."""
MAX_BODY_SCORE = 0.75
"""A body's score predicts the IoU of its box with the ground truth, so it saturates below 1."""
UNMATCHED_BODY_WEIGHT = 0.6
"""Almost every true body has a visible head, so a body without one needs a higher score."""
MIN_CLOSE_BODY_HEIGHT = 0.3
"""A body taller than this ratio of the frame counts even if the top edge truncates its head."""
REFERENCE_CROWD_SIZE = 15.0
CROWD_PRIOR_EXPONENT = 0.25
"""An ambiguous candidate is more probably a person in a crowd than in an empty room. Its odds
are proportional to the number of people raised to this power."""


def fuse_scores(
    head_scores: FloatArray, body_scores: FloatArray, heads: FloatArray, bodies: FloatArray
) -> FloatArray:
    """Return each person's score, (n,), from 0 to 1.

    Args:
        head_scores: (n,), 0 where no head was detected. `body_scores` is analogous.
        heads: (n, 4), normalized (x1, y1, x2, y2). `bodies` is analogous.
    """
    body_scores = (body_scores / MAX_BODY_SCORE).clip(max=1)
    is_head_truncated = heads[:, 1] + heads[:, 3] < heads[:, 3] - heads[:, 1]
    is_close = bodies[:, 3] - bodies[:, 1] > MIN_CLOSE_BODY_HEIGHT
    body_only_scores = body_scores * np.where(
        is_head_truncated, np.where(is_close, 1, BODY_WEIGHT), UNMATCHED_BODY_WEIGHT
    )
    scores = np.maximum(head_scores + (body_scores - head_scores) * BODY_WEIGHT, body_only_scores)
    prior_odds = ((head_scores @ head_scores + 0.5) / REFERENCE_CROWD_SIZE) ** CROWD_PRIOR_EXPONENT
    return np.asarray(scores * prior_odds / (1 - scores + scores * prior_odds), np.float32)

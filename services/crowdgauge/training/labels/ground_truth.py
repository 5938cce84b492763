"""Ground truth labels, independent of the file format."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def _make_empty_boxes() -> NDArray[np.float32]:
    return np.zeros((0, 4), np.float32)


@dataclass(frozen=True, slots=True)
class Labels:
    """Boxes are (x1, y1, x2, y2), in pixels of the image as displayed.

    Attributes:
        heads: (n, 4), or None if heads are not labelled. A head point has no width or height.
        bodies: (m, 4), or None if bodies are not labelled.
        ignored: (k, 4). Regions in which a person is neither required nor a false positive.
    """

    heads: NDArray[np.float32] | None = None
    bodies: NDArray[np.float32] | None = None
    ignored: NDArray[np.float32] = field(default_factory=_make_empty_boxes)

    @property
    def is_labelled(self) -> bool:
        """Whether heads or bodies are labelled, even if there are none."""
        return self.heads is not None or self.bodies is not None

    @property
    def is_empty_scene(self) -> bool:
        """Whether both kinds are labelled, and there is none of either."""
        kinds = (self.heads, self.bodies, self.ignored)
        return all(boxes is not None and not len(boxes) for boxes in kinds)


@dataclass(frozen=True, slots=True)
class LabelledImage:
    """An image on disk with its labels."""

    path: Path
    labels: Labels

"""Collects and validates one image's boxes."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crowdgauge.training.data.formats.classes import BODY, HEAD, IGNORE
from crowdgauge.training.data.formats.images import read_image_header
from crowdgauge.training.labels.ground_truth import LabelledImage, Labels

# Tools differ by a pixel or two in the size that they record.
_SIZE_TOLERANCE_RATIO = 0.02


class LabelBuilder:
    """Accumulates one image's labels. Invalid input raises `ValueError` for `locate_errors`."""

    def __init__(self, path: Path, kinds: Iterable[str]) -> None:
        """Start with an empty box list for each of the `kinds` that the dataset labels."""
        self.path = path
        self.header = read_image_header(path)
        self._boxes: dict[str, list[Sequence[float]]] = {kind: [] for kind in (*kinds, IGNORE)}
        self._uses_stored_orientation = False

    def set_declared_size(self, width: float, height: float) -> None:
        """Check the image size that the label file declares. 0 means that it declares none."""
        displayed_size = (self.header.width, self.header.height)
        if not width or not height or _is_close((width, height), displayed_size):
            return
        if not (self.header.is_transposed and _is_close((height, width), displayed_size)):
            raise ValueError(
                f"the labels are for {width:g}x{height:g} pixels, "
                f"but {self.path.name} is {displayed_size[0]}x{displayed_size[1]}"
            )
        self._uses_stored_orientation = True

    def add_xyxy_box(self, kind: str | None, corners: Sequence[float]) -> None:
        """Add (x1, y1, x2, y2), clipped to the image. A `kind` of None is background."""
        if len(corners) != 4:
            raise ValueError(f"a box needs 4 numbers, not {len(corners)}")
        if corners[2] < corners[0] or corners[3] < corners[1]:
            raise ValueError("the box has a negative width or height")
        x1, y1, x2, y2 = self._apply_orientation(*corners)
        x1, y1 = max(x1, 0), max(y1, 0)
        x2, y2 = min(x2, self.header.width), min(y2, self.header.height)
        # Stray clicks leave zero-area boxes, and tracks continue outside the image.
        if kind and x2 > x1 and y2 > y1:
            self._boxes[kind].append((x1, y1, x2, y2))

    def add_xywh_box(self, kind: str | None, box: Sequence[float]) -> None:
        """Add (left, top, width, height)."""
        if len(box) != 4:
            raise ValueError(f"a box needs 4 numbers, not {len(box)}")
        left, top, width, height = box
        self.add_xyxy_box(kind, (left, top, left + width, top + height))

    def add_head_point(self, point: Sequence[float]) -> None:
        """Add (x, y), clamped to the image: a truncated head may be labelled just outside it."""
        if len(point) != 2:
            raise ValueError(f"a point needs 2 numbers, not {len(point)}")
        x, y = min(max(point[0], 0), self.header.width), min(max(point[1], 0), self.header.height)
        self._boxes[HEAD].append((x, y, x, y))

    def build(self) -> LabelledImage:
        """Return the image with its labels."""
        heads, bodies = (
            self._get_box_array(kind) if kind in self._boxes else None for kind in (HEAD, BODY)
        )
        return LabelledImage(self.path, Labels(heads, bodies, self._get_box_array(IGNORE)))

    def _get_box_array(self, kind: str) -> NDArray[np.float32]:
        return np.array(self._boxes[kind], np.float32).reshape(-1, 4)

    def _apply_orientation(self, x1: float, y1: float, x2: float, y2: float) -> Sequence[float]:
        if not self._uses_stored_orientation:
            return x1, y1, x2, y2
        x1, y1, x2, y2 = y1, x1, y2, x2
        if self.header.orientation in (6, 7):
            x1, x2 = self.header.width - x2, self.header.width - x1
        if self.header.orientation in (7, 8):
            y1, y2 = self.header.height - y2, self.header.height - y1
        return x1, y1, x2, y2


def _is_close(declared: tuple[float, float], actual: tuple[int, int]) -> bool:
    return all(
        abs(declared_length - actual_length) <= _SIZE_TOLERANCE_RATIO * actual_length
        for declared_length, actual_length in zip(declared, actual, strict=True)
    )

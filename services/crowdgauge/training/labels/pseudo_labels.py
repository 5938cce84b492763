"""Pseudo-labels (boxes predicted by teacher models) and their file format."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from crowdgauge.errors import UserError
from crowdgauge.files import write_atomic
from crowdgauge.training.networks.ancestry import UNKNOWN_ANCESTRY, Ancestry, parse_ancestry

MIN_PSEUDO_LABEL_SCORE = 0.12
COORDINATE_SCALE = 2048
"""Normalized coordinates are stored as integers at this scale, which is finer than a pixel."""


@dataclass(frozen=True, slots=True)
class PseudoLabels:
    """Rows of (x1, y1, x2, y2, score), normalized to the image size.

    Attributes:
        heads: (n, 5), or None if no teacher predicted heads.
        bodies: (m, 5).
    """

    heads: NDArray[np.float32] | None
    bodies: NDArray[np.float32]


def get_pseudo_label_path(directory: Path, dataset_id: str) -> Path:
    return directory / f"{dataset_id}.model-labelled.npz"


def write_pseudo_labels(
    path: Path, pseudo_labels: dict[str, PseudoLabels], ancestry: Ancestry = UNKNOWN_ANCESTRY
) -> None:
    """Atomically write `pseudo_labels`, keyed by image name, with their teachers' `ancestry`."""
    arrays = [array for labels in pseudo_labels.values() for array in (labels.heads, labels.bodies)]
    rows = np.concatenate([array for array in arrays if array is not None])
    rows[:, 2:4] -= rows[:, :2]
    np.savez_compressed(
        stream := io.BytesIO(),
        ancestry=np.array(json.dumps(ancestry.serialize())),
        names=np.array([name.encode() for name in pseudo_labels]),
        counts=np.array([-1 if array is None else len(array) for array in arrays], np.int32),
        boxes=np.ascontiguousarray((rows[:, :4].T * COORDINATE_SCALE).round(), np.int16),
        percents=(rows[:, 4] * 100).round().astype(np.uint8),
    )
    write_atomic(path, stream.getvalue())


def read_pseudo_labels(path: Path) -> dict[str, PseudoLabels]:
    """Return the pseudo-labels by image name, or an empty dict if `path` does not exist."""
    if not path.is_file():
        return {}
    try:
        with path.open("rb") as stream, np.load(stream) as stored:
            names, counts = stored["names"], stored["counts"]
            columns = stored["boxes"] / COORDINATE_SCALE, stored["percents"] / 100
    except (BadZipFile, EOFError, KeyError, ValueError):
        raise UserError(f"{path} is corrupt: delete it, and run `crowdgauge label` again") from None
    rows = np.vstack(columns).T.astype(np.float32)
    rows[:, 2:4] += rows[:, :2]
    arrays = np.split(rows, counts.clip(0).cumsum())
    return {
        name.decode(): PseudoLabels(
            arrays[2 * index] if counts[2 * index] >= 0 else None, arrays[2 * index + 1]
        )
        for index, name in enumerate(names)
    }


def read_label_ancestry(path: Path) -> Ancestry:
    """Return the ancestry of the teachers of a file that `read_pseudo_labels` accepts."""
    with path.open("rb") as stream, np.load(stream) as stored:
        try:
            return parse_ancestry(json.loads(str(stored["ancestry"])))
        except (BadZipFile, KeyError, ValueError):
            return UNKNOWN_ANCESTRY

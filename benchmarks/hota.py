"""HOTA and IDF1 of tracks in MOTChallenge format, by the `trackers` package.

python -m benchmarks.hota GROUND_TRUTH TRACKS    # where `trackers` is installed
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from trackers.eval import evaluate_mot_sequence


def compute_hota_and_idf1(ground_truth_path, tracks):
    """`tracks` has rows of frame, track, left, top, width and height."""
    ground_truth = np.loadtxt(ground_truth_path, delimiter=",")
    if (
        ground_truth.shape[1] == 10
    ):  # The 2015 files have no class: their eighth column is a position.
        ground_truth[:, 7] = 1
    tracks = np.c_[np.array(tracks)[:, :6], np.ones((len(tracks), 2))]
    with tempfile.TemporaryDirectory() as directory:
        paths = Path(directory, "truth.txt"), Path(directory, "tracked.txt")
        for path, rows in zip(paths, (ground_truth[:, :8], tracks), strict=True):
            np.savetxt(path, rows, fmt="%g", delimiter=",")
        result = evaluate_mot_sequence(*paths, metrics=["HOTA", "Identity"])
    return float(result.HOTA.HOTA), float(result.Identity.IDF1)


if __name__ == "__main__":
    hota, idf1 = compute_hota_and_idf1(sys.argv[1], np.loadtxt(sys.argv[2], delimiter=",", ndmin=2))
    print(json.dumps({"hota": hota, "idf1": idf1}))

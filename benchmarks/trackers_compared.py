"""Compares the tracker with ByteTrack on the same detections. `benchmarks.tracking` runs it."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import supervision
from trackers import ByteTrackTracker

from benchmarks.hota import compute_hota_and_idf1
from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.config import Camera
from tests.analytics.mot import create_mot_detections, read_rows
from tests.support.shared import get_shared_directory

THRESHOLD = 0.6
"""ByteTrack's default for a confident detection."""

# The published scores have no upper bound. Each pair is the score that becomes THRESHOLD, and
# the rise that doubles the odds; they suit the same detectors on TUD, KITTI-17 and MOT16-11.
ACF_SCORE_SCALE = (25.0, 10.0)
DPM_SCORE_SCALE = (0.3, 0.4)


@dataclass(frozen=True)
class Sequence:
    ground_truth_path: Path
    detections_path: Path
    size: tuple[int, int]
    fps: float
    score_scale: tuple[float, float]

    def read_frames(self):
        rows = read_rows(self.detections_path)
        odds = (
            THRESHOLD
            / (1 - THRESHOLD)
            * 2 ** ((rows[:, 6] - self.score_scale[0]) / self.score_scale[1])
        )
        rows[:, 6] = odds / (1 + odds)
        return [rows[rows[:, 0] == frame + 1] for frame in range(int(rows[:, 0].max()))]


def run_crowdgauge(sequence):
    counter = CameraCounter(Camera(id="clip", source="clip.mp4", fps=sequence.fps))
    for index, rows in enumerate(sequence.read_frames()):
        detections = create_mot_detections(rows, sequence.size, THRESHOLD)
        tracks = counter.update(detections, index / sequence.fps).tracks
        yield tracks.ids, tracks.bodies * (sequence.size * 2)


def run_bytetrack(sequence, **settings):
    tracker = ByteTrackTracker(frame_rate=sequence.fps, **settings)
    for rows in sequence.read_frames():
        boxes = np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]
        tracked_detections = tracker.update(supervision.Detections(boxes, confidence=rows[:, 6]))
        tracked_detections = tracked_detections[tracked_detections.tracker_id >= 0]
        yield tracked_detections.tracker_id + 1, tracked_detections.xyxy


def score_tracks(sequence, frames):
    """Return HOTA and IDF1."""
    track_rows = [
        (index + 1, track_id, x1, y1, x2 - x1, y2 - y1)
        for index, (ids, boxes) in enumerate(frames)
        for track_id, (x1, y1, x2, y2) in zip(ids, boxes, strict=True)
    ]
    return compute_hota_and_idf1(sequence.ground_truth_path, track_rows)


def score_best_bytetrack(sequence):
    """Return the highest HOTA and the highest IDF1 of 18 settings, tuned on `sequence` itself."""
    scores = [
        score_tracks(
            sequence,
            run_bytetrack(
                sequence,
                high_conf_det_threshold=high_threshold,
                track_activation_threshold=high_threshold + margin,
                lost_track_buffer=buffer,
            ),
        )
        for high_threshold, margin, buffer in itertools.product(
            (0.4, 0.6, 0.8), (0, 0.1), (30, 60, 90)
        )
    ]
    return tuple(np.max(scores, axis=0))


def main():
    print("| Sequence | Tracker | HOTA | IDF1 |\n| --- | --- | --- | --- |")
    for name, *properties in (
        ("pets09-s2l1", (768, 576), 7, ACF_SCORE_SCALE),
        ("mot16-09", (1920, 1080), 30, DPM_SCORE_SCALE),
    ):
        directory = get_shared_directory() / "data" / name
        sequence = Sequence(directory / "gt.txt", directory / "det.txt", *properties)
        for tracker, (hota, idf1) in {
            "crowdgauge": score_tracks(sequence, run_crowdgauge(sequence)),
            "ByteTrack, defaults": score_tracks(sequence, run_bytetrack(sequence)),
            "ByteTrack, best of 18 settings": score_best_bytetrack(sequence),
        }.items():
            print(f"| {name} | {tracker} | {hota:.3f} | {idf1:.3f} |")


if __name__ == "__main__":
    main()

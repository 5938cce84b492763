"""The line crossings that `analyze` reports, matched one by one to the ground truth.

    python -m benchmarks.crossings [--model MODEL] [SCENE ...]

A scene's directory holds `video.mp4`, `site.yaml` and `gt.txt` in MOTChallenge format. A reported
crossing matches a true one of the same line and direction within 2 seconds, as in `audit`.

The ground truth of `eth-hotel` has gaps in which people cross unannotated. A scene with crossings
reported in such gaps gets a second row without them.
"""

import argparse

import cv2
import numpy as np
import yaml

from benchmarks.processes import get_data_directory, print_table, run_analyze
from crowdgauge.analytics.accuracy import TallyMark, compare_crossings

SCENES = ("eth-entrance", "eth-hotel", "mot20-01", "pets09-s2l1")
ANNOTATION_MARGIN_SECONDS = 0.5
DEAD_BAND_HEIGHTS = 0.05
"""A true track changes side only when it is this many body heights past the line."""


def find_track_crossings(times, positions, dead_bands, start, end):
    """Yield the direction and time of each crossing of the segment from `start` to `end`."""
    length = np.hypot(*(end - start))
    tangent = (end - start) / length
    # With y downwards, the `in` side is on the right of the line.
    distances = (positions - start) @ (-tangent[1], tangent[0])
    projections = (positions - start) @ tangent
    confirmed_side, time, is_on_segment = distances[0] > 0, None, False
    for index in range(1, len(times)):
        previous, current = distances[index - 1 : index + 1]
        if (previous > 0) != (current > 0):
            fraction = previous / (previous - current)
            time, projection = (
                np.interp(fraction, (0, 1), values[index - 1 : index + 1])
                for values in (times, projections)
            )
            is_on_segment = 0 <= projection <= length
        is_clear = abs(current) > dead_bands[index]
        if is_clear and (current > 0) != confirmed_side:
            confirmed_side = current > 0
            if is_on_segment:
                yield "in" if confirmed_side else "out", time


def read_true_crossings(directory):
    """Return the true crossings as a tally."""
    (camera,) = yaml.safe_load((directory / "site.yaml").read_text())["cameras"]
    video = cv2.VideoCapture(str(directory / "video.mp4"))
    size = np.array((video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)))
    frame_rate = video.get(cv2.CAP_PROP_FPS)
    rows = np.loadtxt(directory / "gt.txt", delimiter=",", ndmin=2)
    rows = rows[rows[:, 6] != 0]
    anchor = (0.5, 0.5) if camera.get("view") == "overhead" else (0.5, 1)
    crossings = []
    for track_id in np.unique(rows[:, 1]):
        track = rows[rows[:, 1] == track_id]
        track = track[track[:, 0].argsort()]
        times = (track[:, 0] - 1) / frame_rate
        positions = np.clip(track[:, 2:4] + track[:, 4:6] * anchor, 0, size - 1)
        for line in camera["lines"]:
            for direction, time in find_track_crossings(
                times,
                positions,
                track[:, 5] * DEAD_BAND_HEIGHTS,
                line["start"] * size,
                line["end"] * size,
            ):
                crossings.append(TallyMark(time, line["id"], direction))
    return crossings


def read_annotated_times(directory):
    """Return the time of every frame that has a row in `gt.txt`."""
    frame_rate = cv2.VideoCapture(str(directory / "video.mp4")).get(cv2.CAP_PROP_FPS)
    rows = np.loadtxt(directory / "gt.txt", delimiter=",", ndmin=2)
    return (np.unique(rows[:, 0]) - 1) / frame_rate


def drop_unannotated(crossings, annotated_times):
    """Keep the crossings within `ANNOTATION_MARGIN_SECONDS` of an annotated frame."""
    return [
        crossing
        for crossing in crossings
        if np.abs(annotated_times - crossing.time).min() <= ANNOTATION_MARGIN_SECONDS
    ]


def collect_reported_crossings(frames):
    """Return the crossings in `analyze`'s frames."""
    return [
        TallyMark(frame["time"], crossing["line"], crossing["direction"])
        for frame in frames
        for crossing in frame.get("crossings", ())
    ]


def format_row(name, comparison):
    """The totals error sums the absolute error of each line's total in each direction."""
    total = comparison.total
    scores = [score for line in comparison.lines.values() for score in line.values()]
    errors = sum(abs(score.counted - score.expected) for score in scores), total.error_count
    ratios = [f"{count / max(1, total.expected):.0%}" for count in errors]
    return [name, total.expected, total.counted, total.missed, total.extra, *ratios]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=SCENES, help="names of test scenes, or paths")
    parser.add_argument("--model", help="in place of the default")
    arguments = parser.parse_args()
    flags, rows = ["--model", arguments.model] if arguments.model else [], []
    for scene in arguments.scenes:
        directory = get_data_directory() / scene
        run = run_analyze(directory / "video.mp4", "--config", directory / "site.yaml", *flags)
        reported = collect_reported_crossings(run.output["frames"])
        expected = read_true_crossings(directory)
        rows.append(format_row(scene, compare_crossings(expected, reported)))
        annotated = drop_unannotated(reported, read_annotated_times(directory))
        if annotated != reported:
            rows.append(format_row(f"{scene}, annotated", compare_crossings(expected, annotated)))
    headings = ["Scene", "True", "Counted", "Missed", "Extra", "Totals error", "Missed + extra"]
    print_table(headings, rows)


if __name__ == "__main__":
    main()

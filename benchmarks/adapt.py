"""Count MAE on the Mall camera's later frames, before and after `adapt` with ten labelled frames.

    python -m benchmarks.adapt MALL_DIRECTORY [--minutes N]

The directory is the Mall dataset as published: `frames/` and `mall_gt.mat`. Adaptation uses only
its first 800 frames, and the adapted model is discarded.
"""

import argparse
import json
import tempfile
from pathlib import Path

from scipy.io import loadmat

from benchmarks.accuracy import compute_count_mae, read_labels
from benchmarks.adapt_unlabelled import MINUTES_HELP, run_adapt
from benchmarks.processes import get_data_directory, run_analyze

TRAINING_FRAME_COUNT = 800
LABELLED_FRAME_COUNT = 10


def prepare_dataset(mall_directory, work_directory):
    """Link the training frames into `footage`, and ten into `labelled` with their points."""
    frames = sorted((mall_directory / "frames").glob("*.jpg"))[:TRAINING_FRAME_COUNT]
    ground_truth = loadmat(mall_directory / "mall_gt.mat")["frame"][0]
    step = TRAINING_FRAME_COUNT // LABELLED_FRAME_COUNT
    for name, selected_frames in (("footage", frames), ("labelled", frames[::step])):
        (work_directory / name).mkdir()
        for frame in selected_frames:
            (work_directory / name / frame.name).symlink_to(frame.absolute())
    labels = {
        frames[i].name: {"points": ground_truth[i][0, 0][0].tolist()}
        for i in range(0, TRAINING_FRAME_COUNT, step)
    }
    (work_directory / "labelled" / "labels.json").write_text(json.dumps(labels))


def measure_test_mae(*flags):
    test_directory = get_data_directory() / "mall"
    frames = run_analyze(test_directory / "images", *flags).output["frames"]
    return compute_count_mae(
        {frame["file"]: frame["count"] for frame in frames}, read_labels(test_directory)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mall", type=Path)
    parser.add_argument("--minutes", default="10", help=MINUTES_HELP)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        work_directory = Path(directory_name)
        prepare_dataset(arguments.mall, work_directory)
        model = work_directory / "mall.onnx"
        flags = ["--labelled", work_directory / "labelled", "--format", "points"]
        flags += ["--out", model, "--minutes", arguments.minutes]
        minutes, cpu_minutes = run_adapt(work_directory / "footage", *flags)
        baseline_mae, adapted_mae = measure_test_mae(), measure_test_mae("--model", model)
    print(
        f"Later frames, count MAE: {baseline_mae:.2f} before, {adapted_mae:.2f} after "
        f"({minutes:.1f} minutes, {cpu_minutes:.1f} of CPU time)"
    )


if __name__ == "__main__":
    main()

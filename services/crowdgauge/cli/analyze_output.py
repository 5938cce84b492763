"""What `analyze` prints.

`analyze_report` is imported only when needed, since importing rich takes longer than counting
an image.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from crowdgauge.app.analyze.records import FrameSink, build_frame_record
from crowdgauge.app.analyze.run import AnalysisResult
from crowdgauge.config import Camera
from crowdgauge.pipeline.recording import FrameResult
from crowdgauge.telemetry.logs import escape_unprintable
from crowdgauge.video.sources.recording import Recording


@contextmanager
def open_terminal_sinks(
    recording: Recording, camera: Camera, *, as_json: bool, include_boxes: bool
) -> Iterator[list[FrameSink]]:
    """Yield the sinks that print per-frame lines and, on a terminal, the progress bar."""

    def print_frame_record(result: FrameResult) -> None:
        record = build_frame_record(result, camera, include_boxes=include_boxes)
        print(json.dumps(record), flush=True)

    sinks: list[FrameSink] = []
    if as_json:
        sinks.append(print_frame_record)
    elif recording.is_image_sequence and recording.declared_frame_count != 1:
        sinks.append(_print_image_count)
    if as_json and sys.stdout.isatty():
        yield sinks
    else:
        with open_progress_sinks(recording, camera) as progress_sinks:
            yield [*sinks, *progress_sinks]


@contextmanager
def open_progress_sinks(recording: Recording, _camera: Camera) -> Iterator[list[FrameSink]]:
    """Yield the sink of a progress bar, or none if standard error is not a terminal."""
    if sys.stderr.isatty():
        from crowdgauge.cli.analyze_report import open_progress_sink

        with open_progress_sink(recording) as progress_sink:
            yield [progress_sink]
    else:
        yield []


def print_analysis_result(result: AnalysisResult, *, as_json: bool) -> None:
    """Print the summary to standard output, and its problems to standard error."""
    if as_json:
        print(json.dumps(result.summary_record), flush=True)
    else:
        from crowdgauge.cli.analyze_report import print_summary

        print_summary(result.summary_record, is_image_sequence=result.is_image_sequence)
    print_problems(result.summary_record["problems"])


def print_problems(problems: Iterable[str]) -> None:
    for problem in problems:
        print(f"crowdgauge: {escape_unprintable(problem)}", file=sys.stderr)


def _print_image_count(result: FrameResult) -> None:
    count = "-" if result.count is None else result.count
    print(f"{count:>6}  {escape_unprintable(result.decoded_frame.file or '')}")

"""Wires `analyze`: a recording through one camera pipeline into frame sinks."""

import gc
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from typing import Any

from crowdgauge.app.analyze.arguments import check_output_paths, parse_start_time, select_camera
from crowdgauge.app.analyze.image_sinks import open_chart_sink, open_heatmap_sink, open_render_sink
from crowdgauge.app.analyze.options import AnalyzeOptions
from crowdgauge.app.analyze.records import FrameSink, open_csv_sink, open_mot_sink
from crowdgauge.app.analyze.summary import RecordingSummary
from crowdgauge.config import Camera, Site, load_site
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
from crowdgauge.detection.runtimes.openvino_network import count_usable_cores
from crowdgauge.errors import UserError
from crowdgauge.pipeline.camera import CameraPipeline, create_camera_detector
from crowdgauge.pipeline.recording import count_recording
from crowdgauge.video.sources.recording import Recording, open_recording

type SinkFactory = Callable[[Recording, Camera], AbstractContextManager[Sequence[FrameSink]]]


@dataclass(frozen=True, slots=True)
class AnalysisResult:
    """`summary_record` is the JSON object that ends the output of `--json`."""

    summary_record: dict[str, Any]
    is_image_sequence: bool


def run_analysis(options: AnalyzeOptions, open_extra_sinks: SinkFactory) -> AnalysisResult:
    """Count the source and write the output files.

    Args:
        open_extra_sinks: Opens the caller's own sinks, after the first frame has been counted.
    """
    site = (
        load_site(options.config_path, unused_keys={"source", "webhooks"})
        if options.config_path
        else Site()
    )
    camera = select_camera(site, options)
    start_time = parse_start_time(site, options)
    check_output_paths(options, camera)
    recording = open_recording(options.source_path, camera.fps, capture_fps=options.capture_fps)
    if options.capture_fps and recording.is_image_sequence:
        raise UserError("--capture-fps applies to a video; images are counted independently")
    problems: list[str] = []
    if recording.is_image_sequence:  # It has no time axis.
        site = site.model_copy(update={"spaces": (), "alerts": ()})
    elif start_time is None:
        site, problems = _remove_time_of_day_rules(site, camera)
    start_time = start_time or 0.0
    detector = create_camera_detector(camera, InProcessRuntimeProvider())
    pipeline = CameraPipeline(camera, detector, site.alerts, site.timezone)
    summary = RecordingSummary(site, camera, start_time)
    gc.freeze()  # Otherwise each full collection traverses every imported module.
    try:
        with ExitStack() as stack:
            results = count_recording(recording, pipeline, count_usable_cores(), start_time)
            stack.enter_context(closing(results))
            first_result = next(results)  # An unreadable source must not truncate any output.
            sinks = [
                summary.add_frame,
                *_open_file_sinks(stack, options, recording, camera, summary),
                *stack.enter_context(open_extra_sinks(recording, camera)),
            ]
            for result in chain([first_result], results):
                for sink in sinks:
                    sink(result)
    except BrokenPipeError:
        raise  # The reader exited, as `| head` does. Typer exits without a message.
    except OSError as error:
        raise UserError(
            f"cannot write {error.filename or 'the output'}: {error.strerror}"
        ) from None

    record = summary.build_record(pipeline.counter) | {
        "model": detector.runtime.metadata.name,
        "problems": [*recording.read_errors, *problems, *summary.list_problems()],
    }
    return AnalysisResult(record, recording.is_image_sequence)


def _remove_time_of_day_rules(site: Site, camera: Camera) -> tuple[Site, list[str]]:
    """Return `site` without opening hours and `reset_at`, and a problem for each of `camera`'s."""
    members = site.resolve_space_members()
    spaces = {space.id: space for space in site.spaces if camera.id in members[space.id].camera_ids}
    problems = [
        f"give --start to check the alert {rule.id!r}"
        for rule in site.alerts
        if rule.uses_time_of_day and (rule.camera == camera.id or rule.space in spaces)
    ]
    problems += [
        f"give --start to apply the reset_at of {space.id!r}"
        for space in spaces.values()
        if space.reset_at
    ]
    changes = {
        "alerts": tuple(rule for rule in site.alerts if not rule.uses_time_of_day),
        "spaces": tuple(space.model_copy(update={"reset_at": None}) for space in site.spaces),
    }
    return site.model_copy(update=changes), problems


def _open_file_sinks(
    stack: ExitStack,
    options: AnalyzeOptions,
    recording: Recording,
    camera: Camera,
    summary: RecordingSummary,
) -> list[FrameSink]:
    # Sinks that validate their path's suffix open first, so that a rejection truncates no file.
    sinks, is_image_sequence = [], recording.is_image_sequence
    if path := options.heatmap_path:
        sinks.append(open_heatmap_sink(path))
    if path := options.chart_path:
        sinks.append(open_chart_sink(path, camera, summary, is_image_sequence=is_image_sequence))
    if path := options.render_path:
        sinks.append(open_render_sink(path, recording, camera, summary))
    if path := options.mot_path:
        sinks.append(open_mot_sink(path))
    if path := options.csv_path:
        sinks.append(open_csv_sink(path, camera, is_image_sequence=is_image_sequence))
    return [stack.enter_context(sink) for sink in sinks]

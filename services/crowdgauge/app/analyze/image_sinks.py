"""Connects frame results to `rendering`, for `--heatmap`, `--chart` and `--render`."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from PIL import Image

from crowdgauge.analytics.heatmap import add_person_seconds, create_empty_grid
from crowdgauge.app.analyze.records import FrameSink
from crowdgauge.app.analyze.summary import RecordingSummary
from crowdgauge.config import Camera
from crowdgauge.errors import UserError
from crowdgauge.files import require_suffix
from crowdgauge.pipeline.recording import FrameResult
from crowdgauge.rendering.annotation import draw_counts
from crowdgauge.rendering.heatmap import render_png
from crowdgauge.rendering.video_writer import VIDEO_SUFFIXES, VideoWriter
from crowdgauge.video.sources.recording import Recording
from crowdgauge.vision.frame import Pixels

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
MAX_HEATMAP_FRAME_SIZE = 1280
MAX_RENDER_FRAME_SIZE = 1920
JPEG_QUALITY = 90


@contextmanager
def open_heatmap_sink(path: Path) -> Iterator[FrameSink]:
    """Accumulate track positions, and on exit draw them over the first frame that has a scene.

    Every frame has the same weight, so an image sequence needs no timestamps.
    """
    require_suffix("--heatmap", path, (".png",))
    grid, background, background_has_scene = create_empty_grid(), None, False

    def add_frame(result: FrameResult) -> None:
        nonlocal background, background_has_scene
        if background is None or (result.has_scene and not background_has_scene):
            background = result.decoded_frame.to_frame(MAX_HEATMAP_FRAME_SIZE).pixels
            background_has_scene = result.has_scene
        add_person_seconds(grid, result.counts.tracks.positions, 1.0)

    yield add_frame
    path.write_bytes(render_png(grid, background))


@contextmanager
def open_chart_sink(
    path: Path, camera: Camera, summary: RecordingSummary, *, is_image_sequence: bool
) -> Iterator[FrameSink]:
    """Accumulate counts, and on exit chart them with `summary.alerts`."""
    # Importing matplotlib takes longer than counting an image.
    from crowdgauge.rendering.chart import MAX_ZONES, AlertInterval, CountSeries, save_chart

    require_suffix("--chart", path, (".png", ".svg", ".pdf"))
    zone_ids = [zone.id for zone in camera.zones[:MAX_ZONES]]
    series = CountSeries()

    def add_frame(result: FrameResult) -> None:
        counts, time = result.counts, result.decoded_frame.time
        if result.has_scene:
            zone_counts = (counts.zones[zone_id].count for zone_id in zone_ids)
            series.add_row([time, counts.count, *zone_counts])
        else:
            series.add_row([time, *[math.nan] * (1 + len(zone_ids))])

    yield add_frame
    intervals = [
        AlertInterval(alert.rule, alert.severity, alert.fired_at, alert.cleared_at)
        for alert in summary.alerts
    ]
    save_chart(path, series, zone_ids, intervals, is_image_sequence=is_image_sequence)


@contextmanager
def open_render_sink(
    path: Path, recording: Recording, camera: Camera, summary: RecordingSummary
) -> Iterator[FrameSink]:
    """Write annotated frames as a video, one image or a directory of images, by `path`'s suffix."""

    def annotate_frame(result: FrameResult) -> Pixels:
        pixels = result.decoded_frame.to_frame(MAX_RENDER_FRAME_SIZE).pixels
        video_time = None if recording.is_image_sequence else result.decoded_frame.time
        alerts = list(summary.open_alerts)
        return draw_counts(pixels, camera, result.counts, alerts, result.has_scene, video_time)

    def save_image(result: FrameResult, image_path: Path) -> None:
        Image.fromarray(annotate_frame(result)).save(image_path, quality=JPEG_QUALITY)

    suffix = path.suffix.lower()
    is_single_image = recording.is_image_sequence and recording.declared_frame_count == 1
    if path.is_dir() or not suffix:
        path.mkdir(exist_ok=True)
        yield lambda result: save_image(result, path / _build_image_name(result))
    elif suffix in VIDEO_SUFFIXES:
        with closing(VideoWriter(path, min(camera.fps, recording.fps or 1))) as writer:
            yield lambda result: writer.write(annotate_frame(result), result.decoded_frame.time)
    elif suffix in IMAGE_SUFFIXES and is_single_image:
        yield lambda result: save_image(result, path)
    else:
        raise UserError(
            f"--render takes a video ({', '.join(VIDEO_SUFFIXES)}), a directory, "
            f"or an image ({', '.join(IMAGE_SUFFIXES)}) if the source is a single image"
        )


def _build_image_name(result: FrameResult) -> str:
    # The suffix keeps the output from overwriting a source image.
    frame = result.decoded_frame
    return f"{frame.file or f'{frame.index:06}'}.counted.jpg"

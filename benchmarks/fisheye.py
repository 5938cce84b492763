"""Counts on real footage that is reprojected into a ceiling fisheye, beside the original's.

    python -m benchmarks.fisheye [--model MODEL] [--frames N] [SCENE]

The scene appears three times around the circle, so the fisheye's figures are divided by three.
Each copy has the scene's zones and lines, reprojected too.
"""

import argparse
import json
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import shapely
import yaml

from benchmarks.processes import get_data_directory, print_table, run_analyze
from tests.support.fisheye import FisheyeProjection
from tests.support.footage import write_video
from tests.support.tools import get_cached_directory


def get_recordings(path, frame_count):
    """Return a directory with `original.mp4` and `fisheye.mp4`, and the projection between them."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        projection = FisheyeProjection((stream.cctx.width, stream.cctx.height))
        fps = stream.average_rate

    def read_frames():
        with av.open(path) as container:
            for frame in islice(container.decode(video=0), frame_count):
                yield frame.to_ndarray(format="rgb24")

    def write_recordings(directory):
        write_video(directory / "original.mp4", read_frames(), fps)
        write_video(directory / "fisheye.mp4", map(projection.project_frame, read_frames()), fps)

    cache_key = f"{path} {frame_count} {projection}"
    return get_cached_directory("fisheye", cache_key, write_recordings), projection


def project_camera(camera, projection):
    """Return the settings of the fisheye camera. A shape's id is the original's and an azimuth."""
    zones, lines = [], []
    for azimuth in projection.azimuths:
        for zone in camera.get("zones", []):
            outline = shapely.Polygon(zone["polygon"]).segmentize(0.1).exterior.coords[:-1]
            polygon = projection.project_points(outline, azimuth).tolist()
            zones.append({"id": f"{zone['id']} {azimuth}", "polygon": polygon})
        for line in camera.get("lines", []):
            start, end = projection.project_points([line["start"], line["end"]], azimuth).tolist()
            lines.append({"id": f"{line['id']} {azimuth}", "start": start, "end": end})
    return {"id": "fisheye", "source": "a.mp4", "view": "fisheye", "zones": zones, "lines": lines}


def summarize_counts(summary, copy_count):
    """Return the mean counts and the crossing totals per copy of the scene, by heading."""
    totals = {"Mean count": summary["mean_count"]}
    values = [(name, "mean", zone["mean_count"]) for name, zone in summary["zones"].items()]
    values += [(name, *item) for name, line in summary["lines"].items() for item in line.items()]
    for name, label, value in values:
        heading = f"{name.split()[0]} {label}"
        totals[heading] = totals.get(heading, 0) + value
    return {heading: round(total / copy_count, 2) for heading, total in totals.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", nargs="?", default="pets09-s2l1")
    parser.add_argument("--model")
    parser.add_argument("--frames", type=int)
    arguments = parser.parse_args()
    scene_directory = get_data_directory() / arguments.scene
    directory, projection = get_recordings(scene_directory / "video.mp4", arguments.frames)
    (camera,) = yaml.safe_load((scene_directory / "site.yaml").read_text())["cameras"]
    fisheye_camera, copy_count = project_camera(camera, projection), len(projection.azimuths)
    flags, rows = ["--model", arguments.model] if arguments.model else [], []
    for label, name, settings, divisor in (
        ("Original", "original.mp4", camera, 1),
        ("Fisheye", "fisheye.mp4", fisheye_camera, copy_count),
    ):
        with TemporaryDirectory() as site_directory:
            site_path = Path(site_directory, "site.yaml")
            site_path.write_text(json.dumps({"cameras": [settings]}))
            run = run_analyze(directory / name, "--config", site_path, *flags)
        counts = summarize_counts(run.output["summary"], divisor)
        rows.append([label, *counts.values()])
    print_table(["Recording", *counts], rows)


if __name__ == "__main__":
    main()

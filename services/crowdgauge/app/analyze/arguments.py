"""Resolves the options of `analyze` to a camera and a start time, and checks the output paths."""

from datetime import datetime
from pathlib import Path

from crowdgauge.app.analyze.options import AnalyzeOptions
from crowdgauge.config import Camera, Site, Source, validate_model
from crowdgauge.config.fields import suggest_choice
from crowdgauge.errors import UserError
from crowdgauge.files import require_writable
from crowdgauge.video.sources.images import is_image_file

_MAX_LISTED_CAMERAS = 10


def select_camera(site: Site, options: AnalyzeOptions) -> Camera:
    """Return the camera that recorded the source, with `options.camera_overrides` applied."""
    overrides = options.camera_overrides
    default_camera = validate_model(Camera, {"id": "camera", "source": "recording", **overrides})
    if options.config_path is None:
        if options.camera_id:
            raise UserError("--camera selects a camera from a site file: add --config")
        return default_camera
    camera = _find_site_camera(site, options)
    return camera.model_copy(update={name: getattr(default_camera, name) for name in overrides})


def _find_site_camera(site: Site, options: AnalyzeOptions) -> Camera:
    cameras = {camera.id: camera for camera in site.cameras}
    config_path, camera_id = options.config_path, options.camera_id
    if not cameras:
        raise UserError(f"{config_path} lists no camera")
    if camera_id:
        if camera_id not in cameras:
            suggestion = suggest_choice(camera_id, cameras)
            raise UserError(f"{config_path} has no camera {camera_id!r}; {suggestion}")
        return cameras[camera_id]
    matches = [
        camera
        for camera in site.cameras
        if len(cameras) == 1 or _is_source_file(camera.source, options.source_path)
    ]
    if len(matches) != 1:
        camera_ids = ", ".join(list(cameras)[:_MAX_LISTED_CAMERAS])
        if len(cameras) > _MAX_LISTED_CAMERAS:
            camera_ids += ", ..."
        raise UserError(
            f"{config_path} lists several cameras: select one with --camera ({camera_ids})"
        )
    return matches[0]


def _is_source_file(source: Source, path: Path) -> bool:
    return source.kind == "file" and _is_same_file(Path(source.path), path)


def _is_same_file(path: Path, other_path: Path) -> bool:
    if path.exists() and other_path.exists():
        return path.samefile(other_path)
    return path.resolve() == other_path.resolve()


def parse_start_time(site: Site, options: AnalyzeOptions) -> float | None:
    """Return `--start` as a Unix time, or None if it is unset."""
    if options.start is None:
        return None
    try:
        start = datetime.fromisoformat(options.start)
        return start.replace(tzinfo=start.tzinfo or site.timezone).timestamp()
    except OverflowError, ValueError:
        raise UserError("--start takes a date and a time, such as 2026-03-29T21:30") from None


def check_output_paths(options: AnalyzeOptions, camera: Camera) -> None:
    """Reject an output that is not writable, or that would overwrite an input or another output."""
    reserved_paths = {"the source": options.source_path}
    if options.config_path:
        reserved_paths["the site file"] = options.config_path
    if camera.model and Path(camera.model).is_file():
        reserved_paths["the model"] = Path(camera.model)
    for flag, path in options.output_paths.items():
        require_writable(path, allow_directory=flag == "--render")
        if is_image_file(path) and _is_same_file(path.parent, options.source_path):
            raise UserError(
                f"{flag} would add an image to the source directory: choose another path"
            )
        for description, reserved_path in reserved_paths.items():
            if _is_same_file(path, reserved_path):
                raise UserError(f"{flag} would overwrite {description}: choose another path")
        reserved_paths[f"the output of {flag}"] = path

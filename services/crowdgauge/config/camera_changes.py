"""Finds the edits of a camera after which its measured accuracy no longer applies."""

from collections.abc import Collection

from crowdgauge.config.camera import Camera

# Every other setting can change what is detected, or where.
_IRRELEVANT_FIELDS = {
    "name",
    "labels",
    "paused",
    "playback_url",
    "transport",
    "certificate",
    "floor",
}


def describe_camera_changes(
    old_camera: Camera, camera: Camera, line_ids: Collection[str], zone_ids: Collection[str]
) -> list[str]:
    """Return a clause for each change that affects the counts of these lines and zones."""
    old_settings, settings = (
        version.model_dump(mode="json", exclude={*_IRRELEVANT_FIELDS, "zones", "lines"})
        for version in (old_camera, camera)
    )
    changes = [
        f"the setting {name!r} has changed"
        for name, value in settings.items()
        if value != old_settings[name]
    ]
    old_shapes, shapes = _get_shapes(old_camera), _get_shapes(camera)
    for kind, shape_ids in (("line", line_ids), ("zone", zone_ids)):
        changes += [
            f"the {kind} {shape_id!r} was {'redrawn' if (kind, shape_id) in shapes else 'removed'}"
            for shape_id in shape_ids
            if shapes.get((kind, shape_id)) != old_shapes[kind, shape_id]
        ]
    return changes


def describe_all_changes(old_camera: Camera, camera: Camera) -> list[str]:
    """Call `describe_camera_changes` for every line and zone of `old_camera`."""
    line_ids = [line.id for line in old_camera.lines]
    return describe_camera_changes(
        old_camera, camera, line_ids, [zone.id for zone in old_camera.zones]
    )


def _get_shapes(camera: Camera) -> dict[tuple[str, str], object]:
    shapes: dict[tuple[str, str], object] = {
        ("line", line.id): (line.start, line.end) for line in camera.lines
    }
    return shapes | {("zone", zone.id): zone.polygon for zone in camera.zones}

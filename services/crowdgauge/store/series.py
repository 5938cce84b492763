"""The time series of a site: those in its configuration, and those that were removed from it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, exists, select

from crowdgauge.analytics.rollups import Subject
from crowdgauge.config import Camera, Site, Space
from crowdgauge.store.database import build_now_expression, build_upsert
from crowdgauge.store.tables import removed_series, rollups

SERIES_KEY_COLUMNS = ("subject", "camera_id", "id")


class Series(NamedTuple):
    """Identifies a time series. `camera_id` is "" for a space, and equals `id` for a camera.

    Attributes:
        has_doors: The subject is a space with doors. A space of zones has no crossings.
        name: The subject's name, or else its id. `camera_name` is the same for its camera.
    """

    subject: Subject
    camera_id: str
    id: str
    has_doors: bool = False
    name: str = ""
    camera_name: str = ""

    @property
    def key(self) -> tuple[Subject, str, str]:
        return self.subject, self.camera_id, self.id


def list_series(cameras: Iterable[Camera], spaces: Iterable[Space]) -> list[Series]:
    """Return the series of each camera, of its zones and lines, and of each space."""
    series_list = []
    for camera in cameras:
        camera_name = camera.name or camera.id
        series_list.append(Series("camera", camera.id, camera.id, False, camera_name, camera_name))
        series_list += [
            Series("zone", camera.id, zone.id, False, zone.name or zone.id, camera_name)
            for zone in camera.zones
        ]
        series_list += [
            Series("line", camera.id, line.id, False, line.name or line.id, camera_name)
            for line in camera.lines
        ]
    return series_list + [
        Series("space", "", space.id, bool(space.doors), space.name or space.id) for space in spaces
    ]


def record_removed_series(
    connection: Connection, old_resources: Collection[object], new_resources: Collection[object]
) -> None:
    """Store the series that are in the cameras and spaces of `old_resources` only."""
    remaining_keys = {series.key for series in _list_resource_series(new_resources)}
    rows = [
        series._asdict()
        for series in _list_resource_series(old_resources)
        if series.key not in remaining_keys
    ]
    if rows:
        statement = build_upsert(connection, removed_series).values(
            removed_at=build_now_expression(connection)
        )
        updated_values = {
            column.name: column for column in statement.excluded if not column.primary_key
        }
        connection.execute(
            statement.on_conflict_do_update(index_elements=SERIES_KEY_COLUMNS, set_=updated_values),
            rows,
        )


def read_removed_series(connection: Connection, site: Site) -> list[Series]:
    """Return the series that have history and are not in `site`."""
    has_history = exists().where(
        rollups.c.interval == "day",
        *(rollups.c[name] == removed_series.c[name] for name in SERIES_KEY_COLUMNS),
    )
    rows = connection.execute(select(*removed_series.c[Series._fields]).where(has_history))
    configured_keys = {series.key for series in list_series(site.cameras, site.spaces)}
    return [series for series in map(Series._make, rows) if series.key not in configured_keys]


def _list_resource_series(resources: Collection[object]) -> list[Series]:
    return list_series(
        (resource for resource in resources if isinstance(resource, Camera)),
        (resource for resource in resources if isinstance(resource, Space)),
    )

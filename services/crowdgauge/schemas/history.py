"""The history models, which are identical in API responses and `history.minute` messages."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Self

from pydantic import Field

from crowdgauge.analytics.rollups import Subject
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store.history import Point, Statistic
from crowdgauge.store.series import Series


# Not a `ResponseModel`: a chart has tens of thousands, and a model takes 3 times as long to build.
@dataclass(slots=True)
class HistoryPoint:
    """One period. A value is null if nothing was observed, or if the subject has no such value."""

    start: datetime
    end: datetime
    observed: Annotated[float, Field(description="The observed fraction of the period, 0 to 1.")]
    mean: Annotated[float | None, Field(description="The mean count over the observed time.")]
    peak: int | None
    crossings_in: Annotated[int | None, Field(alias="in")]
    crossings_out: Annotated[int | None, Field(alias="out")]
    density: Annotated[Statistic | None, Field(description="A zone's persons/m².")]
    wait_seconds: Annotated[
        Statistic | None, Field(description="A queue's expected wait, while it was not empty.")
    ]
    dwell_seconds: Annotated[
        Statistic | None, Field(description="The duration of the stays in a zone that ended.")
    ]

    @classmethod
    def from_point(cls, point: Point) -> Self:
        return cls(
            _to_datetime(point.start),
            _to_datetime(point.end),
            point.observed,
            point.mean,
            point.peak,
            point.crossings_in,
            point.crossings_out,
            point.density,
            point.wait_seconds,
            point.dwell_seconds,
        )


class SeriesInfo(ResponseModel):
    """A camera, zone, line or space that has a history."""

    subject: Subject
    id: str
    camera_id: str | None
    """Null for a space."""
    name: str
    """The subject's name, or else its id."""
    camera_name: str | None

    @staticmethod
    def from_series(series: Series) -> SeriesInfo:
        return SeriesInfo(
            subject=series.subject,
            id=series.id,
            camera_id=series.camera_id or None,
            name=series.name,
            camera_name=series.camera_name or None,
        )


class HistorySeries(ResponseModel):
    """The history of one camera, zone, line or space."""

    subject: Subject
    id: str
    camera_id: str | None
    """Null for a space."""
    points: list[HistoryPoint]

    @classmethod
    def from_points(cls, series: Series, stored_points: list[Point]) -> Self:
        points = list(map(HistoryPoint.from_point, stored_points))
        camera_id = series.camera_id or None
        return cls(subject=series.subject, id=series.id, camera_id=camera_id, points=points)


@lru_cache(maxsize=1024)  # All series in a response have the same period bounds.
def _to_datetime(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time, UTC)

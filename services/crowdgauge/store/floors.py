"""The cameras' recent floor samples, which the leader fuses, and the floors' plan images."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, fields

from sqlalchemy import Connection, delete, insert, select

from crowdgauge.analytics.floors.observations import FloorSample
from crowdgauge.store.database import build_upsert
from crowdgauge.store.tables import floor_plans, floor_samples

SAMPLE_RETENTION_SECONDS = 30


@dataclass(frozen=True, slots=True)
class PlanExtent:
    """The floor rectangle that a plan image shows, in metres, and the time of its upload."""

    left_m: float
    bottom_m: float
    width_m: float
    height_m: float
    uploaded_at: float


def add_floor_samples(connection: Connection, samples: Mapping[str, Sequence[FloorSample]]) -> None:
    """Store `samples`, by camera id."""
    rows = [
        {"time": sample.time, "camera_id": camera_id, "data": sample.encode_observations()}
        for camera_id, camera_samples in samples.items()
        for sample in camera_samples
    ]
    if rows:
        # A time repeats only if a clock was set back.
        connection.execute(build_upsert(connection, floor_samples).on_conflict_do_nothing(), rows)


def read_floor_samples(
    connection: Connection, camera_ids: Collection[str], since: float, until: float
) -> dict[str, list[FloorSample]]:
    """Return the samples from `since` to `until` in time order, by camera id."""
    columns = floor_samples.c
    query = select(columns.camera_id, columns.time, columns.data).order_by(columns.time)
    query = query.where(columns.time.between(since, until), columns.camera_id.in_(camera_ids))
    samples = defaultdict(list)
    for camera_id, time, data in connection.execute(query).all():
        samples[camera_id].append(FloorSample.decode(time, data))
    return samples


def delete_expired_samples(connection: Connection, now: float) -> None:
    is_expired = floor_samples.c.time < now - SAMPLE_RETENTION_SECONDS
    connection.execute(delete(floor_samples).where(is_expired))


def write_plan(connection: Connection, floor_id: str, extent: PlanExtent, image: bytes) -> None:
    delete_plan(connection, floor_id)
    connection.execute(insert(floor_plans).values(floor_id=floor_id, image=image, **asdict(extent)))


def delete_plan(connection: Connection, floor_id: str) -> None:
    connection.execute(delete(floor_plans).where(floor_plans.c.floor_id == floor_id))


def read_plan_extent(connection: Connection, floor_id: str) -> PlanExtent | None:
    columns = [floor_plans.c[field.name] for field in fields(PlanExtent)]
    row = connection.execute(select(*columns).where(floor_plans.c.floor_id == floor_id)).first()
    return PlanExtent(*row) if row else None


def read_plan_image(connection: Connection, floor_id: str) -> bytes | None:
    query = select(floor_plans.c.image).where(floor_plans.c.floor_id == floor_id)
    image: bytes | None = connection.scalar(query)
    return image

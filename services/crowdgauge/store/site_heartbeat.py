"""When any aggregator last reached the database, from which the site's outages are derived."""

from sqlalchemy import Connection, select, update

from crowdgauge.store.database import build_now_expression
from crowdgauge.store.events import NewEvent, append_events
from crowdgauge.store.tables import site_heartbeat


def record_site_heartbeat(connection: Connection, max_gap_seconds: float, cause: str) -> None:
    """Append `site.resumed` if the previous heartbeat is older than `max_gap_seconds`.

    The row lock ensures that only one replica reports an outage.
    """
    previous_time = connection.scalar(select(site_heartbeat.c.time).with_for_update())
    statement = update(site_heartbeat).values(time=build_now_expression(connection))
    now = connection.execute(statement.returning(site_heartbeat.c.time)).scalar_one()
    if previous_time is not None and now - previous_time > max_gap_seconds:
        data = {
            "down_at": previous_time,
            "resumed_at": now,
            "duration_seconds": round(now - previous_time, 3),
            "cause": cause,
        }
        append_events(connection, [NewEvent("site.resumed", now, data)])

"""The metrics of the whole site, which only the leader exports."""

import math
import time
from collections.abc import Iterator
from copy import copy
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import Connection, func, select

from crowdgauge.config import Site
from crowdgauge.config.alerts import Severity
from crowdgauge.schemas.state_builder import CommittedState, StateBuilder
from crowdgauge.store.database import Database
from crowdgauge.store.tables import alerts

UPDATE_INTERVAL_SECONDS = 2.0
MAX_AGE_SECONDS = 10.0
"""Older values are not exported, so that an outage shows as unknown."""


class SiteMetrics:
    """A Prometheus collector. A scrape reads only memory, so it works during an outage."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._update_time = -math.inf
        self._gauges: list[GaugeMetricFamily] = []

    def update_if_due(self, site: Site) -> None:
        if time.monotonic() - self._update_time >= UPDATE_INTERVAL_SECONDS:
            with self._database.read() as connection:
                self._gauges = [
                    *_read_space_gauges(connection, site),
                    _read_alert_gauge(connection),
                ]
            self._update_time = time.monotonic()

    def clear(self) -> None:
        self._update_time = -math.inf

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if time.monotonic() - self._update_time < MAX_AGE_SECONDS:
            # The registry replaces the samples of the object that it is given.
            yield from map(copy, self._gauges)


def _read_space_gauges(connection: Connection, site: Site) -> list[GaugeMetricFamily]:
    gauges = [
        GaugeMetricFamily(f"crowdgauge_space_{name}", description, labels=["space"])
        for name, description in (
            ("online", "1 while every camera of the space is counted"),
            ("occupancy", "People in the space"),
            ("capacity", "The maximum number of people allowed"),
        )
    ]
    builder = StateBuilder(CommittedState.read(connection, site), {})
    for state in map(builder.get_space_state, site.spaces):
        values = (state.status == "online", state.occupancy, state.capacity)
        for gauge, value in zip(gauges, values, strict=True):
            if value is not None:
                gauge.add_metric([state.space_id], value)
    return gauges


def _read_alert_gauge(connection: Connection) -> GaugeMetricFamily:
    query = select(alerts.c.severity, func.count()).where(alerts.c.cleared_at.is_(None))
    counts = {row[0]: row[1] for row in connection.execute(query.group_by(alerts.c.severity))}
    gauge = GaugeMetricFamily("crowdgauge_alerts_open", "Open alerts", labels=["severity"])
    for severity in get_args(Severity):
        gauge.add_metric([severity], counts.get(severity, 0))
    return gauge

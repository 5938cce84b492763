"""Alerts: one row per alert, and one event per transition."""

import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, or_, select, tuple_, update

from crowdgauge.analytics.results import AlertChange
from crowdgauge.config import AlertRule
from crowdgauge.config.alerts import AlertKind, Severity
from crowdgauge.config.label_selector import LabelSelector
from crowdgauge.store.database import build_now_expression, build_upsert
from crowdgauge.store.events import NewEvent, append_events, build_label_conditions
from crowdgauge.store.tables import alerts

_ID_NAMESPACE = uuid.UUID("0d1c2f6e-5b0a-4c5e-9a57-7c0a6a0e3b11")
_IS_OPEN = alerts.c.cleared_at.is_(None)
_IS_ACKNOWLEDGED = alerts.c.acknowledged_at.is_not(None)

Comparison = Literal["above", "below"]


@dataclass(frozen=True, slots=True)
class Alert:
    """An alert of a camera or a space. It is open until `cleared_at` is set.

    Attributes:
        value: The rule's value when it fired.
        met_at: When its condition was first met, one hold time before `fired_at`.
        threshold: See `AlertChange`, also for `peak` and `peak_at`.
    """

    id: str
    rule_id: str
    kind: AlertKind
    severity: Severity
    camera_id: str | None
    space_id: str | None
    zone_id: str | None
    line_id: str | None
    labels: dict[str, str]
    value: float | None
    detail: str
    met_at: float
    fired_at: float
    cleared_at: float | None = None
    acknowledged_at: float | None = None
    acknowledged_by: str | None = None
    trace_id: str | None = None
    model_version: str | None = None
    received_at: float | None = None
    committed_at: float | None = None
    threshold: float | None = None
    comparison: Comparison = "above"
    peak: float | None = None
    peak_at: float | None = None
    note: str = ""


class AlertTexts(NamedTuple):
    """The columns of an alert that a search reads."""

    rule_id: str
    camera_id: str | None
    space_id: str | None
    zone_id: str | None
    line_id: str | None
    acknowledged_by: str | None
    note: str


@dataclass(frozen=True, slots=True)
class AlertFilter:
    """None matches all alerts. `camera_ids` and `space_ids` are combined with OR.

    Attributes:
        since: With `until`, the half-open range of `fired_at`.
    """

    is_open: bool | None = None
    is_acknowledged: bool | None = None
    camera_ids: Collection[str] | None = None
    space_ids: Collection[str] | None = None
    rule_ids: Collection[str] | None = None
    severities: Collection[Severity] | None = None
    labels: LabelSelector = field(default_factory=dict)
    since: float | None = None
    until: float | None = None
    matches_search: Callable[[AlertTexts], bool] | None = None


@dataclass(frozen=True, slots=True)
class AlertOrigin:
    """The trace, model and frame that caused an alert.

    Attributes:
        trace_id: None if tracing is disabled.
        received_at: When ingest decoded the frame that fired the alert, or None if no frame did.
    """

    trace_id: str | None = None
    model_version: str | None = None
    received_at: float | None = None


@dataclass(frozen=True, slots=True)
class AlertTransition:
    """An `AlertChange` with its camera or space. `change.rule` is the id of one of `rules`.

    Attributes:
        capacity: The space's capacity.
    """

    change: AlertChange
    rules: Sequence[AlertRule]
    camera_id: str | None = None
    space_id: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    origin: AlertOrigin = field(default_factory=AlertOrigin)
    capacity: int | None = None

    @property
    def rule(self) -> AlertRule | None:
        """None if the rule has been removed."""
        return next((rule for rule in self.rules if rule.id == self.change.rule), None)

    @property
    def alert_id(self) -> str:
        unique_name = (
            f"{self.camera_id}/{self.space_id}/{self.change.rule}/{self.change.fired_at:.6f}"
        )
        return str(uuid.uuid5(_ID_NAMESPACE, unique_name))


def record_alerts(connection: Connection, transitions: Iterable[AlertTransition]) -> list[NewEvent]:
    """Open and clear alerts idempotently. Return the events to append."""
    new_events = []
    for transition in transitions:
        if transition.change.state == "fired":
            values = asdict(_create_alert(transition)) | {
                "committed_at": build_now_expression(connection)
            }
            statement = build_upsert(connection, alerts).on_conflict_do_update(
                index_elements=["id"], set_={"cleared_at": None}, where=~_IS_OPEN
            )
            rows = connection.execute(statement.values(values).returning(alerts))
            new_events += [
                _create_event(Alert(**row._mapping), transition.capacity) for row in rows
            ]
        else:
            record_peaks(connection, [transition])
            condition = alerts.c.id == transition.alert_id
            new_events += _clear_alerts(
                connection,
                condition,
                transition.change.time,
                transition.change.value,
                transition.capacity,
            )
    return new_events


def record_peaks(connection: Connection, transitions: Iterable[AlertTransition]) -> None:
    for transition in transitions:
        values = {"peak": transition.change.peak, "peak_at": transition.change.peak_at}
        connection.execute(update(alerts).where(alerts.c.id == transition.alert_id).values(values))


def clear_orphaned_alerts(
    connection: Connection, camera_ids: Collection[str], space_ids: Collection[str], now: float
) -> list[NewEvent]:
    """Clear the open alerts of every camera and space not in `camera_ids` or `space_ids`."""
    configured_subjects = {
        *(("camera", subject_id) for subject_id in camera_ids),
        *(("space", subject_id) for subject_id in space_ids),
    }
    query = select(alerts.c.id, alerts.c.camera_id, alerts.c.space_id)
    orphan_ids = [
        alert_id
        for alert_id, camera_id, space_id in connection.execute(query.where(_IS_OPEN))
        if (("camera", camera_id) if camera_id else ("space", space_id)) not in configured_subjects
    ]
    return _clear_alerts(connection, alerts.c.id.in_(orphan_ids), now, None) if orphan_ids else []


def acknowledge_alert(
    connection: Connection, alert_id: str, actor: str, now: float, note: str = ""
) -> Alert | None:
    """Record the first acknowledgement and its event. Return None for an unknown `alert_id`.

    An actor who acknowledged without a note can add one later, which records another event.
    """
    can_change: ColumnElement[bool] = ~_IS_ACKNOWLEDGED
    if note:
        can_change |= (alerts.c.acknowledged_by == actor) & (alerts.c.note == "")
    acknowledged_at = func.coalesce(alerts.c.acknowledged_at, now)
    row = connection.execute(
        update(alerts)
        .where(alerts.c.id == alert_id, can_change)
        .values(acknowledged_at=acknowledged_at, acknowledged_by=actor, note=note)
        .returning(alerts)
    ).one_or_none()
    if row is None:
        return get_alert(connection, alert_id)
    alert = Alert(**row._mapping)
    data = {
        "alert": alert.id,
        "rule": alert.rule_id,
        "by": actor,
        "note": note,
        "trace_id": alert.trace_id,
    }
    append_events(
        connection, [replace(_create_event(alert), type="alert.acknowledged", time=now, data=data)]
    )
    return alert


def get_alert(connection: Connection, alert_id: str) -> Alert | None:
    row = connection.execute(select(alerts).where(alerts.c.id == alert_id)).one_or_none()
    return Alert(**row._mapping) if row else None


def read_alerts(
    connection: Connection,
    limit: int = 1000,
    alert_filter: AlertFilter | None = None,
    before: tuple[float, str] | None = None,
) -> list[Alert]:
    """Return alerts, newest first. `before` is the previous page's last `(fired_at, id)`."""
    alert_filter = alert_filter or AlertFilter()
    query = select(alerts).where(*_build_conditions(alert_filter))
    if before is not None:
        query = query.where(tuple_(alerts.c.fired_at, alerts.c.id) < before)
    query = query.order_by(alerts.c.fired_at.desc(), alerts.c.id.desc())
    if matches_search := alert_filter.matches_search:
        # In Python, because a search covers display names and ignores accents.
        columns = (alerts.c[name] for name in AlertTexts._fields)
        with connection.execute(query.with_only_columns(alerts.c.id, *columns)) as rows:
            matching_ids = (row[0] for row in rows if matches_search(AlertTexts(*row[1:])))
            query = query.where(alerts.c.id.in_(list(islice(matching_ids, limit))))
    return [Alert(**row._mapping) for row in connection.execute(query.limit(limit))]


def _build_conditions(alert_filter: AlertFilter) -> list[ColumnElement[bool]]:
    flags = ((_IS_OPEN, alert_filter.is_open), (_IS_ACKNOWLEDGED, alert_filter.is_acknowledged))
    conditions: list[ColumnElement[bool]] = [
        condition if flag else ~condition for condition, flag in flags if flag is not None
    ]
    subjects = (
        (alerts.c.camera_id, alert_filter.camera_ids),
        (alerts.c.space_id, alert_filter.space_ids),
    )
    if alternatives := [column.in_(ids) for column, ids in subjects if ids is not None]:
        conditions.append(or_(*alternatives))
    conditions += build_label_conditions(alerts.c.labels, alert_filter.labels)
    if alert_filter.rule_ids is not None:
        conditions.append(alerts.c.rule_id.in_(alert_filter.rule_ids))
    if alert_filter.severities is not None:
        conditions.append(alerts.c.severity.in_(alert_filter.severities))
    if alert_filter.since is not None:
        conditions.append(alerts.c.fired_at >= alert_filter.since)
    if alert_filter.until is not None:
        conditions.append(alerts.c.fired_at < alert_filter.until)
    return conditions


def _create_alert(transition: AlertTransition) -> Alert:
    change, rule = transition.change, transition.rule
    return Alert(
        id=transition.alert_id,
        rule_id=change.rule,
        kind=change.kind,
        severity=change.severity,
        camera_id=transition.camera_id,
        space_id=transition.space_id,
        zone_id=rule.zone if rule else None,
        line_id=rule.line if rule else None,
        labels={**transition.labels, **(rule.labels if rule else {})},
        value=change.value,
        detail=change.detail,
        met_at=change.met_at,
        fired_at=change.fired_at,
        threshold=change.threshold,
        comparison="below" if change.is_below else "above",
        peak=change.peak,
        peak_at=change.peak_at,
        **asdict(transition.origin),
    )


def _clear_alerts(
    connection: Connection,
    condition: ColumnElement[bool],
    time: float,
    value: float | None,
    capacity: int | None = None,
) -> list[NewEvent]:
    rows = connection.execute(
        update(alerts).where(condition, _IS_OPEN).values(cleared_at=time).returning(alerts)
    )
    return [_create_event(replace(Alert(**row._mapping), value=value), capacity) for row in rows]


def _create_event(alert: Alert, capacity: int | None = None) -> NewEvent:
    occupancy = None
    if alert.kind == "capacity" and capacity and alert.value is not None:
        occupancy = round(alert.value * capacity)
    data = {
        "alert": alert.id,
        "rule": alert.rule_id,
        "kind": alert.kind,
        "severity": alert.severity,
        "zone": alert.zone_id,
        "line": alert.line_id,
        "value": alert.value,
        "occupancy": occupancy,
        "capacity": capacity if alert.kind == "capacity" else None,
        "threshold": alert.threshold,
        "comparison": alert.comparison,
        "peak": alert.peak,
        "peak_at": alert.peak_at,
        "detail": alert.detail,
        "met_at": alert.met_at,
        "fired_at": alert.fired_at,
        "received_at": alert.received_at,
        "committed_at": alert.committed_at,
        "model_version": alert.model_version,
        "trace_id": alert.trace_id,
    }
    subject = (alert.camera_id, alert.space_id, alert.labels)
    if alert.cleared_at is None:
        return NewEvent("alert.fired", alert.fired_at, data, *subject)
    return NewEvent("alert.cleared", alert.cleared_at, data, *subject)

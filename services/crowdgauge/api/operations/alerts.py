"""Alerts, their acknowledgement, and alert rules."""

import base64
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from msgspec import structs
from pydantic import Field

from crowdgauge.api.auth.scope import can_access, create_scope_error
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import (
    IdFilter,
    Revision,
    Timestamp,
    create_example_config,
    to_unix_range,
)
from crowdgauge.api.merge_patch import MergePatch
from crowdgauge.api.operation import define_operation
from crowdgauge.api.pagination import DEFAULT_PAGE_SIZE, Cursor, PagedResponse, PageSize, paginate
from crowdgauge.api.resource_editor import ResourceEditor, ResourceMetadata
from crowdgauge.api.search import create_alert_matcher
from crowdgauge.config import AlertRule as AlertRuleConfig
from crowdgauge.config import Site
from crowdgauge.config.alerts import AlertKind, Severity
from crowdgauge.config.fields import ConfigModel, Id, Text
from crowdgauge.config.label_selector import LabelTerms, parse_label_selector
from crowdgauge.config.playback import format_playback_url
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store import alerts
from crowdgauge.store.alert_snapshots import SnapshotMoment, read_snapshots

PLAYBACK_MARGIN_SECONDS = 30
"""A playback link starts this long before an alert's condition, and ends this long after it."""


class PlaybackLink(ResponseModel):
    """A camera's `playback_url`, filled in with the times of an alert."""

    camera_id: str
    url: str


class Alert(ResponseModel):
    """An alert of a camera or a space. It is open until `cleared_at` is set."""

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
    """The monitored value at `fired_at`."""
    detail: str
    met_at: datetime
    """When the condition was first met, one hold time before `fired_at`."""
    fired_at: datetime
    cleared_at: datetime | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    """The id of the acknowledging key, or `user:` and the name of the signed-in person."""
    trace_id: str | None
    """The OpenTelemetry trace id, if tracing is enabled."""
    model_version: str | None
    """The detector's version. For a space, its cameras' versions, separated by commas."""
    received_at: datetime | None
    """When the triggering frame was decoded. Null if no single frame triggered the alert."""
    committed_at: datetime | None
    threshold: float | None
    """The rule's threshold at `fired_at`. Null for a `camera` alert, or if it was not recorded."""
    comparison: alerts.Comparison
    peak: float | None
    """The highest value since `fired_at`, or the lowest if `comparison` is `below`."""
    peak_at: datetime | None
    duration_seconds: float | None
    """From `fired_at` to `cleared_at`. Null while it is open."""
    note: str
    """The note of the acknowledgement."""
    camera_ids: list[str]
    """Its camera, or the present cameras of its space, within the key's scope."""
    playback_links: list[PlaybackLink]
    """For each of `camera_ids` that has a `playback_url`."""


class Acknowledgement(ConfigModel):
    """The optional body of an acknowledgement."""

    model_config = create_example_config(note="Opened the second gate")

    note: Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")] = ""


class AlertSnapshot(ResponseModel):
    """A blurred frame from the firing or the peak of an alert."""

    moment: SnapshotMoment
    camera_id: str
    time: datetime
    """When the frame was captured."""
    expires_at: datetime
    jpeg_base64: str


class ListAlertSnapshotsResponse(ResponseModel):
    """Snapshots, ordered by camera id."""

    snapshots: list[AlertSnapshot]


class ListAlertsResponse(PagedResponse):
    """Alerts, newest first."""

    alerts: list[Alert]


class AlertRule(ResourceMetadata, AlertRuleConfig):
    """A condition that fires once after its hold time, and clears once after it has ended."""

    model_config = create_example_config(id="crowded", kind="count", camera="entrance", above=30)


class ListAlertRulesResponse(PagedResponse):
    """Alert rules, sorted by id."""

    rules: list[AlertRule]


_RULE_EDITOR = ResourceEditor("alert", "rule", AlertRuleConfig, AlertRule)
_RULE_PATH = "/v1/alert-rules/{rule_id}"
_NO_NOTE = Acknowledgement.model_construct()


@define_operation("GET /v1/alerts", "viewer")
def list_alerts(
    call: CallContext,
    open: Annotated[bool | None, Field(description="Only open, or only cleared, alerts.")] = None,
    camera_id: IdFilter = (),
    space_id: IdFilter = (),
    label: LabelTerms = (),
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Annotated[Cursor, Field(pattern=r"^[0-9]{1,12}\.[0-9]{1,20}_.+$")] = None,
    since: Timestamp = None,
    until: Timestamp = None,
    severity: Annotated[tuple[Severity, ...], Field(max_length=3, fail_fast=True)] = (),
    rule_id: Annotated[tuple[Id, ...], Field(max_length=1000, fail_fast=True)] = (),
    acknowledged: bool | None = None,
    search: Annotated[
        Text, Field(description="Words to find in names, ids, `acknowledged_by` and `note`.")
    ] = "",
) -> ListAlertsResponse:
    """List alerts, newest first. `since` and `until` select by `fired_at`."""
    config = call.cache.read_config()
    camera_ids, space_ids = call.select_subject_ids(config, camera_id, space_id)
    start_time, end_time = to_unix_range(since, until, config.site.timezone)
    alert_filter = alerts.AlertFilter(
        is_open=open,
        is_acknowledged=acknowledged,
        camera_ids=camera_ids,
        space_ids=space_ids,
        rule_ids=rule_id or None,
        severities=severity or None,
        labels=parse_label_selector(label),
        since=start_time,
        until=end_time,
        matches_search=create_alert_matcher(search, config.site) if search.strip() else None,
    )
    fired_at, _, alert_id = (cursor or "").partition("_")
    with call.open_read_transaction() as connection:
        rows = alerts.read_alerts(
            connection,
            limit + 1,
            alert_filter,
            before=(float(fired_at), alert_id) if cursor else None,
        )
    page, next_cursor = paginate(rows, lambda alert: f"{alert.fired_at!r}_{alert.id}", limit)
    return ListAlertsResponse(
        alerts=_build_alerts(call, config.site, page), next_cursor=next_cursor
    )


@define_operation("GET /v1/alerts/{alert_id}", "viewer")
def get_alert(call: CallContext, alert_id: Id) -> Alert:
    """Read an alert."""
    return _build_alert(call, _read_alert(call, alert_id))


@define_operation("GET /v1/alerts/{alert_id}/snapshots", "viewer")
def list_alert_snapshots(call: CallContext, alert_id: Id) -> ListAlertSnapshotsResponse:
    """List the blurred snapshots that a rule with `snapshot_days` has kept of an alert."""
    alert, media = _read_alert(call, alert_id), call.backend.media
    return ListAlertSnapshotsResponse(
        snapshots=[
            AlertSnapshot.model_validate(
                structs.asdict(snapshot) | {"jpeg_base64": base64.b64encode(snapshot.jpeg).decode()}
            )
            for snapshot in (read_snapshots(media, alert.id) if media else ())
            if not call.key.is_limited or snapshot.camera_id in call.key.cameras
        ]
    )


@define_operation(
    "POST /v1/alerts/{alert_id}/acknowledge", "operator", body_field="acknowledgement"
)
def acknowledge_alert(
    call: CallContext, alert_id: Id, acknowledgement: Acknowledgement = _NO_NOTE
) -> Alert:
    """Acknowledge an alert. It stays open, and only the first acknowledgement is kept.

    Whoever acknowledged it without a note can add one. Any other later note is rejected.
    """
    _read_alert(call, alert_id)
    note = acknowledgement.note.strip()
    with call.open_audited_transaction() as connection:
        alert = alerts.acknowledge_alert(connection, alert_id, call.key.id, time.time(), note)
        if alert and note and note != alert.note:
            message = f"{alert.acknowledged_by} has already acknowledged it; the note is not saved"
            raise ApiError(ErrorReason.EXISTS, message, "acknowledgement", "note")
    return _build_alert(call, _read_alert(call, alert_id))


def _read_alert(call: CallContext, alert_id: str) -> alerts.Alert:
    with call.open_read_transaction() as connection:
        alert = alerts.get_alert(connection, alert_id)
    camera_ids, space_ids = call.select_subject_ids(call.cache.read_config(), (), ())
    if alert is None:
        raise ApiError(ErrorReason.NOT_FOUND, f"there is no alert {alert_id!r}", "alert_id")
    if call.key.is_limited and not (
        alert.camera_id in (camera_ids or ()) or alert.space_id in (space_ids or ())
    ):
        raise create_scope_error("alert_id")
    return alert


def _build_alert(call: CallContext, alert: alerts.Alert) -> Alert:
    return _build_alerts(call, call.cache.read_config().site, [alert])[0]


def _build_alerts(call: CallContext, site: Site, rows: Sequence[alerts.Alert]) -> list[Alert]:
    if not rows:
        return []
    templates = {
        camera.id: camera.playback_url
        for camera in site.cameras
        if can_access(call.key, camera, site)
    }
    members = site.resolve_space_members() if any(alert.space_id for alert in rows) else {}

    def build_alert(alert: alerts.Alert) -> Alert:
        space_members = members.get(alert.space_id or "")
        candidate_ids = space_members.camera_ids if space_members else {alert.camera_id}
        camera_ids = sorted(templates.keys() & candidate_ids)
        times = {
            "time": alert.fired_at,
            "start": alert.met_at - PLAYBACK_MARGIN_SECONDS,
            "end": (alert.cleared_at or time.time()) + PLAYBACK_MARGIN_SECONDS,
        }
        links = [
            PlaybackLink(
                camera_id=camera_id, url=format_playback_url(template, times, site.timezone)
            )
            for camera_id in camera_ids
            if (template := templates.get(camera_id))
        ]
        duration = None if alert.cleared_at is None else round(alert.cleared_at - alert.fired_at, 3)
        return Alert.model_validate(
            asdict(alert)
            | {"duration_seconds": duration, "camera_ids": camera_ids, "playback_links": links}
        )

    return list(map(build_alert, rows))


def _check_media_storage(call: CallContext, rule: AlertRule) -> None:
    if rule.snapshot_days and call.backend.media is None:
        message = "this server stores no images; start it with --media-dir"
        raise ApiError(ErrorReason.INVALID, message, "rule", "snapshot_days")


@define_operation("GET /v1/alert-rules", "viewer")
def list_alert_rules(
    call: CallContext,
    label: LabelTerms = (),
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Cursor = None,
) -> ListAlertRulesResponse:
    """List the alert rules."""
    rules, next_cursor = _RULE_EDITOR.list_resources(call, cursor, limit, label)
    return ListAlertRulesResponse(rules=rules, next_cursor=next_cursor)


@define_operation(f"GET {_RULE_PATH}", "viewer")
def get_alert_rule(call: CallContext, rule_id: Id) -> AlertRule:
    """Read an alert rule."""
    return _RULE_EDITOR.get_resource(call, rule_id)


@define_operation(
    "POST /v1/alert-rules",
    "operator",
    body_field="rule",
    success_status=201,
    invalidates_cache=True,
)
def create_alert_rule(call: CallContext, rule: AlertRule) -> AlertRule:
    """Create an alert rule."""
    _check_media_storage(call, rule)
    return _RULE_EDITOR.create_resource(call, rule)


@define_operation(f"PUT {_RULE_PATH}", "operator", body_field="rule", invalidates_cache=True)
def update_alert_rule(
    call: CallContext, rule_id: Id, rule: AlertRule, revision: Revision = None
) -> AlertRule:
    """Replace an alert rule."""
    _check_media_storage(call, rule)
    return _RULE_EDITOR.update_resource(call, rule_id, rule, revision)


@define_operation(f"PATCH {_RULE_PATH}", "operator", body_field="patch", invalidates_cache=True)
def patch_alert_rule(
    call: CallContext, rule_id: Id, patch: MergePatch, revision: Revision = None
) -> AlertRule:
    """Change some fields of an alert rule."""
    return _RULE_EDITOR.patch_resource(call, rule_id, update_alert_rule)


@define_operation(f"DELETE {_RULE_PATH}", "operator", invalidates_cache=True)
def delete_alert_rule(call: CallContext, rule_id: Id, revision: Revision = None) -> None:
    """Delete an alert rule. Its open alert is cleared."""
    _RULE_EDITOR.delete_resource(call, rule_id, revision)

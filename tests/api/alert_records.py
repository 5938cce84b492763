"""Writes the alerts that an aggregator would write."""

from dataclasses import replace

from crowdgauge.analytics.results import AlertChange
from crowdgauge.store.alerts import AlertTransition, record_alerts


def record_alert(store, rule_id, fired_at, value, peak=None, duration_seconds=None):
    """Fire an alert of a configured rule, clear it if it has a duration, and return it."""
    rule = store.read_config().entries["alert", rule_id].resource
    fired = AlertChange(
        *(fired_at, rule.id, "fired", rule.kind, rule.severity, value, fired_at - 5, fired_at),
        threshold=rule.fire_threshold,
        is_below=rule.is_below,
        peak=value,
        peak_at=fired_at,
    )
    changes = [fired]
    if duration_seconds is not None:
        cleared_at = fired_at + duration_seconds
        changes.append(
            replace(fired, state="cleared", time=cleared_at, peak=peak, peak_at=fired_at + 1)
        )
    transitions = [AlertTransition(change, [rule], rule.camera, rule.space) for change in changes]
    with store.database.write() as connection:
        record_alerts(connection, transitions)
    return transitions[0]

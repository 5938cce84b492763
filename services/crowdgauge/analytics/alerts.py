"""Alert rule evaluation, with hold times and hysteresis so that an alert fires and clears once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo

from crowdgauge.analytics.results import AlertChange
from crowdgauge.config import AlertRule, OpeningHours
from crowdgauge.config.alerts import WEEKDAYS
from crowdgauge.config.fields import parse_minute_of_day
from crowdgauge.serialization import StateStruct

DIP_DECAY_RATE = 2.0
"""Each second at or below the threshold removes this many seconds of hold progress. A reset at
every dip would let a few missed detections per minute suppress the alert for a real crowd."""
_EPSILON_SECONDS = 1e-4


class RuleState(StateStruct):
    """One rule's progress towards firing or clearing.

    Attributes:
        progress_rate: Seconds of progress per second, set by the latest value.
        met_at: The time at which the condition was first met.
    """

    progress_seconds: float = 0.0
    progress_rate: float = 0.0
    met_at: float = 0.0
    open_alert: AlertChange | None = None


class AlertMonitor:
    """Evaluates the alert rules of one camera or one space."""

    def __init__(
        self,
        rules: Iterable[AlertRule],
        timezone: tzinfo,
        states: Mapping[str, RuleState] | None = None,
    ) -> None:
        self._rules = {rule.id: rule for rule in rules}
        self._timezone = timezone
        # The state of a removed rule is kept until the next update has cleared its open alert.
        self._states = {rule_id: RuleState() for rule_id in self._rules} | {
            rule_id: state
            for rule_id, state in (states or {}).items()
            if state.open_alert or rule_id in self._rules
        }

    def get_state(self) -> dict[str, RuleState]:
        return self._states

    @property
    def open_alerts(self) -> tuple[AlertChange, ...]:
        return tuple(state.open_alert for state in self._states.values() if state.open_alert)

    def get_seconds_to_change(self) -> float:
        """Return the time until an alert fires or clears, if no value changes."""
        remaining_seconds = [
            _get_required_seconds(rule, state) - state.progress_seconds
            for rule_id, rule in self._rules.items()
            if (state := self._states[rule_id]).progress_rate > 0
        ]
        return max(min(remaining_seconds, default=float("inf")), _EPSILON_SECONDS)

    def will_fire_within(self, seconds: float) -> bool:
        """Return whether a rule's hold time completes within `seconds`."""
        return any(
            state.progress_seconds + state.progress_rate * seconds
            >= rule.effective_hold_seconds - _EPSILON_SECONDS
            for rule_id, rule in self._rules.items()
            if (state := self._states[rule_id]).progress_rate and not state.open_alert
        )

    def update(
        self,
        get_value: Callable[[AlertRule], float | None],
        time: float,
        observed_seconds: float,
        *,
        is_lower_bound: bool = False,
        detail: str = "",
        is_selected: Callable[[AlertRule], bool] | None = None,
    ) -> list[AlertChange]:
        """Advance every rule to `time`, and return the alerts that fired or cleared.

        Args:
            get_value: Returns a rule's current value. None is unknown: it neither fires nor clears.
            time: The current time.
            observed_seconds: The duration for which the previous values were observed.
            is_lower_bound: Some people are not counted, so a value can fire an alert but not
                clear it. For a rule with `below`, it is the reverse.
            detail: The `detail` of a camera alert that fires.
            is_selected: Rules for which it returns false keep their state. None selects all.
        """
        changes = []
        for rule_id, state in list(self._states.items()):
            rule = self._rules.get(rule_id)
            if (alert := state.open_alert) and (
                rule is None or (rule.kind, rule.is_below) != (alert.kind, alert.is_below)
            ):
                changes.append(_clear_alert(state, alert, time, None))
            if rule is None:
                del self._states[rule_id]
                continue
            if is_selected and not is_selected(rule):
                continue
            value = get_value(rule)
            if rule.uses_time_of_day and not self._is_rule_active(rule, time):
                value, is_met = 0 if rule.hours else value, bool(state.open_alert)
            else:
                is_met = _evaluate_value(state, rule, value, time, is_lower_bound)
            if not _advance_rule(state, rule, is_met, time, observed_seconds):
                continue
            if state.open_alert:
                changes.append(_clear_alert(state, state.open_alert, time, value))
            else:
                rule_detail = detail if rule.kind == "camera" else ""
                changes.append(_fire_alert(state, rule, time, value, rule_detail))
        return changes

    def _is_rule_active(self, rule: AlertRule, time: float) -> bool:
        local_time = datetime.fromtimestamp(time, self._timezone)
        is_scheduled = not rule.schedule or is_within_opening_hours(rule.schedule, local_time)
        return is_scheduled and not is_within_opening_hours(rule.hours, local_time)


def is_within_opening_hours(hours: Sequence[OpeningHours], local_time: datetime) -> bool:
    minute = local_time.hour * 60 + local_time.minute
    today, yesterday = WEEKDAYS[local_time.weekday()], WEEKDAYS[local_time.weekday() - 1]
    for period in hours:
        open_minute = parse_minute_of_day(period.open)
        close_minute = parse_minute_of_day(period.close)
        if close_minute <= open_minute:
            close_minute += 24 * 60
        if today in period.days and open_minute <= minute < close_minute:
            return True
        if yesterday in period.days and minute + 24 * 60 < close_minute:
            return True
    return False


def _get_required_seconds(rule: AlertRule, state: RuleState) -> float:
    return rule.clear_seconds if state.open_alert else rule.effective_hold_seconds


def _evaluate_value(
    state: RuleState, rule: AlertRule, value: float | None, time: float, is_lower_bound: bool
) -> bool:
    """Update the open alert's peak, and return whether `value` meets the condition to change."""
    if value is None:
        return False
    is_lower_bound = is_lower_bound and rule.kind not in ("camera", "wrong_way")
    is_understated = is_lower_bound and rule.is_below
    if (alert := state.open_alert) is None:
        return not is_understated and rule.is_beyond(value, rule.fire_threshold)
    if alert.peak is not None and not is_understated and rule.is_beyond(value, alert.peak):
        state.open_alert = replace(alert, peak=value, peak_at=time)
    can_clear = not is_lower_bound or rule.is_below
    return can_clear and not rule.is_beyond(value, rule.clear_threshold)


def _advance_rule(
    state: RuleState, rule: AlertRule, is_met: bool, time: float, observed_seconds: float
) -> bool:
    """Update `state`, and return whether the alert fires or clears now."""
    progress_seconds = state.progress_seconds + state.progress_rate * observed_seconds
    state.progress_seconds = max(0.0, progress_seconds)
    if state.open_alert:
        state.progress_seconds *= is_met
        state.progress_rate = float(is_met)
    else:
        if is_met and not state.progress_seconds and state.progress_rate <= 0:
            state.met_at = time
        state.progress_rate = 1.0 if is_met else -DIP_DECAY_RATE
    return (
        is_met and state.progress_seconds >= _get_required_seconds(rule, state) - _EPSILON_SECONDS
    )


def _fire_alert(
    state: RuleState, rule: AlertRule, time: float, value: float | None, detail: str
) -> AlertChange:
    state.progress_seconds = state.progress_rate = 0.0
    alert = AlertChange(
        time, rule.id, "fired", rule.kind, rule.severity, value, state.met_at, time, detail
    )
    if rule.kind != "camera":
        alert = replace(
            alert, threshold=rule.fire_threshold, is_below=rule.is_below, peak=value, peak_at=time
        )
    state.open_alert = alert
    return alert


def _clear_alert(
    state: RuleState, alert: AlertChange, time: float, value: float | None
) -> AlertChange:
    state.progress_seconds, state.progress_rate, state.open_alert = 0.0, 0.0, None
    # An alert for a delay fires on the wall clock and clears on frame time, which lags it.
    return replace(alert, time=max(time, alert.fired_at), state="cleared", value=value)

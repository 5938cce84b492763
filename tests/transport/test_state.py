from crowdgauge.analytics.results import ZoneReading
from crowdgauge.transport.state import STATE_TTL_SECONDS, CameraState

STATE = CameraState(
    100.0, "online", None, 99.9, 3, zones={"a": ZoneReading(2, peak_at=(0.5, 0.25))}
)


def test_fresh_state_round_trips():
    assert CameraState.decode(STATE.encode(), 101) == STATE


def test_stale_or_missing_state_has_null_count():
    stale_state = CameraState.decode(STATE.encode(), 101 + STATE_TTL_SECONDS)
    assert (stale_state.status, stale_state.count, stale_state.zones, stale_state.time) == (
        "offline",
        None,
        {},
        99.9,
    )
    assert CameraState.decode(None, 101).count is None

"""The published state of a camera whose frames ingest has flagged as tampered."""

import pytest

from tests.support.waiting import wait_until


@pytest.mark.parametrize(("tamper_kind", "is_counted"), [("frozen", False), ("moved", True)])
def test_tampered_camera_has_no_zones_until_it_recovers(harness, tamper_kind, is_counted):
    harness.enter_context(harness.run_replica())
    harness.send_frames(10)
    state = wait_until(
        lambda: (
            harness.send_frames(tamper_kind=tamper_kind)
            or ((current := harness.get_state()).status == tamper_kind and current)
        )
    )
    assert (bool(state.count), state.count is None) == (is_counted, not is_counted)
    assert (state.zones, tamper_kind in state.cause) == ({}, True)
    wait_until(lambda: harness.send_frames() or "left" in harness.get_state().zones)

"""The keys of alert rules, and a camera's link template."""

from zoneinfo import ZoneInfo

import pytest

from crowdgauge.config import Camera, Site, SiteError, validate_model
from crowdgauge.config.playback import format_playback_url

CAMERA = {
    "id": "cam",
    "source": "a.mp4",
    "zones": [{"id": "z", "polygon": [[0, 0], [1, 0], [1, 1]]}],
}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "count", "above": 5, "below": 2}, "either above or below"),
        ({"kind": "count", "below": 5, "clear_at": 4}, "at least below, which is 5"),
        ({"kind": "count", "below": 0}, "greater than 0"),
        ({"kind": "dwell", "zone": "z", "below": 5}, "does not use this key"),
        ({"kind": "wait", "zone": "z", "above": 60}, "set the zone's kind to queue"),
        ({"kind": "camera", "snapshot_days": 0}, "greater than or equal to 1"),
    ],
)
def test_invalid_rule_is_rejected(fields, message):
    with pytest.raises(SiteError, match=message):
        validate_model(
            Site, {"cameras": [CAMERA], "alerts": [{"id": "r", "camera": "cam"} | fields]}
        )


@pytest.mark.parametrize(
    ("placeholder", "expected"),
    [
        ("{time}", "2027-01-15T08:00:00Z"),
        ("{time:unix}", "1800000000"),
        ("{start:unix_ms}", "1799999970500"),
        ("{time:%Y-%m-%d %H:%M%z}", "2027-01-15%2017:00%2B0900"),
        ("{time:utc:%Y%m%dT%H%M%SZ}", "20270115T080000Z"),
    ],
)
def test_playback_placeholder_is_formatted(placeholder, expected):
    camera = validate_model(Camera, CAMERA | {"playback_url": f"https://nvr/a%20b?t={placeholder}"})
    times = {"time": 1_800_000_000, "start": 1_799_999_970.5}
    url = format_playback_url(camera.playback_url, times, ZoneInfo("Asia/Tokyo"))
    assert url == f"https://nvr/a%20b?t={expected}"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("nvr/play?t={time}", "write a URL"),
        ("JavaScript://x/%0Aalert(1)", "write a URL"),
        ("https://admin:secret@nvr/{time}", "remove its user and password"),
        ("https://nvr/{when}", "a placeholder is"),
        ("https://nvr/{time:%Q}", "a placeholder is"),
        ("https://nvr/{time:unix%Y}x{", "a placeholder is"),
    ],
)
def test_invalid_playback_template_is_rejected(template, message):
    with pytest.raises(SiteError, match=message):
        validate_model(Camera, CAMERA | {"playback_url": template})

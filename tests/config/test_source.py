from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.config import Camera, Source
from crowdgauge.errors import UserError


@pytest.mark.parametrize(
    "password",
    [
        "p@ss",
        "a:b",
        "a/b",
        "123/4",
        "a#b",
        "a?b",
        "100%",
        "5%zz",
        "%ab",
        "a+b",
        "a b",
        "@:/#?%41+ ",
    ],
)
@pytest.mark.parametrize("encode", [str, lambda text: quote(text, safe="")], ids=["raw", "encoded"])
def test_special_character_password_round_trips_and_is_masked(password, encode):
    source = Source.parse(f"rtsp://j.doe:{encode(password)}@10.0.0.7:554/live")
    url = urlsplit(source.format_unmasked())
    assert (url.username, unquote(url.password)) == ("j.doe", password)
    assert (url.hostname, url.port, url.path) == ("10.0.0.7", 554, "/live")
    assert str(source) == "rtsp://j.doe:***@10.0.0.7:554/live"


@given(st.text("ab1@:/#?%+ =&é", max_size=12))
def test_any_encoded_password_round_trips(password):
    source = Source.parse(f"rtsp://admin:{quote(password, safe='')}@cam.example/a?b=c")
    assert source.password == password
    assert Source.parse(source.format_unmasked()) == source


@pytest.mark.parametrize(
    ("text", "host", "masked"),
    [
        ("rtsp://cam/live?token=SECRET", "cam", "rtsp://cam/live?***"),
        ("rtsp://cam/user=admin&password=SECRET", "cam", "rtsp://cam/user=***"),
        ("https://SECRET@cam/video", "cam", "https://***@cam/video"),
        ("rtsp://10.0.0.7:81/a?pw=SECRET@home", "10.0.0.7", "rtsp://10.0.0.7:81/a?***"),
        ("rtsp://u:SECRET@cam/a?by=me@example.org", "cam", "rtsp://u:***@cam/a?***"),
        ("rtsps://nvr:7441/pqRSECRETueGTKMx?enableSrtp", "nvr", "rtsps://nvr:7441/***?***"),
        ("rtmp://cam/live/x7-SECRET_k3Jd-9fL2mQ", "cam", "rtmp://cam/live/***"),
        ("http://cam/0d1c2f6e-5b0a-4c5e-9a57-7c0a6a0e3b11/SECRET", "cam", "http://cam/***/***"),
        ("https://desk/in/T01/SECRETq1w2e3r4t5y6u7i8o9", "desk", "https://desk/in/T01/***"),
        ("rtsp://nvr/SECRET/ch2", "nvr", "rtsp://nvr/***/ch2"),
        ("rtsp://nvr/live_SECRET.sdp", "nvr", "rtsp://nvr/***"),
        ("rtsp://nvr/cam?channel=2&key=SECRET", "nvr", "rtsp://nvr/cam?channel=2&***"),
        ("rtsp://nvr/cam?channel=2SECRET", "nvr", "rtsp://nvr/cam?***"),
        ("RTSP://u:SECRET@[fd00::1]:8554/a", "fd00::1", "rtsp://u:***@[fd00::1]:8554/a"),
    ],
)
def test_camera_string_forms_mask_secret(text, host, masked):
    camera = Camera(id="a", source=text)
    assert (camera.source.host, f"{camera.source}") == (host, masked)
    assert "SECRET" not in f"{camera} {camera!r} {camera.model_dump()} {camera.model_dump_json()}"
    assert Source.parse(camera.source.format_unmasked()) == camera.source
    assert str(Source.parse(masked)) == masked
    assert Source.parse(masked).is_masked
    assert not camera.source.is_masked


@pytest.mark.parametrize(
    "path",
    [
        "Streaming/Channels/101",
        "h264Preview_01_main",
        "axis-media/media.amp",
        "MediaInput/h264/stream_1",
        "front-entrance-camera-2",
        "Streaming/Channels/1602",
        "warehouse/Atrium_2",
        "cam/realmonitor?channel=12&subtype=1",
    ],
)
def test_stream_name_is_not_masked(path):
    assert str(Source.parse(f"rtsp://cam/{path}")) == f"rtsp://cam/{path}"


@pytest.mark.parametrize("token", ["aB3xK9", "qZvT", "7f3a9c", "482193", "k3-x9Q", "cam93817"])
def test_short_token_is_masked(token):
    assert str(Source.parse(f"rtsp://nvr/live/{token}/1")) == "rtsp://nvr/live/***/1"


@pytest.mark.parametrize("token", ["qwmzkdjrhtba4821", "XkqzvtRbnmwpLdfgh"])
def test_long_word_like_token_is_masked(token):
    assert str(Source.parse(f"rtsp://nvr/live/{token}")) == "rtsp://nvr/live/***"


@given(st.text("cam1/?=&;@*.x", max_size=16))
def test_masked_form_round_trips(path):
    source = Source.parse(f"rtsp://10.0.0.7/{path}")
    masked = Source.parse(str(source))
    assert str(masked) == str(source)
    assert masked == source or masked.is_masked


@pytest.mark.parametrize(
    ("text", "kind"),
    [("webcam", "webcam"), ("webcam:2", "webcam"), ("demo", "demo"), (r"C:\a@b.mp4", "file")],
)
def test_non_stream_sources_parse_to_their_kind(text, kind):
    assert (Source.parse(text).kind, Source.parse(text).format_unmasked()) == (kind, text)


@pytest.mark.parametrize(
    "text",
    ["", "admin:SECRET@cam/live", "rtsp:/u:SECRET@cam", "ftp://u:SECRET@cam", "rtsp://u:SECRET"],
)
def test_malformed_address_error_omits_secret(text):
    with pytest.raises(UserError) as error:
        Source.parse(text)
    assert "SECRET" not in str(error.value)

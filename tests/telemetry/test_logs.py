import json
import logging

from crowdgauge.telemetry.logs import JsonFormatter, TextFormatter

CAMERA_NAME = "门\nfake line\x1b[2J"


def create_record(**extra_fields):
    return logging.makeLogRecord(
        {"msg": "Camera %s", "args": (CAMERA_NAME,), "levelname": "INFO", **extra_fields}
    )


def test_json_line_includes_extra_fields_and_exception():
    error = ValueError("wrong")
    line = JsonFormatter().format(create_record(camera="hall", exc_info=(ValueError, error, None)))
    fields = json.loads(line)
    assert line.isprintable()
    assert fields["message"] == f"Camera {CAMERA_NAME}"
    assert (fields["level"], fields["camera"]) == ("info", "hall")
    assert fields["exception"] == "ValueError: wrong"


def test_text_line_keeps_unicode_and_escapes_control_characters():
    assert TextFormatter().format(create_record()).endswith(r" info: Camera 门\nfake line\x1b[2J")

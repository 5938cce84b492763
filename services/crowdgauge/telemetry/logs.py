"""Logs: JSON lines for the deployed services, short text for a terminal."""

import json
import logging
from datetime import UTC, datetime
from typing import Literal

from crowdgauge.telemetry.site_id import get_site_id
from crowdgauge.telemetry.tracing import get_current_span

LogFormat = Literal["json", "text"]

_STANDARD_FIELDS = frozenset(vars(logging.makeLogRecord({}))) | {"message", "color_message"}


class JsonFormatter(logging.Formatter):
    """Formats each record as one JSON line. Every `extra` key becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "site": get_site_id(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if span := get_current_span():
            fields |= {"trace_id": span.trace.hex_id, "span_id": f"{span.id:016x}"}
        fields |= {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return json.dumps(fields, default=str)


class TextFormatter(logging.Formatter):
    """Formats each record as one line, escaping newlines and terminal control sequences."""

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        message = escape_unprintable(record.getMessage())
        prefix = " ".join(filter(None, (self.formatTime(record, "%H:%M:%S"), get_site_id())))
        return f"{prefix} {record.levelname.lower()}: {message}"


def escape_unprintable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def configure_logging(
    level: str, log_format: LogFormat, handler: logging.Handler | None = None
) -> None:
    """Log to `handler`, or stderr. `level` applies to crowdgauge; libraries log from WARNING."""
    handler = handler or logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if log_format == "json" else TextFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("crowdgauge").setLevel(level.upper())
    logging.captureWarnings(True)

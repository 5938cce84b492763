"""Link templates that open a period in the site's own video recorder."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from typing import Annotated
from urllib.parse import quote

from pydantic import AfterValidator, Field

from crowdgauge.config.fields import create_field_error

_PLACEHOLDER_PATTERN = re.compile(
    r"\{(?P<name>time|start|end)"
    r"(?::(?P<format>unix|unix_ms|(?:utc:)?(?=[^}]*%)(?:%[YymdHMSz]|[^%{}])+))?\}"
)
_URL_PATTERN = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<authority>[^/?#]+).*", re.I)
# A browser would run or read these locally.
_FORBIDDEN_SCHEMES = ("javascript", "vbscript", "data", "blob", "file")


def _check_template(template: str) -> str:
    template = template.strip()
    url = _PLACEHOLDER_PATTERN.sub("0", template)
    match = _URL_PATTERN.fullmatch(url)
    if not match or match["scheme"].lower() in _FORBIDDEN_SCHEMES or not template.isprintable():
        raise create_field_error("write a URL, such as https://recorder/play?camera=3&at={time}")
    if "@" in match["authority"]:
        raise create_field_error("every viewer can read this link; remove its user and password")
    if "{" in url or "}" in url:
        raise create_field_error(
            "a placeholder is {time}, {start} or {end}, optionally with a format: {time:unix}, "
            "{time:unix_ms}, {time:%Y%m%dT%H%M%S} or {time:utc:%Y%m%dT%H%M%SZ}"
        )
    return template


PlaybackTemplate = Annotated[str, Field(max_length=2048), AfterValidator(_check_template)]


def format_playback_url(template: str, times: Mapping[str, float], timezone: tzinfo) -> str:
    """Replace each placeholder with its Unix time from `times`, formatted and percent-encoded."""

    def format_placeholder(match: re.Match[str]) -> str:
        unix_time, time_format = times[match["name"]], match["format"] or "utc:%Y-%m-%dT%H:%M:%SZ"
        if time_format.startswith("unix"):
            return str(int(unix_time * (1000 if time_format == "unix_ms" else 1)))
        moment = datetime.fromtimestamp(
            unix_time, UTC if time_format.startswith("utc:") else timezone
        )
        return quote(moment.strftime(time_format.removeprefix("utc:")), safe=":/")

    return _PLACEHOLDER_PATTERN.sub(format_placeholder, template)

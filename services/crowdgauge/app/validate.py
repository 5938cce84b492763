"""Checks a site file offline: it opens no camera, database or connection."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crowdgauge.config import Site, load_site
from crowdgauge.config.fields import suggest_choice
from crowdgauge.config.site_file import MAX_CHARACTERS
from crowdgauge.config.yaml_document import YamlDocument
from crowdgauge.detection.models import list_bundled_models
from crowdgauge.errors import UserError

_REQUIRED_VARIABLE_PATTERN = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_PLACEHOLDER_URL = "https://unset.invalid/"
_PLACEHOLDER_SECRET = f"whsec_{base64.b64encode(bytes(32)).decode()}"


@dataclass(frozen=True, slots=True)
class ValidatedSite:
    """A valid site. `unset_variables` hold secrets, and were replaced with placeholders."""

    site: Site
    unset_variables: list[str]


def validate_site_file(path: Path) -> ValidatedSite:
    """Raise `UserError` for the first error in the file."""
    placeholders = {name: text for name, text in _list_placeholders(path) if not os.getenv(name)}
    site = load_site(path, variables={**os.environ, **placeholders})
    for message in _list_reference_errors(site):
        raise UserError(f"{path}, {message}")
    return ValidatedSite(site, sorted(placeholders))


def describe_site(site: Site, extra_camera_count: int = 0) -> str:
    counts = {
        "cameras": len(site.cameras) + extra_camera_count,
        "zones": sum(len(camera.zones) for camera in site.cameras),
        "lines": sum(len(camera.lines) for camera in site.cameras),
        "spaces": len(site.spaces),
        "alert rules": len(site.alerts),
    } | ({"webhooks": len(site.webhooks)} if site.webhooks else {})
    return f"valid ({', '.join(f'{name} {count}' for name, count in counts.items())})"


def _list_placeholders(path: Path) -> Iterator[tuple[str, str]]:
    """Yield a valid value for each variable in a field that holds a secret."""
    content = None
    with suppress(OSError, UnicodeDecodeError, UserError), path.open(encoding="utf-8") as file:
        content = YamlDocument(file.read(MAX_CHARACTERS), None).content  # `load_site` reports it.
    for camera in _list_entries(content, "cameras"):
        yield from _find_variables(camera.get("source"), _PLACEHOLDER_URL)
    for webhook in _list_entries(content, "webhooks"):
        yield from _find_variables(webhook.get("url"), _PLACEHOLDER_URL)
        yield from _find_variables(webhook.get("secret"), _PLACEHOLDER_SECRET)
        yield from _find_variables([webhook.get("headers"), webhook.get("template")], "1")


def _list_entries(content: Any, key: str) -> list[dict[str, Any]]:
    entries = content.get(key) if isinstance(content, dict) else None
    return (
        [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
    )


def _find_variables(value: Any, leading_placeholder: str) -> Iterator[tuple[str, str]]:
    """A variable after the start gets `1`, which is a valid password, host, port and path."""
    for match in _REQUIRED_VARIABLE_PATTERN.finditer(str(value)):
        yield match[1], "1" if match.start() else leading_placeholder


def _list_reference_errors(site: Site) -> Iterator[str]:
    """Yield the errors that a service finds only once it has loaded the file."""
    model_names = list_bundled_models()
    for camera in site.cameras:
        model = camera.model
        if model and model not in model_names and not model.lower().endswith(".onnx"):
            hint = suggest_choice(model, model_names)
            yield f"camera {camera.id!r}, model: there is no such model; {hint}"
    ids_by_kind = {
        "camera": [camera.id for camera in site.cameras],
        "space": [space.id for space in site.spaces],
    }
    for webhook in site.webhooks:
        for kind, known_ids in ids_by_kind.items():
            for unknown_id in sorted({*getattr(webhook, f"{kind}s")} - {*known_ids}):
                hint = suggest_choice(unknown_id, known_ids)
                yield f"webhook {webhook.id!r}, {kind}s: there is no {kind} {unknown_id!r}; {hint}"

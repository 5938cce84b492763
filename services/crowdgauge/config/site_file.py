"""Reads and writes site files."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from crowdgauge.config.camera import Camera
from crowdgauge.config.site import Site
from crowdgauge.config.validation import describe_validation_error, format_field_error
from crowdgauge.config.yaml_document import YamlDocument
from crowdgauge.errors import UserError

MAX_CHARACTERS = 4_000_000


def load_site(
    path: Path, unused_keys: Collection[str] = (), variables: Mapping[str, str] = os.environ
) -> Site:
    """Read a site file, expanding `${VARIABLE}` and resolving paths against its directory.

    The variables under `unused_keys` need not be set.
    """
    try:
        with path.open(encoding="utf-8") as file:
            site = parse_site(file.read(MAX_CHARACTERS + 1), variables, unused_keys)
    except OSError as error:
        raise UserError(f"{path}: cannot read the site file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(
            f"{path}: this is not YAML text; if it is a site file, save it as UTF-8"
        ) from None
    except UserError as error:
        raise UserError(f"{path}, {error}") from None
    directory = path.absolute().parent
    return site.model_copy(
        update={"cameras": tuple(_resolve_paths(camera, directory) for camera in site.cameras)}
    )


def parse_site(
    text: str, variables: Mapping[str, str] | None = None, unused_keys: Collection[str] = ()
) -> Site:
    """Read a site from YAML or JSON text. Without `variables`, `${...}` is not expanded."""
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"line 1: a site file holds at most {MAX_CHARACTERS:,} characters")
    document = YamlDocument(text, variables, unused_keys)
    if document.content is None:
        raise UserError("line 1: the site file is empty; list your cameras under 'cameras:'")
    try:
        return Site.model_validate(document.content)
    except ValidationError as error:
        field_path, message = describe_validation_error(error.errors()[0])
        line_number = document.get_line_number(field_path)
        raise UserError(
            f"line {line_number}: {format_field_error(field_path, message, document.content)}"
        ) from None


def dump_site(site: Site) -> str:
    """Return the site as YAML, without defaults, and with the secrets in its sources masked."""
    return yaml.dump(
        _escape_variables(site.model_dump(mode="json", exclude_defaults=True)),
        Dumper=yaml.CSafeDumper,
        allow_unicode=True,
        default_flow_style=None,
        sort_keys=False,
        width=4096,
    )


def _escape_variables(value: Any) -> Any:
    """Escape text such as `${HOME}`, so that it is not expanded when it is parsed again."""
    if isinstance(value, dict):
        return {key: _escape_variables(element) for key, element in value.items()}
    if isinstance(value, list):
        return [_escape_variables(element) for element in value]
    return YamlDocument.escape_variables(value) if isinstance(value, str) else value


def _resolve_paths(camera: Camera, directory: Path) -> Camera:
    changes: dict[str, Any] = {"source": camera.source.resolve_path(directory)}
    if camera.model and camera.model.lower().endswith(".onnx"):
        changes["model"] = str(directory / camera.model)
    return camera.model_copy(update=changes)

"""Parses label files, with errors that name the file and the location."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crowdgauge.config.yaml_document import YamlDocument
from crowdgauge.errors import UserError


def read_text(path: Path) -> str:
    """Read UTF-8, with or without a byte order mark and with any line ending."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Return the lines that are not blank, stripped, each with its number."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return [(line_number, line) for line_number, line in lines if line]


def read_yaml(path: Path, variables: Mapping[str, str] | None = None) -> Any:
    """Read YAML with the site file's parser, in which every scalar is a string."""
    text = read_text(path)
    try:
        return YamlDocument(text, variables).content
    except UserError as error:
        raise UserError(f"{path}, {error}") from None


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Parse JSON that starts at `first_line` of `path`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{path}, line {line}: not JSON: {error.msg}") from None
    except RecursionError:
        raise UserError(f"{path}: the JSON is nested too deeply") from None


@contextmanager
def locate_errors(path: Path, location: int | str) -> Iterator[None]:
    """Convert a parsing error to a `UserError` that names `path` and `location`.

    An integer `location` is a line number.
    """
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError) as error:
        if isinstance(error, KeyError):
            cause = f"{error} is missing"
        else:
            cause = str(error) if isinstance(error, ValueError) else f"invalid structure ({error})"
        location_text = f"line {location}" if isinstance(location, int) else location
        raise UserError(f"{path}, {location_text}: {cause}") from None


def parse_numbers(fields: Iterable[Any]) -> list[float]:
    """Convert to finite numbers, or raise a `ValueError` that quotes the field."""
    values = []
    for field in fields:
        try:
            value = float(field)
        except (TypeError, ValueError):
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(f"{str(field)[:40]!r} is not a number")
        values.append(value)
    return values

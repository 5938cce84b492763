"""Reads a tally from CSV, in the dialects and number formats that spreadsheets save."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crowdgauge.analytics.accuracy import DIRECTIONS, TOLERANCE_SECONDS, TallyMark
from crowdgauge.analytics.results import Direction
from crowdgauge.config import Line
from crowdgauge.config.fields import suggest_choice
from crowdgauge.errors import UserError

COLUMNS = ("time", "line", "direction")
DELIMITERS = ",;\t|"
MAX_FILE_BYTES = 16 * 2**20
MAX_TIME_LENGTH = 32

_SECONDS_SUFFIX = re.compile(r"[\s_]*[(\[]?(?:s|secs?|seconds?)[)\]]?$")
_CLOCK_TIME = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)(am)?")
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:(?!\1)[.,]\d+)?")
_PLAIN_NUMBER = re.compile(r"\+?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d\d?)?")


class _Row(NamedTuple):
    line_number: int
    time: str
    line: str
    direction: str


class TallyFile:
    """A tally. Errors are `UserError`s that name the row and the value.

    The constructor checks all that does not depend on the video, so that an error comes early.

    Args:
        lines: The camera's lines, which a row gives by id or by name.
    """

    def __init__(self, path: Path, lines: Sequence[Line]) -> None:
        self._path = path
        self._line_ids = _index_lines(lines)
        self._rows = list(_read_rows(path))
        for row in self._rows:
            self._parse_row(row, ".", math.inf)

    def parse_marks(self, duration_seconds: float) -> list[TallyMark]:
        """Return the marks in file order. A time after `duration_seconds` is an error."""
        decimal_mark = _find_decimal_mark([row.time for row in self._rows], duration_seconds)
        return [self._parse_row(row, decimal_mark, duration_seconds) for row in self._rows]

    def _parse_row(self, row: _Row, decimal_mark: str | None, duration_seconds: float) -> TallyMark:
        try:
            seconds = _parse_seconds(row.time, decimal_mark)
            if seconds > duration_seconds + TOLERANCE_SECONDS:
                hint = "; a time with two colons is h:mm:ss" * (row.time.count(":") == 2)
                raise ValueError(
                    f"time {row.time!r} is {seconds:g} s, but the video ends at "
                    f"{duration_seconds:.1f} s: give seconds into the video{hint}"
                )
            return TallyMark(seconds, self._find_line_id(row.line), _parse_direction(row.direction))
        except ValueError as error:
            raise UserError(f"{self._path}, line {row.line_number}: {error}") from None

    def _find_line_id(self, text: str) -> str:
        if line_id := self._line_ids.get(text) or self._line_ids.get(text.casefold()):
            return line_id
        hint = suggest_choice(text, self._line_ids.values())
        if "\N{REPLACEMENT CHARACTER}" in text:
            hint = "save the file as CSV UTF-8"
        raise ValueError(f"the camera has no line {text[:64]!r}; {hint}")


def _parse_direction(text: str) -> Direction:
    for direction in DIRECTIONS:
        if text.lower() == direction:
            return direction
    raise ValueError(f"direction {text[:64]!r} is neither 'in' nor 'out'")


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MB, the limit of a tally")
    return unicodedata.normalize("NFC", data.decode(json.detect_encoding(data), "replace"))


def _read_rows(path: Path) -> Iterator[_Row]:
    """Yield the rows below the header, except blank ones, comments and repeated headers."""
    text = _read_text(path)
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
        try:
            header = next(filter(_is_header, map(_normalize_headings, reader)), None)
        except csv.Error:
            continue
        if header:
            break
    else:
        raise UserError(
            f"{path} has no header row with the columns time, line and direction: "
            "add one, and save the file as CSV"
        )
    if duplicate := next((name for name in COLUMNS if header.count(name) > 1), None):
        raise UserError(f"{path}, line {reader.line_num}: there are two columns {duplicate!r}")
    indices = [header.index(name) for name in COLUMNS]
    try:
        for cells in reader:
            # An unclosed quote would otherwise swallow the following rows as one cell.
            _reject_nested_rows(cells, delimiter)
            padded_cells = [cell.strip() for cell in cells] + [""] * (len(header) + 1)
            time, line, direction = (padded_cells[index] for index in indices)
            # A spreadsheet's error value, such as #N/A, is not a comment.
            is_comment = padded_cells[0].startswith("#") and not (time and line and direction)
            if is_comment or not (time or line or direction):
                continue
            if _is_header(_normalize_headings(cells)):
                continue
            if delimiter == "," and padded_cells[len(header)].isdigit():
                raise csv.Error("it has more cells than the header: quote a decimal comma")
            yield _Row(reader.line_num, _normalize_time(time), line, direction)
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}") from None


def _reject_nested_rows(cells: Sequence[str], delimiter: str) -> None:
    for cell in cells:
        for text in cell.lower().split("\n")[1:]:
            if delimiter in text and {*map(str.strip, text.split(delimiter))} & {*DIRECTIONS}:
                raise csv.Error(f"the quote before {cell[:20]!r} is not closed")


def _normalize_headings(cells: Sequence[str]) -> list[str]:
    return [_SECONDS_SUFFIX.sub("", cell.strip()[:MAX_TIME_LENGTH].lower()) for cell in cells]


def _is_header(headings: Sequence[str]) -> bool:
    return all(name in headings for name in COLUMNS)


def _index_lines(lines: Sequence[Line]) -> dict[str, str]:
    """Map each id, and each case-folded id or name that only one line has, to the line's id."""
    ids_by_alias: dict[str, set[str]] = {}
    for line in lines:
        for alias in filter(None, (line.id, line.name)):
            ids_by_alias.setdefault(alias.casefold(), set()).add(line.id)
    aliases = {alias: min(ids) for alias, ids in ids_by_alias.items() if len(ids) == 1}
    return aliases | {line.id: line.id for line in lines}


def _normalize_time(text: str) -> str:
    """Remove the unit, and the spaces and apostrophes that group digits."""
    text = re.sub(
        r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))|\s(?=am$)", "", text.lower()[:MAX_TIME_LENGTH]
    )
    return _SECONDS_SUFFIX.sub("", text)


def _find_decimal_mark(times: Sequence[str], duration_seconds: float) -> str | None:
    """Return the decimal mark that the unambiguous times use, or None unless there is one."""
    marks = set()
    for text in times:
        if separators := re.findall("[.,]", text):
            is_ambiguous = len(separators) == 1 and _GROUPED_NUMBER.fullmatch(text)
            if not is_ambiguous or int(text.replace(separators[0], "")) > duration_seconds:
                marks.add(separators[-1])
    return marks.pop() if len(marks) == 1 else None


def _parse_seconds(text: str, decimal_mark: str | None) -> float:
    if match := _CLOCK_TIME.fullmatch(text):
        hours = int(match[1] or 0) % 12 if match[4] else int(match[1] or 0)
        if match[1] or not match[4]:  # Spreadsheets show 0:01:05 as 12:01:05 AM.
            return hours * 3600 + int(match[2]) * 60 + float(match[3].replace(",", "."))
    elif match := _GROUPED_NUMBER.fullmatch(text):
        separator = match[1]
        other_mark = "," if separator == "." else "."
        is_grouping = other_mark in text or decimal_mark == other_mark
        if decimal_mark is None and not is_grouping:
            raise ValueError(
                f"time {text!r} could be seconds or thousands of seconds: "
                "format the column with one decimal place"
            )
        return float((text.replace(separator, "") if is_grouping else text).replace(",", "."))
    elif _PLAIN_NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    raise ValueError(f"time {text!r} is not seconds into the video, such as 83.5 or 1:23.5")

"""Parses YAML to plain data in which every scalar is a string, with each value's line number.

The schema converts types, so `no` can be an id and `22:00` a time of day.
The data is built from the parser's events, so each limit applies as soon as it is exceeded.
"""

import re
from array import array
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import yaml
from yaml.error import MarkedYAMLError, YAMLError
from yaml.events import (
    AliasEvent,
    CollectionEndEvent,
    DocumentStartEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceStartEvent,
)

from crowdgauge.config.validation import FieldPath, format_field_error
from crowdgauge.errors import UserError

MAX_DEPTH = 16
MAX_ENTRIES = 20_000
"""Per list or mapping. It is at least the longest `max_length` in the site schema."""
MAX_VALUES = 1_000_000
"""Counted after alias expansion, which can grow exponentially with the file's length."""
MAX_EXPANDED_CHARACTERS = 16_000_000
UNSET = "(unset)"

_VARIABLE_PATTERN = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
_MAX_DEPTH_MESSAGE = f"more than {MAX_DEPTH} levels of nesting"
_NULL_SCALARS = ("", "~", "null", "Null", "NULL")


class _Anchor(NamedTuple):
    """An anchored collection, and what each alias of it counts against the limits."""

    value: Any
    value_count: int
    character_count: int
    height: int


class YamlDocument:
    """One parsed file. Errors start with "line N: " and never quote a value.

    A value under one of `unused_keys` that needs an unset variable is read as `UNSET`, and a
    list under one is read as None. An alias gives the same object as its anchor.
    """

    def __init__(
        self, text: str, variables: Mapping[str, str] | None, unused_keys: Collection[str] = ()
    ) -> None:
        self._variables, self._unused_keys = variables, unused_keys
        self._entry_lines: dict[int, Any] = {}  # By a collection's id, then by index or key.
        self._anchors: dict[str, _Anchor | ScalarEvent | None] = {}  # None while it is being read.
        self._value_count = self._character_count = self._max_depth = 0
        self._events = _parse_events(text)
        self.content: Any = None
        self._root_line = 1
        document_starts = (event for event in self._events if isinstance(event, DocumentStartEvent))
        if next(document_starts, None):
            root = next(self._events)
            self._root_line = root.start_mark.line + 1
            self.content = self._read_value(root, 0)
        if second_start := next(document_starts, None):
            raise _create_line_error(second_start, "a second document starts here; remove the ---")

    @staticmethod
    def escape_variables(text: str) -> str:
        """Escape each `${...}` in `text`, so that parsing returns it unchanged."""
        return _VARIABLE_PATTERN.sub(lambda match: "$" + match[0], text)

    def get_line_number(self, field_path: FieldPath) -> int:
        """Return the line (from 1) of the value at `field_path`, or of its nearest ancestor."""
        value, line = self.content, self._root_line
        for segment in field_path:
            try:
                line, value = self._entry_lines[id(value)][segment], value[segment]
            except (LookupError, TypeError):
                break
        return int(line)

    def _read_value(self, event: Any, depth: int, key: str | None = None) -> Any:
        if isinstance(event, AliasEvent):
            target = self._resolve_alias(event)
            if isinstance(target, ScalarEvent):
                self._count_values(event, depth, 1, len(target.value))
                return self._read_scalar(target, key)
            self._count_values(
                event, depth + target.height, target.value_count, target.character_count
            )
            return target.value
        if isinstance(event, ScalarEvent):
            if event.anchor:
                self._anchors[event.anchor] = event
            self._count_values(event, depth, 1, len(event.value))
            return self._read_scalar(event, key)
        if not event.anchor:
            return self._read_collection(event, depth)
        self._anchors[event.anchor] = None
        value_count, character_count = self._value_count, self._character_count
        outer_max_depth, self._max_depth = self._max_depth, depth
        value = self._read_collection(event, depth)
        self._anchors[event.anchor] = _Anchor(
            value,
            self._value_count - value_count,
            self._character_count - character_count,
            self._max_depth - depth,
        )
        self._max_depth = max(self._max_depth, outer_max_depth)
        return value

    def _resolve_alias(self, event: Any) -> _Anchor | ScalarEvent:
        if event.anchor not in self._anchors:
            raise _create_line_error(
                event, "the alias has no anchor above it; quote text that starts with *"
            )
        if (target := self._anchors[event.anchor]) is None:
            raise _create_line_error(event, _MAX_DEPTH_MESSAGE)
        return target

    def _count_values(self, event: Any, depth: int, value_count: int, character_count: int) -> None:
        self._value_count += value_count
        self._character_count += character_count
        if depth > self._max_depth:
            self._max_depth = depth
        if depth > MAX_DEPTH:
            raise _create_line_error(event, _MAX_DEPTH_MESSAGE)
        if self._value_count > MAX_VALUES or self._character_count > MAX_EXPANDED_CHARACTERS:
            raise _create_line_error(
                event,
                f"more than {MAX_VALUES:,} values or {MAX_EXPANDED_CHARACTERS:,} characters "
                "with aliases expanded",
            )

    def _read_collection(self, start_event: Any, depth: int) -> Any:
        self._count_values(start_event, depth + 1, 1, 0)
        if isinstance(start_event, MappingStartEvent):
            return self._read_mapping(start_event, depth + 1)
        items, line_numbers = [], array("I")
        for event in self._iterate_entries(start_event):
            line_numbers.append(event.start_mark.line + 1)
            items.append(self._read_value(event, depth + 1))
        if items:
            self._entry_lines[id(items)] = line_numbers
        return items

    def _read_mapping(self, start_event: Any, depth: int) -> dict[str, Any]:
        own_entries: dict[str, Any] = {}
        merged_entries: dict[str, Any] = {}
        line_numbers: dict[str, int] = {}
        for event in self._iterate_entries(start_event):
            key = self._read_key(event)
            if key in own_entries:
                message = f"repeated key, first on line {line_numbers[key]}; keep one"
                raise _create_line_error(event, format_field_error((key,), message, None))
            line_numbers[key] = event.start_mark.line + 1
            value = self._read_entry_value(key, depth)
            if key != "<<":
                own_entries[key] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise _create_line_error(event, "<< takes an alias of keys with values")
                for base_key, base_value in base.items():
                    merged_entries.setdefault(base_key, base_value)
        mapping = merged_entries | own_entries
        if mapping:
            self._entry_lines[id(mapping)] = line_numbers
        return mapping

    def _read_entry_value(self, key: str, depth: int) -> Any:
        event = next(self._events)
        if key not in self._unused_keys or not isinstance(event, SequenceStartEvent):
            return self._read_value(event, depth, key)
        variables, self._variables = self._variables, None
        self._read_value(event, depth)
        self._variables = variables
        return None

    def _iterate_entries(self, start_event: Any) -> Iterator[Any]:
        """Yield the first event of each entry. The caller consumes the entry's other events."""
        for index, event in enumerate(self._events):
            if isinstance(event, CollectionEndEvent):
                return
            if index == MAX_ENTRIES:
                raise _create_line_error(
                    start_event, f"more than {MAX_ENTRIES:,} entries in one list or mapping"
                )
            yield event

    def _read_key(self, event: Any) -> str:
        scalar = self._resolve_alias(event) if isinstance(event, AliasEvent) else event
        if not isinstance(scalar, ScalarEvent):
            raise _create_line_error(
                event, "a key must be a plain word; quote text that holds { or ["
            )
        if scalar.anchor:
            self._anchors[scalar.anchor] = scalar
        return str(scalar.value)

    def _read_scalar(self, event: ScalarEvent, key: str | None) -> str | None:
        if not event.style and event.value in _NULL_SCALARS:
            return None
        try:
            return self._expand_variables(event) if "${" in event.value else str(event.value)
        except UserError:
            if key in self._unused_keys:
                return UNSET
            raise

    def _expand_variables(self, event: ScalarEvent) -> str:
        def resolve_variable(match: re.Match[str]) -> str:
            escape_prefix, name, default = match.groups()
            if escape_prefix or self._variables is None:
                return match[0].removeprefix(escape_prefix)
            value = self._variables.get(name) or default
            if value is None:
                raise _create_line_error(
                    event, f"the variable {name} is not set, or is empty; set it in the environment"
                )
            return str(value)

        # Past the last brace, each unclosed variable would be scanned to the end of the text.
        end_index = event.value.rfind("}") + 1
        return _VARIABLE_PATTERN.sub(resolve_variable, event.value[:end_index]) + str(
            event.value[end_index:]
        )


def _parse_events(text: str) -> Iterator[Any]:
    # Text copied from a web page is indented with no-break spaces.
    text = text.removeprefix("\ufeff").replace("\xa0", " ")
    try:
        yield from yaml.parse(text, yaml.CBaseLoader)
    except MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.splitlines()[index : index + 1])
        raise UserError(f"line {index + 1}: {_describe_syntax_error(error, line)}") from None
    except (YAMLError, ValueError):
        raise UserError("line 1: it is not YAML text; save it as plain UTF-8") from None


def _describe_syntax_error(error: MarkedYAMLError, line: str) -> str:
    """Replace PyYAML's message, which quotes the file and so may contain a password."""
    problem = f"{error.context} {error.problem}"
    if line.lstrip(" ").startswith("\t"):
        return "YAML allows no tabs here; use spaces"
    if "escape" in problem:
        return "a backslash in double quotes starts an escape; use single quotes"
    if "depth" in problem:
        return _MAX_DEPTH_MESSAGE
    return (
        "not valid YAML here or just above; check the indentation and brackets, and quote text "
        "that holds ': ', ' #' or, inside brackets, ${...}"
    )


def _create_line_error(event: Any, message: str) -> UserError:
    return UserError(f"line {event.start_mark.line + 1}: {message}")

"""The lock file that pins each protobuf message to a file and each field to a number."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import yaml

_HEADER = """\
# Updated by proto/generate.py. Pins the file and position of each message and the number of each
# field. `null` is the number of a removed field: it is reserved, and never assigned again.
"""

type NamesByNumber = dict[int, str | None]


@dataclass
class FieldNumberLock:
    """Field numbers by message name, by file stem. Entries are never deleted."""

    files: dict[str, dict[str, NamesByNumber]]

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(yaml.safe_load(text))

    def serialize(self) -> str:
        return _HEADER + yaml.safe_dump(self.files, sort_keys=False, default_flow_style=None)

    def get_file_stem(self, message_name: str) -> str | None:
        """Return the stem of the file that defines the message, or None for a new message."""
        stems = (stem for stem, messages in self.files.items() if message_name in messages)
        return next(stems, None)

    def assign_numbers(
        self, message_name: str, field_names: Collection[str], default_file_stem: str
    ) -> None:
        """Number the new fields in `field_names`, and reserve the numbers of removed fields."""
        file_stem = self.get_file_stem(message_name) or default_file_stem
        names_by_number = self.files.setdefault(file_stem, {}).setdefault(message_name, {})
        for number, name in names_by_number.items():
            if name not in field_names:
                names_by_number[number] = None
        for name in field_names:
            if name not in names_by_number.values():
                names_by_number[max(names_by_number, default=0) + 1] = name

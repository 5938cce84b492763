"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    """Field names are the keys of `doctor --json`. Each text is one line without secrets.

    Attributes:
        check: The name of the check.
        result: `failed` if the problem prevents counting or delivery.
        mend: The remedy. None if `result` is `ok`.
    """

    check: str
    result: Literal["ok", "warning", "failed"]
    detail: str
    mend: str | None = None


def report_success(check_name: str, detail: str) -> Finding:
    return Finding(check_name, "ok", detail)


def report_warning(check_name: str, detail: object, remedy: str) -> Finding:
    return Finding(check_name, "warning", str(detail), remedy)


def report_failure(check_name: str, detail: object, remedy: str) -> Finding:
    return Finding(check_name, "failed", str(detail), remedy)

"""Finds a dataset's files and splits."""

import os
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from crowdgauge.errors import UserError

_SYSTEM_DIRECTORY_PREFIXES = (".", "__MACOSX", "lost+found")


def normalize_name(name: str) -> str:
    """Normalize `name` for comparison. Windows and macOS ignore case; macOS decomposes accents."""
    return normalize("NFC", name).casefold()


class CaseInsensitiveFinder:
    """Resolves paths as Windows and macOS do, and caches directory listings."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, Path]] = {}

    def find_path(self, path: Path) -> Path | None:
        if path.exists():
            return path
        directory = self.find_path(path.parent) if path.parent != path else None
        if not (directory and directory.is_dir()):
            return None
        if directory not in self._listings:
            self._listings[directory] = {
                normalize_name(entry.name): entry for entry in directory.iterdir()
            }
        return self._listings[directory].get(normalize_name(path.name))


def find_files(directory: Path, *suffixes: str) -> list[Path]:
    """List files recursively in sorted order, skipping hidden files and system directories."""
    paths: list[Path] = []
    visited = set()
    for parent, children, names in os.walk(
        directory, onerror=_raise_permission_error, followlinks=True
    ):
        # Datasets are often assembled from symlinks, which may form a cycle.
        resolved = Path(parent).resolve()
        if resolved in visited:
            children.clear()
            continue
        visited.add(resolved)
        children[:] = sorted(
            name for name in children if not name.startswith(_SYSTEM_DIRECTORY_PREFIXES)
        )
        paths += [
            Path(parent, name)
            for name in sorted(names)
            if name.lower().endswith(suffixes) and not name.startswith(".")
        ]
    return paths


def _raise_permission_error(error: OSError) -> None:
    if isinstance(error, PermissionError):
        raise UserError(f"cannot read {error.filename}: {error.strerror}")


def get_split_directory(directory: Path, split: str | None) -> Path:
    """Return the subdirectory that `split` names, or `directory` if `split` is None."""
    if split is not None and not (directory / split).is_dir():
        raise make_unknown_split_error(
            directory, split, (child.name for child in directory.iterdir() if child.is_dir())
        )
    return directory / (split or "")


def make_unknown_split_error(
    directory: Path, split: str, available_splits: Iterable[str]
) -> UserError:
    """Return the error for a `split` that is not in `available_splits`."""
    names = ", ".join(sorted(set(available_splits))[:12]) or "none"
    return UserError(f"{directory} has no split {split!r}; it has: {names}")

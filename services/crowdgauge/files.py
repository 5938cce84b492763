"""Atomic file writes and output path checks.

Training imports this module, so it must run on Python 3.12 with the standard library only.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from crowdgauge.errors import UserError


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for the caller to write, then sync it and rename it to `path`.

    If the block raises, `path` is unchanged. `OSError` propagates. The temporary path is in a
    private directory, which also takes sidecar files such as SQLite's write-ahead log.
    """
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as directory:
        temporary_path = Path(directory, path.name)
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)


def write_atomic(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, creating its parent directories, or raise `UserError`."""
    with convert_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)


@contextmanager
def convert_write_errors(path: Path) -> Iterator[None]:
    """Re-raise an `OSError` from the block as a `UserError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def require_writable(path: Path, *, is_atomic: bool = False, allow_directory: bool = False) -> None:
    """Raise `UserError` if `path` cannot be written. `path` itself is not modified.

    Args:
        is_atomic: `write_atomic` will write it, so missing parent directories are created and
            only the parent's permissions count.
        allow_directory: `path` may be an existing directory.
    """
    with convert_write_errors(path):
        if is_atomic:
            path.parent.mkdir(parents=True, exist_ok=True)
        if not path.parent.is_dir():
            raise UserError(f"cannot write {path}: the directory {path.parent} does not exist")
        if path.is_dir() and not allow_directory:
            raise UserError(f"cannot write {path}: it is a directory")
        target = path if path.exists() and not is_atomic else path.parent
        if not os.access(target, os.W_OK):
            raise UserError(f"cannot write {path}: permission denied, or the disk is read-only")
        if target.is_dir():  # os.access ignores Windows ACLs and most network file systems' rules.
            TemporaryFile(dir=target).close()


def require_suffix(flag: str, path: Path, suffixes: tuple[str, ...]) -> None:
    """Raise `UserError` unless `path`, the value of `flag`, has one of `suffixes`."""
    if path.suffix.lower() not in suffixes:
        raise UserError(f"{flag} takes a file that ends in {', '.join(suffixes)}")

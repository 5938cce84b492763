"""Encrypted, expiring storage for video and images, in a directory that all replicas share.

An object is the file `COLLECTION/NAME.expires-UNIX_TIME`. There is no index, so a crash or a
restored database cannot leave an object that never expires.
"""

import logging
import math
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from crowdgauge.errors import UserError
from crowdgauge.files import convert_write_errors, replace_atomically
from crowdgauge.store.secret_cipher import SecretCipher

logger = logging.getLogger(__name__)

GIGABYTE = 1_000_000_000
# The database may be on the same disk, and must never be the one that finds it full.
RESERVED_DISK_BYTES = GIGABYTE // 2
EXPIRY_INTERVAL_SECONDS = 30.0
_USAGE_MAX_AGE_SECONDS = 10.0
_NONCE_BYTES = 12
_NAME_PATTERN = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)
_FILE_PATTERN = re.compile(r"([\w-]+)\.expires-(\d+)", re.ASCII)


class MediaError(UserError):
    """The media directory cannot be read or written, or an object cannot be decrypted."""


class MediaFullError(MediaError):
    """The size limit is reached, or the disk is nearly full."""


@dataclass(frozen=True, slots=True)
class _ObjectFile:
    path: Path
    name: str
    expires_at: int


class MediaStorage:
    """Thread-safe. Every method may block on the disk, so none runs on a thread that counts.

    Collection and object names consist of ASCII letters, digits, `_` and `-`.

    Args:
        max_bytes: The limit for all objects. Other replicas' writes count within 10 s.
    """

    def __init__(self, directory: Path, cipher: SecretCipher, max_bytes: int) -> None:
        with convert_write_errors(directory):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.directory = directory
        self.max_bytes = max_bytes
        self._cipher = cipher
        self._usage_lock = threading.Lock()
        self._used_bytes = 0
        self._usage_time = -math.inf

    def write_object(self, collection: str, name: str, content: bytes, expires_at: float) -> None:
        """Create or replace an object atomically. It is deleted at Unix time `expires_at`."""
        with self._convert_errors():
            previous_files = self._find_files(collection, name)
            self.require_space(len(content))
            nonce = secrets.token_bytes(_NONCE_BYTES)
            ciphertext = self._aead.encrypt(nonce, content, f"{collection}/{name}".encode())
            path = self.directory / collection / f"{name}.expires-{math.ceil(expires_at)}"
            path.parent.mkdir(mode=0o700, exist_ok=True)
            with replace_atomically(path) as temporary_path:
                temporary_path.write_bytes(nonce + ciphertext)
            with self._usage_lock:
                self._used_bytes += len(nonce) + len(ciphertext)
            self._delete_files(file for file in previous_files if file.path != path)

    def read_object(self, collection: str, name: str) -> bytes | None:
        """Return an object's content, or None if it does not exist or has expired."""
        with self._convert_errors(), suppress(FileNotFoundError):
            for file in self._find_files(collection, name):
                if file.expires_at > time.time():
                    return self._decrypt(file.path.read_bytes(), f"{collection}/{name}")
        return None

    def list_objects(self, collection: str) -> dict[str, int]:
        """Return the expiry time of each unexpired object of `collection`, sorted by name."""
        with self._convert_errors():
            files = sorted(self._find_files(collection), key=lambda file: file.name)
        return {file.name: file.expires_at for file in files if file.expires_at > time.time()}

    def delete_collection(self, collection: str) -> None:
        with self._convert_errors():
            self._delete_files(self._find_files(collection))

    def delete_expired_objects(self, now: float) -> None:
        with self._convert_errors():
            self._delete_files([file for file in self._scan_files() if file.expires_at <= now])

    def run_expiry(self, stop_event: threading.Event) -> None:
        """Delete expired objects until `stop_event` is set. Every replica may do so."""
        while not stop_event.is_set():
            try:
                self.delete_expired_objects(time.time())
            except MediaError as error:
                logger.warning("Expired media is not deleted: %s", error)
            stop_event.wait(EXPIRY_INTERVAL_SECONDS)

    def get_used_bytes(self) -> int:
        with self._usage_lock, self._convert_errors():
            if time.monotonic() - self._usage_time > _USAGE_MAX_AGE_SECONDS:
                self._used_bytes = sum(_get_size(file.path) for file in self._scan_files())
                self._usage_time = time.monotonic()
            return self._used_bytes

    def require_space(self, size_bytes: int) -> None:
        """Raise `MediaFullError` unless `size_bytes` more can be stored."""
        if self.get_used_bytes() + size_bytes > self.max_bytes:
            raise MediaFullError(
                f"the media storage has reached --media-limit-gb ({self.max_bytes / GIGABYTE:g})"
            )
        with self._convert_errors():
            free_bytes = shutil.disk_usage(self.directory).free
        if free_bytes - size_bytes < RESERVED_DISK_BYTES:
            raise MediaFullError(
                f"the disk of --media-dir has under {RESERVED_DISK_BYTES / GIGABYTE:g} GB free"
            )

    @cached_property
    def _aead(self) -> AESGCM:
        return AESGCM(self._cipher.derive_key("crowdgauge media"))

    def _decrypt(self, content: bytes, object_path: str) -> bytes:
        try:
            nonce, ciphertext = content[:_NONCE_BYTES], content[_NONCE_BYTES:]
            return self._aead.decrypt(nonce, ciphertext, object_path.encode())
        except InvalidTag, ValueError:
            raise MediaError(
                f"the media object {object_path} is damaged, or was stored under another "
                "CROWDGAUGE_SECRET_KEY"
            ) from None

    def _find_files(self, collection: str, name: str | None = None) -> list[_ObjectFile]:
        if not all(_NAME_PATTERN.fullmatch(part) for part in (collection, name or "any")):
            raise ValueError(f"invalid collection ({collection!r}) or name ({name!r})")
        return list(_parse_paths((self.directory / collection).glob(f"{name or '*'}.expires-*")))

    def _scan_files(self) -> Iterator[_ObjectFile]:
        """Yield every object, and the temporary files that an interrupted write has left."""
        patterns = ("*/*.expires-*", "*/.partial-*/*.expires-*")
        return _parse_paths(chain.from_iterable(map(self.directory.glob, patterns)))

    def _delete_files(self, files: Iterable[_ObjectFile]) -> None:
        for file in files:
            file.path.unlink(missing_ok=True)
            self._usage_time = -math.inf
            for parent in file.path.relative_to(self.directory).parents[:-1]:
                with suppress(OSError):  # It is not empty yet.
                    (self.directory / parent).rmdir()

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MediaError(f"cannot use --media-dir: {error.strerror}") from None


def _parse_paths(paths: Iterable[Path]) -> Iterator[_ObjectFile]:
    for path in paths:
        if match := _FILE_PATTERN.fullmatch(path.name):
            yield _ObjectFile(path, match[1], int(match[2]))


def _get_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0

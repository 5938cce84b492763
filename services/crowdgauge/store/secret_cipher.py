"""Encryption of the secrets in the database."""

import base64
import logging
import secrets
from functools import cached_property
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from filelock import FileLock

from crowdgauge.config import Source
from crowdgauge.errors import UserError
from crowdgauge.files import replace_atomically

logger = logging.getLogger(__name__)


class SecretCipher:
    """Encrypts secrets with one key, which is never stored in the database.

    Args:
        key: The operator's CROWDGAUGE_SECRET_KEY.
        key_file: The key's file, if `key` is not given. It is created when the first secret is
            encrypted, so a site without passwords needs no writable disk.
    """

    def __init__(self, key: str | None = None, key_file: Path | None = None) -> None:
        self._key = key
        self._key_file = key_file

    def encrypt(self, secret: str) -> str:
        self._ensure_key()
        return self._fernet.encrypt(secret.encode()).decode()

    def encrypt_source(self, source: Source) -> str | None:
        """Encrypt `source`, or return None if its masked form is complete."""
        return (
            None
            if source.format_unmasked() == str(source)
            else self.encrypt(source.format_unmasked())
        )

    def decrypt(self, token: str) -> str:
        try:
            return self._fernet.decrypt(token).decode()
        except InvalidToken:
            raise UserError(
                "its secret was stored under another key: give every service the same "
                "CROWDGAUGE_SECRET_KEY, or enter the secret again"
            ) from None

    def derive_key(self, purpose: str) -> bytes:
        """Return a 256-bit key that is independent of the key of any other `purpose`."""
        self._ensure_key()
        return self._stretch_key(purpose)

    @cached_property
    def _fernet(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(self._stretch_key("crowdgauge vault")))

    def _stretch_key(self, salt: str) -> bytes:
        # Operators may choose a passphrase, so scrypt slows down brute-force attacks.
        key_derivation = Scrypt(salt=salt.encode(), length=32, n=2**14, r=8, p=1)
        return key_derivation.derive(self._read_key().encode())

    def _ensure_key(self) -> None:
        if not self._key and self._key_file is not None:
            _ensure_key_file(self._key_file)

    def _read_key(self) -> str:
        if self._key:
            return self._key
        if self._key_file is not None and self._key_file.is_file():
            if key := self._key_file.read_text(encoding="utf-8").strip():
                return key
            raise UserError(
                f"the key file {self._key_file} is empty: restore it from a copy, or delete it "
                "and enter the secrets again"
            )
        raise UserError("secrets need a key: give every service the same CROWDGAUGE_SECRET_KEY")


def _ensure_key_file(path: Path) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Replicas that start together on one machine must create one key.
        with FileLock(path.with_suffix(".lock")):
            if path.is_file():
                return
            with replace_atomically(path) as temporary_path:
                temporary_path.touch(mode=0o600)
                temporary_path.write_text(secrets.token_urlsafe(32), encoding="utf-8")
    except OSError as error:
        raise UserError(
            f"cannot write the key file for secrets in {path.parent} ({error.strerror}): "
            "set CROWDGAUGE_SECRET_KEY"
        ) from None
    logger.info("Passwords are encrypted with a new key in %s; keep a copy of it", path)

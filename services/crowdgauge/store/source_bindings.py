"""The persistent camera ids of sources that `run` was given as arguments."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from crowdgauge.config import Camera, Source
from crowdgauge.errors import UserError
from crowdgauge.store.database import build_upsert
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.tables import source_bindings


@dataclass(frozen=True, slots=True)
class SourceBinding:
    """The source that a camera id is reserved for.

    Attributes:
        source: Masked if it cannot be decrypted.
        is_active: The configured camera with this id came from a command-line argument.
    """

    source: Source
    is_active: bool


def read_bindings(connection: Connection, cipher: SecretCipher) -> dict[str, SourceBinding]:
    """Return every binding, by camera id."""
    bindings = {}
    for camera_id, masked_source, encrypted_source, is_active in connection.execute(
        select(source_bindings)
    ).all():
        source = Source.parse(masked_source)
        if encrypted_source:
            with suppress(UserError):
                source = Source.parse(cipher.decrypt(encrypted_source))
        bindings[camera_id] = SourceBinding(source, is_active)
    return bindings


def write_bindings(connection: Connection, cipher: SecretCipher, cameras: Iterable[Camera]) -> None:
    """Bind each camera's id to its source, and deactivate all other bindings."""
    connection.execute(update(source_bindings).values(is_active=False))
    for camera in cameras:
        values = {"source": str(camera.source), "sealed": cipher.encrypt_source(camera.source)}
        # A masked argument refers to the stored secret, which it must not overwrite.
        changes = {"is_active": True} | ({} if camera.source.is_masked else values)
        connection.execute(
            build_upsert(connection, source_bindings)
            .values(camera_id=camera.id, is_active=True, **values)
            .on_conflict_do_update(index_elements=["camera_id"], set_=changes)
        )

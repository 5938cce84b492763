from contextlib import closing

import cv2
import pytest

from crowdgauge.store.database import open_database
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.transport.in_process import InProcessTransport
from tests.ingest.replicas import IngestReplica
from tests.support.databases import create_sqlite_database
from tests.support.footage import render_lobby_frames, write_video


@pytest.fixture
def database(tmp_path):
    with closing(
        open_database(create_sqlite_database(tmp_path / "a.db"), SecretCipher("a key"))
    ) as database:
        yield database


@pytest.fixture
def ingest(database):
    with IngestReplica(database, InProcessTransport(), allow_loopback=True) as replica:
        yield replica


@pytest.fixture(scope="session")
def small_mp4(tmp_path_factory):
    """A video that is cheap to decode, so that a loaded machine can play many copies."""
    frames = (cv2.resize(pixels, (160, 90)) for pixels in render_lobby_frames(2))
    return write_video(tmp_path_factory.mktemp("footage") / "a.mp4", frames, options={"g": "2"})

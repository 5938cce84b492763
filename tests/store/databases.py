"""Fixtures that run a test on both databases. A conftest imports them."""

import uuid
from contextlib import closing

import psycopg
import pytest

from crowdgauge.store.database import open_database
from crowdgauge.store.secret_cipher import SecretCipher
from tests.support.databases import create_sqlite_database
from tests.support.servers import Postgres


@pytest.fixture(scope="session")
def shared_postgres():
    with Postgres() as server:
        yield server


def create_database(server):
    """Return the URL of an empty schema, which is much faster to create than a database."""
    schema_name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema_name}")
    return f"{server.url}?options=-csearch_path={schema_name}"


@pytest.fixture(params=["sqlite", "postgresql"])
def db_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.db'}"
    return create_database(request.getfixturevalue("shared_postgres"))


@pytest.fixture
def db(db_url, tmp_path):
    if db_url.startswith("sqlite"):
        create_sqlite_database(tmp_path / "test.db")
    with closing(open_database(db_url, SecretCipher("a key for tests"))) as database:
        yield database

"""New SQLite databases, copied from one template because that is much faster than migrating."""

import tempfile
from functools import cache
from pathlib import Path

from crowdgauge.store.database import update_schema


def create_sqlite_database(path):
    """Write a database with the current schema and no data to `path`, and return its URL."""
    path.write_bytes(_create_template())
    return f"sqlite:///{path}"


@cache
def _create_template():
    with tempfile.TemporaryDirectory() as directory:
        update_schema(f"sqlite:///{directory}/template.db")
        return Path(directory, "template.db").read_bytes()

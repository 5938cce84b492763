from contextlib import closing

import pytest

from crowdgauge.store.database import open_database
from tests.aggregator import walkers
from tests.aggregator.harness import AggregatorHarness
from tests.store.databases import db, db_url, shared_postgres  # noqa: F401
from tests.support.databases import create_sqlite_database


@pytest.fixture
def harness(tmp_path):
    with (
        closing(open_database(create_sqlite_database(tmp_path / "test.db"))) as database,
        AggregatorHarness(database) as harness,
    ):
        harness.apply_site(walkers.make_site("hall"))
        yield harness

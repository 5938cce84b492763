"""Shared fixtures. Each test gets new servers, so it may kill or pause them."""

from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support.servers import Mosquitto, Postgres, Redis, Rtsp
from tests.support.shared import get_shared_directory

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# These start first, so that no parallel worker is left running one of them alone at the end.
SLOW_PATHS = (
    "tests/system/test_database_outage.py",
    "tests/test_wheel.py",
    "tests/analytics/test_building.py",
    "tests/cli/",
    "tests/system/",
    "tests/console/",
    "tests/delivery/",
    "tests/video/",
)


def pytest_collection_modifyitems(items):
    def get_rank(item):
        ranks = (rank for rank, path in enumerate(SLOW_PATHS) if item.nodeid.startswith(path))
        return next(ranks, len(SLOW_PATHS))

    items.sort(key=get_rank)


@pytest.fixture(scope="session", autouse=True)
def _confine_discovery_to_loopback():
    """No test sends multicast on a real interface."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("onveef.wsdiscovery.local_ipv4_addresses", lambda: ["127.0.0.1"])
        yield


@pytest.fixture(scope="session")
def shared():
    directory = get_shared_directory()
    if not (directory / "data").is_dir():
        pytest.skip(f"no test footage in {directory}: set CROWDGAUGE_SHARED")
    return directory


@pytest.fixture(scope="session")
def lobby_mp4():
    """20 s of the simulated lobby at 10 fps."""
    from tests.support.footage import get_lobby_recording

    return get_lobby_recording()


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def mqtt_server():
    with Mosquitto() as server:
        yield server


@pytest.fixture
def rtsp_server():
    with Rtsp() as server:
        yield server


@pytest.fixture
def start_triton():
    """A function that starts Triton, given a model repository and extra command-line arguments."""
    from tests.support.triton import Triton

    with ExitStack() as servers:
        yield lambda repository, *options: servers.enter_context(Triton(repository, *options))

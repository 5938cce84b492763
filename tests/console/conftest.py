from contextlib import ExitStack, closing

import pytest

from tests.api.harness import ADMIN_KEY, ApiServer, SeededStore
from tests.detection.markers import write_marker_model
from tests.support.browser import Tab, open_chromium
from tests.support.databases import create_sqlite_database


# Not session-scoped: Playwright keeps an event loop running, so other tests could not start one.
@pytest.fixture(scope="module")
def chromium():
    with open_chromium() as browser:
        yield browser


@pytest.fixture
def open_tab(chromium):
    """A function that opens a tab at `url`, through a sign-in link unless `key` is None."""
    with ExitStack() as tabs:

        def open_console_tab(url, key=ADMIN_KEY, **options):
            tab = tabs.enter_context(closing(Tab(chromium, **options)))
            tab.page.goto(f"{url}/#key={key}" if key else url)
            tab.page.get_by_role("button", name="Sign out" if key else "Sign in").wait_for()
            return tab

        yield open_console_tab


@pytest.fixture
def store(tmp_path):
    with closing(SeededStore(create_sqlite_database(tmp_path / "site.db"))) as seeded:
        yield seeded


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """One server for all tests of a module. `shared_server.store` is its seeded store."""
    url = f"sqlite:///{tmp_path_factory.mktemp('store')}/site.db"
    with closing(SeededStore(url)) as seeded, ApiServer(seeded) as served:
        yield served


@pytest.fixture
def server(store, tmp_path):
    write_marker_model(tmp_path / "markers.onnx")
    with ApiServer(store, str(tmp_path / "markers.onnx")) as served:
        yield served

import io
import json
import threading
from contextlib import closing

import pytest

from crowdgauge.api.settings import ServerAddresses
from crowdgauge.app.site_status import SiteStatusReader
from crowdgauge.app.standalone import StandaloneService
from crowdgauge.cli.live_view import LiveView, print_banner
from tests.api.harness import SeededStore


@pytest.fixture
def store(tmp_path):
    cameras = [{"id": f"door-{index:02}", "source": "clip.mp4"} for index in range(50)]
    with closing(
        SeededStore(f"sqlite:///{tmp_path}/site.db", json.dumps({"cameras": cameras}))
    ) as store:
        yield store


class SingleIterationEvent(threading.Event):
    def wait(self, _timeout_seconds):
        was_set = self.is_set()
        self.set()
        return was_set


def test_table_is_truncated_to_terminal_height(store, monkeypatch):
    monkeypatch.setattr("sys.stdout", stdout := io.StringIO())
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "LINES": "12"}.items():
        monkeypatch.setenv(name, value)
    LiveView().run(SiteStatusReader(store.database, store.transport), SingleIterationEvent())
    assert "door-09" in stdout.getvalue()
    assert "door-10" not in stdout.getvalue()
    assert "and 40 more" in stdout.getvalue()


def test_banner_key_command_includes_role_and_data_directory(store, tmp_path, capsys):
    addresses = ServerAddresses(url="http://127.0.0.1:8080", port=8080, grpc_port=50051)
    status_reader = SiteStatusReader(store.database, store.transport)
    print_banner(StandaloneService(addresses, tmp_path, None, status_reader), "running", tmp_path)
    assert f'keys create NAME --role admin --data-dir "{tmp_path}"' in capsys.readouterr().out

import pytest

from tests.api.conftest import model, server, store  # noqa: F401
from tests.api.fake_dns import dns_records  # noqa: F401


@pytest.fixture(autouse=True)
def short_retry_delays(monkeypatch):
    monkeypatch.setattr("crowdgauge_client._transport.get_retry_delay", lambda *_: 0.02)

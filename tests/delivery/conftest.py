from contextlib import ExitStack, closing

import pytest

from crowdgauge.delivery.retry import RetryPolicy
from crowdgauge.delivery.service import run_delivery
from crowdgauge.delivery.settings import DeliverySettings
from tests.api.clients import RestClient
from tests.api.conftest import store  # noqa: F401
from tests.api.fake_dns import dns_records  # noqa: F401
from tests.api.harness import ApiServer


@pytest.fixture
def close_at_teardown():
    """A function that returns its argument, and closes it when the test ends."""
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture
def api(store):  # noqa: F811
    with ApiServer(store, allow_loopback=True) as server:
        yield server.create_client(RestClient)


@pytest.fixture
def start_delivery(store):  # noqa: F811
    """A function that returns a context manager which runs delivery with short retry delays."""

    def create_delivery_context(**settings):
        retry_policy = RetryPolicy(
            initial_delay_seconds=0.01,
            max_delay_seconds=0.05,
            max_rejections=3,
            max_server_errors=6,
        )
        settings = DeliverySettings(
            **{"allow_loopback": True, "retry_policy": retry_policy, **settings}
        )
        return run_delivery(settings, store.database, store.transport)

    return create_delivery_context

from contextlib import closing

import pytest

from tests.api.clients import GrpcClient, RestClient
from tests.api.fake_dns import dns_records  # noqa: F401 - an autouse fixture
from tests.api.harness import ApiServer, SeededStore
from tests.detection.markers import write_marker_model
from tests.support.databases import create_sqlite_database


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The path of an ONNX model that detects red squares as heads."""
    return str(write_marker_model(tmp_path_factory.mktemp("model") / "markers.onnx"))


@pytest.fixture
def store(tmp_path):
    with closing(SeededStore(create_sqlite_database(tmp_path / "site.db"))) as store:
        yield store


@pytest.fixture
def server(store, model):
    with ApiServer(store, model, store.media) as server:
        yield server


@pytest.fixture(params=[RestClient, GrpcClient], ids=["rest", "grpc"])
def protocol(request):
    return request.param


@pytest.fixture
def api(server, protocol):
    """A client with the admin key, parametrized by protocol."""
    return server.create_client(protocol)


@pytest.fixture
def http(server):
    return server.create_client(RestClient).http

import pytest

from tests.deploy.kubernetes import start_cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster

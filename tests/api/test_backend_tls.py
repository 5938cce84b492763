"""A deployed aggregator whose Redis, PostgreSQL and Triton accept only TLS."""

import shutil
from contextlib import closing

import psycopg
import pytest

from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import load_model
from tests.api.certificates import issue_certificate
from tests.api.clients import RestClient
from tests.api.test_pictures import encode_image
from tests.detection.markers import draw_markers
from tests.support.ports import is_listening
from tests.support.servers import Postgres, Redis
from tests.support.triton import Triton
from tests.support.waiting import wait_until
from tests.system.services import API_KEY, Service


class TlsTriton(Triton):
    def is_ready(self):
        return is_listening(self.port)


@pytest.fixture
def tls_files(tmp_path):
    return issue_certificate(tmp_path, "127.0.0.1")


@pytest.fixture
def redis_url(tls_files):
    server = Redis("--requirepass", "redis-secret", "--tls-auth-clients", "no", "--port", 0)
    server.args += ["--tls-port", server.port, "--tls-cert-file", tls_files.cert]
    server.args += ["--tls-key-file", tls_files.key]
    with server:
        yield f"rediss://:redis-secret@127.0.0.1:{server.port}/0?ssl_ca_certs="


@pytest.fixture
def database_url(tls_files):
    server = Postgres()
    data_directory = server.directory / "data"
    shutil.copy(tls_files.cert, data_directory / "server.crt")
    shutil.copy(tls_files.key, data_directory / "server.key")
    (data_directory / "server.key").chmod(0o600)
    if server.user:
        shutil.chown(data_directory / "server.key", server.user)
    server.args += ["-c", "ssl=on"]
    with server:
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute("ALTER ROLE crowdgauge PASSWORD 'sql-secret'")
            (data_directory / "pg_hba.conf").write_text(
                "hostssl all all 127.0.0.1/32 scram-sha-256\n"
            )
            connection.execute("SELECT pg_reload_conf()")
        wait_until(lambda: not server.is_ready())
        yield server.url.replace("@", ":sql-secret@") + "?sslmode=verify-full&sslrootcert="


@pytest.fixture
def triton_url(tls_files, model, tmp_path):
    write_repository(tmp_path / "repository", [load_model(model)], "openvino")
    tls_options = [
        "--grpc-use-ssl=1",
        f"--grpc-server-cert={tls_files.cert}",
        f"--grpc-server-key={tls_files.key}",
    ]
    with TlsTriton(tmp_path / "repository", *tls_options) as server:
        yield f"grpcs://{server.url}"


def test_backends_are_verified_and_authenticated_over_tls(
    tls_files, redis_url, database_url, triton_url, tmp_path_factory
):
    def create_aggregator(ca_file):
        urls = {
            "redis_url": f"{redis_url}{ca_file}",
            "database_url": f"{database_url}{ca_file}",
        }
        return Service(
            "aggregator", model="markers", triton_url=triton_url, triton_ca=ca_file, **urls
        )

    with create_aggregator(tls_files.authority) as trusting_service:
        wait_until(lambda: trusting_service.get("/readyz").is_success)
        with closing(RestClient(trusting_service, API_KEY)) as api:
            assert api.CountPicture(picture=encode_image(draw_markers([(0.5, 0.5)])))["count"] == 1

    unrelated_tls_files = issue_certificate(tmp_path_factory.mktemp("unrelated"), "127.0.0.1")
    with create_aggregator(unrelated_tls_files.authority) as distrusting_service:
        checks = distrusting_service.get("/readyz").json()["checks"]
        assert "ok" not in (checks["database"], checks["transport"], checks["detector"])
        assert "-secret" not in str(checks) + distrusting_service.output

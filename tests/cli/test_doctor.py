import json
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import trustme
from typer.testing import CliRunner

from crowdgauge.app.data_directory import open_data_directory
from crowdgauge.app.doctor import cameras, endpoints
from crowdgauge.cli.app import app
from crowdgauge.config import Camera, Site, validate_model
from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import load_model
from crowdgauge.store import checkpoints, leases, receivers
from crowdgauge.store.configuration import apply_site_file, change_config
from crowdgauge.store.database import open_database
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.transport.base import ReaderReport
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.video.frame_codec import JpegCodec
from tests.detection.markers import write_marker_model
from tests.support.footage import write_video
from tests.support.ports import allocate_port
from tests.support.servers import Mosquitto, Redis
from tests.telemetry.collector import Collector
from tests.video.sources.test_certificates import (
    compute_fingerprint,
    create_self_signed_certificate,
    serve_rtsps,
)

SECRET = "hunter2-secret"


@pytest.fixture
def run_doctor(tmp_path, monkeypatch):
    """Return the findings by check name, asserting the exit code and that no secret is printed."""
    monkeypatch.setattr(cameras, "PROBE_SECONDS", 0.5)
    monkeypatch.setattr(endpoints, "RESPONSE_TIMEOUT_SECONDS", 2.0)
    model = write_marker_model(tmp_path / "markers.onnx")

    def run_doctor(*arguments, **variables):
        environment = {"XDG_DATA_HOME": tmp_path / "home", "CROWDGAUGE_MODEL": model}
        environment |= {
            name if name.isupper() else f"CROWDGAUGE_{name.upper()}": value
            for name, value in variables.items()
        }
        arguments = ["doctor", "--json", *map(str, arguments)]
        environment = {name: str(value) for name, value in environment.items()}
        result = CliRunner().invoke(app, arguments, env=environment, catch_exceptions=False)
        findings = [json.loads(line) for line in result.stdout.splitlines()]
        assert result.exit_code == any(finding["result"] == "failed" for finding in findings)
        assert all((finding["mend"] is None) == (finding["result"] == "ok") for finding in findings)
        assert SECRET not in result.output
        return {finding["check"].replace(str(model), "markers"): finding for finding in findings}

    return run_doctor


def get_results(findings):
    return {check: finding["result"] for check, finding in findings.items()}


def test_each_camera_is_checked_and_nothing_is_written(
    run_doctor, tmp_path, rtsp_server, lobby_mp4
):
    url = rtsp_server.serve_recording("door", lobby_mp4)
    write_video(tmp_path / "black.mp4", [np.zeros((90, 160, 3), np.uint8)] * 20)
    line = {"id": "door", "start": [0, 0], "end": [1, 1]}
    site = [
        {"id": "good", "source": url},
        {"id": "locked", "source": url.replace(rtsp_server.password, SECRET)},
        {"id": "dead", "source": f"rtsp://cam:{SECRET}@127.0.0.1:{allocate_port()}/"},
        {"id": "dark", "source": "black.mp4"},
        {"id": "slow", "source": str(lobby_mp4), "fps": 1, "lines": [line]},
        {"id": "missing", "source": "missing.mp4", "model": "nonexistent"},
    ]
    (tmp_path / "site.yaml").write_text(json.dumps({"cameras": site}))
    findings = run_doctor("--config", tmp_path / "site.yaml")
    assert get_results(findings) == {
        **dict.fromkeys(["site", "data folder", "model markers", "camera good"], "ok"),
        **{f"camera {name}": "failed" for name in ("locked", "dead", "dark", "missing")},
        "camera slow": "warning",
        "model nonexistent": "failed",
    }
    assert findings["camera good"]["detail"].startswith("640x360 at about")
    assert "block a client" in findings["camera locked"]["mend"]
    assert "refused" in findings["camera dead"]["detail"]
    assert not (tmp_path / "home").exists()


def test_self_signed_camera_passes_with_its_fingerprint(run_doctor, tmp_path, lobby_mp4):
    certificate_files = create_self_signed_certificate(tmp_path)
    with serve_rtsps(certificate_files, lobby_mp4) as url:
        pinned_camera = {
            "id": "pinned",
            "source": url,
            "certificate": compute_fingerprint(certificate_files),
        }
        site = {"cameras": [pinned_camera, {"id": "unknown", "source": url}]}
        (tmp_path / "site.yaml").write_text(json.dumps(site))
        findings = run_doctor("--config", tmp_path / "site.yaml")
    assert (findings["camera pinned"]["result"], findings["camera unknown"]["result"]) == (
        "ok",
        "failed",
    )


def test_unavailable_servers_and_invalid_site_are_all_reported(run_doctor, tmp_path):
    (tmp_path / "site.yaml").write_text("cameras: [{id: door, sorce: x.mp4}]")
    address = f"user:{SECRET}@127.0.0.1:{allocate_port()}"
    findings = run_doctor(
        config=tmp_path / "site.yaml",
        database_url=f"postgresql://{address}/site",
        redis_url=f"redis://{address}",
        triton_url=f"grpc://{address}",
        mqtt_url=f"mqtt://{address}",
        OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{address}",
    )
    failures = dict.fromkeys(["site", "database", "redis", "triton", "mqtt"], "failed")
    assert get_results(findings) == failures | {"traces": "warning"}
    assert "sorce" in findings["site"]["detail"]


def test_deployed_site_reports_servers_replicas_and_cameras(
    run_doctor, tmp_path, postgres_server, redis_server, mqtt_server, start_triton
):
    write_repository(tmp_path / "models", [load_model(tmp_path / "markers.onnx")])
    servers = {
        "database_url": postgres_server.url,
        "redis_url": redis_server.url,
        "triton_url": start_triton(tmp_path / "models").url,
        "secret_key": "the right key",
    }
    for _ in range(2):  # The second run shows that the first did not migrate the database.
        assert "empty" in run_doctor(**servers)["database"]["detail"]

    source = f"rtsp://cam:{SECRET}@127.0.0.1:{allocate_port()}/"
    site = validate_model(Site, {"cameras": [{"id": "door", "source": source}]})
    api_camera = validate_model(Camera, {"id": "added", "source": source, "model": "absent"})
    database = open_database(postgres_server.url, SecretCipher(servers["secret_key"]))
    with closing(database), database.write() as connection:
        apply_site_file(connection, database.cipher, site)
        change_config(connection, database.cipher, "api", [api_camera])
        leases.record_heartbeat(connection, "reader", "one", 600)
    with closing(RedisTransport(redis_server.url, JpegCodec)) as transport:
        transport.put_reports({"door": ReaderReport(1, "online", None, time.time() + 600)})

    with Collector() as collector:
        findings = run_doctor(
            **servers, mqtt_url=mqtt_server.url, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url
        )
    passing_checks = [
        "database",
        "clock",
        "ingest",
        "redis",
        "triton",
        "model markers",
        "mqtt",
        "traces",
    ]
    assert get_results(findings) == {
        # Nothing listens at this camera's address, so its status came from the ingest report.
        **dict.fromkeys([*passing_checks, "camera door"], "ok"),
        "aggregator": "warning",
        "model absent": "failed",
        "camera added": "failed",
    }
    assert "--allow-loopback" in findings["camera added"]["detail"]
    findings = run_doctor(**servers | {"secret_key": "another key"})
    assert "CROWDGAUGE_SECRET_KEY" in findings["camera door"]["mend"]


def test_misconfigured_servers_fail(run_doctor, tmp_path):
    with Redis("--appendonly", "yes") as redis, Mosquitto("allow_anonymous false") as broker:
        findings = run_doctor(redis_url=redis.url, mqtt_url=broker.url)
    assert "--appendonly no" in findings["redis"]["detail"]
    assert "refused the connection" in findings["mqtt"]["detail"]
    assert "CROWDGAUGE_DATABASE_URL" in findings["database"]["mend"]


def test_locked_data_directory_reports_receivers(run_doctor, tmp_path):
    with open_data_directory(tmp_path / "data") as database:
        with database.write() as connection:
            for name in ("mqtt", "webhook:unavailable", "webhook:rejecting"):
                receivers.add_receiver(connection, name)
            receiver = receivers.read_receivers(connection)["webhook:unavailable"]
            receivers.save_receiver(connection, replace(receiver, fault="HTTP 503"))
            receivers.add_dead_letter(connection, "webhook:rejecting", "1", "{}", "HTTP 400")
        findings = get_results(run_doctor("--data-dir", tmp_path / "data"))
    expected = {"mqtt": "ok", "webhook:unavailable": "failed", "webhook:rejecting": "warning"}
    assert {name: findings[f"receiver {name}"] for name in expected} == expected
    assert findings["cameras"] == "warning"


@pytest.mark.parametrize(
    ("age_seconds", "expected_detail"), [(-600, "reports it as frozen"), (600, "cannot read")]
)
def test_committed_status_is_used_only_while_fresh(
    run_doctor, tmp_path, age_seconds, expected_detail
):
    site = validate_model(
        Site, {"cameras": [{"id": "door", "source": str(tmp_path / "missing.mp4")}]}
    )
    changes = {"time": time.time() - age_seconds, "summary": {"status": "frozen", "cause": None}}
    with open_data_directory(tmp_path) as database, database.write() as connection:
        apply_site_file(connection, database.cipher, site)
        checkpoint = checkpoints.claim_checkpoint(connection, "owner", "door", 1)
        checkpoints.advance_checkpoints(
            connection, [replace(checkpoint, version=checkpoint.version + 1, **changes)]
        )
    assert expected_detail in run_doctor("--data-dir", tmp_path)["camera door"]["detail"]


def test_unusable_data_directory_fails(run_doctor, tmp_path):
    (tmp_path / "crowdgauge.db").write_text("this is not a database, " * 100)
    assert "restore" in run_doctor("--data-dir", tmp_path)["database"]["mend"]
    assert (
        get_results(run_doctor("--data-dir", tmp_path / "crowdgauge.db"))["data folder"] == "failed"
    )


@pytest.mark.parametrize(("remaining_days", "result"), [(90, "ok"), (5, "warning"), (-1, "failed")])
def test_certificate_result_depends_on_expiry(run_doctor, tmp_path, remaining_days, result):
    expiry = datetime.now(UTC) + timedelta(remaining_days)
    pem_path = tmp_path / "both.pem"
    certificate = trustme.CA().issue_cert("localhost", not_after=expiry)
    certificate.private_key_and_cert_chain_pem.write_to_path(pem_path)
    assert run_doctor(tls_cert=pem_path, tls_key=pem_path)["tls"]["result"] == result


def test_text_report_shows_remedy_and_escapes_control_characters(tmp_path):
    arguments = ["doctor", "--data-dir", str(tmp_path), "--model", "\x1b[2Jodd"]
    result = CliRunner().invoke(app, arguments)
    assert "failed  model \\x1b[2Jodd: there is no model" in result.stdout
    assert "Fix: name one of `crowdgauge models list`" in result.stdout
    assert result.stdout.endswith("3 checks: 1 failed, 1 with a warning.\n")

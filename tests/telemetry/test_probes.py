import httpx
import pytest

from crowdgauge.errors import UserError
from crowdgauge.telemetry.metrics import create_registry
from crowdgauge.telemetry.probes import serve_probes
from tests.support.ports import allocate_port


def test_probes_report_readiness_and_port_in_use_raises_user_error():
    port, error_messages = allocate_port(), {"redis": None}
    with (
        serve_probes("127.0.0.1", port, create_registry(), lambda: error_messages),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        assert client.get("/readyz").status_code == 200
        error_messages["redis"] = "unavailable"
        response = client.get("/readyz")
        assert (response.status_code, response.json()["checks"]) == (503, error_messages)
        assert client.get("/healthz").status_code == 200
        assert "crowdgauge_info" in client.get("/metrics").text
        assert client.get("/other").status_code == 404
        with pytest.raises(UserError, match=f"{port}.*--metrics-port"):
            serve_probes("127.0.0.1", port, create_registry(), dict).__enter__()

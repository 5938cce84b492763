import os

import pytest

from tests.telemetry.collector import Collector


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def set_otel_variables(monkeypatch):
    """Clears all `OTEL_*` variables. Call as `set_otel_variables(TRACES_SAMPLER="always_on")`."""
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)

    def set_otel_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value)

    return set_otel_variables

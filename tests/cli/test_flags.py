import pytest
from typer.main import get_command

from crowdgauge.cli.app import app


@pytest.mark.parametrize("command", ["demo", "run", "ingest", "aggregator"])
def test_every_service_flag_has_environment_variable(command):
    flags = [
        parameter
        for parameter in get_command(app).commands[command].params
        if parameter.name != "sources"
    ]
    assert len(flags) > 5
    for flag in flags:
        [name] = flag.opts
        assert flag.envvar == "CROWDGAUGE_" + name.removeprefix("--").upper().replace("-", "_")

"""Converts the compose file's services to local `Container`s."""

import json
import os
import subprocess
from pathlib import Path

from tests.deploy.containers import ROOT, Container
from tests.support.tools import get_tool_path


def load_compose_services(*options, **variables):
    """Return the services by name, as `docker compose config` resolves them."""
    command = [get_tool_path("docker-compose"), f"--env-file={os.devnull}", *options, "config"]
    result = subprocess.run(
        [*command, "--format=json", "--no-env-resolution"],
        cwd=ROOT,
        env=variables,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return json.loads(result.stdout)["services"]


def plan_containers(services, runtime):
    """Return an unstarted container per service, and register its address with `runtime`."""
    containers = {}
    for name, service in services.items():
        # The Dockerfile's ENTRYPOINT. The other images' entry points only exec the command.
        default_entrypoint = ["crowdgauge"] if service["image"].startswith("crowdgauge:") else []
        command = (service["entrypoint"] or default_entrypoint) + service["command"]
        env = {
            key: value for key, value in service.get("environment", {}).items() if value is not None
        }
        mounts = {
            mount["target"]: (Path if mount["type"] == "bind" else runtime.get_volume)(
                mount["source"]
            )
            for mount in service["volumes"]
        }
        published_ports = [port["target"] for port in service.get("ports", [])]
        ports = [*published_ports, *map(int, service.get("expose", []))]
        containers[name] = Container(service["image"], command, env, mounts, ports)
        runtime.addresses |= {
            f"{name}:{port}": local_port for port, local_port in containers[name].ports.items()
        }
    return containers

"""Tests scripts/images.py against the images in the chart and the compose file."""

import os
import re
import subprocess
import sys

from tests.deploy.compose import load_compose_services
from tests.deploy.containers import ROOT

ENABLE_ALL_POOLS = "--set=triton.pools.gpu.enabled=true,triton.pools.jetson.enabled=true"


def run_images_script(*arguments, **options):
    command = [sys.executable, "-S", ROOT / "scripts/images.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


def list_docker_commands(*arguments):
    """Return each docker command's arguments, grouped by subcommand."""
    commands = {}
    for line in run_images_script("--dry-run", *arguments, check=True).stdout.splitlines():
        commands.setdefault(line.split()[1], []).append(line.split()[2:])
    return commands


def list_chart_images(cluster, *options):
    return set(re.findall(r'image: "(.+)"', cluster.render_chart("site", *options)))


def test_every_image_is_built_or_pulled_and_saved(cluster):
    commands = list_docker_commands("--arch=arm64")
    compose_images = {service["image"] for service in load_compose_services("--profile=*").values()}
    built_images = {arguments[-2].removeprefix("--tag=") for arguments in commands["buildx"]}
    fetched_images = built_images | {arguments[-1] for arguments in commands["pull"]}
    assert (
        fetched_images
        == set(commands["save"][0][2:])
        == list_chart_images(cluster, ENABLE_ALL_POOLS) | compose_images
    )
    stages = re.findall(r" AS (\w+)", (ROOT / "Dockerfile").read_text())
    assert {arguments[-3].removeprefix("--target=") for arguments in commands["buildx"]} <= set(
        stages
    )


def test_pushed_images_match_chart_registry(cluster):
    registry = "registry.example:5000/site/"
    commands = list_docker_commands("--arch=arm64", f"--push={registry}")
    expected_images = list_chart_images(
        cluster, ENABLE_ALL_POOLS, f"--set=imageRegistry={registry}"
    )
    assert len(expected_images) == 5
    assert expected_images <= {arguments[-1] for arguments in commands["push"]}


def test_all_pools_use_one_patched_triton_release(cluster):
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert "FROM $TRITON AS triton" in dockerfile
    assert "pytriton" not in dockerfile
    compose_images = {service["image"] for service in load_compose_services("--profile=*").values()}
    references = " ".join(
        [dockerfile, *compose_images, *list_chart_images(cluster, ENABLE_ALL_POOLS)]
    )
    (release,) = set(re.findall(r"tritonserver:(\d\d\.\d\d)", references))
    assert release >= "25.07"  # The fix for CVE-2025-23310 and CVE-2025-23319.


def test_image_uses_project_python_and_lock_file():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert f"/python:{(ROOT / '.python-version').read_text().strip()}-" in dockerfile
    assert "uv export --quiet --frozen" in dockerfile
    assert "!uv.lock" in (ROOT / ".dockerignore").read_text().split()


def test_without_option_excludes_images():
    (save_arguments,) = list_docker_commands("--without", "tensorrt")["save"]
    assert "crowdgauge:" in " ".join(save_arguments)
    assert "nvidia" not in " ".join(save_arguments)


def test_missing_docker_is_reported(tmp_path):
    result = run_images_script(env=os.environ | {"PATH": str(tmp_path)})
    assert result.returncode == 1
    assert result.stderr == "This needs Docker 28 or later, and `docker` is not on the PATH.\n"

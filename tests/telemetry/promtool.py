"""Runs promtool from the PATH, or else Debian's, since conda-forge's Prometheus lacks it."""

import shutil
import subprocess
from functools import cache

from tests.support.tools import get_cached_directory


def run_promtool(*arguments):
    result = subprocess.run([_find_promtool(), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@cache
def _find_promtool():
    return (
        shutil.which("promtool")
        or get_cached_directory("promtool", "debian", _extract_debian_package) / "usr/bin/promtool"
    )


def _extract_debian_package(directory):
    # With private package lists, this needs no root and does not modify the system.
    (directory / "lists/partial").mkdir(parents=True)
    apt_options = [
        "-qq",
        "-o",
        f"Dir::State::Lists={directory / 'lists'}",
        "-o",
        f"Dir::Cache={directory}",
    ]
    subprocess.run(["apt-get", *apt_options, "update"], check=True)
    # promtool is a separate package since Debian 13.
    is_separate_package = subprocess.check_output(["apt-cache", *apt_options, "policy", "promtool"])
    package_name = "promtool" if is_separate_package else "prometheus"
    subprocess.run(["apt-get", *apt_options, "download", package_name], cwd=directory, check=True)
    subprocess.run(["dpkg-deb", "--extract", *directory.glob("*.deb"), directory], check=True)

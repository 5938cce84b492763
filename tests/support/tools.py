"""Installs conda-forge programs once, into a cache that test runs share."""

import getpass
import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from scripts.conda_forge import install_packages

_PACKAGES = {
    "buf": "buf",
    "docker-compose": "docker-compose",
    "etcd": "etcd",
    "grpcurl": "grpcurl",
    "helm": "kubernetes-helm 4.*",
    "initdb": "postgresql 18.*",
    "kube-apiserver": "kubernetes-server",
    "kubectl": "kubernetes-client",
    "mediamtx": "mediamtx 1.17.*",
    "mosquitto": "mosquitto 2.*",
    "mosquitto_passwd": "mosquitto 2.*",
    "pg_dump": "postgresql 18.*",
    "pg_isready": "postgresql 18.*",
    "pg_restore": "postgresql 18.*",
    "postgres": "postgresql 18.*",
    "prometheus": "prometheus",
    "psql": "postgresql 18.*",
    "redis-cli": "redis-server 8.*",
    "redis-server": "redis-server 8.*",
}


def get_tool_path(program, package=None):
    """Return the path of a program in `_PACKAGES`. `package` selects another version."""
    package = package or _PACKAGES[program]
    prefix = get_cached_directory(
        package.split()[0], package, lambda directory: install_packages([package], directory)
    )
    search_directories = [prefix / "bin", prefix / "sbin", prefix / "Library" / "bin"]
    return Path(shutil.which(program, path=os.pathsep.join(map(str, search_directories))))


def get_cached_directory(name, cache_key, build):
    """Return a directory that `build(directory)` populates once per `name` and `cache_key`."""
    # Not under the home directory: when root runs the tests, PostgreSQL runs as another user.
    default_root = Path(tempfile.gettempdir()) / f"crowdgauge-cache-{getpass.getuser()}"
    cache_root = Path(os.environ.get("CROWDGAUGE_TEST_CACHE", default_root))
    cache_root.mkdir(parents=True, exist_ok=True)
    directory = cache_root / f"{name}-{hashlib.sha256(cache_key.encode()).hexdigest()[:8]}"
    with FileLock(f"{directory}.lock"):
        if not (directory / "complete").exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            build(directory)
            (directory / "complete").touch()
    return directory

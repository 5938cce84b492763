"""Serving the bundle, and building it into the package."""

import json
import zipfile
from pathlib import Path

import httpx
from fastapi import FastAPI
from fastapi.testclient import TestClient
from hatchling.builders.wheel import WheelBuilder

from crowdgauge.console.routes import create_console_router

ROOT = Path(__file__).parents[2]


def test_page_is_public_with_same_origin_csp(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
        page, script = client.get("/"), client.get("/console/main.js")
        revalidated = client.get(
            "/console/main.js", headers={"if-none-match": script.headers["etag"]}
        )
        source = client.get("/console/package.json")

    policy = page.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")
    assert "unsafe" not in policy
    assert script.headers["content-encoding"] == "gzip"
    assert (revalidated.status_code, source.status_code) == (304, 404)


def test_missing_bundle_returns_503(tmp_path):
    app = FastAPI()
    app.include_router(create_console_router(tmp_path))

    response = TestClient(app).get("/")

    assert (response.status_code, "not bundled" in response.text) == (503, True)


def test_wheel_contains_bundle_but_not_source(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])

    with zipfile.ZipFile(wheel) as archive:
        names = {name.removeprefix("crowdgauge/console/") for name in archive.namelist()}
        licences = archive.read("crowdgauge/console/static/licences.txt").decode()
    assert {"static/index.html", "static/main.js", "static/main.css"} <= names
    assert not any(name.startswith("web/") for name in names)
    assert "@mantine/core" in licences


def test_lock_file_has_integrity_hashes_and_no_registry_urls():
    lock = json.loads((ROOT / "services/crowdgauge/console/web/package-lock.json").read_text())

    libraries = [entry for name, entry in lock["packages"].items() if name]
    assert libraries
    assert all("integrity" in entry and "resolved" not in entry for entry in libraries)

"""A real OpenID provider on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from crowdgauge.security.oidc import OidcSettings
from tests.support.servers import Server
from tests.support.tools import get_cached_directory

AUDIENCE = "urn:example:crowdgauge"
GROUPS_BY_ACCOUNT = {
    "admin": ["staff", "it"],
    "guard": ["staff", "security"],
    "analyst": ["staff"],
    "visitor": ["guests"],
}
GROUPS_BY_ROLE = {"admin": {"it"}, "operator": {"security"}, "viewer": {"staff"}}

_SOURCE_DIRECTORY = Path(__file__).with_name("oidc_provider")


class OidcProvider(Server):
    """Its public client is `console`. The first of `keys` signs, and all are published."""

    def __init__(self, redirect_uris=("http://127.0.0.1/",), lifetime_seconds=600):
        super().__init__()
        self.issuer = f"http://127.0.0.1:{self.port}"
        self.keys = [create_signing_key()]
        self._settings = {
            "port": self.port,
            "audience": AUDIENCE,
            "groups": GROUPS_BY_ACCOUNT,
            "redirect_uris": redirect_uris,
            "lifetime_seconds": lifetime_seconds,
        }
        node_path = _find_node()
        cache_key = "".join(path.read_text() for path in sorted(_SOURCE_DIRECTORY.glob("*.js*")))
        directory = get_cached_directory(
            "oidc-provider", cache_key, lambda directory: _install_provider(directory, node_path)
        )
        self.args = [node_path, directory / "server.js"]

    def start(self):
        settings = self._settings | {"keys": self.keys}
        (self.directory / "settings.json").write_text(json.dumps(settings))
        return super().start()

    def create_settings(self, audience=AUDIENCE):
        return OidcSettings(self.issuer, "console", audience, GROUPS_BY_ROLE)

    def issue_token(self, account, audience=AUDIENCE, lifetime_seconds=600):
        response = httpx.post(
            f"{self.issuer}/token",
            data={"grant_type": "client_credentials", "resource": audience},
            headers={"x-lifetime-seconds": str(lifetime_seconds)},
            auth=(account, "example-secret"),
            timeout=60,
            trust_env=False,
        )
        return response.raise_for_status().json()["access_token"]


def create_signing_key():
    key = RSAAlgorithm.to_jwk(rsa.generate_private_key(65537, 2048), as_dict=True)
    del key["key_ops"]
    return key | {"kid": secrets.token_hex(4)}


def _find_node():
    program = "from environment import find_node; print(find_node())"
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2] / "scripts", text=True
    )
    return Path(output.splitlines()[-1])


def _install_provider(directory, node_path):
    shutil.copytree(_SOURCE_DIRECTORY, directory, dirs_exist_ok=True)
    search_path = f"{node_path.parent}{os.pathsep}{os.environ['PATH']}"
    command = [shutil.which("npm", path=search_path), "ci", "--prefer-offline", "--loglevel=error"]
    subprocess.run(command, cwd=directory, env=os.environ | {"PATH": search_path}, check=True)

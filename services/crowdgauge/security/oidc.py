"""OpenID Connect: the provider's discovery document and keys, and the verification of tokens."""

import csv
import http.client
import json
import ssl
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jwt

from crowdgauge.errors import UserError
from crowdgauge.security.tls import create_client_tls_context, describe_tls_error

TIMEOUT_SECONDS = 5
MAX_DOCUMENT_BYTES = 1_000_000
CLOCK_SKEW_SECONDS = 60

# Only asymmetric algorithms: with HMAC, the provider's public key would be a signing secret.
_ALGORITHMS = [
    "EdDSA",
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
]
_ENDPOINT_NAMES = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class ProviderUnavailableError(UserError):
    """The provider is unreachable, or its documents are invalid."""


class InvalidTokenError(UserError):
    """The token is malformed, forged, expired, or meant for another service."""


@dataclass(frozen=True, slots=True)
class OidcSettings:
    """The operator's settings.

    Attributes:
        client_id: The console's public client. With None, only bearer tokens are accepted.
        audience: The `aud` of access tokens. With None, the ID tokens of `client_id` are accepted.
        groups_by_role: The groups that grant each role.
        groups_claim: A claim's name, or a dotted path such as `realm_access.roles`.
        scope: The scopes that the console requests. None selects them from the provider's.
    """

    issuer: str
    client_id: str | None
    audience: str | None
    groups_by_role: Mapping[str, frozenset[str]]
    groups_claim: str = "groups"
    scope: str | None = None
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        if not _is_secure_url(self.issuer):
            raise UserError("--oidc-issuer must be an https:// URL, or http:// on loopback")
        if not (self.client_id or self.audience):
            raise UserError("--oidc-issuer requires --oidc-client-id, --oidc-audience or both")
        if not any(self.groups_by_role.values()):
            raise UserError(
                "no group has a role, so nobody could sign in; set --oidc-admin-groups, "
                "--oidc-operator-groups or --oidc-viewer-groups"
            )
        create_client_tls_context(self.ca_file)  # Rejects an unreadable file at startup.


@dataclass(frozen=True, slots=True)
class Provider:
    """The provider's discovery document, and its signing keys by `kid`."""

    metadata: Mapping[str, Any]
    keys: Mapping[str | None, jwt.PyJWK]


@dataclass(frozen=True, slots=True)
class Identity:
    """The subject of a verified token. `expires_at` is in Unix seconds."""

    name: str
    groups: frozenset[str]
    expires_at: float


def parse_groups(text: str | None) -> frozenset[str]:
    """Split at commas. A name that contains one, such as an LDAP DN, is in double quotes."""
    rows = csv.reader((text or "").splitlines(), skipinitialspace=True)
    return frozenset(name.strip() for row in rows for name in row) - {""}


def fetch_provider(settings: OidcSettings) -> Provider:
    """Fetch the discovery document and the keys, or raise `ProviderUnavailableError`. Blocking."""
    discovery_url = f"{settings.issuer.removesuffix('/')}/.well-known/openid-configuration"
    try:
        metadata = _fetch_json(discovery_url, settings.ca_file)
        if metadata.get("issuer") != settings.issuer:
            raise ValueError(f"set --oidc-issuer to exactly {metadata.get('issuer')!r}")
        for name in _ENDPOINT_NAMES:
            if not _is_secure_url(str(metadata.get(name))):
                raise ValueError(f"its {name} is not an https:// URL")
        key_set = jwt.PyJWKSet.from_dict(_fetch_json(metadata["jwks_uri"], settings.ca_file))
    except (OSError, ValueError, http.client.HTTPException, jwt.PyJWTError) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, ssl.SSLError):
            cause = describe_tls_error(cause, "--oidc-ca")
        raise ProviderUnavailableError(f"the OIDC provider is unavailable: {cause}") from None
    return Provider(metadata, {key.key_id: key for key in key_set if key.public_key_use != "enc"})


def is_jwt(token: str) -> bool:
    return token.startswith("ey") and token.count(".") == 2


def read_key_id(token: str) -> str | None:
    try:
        return jwt.get_unverified_header(token).get("kid")
    except jwt.PyJWTError, RecursionError:
        raise InvalidTokenError("the token is not a valid JWT") from None


def verify_token(token: str, key: jwt.PyJWK | None, settings: OidcSettings) -> Identity:
    """Check the signature with `key`, and the issuer, audience and validity period."""
    if key is None:
        raise InvalidTokenError("the token's signing key is not one that the provider publishes")
    try:
        claims = jwt.decode(
            token,
            key,
            _ALGORITHMS,
            options={"require": ["exp", "sub"]},
            audience=settings.audience or settings.client_id,
            issuer=settings.issuer,
            leeway=CLOCK_SKEW_SECONDS,
        )
    except jwt.ExpiredSignatureError:
        raise InvalidTokenError("the token has expired") from None
    except jwt.PyJWTError as error:
        raise InvalidTokenError(f"the token was rejected: {error}") from None
    groups = _get_groups(claims, settings.groups_claim)
    return Identity(_get_name(claims), groups, float(claims["exp"]))


def _get_name(claims: Mapping[str, Any]) -> str:
    """An unverified address is skipped, since its owner could have entered someone else's."""
    email = None if claims.get("email_verified") in (False, "false") else claims.get("email")
    name = str(email or claims.get("preferred_username") or claims["sub"])
    return "".join(filter(str.isprintable, name))[:256]


def _get_groups(claims: Mapping[str, Any], claim_name: str) -> frozenset[str]:
    value: Any = claims
    # A claim's own name may contain dots, as in https://example.com/groups.
    for name in [claim_name] if claim_name in claims else claim_name.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    values = value if isinstance(value, list) else [value]
    return frozenset(group for group in values if isinstance(group, str))


def _is_secure_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_loopback = parts.scheme == "http" and parts.hostname in _LOOPBACK_HOSTS
    return is_loopback or (parts.scheme == "https" and bool(parts.hostname))


class _NoRedirectHandler(urllib.request.HTTPRedirectHandler):
    """A redirect could lead from HTTPS to HTTP."""

    def redirect_request(self, *_: object) -> None:
        return None


def _fetch_json(url: str, ca_file: Path | None) -> dict[str, Any]:
    https_handler = urllib.request.HTTPSHandler(context=create_client_tls_context(ca_file))
    handlers = [https_handler, _NoRedirectHandler()]
    if urlsplit(url).hostname in _LOOPBACK_HOSTS:
        handlers.append(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(url, headers={"user-agent": "crowdgauge"})
    with urllib.request.build_opener(*handlers).open(request, timeout=TIMEOUT_SECONDS) as response:
        document = json.loads(response.read(MAX_DOCUMENT_BYTES))
    if not isinstance(document, dict):
        raise ValueError(f"{url} is not a JSON object")
    return document

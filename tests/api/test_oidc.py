"""Bearer tokens from a real OpenID provider."""

from contextlib import closing
from dataclasses import replace

import jwt
import pytest

from crowdgauge.api.auth import tokens
from crowdgauge.app.aggregator import create_oidc_settings
from crowdgauge.app.doctor.endpoints import check_oidc_provider
from crowdgauge.app.options import ApiOptions
from crowdgauge.errors import UserError
from crowdgauge.security import oidc
from tests.api.clients import ApiCallError, RestClient
from tests.api.harness import ApiServer, SeededStore
from tests.support.oidc import OidcProvider, create_signing_key
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def provider():
    with OidcProvider() as provider:
        yield provider


@pytest.fixture(scope="module")
def oidc_server(provider, tmp_path_factory):
    with (
        closing(SeededStore(f"sqlite:///{tmp_path_factory.mktemp('oidc')}/site.db")) as store,
        ApiServer(store, oidc=provider.create_settings()) as server,
    ):
        yield server


def sign_token(provider, **claims):
    """Sign a variant of an issued token with the provider's own key."""
    issued_claims = jwt.decode(provider.issue_token("admin"), options={"verify_signature": False})
    claims = {name: value for name, value in (issued_claims | claims).items() if value is not None}
    key = provider.keys[0]
    return jwt.encode(claims, jwt.PyJWK(key), "RS256", {"kid": key["kid"]})


def test_highest_mapped_group_sets_role(oidc_server, provider, protocol):
    clients = {
        account: oidc_server.create_client(protocol, provider.issue_token(account))
        for account in ("admin", "guard", "analyst", "visitor")
    }
    roles = [clients[account].GetOwnKey()["role"] for account in ("admin", "guard", "analyst")]
    assert roles == ["admin", "operator", "viewer"]
    assert clients["guard"].expect_error("ListKeys").reason == "forbidden"
    error = clients["visitor"].expect_error("GetSite")
    assert (error.reason, "no group with a role" in error.detail) == ("forbidden", True)


def test_acknowledgement_and_audit_log_name_the_person(oidc_server, provider):
    guard = oidc_server.create_client(RestClient, provider.issue_token("guard"))
    alert = guard.AcknowledgeAlert(alert_id=oidc_server.store.fire_alert())
    record = oidc_server.create_client(RestClient).ListAuditRecords()["records"][0]
    assert alert["acknowledged_by"] == record["actor"] == "user:guard@example.com"


def test_expired_token_ends_stream_and_is_rejected(oidc_server, provider, protocol):
    client = oidc_server.create_client(protocol, provider.issue_token("admin", lifetime_seconds=3))
    with pytest.raises(ApiCallError, match="unauthenticated: the token has expired"):
        list(client.WatchEvents())
    assert client.expect_error("GetSite").detail == "the token has expired"


def test_invalid_tokens_are_rejected(oidc_server, provider, protocol):
    valid_token, key_header = provider.issue_token("admin"), {"kid": provider.keys[0]["kid"]}
    claims = jwt.decode(valid_token, options={"verify_signature": False})
    visitor_signature = provider.issue_token("visitor").rpartition(".")[2]
    tokens_by_cause = {
        "Audience": provider.issue_token("admin", audience="urn:example:payroll"),
        "issuer": sign_token(provider, iss="https://other.example"),
        '"exp"': sign_token(provider, exp=None),
        "has expired": sign_token(provider, exp=1),
        "not yet valid": sign_token(provider, nbf=2**32),
        "Signature": f"{valid_token.rpartition('.')[0]}.{visitor_signature}",
        "alg value": jwt.encode(claims, None, "none", key_header),
        "not allowed": jwt.encode(
            claims, jwt.PyJWK({"kty": "oct", "k": provider.keys[0]["n"]}), "HS256", key_header
        ),
        "not a valid JWT": "ey..",
    }
    for cause, token in tokens_by_cause.items():
        error = oidc_server.create_client(protocol, token).expect_error("GetSite")
        assert (error.reason, cause in error.detail) == ("unauthenticated", True), error.detail


@pytest.mark.parametrize(
    ("groups_claim", "claims", "expected_name"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["a"]}}, "admin@example.com"),
        ("https://x.example/g", {"https://x.example/g": "a", "email_verified": False}, "admin"),
        ("roles", {"roles": ["a", {}], "email": None, "preferred_username": "a\nb"}, "ab"),
    ],
)
def test_claim_variants_give_name_and_groups(provider, groups_claim, claims, expected_name):
    settings = replace(provider.create_settings(), groups_claim=groups_claim)
    (key,) = oidc.fetch_provider(settings).keys.values()
    identity = oidc.verify_token(sign_token(provider, **claims), key, settings)
    assert (identity.name, identity.groups) == (expected_name, {"a"})


def test_key_rotation_and_provider_outage(store, monkeypatch):
    monkeypatch.setattr(tokens, "KEY_REFRESH_SECONDS", 0.5)
    with OidcProvider() as provider, ApiServer(store, oidc=provider.create_settings()) as server:
        old_client = server.create_client(RestClient, provider.issue_token("admin"))
        provider.kill()
        assert old_client.expect_error("GetSite").reason == "unavailable"
        assert server.create_client(RestClient).GetSite()

        provider.start()
        assert old_client.GetSite()
        provider.keys = [create_signing_key()]
        provider.restart()
        new_client = server.create_client(RestClient, provider.issue_token("admin"))
        assert new_client.GetSite()
        assert "signing key" in old_client.expect_error("GetSite").detail

        provider.kill()
        wait_until(lambda: old_client.expect_error("GetSite").reason == "unavailable")
        assert new_client.GetSite()


def test_doctor_gives_exact_issuer_after_mismatch(provider):
    options = ApiOptions(oidc_issuer=provider.issuer, oidc_audience="a", oidc_admin_groups="it")
    assert "signing keys 1" in check_oidc_provider(options).detail
    finding = check_oidc_provider(replace(options, oidc_issuer=f"{provider.issuer}/"))
    assert f"exactly '{provider.issuer}'" in finding.detail


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"oidc_issuer": None}, "require --oidc-issuer"),
        ({"oidc_issuer": "http://login.example"}, "must be an https"),
        ({"oidc_client_id": None}, "requires --oidc-client-id"),
        ({"oidc_admin_groups": " , "}, "no group has a role"),
        ({"oidc_ca": "missing.pem"}, "missing.pem"),
    ],
)
def test_incomplete_options_are_rejected(options, expected_message):
    valid_options = {
        "oidc_issuer": "https://login.example",
        "oidc_client_id": "console",
        "oidc_admin_groups": 'it, "cn=a,dc=b"',
    }
    settings = create_oidc_settings(ApiOptions(**valid_options))
    assert settings.groups_by_role["admin"] == {"it", "cn=a,dc=b"}
    with pytest.raises(UserError, match=expected_message):
        create_oidc_settings(ApiOptions(**valid_options | options))

import pytest

from crowdgauge.api.rest.cors import parse_cors_origins
from crowdgauge.errors import UserError
from tests.api.clients import RestClient
from tests.api.harness import ApiServer

ORIGIN = "https://app.example"
PREFLIGHT_HEADERS = {
    "origin": ORIGIN,
    "access-control-request-method": "PATCH",
    "access-control-request-headers": "authorization,if-match",
}


def test_cors_is_disabled_by_default(http):
    response = http.options("/v1/cameras/door", headers=PREFLIGHT_HEADERS)
    assert "access-control-allow-origin" not in response.headers


def test_only_listed_origin_is_allowed(store):
    with ApiServer(store, cors_origins=(ORIGIN,)) as server:
        http = server.create_client(RestClient, key=None).http
        preflight = http.options("/v1/cameras/door", headers=PREFLIGHT_HEADERS)
        error_response = http.get("/v1/site", headers={"origin": ORIGIN})
        other_response = http.get("/v1/site", headers={"origin": "https://other.example"})

    assert preflight.status_code == 200
    assert "authorization" in preflight.headers["access-control-allow-headers"]
    assert "access-control-allow-credentials" not in preflight.headers
    assert error_response.status_code == 401
    assert error_response.headers["access-control-allow-origin"] == ORIGIN
    assert "access-control-allow-origin" not in other_response.headers


def test_origins_are_normalized():
    assert parse_cors_origins("HTTPS://App.example:443/, http://[::1]:8080") == (
        ORIGIN,
        "http://[::1]:8080",
    )


@pytest.mark.parametrize("text", ["app.example", f"{ORIGIN}/page", "https://*.example", "null"])
def test_invalid_origin_is_rejected(text):
    with pytest.raises(UserError, match="--cors-origins"):
        parse_cors_origins(text)

"""Authenticates a call's API key or OIDC token, and checks its rate limit, role and site scope."""

import time

from crowdgauge.api.auth.rate_limiter import RateLimiter
from crowdgauge.api.auth.scope import restrict_key
from crowdgauge.api.auth.tokens import TokenAuthenticator
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.operation import Operation
from crowdgauge.api.refreshing_cache import RefreshingCache
from crowdgauge.api.settings import ApiSettings
from crowdgauge.api.telemetry import record_caller
from crowdgauge.security.oidc import is_jwt
from crowdgauge.store.keys import ENVIRONMENT_KEY_ID, ROLES, ApiKey, compute_digest


class Authorizer:
    """Accepts the keys in `key_cache`, by digest, `settings.api_key`, and OIDC tokens.

    A token is represented as an `ApiKey` with an empty digest.
    """

    def __init__(
        self, settings: ApiSettings, key_cache: RefreshingCache[dict[str, ApiKey]]
    ) -> None:
        secret = (settings.api_key or "").strip()
        self._environment_key = (
            ApiKey(ENVIRONMENT_KEY_ID, compute_digest(secret), "admin", (), 0) if secret else None
        )
        self.token_authenticator = TokenAuthenticator(settings.oidc) if settings.oidc else None
        self._key_cache = key_cache
        self._rate_limiter = RateLimiter(settings.rate_limit)

    async def authorize_call(self, operation: Operation, authorization_header: str) -> ApiKey:
        """Return the caller's key, or raise `ApiError` if it may not call `operation` now."""
        scheme, _, secret = authorization_header.strip().partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise ApiError(ErrorReason.UNAUTHENTICATED, "send a key as 'Authorization: Bearer KEY'")
        key = await self._authenticate_caller(secret.strip())
        record_caller(key.id)
        _check_expiry(key)
        self._rate_limiter.check_rate(key.id)
        if ROLES.index(key.role) < ROLES.index(operation.role):
            message = f"{operation.name} requires the {operation.role} role; the key has {key.role}"
            raise ApiError(ErrorReason.FORBIDDEN, message)
        return restrict_key(key, operation)

    async def check_validity(self, key: ApiKey) -> None:
        """Raise `ApiError` if an authenticated key or token has expired or been revoked."""
        if key.digest:
            key = await self._find_key(key.digest)
        _check_expiry(key)

    async def _authenticate_caller(self, secret: str) -> ApiKey:
        digest = compute_digest(secret)
        is_environment_key = self._environment_key and digest == self._environment_key.digest
        if self.token_authenticator and is_jwt(secret) and not is_environment_key:
            return await self.token_authenticator.authenticate_token(secret)
        return await self._find_key(digest)

    async def _find_key(self, digest: str) -> ApiKey:
        # Only digests are compared, so the comparison time reveals nothing about a secret.
        if self._environment_key and digest == self._environment_key.digest:
            return self._environment_key
        # On a miss the cache is refreshed: another replica or the CLI may just have added the key.
        cache = self._key_cache
        key = (await cache.get_value()).get(digest) or (await cache.refresh()).get(digest)
        if key is None:
            raise ApiError(ErrorReason.UNAUTHENTICATED, "the key is unknown or revoked")
        return key


def _check_expiry(key: ApiKey) -> None:
    if key.has_expired(time.time()):
        subject = f"the key {key.id!r}" if key.digest else "the token"
        raise ApiError(ErrorReason.UNAUTHENTICATED, f"{subject} has expired")

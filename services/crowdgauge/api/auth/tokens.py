"""Authenticates OIDC bearer tokens, and describes the provider to the console."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.refreshing_cache import READ_TIMEOUT_SECONDS, RefreshingCache
from crowdgauge.api.telemetry import record_caller
from crowdgauge.security import oidc
from crowdgauge.store.keys import ROLES, ApiKey

logger = logging.getLogger(__name__)

USER_PREFIX = "user:"
"""Precedes a person's name. A key's id cannot contain a colon, so the two never collide."""

KEY_REFRESH_SECONDS = 60.0
MIN_FETCH_INTERVAL_SECONDS = 1.0
"""An unknown `kid` causes a fetch. This bounds the load that forged tokens put on the provider."""


class TokenAuthenticator:
    """The last fetched keys are used while the provider is unavailable."""

    def __init__(self, settings: oidc.OidcSettings) -> None:
        self._settings = settings
        self._provider = RefreshingCache(self._fetch_provider, KEY_REFRESH_SECONDS)
        self._fetch_time = -math.inf

    async def authenticate_token(self, token: str) -> ApiKey:
        """Return the permissions of the token's subject, or raise `ApiError`."""
        try:
            key_id, provider = oidc.read_key_id(token), await self._provider.get_value()
            if key_id not in provider.keys:
                provider = await self._provider.refresh()
            identity = oidc.verify_token(token, provider.keys.get(key_id), self._settings)
        except oidc.InvalidTokenError as error:
            raise ApiError(ErrorReason.UNAUTHENTICATED, str(error)) from None
        record_caller(caller_id := USER_PREFIX + identity.name)
        for role in reversed(ROLES):
            if not identity.groups.isdisjoint(self._settings.groups_by_role.get(role, ())):
                return ApiKey(caller_id, "", role, (), 0, expires_at=identity.expires_at)
        message = (
            f"{identity.name} has no access to this site: the token's "
            f"{self._settings.groups_claim!r} claim has no group with a role"
        )
        raise ApiError(ErrorReason.FORBIDDEN, message)

    async def get_console_settings(self) -> dict[str, Any] | None:
        """Return what the console needs to sign in, or None if it has no client id."""
        settings = self._settings
        if not settings.client_id:
            return None
        metadata = (await self._provider.get_value()).metadata
        # Some providers send groups only for this scope, and others reject it.
        has_groups_scope = "groups" in (metadata.get("scopes_supported") or ())
        return {
            "provider": metadata,
            "client_id": settings.client_id,
            "scope": settings.scope or "openid profile email" + " groups" * has_groups_scope,
            "token_field": "access_token" if settings.audience else "id_token",
        }

    async def get_token_origin(self) -> str:
        """Return the origin of the token endpoint, or the issuer's if discovery is slow."""
        url = self._settings.issuer
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(READ_TIMEOUT_SECONDS):
                url = (await self._provider.get_value()).metadata["token_endpoint"]
        parts = urlsplit(url)
        return f"{parts.scheme}://{parts.netloc}"

    def _fetch_provider(self) -> oidc.Provider:
        """Runs on one thread at a time, and concurrent callers share its result."""
        time.sleep(max(0.0, self._fetch_time + MIN_FETCH_INTERVAL_SECONDS - time.monotonic()))
        self._fetch_time = time.monotonic()
        try:
            return oidc.fetch_provider(self._settings)
        except oidc.ProviderUnavailableError as error:
            if str(error) != self._provider.error_message:
                logger.warning("Cannot refresh the signing keys: %s", error)
            raise

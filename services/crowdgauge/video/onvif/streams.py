"""Lists an ONVIF device's streams. Every request goes to one checked address."""

import asyncio
import ssl
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import httpx
import onveef
from onveef import envelopes, parsers

from crowdgauge.config import Source
from crowdgauge.config.masking import MASK
from crowdgauge.errors import UserError
from crowdgauge.security import ssrf
from crowdgauge.video.onvif.device import OnvifDevice
from crowdgauge.video.onvif.selection import Stream, mark_recommended
from crowdgauge.video.sources.camera_errors import READ_TIMEOUT_SECONDS, UnauthorizedError
from crowdgauge.video.sources.certificates import create_verified_tls_context

TOTAL_TIMEOUT_SECONDS = 25.0
MAX_PROFILES = 512
_MAX_RESPONSE_BYTES = 4 * 2**20
_MAX_TEXT_LENGTH = 200


async def list_streams(device: OnvifDevice, min_side: int, allow_loopback: bool) -> list[Stream]:
    """Return the device's RTSP streams in its own order, or raise `UserError`."""
    source = device.to_source()
    try:
        async with asyncio.timeout(TOTAL_TIMEOUT_SECONDS):
            transport = await asyncio.to_thread(
                _PinnedTransport, source, device.certificate, allow_loopback
            )
            async with httpx.AsyncClient(transport=transport, trust_env=False) as http_client:
                streams = await _Client(source, http_client).read_streams()
    except (onveef.OnvifError, httpx.InvalidURL, TimeoutError, ValueError, OverflowError) as error:
        raise _translate_error(error) from None
    if not streams:
        raise UserError("the device lists no RTSP video stream")
    return mark_recommended(streams, min_side)


class _PinnedTransport(httpx.AsyncHTTPTransport):
    """Sends each request to the checked IP address, whatever URL the device has advertised.

    The constructor blocks on DNS and on the TLS handshake.
    """

    def __init__(self, source: Source, certificate: str | None, allow_loopback: bool) -> None:
        address = ssrf.resolve_allowed_addresses(source.host, allow_loopback)[0]
        self._target = replace(source, host=address, tls_hostname=source.host)
        super().__init__(
            verify=create_verified_tls_context(self._target, certificate)
            if source.scheme == "https"
            else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        target = self._target
        request.url = request.url.copy_with(
            scheme=target.scheme, host=target.host, port=target.port
        )
        request.extensions["sni_hostname"] = target.tls_hostname
        return await super().handle_async_request(request)


class _Client(onveef.AsyncOnvifClient):
    def __init__(self, source: Source, http_client: httpx.AsyncClient) -> None:
        self._source = source
        super().__init__(
            endpoint=onveef.OnvifEndpoint(
                replace(source, user="", password=None).format_unmasked()
            ),
            credentials=onveef.OnvifCredentials(source.user, source.password or ""),
            timeout_s=READ_TIMEOUT_SECONDS,
            retries=0,
            max_response_bytes=_MAX_RESPONSE_BYTES,
            http_client=http_client,
        )

    async def get_system_date_time(self) -> dict[str, Any]:
        """Ask without a login, which a device with a wrong clock would reject as expired."""
        response = await self._call_raw(
            xaddr=self.endpoint.device_xaddr,
            operation="GetSystemDateAndTime",
            body_inner=envelopes.device_get_system_date_time(),
            with_auth=False,
        )
        return parsers.parse_system_datetime(response)

    async def read_streams(self) -> list[Stream]:
        # Synchronising first saves a failed login, of which cameras allow only a few.
        await self._sync_clock_offset()
        services = await self.discover_services()
        if "media2" in services:  # The older service cannot describe H.265.
            services.pop("media", None)
        self.set_endpoint(replace(self.endpoint, services=services))
        profiles = [profile for profile in await self.get_profiles() if "video_encoder" in profile]
        if len(profiles) > MAX_PROFILES:
            raise UserError(f"the device lists over {MAX_PROFILES} streams")
        return [stream for profile in profiles if (stream := await self._read_stream(profile))]

    async def _read_stream(self, profile: dict[str, Any]) -> Stream | None:
        try:
            stream_source = Source.parse(await self.get_stream_uri(profile_token=profile["token"]))
        except onveef.OnvifFaultError, UserError:  # A recorder's channel without a camera.
            return None
        if stream_source.scheme not in ssrf.CAMERA_SCHEMES:
            return None
        encoder = profile["video_encoder"]
        return Stream(
            name=profile["name"][:_MAX_TEXT_LENGTH],
            channel=profile.get("video_source", {}).get("source_token", "")[:_MAX_TEXT_LENGTH],
            source=_format_stream_url(stream_source, self._source),
            codec=encoder["encoding"].upper()[:_MAX_TEXT_LENGTH],
            width=_get_count(encoder, "width"),
            height=_get_count(encoder, "height"),
            fps=_get_count(encoder, "fps_limit"),
        )


def _get_count(encoder: dict[str, Any], key: str) -> int | None:
    value = encoder.get(key)
    return value if value and 0 < value < 100_000 else None


def _format_stream_url(stream_source: Source, device_source: Source) -> str:
    """Return the URL with the device's host and user, and with its password masked."""
    path, password = stream_source.path, device_source.password
    if password:  # Some cameras put the login in the path.
        path = path.replace(quote(password, safe=""), MASK).replace(password, MASK)
    location = replace(stream_source, host=device_source.host, path=path, user="", password=None)
    userinfo = f"{quote(device_source.user, safe='')}:{MASK}@" if device_source.user else ""
    return location.format_unmasked().replace("://", f"://{userinfo}", 1)


def _translate_error(error: Exception) -> UserError:
    """The library's messages are not used, since they quote the response of an arbitrary host."""
    is_login_fault = isinstance(error, onveef.OnvifFaultError) and "auth" in str(error).lower()
    if isinstance(error, onveef.OnvifAuthError) or is_login_fault:
        return UnauthorizedError(
            "the device rejected the user name or password; some need a separate ONVIF user"
        )
    if isinstance(error, onveef.OnvifTimeoutError | TimeoutError):
        return UserError("the device did not answer in time; check its address and port")
    if isinstance(error.__cause__, httpx.ConnectError):
        return UserError("cannot connect to the device; check its address and its ONVIF port")
    return UserError("that address has no ONVIF media service; check the port, and enable ONVIF")

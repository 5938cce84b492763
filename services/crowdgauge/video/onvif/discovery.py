"""WS-Discovery of ONVIF devices on the local networks."""

import asyncio
import socket
from dataclasses import dataclass
from ipaddress import IPv4Address
from urllib.parse import unquote

from onveef import wsdiscovery

from crowdgauge.config import Source
from crowdgauge.errors import UserError
from crowdgauge.video.onvif.device import ONVIF_SCHEMES

DISCOVERY_SECONDS = 3.0
_MAX_DEVICES = 5000
_MAX_TEXT_LENGTH = 200


@dataclass(frozen=True, slots=True)
class DiscoveredDevice:
    """A device's own, unauthenticated description. `address` is the URL of its device service."""

    address: str
    name: str
    model: str


async def discover_devices(interface_address: str | None = None) -> list[DiscoveredDevice]:
    """Multicast a probe, and return the devices that answer within DISCOVERY_SECONDS.

    Args:
        interface_address: The local IPv4 address to probe from. The default is those of the host's
            name and of its default route.
    """
    if interface_address:
        _require_local_address(interface_address)
    interface_addresses = (
        [interface_address]
        if interface_address
        else await asyncio.to_thread(wsdiscovery.local_ipv4_addresses)
    )
    matches = await wsdiscovery.discover_async(
        timeout_s=DISCOVERY_SECONDS, interface_ip=interface_addresses, ttl=1
    )
    devices = {
        address: DiscoveredDevice(address, _decode_scope(match.name), _decode_scope(match.hardware))
        for match in matches[:_MAX_DEVICES]
        # Windows computers answer the probe too, without an ONVIF scope.
        if any(scope.startswith("onvif:") for scope in match.scopes)
        and (address := _select_address(match.xaddrs))
    }
    return [devices[address] for address in sorted(devices)]


def _require_local_address(address: str) -> None:
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
            udp_socket.bind((str(IPv4Address(address)), 0))
    except OSError, ValueError:
        raise UserError(f"{address} is not an IPv4 address of this machine") from None


def _select_address(urls: list[str]) -> str | None:
    """Prefer a routable IPv4 address: many cameras also list a link-local and an IPv6 one."""
    sources = []
    for url in urls:
        try:
            source = Source.parse(url)
        except UserError:
            continue
        if source.scheme in ONVIF_SCHEMES:
            sources.append(source)
    sources.sort(key=lambda source: (source.host.startswith("169.254."), ":" in source.host))
    return sources[0].format_unmasked() if sources else None


def _decode_scope(value: str) -> str:
    return "".join(filter(str.isprintable, unquote(value)))[:_MAX_TEXT_LENGTH]

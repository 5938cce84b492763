"""Server-side request forgery (SSRF) protection for URLs that are supplied through the API."""

import socket
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from crowdgauge.config import Source
from crowdgauge.errors import UserError

# Over HTTP and RTMP, the decoder follows playlists and redirects to unchecked addresses.
CAMERA_SCHEMES = ("rtsp", "rtsps")
WEBHOOK_SCHEMES = ("http", "https")

# Cloud metadata services that are outside the link-local ranges.
_METADATA_NETWORKS = tuple(map(ip_network, ("100.100.100.200", "168.63.129.16", "fd00:ec2::/32")))
# IPv4-mapped and NAT64 addresses, whose last 32 bits are an IPv4 address.
_IPV4_EMBEDDING_NETWORKS = tuple(map(ip_network, ("::ffff:0:0/96", "64:ff9b::/96")))
_CURRENT_NETWORK = ip_network("0.0.0.0/8")

type IpAddress = IPv4Address | IPv6Address


class UnknownHostError(UserError):
    """DNS resolution of a host name failed. It may succeed later."""


def check_address(source: Source, schemes: tuple[str, ...], allow_loopback: bool) -> None:
    """Raise `UserError` for a forbidden scheme or address. An unresolvable host is accepted.

    This only gives early feedback. The protection is `pin_camera_address` or
    `resolve_allowed_addresses`, which run before each connection.
    """
    if source.kind != "stream" or source.scheme not in schemes:
        raise UserError(f"a URL given through the API must start with {':// or '.join(schemes)}://")
    with suppress(UnknownHostError):
        resolve_allowed_addresses(source.host, allow_loopback)


def pin_camera_address(source: Source, allow_loopback: bool) -> Source:
    """Return `source` with a checked IP address as its host, which prevents DNS rebinding."""
    if source.kind != "stream" or source.scheme not in CAMERA_SCHEMES:
        raise UserError("a camera created through the API requires an rtsp:// or rtsps:// URL")
    address = resolve_allowed_addresses(source.host, allow_loopback)[0]
    return replace(source, host=address, tls_hostname=source.host)


def resolve_allowed_addresses(host: str, allow_loopback: bool) -> list[str]:
    """Return the addresses of `host`, IPv4 first. Raise `UserError` if any is forbidden."""
    try:
        address_infos = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        raise UnknownHostError(f"cannot resolve the host {host}") from None
    addresses = list(dict.fromkeys(ip_address(entry[4][0]) for entry in address_infos))
    for address in addresses:
        _check_ip_address(_extract_embedded_ipv4(address), allow_loopback)
    return [str(address) for address in sorted(addresses, key=lambda address: address.version)]


def _extract_embedded_ipv4(address: IpAddress) -> IpAddress:
    """Return the IPv4 address inside a mapped, NAT64 or 6to4 address, otherwise `address`."""
    if isinstance(address, IPv4Address):
        return address
    if any(address in network for network in _IPV4_EMBEDDING_NETWORKS):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def _check_ip_address(address: IpAddress, allow_loopback: bool) -> None:
    if address.is_link_local or any(address in network for network in _METADATA_NETWORKS):
        raise UserError(
            "link-local and cloud metadata addresses cannot be used through the API or ONVIF"
        )
    # A connection to the unspecified address reaches the local host.
    if address.is_loopback or address.is_unspecified or address in _CURRENT_NETWORK:
        if not allow_loopback:
            raise UserError(
                "the host is the server's loopback address; to allow it, start the services "
                "with --allow-loopback"
            )
    elif address.is_multicast or address.is_reserved:
        raise UserError("multicast and reserved addresses cannot be used through the API or ONVIF")

"""A fake resolver, so that tests make no DNS queries."""

import socket

import pytest


@pytest.fixture(autouse=True)
def dns_records(monkeypatch):
    """A mutable dict of addresses by host name. Any other name fails to resolve."""
    addresses_by_host = {"localhost": ["127.0.0.1"]}
    real_getaddrinfo = socket.getaddrinfo

    def resolve_host(host, port, family=0, type=0, proto=0, flags=0):
        numeric_arguments = (port, family, type, proto, flags | socket.AI_NUMERICHOST)
        return [
            entry
            for address in addresses_by_host.get(host, [host])
            for entry in real_getaddrinfo(address, *numeric_arguments)
        ]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_host)
    return addresses_by_host

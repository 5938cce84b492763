"""Allocates loopback ports that no other test run uses, even while their server is stopped."""

import socket
from contextlib import ExitStack

# Below the ephemeral port range.
_BLOCK_START_PORTS = range(20_000, 32_000, 100)


def _generate_free_ports():
    # A test run reserves a block by binding its first port until the run exits.
    with ExitStack() as reservations:
        for start_port in _BLOCK_START_PORTS:
            reservation = reservations.enter_context(socket.socket())
            try:
                reservation.bind(("127.0.0.1", start_port))
            except OSError:
                continue
            yield from (
                port for port in range(start_port + 2, start_port + 100, 2) if _is_free(port)
            )


def _is_free(port):
    with socket.socket() as probe_socket:
        try:
            probe_socket.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


_ports = _generate_free_ports()


def allocate_port():
    """Return an even port. The next odd port is reserved with it, as RTP requires."""
    return next(_ports)


def is_listening(port):
    with socket.socket() as probe_socket:
        return probe_socket.connect_ex(("127.0.0.1", port)) == 0

"""A small threaded HTTP server, for the ports that are not part of the API."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from crowdgauge.concurrency.threads import ThreadGroup
from crowdgauge.errors import UserError


class QuietHandler(BaseHTTPRequestHandler):
    timeout = 10

    def send_body(self, status: int, body: bytes, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Disable the access log, which probe requests would flood."""


@contextmanager
def serve_http(host: str, port: int, handler: type[QuietHandler], flag: str) -> Iterator[None]:
    """Serve until the block exits. `flag` names the option that sets `port`."""

    class Server(ThreadingTCPServer):
        # HTTPServer would resolve its own host name in DNS.
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = sys.platform != "win32"  # Windows would bind a port in use.
        daemon_threads = True

    try:
        server = Server((host, port), handler)
    except OSError as error:
        raise UserError(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another {flag}"
        ) from None
    ThreadGroup().start_thread(f"http {port}", lambda _: server.serve_forever(0.1))
    with server:
        try:
            yield
        finally:
            server.shutdown()

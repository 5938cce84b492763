"""A webhook receiver on loopback that verifies each signature."""

import base64
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import standardwebhooks

from tests.support.ports import allocate_port

SIGNING_SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


class WebhookReceiver:
    """The port is allocated on construction, and opened by `start`.

    Attributes:
        get_response: Returns the HTTP status for a message, or its status and headers.
        accepted_messages: The messages that got status 200.
        attempts: Every request, as its path, headers and message.
    """

    def __init__(self, certificate=None):
        self.port = allocate_port()
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.get_response = lambda message: 200
        self.accepted_messages, self.attempts = [], []
        self._certificate = certificate
        self._server = None

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.receiver = self
        if self._certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(self._certificate.cert, self._certificate.key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def close(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def get_track_ids(self):
        return [
            message["data"]["track"]
            for message in self.accepted_messages
            if message["type"] == "line.crossed"
        ]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["content-length"]))
        message = standardwebhooks.Webhook(SIGNING_SECRET).verify(body, dict(self.headers))
        assert message["id"] == self.headers["webhook-id"]
        receiver.attempts.append((self.path, self.headers, message))
        response = receiver.get_response(message)
        status, headers = response if isinstance(response, tuple) else (response, {})
        if status == 200:
            receiver.accepted_messages.append(message)
        self.send_response(status)
        for name, value in {"content-length": "0", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass

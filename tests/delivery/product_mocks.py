"""Mocks of the presets' products, on loopback. None has been compared with the real product.

| Mock | Written from |
| --- | --- |
| XProtect | `TriggerAnalyticsEventXML` in milestonesys/mipsdk-samples-protocol |
| Nx Witness | The API comments of `GenericEventData`, and a Network Optix client's login |
| Slack | The Block Kit types of slackapi/node-slack-sdk |
| Teams | "Send Adaptive Cards using an Incoming Webhook" in MicrosoftDocs/msteams-docs |
"""

import json
import re
import threading
import uuid
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

_NAMESPACE = "{urn:milestone-systems}"
# The schema's sequences, whose elements must be in this order.
_EVENT_ELEMENTS = "EventHeader Description StartTime EndTime Location Count RuleList Vendor"
_HEADER_ELEMENTS = "ID Timestamp Class Type Version Priority Name Message CustomTag Source"


class ProductMock(ThreadingHTTPServer):
    """Responds with 400 if `handle_post` raises.

    Attributes:
        texts: For each accepted message, the text that the product would show.
        requests: The headers and body of each request.
    """

    path = "/"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.texts, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}{self.path}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_post(self, path, headers, body):
        """Return the response's status and body."""
        return 200, ""


class SlackMock(ProductMock):
    path = "/services/T0/B0/aToken0123456789abcdef"

    def handle_post(self, path, headers, body):
        assert (path, headers["content-type"]) == (self.path, "application/json")
        message = json.loads(body)
        assert not re.search("[<>]", message["text"]), "a mention or a link"
        (block,) = message["blocks"]
        assert (block["type"], block["text"]["type"]) == ("section", "plain_text")
        assert 1 <= len(block["text"]["text"]) <= 3000
        self.texts.append(block["text"]["text"])
        return 200, "ok"


class TeamsMock(ProductMock):
    def handle_post(self, path, headers, body):
        message = json.loads(body)
        (attachment,) = message["attachments"]
        card = attachment["content"]
        assert (message["type"], card["type"], card["version"]) == (
            "message",
            "AdaptiveCard",
            "1.2",
        )
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        (block,) = card["body"]
        (run,) = block["inlines"]
        assert (block["type"], run["type"]) == ("RichTextBlock", "TextRun"), "it renders Markdown"
        self.texts.append(run["text"])
        return 202, ""


class MilestoneMock(ProductMock):
    defined_messages = ("crowdgauge alert.fired",)

    def handle_post(self, path, headers, body):
        assert (path, headers["content-type"]) == ("/", "text/xml")
        event = ElementTree.fromstring(body)
        assert event.tag == f"{_NAMESPACE}AnalyticsEvent"
        for element, sequence in ((event, _EVENT_ELEMENTS), (event[0], _HEADER_ELEMENTS)):
            indices = [
                sequence.split().index(child.tag.removeprefix(_NAMESPACE)) for child in element
            ]
            assert indices == sorted(set(indices))
        uuid.UUID(event.findtext("{*}EventHeader/{*}ID"))
        datetime.fromisoformat(event.findtext("{*}EventHeader/{*}Timestamp"))
        if event.findtext("{*}EventHeader/{*}Message") not in self.defined_messages:
            return 200, "Warning: Event message not known"
        self.texts.append(event.findtext("{*}Description"))
        return 200, ""


class NxWitnessMock(ProductMock):
    path = "/rest/v4/events/generic"

    def __init__(self):
        super().__init__()
        self.url = self.url.replace("//", "//admin:p%40ss@")
        self.session_tokens = []

    def handle_post(self, path, headers, body):
        fields = json.loads(body)
        if path == "/rest/v4/login/sessions":
            if fields != {"username": "admin", "password": "p@ss"}:
                return 401, "{}"
            self.session_tokens.append(f"vms-{uuid.uuid4()}")
            return 200, json.dumps({"token": self.session_tokens[-1]})
        if headers["authorization"].removeprefix("Bearer ") not in self.session_tokens:
            return 401, "{}"
        assert path == self.path
        assert all(isinstance(device_id, str) for device_id in fields.pop("deviceIds", []))
        assert fields.keys() <= {"timestamp", "state", "source", "caption", "description"}
        assert all(isinstance(value, str) for value in fields.values())
        assert re.fullmatch(r"\d{13}", fields["timestamp"])
        assert fields["state"] in ("instant", "started", "stopped")
        self.texts.append(fields["description"])
        return 200, "{}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.headers, body))
        try:
            status, text = self.server.handle_post(self.path, self.headers, body)
        except AssertionError, LookupError, ValueError, ElementTree.ParseError:
            status, text = 400, ""
        self.send_response(status)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass

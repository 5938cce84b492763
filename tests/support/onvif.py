"""A mock ONVIF device on loopback, written from the Core, Media and Media2 specifications."""

import base64
import hashlib
import socket
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from onveef import wsdiscovery

from crowdgauge.video.onvif import discovery
from tests.support.cameras import FakeServer

USER, PASSWORD = "viewer", "p@ss/w0rd"
MULTICAST_GROUP = "239.255.255.250"
# (token, video source, codec, width, height, fps)
PROFILES = [
    ("main", "ch1", "H265", 2560, 1440, 25),
    ("sub", "ch1", "H264", 640, 360, 15),
    ("third", "ch1", "H264", 320, 180, 15),
]
NAMESPACES = {
    "s": "http://www.w3.org/2003/05/soap-envelope",
    "a": "http://schemas.xmlsoap.org/ws/2004/08/addressing",
    "d": "http://schemas.xmlsoap.org/ws/2005/04/discovery",
    "tt": "http://www.onvif.org/ver10/schema",
    "ter": "http://www.onvif.org/ver10/error",
    "tds": "http://www.onvif.org/ver10/device/wsdl",
    "trt": "http://www.onvif.org/ver10/media/wsdl",
    "tr2": "http://www.onvif.org/ver20/media/wsdl",
}
# A device behind NAT advertises a host at which it was not reached.
ADVERTISED_HOST = "camera.invalid"


def create_envelope(body, header=""):
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    content = f"<s:Header>{header}</s:Header><s:Body>{body}</s:Body>"
    return f'<?xml version="1.0"?><s:Envelope {declarations}>{content}</s:Envelope>'.encode()


def create_elements(prefix, **children):
    return "".join(f"<{prefix}:{tag}>{text}</{prefix}:{tag}>" for tag, text in children.items())


def create_fault(subcode, reason):
    code = f"<s:Value>s:Sender</s:Value><s:Subcode><s:Value>ter:{subcode}</s:Value></s:Subcode>"
    return create_elements(
        "s", Fault=create_elements("s", Code=code, Reason=f"<s:Text>{reason}</s:Text>")
    )


class OnvifHandler:
    """A `FakeServer` handler for a device that requires a WS-Security password digest.

    Args:
        media_prefix: `trt` for the Media service, or `tr2` for Media2.
        stream_url: A format string with the field `token`.
    """

    def __init__(
        self,
        profiles=PROFILES,
        media_prefix="tr2",
        clock_offset_hours=0,
        stream_url=f"rtsp://{ADVERTISED_HOST}:8554/{{token}}",
    ):
        self.failed_login_count = 0
        self._profiles, self._media_prefix, self._stream_url = profiles, media_prefix, stream_url
        self._clock_offset = timedelta(hours=clock_offset_hours)

    def __call__(self, file):
        lines = list(iter(lambda: file.readline().strip(), b""))
        if not lines:
            return
        headers = dict(line.lower().split(b": ", 1) for line in lines[1:])
        data = b""
        while len(data) < int(headers[b"content-length"]):
            data += file.read(int(headers[b"content-length"]) - len(data))
        body = self._answer(lines[0].split()[1].decode(), ElementTree.fromstring(data))
        file.write(b"HTTP/1.0 400 Bad Request" if "<s:Fault>" in body else b"HTTP/1.0 200 OK")
        file.write(b"\r\nContent-Type: application/soap+xml\r\n\r\n" + create_envelope(body))

    def _answer(self, path, envelope):
        request, token = (
            envelope.find("s:Body", NAMESPACES)[0],
            envelope.find(".//{*}UsernameToken"),
        )
        namespace, name = request.tag[1:].split("}")
        if (token is not None or name != "GetSystemDateAndTime") and not self._is_valid(token):
            self.failed_login_count += 1
            return create_fault("NotAuthorized", "Sender not Authorized")
        prefix = {"/onvif/device_service": "tds", "/onvif/media": self._media_prefix}.get(path)
        if namespace != NAMESPACES.get(prefix):
            return create_fault("ActionNotSupported", "Optional Action Not Implemented")
        if request.findtext("{*}ProfileToken") == "unplugged":
            return create_fault("IncompleteConfiguration", "No video source")
        return create_elements(
            prefix, **{f"{name}Response": getattr(self, f"_answer_{name}")(request)}
        )

    def _is_valid(self, token):
        if token is None:
            return False
        nonce, created = base64.b64decode(token.findtext("{*}Nonce")), token.findtext("{*}Created")
        digest = hashlib.sha1(nonce + created.encode() + PASSWORD.encode()).digest()
        age = datetime.now(UTC) + self._clock_offset - datetime.fromisoformat(created)
        login = token.findtext("{*}Username"), base64.b64decode(token.findtext("{*}Password"))
        return login == (USER, digest) and abs(age) < timedelta(minutes=5)

    def _answer_GetSystemDateAndTime(self, _request):  # noqa: N802
        now = datetime.now(UTC) + self._clock_offset
        utc_time = create_elements(
            "tt",
            Time=create_elements("tt", Hour=now.hour, Minute=now.minute, Second=now.second),
            Date=create_elements("tt", Year=now.year, Month=now.month, Day=now.day),
        )
        return create_elements("tds", SystemDateAndTime=create_elements("tt", UTCDateTime=utc_time))

    def _answer_GetServices(self, _request):  # noqa: N802
        paths = {"tds": "device_service", self._media_prefix: "media"}
        services = (
            create_elements(
                "tds", Namespace=NAMESPACES[prefix], XAddr=f"http://{ADVERTISED_HOST}/onvif/{path}"
            )
            for prefix, path in paths.items()
        )
        return "".join(create_elements("tds", Service=service) for service in services)

    def _answer_GetProfiles(self, _request):  # noqa: N802
        return "".join(self._format_profile(*profile) for profile in self._profiles)

    def _format_profile(self, token, channel, codec, width, height, fps):
        source = create_elements("tt", SourceToken=channel)
        encoder = create_elements(
            "tt",
            Encoding=codec,
            Resolution=create_elements("tt", Width=width, Height=height),
            # An xs:float in Media2, and an xs:int in Media.
            RateControl=create_elements(
                "tt", FrameRateLimit=float(fps) if self._media_prefix == "tr2" else fps
            ),
        )
        if self._media_prefix == "tr2":
            configurations = create_elements("tr2", VideoSource=source, VideoEncoder=encoder)
            content = create_elements("tr2", Name=token, Configurations=configurations)
        else:
            content = create_elements(
                "tt", Name=token, VideoSourceConfiguration=source, VideoEncoderConfiguration=encoder
            )
        tag = f"{self._media_prefix}:Profiles"
        return f'<{tag} token="{token}">{content}</{tag}>'

    def _answer_GetStreamUri(self, request):  # noqa: N802
        url = escape(self._stream_url.format(token=request.findtext("{*}ProfileToken")))
        if self._media_prefix == "tr2":
            return create_elements("tr2", Uri=url)
        return create_elements("trt", MediaUri=create_elements("tt", Uri=url))


def create_probe_match(message_id, addresses, scopes):
    reference = create_elements(
        "a", EndpointReference=create_elements("a", Address=f"urn:{scopes}")
    )
    match = reference + create_elements("d", Scopes=scopes, XAddrs=addresses, MetadataVersion=1)
    body = create_elements("d", ProbeMatches=create_elements("d", ProbeMatch=match))
    return create_envelope(body, create_elements("a", RelatesTo=message_id))


@contextmanager
def answer_probes(device_url, port=0):
    """Answer discovery probes on loopback, as a camera and as a computer. Yield the UDP port."""
    scopes = "onvif://www.onvif.org/name/Lobby%20dome onvif://www.onvif.org/hardware/D-100"
    stop_event = threading.Event()

    def answer_until_stopped():
        while not stop_event.is_set():
            try:
                data, sender = receiver.recvfrom(65535)
            except TimeoutError:
                continue
            probe = ElementTree.fromstring(data)
            if "NetworkVideoTransmitter" in probe.findtext(".//d:Probe/d:Types", "", NAMESPACES):
                message_id = probe.findtext(".//a:MessageID", "", NAMESPACES)
                for reply in (
                    b"not XML",
                    create_probe_match(message_id, "http://computer.invalid:5357/a", "ldap:///pc"),
                    create_probe_match(message_id, f"nonsense {device_url}", scopes),
                ):
                    receiver.sendto(reply, sender)

    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind((MULTICAST_GROUP, port))
        membership = socket.inet_aton(MULTICAST_GROUP) + socket.inet_aton("127.0.0.1")
        receiver.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        receiver.settimeout(0.05)
        thread = threading.Thread(target=answer_until_stopped)
        thread.start()
        try:
            yield receiver.getsockname()[1]
        finally:
            stop_event.set()
            thread.join()


@contextmanager
def serve_onvif_device(**options):
    """Yield the `host:port` of a mock device, which is the only one that discovery finds."""
    with FakeServer(OnvifHandler(**options)) as server, pytest.MonkeyPatch.context() as monkeypatch:
        address = f"127.0.0.1:{server.port}"
        with answer_probes(f"http://{address}/onvif/device_service") as port:
            monkeypatch.setattr(wsdiscovery, "WS_DISCOVERY_PORT", port)
            monkeypatch.setattr(discovery, "DISCOVERY_SECONDS", 0.5)
            yield address

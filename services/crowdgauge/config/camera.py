"""A camera, with its zones and lines."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from crowdgauge.config.calibration import Calibration, GroundPlane
from crowdgauge.config.distortion import MIN_DISTORTION_POINTS
from crowdgauge.config.fields import (
    CaseInsensitive,
    ConfigModel,
    Id,
    Labels,
    Point,
    Polygon,
    Text,
    create_field_error,
    require_unique_ids,
)
from crowdgauge.config.playback import PlaybackTemplate
from crowdgauge.config.source import TLS_PORTS, Source

MIN_LINE_LENGTH = 0.005
UNCHECKED_CERTIFICATE = "unchecked"
ROTATIONS = (0, 90, 180, 270)

ZoneKind = Literal["walkway", "queue", "stairs"]


def _parse_fingerprint(text: str) -> str:
    # Accepts the formats of browsers and `openssl x509 -fingerprint`, and a trailing period.
    text = re.sub(r"^sha-?256(?:fingerprint)?[=:]|:|\.$", "", "".join(text.lower().split()))
    if text != UNCHECKED_CERTIFICATE and not re.fullmatch(r"[0-9a-f]{64}", text):
        raise create_field_error(
            f"write a SHA-256 fingerprint, which is 64 hex digits, or {UNCHECKED_CERTIFICATE!r}"
        )
    return text


Fingerprint = Annotated[str, Field(max_length=200), AfterValidator(_parse_fingerprint)]


def _check_rotation(degrees: int) -> int:
    if degrees not in ROTATIONS:
        raise create_field_error("write 90, 180 or 270: degrees clockwise")
    return degrees


class Zone(ConfigModel):
    """A region of the frame in which people are counted."""

    id: Id
    name: Text = ""
    polygon: Polygon
    """Its corners in order, each [x, y] in fractions of the frame, drawn on the floor."""
    kind: Annotated[ZoneKind, CaseInsensitive] = "walkway"
    """Which of Fruin's scales grades its density. A queue also reports its waiting time."""
    area_m2: float | None = Field(default=None, ge=0.01, le=1e6)
    """Its floor area. It gives a density without calibration, and overrides the calibrated area."""
    events: bool = False
    """Record a `zone.entered` and a `zone.exited` event for each person."""
    labels: Labels = Field(default_factory=dict)


class Line(ConfigModel):
    """A counting line. Looking from `start` to `end`, `in` is a crossing from left to right."""

    id: Id
    name: Text = ""
    start: Point
    end: Point
    labels: Labels = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if math.dist(self.start, self.end) < MIN_LINE_LENGTH:
            raise create_field_error("the line has no length; move end away from start", "end")
        return self


class ImageCircle(ConfigModel):
    """The size of a fisheye's image circle, which is centred in the frame."""

    width: float = Field(ge=0.2, le=3)
    """In fractions of the frame's width: above 1 if the frame crops the circle."""
    height: float = Field(ge=0.2, le=3)
    """In fractions of the frame's height."""


class Camera(ConfigModel):
    """One video source and its counting settings."""

    id: Id
    name: Text = ""
    source: Source
    """An rtsp:// or http:// address, a file's path (relative to the site file), or `webcam`."""
    paused: bool = False
    """The source is not read, the counts are unknown, and the camera's alert rules do not apply."""
    playback_url: PlaybackTemplate | None = None
    """A link into the site's video recorder, with `{time}`, `{start}` or `{end}` of an alert."""
    transport: Annotated[Literal["tcp", "udp"], CaseInsensitive] = "tcp"
    """The RTSP transport protocol."""
    certificate: Fingerprint | None = None
    """Over TLS, the SHA-256 fingerprint of the one certificate to accept, or `unchecked` to accept
    any. Default: a certificate signed by a CA that the system trusts."""
    rotate: Annotated[int, AfterValidator(_check_rotation)] = Field(
        default=0, json_schema_extra={"enum": [*ROTATIONS]}
    )
    """Degrees clockwise that turn the stream upright: 90, 180 or 270. All image coordinates refer
    to the upright frame."""
    fps: float = Field(default=10, ge=0.1, le=120)
    """The maximum number of frames analysed per second."""
    max_side: int | None = Field(default=None, ge=64, le=4096)
    """The long side, in pixels, at which frames are analysed. Default: adapts to the scene."""
    detect_every_frame: bool = False
    """Run the model on every frame, instead of reusing or propagating detections."""
    view: Annotated[Literal["angled", "overhead", "fisheye"], CaseInsensitive] = "angled"
    """A person's position is their feet in an `angled` view and their head in an `overhead` one.
    `fisheye` is the circular image of a ceiling fisheye, in which it is their feet."""
    image_circle: ImageCircle | None = None
    """For `view: fisheye`. Default: round, and touching the frame's nearer edges."""
    model: Text | None = None
    """A bundled model's name or an ONNX file's path. Default: the service's model."""
    threshold: float | None = Field(default=None, gt=0, lt=1)
    """The minimum score at which a detection counts. Default: the model's threshold."""
    ignore: tuple[Polygon, ...] = Field(default=(), max_length=64, fail_fast=True)
    """Regions in which nobody is detected, such as mirrors and posters."""
    labels: Labels = Field(default_factory=dict)
    """Custom keys and values, which are copied into events."""
    calibration: Calibration | None = None
    floor: Id | None = None
    """The floor whose coordinates `calibration` uses. A floor's cameras count each person once."""
    zones: tuple[Zone, ...] = Field(default=(), max_length=64, fail_fast=True)
    lines: tuple[Line, ...] = Field(default=(), max_length=64, fail_fast=True)

    def fit_ground_plane(self) -> GroundPlane | None:
        """Return the mapping between the frame and the floor, or None without a calibration."""
        if self.calibration is None:
            return None
        # A fisheye's floor has no usable fit without distortion, so its zones do not select one.
        zones = () if self.view == "fisheye" else self.zones
        return self.calibration.fit_ground_plane([zone.polygon for zone in zones])

    @model_validator(mode="after")
    def _check_lens(self) -> Self:
        if self.view != "fisheye":
            if self.image_circle:
                raise create_field_error("it applies only with view: fisheye", "image_circle")
        elif (ground_plane := self.fit_ground_plane()) and not ground_plane.distortion:
            raise create_field_error(
                f"a fisheye needs {MIN_DISTORTION_POINTS} or more accurate points to fit its lens; "
                "spread them from the circle's centre to near its edge",
                *("calibration", "points"),
            )
        return self

    @model_validator(mode="after")
    def _check_certificate(self) -> Self:
        if (
            self.certificate not in (None, UNCHECKED_CERTIFICATE)
            and self.source.scheme not in TLS_PORTS
        ):
            raise create_field_error(
                "this source has no TLS; start it with rtsps:// or https://", "certificate"
            )
        return self

    @model_validator(mode="after")
    def _check_geometry(self) -> Self:
        require_unique_ids("zones", (zone.id for zone in self.zones))
        require_unique_ids("lines", (line.id for line in self.lines))
        if self.floor and not self.calibration:
            raise create_field_error(
                "a camera on a floor needs a calibration; add one, or remove floor", "calibration"
            )
        if ground_plane := self.fit_ground_plane():
            for index, zone in enumerate(self.zones):
                if not ground_plane.contains_polygon(zone.polygon):
                    raise create_field_error(
                        "it reaches the calibration's horizon or above; move its far corners "
                        "down onto the floor",
                        *("zones", index, "polygon"),
                    )
        return self

"""The address and login of an ONVIF device, as the CLI and the API accept them."""

from dataclasses import replace
from typing import Self

from pydantic import Field, SecretStr, model_validator

from crowdgauge.config import Source
from crowdgauge.config.camera import Fingerprint
from crowdgauge.config.fields import ConfigModel, Text, create_field_error
from crowdgauge.config.source import MAX_SOURCE_LENGTH
from crowdgauge.errors import UserError

ONVIF_SCHEMES = ("http", "https")
_DEVICE_SERVICE_PATH = "/onvif/device_service"


class OnvifDevice(ConfigModel):
    """An ONVIF camera or recorder, and its login. Nothing of it is stored."""

    address: str = Field(min_length=1, max_length=MAX_SOURCE_LENGTH, repr=False)
    """A host with an optional port, or the http(s):// URL of its device service."""
    user: Text = ""
    password: SecretStr | None = Field(default=None, max_length=200)
    certificate: Fingerprint | None = None
    """Over https, a fingerprint or `unchecked`, as in a camera."""

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        try:
            source = self.to_source()
        except UserError:
            source = None
        if source is None or source.scheme not in ONVIF_SCHEMES:
            raise create_field_error(
                "write a host such as 192.0.2.10 or 192.0.2.10:8000, or an http(s):// URL",
                "address",
            )
        if self.certificate and source.scheme != "https":
            raise create_field_error(
                "this address has no TLS; start it with https://", "certificate"
            )
        if not (source.password or "").isprintable():
            raise create_field_error("must be one line of text", "password")
        return self

    def to_source(self) -> Source:
        """Return the device service's URL. `user` and `password` override those in `address`."""
        address = self.address.strip()
        source = Source.parse(address if "://" in address else f"http://{address}")
        return replace(
            source,
            path=source.path if source.path.strip("/") else _DEVICE_SERVICE_PATH,
            user=self.user or source.user,
            password=self.password.get_secret_value() if self.password else source.password,
        )

"""Restricts the URLs and files that an API caller can make the server open."""

from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.config import Camera, Source
from crowdgauge.config.fields import suggest_choice
from crowdgauge.detection.models import list_bundled_models
from crowdgauge.errors import UserError
from crowdgauge.security import ssrf
from crowdgauge.store.configuration import Config


def check_camera_policy(
    call: CallContext, config: Config, camera: Camera, *field_path: str | int
) -> None:
    """Reject settings that only the site file may use. It may block on DNS, so hold no lock."""
    entry = config.entries.get(("camera", camera.id))
    if entry and entry.origin == "file":
        return  # The store rejects any change to this camera.
    old_camera = entry.resource if entry and isinstance(entry.resource, Camera) else None
    if old_camera and old_camera.certificate != camera.certificate and camera.source.is_masked:
        # Like the URL, the certificate determines which server receives the secret.
        message = "a changed certificate requires the URL's secret again; replace *** with it"
        raise ApiError(ErrorReason.INVALID, message, *field_path, "source")
    old_source = old_camera.source if old_camera else None
    check_address_policy(
        call, camera.source, old_source, ssrf.CAMERA_SCHEMES, *field_path, "source"
    )
    if camera.transport == "udp":
        # Over UDP the camera chooses the destination of packets, which bypasses the SSRF check.
        message = "a camera created through the API must use tcp; for udp, use the site file"
        raise ApiError(ErrorReason.INVALID, message, *field_path, "transport")
    if camera.model is not None:
        # Any other value would be opened as a file path.
        configured_models = (other.model for other in config.site.cameras if other.model)
        allowed_models = sorted({*list_bundled_models(), *configured_models})
        if camera.model not in allowed_models:
            message = f"there is no such model; {suggest_choice(camera.model, allowed_models)}"
            raise ApiError(ErrorReason.INVALID, message, *field_path, "model")


def check_address_policy(
    call: CallContext,
    source: Source,
    old_source: Source | None,
    schemes: tuple[str, ...],
    *field_path: str | int,
) -> None:
    """Apply the SSRF check to a changed URL. A stored secret is never sent to a different URL."""
    if old_source and source == Source.parse(str(old_source)):
        return
    try:
        if source.is_masked:
            raise UserError("a changed URL requires its secret again; replace *** with it")
        ssrf.check_address(source, schemes, call.settings.allow_loopback)
    except UserError as error:
        raise ApiError(ErrorReason.INVALID, str(error), *field_path) from None

"""The inputs and the result of starting the API."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from prometheus_client import CollectorRegistry

from crowdgauge.detection.runtimes.base import RuntimeProvider
from crowdgauge.security.oidc import OidcSettings
from crowdgauge.store.database import Database
from crowdgauge.store.media import MediaStorage
from crowdgauge.telemetry.tracing import NOOP_TRACER, Tracer
from crowdgauge.transport.base import Transport
from crowdgauge.vision.frame import Frame


@dataclass(frozen=True, slots=True)
class ApiSettings:
    """The operator's settings.

    Attributes:
        port: The REST port. As for `grpc_port`, 0 selects an ephemeral port.
        api_key: An admin key that is accepted in addition to the stored keys.
        tls_cert: A PEM certificate chain. With `tls_key`, both ports accept only TLS.
        allow_loopback: Allow loopback addresses for cameras and webhooks created through the API.
        recording_days: How long the video of a new validation recording is kept.
        rate_limit: Requests per second, for each key on each replica.
        cors_origins: The origins whose pages may call the REST API.
        webhook_ca: PEM certificates to trust in a test delivery.
        client_timeout_seconds: How long a client may leave a request incomplete or a response
            unread.
        slow_call_seconds: A call that takes this long is logged, and traced even if unsampled.
        oidc: The provider whose tokens are accepted in addition to keys.
    """

    host: str = "127.0.0.1"
    port: int = 8080
    grpc_port: int = 50051
    api_key: str | None = field(default=None, repr=False)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    allow_loopback: bool = False
    recording_days: float = 7.0
    rate_limit: int = 2000
    cors_origins: tuple[str, ...] = ()
    webhook_ca: Path | None = None
    client_timeout_seconds: float = 20.0
    slow_call_seconds: float = 1.0
    oidc: OidcSettings | None = None


@dataclass(frozen=True, slots=True)
class Backend:
    """The API's dependencies.

    Attributes:
        runtimes: Runs detection on uploaded images, and on snapshots to blur the heads.
        check_readiness: Returns an error message or None for each dependency. It may block.
        registry: Exported at /metrics. The API registers its own metrics in it.
        model: The detector for cameras that specify none. None selects the bundled default.
        has_started: Returns True once a rolling update may replace an old replica with this one.
        is_database_ready: Returns True once the database is migrated and the site file is applied.
        media: None unless the operator has configured a media directory.
    """

    database: Database
    transport: Transport[Frame]
    runtimes: RuntimeProvider
    check_readiness: Callable[[], Mapping[str, str | None]]
    registry: CollectorRegistry
    model: str | None = None
    tracer: Tracer = NOOP_TRACER
    has_started: Callable[[], bool] = lambda: True
    is_database_ready: Callable[[], bool] = field(default=lambda: True, kw_only=True)
    media: MediaStorage | None = None


@dataclass(frozen=True, slots=True)
class ServerAddresses:
    """The REST server's base URL and port, and the gRPC server's port."""

    url: str
    port: int
    grpc_port: int

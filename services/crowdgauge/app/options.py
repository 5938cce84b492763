"""The services' options. Each name is also a flag and a `CROWDGAUGE_*` variable.

`--help` imports this module, so it imports only the standard library. Groups that hold secrets
have no `repr`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal


@dataclass(frozen=True, slots=True)
class Option:
    """`Annotated` metadata: an option's help text and its inclusive range."""

    description: str
    minimum: float | None = None
    maximum: float | None = None
    is_case_sensitive: bool = True


MAX_PORT = 65535

ConfigPath = Annotated[Path | None, Option("A site file.")]
DataDir = Annotated[
    Path | None, Option("Where `run` stores its database. Default: the user data directory.")
]
DatabaseUrl = Annotated[str | None, Option("postgresql://user:password@host/name")]
SecretKey = Annotated[
    str | None, Option("Encrypts stored passwords. Default: a generated key file.")
]
Host = Annotated[str, Option("The address to listen on.")]
AllowLoopback = Annotated[
    bool, Option("Allow loopback addresses for cameras and webhooks created through the API.")
]


@dataclass(frozen=True, repr=False)
class ApiOptions:
    host: Host = "127.0.0.1"
    port: Annotated[int, Option("The REST port; 0 selects a free one.", 0, MAX_PORT)] = 8080
    grpc_port: Annotated[int, Option("The gRPC port; 0 selects a free one.", 0, MAX_PORT)] = 50051
    api_key: Annotated[str | None, Option("An admin key for the API.")] = None
    tls_cert: Annotated[Path | None, Option("A PEM certificate for both ports.")] = None
    tls_key: Annotated[Path | None, Option("The private key of --tls-cert.")] = None
    rate_limit: Annotated[int, Option("Requests per second for each key.", minimum=1)] = 2000
    slow_call_seconds: Annotated[
        float, Option("Log and trace every API call that takes this long.", minimum=0)
    ] = 1.0
    allow_loopback: AllowLoopback = False
    oidc_issuer: Annotated[str | None, Option("Accept this OpenID provider's tokens.")] = None
    oidc_client_id: Annotated[str | None, Option("The console's public client.")] = None
    oidc_audience: Annotated[
        str | None, Option("The audience of access tokens. Default: accept the client's ID tokens.")
    ] = None
    oidc_admin_groups: Annotated[str | None, Option("Groups, separated by commas.")] = None
    oidc_operator_groups: Annotated[str | None, Option("Groups, separated by commas.")] = None
    oidc_viewer_groups: Annotated[str | None, Option("Groups, separated by commas.")] = None
    oidc_groups_claim: Annotated[str, Option("The claim that lists the groups.")] = "groups"
    oidc_scope: Annotated[str | None, Option("The scopes that the console requests.")] = None
    oidc_ca: Annotated[Path | None, Option("PEM CA certificates for the provider.")] = None
    cors_origins: Annotated[
        str | None, Option("Comma-separated origins whose pages may call the REST API.")
    ] = None
    mqtt_url: Annotated[str | None, Option("An MQTT broker to publish to.")] = None
    mqtt_ca: Annotated[Path | None, Option("PEM CA certificates for the broker.")] = None
    mqtt_cert: Annotated[Path | None, Option("A PEM client certificate for the broker.")] = None
    mqtt_key: Annotated[Path | None, Option("The private key of --mqtt-cert.")] = None
    mqtt_discovery_prefix: Annotated[
        str | None, Option("Publish Home Assistant discovery here, usually homeassistant.")
    ] = None
    webhook_ca: Annotated[Path | None, Option("PEM CA certificates for webhooks.")] = None


@dataclass(frozen=True, repr=False)
class AggregatorOptions:
    model: Annotated[str | None, Option("The model for cameras that do not set one.")] = None
    triton_url: Annotated[
        str | None, Option("Triton's gRPC host:port. Default: in-process inference.")
    ] = None
    triton_ca: Annotated[Path | None, Option("PEM CA certificates for grpcs://.")] = None
    trace_relay_port: Annotated[
        int | None, Option("Receive Triton's spans on this port, and export them.", 1, MAX_PORT)
    ] = None
    max_lag_seconds: Annotated[
        float, Option("Shed frames that are queued for longer than this.", 0.1, 25)
    ] = 2.0
    media_dir: Annotated[
        Path | None,
        Option("A directory for encrypted video, shared by all aggregators. Default: store none."),
    ] = None
    media_limit_gb: Annotated[float, Option("The size limit of --media-dir.", 0.001, 1e6)] = 10.0
    recording_days: Annotated[
        float, Option("How long the video of a validation recording is kept.", 0.00001, 365)
    ] = 7.0


@dataclass(frozen=True)
class IngestOptions:
    host: Host = "127.0.0.1"
    metrics_port: Annotated[
        int | None, Option("Serve /healthz, /readyz and /metrics on this port.", 0, MAX_PORT)
    ] = None
    allow_loopback: AllowLoopback = False
    hardware_decoding: Annotated[
        bool, Option("Decode network cameras on an NVIDIA GPU, if there is one.")
    ] = False


@dataclass(frozen=True, repr=False)
class StorageOptions:
    redis_url: Annotated[str | None, Option("redis://:password@host:port/0")] = None
    database_url: DatabaseUrl = None
    secret_key: SecretKey = None
    wait_for_migration: Annotated[
        bool, Option("Leave an outdated database to `crowdgauge migrate`.")
    ] = False
    site_id: Annotated[
        str | None, Option("Labels logs and metrics until the stored site has been read.")
    ] = None
    allow_redis_persistence: Annotated[
        bool, Option("Accept a Redis server that writes frames to its disk.")
    ] = False


@dataclass(frozen=True, repr=False)
class RemoteOptions:
    url: Annotated[str, Option("The running service.")] = "http://127.0.0.1:8080"
    api_key: Annotated[str | None, Option("A key of that service.")] = None
    server_ca: Annotated[Path | None, Option("PEM CA certificates for https://.")] = None


@dataclass(frozen=True)
class LogOptions:
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        Option("The minimum level to log.", is_case_sensitive=False),
    ] = "info"
    log_format: Annotated[
        Literal["json", "text"] | None,
        Option("Default: json for the deployed services, otherwise text."),
    ] = None

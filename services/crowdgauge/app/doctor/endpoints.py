"""Checks the API's TLS certificate, the OIDC provider, the MQTT broker and the trace collector.

Each check returns None if its endpoint is not configured.
"""

import logging
from datetime import UTC, datetime

from cryptography import x509

from crowdgauge.app.aggregator import create_oidc_settings
from crowdgauge.app.delivery import create_delivery_settings
from crowdgauge.app.doctor.finding import Finding, report_failure, report_success, report_warning
from crowdgauge.app.options import ApiOptions
from crowdgauge.delivery.mqtt_connection import connect_to_broker
from crowdgauge.errors import UserError
from crowdgauge.security.oidc import fetch_provider
from crowdgauge.security.tls import create_client_tls_context, create_server_tls_context
from crowdgauge.telemetry.otel_settings import read_otel_settings

EXPIRY_WARNING_DAYS = 14
RESPONSE_TIMEOUT_SECONDS = 5.0


def check_certificates(api_options: ApiOptions) -> Finding | None:
    try:
        if api_options.webhook_ca:
            create_client_tls_context(api_options.webhook_ca)
        create_server_tls_context(api_options.tls_cert, api_options.tls_key)
    except UserError as error:
        return report_failure("tls", error, "correct --tls-cert, --tls-key or --webhook-ca")
    if not api_options.tls_cert:
        return None
    expiry = x509.load_pem_x509_certificates(api_options.tls_cert.read_bytes())[
        0
    ].not_valid_after_utc
    remaining_days, remedy = (expiry - datetime.now(UTC)).days, "renew it, and restart the service"
    if remaining_days < 0:
        return report_failure("tls", f"the certificate expired on {expiry:%Y-%m-%d}", remedy)
    detail = f"the certificate is valid until {expiry:%Y-%m-%d}"
    if remaining_days < EXPIRY_WARNING_DAYS:
        return report_warning("tls", detail, remedy)
    return report_success("tls", detail)


def check_oidc_provider(api_options: ApiOptions) -> Finding | None:
    try:
        if not (settings := create_oidc_settings(api_options)):
            return None
        key_count = len(fetch_provider(settings).keys)
    except UserError as error:
        return report_failure("oidc", error, "check the provider and the --oidc-* options")
    return report_success("oidc", f"the provider's discovery works (signing keys {key_count})")


def check_broker(api_options: ApiOptions) -> Finding | None:
    """Connect with a separate client id, so that the broker keeps the service's session."""
    remedy = "check the broker, CROWDGAUGE_MQTT_URL and, for TLS, --mqtt-ca and --mqtt-cert"
    try:
        settings = create_delivery_settings(api_options)
        if not (broker := settings.parse_broker_url()):
            return None
        with connect_to_broker(broker, settings, "crowdgauge-doctor"):
            pass
    except UserError as error:
        return report_failure("mqtt", error, remedy)
    return report_success("mqtt", "the broker accepted the connection")


def check_collector() -> Finding | None:
    """Export an empty batch. No response is only a warning, since counting needs no traces."""
    try:
        if not (settings := read_otel_settings()):
            return None
        from crowdgauge.telemetry.otlp import is_collector_reachable

        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)
        if is_collector_reachable(settings, RESPONSE_TIMEOUT_SECONDS):
            return report_success("traces", f"the collector accepts OTLP over {settings.protocol}")
    except UserError as error:
        return report_failure(
            "traces", error, "correct or unset it, or the services will not start"
        )
    remedy = "check OTEL_EXPORTER_OTLP_ENDPOINT: port 4318 is http/protobuf, and 4317 is grpc"
    return report_warning(
        "traces", f"the collector does not accept OTLP over {settings.protocol}", remedy
    )

"""TLS contexts for the API's server and for the webhook and MQTT clients."""

import ssl
from pathlib import Path

from crowdgauge.errors import UserError


def create_client_tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Create a verifying context that trusts the system's CAs and those in `ca_file`."""
    context = ssl.create_default_context()
    # Strict RFC 5280 checks reject a CA without a key usage extension, as `openssl req -x509`
    # creates it. The chain, the validity period and the host name are still verified.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError:
        raise UserError(f"{ca_file} is not a readable file of PEM certificates") from None
    return context


def create_server_tls_context(
    cert_file: Path | None, key_file: Path | None
) -> ssl.SSLContext | None:
    """Create a server context, or return None if neither file is given."""
    if not (cert_file or key_file):
        return None
    if not (cert_file and key_file):
        raise UserError("TLS requires both --tls-cert and --tls-key")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    load_certificate(context, cert_file, key_file)
    return context


def load_certificate(context: ssl.SSLContext, cert_file: Path, key_file: Path) -> None:
    try:
        # Without a password argument, OpenSSL would prompt for one on the terminal.
        context.load_cert_chain(cert_file, key_file, password="")
    except OSError:
        raise UserError(
            f"cannot use {cert_file} and {key_file} for TLS: they must be a PEM certificate and "
            "its unencrypted key"
        ) from None


def describe_tls_error(error: object, ca_flag: str) -> str:
    """Format OpenSSL's reason for a failed handshake. `ca_flag` is the option for a CA file."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"TLS failed: the certificate was rejected ({error.verify_message.rstrip('.')}); "
            f"it must match the URL's host, and a private CA must be passed with {ca_flag}"
        )
    return f"TLS failed ({getattr(error, 'reason', None) or 'no secure connection'})"

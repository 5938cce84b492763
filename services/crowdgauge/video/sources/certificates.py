"""FFmpeg options that verify a camera's TLS certificate, and diagnosis of a failed verification.

FFmpeg verifies the connection that carries the password. The connections that this module opens
only read the certificate, and send no application data.
"""

import hashlib
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import certifi

from crowdgauge.config import Source
from crowdgauge.config.camera import UNCHECKED_CERTIFICATE
from crowdgauge.config.source import TLS_PORTS
from crowdgauge.errors import UserError
from crowdgauge.video.sources.camera_errors import READ_TIMEOUT_SECONDS, translate_error


def requires_verification(source: Source, certificate: str | None) -> bool:
    return source.scheme in TLS_PORTS and certificate != UNCHECKED_CERTIFICATE


@contextmanager
def open_tls_options(source: Source, certificate: str | None) -> Iterator[dict[str, str]]:
    """Yield FFmpeg's TLS options for the camera setting `certificate`, valid within the block."""
    if certificate == UNCHECKED_CERTIFICATE:
        yield {"tls_verify": "0"}
    elif certificate is None:
        # A URL without TLS may redirect to one with TLS.
        host_options = {"verifyhost": source.tls_hostname} if source.tls_hostname else {}
        yield {"tls_verify": "1", "ca_file": _get_ca_bundle_path(), **host_options}
    else:
        # FFmpeg has no fingerprint option, so the matching certificate is used as the CA file.
        peer_certificate = _fetch_pinned_certificate(source, certificate)
        with TemporaryDirectory() as directory:
            ca_path = Path(directory, "camera.pem")
            ca_path.write_text(ssl.DER_cert_to_PEM_cert(peer_certificate), "ascii")
            yield {
                "tls_verify": "1",
                "ca_file": str(ca_path),
                "verifyhost": _get_certificate_host_name(peer_certificate),
            }


def diagnose_certificate(source: Source, certificate: str | None) -> UserError | None:
    """Return the certificate's verification error, or None. FFmpeg reports only an I/O error."""
    if certificate:
        return UserError(
            "the camera's certificate has the right fingerprint, but is expired, weak or "
            "has no host name; generate a new one on the camera, or set certificate "
            f"to {UNCHECKED_CERTIFICATE}"
        )
    context = _create_tls_context()
    with suppress(OSError):
        context.load_verify_locations(_get_ca_bundle_path())
        try:
            _perform_handshake(source, context)
        except ssl.SSLCertVerificationError as error:
            return UserError(
                f"the camera's certificate is not trusted ({error.verify_message.rstrip('.')}); "
                "if it is the camera's own, set the camera's certificate to its fingerprint, "
                + _compute_fingerprint(_fetch_certificate(source))
            )
    return None


def create_verified_tls_context(source: Source, certificate: str | None) -> ssl.SSLContext:
    """Return the equivalent of `open_tls_options` for Python's client, or raise `UserError`."""
    if certificate == UNCHECKED_CERTIFICATE:
        return create_unchecked_tls_context()
    context = _create_tls_context()
    if certificate:
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=_fetch_pinned_certificate(source, certificate))
    else:
        context.load_verify_locations(_get_ca_bundle_path())
    try:
        _perform_handshake(source, context)
    except OSError as error:
        is_rejected = isinstance(error, ssl.SSLCertVerificationError)
        diagnosis = diagnose_certificate(source, certificate) if is_rejected else None
        raise diagnosis or translate_error(error) from None
    return context


def create_unchecked_tls_context() -> ssl.SSLContext:
    """Create a client context that accepts any certificate."""
    context = _create_tls_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _create_tls_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Python's own list omits RSA key exchange, which FFmpeg accepts and older cameras require.
    context.set_ciphers("DEFAULT")
    return context


def _get_ca_bundle_path() -> str:
    # By default, the FFmpeg in PyAV's Linux wheels searches only Red Hat's CA bundle path.
    return ssl.get_default_verify_paths().cafile or certifi.where()


def _fetch_pinned_certificate(source: Source, expected_fingerprint: str) -> bytes:
    peer_certificate = _fetch_certificate(source)
    if (fingerprint := _compute_fingerprint(peer_certificate)) != expected_fingerprint:
        raise UserError(
            "the camera's certificate does not match the pinned fingerprint; if you replaced "
            f"it, set the camera's certificate to its fingerprint, {fingerprint}"
        )
    return peer_certificate


def _fetch_certificate(source: Source) -> bytes:
    """Return the server's certificate in DER, without verifying it."""
    try:
        return _perform_handshake(source, create_unchecked_tls_context())
    except OSError as error:
        raise translate_error(error) from None


def _perform_handshake(source: Source, context: ssl.SSLContext) -> bytes:
    address = source.host, source.port or TLS_PORTS[source.scheme]
    with (
        socket.create_connection(address, READ_TIMEOUT_SECONDS) as tcp_socket,
        context.wrap_socket(
            tcp_socket, server_hostname=source.tls_hostname or source.host
        ) as tls_socket,
    ):
        return tls_socket.getpeercert(binary_form=True) or b""


def _compute_fingerprint(der_certificate: bytes) -> str:
    return hashlib.sha256(der_certificate).hexdigest()


def _get_certificate_host_name(der_certificate: bytes) -> str:
    """Return a host name of the certificate for `verifyhost`. The URL's host rarely matches."""
    from cryptography import x509  # Slow to import and rarely needed.

    with suppress(ValueError, IndexError):
        certificate = x509.load_der_x509_certificate(der_certificate)
        for extension in certificate.extensions:
            if isinstance(extension.value, x509.SubjectAlternativeName):
                for alternative_name in extension.value:
                    if isinstance(alternative_name, x509.DNSName | x509.IPAddress):
                        return str(alternative_name.value)
        return str(certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value)
    return ""

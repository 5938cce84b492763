"""Creates a private CA, and a server certificate that it signs."""

import subprocess
from types import SimpleNamespace

import trustme


def issue_certificate(directory, *hosts):
    """Write PEM files, and return their paths as `authority`, `cert` and `key`."""
    authority = trustme.CA()
    certificate = authority.issue_cert(*hosts)
    paths = {name: directory / f"{name}.pem" for name in ("authority", "cert", "key")}
    authority.cert_pem.write_to_path(paths["authority"])
    certificate.cert_chain_pems[0].write_to_path(paths["cert"])
    certificate.private_key_pem.write_to_path(paths["key"])
    return SimpleNamespace(**paths)


def issue_certificate_with_openssl(directory, host):
    """Like `issue_certificate`, but with the commands of mosquitto-tls(7).

    Strict RFC 5280 checks reject the result: the CA certificate has no key usage extension, and
    the server certificate has `host` only as its common name.
    """
    for command in (
        "req -new -x509 -days 2 -extensions v3_ca -noenc -subj /CN=ca -keyout ca.key -out ca.crt",
        "genrsa -out server.key 2048",
        f"req -out server.csr -key server.key -new -subj /CN={host}",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 2",
    ):
        subprocess.run(
            ["openssl", *command.split()], cwd=directory, check=True, capture_output=True
        )
    return SimpleNamespace(
        authority=directory / "ca.crt", cert=directory / "server.crt", key=directory / "server.key"
    )

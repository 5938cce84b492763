"""A real Kubernetes API server on loopback, which admits objects but starts no pod."""

import base64
import json
import os
import secrets
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.deploy.containers import ROOT
from tests.support.ports import allocate_port, is_listening
from tests.support.process import Process
from tests.support.tools import get_tool_path

CHART_DIRECTORY = ROOT / "charts" / "crowdgauge"
_CUSTOM_KINDS = {
    "ServiceMonitor": "monitoring.coreos.com",
    "PrometheusRule": "monitoring.coreos.com",
    "HTTPRoute": "gateway.networking.k8s.io",
    "GRPCRoute": "gateway.networking.k8s.io",
}


@dataclass
class Cluster:
    """A client of the API server. `run_helm` and `run_kubectl` fail on any warning."""

    directory: Path

    def run_tool(self, program, *arguments, stdin_text=None):
        home_variables = dict.fromkeys(
            ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"], str(self.directory)
        )
        env = os.environ | home_variables | {"KUBECONFIG": str(self.directory / "config")}
        command = [get_tool_path(program), *map(str, arguments)]
        return subprocess.run(command, env=env, input=stdin_text, capture_output=True, text=True)

    def run_helm(self, *arguments):
        return _check_output(self.run_tool("helm", *arguments))

    def render_chart(self, release, *options):
        """Return the output of `helm template`, which needs an existingSecret."""
        return self.run_helm(
            "template", release, CHART_DIRECTORY, "--set=existingSecret=keys", *options
        )

    def run_kubectl(self, *arguments, objects=None):
        stdin_text = objects and json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        arguments = [*arguments, "--warnings-as-errors", *(["-f", "-"] if stdin_text else [])]
        return _check_output(self.run_tool("kubectl", *arguments, stdin_text=stdin_text))

    def create_namespace(self, name):
        levels = ("enforce", "warn")
        labels = {f"pod-security.kubernetes.io/{level}": "restricted" for level in levels}
        self.run_kubectl("create", objects=[_build_object("v1", "Namespace", name, labels)])
        return name

    def list_objects(self, namespace, kinds):
        return json.loads(self.run_kubectl("get", kinds, "-n", namespace, "-o", "json"))["items"]


def decode_secret(secret):
    return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}


@contextmanager
def start_cluster(directory):
    etcd_port, peer_port, port, token = (
        allocate_port(),
        allocate_port(),
        allocate_port(),
        secrets.token_hex(),
    )
    etcd_address, peer_address, server_address = (
        f"127.0.0.1:{local_port}" for local_port in (etcd_port, peer_port, port)
    )
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(directory / "authority.pem")
    authority.private_key_pem.write_to_path(directory / "accounts.pem")
    server_certificate = authority.issue_cert("127.0.0.1")
    server_certificate.private_key_and_cert_chain_pem.write_to_path(directory / "server.pem")
    (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    cluster_config = {
        "server": f"https://{server_address}",
        "certificate-authority": "authority.pem",
    }
    config = {
        "clusters": [{"name": "test", "cluster": cluster_config}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (directory / "config").write_text(json.dumps(config))
    (directory / "config").chmod(0o600)
    etcd_command = [
        get_tool_path("etcd"),
        f"--listen-client-urls=http://{etcd_address}",
        f"--advertise-client-urls=http://{etcd_address}",
        f"--listen-peer-urls=http://{peer_address}",
        "--unsafe-no-fsync",
    ]
    api_server_command = [
        get_tool_path("kube-apiserver"),
        f"--etcd-servers=http://{etcd_address}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/16",
        f"--tls-cert-file={directory}/server.pem",
        f"--tls-private-key-file={directory}/server.pem",
        f"--token-auth-file={directory}/tokens.csv",
        "--authorization-mode=RBAC",
        f"--service-account-key-file={directory}/accounts.pem",
        f"--service-account-signing-key-file={directory}/accounts.pem",
        f"--service-account-issuer=https://{server_address}",
        "--disable-admission-plugins=ServiceAccount",
    ]
    cluster = Cluster(directory)

    def is_ready():
        return (
            is_listening(port)
            and not cluster.run_tool("kubectl", "get", "--raw=/readyz").returncode
        )

    with (
        Process(etcd_command, ready=lambda: is_listening(etcd_port)),
        Process(api_server_command, ready=is_ready),
    ):
        runtime_class = _build_object("node.k8s.io/v1", "RuntimeClass", "nvidia") | {
            "handler": "nvidia"
        }
        kinds = [_build_crd(kind, group) for kind, group in _CUSTOM_KINDS.items()]
        cluster.run_kubectl("create", objects=[runtime_class, *kinds])
        cluster.run_kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield cluster


def _check_output(result):
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout


def _build_object(version, kind, name, labels=None):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": labels}}


def _build_crd(kind, group):
    """Return a schemaless CustomResourceDefinition."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    name = f"{plural}.{group}"
    crd = _build_object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)
    # A group under k8s.io requires this annotation.
    crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, for tests"}
    return crd | {"spec": spec}

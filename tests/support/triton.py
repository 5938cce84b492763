"""A real Triton server, with the Python backend, from NVIDIA's pytriton wheel (Linux only)."""

import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import tritonclient.grpc

from scripts.conda_forge import install_packages
from tests.support.ports import allocate_port
from tests.support.servers import Server
from tests.support.tools import get_cached_directory

_SERVER_DIRECTORY = "lib/python3.11/site-packages/pytriton/tritonserver"


class Triton(Server):
    """Serves a model repository, whose Python models can import openvino and onnxruntime.

    `options` are extra arguments. `url` is the gRPC address in tritonclient's format.
    """

    def __init__(self, repository, *options):
        super().__init__()
        metrics_port = allocate_port()
        self.url = f"127.0.0.1:{self.port}"
        self.metrics_url = f"http://127.0.0.1:{metrics_port}/metrics"
        self.env, backend_directory = ensure_triton_installed()
        self.args = [
            "tritonserver",
            f"--model-repository={repository}",
            f"--backend-directory={backend_directory}",
            f"--backend-config=python,shm-region-prefix-name={self.directory.name}",
            "--allow-http=false",
            "--allow-gpu-metrics=false",
            "--grpc-address=127.0.0.1",
            f"--grpc-port={self.port}",
            "--metrics-address=127.0.0.1",
            f"--metrics-port={metrics_port}",
            "--exit-timeout-secs=2",
            *options,
        ]

    def kill(self):
        super().kill()
        for region in Path("/dev/shm").glob(f"{self.directory.name}*"):
            region.unlink()

    def is_ready(self):
        if not super().is_ready():
            return False
        with tritonclient.grpc.InferenceServerClient(self.url) as client:
            try:
                return client.is_server_ready(client_timeout=5)
            except tritonclient.grpc.InferenceServerException:
                return False


def ensure_triton_installed():
    """Install Triton once. Return its environment variables and its backend directory."""
    # With numpy 2 this backend reports ready and returns empty tensors.
    libraries = ["numpy<2", f"openvino=={version('openvino')}", "onnxruntime"]
    prefix = get_cached_directory(
        "triton", " ".join(libraries), lambda directory: _install_triton(directory, libraries)
    )
    variables = {
        "PATH": f"{prefix / _SERVER_DIRECTORY}/bin:{prefix}/bin:/usr/bin:/bin",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
        "PYTHONHOME": str(prefix),
        "PYTHONPATH": "",
        "ORT_DISABLE_TELEMETRY": "1",
        "CI": "true",  # Disables OpenVINO's telemetry.
    }
    return variables, prefix / _SERVER_DIRECTORY / "backends"


def _install_triton(prefix, libraries):
    # The backend embeds Python 3.11, so it needs its own environment.
    install_packages(["python 3.11.*", "pip"], prefix)
    pip_command = [prefix / "bin" / "python", "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip_command, *libraries], check=True)
    subprocess.run([*pip_command, "--no-deps", "nvidia-pytriton==0.7.0"], check=True)
    stub = (
        prefix / _SERVER_DIRECTORY / "python_backend_stubs" / "3.11" / "triton_python_backend_stub"
    )
    shutil.copy(stub, prefix / _SERVER_DIRECTORY / "backends" / "python")

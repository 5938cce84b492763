"""Runs containers as local processes. Only addresses and mount paths are substituted."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.ports import allocate_port
from tests.support.process import Process
from tests.support.tools import get_tool_path
from tests.support.triton import ensure_triton_installed

ROOT = Path(__file__).parents[2]


def get_triton_environment():
    """Return a Triton image's environment: numpy, no crowdgauge, and a fake trtexec."""
    variables, _ = ensure_triton_installed()
    return variables | {"PATH": f"{Path(__file__).with_name('programs')}:{variables['PATH']}"}


@dataclass
class Container:
    """`mounts` maps container paths to local directories. `ports` are its listening ports."""

    image: str
    command: list
    env: dict
    mounts: dict
    ports: list = field(default_factory=list)

    def __post_init__(self):
        self.ports = {port: allocate_port() for port in self.ports}


class LocalContainerRuntime(ExitStack):
    """Runs containers until closed. `addresses` maps each `host:port` to a local port."""

    def __init__(self):
        super().__init__()
        self.addresses = {}
        # Short enough for a Unix socket path, and accessible to PostgreSQL's user.
        self._directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._directory.chmod(0o755)

    def get_volume(self, name):
        (directory := self._directory / name).mkdir(exist_ok=True)
        return directory

    def start(self, container, command=None):
        """Start `container`, or run `command` in its environment."""
        args = [
            self._substitute_local_values(container, argument)
            for argument in command or container.command
        ]
        env = {
            name: self._substitute_local_values(container, value)
            for name, value in container.env.items()
        }
        process = Process(args)
        process.env = env
        image = container.image.rpartition("/")[2].partition(":")[0]
        if image == "crowdgauge":
            env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        elif image in ("crowdgauge-triton", "tritonserver"):
            env |= get_triton_environment()
            if "tritonserver" in args:
                args.append(f"--backend-directory={ensure_triton_installed()[1]}")
        else:
            args[0] = get_tool_path(args[0])
            if image == "postgres" and not command:
                self._prepare_postgres(container, process)
        process.start()
        self.push(lambda *exception_info: self._stop_process(process, exception_info[0]))
        return process

    def run(self, container, command=None):
        """Run to completion, assert exit code 0, and return the output."""
        process = self.start(container, command)
        assert process.wait(120) == 0, process.output
        return process.output

    @staticmethod
    def _stop_process(process, exception_type):
        if exception_type:
            print(process.args, process.output[-3000:], sep="\n")
        if process.is_running and "tritonserver" in process.args:
            process.stop()  # Triton frees its shared memory only on a graceful stop.
        process.close()

    def _substitute_local_values(self, container, text):
        substitutions = {
            "0.0.0.0": "127.0.0.1",
            **{address: f"127.0.0.1:{port}" for address, port in self.addresses.items()},
            **{str(port): str(local_port) for port, local_port in container.ports.items()},
            **{path: str(directory) for path, directory in container.mounts.items()},
        }
        pattern = "|".join(map(re.escape, sorted(substitutions, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)({pattern})(?![\w.-])", lambda match: substitutions[match[0]], text)

    @staticmethod
    def _prepare_postgres(container, process):
        """Initialize the cluster from the variables, as the official image's entry point does."""
        env, data_root = process.env, container.mounts["/var/lib/postgresql"]
        if os.geteuid() == 0:
            process.user = "nobody"
            for directory in [process.directory, *container.mounts.values()]:
                shutil.chown(directory, "nobody")
        env["PGDATA"] = str(data_root / "data")
        (data_root / "password").write_text(env.get("POSTGRES_PASSWORD", "unused"))
        auth_method = env.get("POSTGRES_HOST_AUTH_METHOD", "scram-sha-256")
        options = [f"--username={env['POSTGRES_USER']}", f"--auth-host={auth_method}", "--no-sync"]
        run_options = {
            "cwd": data_root,
            "user": process.user,
            "check": True,
            "capture_output": True,
        }
        subprocess.run(
            [get_tool_path("initdb"), *options, "--pwfile=password", "data"], **run_options
        )
        create_statement = f"CREATE DATABASE {env['POSTGRES_USER']}".encode()
        single_user_command = [
            get_tool_path("postgres"),
            "--single",
            "-F",
            "-D",
            "data",
            "postgres",
        ]
        subprocess.run(single_user_command, input=create_statement, **run_options)

"""Real Redis, PostgreSQL, RTSP and MQTT servers on loopback."""

import base64
import hashlib
import json
import os
import shutil
import signal
import subprocess
import urllib.request
from urllib.parse import quote

import psycopg

from tests.support.ports import allocate_port, is_listening
from tests.support.process import Process
from tests.support.tools import get_cached_directory, get_tool_path
from tests.support.waiting import wait_until


class Server(Process):
    def __init__(self, user=None):
        super().__init__(user=user)
        self.port = allocate_port()

    def is_ready(self):
        return is_listening(self.port)


class Redis(Server):
    """Persistence is disabled, so it restarts empty. `options` are extra arguments."""

    def __init__(self, *options):
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}"
        bind_options = ["--bind", "127.0.0.1", "--port", self.port]
        self.args = [get_tool_path("redis-server"), *bind_options, "--save", "", *options]


class Postgres(Server):
    """An initially empty database that persists across restarts."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to disconnect.

    def __init__(self):
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        super().__init__(user="nobody" if is_root else None)
        self.url = f"postgresql://crowdgauge@127.0.0.1:{self.port}/postgres"
        data_directory = self.directory / "data"
        shutil.copytree(
            get_cached_directory("cluster", str(get_tool_path("initdb")), self._create_cluster)
            / "data",
            data_directory,
        )
        self._chown_recursively(self.directory)
        self.args = [
            get_tool_path("postgres"),
            "-D",
            data_directory,
            "-h",
            "127.0.0.1",
            "-p",
            self.port,
            "-k",
            "",
        ]

    def _create_cluster(self, directory):
        self._chown_recursively(directory)
        options = ["--username=crowdgauge", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        command = [get_tool_path("initdb"), "--no-sync", *options, "data"]
        subprocess.run(
            command, cwd=directory, user=self.user, check=True, stdout=subprocess.DEVNULL
        )

    def _chown_recursively(self, directory):
        if self.user:
            for path in [directory, *directory.rglob("*")]:
                shutil.chown(path, self.user)

    def start(self):
        # A killed server leaves this file behind, with a process id that may have been reused.
        (self.directory / "data" / "postmaster.pid").unlink(missing_ok=True)
        return super().start()

    def is_ready(self):
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


class Mosquitto(Server):
    """`settings` are the listener's lines of mosquitto.conf."""

    def __init__(self, settings="allow_anonymous true"):
        super().__init__()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        config = self.directory / "mosquitto.conf"
        # Started by root, it would otherwise drop privileges and lose access to the test's files.
        config.write_text(f"user root\nlistener {self.port} 127.0.0.1\n{settings}\n")
        self.args = [get_tool_path("mosquitto"), "-c", config]


class Rtsp(Server):
    """mediamtx over TCP and UDP. It loops recordings, and accepts publishers on any path.

    `settings` are extra entries of mediamtx.yml.
    """

    def __init__(self, username="cam", password="example-secret", **settings):
        super().__init__()
        self.username, self.password = username, password
        self._api_port = allocate_port()
        rtp_port = allocate_port()
        self._config = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp", "udp"],
            "rtpAddress": f"127.0.0.1:{rtp_port}",
            "rtcpAddress": f"127.0.0.1:{rtp_port + 1}",
            "api": True,
            "apiAddress": f"127.0.0.1:{self._api_port}",
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "authInternalUsers": [
                {
                    "user": username,
                    "pass": _hash_password(password),
                    "permissions": [{"action": "read"}, {"action": "publish"}],
                },
                {"user": "any", "permissions": [{"action": "api"}]},
            ],
            "paths": {"all_others": {}},
            **settings,
        }
        self.args = [get_tool_path("mediamtx"), self.directory / "mediamtx.yml"]

    def get_url(self, name):
        credentials = f"{quote(self.username, safe='')}:{quote(self.password, safe='')}"
        return f"rtsp://{credentials}@127.0.0.1:{self.port}/{name}"

    def serve_recording(self, name, recording):
        """Loop an MP4 (H.264 or H.265, no B-frames), also after a restart. Return its URL."""
        path = {"alwaysAvailable": True, "alwaysAvailableFile": str(recording.resolve())}
        self._config["paths"][name] = path
        if self.is_running:
            self._call_api(f"config/paths/add/{name}", json.dumps(path).encode())
            wait_until(lambda: name in self._list_paths(), description=f"the path {name}")
        return self.get_url(name)

    def count_readers(self, name):
        """Return the number of clients that are reading the path `name`."""
        return len(self._list_paths()[name]["readers"])

    def start(self):
        (self.directory / "mediamtx.yml").write_text(json.dumps(self._config))
        return super().start()

    def is_ready(self):
        return super().is_ready() and is_listening(self._api_port)

    def _list_paths(self):
        return {path["name"]: path for path in json.loads(self._call_api("paths/list"))["items"]}

    def _call_api(self, route, body=None):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self._api_port}/v3/{route}", body, 30) as response:
            return response.read()


def _hash_password(password):
    # mediamtx accepts only a few punctuation characters in a plaintext password.
    return "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()

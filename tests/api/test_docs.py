"""Runs the examples in the docs verbatim."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

from crowdgauge.api.errors import ErrorReason
from crowdgauge.api.operations import OPERATIONS
from crowdgauge.config.event_types import EventType
from crowdgauge.delivery.service import run_delivery
from crowdgauge.delivery.settings import DeliverySettings
from tests.api.clients import RestClient
from tests.api.harness import ADMIN_KEY, ApiServer
from tests.delivery.receiver import SIGNING_SECRET
from tests.detection.markers import draw_markers
from tests.support.ports import allocate_port, is_listening
from tests.support.process import Process
from tests.support.tools import get_tool_path
from tests.support.waiting import wait_until

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def extract_examples(page, language):
    text = (DOCS_DIRECTORY / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def build_environment(server):
    path = f"{get_tool_path('grpcurl').parent}{os.pathsep}{os.environ['PATH']}"
    proxy_bypass = dict.fromkeys(["no_proxy", "NO_PROXY"], "127.0.0.1")
    return {
        "URL": server.url,
        "GRPC": server.grpc_target,
        "KEY": ADMIN_KEY,
        "PATH": path,
        **proxy_bypass,
    }


def create_python_process(code, env):
    return Process([sys.executable, "-c", code], env)


def test_api_examples_run(server, store, tmp_path):
    env = build_environment(server)
    output = ""
    for page in ("api.md", "push.md", "security.md"):
        for script in extract_examples(page, "sh"):
            store.publish_frame(draw_markers([(0.5, 0.2)]), "entrance")
            result = subprocess.run(
                ["sh", "-ec", script], cwd=tmp_path, env=os.environ | env, capture_output=True
            )
            assert result.returncode == 0, (script, result.stderr)
            output += result.stdout.decode()
    for expected in ('"camera_id": "entrance"', '"changes":[]', '"queued":0', '"RevokeKey"'):
        assert expected in output

    events_example, states_example, edit_example = extract_examples("api.md", "python")
    with create_python_process(events_example, env) as client:
        cursor_file = client.directory / "cursor.txt"
        wait_until(lambda: cursor_file.exists() and cursor_file.read_text())
        client.kill()
        store.append_crossings([1], "entrance")
        client.start()
        wait_until(lambda: "line.crossed entrance" in client.output)
    with create_python_process(states_example, env) as client:
        wait_until(lambda: "entrance connecting None" in client.output)
    with create_python_process(edit_example, env) as client:
        assert (client.wait(), client.output) == (0, "rtsp://user:***@192.0.2.10/main 5.0\n")


def test_webhook_receiver_example_runs(store):
    (code,), port = extract_examples("push.md", "python"), allocate_port()
    with (
        ApiServer(store, allow_loopback=True) as server,
        create_python_process(code, {"PORT": port, "SECRET": SIGNING_SECRET}) as receiver,
        run_delivery(DeliverySettings(allow_loopback=True), store.database, store.transport),
    ):
        wait_until(lambda: is_listening(port))
        webhook = {"id": "desk", "url": f"http://127.0.0.1:{port}", "secret": SIGNING_SECRET}
        server.create_client(RestClient).CreateWebhook(webhook=webhook)
        store.append_crossings([1, 2])
        wait_until(lambda: receiver.output.count("line.crossed") == 2)


def test_api_page_lists_every_operation_event_and_error():
    text = (DOCS_DIRECTORY / "api.md").read_text("utf-8")
    rows = [
        f"| `{item.name}` | `{item.route}` | {item.role}{', site' * item.requires_site_scope} |"
        for item in OPERATIONS
    ]
    names = [f"`{name}`" for name in (*get_args(EventType), *(item.label for item in ErrorReason))]
    assert [expected for expected in rows + names if expected not in text] == []

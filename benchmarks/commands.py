"""CPU time of the commands and of every API operation, on a small site and a large one. Linux only.

python -m benchmarks.commands [commands] [operations]

Recordings and live counting are in `benchmarks.speed`.
"""

import gc
import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from PIL import Image

from benchmarks.api_history import DAY_SECONDS, fill_history
from benchmarks.processes import print_table
from crowdgauge.demo.scene import Lobby
from tests.api.clients import OPERATIONS_BY_NAME, GrpcClient, MessageStream, RestClient
from tests.api.harness import ApiServer, SeededStore
from tests.api.test_every_operation import call_every_operation
from tests.system.services import CROWDGAUGE, make_camera

SLOW_THRESHOLD_MS = 50


@dataclass(frozen=True)
class SiteSize:
    camera_count: int
    event_count: int
    history_days: int
    image_count: int


SIZES = {"small": SiteSize(1, 100, 1, 10), "large": SiteSize(1000, 1_000_000, 365, 2000)}
COMMANDS = (
    "models list",
    "keys create desk --data-dir data",
    "keys list --data-dir data",
    "backup site.backup --data-dir data",
    "restore site.backup --data-dir restored",
    "doctor images --data-dir data",
    "analyze images/0.jpg --config site.yaml --camera door",
    "analyze images",
    "analyze images --render drawn",
)


def create_site(directory, size, now):
    """Write a site file, a data directory and images. Up to 100 cameras get history."""
    camera_ids = ["door", *(f"c{index}" for index in range(1, size.camera_count))]
    rule = {"id": "busy", "kind": "count", "camera": "door", "above": 10}
    site = json.dumps(
        {"cameras": [make_camera(name, "images") for name in camera_ids], "alerts": [rule]}
    )
    for name in ("data", "images"):
        (directory / name).mkdir(parents=True)
    (directory / "site.yaml").write_text(site)
    with closing(SeededStore(f"sqlite:///{directory}/data/crowdgauge.db", site)) as store:
        fill_history(store, camera_ids[:100], size.history_days, now)
        for name in camera_ids:
            store.append_crossings(range(size.event_count // size.camera_count), name)
    lobby = Lobby(1)
    for index in range(size.image_count):
        Image.fromarray(lobby.render(index).pixels).save(directory / f"images/{index}.jpg")


def measure_command(directory, command):
    def get_child_cpu_seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start_cpu_seconds = get_child_cpu_seconds()
    subprocess.run([*CROWDGAUGE, *command.split()], cwd=directory, check=True, capture_output=True)
    return get_child_cpu_seconds() - start_cpu_seconds


def generate_queries(size, now):
    """Yield reads whose cost could grow with the stored data, unlike `call_every_operation`'s."""
    since = datetime.fromtimestamp(now - size.history_days * DAY_SECONDS, UTC).isoformat()
    yield "ListEvents", {"limit": 1000}, "1,000"
    yield "ListEvents", {"type": "space.reset"}, "of a type that is absent"
    yield "ListEvents", {"space_id": "car", "newest_first": True}, "of a quiet space"
    yield "ListCameras", {"limit": 1000}, "all"
    yield "GetHistory", {"since": since, "interval": "hour"}, "by hour, a page"
    yield "ExportHistory", {"since": since, "interval": "hour", "camera_id": "door"}, "by hour"


def generate_calls(store, api, size, now):
    """Yield each operation's name, its request fields, and a description of the request."""
    for name, request_fields in call_every_operation(store):
        yield name, request_fields, None
        if name == "GetSpace":
            yield from generate_queries(size, now)
    yield "ApplySite", {"yaml": api.ExportSite()["data"]}, "the whole site"


def measure_operations(directory, size, now, client_class):
    """Return each call's server CPU time: this process's minus the calling thread's."""
    database_copy, site = directory / "copy.db", (directory / "site.yaml").read_text()
    shutil.copy(directory / "data/crowdgauge.db", database_copy)
    costs = {}
    with (
        closing(SeededStore(f"sqlite:///{database_copy}", site)) as store,
        ApiServer(store) as server,
    ):
        api = server.create_client(client_class)
        # The first calls load the site and compile the model.
        api.CountPicture(picture=(directory / "images/0.jpg").read_bytes(), camera_id="door")
        gc.freeze()  # The services do the same after startup.
        for name, request_fields, description in generate_calls(store, api, size, now):
            start_cpu_seconds = time.process_time() - time.thread_time()
            response = api.call(OPERATIONS_BY_NAME[name], dict(request_fields))
            cpu_seconds = time.process_time() - time.thread_time() - start_cpu_seconds
            costs[f"`{name}`, {description}" if description else f"`{name}`"] = 1000 * cpu_seconds
            if isinstance(response, MessageStream):
                response.close()
    database_copy.unlink()
    return costs


def benchmark_operations(root, now):
    # A warm-up run, so that lazy imports are not timed.
    measure_operations(root / "small", SIZES["small"], now, RestClient)
    columns = {
        f"{name}, {client_class.__name__.removesuffix('Client')}": measure_operations(
            root / name, size, now, client_class
        )
        for name, size in SIZES.items()
        for client_class in (RestClient, GrpcClient)
    }
    rows = {name: [costs[name] for costs in columns.values()] for name in columns["small, Rest"]}
    reported_rows = {name: row for name, row in rows.items() if max(row) >= SLOW_THRESHOLD_MS}
    fast_rows = [row for name, row in rows.items() if name not in reported_rows]
    for label, aggregate in (("median", statistics.median), ("slowest", max)):
        reported_rows[f"The {label} of the other {len(fast_rows)}"] = map(
            aggregate, zip(*fast_rows, strict=True)
        )
    cells = [(name, *(f"{ms:,.0f}" for ms in row)) for name, row in reported_rows.items()]
    print_table(["Server's CPU ms", *columns], cells)


def benchmark_commands(root, _now):
    rows = [
        (f"`{command}`", *(f"{measure_command(root / name, command):.1f}" for name in SIZES))
        for command in COMMANDS
    ]
    print_table(["CPU s", *SIZES], rows)


def main(*names):
    benchmarks, now = (
        {"operations": benchmark_operations, "commands": benchmark_commands},
        time.time(),
    )
    with tempfile.TemporaryDirectory() as root:
        for name, size in SIZES.items():
            create_site(Path(root, name), size, now)
        for name in names or benchmarks:
            benchmarks[name](Path(root), now)


if __name__ == "__main__":
    main(*sys.argv[1:])

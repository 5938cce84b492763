"""State reads against `run` on one core, with four cameras counting and 200 subscribers.

python -m benchmarks.api_load [SECONDS]

Reads are sent at a fixed rate and timed from their scheduled time, which avoids coordinated
omission. The clients run on another core.
"""

import asyncio
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import grpc
import numpy as np
import psutil

from crowdgauge.config import dump_site
from crowdgauge.demo.site import create_lobby_site
from crowdgauge.v1 import events_pb2, events_pb2_grpc, state_pb2, state_pb2_grpc
from tests.support.footage import get_lobby_recording
from tests.support.ports import allocate_port, is_listening
from tests.support.process import Process

CAMERA_COUNT = 4
SUBSCRIBER_COUNT = 200
READS_PER_SECOND = 500
CONNECTION_COUNT = 32
WARM_UP_SECONDS = 8
API_KEY = "benchmark"
METADATA = [("authorization", f"Bearer {API_KEY}")]


class HttpClient:
    """A minimal client, since a library's overhead per request would dominate the latency."""

    def __init__(self, port):
        self._port = port
        self._idle_connections = asyncio.Queue()

    async def connect(self):
        for _ in range(CONNECTION_COUNT):
            self._idle_connections.put_nowait(
                await asyncio.open_connection("127.0.0.1", self._port)
            )

    async def get(self, path):
        reader, writer = await self._idle_connections.get()
        response_head = await self._send_request(reader, writer, path)
        body = await reader.readexactly(
            int(response_head.partition(b"content-length: ")[2].split()[0])
        )
        self._idle_connections.put_nowait((reader, writer))
        return body

    async def consume_stream(self, path, counters):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        await self._send_request(reader, writer, path)
        while chunk := await reader.read(65_536):
            counters["messages"] += chunk.count(b"data: ")

    async def _send_request(self, reader, writer, path):
        headers = f"host: 127.0.0.1:{self._port}\r\nauthorization: Bearer {API_KEY}"
        writer.write(f"GET {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        response_head = await reader.readuntil(b"\r\n\r\n")
        assert response_head.startswith(b"HTTP/1.1 200"), response_head
        return response_head


async def consume_grpc_stream(stream, counters):
    async for _ in stream:
        counters["messages"] += 1


async def measure_latencies(read, seconds):
    """Return the latency of each read, in milliseconds."""

    async def time_read(index, scheduled_time):
        await read(f"c{index % CAMERA_COUNT}")
        return 1000 * (time.perf_counter() - scheduled_time)

    start_time, reads = time.perf_counter(), []
    for index in range(int(seconds * READS_PER_SECOND)):
        scheduled_time = start_time + index / READS_PER_SECOND
        await asyncio.sleep(scheduled_time - time.perf_counter())
        reads.append(asyncio.create_task(time_read(index, scheduled_time)))
    return await asyncio.gather(*reads)


async def run_benchmark(server, port, grpc_port, seconds):
    http, counters = HttpClient(port), Counter()
    await http.connect()
    channel = grpc.aio.insecure_channel(f"127.0.0.1:{grpc_port}", [("grpc.enable_http_proxy", 0)])
    state_stub, event_stub = (
        state_pb2_grpc.StateServiceStub(channel),
        events_pb2_grpc.EventServiceStub(channel),
    )
    subscriber_factories = [
        lambda: http.consume_stream("/v1/state/stream", counters),
        lambda: http.consume_stream("/v1/events/stream", counters),
        lambda: consume_grpc_stream(
            state_stub.WatchStates(state_pb2.WatchStatesRequest(), metadata=METADATA), counters
        ),
        lambda: consume_grpc_stream(
            event_stub.WatchEvents(events_pb2.WatchEventsRequest(), metadata=METADATA), counters
        ),
    ]
    subscribers = [
        asyncio.create_task(subscriber_factories[index % 4]()) for index in range(SUBSCRIBER_COUNT)
    ]
    await asyncio.sleep(WARM_UP_SECONDS)
    reads = {
        "REST": lambda name: http.get(f"/v1/cameras/{name}/state"),
        "gRPC": lambda name: state_stub.GetCameraState(
            state_pb2.GetCameraStateRequest(camera_id=name), metadata=METADATA
        ),
    }
    print("| Reads | p50, ms | p99, ms | Server CPU | Stream messages a second | Cameras online |")
    print("| --- " * 6 + "|")
    for name, read in reads.items():
        counters.clear()
        cpu_seconds = sum(server.cpu_times()[:2])
        p50, p99 = np.percentile(await measure_latencies(read, seconds), [50, 99])
        cpu_utilization = (sum(server.cpu_times()[:2]) - cpu_seconds) / seconds
        cameras = json.loads(await http.get("/v1/state"))["cameras"]
        online_count = sum(camera["status"] == "online" for camera in cameras)
        rate = counters["messages"] / seconds
        print(
            f"| {name} | {p50:.1f} | {p99:.1f} | {cpu_utilization:.0%} "
            f"| {rate:.0f} | {online_count} |"
        )
    assert not any(subscriber.done() for subscriber in subscribers), "a stream ended early"
    for subscriber in subscribers:
        subscriber.cancel()
    await channel.close()


def main(seconds=30):
    site = create_lobby_site(str(get_lobby_recording()))
    cameras = tuple(site.cameras[0].model_copy(update={"id": f"c{n}"}) for n in range(CAMERA_COUNT))
    port, grpc_port, current_process = allocate_port(), allocate_port(), psutil.Process()
    cores = current_process.cpu_affinity()
    with tempfile.TemporaryDirectory() as directory:
        config = Path(directory) / "site.yaml"
        config.write_text(dump_site(site.model_copy(update={"cameras": cameras})))
        command = [Path(sys.executable).with_name("crowdgauge"), "run", "--config", config]
        command += ["--data-dir", directory, "--port", port, "--grpc-port", grpc_port]
        current_process.cpu_affinity(cores[:1])  # The server inherits it.
        with Process(
            command, {"CROWDGAUGE_API_KEY": API_KEY}, lambda: is_listening(grpc_port)
        ) as server_process:
            current_process.cpu_affinity(cores[-1:])
            asyncio.run(
                run_benchmark(psutil.Process(server_process.pid), port, grpc_port, float(seconds))
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

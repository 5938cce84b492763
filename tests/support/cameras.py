"""An RTSP publisher for streams that mediamtx cannot loop, and a scriptable TCP server."""

import itertools
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import av


@contextmanager
def publish_recordings(url, *recordings, **container_options):
    """Publish the recordings to the RTSP server at `url` in real time, in a loop.

    The parameter sets must be in-band, as they are in a .ts file.
    """
    stop_event, started_event = threading.Event(), threading.Event()

    def publish_packets():
        options = {"rtsp_transport": "tcp", **container_options}
        with av.open(url, "w", "rtsp", container_options=options) as server:
            with av.open(recordings[0]) as first_recording:
                stream = server.add_stream_from_template(first_recording.streams.video[0])
            server.start_encoding()
            started_event.set()
            start_time = time.monotonic()
            for packet in _concatenate_packets(recordings):
                if stop_event.wait(
                    float(packet.dts * packet.time_base) + start_time - time.monotonic()
                ):
                    return
                packet.stream = stream
                server.mux(packet)

    thread = threading.Thread(target=publish_packets, daemon=True)
    thread.start()
    assert started_event.wait(60)
    try:
        yield url
    finally:
        stop_event.set()
        thread.join()


def _concatenate_packets(recordings):
    end_dts = 0
    for recording in itertools.cycle(recordings):
        with av.open(recording) as container:
            packets = [packet for packet in container.demux() if packet.size]
            dts_offset = end_dts - packets[0].dts
            end_dts += len(packets) * (packets[1].dts - packets[0].dts)
            for packet in packets:
                packet.pts, packet.dts = packet.pts + dts_offset, packet.dts + dts_offset
                yield packet


class FakeServer(socketserver.ThreadingTCPServer):
    """Calls `handler` with each connection's file object. By default it never responds."""

    daemon_threads = True

    def __init__(self, handler=lambda file: file.read()):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self.connection_count = 0
        self._handler = handler

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, _address):
        self.connection_count += 1
        with suppress(OSError), request.makefile("rwb", 0) as file:
            self._handler(file)


def create_rtsp_handler(response, received_lines=None):
    """Return a `FakeServer` handler that sends `response` (status and headers) to RTSP requests.

    The handler appends each line that it reads to `received_lines`.
    """

    def handle_connection(file):
        for line in file:
            if received_lines is not None:
                received_lines.append(line)
            if line.startswith(b"CSeq"):
                sequence_header = line
            elif not line.strip():
                file.write(f"RTSP/1.0 {response}\r\n".encode() + sequence_header + b"\r\n")

    return handle_connection

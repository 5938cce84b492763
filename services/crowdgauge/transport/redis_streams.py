"""The Redis transport: one stream per camera, whose entry ids are the frames' offsets."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple
from typing import Protocol

import redis

from crowdgauge.transport.base import (
    EXPIRY_SECONDS,
    EncodedState,
    FrameMessage,
    ReaderReport,
    StreamOffset,
)
from crowdgauge.transport.redis_client import SOCKET_TIMEOUT_SECONDS, RedisConnections

# Redis itself rejects an id that is not the stream's greatest, which fences off an old reader.
# A script stops at that error, so a rejected frame does not keep the stream from expiring.
_PUBLISH_SCRIPT = f"""
redis.call('XADD', KEYS[1], 'MAXLEN', ARGV[1], ARGV[2], unpack(ARGV, 3))
redis.call('EXPIRE', KEYS[1], {EXPIRY_SECONDS})
"""

# A value consists of a fencing token, a space and the body.
_PUT_FENCED_SCRIPT = f"""
for i, key in ipairs(KEYS) do
  local stored_token = tonumber(string.match(redis.call('GETRANGE', key, 0, 20), '^%d+'))
  if not stored_token or stored_token <= tonumber(string.match(ARGV[i], '^%d+')) then
    redis.call('SET', key, ARGV[i], 'EX', {EXPIRY_SECONDS})
  end
end
"""

_KEY_KINDS = ("frames", "report", "state", "max_side")


class Codec[FrameT](Protocol):
    """Encodes and decodes one camera's frames. It must be thread-safe."""

    def encode(self, frame: FrameT) -> bytes: ...

    def decode(self, data: bytes) -> FrameT: ...


class RedisTransport[FrameT]:
    """A `Transport` between processes. It connects on first use, and reconnects after errors.

    Args:
        url: redis://, rediss:// or unix://, with any password and TLS options in it.
            `persistence=off` declares that a server which hides its settings does not persist.
        create_codec: Called once for each camera.
        allow_persistence: Accept a server that would write the frames to its disk.
    """

    is_blocking = True

    def __init__(
        self, url: str, create_codec: Callable[[], Codec[FrameT]], allow_persistence: bool = False
    ) -> None:
        self._connections = RedisConnections(url, allow_persistence)
        self._create_codec = create_codec
        self._codecs: dict[str, Codec[FrameT]] = {}
        self._publish_script = self._connections.register_script(_PUBLISH_SCRIPT)
        self._put_fenced_script = self._connections.register_script(_PUT_FENCED_SCRIPT)

    def publish_frame(self, camera_id: str, message: FrameMessage[FrameT], max_frames: int) -> bool:
        entry = (
            *("frame", self._get_codec(camera_id).encode(message.frame)),
            *("received", message.received_time),
            *("trace", message.traceparent or ""),
            *("decode", message.decode_seconds),
        )
        with self._connections.use_client() as client:
            try:
                arguments = (max_frames, _format_entry_id(message.offset), *entry)
                self._publish_script([_format_key("frames", camera_id)], arguments, client)
            except redis.ResponseError as error:
                if "equal or smaller" not in str(error):
                    raise
                return False
        return True

    def read_frames(
        self, after: Mapping[str, StreamOffset], limit: int, timeout_seconds: float
    ) -> dict[str, list[FrameMessage[FrameT]]]:
        if not after:
            time.sleep(timeout_seconds)
            return {}
        start_ids = {
            _format_key("frames", camera_id): _format_entry_id(offset)
            for camera_id, offset in after.items()
        }
        deadline = time.monotonic() + timeout_seconds
        while True:
            # Short waits, so that a socket timeout means a hung server, not an idle stream.
            wait_seconds = min(deadline - time.monotonic(), SOCKET_TIMEOUT_SECONDS / 4)
            block_ms = round(wait_seconds * 1000)
            with self._connections.use_client() as client:
                streams = client.xread(start_ids, limit, block_ms if block_ms > 0 else None)
            if streams or time.monotonic() >= deadline - 0.001:
                break
        entries_by_camera = {key.decode().split(":", 2)[2]: entries for key, entries in streams}
        return {
            camera_id: [self._decode_entry(camera_id, *entry) for entry in entries]
            for camera_id, entries in entries_by_camera.items()
        }

    def get_latest_frame(self, camera_id: str) -> FrameMessage[FrameT] | None:
        with self._connections.use_client() as client:
            entries = client.xrevrange(_format_key("frames", camera_id), count=1)
        return self._decode_entry(camera_id, *entries[0]) if entries else None

    def trim_frames(self, committed_offsets: Mapping[str, StreamOffset]) -> None:
        with (
            self._connections.use_client() as client,
            client.pipeline(transaction=False) as commands,
        ):
            for camera_id, offset in committed_offsets.items():
                commands.xtrim(
                    _format_key("frames", camera_id),
                    minid=_format_entry_id(offset),
                    approximate=False,
                )
            commands.execute()

    def put_reports(self, reports: Mapping[str, ReaderReport]) -> None:
        states = {
            camera_id: EncodedState(report.fencing_token, json.dumps(astuple(report)).encode())
            for camera_id, report in reports.items()
        }
        self._put_values("report", states)

    def get_reports(self, camera_ids: Iterable[str]) -> dict[str, ReaderReport]:
        states = self._get_values("report", camera_ids)
        return {
            camera_id: ReaderReport(*json.loads(state.body)) for camera_id, state in states.items()
        }

    def put_states(self, states: Mapping[str, EncodedState]) -> None:
        self._put_values("state", states)

    def get_states(self, camera_ids: Iterable[str]) -> dict[str, EncodedState]:
        return self._get_values("state", camera_ids)

    def put_max_frame_sizes(self, max_frame_sizes: Mapping[str, int]) -> None:
        self._put_values(
            "max_side",
            {
                camera_id: EncodedState(0, b"%d" % size)
                for camera_id, size in max_frame_sizes.items()
            },
        )

    def get_max_frame_sizes(self, camera_ids: Iterable[str]) -> dict[str, int]:
        return {
            camera_id: int(state.body)
            for camera_id, state in self._get_values("max_side", camera_ids).items()
        }

    def remove_camera(self, camera_id: str) -> None:
        self._codecs.pop(camera_id, None)
        with self._connections.use_client() as client:
            client.delete(*(_format_key(kind, camera_id) for kind in _KEY_KINDS))

    def check_connection(self) -> None:
        with self._connections.use_client() as client:
            client.ping()

    def reject_unsupported_server(self) -> None:
        """Raise `UserError` if the server is reachable, and in cluster mode or too old."""
        self._connections.reject_unsupported_server()

    def close(self) -> None:
        self._connections.close()

    def _put_values(self, kind: str, states: Mapping[str, EncodedState]) -> None:
        keys = [_format_key(kind, camera_id) for camera_id in states]
        with self._connections.use_client() as client:
            self._put_fenced_script(keys, [b"%d %b" % state for state in states.values()], client)

    def _get_values(self, kind: str, camera_ids: Iterable[str]) -> dict[str, EncodedState]:
        camera_ids = list(camera_ids)
        keys = [_format_key(kind, camera_id) for camera_id in camera_ids]
        with self._connections.use_client() as client:
            values = client.mget(keys) if keys else []
        split_values = {
            camera_id: value.split(b" ", 1)
            for camera_id, value in zip(camera_ids, values, strict=True)
            if value
        }
        return {
            camera_id: EncodedState(int(fencing_token), body)
            for camera_id, (fencing_token, body) in split_values.items()
        }

    def _get_codec(self, camera_id: str) -> Codec[FrameT]:
        if (codec := self._codecs.get(camera_id)) is None:
            codec = self._codecs[camera_id] = self._create_codec()
        return codec

    def _decode_entry(
        self, camera_id: str, entry_id: bytes, entry: dict[bytes, bytes]
    ) -> FrameMessage[FrameT]:
        return FrameMessage(
            StreamOffset(*map(int, entry_id.split(b"-"))),
            self._get_codec(camera_id).decode(entry[b"frame"]),
            float(entry[b"received"]),
            entry[b"trace"].decode() or None,
            float(entry[b"decode"]),
        )


def _format_key(kind: str, camera_id: str) -> str:
    return f"crowdgauge:{kind}:{camera_id}"


def _format_entry_id(offset: StreamOffset) -> str:
    return f"{offset.fencing_token}-{offset.sequence}"

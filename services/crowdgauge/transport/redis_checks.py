"""Checks that a Redis server is a supported primary, and that it writes no frames to disk."""

from collections.abc import Callable
from typing import Any

import redis

MIN_VERSION = (6, 2)
"""The first version with `XTRIM MINID`."""

type SendCommand = Callable[..., Any]
"""Sends one command, and returns its unparsed RESP2 reply."""


class UnsupportedServerError(redis.RedisError):
    """The server's version or mode cannot carry frames. Retrying does not help."""


def check_server(send_command: SendCommand) -> None:
    """Raise `RedisError` unless the server is a standalone primary of `MIN_VERSION` or later."""
    requirement = "use Redis {}.{} or later".format(*MIN_VERSION)
    try:
        # Unlike INFO, HELLO cannot be denied by an ACL.
        server = _parse_pairs(send_command("HELLO", 2))
    except redis.ResponseError as error:
        if "unknown command" not in str(error).lower():
            raise
        raise UnsupportedServerError(f"it has no HELLO command; {requirement}") from None
    version, mode = server[b"version"].decode(), server.get(b"mode", b"standalone").decode()
    if tuple(map(int, version.split(".")[:2])) < MIN_VERSION:
        raise UnsupportedServerError(f"its version is {version}; {requirement}")
    if mode != "standalone":
        raise UnsupportedServerError(
            f"it runs in {mode} mode, which is not supported; use the address of a primary "
            "that has cluster mode disabled"
        )
    if server.get(b"role") == b"replica":
        raise redis.RedisError("it is a read-only replica; its address must lead to the primary")


def check_persistence(send_command: SendCommand, is_declared_off: bool) -> None:
    """Raise `RedisError` if persistence is on, or is unknown and not `is_declared_off`."""
    save, append_only = (_read_setting(send_command, name) for name in ("save", "appendonly"))
    if save or append_only == b"yes" or (append_only is None and _is_aof_enabled(send_command)):
        raise redis.RedisError(
            "it would write camera frames to its disk; "
            'start it with --save "" --appendonly no, or pass --allow-redis-persistence'
        )
    if None in (save, append_only) and not is_declared_off:
        raise redis.RedisError(
            "it does not answer CONFIG GET, so it may write camera frames to its disk; allow "
            "that command, or disable snapshots and AOF and add ?persistence=off to the Redis URL"
        )


def _read_setting(send_command: SendCommand, name: str) -> bytes | None:
    """Return None if the server hides it. Redis 6.2 takes only one name in a command."""
    try:
        return _parse_pairs(send_command("CONFIG", "GET", name)).get(name.encode())
    except redis.ResponseError:
        return None


def _is_aof_enabled(send_command: SendCommand) -> bool:
    """INFO can show that persistence is on, but not that it is off: it omits `save`."""
    try:
        return b"aof_enabled:1" in send_command("INFO", "persistence")
    except redis.ResponseError:
        return False


def _parse_pairs(reply: list[Any]) -> dict[bytes, Any]:
    return dict(zip(reply[::2], reply[1::2], strict=True))

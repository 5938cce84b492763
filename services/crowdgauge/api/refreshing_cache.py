"""A cached value whose reads from the backend are shared by concurrent callers."""

import asyncio
import math
import time
from collections.abc import Callable

from crowdgauge.api.errors import UNAVAILABLE_ERRORS, ApiError, ErrorReason
from crowdgauge.telemetry.tracing import start_call_span

READ_TIMEOUT_SECONDS = 2.0
"""Once a read has taken this long, `get_value` stops waiting and returns the previous value."""


class RefreshingCache[T]:
    """Calls `read_value` on a thread, on demand and at most once per `refresh_interval_seconds`.

    Args:
        refresh_in_background: Return a value up to four intervals old while it is refreshed, so
            that callers under steady load never wait.
        is_blocking: If False, `read_value` only reads memory, and `get_value` calls it directly.

    Attributes:
        error_message: The error of the last read, or None. The previous value is still served.
    """

    def __init__(
        self,
        read_value: Callable[[], T],
        refresh_interval_seconds: float,
        *,
        refresh_in_background: bool = True,
        is_blocking: bool = True,
    ) -> None:
        self.error_message: str | None = None
        self._read_value = read_value
        self._refresh_interval_seconds = refresh_interval_seconds
        self._is_blocking = is_blocking
        self._max_age_seconds = refresh_interval_seconds * (4 if refresh_in_background else 1)
        self._value: T | None = None
        self._read_task: asyncio.Task[None] | None = None
        self._read_start_time = self._read_end_time = -math.inf

    async def get_value(self) -> T:
        """Return a recent value, or the last one while the backend is unavailable."""
        if self._value is None:
            return await self.refresh()
        now = time.monotonic()
        age_seconds = now - self._read_end_time
        if age_seconds > self._refresh_interval_seconds and not self._is_blocking:
            self._value, self._read_end_time = self._read_value(), now
        elif age_seconds > self._refresh_interval_seconds:
            read_task = self._ensure_read_task()
            timeout_seconds = self._read_start_time + READ_TIMEOUT_SECONDS - now
            if age_seconds > self._max_age_seconds and timeout_seconds > 0:
                with start_call_span("cache"):
                    await asyncio.wait([read_task], timeout=timeout_seconds)
        return self._value

    async def refresh(self) -> T:
        """Return a value whose read started after this call, or raise `ApiError`."""
        with start_call_span("cache"):
            if self._read_task:
                await asyncio.wait([self._read_task])
            await asyncio.shield(self._ensure_read_task())
        if self.error_message or self._value is None:
            raise ApiError(ErrorReason.UNAVAILABLE, str(self.error_message))
        return self._value

    def _ensure_read_task(self) -> asyncio.Task[None]:
        if self._read_task is None:
            self._read_start_time = time.monotonic()
            self._read_task = asyncio.create_task(self._update_value())
        return self._read_task

    async def _update_value(self) -> None:
        try:
            self._value, self.error_message = await asyncio.to_thread(self._read_value), None
        except UNAVAILABLE_ERRORS as error:
            self.error_message = str(error)
        finally:
            self._read_end_time, self._read_task = time.monotonic(), None

"""Concurrency and memory limits, so that one caller cannot starve the others or the pipeline."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import copy_context

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.operation import MEGABYTE, Operation
from crowdgauge.telemetry.tracing import start_span

MAX_STREAMS = 1000
MAX_STREAMS_PER_KEY = 500
MIN_BODY_BUDGET_BYTES = 32 * MEGABYTE
MAX_FULL_SIZE_BODIES = 4
MAX_READS = 12
MAX_READS_PER_KEY = 4
UPLOAD_TIMEOUT_FACTOR = 6
"""An upload must complete within this multiple of `client_timeout_seconds`."""


class StreamLimiter:
    """Limits the number of open streams, per key and in total."""

    def __init__(self) -> None:
        self._counts_by_key: Counter[str] = Counter()

    def count_streams(self) -> int:
        # The list is an atomic copy: metrics are scraped on another thread.
        return sum(list(self._counts_by_key.values()))

    @contextmanager
    def acquire_slot(self, key_id: str) -> Iterator[None]:
        if (
            self._counts_by_key[key_id] >= MAX_STREAMS_PER_KEY
            or self.count_streams() >= MAX_STREAMS
        ):
            message = (
                f"the limit is {MAX_STREAMS_PER_KEY} streams per key, {MAX_STREAMS} per server"
            )
            raise ApiError(ErrorReason.TOO_MANY, message)
        self._counts_by_key[key_id] += 1
        try:
            yield
        finally:
            self._counts_by_key[key_id] -= 1


class BodyBudget:
    """Limits the total size of request bodies in memory, from their first byte to the response.

    Operations share a budget only if they have the same `max_bytes`, so uploads cannot block edits.
    """

    def __init__(self) -> None:
        self._used_bytes: Counter[int] = Counter()

    @contextmanager
    def track_body(self, operation: Operation) -> Iterator[Callable[[int], None]]:
        """Yield a function that reserves bytes until the block exits, or raises `ApiError`."""
        max_bytes, reserved_bytes = operation.max_bytes, 0
        budget_bytes = max(MIN_BODY_BUDGET_BYTES, MAX_FULL_SIZE_BODIES * max_bytes)

        def reserve_bytes(size_bytes: int) -> None:
            nonlocal reserved_bytes
            if self._used_bytes[max_bytes] + size_bytes > budget_bytes:
                message = f"concurrent request bodies exceed {budget_bytes // MEGABYTE} MB in total"
                raise ApiError(ErrorReason.TOO_MANY, f"{message}; retry later")
            self._used_bytes[max_bytes] += size_bytes
            reserved_bytes += size_bytes

        try:
            yield reserve_bytes
        finally:
            self._used_bytes[max_bytes] -= reserved_bytes


class ReadLimiter:
    """Limits concurrent reads of gRPC messages, whose size is unknown until they are complete.

    A call that waits here buffers no more than its HTTP/2 flow-control window.
    """

    def __init__(self) -> None:
        self._global_semaphore = asyncio.Semaphore(MAX_READS)
        self._semaphores_by_key: defaultdict[tuple[str, bool], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(MAX_READS_PER_KEY)
        )

    @asynccontextmanager
    async def acquire_slot(self, key_id: str, operation: Operation) -> AsyncIterator[None]:
        async with self._semaphores_by_key[key_id, operation.is_upload], self._global_semaphore:
            yield


class BoundedExecutor:
    """A thread pool that rejects a call immediately once `max_pending_calls` are unfinished."""

    def __init__(self, thread_count: int, max_pending_calls: int) -> None:
        self._pool = ThreadPoolExecutor(thread_count, thread_name_prefix="api")
        self._free_slot_count = max_pending_calls

    async def run[T](self, function: Callable[[], T]) -> T:
        if not self._free_slot_count:
            raise ApiError(ErrorReason.TOO_MANY, "the server's call queue is full; retry later")
        submit_time = time.time()

        def run_function() -> T:
            with start_span("queue") as span:
                if span:
                    span.start_time = submit_time
            return function()

        self._free_slot_count -= 1
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._pool, copy_context().run, run_function)
        finally:
            self._free_slot_count += 1

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

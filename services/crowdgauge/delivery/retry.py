"""Retry of webhook and MQTT messages: failure kinds, backoff, and the dead-letter limits."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from crowdgauge.concurrency.backoff import generate_backoff_delays
from crowdgauge.errors import UserError

type FailureKind = Literal["unavailable", "rejected", "server_error"]


class SendError(UserError):
    """A failed delivery attempt. The message is one line and contains no secrets.

    Attributes:
        kind: `unavailable` is independent of the message. The other kinds may be caused by it.
        retry_after_seconds: The minimum delay that the receiver requested.
    """

    def __init__(self, kind: FailureKind, cause: str, retry_after_seconds: float = 0.0) -> None:
        super().__init__(cause)
        self.kind = kind
        self.retry_after_seconds = retry_after_seconds


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    """Backoff and attempt limits. An unavailable receiver is retried indefinitely.

    Attributes:
        initial_delay_seconds: The first delay, which doubles up to `max_delay_seconds`.
        max_rejections: A message becomes a dead letter after this many rejections.
        max_server_errors: The same limit for HTTP 500, which is more often independent of the
            message. The default is reached after about 30 minutes.
    """

    initial_delay_seconds: float = 0.5
    max_delay_seconds: float = 15.0
    max_rejections: int = 6
    max_server_errors: int = 160


def send_with_retry(
    attempt_send: Callable[[int], SendError | None],
    policy: RetryPolicy,
    wait_before_retry: Callable[[float], None],
) -> SendError | None:
    """Return None once an attempt succeeds, or the last error once a limit in `policy` is reached.

    Args:
        attempt_send: Makes the attempt with the given 1-based number, and returns its error.
        wait_before_retry: Sleeps for the given number of seconds.
    """
    failure_counts: Counter[FailureKind] = Counter()
    delays = generate_backoff_delays(
        policy.initial_delay_seconds, policy.max_delay_seconds, jitter_ratio=0.5
    )
    while error := attempt_send(failure_counts.total() + 1):
        failure_counts[error.kind] += 1
        if (
            failure_counts["rejected"] >= policy.max_rejections
            or failure_counts["server_error"] >= policy.max_server_errors
        ):
            return error
        wait_before_retry(max(error.retry_after_seconds, next(delays)))
    return None

"""Exponential backoff with jitter."""

import random
from collections.abc import Iterator


def generate_backoff_delays(
    initial_seconds: float, max_seconds: float, jitter_ratio: float = 0.0, multiplier: float = 2.0
) -> Iterator[float]:
    """Yield the delay in seconds before each retry, without end.

    Args:
        initial_seconds: The first delay. Each retry multiplies it by `multiplier`, up to
            `max_seconds`.
        jitter_ratio: Each delay is shortened by a random fraction of at most this ratio, so
            that clients which failed together do not retry together.
    """
    delay_seconds = initial_seconds
    while True:
        yield delay_seconds * random.uniform(1 - jitter_ratio, 1)
        delay_seconds = min(multiplier * delay_seconds, max_seconds)

"""The request rate limit of each API key."""

from collections import defaultdict

from pyrate_limiter import Duration, Rate, RateItem, StateBucket, TokenBucket

from crowdgauge.api.errors import ApiError, ErrorReason


class RateLimiter:
    """One in-memory token bucket per key, with a capacity of `requests_per_second`."""

    def __init__(self, requests_per_second: int) -> None:
        self._requests_per_second = requests_per_second
        self._buckets: defaultdict[str, StateBucket] = defaultdict(
            lambda: StateBucket([Rate(requests_per_second, Duration.SECOND)], TokenBucket())
        )

    def try_acquire(self, key_id: str) -> bool:
        """Consume one token, or return False if the key's bucket is empty."""
        bucket = self._buckets[key_id]
        return bool(bucket.put(RateItem(key_id, bucket.now())))  # type: ignore[no-untyped-call]

    def check_rate(self, key_id: str) -> None:
        """Consume one token, or raise `ApiError` if the key's bucket is empty."""
        if not self.try_acquire(key_id):
            message = f"the key exceeded its limit of {self._requests_per_second:,} requests/s"
            raise ApiError(ErrorReason.TOO_MANY, message)

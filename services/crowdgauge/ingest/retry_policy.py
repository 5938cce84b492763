"""The delays between attempts to connect to a camera."""

from crowdgauge.concurrency.backoff import generate_backoff_delays

_INITIAL_DELAY_SECONDS = 0.5
_MAX_DELAY_SECONDS = 8.0
_JITTER_RATIO = 0.3  # Keeps the cameras of one recorder from reconnecting at the same time.

# A camera that is still booting may reject a correct password, so the first retry is early.
# These allow at most three logins in any 30 minutes, below the lockout threshold of cameras.
_INITIAL_LOGIN_DELAY_SECONDS = 60.0
_MAX_LOGIN_DELAY_SECONDS = 15 * 60.0


class RetryPolicy:
    """Backs off over consecutive failures. Create a new one after a stable connection."""

    def __init__(self) -> None:
        self._failure_delays = generate_backoff_delays(
            _INITIAL_DELAY_SECONDS, _MAX_DELAY_SECONDS, _JITTER_RATIO
        )
        self._login_delays = generate_backoff_delays(
            _INITIAL_LOGIN_DELAY_SECONDS,
            _MAX_LOGIN_DELAY_SECONDS,
            multiplier=_MAX_LOGIN_DELAY_SECONDS / _INITIAL_LOGIN_DELAY_SECONDS,
        )

    def get_failure_delay(self) -> float:
        """Return the seconds to wait after a connection failure, and advance the backoff."""
        return next(self._failure_delays)

    def get_login_delay(self) -> float:
        """Return the seconds to wait after a rejected login, and advance the backoff."""
        return next(self._login_delays)

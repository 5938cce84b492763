"""Keeps the camera readers from blocking on a transport that is unavailable."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from crowdgauge.transport.base import Transport, TransportError
from crowdgauge.vision.frame import Frame

logger = logging.getLogger(__name__)


class CircuitBreaker:
    """Tracks whether the transport is available.

    While `error_message` is set, readers drop their frames, because a blocked call would stall
    their cameras. The report thread keeps calling, and its first success closes the circuit.

    Attributes:
        error_message: Why the last call failed, or None.
    """

    def __init__(self, transport: Transport[Frame]) -> None:
        self.error_message: str | None = None
        self._transport = transport

    @contextmanager
    def use_transport(self) -> Iterator[Transport[Frame]]:
        """Yield the transport. A `TransportError` is suppressed and sets `error_message`."""
        try:
            yield self._transport
        except TransportError as error:
            if self.error_message is None:
                logger.warning("Frames are being dropped: %s", error)
            self.error_message = str(error)
        else:
            if self.error_message is not None:
                logger.info("Frames are being published again")
            self.error_message = None

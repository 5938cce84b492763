"""State shared by all delivery workers: the configuration, the event log's head and the states."""

import time
from contextlib import suppress
from typing import Any

from crowdgauge.config import Camera, Site, Space
from crowdgauge.config.label_selector import select_by_labels
from crowdgauge.schemas.state_builder import CommittedState, StateBuilder
from crowdgauge.schemas.states import SiteState
from crowdgauge.store.configuration import Config, load_config
from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.store.events import EventFilter, read_log_head
from crowdgauge.store.spaces import read_history_watermark
from crowdgauge.transport.base import Transport, TransportError

WATERMARK_POLL_SECONDS = 1.0


class DeliveryContext:
    """One thread calls `refresh`, so that idle workers do not each poll the event log.

    Attributes:
        last_event_number: The number of the newest committed event.
        history_watermark: History before this Unix time is complete.
    """

    def __init__(self, database: Database, transport: Transport[Any]) -> None:
        self.database = database
        self.config = Config(-1, Site(), {})
        self.epoch = ""
        self.last_event_number = 0
        self.history_watermark = 0
        self._next_watermark_poll_time = 0.0
        self._transport = transport
        self._committed_state: CommittedState | None = None

    @property
    def site(self) -> Site:
        return self.config.site

    def refresh(self) -> None:
        with self.database.read() as connection:
            self.config = load_config(connection, self.database.cipher, self.config)
            head = read_log_head(connection)
        self.epoch, self.last_event_number = head.epoch, head.last_number
        if time.monotonic() >= self._next_watermark_poll_time:
            with self.database.read() as connection:
                self.history_watermark = read_history_watermark(connection)
            self._next_watermark_poll_time = time.monotonic() + WATERMARK_POLL_SECONDS

    def select_subjects(self, event_filter: EventFilter) -> tuple[list[Camera], list[Space]]:
        cameras = select_by_labels(self.site.cameras, event_filter.labels)
        spaces = select_by_labels(self.site.spaces, event_filter.labels)
        return (
            [camera for camera in cameras if event_filter.matches_subject(camera.id, None)],
            [space for space in spaces if event_filter.matches_subject(None, space.id)],
        )

    def read_states(self, event_filter: EventFilter) -> SiteState:
        """Read the matching states. While the database is unavailable, the last totals are used."""
        cameras, spaces = self.select_subjects(event_filter)
        with suppress(StoreUnavailableError), self.database.read() as connection:
            self._committed_state = CommittedState.read(connection, self.site)
        if self._committed_state is None:
            raise StoreUnavailableError("the database is unavailable")
        try:
            latest_states = self._transport.get_states(camera.id for camera in cameras)
            builder = StateBuilder(self._committed_state, latest_states)
        except TransportError as error:
            builder = StateBuilder(self._committed_state, {}, str(error))
        return SiteState(
            cameras=[builder.get_camera_state(camera) for camera in cameras],
            spaces=[builder.get_space_state(space) for space in spaces],
        )

"""Caches the data that most calls need, so that API traffic adds no database or Redis load."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from crowdgauge.api.errors import ApiError
from crowdgauge.api.event_buffer import EventBuffer
from crowdgauge.api.refreshing_cache import RefreshingCache
from crowdgauge.api.settings import Backend
from crowdgauge.schemas.state_builder import CommittedState, StateBuilder
from crowdgauge.store.configuration import Config, load_config
from crowdgauge.store.keys import ApiKey, read_keys_by_digest
from crowdgauge.transport.base import EncodedState

MIN_STREAM_INTERVAL_SECONDS = 0.1
"""The minimum time between two messages of a state stream."""

_STATE_REFRESH_SECONDS = 2 * MIN_STREAM_INTERVAL_SECONDS


class StateCache:
    """The keys, configuration, states and newest events. An outage leaves the last values."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._last_config: Config | None = None
        self._event_buffer = EventBuffer()
        self._state_builder: StateBuilder | None = None
        self._state_builder_inputs: tuple[object, ...] = ()
        self.keys = RefreshingCache(self._read_keys, 0.5)
        self.config = RefreshingCache(self.read_config, 0.5)
        self.events = RefreshingCache(self._read_events, MIN_STREAM_INTERVAL_SECONDS)
        self.dependency_errors = RefreshingCache(backend.check_readiness, 0.5)
        # Streams that read a backlog share a thread pool with these caches, and must not fill it.
        self.backlog_semaphore = asyncio.Semaphore(2)
        self._committed_state = RefreshingCache(self._read_committed_state, _STATE_REFRESH_SECONDS)
        self._latest_states = RefreshingCache(
            self._read_latest_states,
            MIN_STREAM_INTERVAL_SECONDS / 2,
            refresh_in_background=False,
            is_blocking=backend.transport.is_blocking,
        )

    def read_config(self) -> Config:
        """Read the current configuration from the database. Blocking."""
        database = self._backend.database
        with database.read() as connection:
            self._last_config = config = load_config(connection, database.cipher, self._last_config)
        return config

    async def get_state_builder(self, config: Config) -> StateBuilder:
        committed_state = await self._committed_state.get_value()
        latest_states: Mapping[str, EncodedState] = {}
        # The committed totals are served even if Redis has never been reachable.
        with suppress(ApiError):
            latest_states = await self._latest_states.get_value()
        inputs = (config.revision, id(committed_state), id(latest_states))
        builder = self._state_builder
        is_fresh = builder and 0 <= time.time() - builder.time < _STATE_REFRESH_SECONDS
        if builder is None or not is_fresh or inputs != self._state_builder_inputs:
            builder = StateBuilder(
                committed_state, latest_states, self._latest_states.error_message
            )
            self._state_builder, self._state_builder_inputs = builder, inputs
        return builder

    async def refresh_keys_and_config(self) -> None:
        """Give read-your-writes consistency after a change on this replica."""
        with suppress(ApiError):
            await self.keys.refresh()
            await self.config.refresh()

    def _get_last_config(self) -> Config:
        return self._last_config or self.read_config()

    def _read_keys(self) -> dict[str, ApiKey]:
        with self._backend.database.read() as connection:
            return read_keys_by_digest(connection)

    def _read_committed_state(self) -> CommittedState:
        site = self._get_last_config().site
        with self._backend.database.read() as connection:
            return CommittedState.read(connection, site)

    def _read_latest_states(self) -> dict[str, EncodedState]:
        cameras = self._get_last_config().site.cameras
        return self._backend.transport.get_states([camera.id for camera in cameras])

    def _read_events(self) -> EventBuffer:
        config = self._get_last_config()
        with self._backend.database.read() as connection:
            self._event_buffer = self._event_buffer.read_new_events(connection, config)
        return self._event_buffer

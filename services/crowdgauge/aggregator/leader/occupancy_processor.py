"""The occupancy state machine, which folds the cameras' committed events into spaces."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from crowdgauge.aggregator.batch import Batch
from crowdgauge.aggregator.leader.blind_intervals import (
    BlindInterval,
    FoldStep,
    find_blind_intervals,
    split_door_steps,
)
from crowdgauge.aggregator.leader.checkpoint import (
    SiteState,
    SpaceProcessorState,
    UnfoldedEvent,
    load_site_state,
)
from crowdgauge.aggregator.leader.floor_processor import FloorProcessor
from crowdgauge.aggregator.leader.sampled_space import CommittedResults, SampledSpace
from crowdgauge.aggregator.leader.watermarks import Watermark, get_online_times
from crowdgauge.aggregator.traces import PendingTraces
from crowdgauge.analytics.occupancy import Correction, SpaceCounter, SpaceReading
from crowdgauge.analytics.results import AlertChange, Crossing
from crowdgauge.analytics.space_sampler import SpaceSampler
from crowdgauge.analytics.zone_overlaps import ZoneCounts
from crowdgauge.config import Site, Space
from crowdgauge.serialization import serialize_state
from crowdgauge.store.alerts import AlertTransition
from crowdgauge.store.checkpoints import Checkpoint, Progress
from crowdgauge.store.events import Event, NewEvent
from crowdgauge.store.gaps import Gap
from crowdgauge.store.spaces import get_max_ages
from crowdgauge.store.summaries import CameraSummary, SiteSummary, SpaceState

LATE_FRAME_SECONDS = 10
"""Margin for a frame that was captured before its camera was last committed as offline."""


class OccupancyProcessor:
    """Turns committed events into the site's next batch. It does no I/O and reads no clock.

    Attributes:
        cursor: The number of the last event passed to `add_events`.
        floors: Its requests must be served before each `advance_spaces`.
        space_camera_ids: The cameras of all spaces.
    """

    def __init__(self, checkpoint: Checkpoint, site: Site) -> None:
        saved_state = load_site_state(checkpoint.state)
        self._summary = SiteSummary.from_dict(checkpoint.summary)
        self.cursor = self._summary.cursor
        self._checkpoint = checkpoint
        self._traces = PendingTraces()
        self.floors = FloorProcessor(site, saved_state.floors)
        self._pending_events: list[NewEvent | AlertTransition] = []
        self._build_counters(site, saved_state.spaces)
        for space in site.spaces:
            # Reopens the alerts that were cleared while the space was not in the configuration.
            self._add_alerts(space, self._counters[space.id].open_alerts, {}, is_reopened=True)

    def reconfigure(self, site: Site) -> None:
        if site is not self._site:
            self.floors.reconfigure(site)
            self._build_counters(site, self._get_space_states())

    def _get_space_states(self) -> dict[str, SpaceProcessorState]:
        overlaps = {key: space.overlap_state for key, space in self._sampled_spaces.items()}
        return {
            space_id: SpaceProcessorState(
                counter.get_state(), self._unfolded_events[space_id], overlaps.get(space_id)
            )
            for space_id, counter in self._counters.items()
        }

    def _build_counters(self, site: Site, saved_spaces: Mapping[str, SpaceProcessorState]) -> None:
        self._site, self._members = site, site.resolve_space_members()
        self.space_camera_ids = {
            camera_id for members in self._members.values() for camera_id in members.camera_ids
        }
        states = {space_id: saved.counter for space_id, saved in saved_spaces.items()}
        max_ages = get_max_ages(site)
        self._counters = {
            # Doors commit every crossing and gap. The rest is sampled, and a sample expires.
            space.id: SpaceCounter(
                space,
                site.alerts,
                site.timezone,
                states.get(space.id),
                max_step_seconds=math.inf if space.doors else max_ages[space.id],
                camera_ids=self._members[space.id].camera_ids,
            )
            for space in site.spaces
        }
        cameras = {camera.id: camera for camera in site.cameras}
        self._unfolded_events: dict[str, list[UnfoldedEvent]] = {}
        self._sampled_spaces: dict[str, SampledSpace] = {}
        for space in site.spaces:
            saved = saved_spaces.get(space.id)
            self._unfolded_events[space.id] = saved.unfolded_events if saved and space.doors else []
            if not space.doors:
                sampler = SpaceSampler(space, self._members[space.id], cameras, self.floors.fusers)
                self._sampled_spaces[space.id] = SampledSpace(
                    sampler, saved.overlap if saved else None
                )
        self._space_ids_by_door: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for space in site.spaces:
            for door in space.doors:
                self._space_ids_by_door[door.camera, door.line].append(space.id)

    def add_events(self, events: Iterable[Event]) -> None:
        """Queue crossings and corrections. `events` must be ordered by number."""
        for event in events:
            if event.space_id in self._unfolded_events:
                if correction := _parse_correction(event):
                    self._unfolded_events[event.space_id].append(correction)
            elif event.type == "line.crossed" and event.camera_id:
                door = (event.camera_id, event.data["line"])
                for space_id in self._space_ids_by_door.get(door, ()):
                    crossing = UnfoldedEvent(event.time, *door, event.data["direction"])
                    self._unfolded_events[space_id].append(crossing)

    def get_folded_time(self, space_id: str, default: float) -> float:
        """Return the time up to which a space is folded, or `default` for a new space."""
        time = self._summary.spaces.get(space_id, SpaceState()).time
        return default if time is None else time

    def advance_spaces(
        self,
        camera_progress: Mapping[str, Progress],
        watermarks: Mapping[str, Watermark],
        gaps: Iterable[Gap],
        now: float,
    ) -> Batch | None:
        """Fold each space up to its lowest watermark. Return None if nothing has changed.

        Args:
            camera_progress: By camera id. It must be read before the events and `gaps`, so that
                those are complete up to each checkpoint's time.
            watermarks: By camera id, for every camera of the site.
            gaps: The gaps of the spaces' cameras that end at or after a space's folded time.
        """
        previous_alerts = {
            space_id: counter.open_alerts for space_id, counter in self._counters.items()
        }
        intervals = find_blind_intervals(camera_progress, watermarks, gaps)
        summary = SiteSummary(
            self.cursor,
            self._fold_spaces(camera_progress, watermarks, intervals, now),
            self._get_history_watermark(watermarks, now),
            self.floors.create_summaries(),
        )
        if (summary_fields := summary.to_dict()) == self._checkpoint.summary:
            return None
        self._summary = summary
        rollups = [
            rollup for counter in self._counters.values() for rollup in counter.drain_rollups()
        ]
        self._checkpoint = replace(
            self._checkpoint,
            version=self._checkpoint.version + 1,
            time=now,
            summary=summary_fields,
            state=serialize_state(SiteState(self._get_space_states(), self.floors.get_states())),
        )
        events, self._pending_events = self._pending_events, []
        peaks = [
            AlertTransition(alert, self._site.alerts, space_id=space_id)
            for space_id, counter in self._counters.items()
            for alert in counter.open_alerts
            if alert not in previous_alerts[space_id]
        ]
        traces = self._traces.drain_traces()
        return Batch(self._checkpoint, events, rollups, traces=traces, peaks=peaks)

    def _get_history_watermark(self, watermarks: Mapping[str, Watermark], now: float) -> int:
        """Return the end of the last minute that is complete for every camera and space.

        It is a whole minute, so that an idle site commits it only once a minute.
        """
        time = min([now, *(watermark.time for watermark in watermarks.values())])
        previous_watermark = self._summary.history_watermark
        return previous_watermark if math.isinf(time) else int(time - LATE_FRAME_SECONDS) // 60 * 60

    def _fold_spaces(
        self,
        camera_progress: Mapping[str, Progress],
        watermarks: Mapping[str, Watermark],
        intervals: Mapping[str, Sequence[BlindInterval]],
        now: float,
    ) -> dict[str, SpaceState]:
        """Fold the spaces with doors first, since others may contain them."""
        states = {
            space.id: self._fold_doors(space, camera_progress, watermarks, intervals, now)
            for space in self._site.spaces
            if space.doors
        }
        online_times = get_online_times(camera_progress, watermarks)
        summaries = _parse_summaries(self.space_camera_ids & online_times.keys(), camera_progress)
        zone_counts = {
            camera_id: ZoneCounts(summary.zone_counts, summary.zone_overlaps)
            for camera_id, summary in summaries.items()
        }
        results = CommittedResults(
            online_times, zone_counts, intervals, self.floors.get_people(), states
        )
        for space in self._site.spaces:
            if sampled_space := self._sampled_spaces.get(space.id):
                since = self._summary.spaces.get(space.id, SpaceState()).time
                states[space.id], alert_changes = sampled_space.fold_results(
                    self._counters[space.id], results, since, now
                )
                self._add_alerts(space, alert_changes, camera_progress)
        return states

    def _fold_doors(
        self,
        space: Space,
        camera_progress: Mapping[str, Progress],
        watermarks: Mapping[str, Watermark],
        intervals: Mapping[str, Sequence[BlindInterval]],
        now: float,
    ) -> SpaceState:
        # A blind door may still commit crossings, so every door is awaited.
        camera_ids = self._members[space.id].camera_ids
        until = min([now, *(watermarks[camera_id].time for camera_id in camera_ids)])
        since = self.get_folded_time(space.id, now if math.isinf(until) else until)
        blind_intervals = [
            interval for camera_id in camera_ids for interval in intervals[camera_id]
        ]
        for step in split_door_steps(blind_intervals, since, max(since, until)):
            reading = self._advance_counter(space, step)
            self._add_adjustment_events(space, reading)
            self._add_alerts(space, reading.alerts, camera_progress)
        return SpaceState(
            reading.time,
            reading.occupancy,
            reading.blind_cameras,
            reading.blind_seconds,
            reading.unmatched_exits,
        )

    def _advance_counter(self, space: Space, step: FoldStep) -> SpaceReading:
        until = step.end
        due_events = [event for event in self._unfolded_events[space.id] if event.time <= until]
        self._unfolded_events[space.id] = [
            event for event in self._unfolded_events[space.id] if event.time > until
        ]
        return self._counters[space.id].advance(
            until,
            [
                (event.camera_id, Crossing(event.time, event.line_id, event.direction, 0))
                for event in due_events
                if event.line_id
            ],
            [
                Correction(event.time, event.occupancy, event.difference, event.actor, event.reason)
                for event in due_events
                if not event.line_id
            ],
            blind_cameras=step.blind_cameras,
            is_sparse=step.is_sparse,
        )

    def _add_adjustment_events(self, space: Space, reading: SpaceReading) -> None:
        for adjustment in reading.adjustments:
            data: dict[str, Any] = {"occupancy_before": adjustment.before}
            event = NewEvent("space.reset", adjustment.time, data, None, space.id, space.labels)
            if (correction := adjustment.correction) is None:
                self._pending_events.append(event)
            elif correction.actor is not None:
                data = data | {
                    "occupancy": adjustment.after,
                    "difference": correction.difference,
                    "by": correction.actor,
                    "reason": correction.reason,
                }
                self._pending_events.append(replace(event, type="space.corrected", data=data))

    def _add_alerts(
        self,
        space: Space,
        changes: Iterable[AlertChange],
        camera_progress: Mapping[str, Progress],
        is_reopened: bool = False,
    ) -> None:
        # A reopened alert's ratio may be of an earlier capacity.
        capacity = None if is_reopened else space.capacity
        for change in changes:
            origin = self._traces.create_alert_origin(
                change, _join_model_versions(self._members[space.id].camera_ids, camera_progress)
            )
            transition = AlertTransition(
                change, self._site.alerts, None, space.id, space.labels, origin, capacity
            )
            self._pending_events.append(transition)


def _parse_correction(event: Event) -> UnfoldedEvent | None:
    """Return the correction that `event` requests, or None if it only records an applied one."""
    data = event.data
    if event.type == "space.correction_requested":
        return UnfoldedEvent(
            event.time,
            occupancy=data["occupancy"],
            difference=data["difference"],
            actor=data["by"],
            reason=data["reason"],
        )
    # An earlier release stored `space.corrected` as the request, without `occupancy_before`.
    is_applied = "occupancy_before" in data
    return None if is_applied else UnfoldedEvent(event.time, occupancy=data["occupancy"])


def _parse_summaries(
    camera_ids: Set[str], camera_progress: Mapping[str, Progress]
) -> dict[str, CameraSummary]:
    return {
        camera_id: CameraSummary.from_dict(camera_progress[camera_id].summary)
        for camera_id in camera_ids & camera_progress.keys()
    }


def _join_model_versions(
    camera_ids: Set[str], camera_progress: Mapping[str, Progress]
) -> str | None:
    summaries = _parse_summaries(camera_ids, camera_progress).values()
    versions = {summary.model_version for summary in summaries if summary.model_version}
    return ",".join(sorted(versions)) or None

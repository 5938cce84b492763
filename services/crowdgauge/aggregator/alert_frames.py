"""Adds the frames behind a space's alert to its trace.

The leader fires such an alert seconds after the frames were counted, perhaps on other replicas.
So each camera's owner retains the spans of its latest relevant frames, and follows the event log.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import getrandbits

from crowdgauge.analytics.results import Counts
from crowdgauge.config import Site
from crowdgauge.config.space_members import SpaceMembers
from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.store.events import Event, EventFilter, read_events, read_log_head
from crowdgauge.telemetry.tracing import Exporter, Span, Trace, derive_alert_span_id

RETAINED_FRAME_COUNT = 32
"""For each camera: frames with a crossing, and as many in which a count changed."""
EXPORTED_FRAME_COUNT = 3
"""For each camera: the last frames before the rule was met, and as many before it fired."""

_PAGE_SIZE = 100
_FIRED_ALERTS = EventFilter(types=("alert.fired",))


@dataclass(frozen=True, slots=True)
class TracedFrame:
    """One counted frame. `spans` gains `root` when that ends. Times are Unix seconds.

    Attributes:
        line_ids: The lines that were crossed.
        zone_ids: The zones whose count changed.
        read_time: When the owner read it from the stream.
    """

    root: Span
    spans: list[Span]
    time: float
    line_ids: frozenset[str]
    zone_ids: frozenset[str]
    received_time: float
    decode_seconds: float
    read_time: float


class FrameHistory:
    """One camera's latest frames that can have changed a space. One thread writes, any reads."""

    def __init__(self) -> None:
        self._crossing_frames: deque[TracedFrame] = deque(maxlen=RETAINED_FRAME_COUNT)
        self._changed_frames: deque[TracedFrame] = deque(maxlen=RETAINED_FRAME_COUNT)
        self._previous_counts: Counts | None = None

    def record_frame(
        self, root: Span, counts: Counts | None, received_time: float, decode_seconds: float
    ) -> None:
        previous, self._previous_counts = self._previous_counts, counts
        if counts is None or counts is previous:
            return
        previous_zones = previous.zones if previous else {}
        zone_ids = [
            zone_id
            for zone_id, zone in counts.zones.items()
            if zone_id not in previous_zones or previous_zones[zone_id].count != zone.count
        ]
        has_changed = bool(zone_ids) or previous is None or previous.count != counts.count
        if not (has_changed or counts.crossings):
            return
        frame = TracedFrame(
            root,
            root.trace.ended_spans,
            counts.time,
            frozenset(crossing.line for crossing in counts.crossings),
            frozenset(zone_ids),
            received_time,
            decode_seconds,
            root.start_time,
        )
        if counts.crossings:
            self._crossing_frames.append(frame)
        if has_changed:
            self._changed_frames.append(frame)

    def find_frames(self, camera_id: str, members: SpaceMembers) -> list[TracedFrame]:
        """Return the frames that changed one of `members`, oldest first."""
        doors = (door for space in members.door_spaces for door in space.doors)
        line_ids = {door.line for door in doors if door.camera == camera_id}
        zone_ids = {zone.zone for zone in members.zones if zone.camera == camera_id}
        frames = [frame for frame in self._crossing_frames.copy() if frame.line_ids & line_ids]
        frames += [
            frame
            for frame in self._changed_frames.copy()
            if frame.zone_ids & zone_ids or members.floor_spaces
        ]
        return sorted({frame.time: frame for frame in frames}.values(), key=lambda item: item.time)


class AlertFrameExporter:
    """Exports this replica's frames for each space alert that is committed while it runs."""

    def __init__(self, database: Database, exporter: Exporter) -> None:
        self._database = database
        self._exporter = exporter
        self._cursor: int | None = None

    def export_new_alerts(self, site: Site, histories: Mapping[str, FrameHistory]) -> None:
        """`histories` is by camera id."""
        if not any(rule.space for rule in site.alerts):
            self._cursor = None
            return
        events: list[Event] = []
        with suppress(StoreUnavailableError), self._database.read() as connection:
            last_number = read_log_head(connection).last_number
            # A new rule may have fired since the configuration was last read.
            cursor = max(0, last_number - _PAGE_SIZE) if self._cursor is None else self._cursor
            if cursor < last_number:
                events = read_events(
                    connection, cursor, _PAGE_SIZE, _FIRED_ALERTS, max_number=last_number
                )
            self._cursor = events[-1].number if len(events) == _PAGE_SIZE else last_number
        if events := [event for event in events if event.space_id and event.data.get("trace_id")]:
            members_by_space = site.resolve_space_members()
            for event in events:
                if members := members_by_space.get(str(event.space_id)):
                    for camera_id in members.camera_ids & histories.keys():
                        self._export_frames(
                            event, histories[camera_id].find_frames(camera_id, members)
                        )

    def _export_frames(self, event: Event, frames: Sequence[TracedFrame]) -> None:
        trace = Trace(int(event.data["trace_id"], 16), self._exporter, False, has_alert=True)
        selected_frames = {
            frame.time: frame
            for end_time in (event.data["met_at"], event.data["fired_at"])
            for frame in [item for item in frames if item.time <= end_time][-EXPORTED_FRAME_COUNT:]
        }
        for frame in selected_frames.values():
            _export_copy(frame, trace, derive_alert_span_id(event.data["alert"]))


def _export_copy(frame: TracedFrame, trace: Trace, parent_id: int) -> None:
    """Export the frame's spans with new ids, since it may be in other traces too."""
    new_ids: dict[int | None, int] = {span.id: getrandbits(64) or 1 for span in frame.spans}
    copies = [
        replace(
            span, trace=trace, id=new_ids[span.id], parent_id=new_ids.get(span.parent_id, parent_id)
        )
        for span in frame.spans
    ]
    for root in (span for span in copies if span.parent_id == parent_id):
        root.start_time = frame.received_time - frame.decode_seconds
        root.attributes = root.attributes | {
            "frame_at": frame.time,
            "lines": ",".join(sorted(frame.line_ids)) or None,
            "zones": ",".join(sorted(frame.zone_ids)) or None,
            "frame_trace_id": frame.root.trace.hex_id if frame.root.trace.is_exported else None,
        }
        root.record_child("decode", root.start_time, frame.received_time)
        root.record_child("queue", frame.received_time, frame.read_time)
    trace.export_spans(copies)

"""Blurred snapshots of alerts, in the media storage."""

import hashlib
from typing import Literal

import msgspec

from crowdgauge.store.media import MediaStorage

SnapshotMoment = Literal["fired", "peak"]


class AlertSnapshot(msgspec.Struct, frozen=True):
    """One camera's frame at a moment of an alert. `time` is the frame's capture time."""

    moment: SnapshotMoment
    camera_id: str
    time: float
    expires_at: float
    jpeg: bytes


def write_snapshot(media: MediaStorage, alert_id: str, snapshot: AlertSnapshot) -> None:
    """Store `snapshot`. A peak replaces the previous one, but the first of a firing is kept."""
    collection = _get_collection(alert_id)
    camera_digest = hashlib.sha256(snapshot.camera_id.encode()).hexdigest()[:16]
    name = f"{snapshot.moment}-{camera_digest}"
    if snapshot.moment == "peak" or name not in media.list_objects(collection):
        media.write_object(collection, name, msgspec.msgpack.encode(snapshot), snapshot.expires_at)


def read_snapshots(media: MediaStorage, alert_id: str) -> list[AlertSnapshot]:
    """Return the unexpired snapshots, ordered by camera id and then by moment."""
    collection = _get_collection(alert_id)
    contents = (media.read_object(collection, name) for name in media.list_objects(collection))
    snapshots = [msgspec.msgpack.decode(data, type=AlertSnapshot) for data in contents if data]
    return sorted(snapshots, key=lambda snapshot: (snapshot.camera_id, snapshot.moment))


def _get_collection(alert_id: str) -> str:
    return f"alert-{alert_id}"

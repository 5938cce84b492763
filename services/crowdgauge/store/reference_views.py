"""Each camera's reference view, which is the `reader` role's checkpoint."""

from sqlalchemy import Connection, update

from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.recordings import mark_view_changed
from crowdgauge.store.summaries import ReaderSummary
from crowdgauge.store.tables import checkpoints


def is_camera_moved(connection: Connection, camera_id: str) -> bool:
    progress = read_progress(connection, "reader", [camera_id]).get(camera_id)
    return progress is not None and ReaderSummary.from_dict(progress.summary).is_moved


def reset_reference_view(connection: Connection, camera_id: str) -> None:
    """Empty the checkpoint and increment its version, which rejects the reader's next commit."""
    if is_camera_moved(connection, camera_id):
        mark_view_changed(connection, camera_id)
    connection.execute(
        update(checkpoints)
        .where(checkpoints.c.role == "reader", checkpoints.c.name == camera_id)
        .values(version=checkpoints.c.version + 1, time=None, summary={}, state=None)
    )

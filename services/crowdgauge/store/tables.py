"""The tables. Times are Unix seconds. The revisions in `migrations/` must produce this schema."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

metadata = MetaData()

# One row. Locking it last in a transaction makes events visible in the order of their numbers.
event_counter = Table(
    "event_counter",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("epoch", Text, nullable=False),
    Column("last_number", BigInteger, nullable=False),
    Column("expired_number", BigInteger, nullable=False),
)

# One row: when any aggregator last wrote a heartbeat. It is null before the first.
site_heartbeat = Table(
    "site_heartbeat",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("time", Double),
)

# One row. Locking it first in a transaction serializes configuration changes.
config_counter = Table(
    "config_counter",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
)

config = Table(
    "config",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("body", JSON, nullable=False),
    Column("sealed", Text),
    Column("origin", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("is_adopted", Boolean, nullable=False, server_default=false()),
)

# The camera id of every source that `run` has been given as an argument. Rows are never deleted.
source_bindings = Table(
    "source_bindings",
    metadata,
    Column("camera_id", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("sealed", Text),
    Column("is_active", Boolean, nullable=False),
)

replicas = Table(
    "replicas",
    metadata,
    Column("role", Text, primary_key=True),
    Column("holder", Text, primary_key=True),
    Column("expires_at", Double, nullable=False),
)

# A row outlives its lease, so that a name's fencing token never decreases.
leases = Table(
    "leases",
    metadata,
    Column("role", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("fence", BigInteger, nullable=False),
    Column("expires_at", Double, nullable=False),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("role", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("fence", BigInteger, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("time", Double),
    Column("summary", JSON, nullable=False),
    Column("state", LargeBinary),
)

# Nearly all events are crossings. SQLite uses the partial index only for this exact SQL text.
IS_NOT_CROSSING = text("type != 'line.crossed'")

events = Table(
    "events",
    metadata,
    Column(
        "number",
        BigInteger().with_variant(Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("id", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("camera_id", Text),
    Column("space_id", Text),
    Column("labels", JSON, nullable=False),
    Column("data", JSON, nullable=False),
    Column("committed_at", Double, nullable=False),
    Index("events_by_camera", "camera_id", "number"),
    Index("events_by_time", "time"),
    Index("rare_events", "number", sqlite_where=IS_NOT_CROSSING, postgresql_where=IS_NOT_CROSSING),
)

rollups = Table(
    "rollups",
    metadata,
    Column("interval", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("camera_id", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("observed_seconds", Double, nullable=False),
    Column("person_seconds", Double, nullable=False),
    Column("peak", Integer, nullable=False),
    Column("crossings_in", Integer, nullable=False),
    Column("crossings_out", Integer, nullable=False),
    # Null except in the rows of zones, so that they take no space in the others.
    *(
        Column(f"{measure}_{statistic}", Double)
        for measure in ("density", "wait", "dwell")
        for statistic in ("sum", "weight", "max")
    ),
    Index("rollups_by_time", "interval", "start"),
    sqlite_with_rowid=False,
)

# The last names of the series that have left the configuration. Some may have returned to it.
removed_series = Table(
    "removed_series",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("camera_id", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("has_doors", Boolean, nullable=False),
    Column("name", Text, nullable=False),
    Column("camera_name", Text, nullable=False),
    Column("removed_at", Double, nullable=False),
)

gaps = Table(
    "gaps",
    metadata,
    Column("camera_id", Text, primary_key=True),
    Column("start", Double, primary_key=True),
    Column("end", Double, nullable=False),
    Column("cause", Text, nullable=False),
    Column("lost_frames", Integer, nullable=False),
    Index("gaps_by_time", "end"),
)

heatmaps = Table(
    "heatmaps",
    metadata,
    Column("camera_id", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("grid", LargeBinary, nullable=False),
    Index("heatmaps_by_time", "start"),
)

# Each camera's people in floor coordinates, for the leader to fuse. Rows expire within minutes.
floor_samples = Table(
    "floor_samples",
    metadata,
    Column("time", Double, primary_key=True),
    Column("camera_id", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

floor_plans = Table(
    "floor_plans",
    metadata,
    Column("floor_id", Text, primary_key=True),
    Column("left_m", Double, nullable=False),
    Column("bottom_m", Double, nullable=False),
    Column("width_m", Double, nullable=False),
    Column("height_m", Double, nullable=False),
    Column("uploaded_at", Double, nullable=False),
    Column("image", LargeBinary, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("rule_id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("camera_id", Text),
    Column("space_id", Text),
    Column("zone_id", Text),
    Column("line_id", Text),
    Column("labels", JSON, nullable=False),
    Column("value", Double),
    Column("detail", Text, nullable=False),
    Column("met_at", Double, nullable=False),
    Column("fired_at", Double, nullable=False),
    Column("cleared_at", Double),
    Column("acknowledged_at", Double),
    Column("acknowledged_by", Text),
    Column("trace_id", Text),
    Column("model_version", Text),
    Column("received_at", Double),
    Column("committed_at", Double),
    Column("threshold", Double),
    Column("comparison", Text, nullable=False, server_default="above"),
    Column("peak", Double),
    Column("peak_at", Double),
    Column("note", Text, nullable=False, server_default=""),
    Index("alerts_by_acknowledgement", "severity", "acknowledged_at", "fired_at"),
    Index("alerts_by_time", "fired_at", "id"),
    Index("alerts_by_clearing", "cleared_at"),
)

# Validation recordings. Their images are in the media storage.
recordings = Table(
    "recordings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("camera_id", Text, nullable=False),
    Column("camera", JSON, nullable=False),
    Column("started_by", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("ends_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("is_closed", Boolean, nullable=False),
    Column("stop_cause", Text),
    Column("model_version", Text),
    Column("is_view_changed", Boolean, nullable=False),
    Column("viewed_at", JSON, nullable=False),
    Column("tally_revision", Integer, nullable=False),
    Column("tally", JSON(none_as_null=True)),
    Column("report", JSON(none_as_null=True)),
    Column("improvement", JSON(none_as_null=True)),
    Index("recordings_by_end", "ends_at"),
)

recording_segments = Table(
    "recording_segments",
    metadata,
    Column("recording_id", Text, primary_key=True),
    Column("start_ms", BigInteger, primary_key=True),
    Column("end_ms", BigInteger, primary_key=True),
    Column("size_bytes", Integer, nullable=False),
    Column("frames", JSON, nullable=False),
)

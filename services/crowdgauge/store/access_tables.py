"""The tables of API keys, the audit log and push delivery. Times are Unix seconds."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from crowdgauge.store.tables import metadata

_SERIAL_TYPE = BigInteger().with_variant(Integer, "sqlite")

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("cameras", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
    Column("spaces", JSON, nullable=False, server_default="[]"),
    Column("expires_at", Double),
)

audit = Table(
    "audit",
    metadata,
    Column("number", _SERIAL_TYPE, primary_key=True),
    Column("time", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("operation", Text, nullable=False),
    Column("request", JSON, nullable=False),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("body", JSON, nullable=False),
    Column("sealed_url", Text, nullable=False),
    Column("sealed_secret", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("sealed_headers", Text),
    Column("origin", Text, nullable=False, server_default="api"),
)

# The cursors of each webhook and of the MQTT broker, in the event log and the minute rollups.
receivers = Table(
    "receivers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("event_number", BigInteger, nullable=False),
    Column("next_minute", BigInteger, nullable=False),
    Column("delivered_at", Double),
    Column("fault", Text),
)

# A dead letter stores the whole message body, so it outlives its event in the log.
dead_letters = Table(
    "parked",
    metadata,
    Column("number", _SERIAL_TYPE, primary_key=True),
    Column("receiver_id", Text, nullable=False),
    Column("message_id", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("cause", Text, nullable=False),
    Column("parked_at", Double, nullable=False),
    Column("resend", Boolean, nullable=False),
    Index("parked_by_message", "receiver_id", "message_id", unique=True),
    Index("parked_by_resend", "receiver_id", "resend", "number"),
)

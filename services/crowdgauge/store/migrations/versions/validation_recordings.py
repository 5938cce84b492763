"""Add validation recordings, with their tallies and reports."""

import sqlalchemy as sa
from alembic import op

revision = "validation_recordings"
down_revision = "zone_history"


def upgrade() -> None:
    op.create_table(
        "recordings",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("camera_id", sa.Text(), nullable=False),
        sa.Column("camera", sa.JSON(), nullable=False),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ends_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("is_closed", sa.Boolean(), nullable=False),
        sa.Column("stop_cause", sa.Text(), nullable=True),
        sa.Column("model_version", sa.Text(), nullable=True),
        sa.Column("is_view_changed", sa.Boolean(), nullable=False),
        sa.Column("viewed_at", sa.JSON(), nullable=False),
        sa.Column("tally_revision", sa.Integer(), nullable=False),
        sa.Column("tally", sa.JSON(), nullable=True),
        sa.Column("report", sa.JSON(), nullable=True),
        sa.Column("improvement", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("recordings_by_end", "recordings", ["ends_at"])
    op.create_table(
        "recording_segments",
        sa.Column("recording_id", sa.Text(), nullable=False),
        sa.Column("start_ms", sa.BigInteger(), nullable=False),
        sa.Column("end_ms", sa.BigInteger(), nullable=False),
        sa.Column("size_bytes", sa.Integer(), nullable=False),
        sa.Column("frames", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("recording_id", "start_ms", "end_ms"),
    )

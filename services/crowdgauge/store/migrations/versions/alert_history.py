"""Store each alert's threshold, peak and note. Earlier alerts have no threshold or peak."""

import sqlalchemy as sa
from alembic import op

revision = "alert_history"
down_revision = "validation_recordings"


def upgrade() -> None:
    for column in (
        sa.Column("threshold", sa.Double()),
        sa.Column("comparison", sa.Text(), nullable=False, server_default="above"),
        sa.Column("peak", sa.Double()),
        sa.Column("peak_at", sa.Double()),
        sa.Column("note", sa.Text(), nullable=False, server_default=""),
    ):
        op.add_column("alerts", column)
    op.create_index(
        "alerts_by_acknowledgement", "alerts", ["severity", "acknowledged_at", "fired_at"]
    )

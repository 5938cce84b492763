"""Add density, wait and dwell to history, and keep the series that have left the configuration."""

import sqlalchemy as sa
from alembic import op

revision = "zone_history"
down_revision = "floors"


def upgrade() -> None:
    for measure in ("density", "wait", "dwell"):
        for statistic in ("sum", "weight", "max"):
            op.add_column("rollups", sa.Column(f"{measure}_{statistic}", sa.Double()))
    op.create_table(
        "removed_series",
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("camera_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("has_doors", sa.Boolean(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("camera_name", sa.Text(), nullable=False),
        sa.Column("removed_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("subject", "camera_id", "id"),
    )
    # The previous schema keeps no names. Readers skip the series that are still configured.
    op.execute(
        "INSERT INTO removed_series"
        " SELECT subject, camera_id, id, false, id, camera_id, max(start) FROM rollups"
        " WHERE \"interval\" = 'day' GROUP BY subject, camera_id, id"
    )

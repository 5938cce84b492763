"""Store the cameras' recent floor samples, and floor plans."""

import sqlalchemy as sa
from alembic import op

revision = "floors"
down_revision = "key_limits"


def upgrade() -> None:
    op.create_table(
        "floor_samples",
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("camera_id", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("time", "camera_id"),
    )
    op.create_table(
        "floor_plans",
        sa.Column("floor_id", sa.Text(), nullable=False),
        sa.Column("left_m", sa.Double(), nullable=False),
        sa.Column("bottom_m", sa.Double(), nullable=False),
        sa.Column("width_m", sa.Double(), nullable=False),
        sa.Column("height_m", sa.Double(), nullable=False),
        sa.Column("uploaded_at", sa.Double(), nullable=False),
        sa.Column("image", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("floor_id"),
    )

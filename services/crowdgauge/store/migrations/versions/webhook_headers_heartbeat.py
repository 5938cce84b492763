"""Add each webhook's headers and origin, and the site's heartbeat."""

import sqlalchemy as sa
from alembic import op

revision = "webhook_headers_heartbeat"
down_revision = "alert_history"


def upgrade() -> None:
    op.add_column("webhooks", sa.Column("sealed_headers", sa.Text(), nullable=True))
    op.add_column("webhooks", sa.Column("origin", sa.Text(), nullable=False, server_default="api"))
    site_heartbeat = op.create_table(
        "site_heartbeat",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.bulk_insert(site_heartbeat, [{"id": 1}])

"""Let a key expire, and be limited to spaces."""

import sqlalchemy as sa
from alembic import op

revision = "key_limits"
down_revision = "source_bindings"


def upgrade() -> None:
    op.add_column("keys", sa.Column("spaces", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("keys", sa.Column("expires_at", sa.Double(), nullable=True))

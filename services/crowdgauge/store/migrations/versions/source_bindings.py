"""Bind command-line sources to camera ids, and mark API resources that a site file has adopted."""

import re
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "source_bindings"
down_revision = "initial"


def upgrade() -> None:
    op.add_column(
        "config", sa.Column("is_adopted", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    bindings = op.create_table(
        "source_bindings",
        sa.Column("camera_id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=True),
        sa.Column("is_active", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("camera_id"),
    )
    query = sa.text("SELECT id, body, sealed FROM config WHERE kind = 'camera' AND origin = 'file'")
    cameras = op.get_bind().execute(query.columns(body=sa.JSON())).all()
    rows = [
        {"camera_id": camera_id, "source": body["source"], "sealed": sealed, "is_active": True}
        for camera_id, body, sealed in cameras
        if _is_command_line_camera(body)
    ]
    op.bulk_insert(bindings, rows)


def _is_command_line_camera(body: dict[str, Any]) -> bool:
    """The previous schema has no marker, so test for default settings and a generated id."""
    source = body["source"]
    defaults = {"fps": 10, "transport": "tcp", "view": "angled"}
    settings = {key: value for key, value in body.items() if value}
    if settings != {"id": body["id"], "source": source, **defaults}:
        return False
    if host := re.match(r"\w+://(?:[^@/]*@)?(\[[^]]*\]|[\w.-]+)", source):
        name = host[1]
    else:
        name = Path(source).stem
    base_id = re.sub(r"[^\w.]+", "-", name)[:56].strip("-.") or "camera"
    return bool(re.fullmatch(rf"{re.escape(base_id)}(-\d+)?", body["id"]))

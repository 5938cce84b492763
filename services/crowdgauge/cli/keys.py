"""`crowdgauge keys`: creates, lists and revokes API keys."""

import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

import typer

from crowdgauge.app.options import DatabaseUrl, DataDir
from crowdgauge.cli.flags import expand_options

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

KeyId = Annotated[str, typer.Argument(metavar="ID", help="The key's id, such as its owner's name.")]


@app.command("create")
@expand_options
def create_key(
    key_id: KeyId,
    role: Annotated[
        Literal["viewer", "operator", "admin"], typer.Option(help="The key's permissions.")
    ] = "viewer",
    camera: Annotated[
        list[str] | None, typer.Option(help="Limit the key to this camera; repeat for more.")
    ] = None,
    space: Annotated[
        list[str] | None, typer.Option(help="Limit the key to this space; repeat for more.")
    ] = None,
    expires_in_days: Annotated[
        int | None, typer.Option(help="The key's lifetime. Default: unlimited.", min=1, max=36_500)
    ] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Create a key and print it. It cannot be shown again."""
    from crowdgauge.app.keys import create_api_key
    from crowdgauge.config import validate_model
    from crowdgauge.store.keys import NewKey

    key = validate_model(NewKey, {"id": key_id, "role": role, "cameras": camera, "spaces": space})
    expiry_time = datetime.now(UTC) + timedelta(expires_in_days) if expires_in_days else None
    print(create_api_key(key, expiry_time, data_dir, database_url))
    print(f"Created the {key.role} key {key.id}. It is shown only this once.", file=sys.stderr)


@app.command("list")
@expand_options
def list_keys(data_dir: DataDir = None, database_url: DatabaseUrl = None) -> None:
    """List the stored keys, without their secrets."""
    from rich.console import Console
    from rich.table import Table

    from crowdgauge.app.keys import list_api_keys

    headings = (
        "Id",
        "Role",
        "Cameras",
        "Spaces",
        "Created (UTC)",
        "Expires (UTC)",
        "Revoked (UTC)",
    )
    table = Table(*headings, box=None, pad_edge=False)
    for key in list_api_keys(data_dir, database_url):
        scope = (", ".join(ids) if key.is_limited else "all" for ids in (key.cameras, key.spaces))
        timestamps = map(_format_timestamp, (key.created_at, key.expires_at, key.revoked_at))
        table.add_row(key.id, key.role, *scope, *timestamps)
    # In a pipe, a row is not wrapped or truncated.
    Console(markup=False, width=None if sys.stdout.isatty() else 10_000).print(table)


@app.command("revoke")
@expand_options
def revoke_key(key_id: KeyId, data_dir: DataDir = None, database_url: DatabaseUrl = None) -> None:
    """Revoke a key. Running servers close its streams within a few seconds."""
    from crowdgauge.app.keys import revoke_api_key

    revoke_api_key(key_id, data_dir, database_url)
    print(f"Revoked {key_id}.", file=sys.stderr)


def _format_timestamp(timestamp: float | None) -> str:
    return "" if timestamp is None else f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M}"

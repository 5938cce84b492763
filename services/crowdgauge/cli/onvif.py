"""`crowdgauge onvif`: finds cameras, and lists their streams."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer

from crowdgauge.errors import UserError

app = typer.Typer(help="Find ONVIF cameras, and list their streams.", no_args_is_help=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON array.")]


@app.command("discover")
def discover_cameras(
    interface: Annotated[
        str | None,
        typer.Option(metavar="IP", help="This machine's IPv4 address on the cameras' network."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the cameras and recorders on this machine's networks, by multicast."""
    import asyncio

    from crowdgauge.video.onvif.discovery import discover_devices

    devices = asyncio.run(discover_devices(interface))
    _print_records([asdict(device) for device in devices], as_json=as_json)
    if not devices:
        print(
            "No device answered. Multicast does not cross routers: try --interface, or give a "
            "camera's address to `crowdgauge onvif streams`.",
            file=sys.stderr,
        )


@app.command("streams")
def list_camera_streams(
    address: Annotated[str, typer.Argument(help="A host, host:port, or the device service's URL.")],
    user: Annotated[str, typer.Option(help="The ONVIF user.")] = "",
    password: Annotated[
        str | None,
        typer.Option(envvar="CROWDGAUGE_ONVIF_PASSWORD", help="Default: ask, if --user is given."),
    ] = None,
    certificate: Annotated[
        str | None, typer.Option(help="Over https, a SHA-256 fingerprint, or `unchecked`.")
    ] = None,
    min_side: Annotated[
        int | None,
        typer.Option(min=64, help="The long side, in pixels, that is large enough. Default: 640."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List a camera's streams, and recommend the cheapest that is large enough."""
    import asyncio

    from crowdgauge.config import validate_model
    from crowdgauge.video.onvif.device import OnvifDevice
    from crowdgauge.video.onvif.selection import DEFAULT_MIN_SIDE
    from crowdgauge.video.onvif.streams import list_streams

    if user and password is None:
        if not sys.stdin.isatty():
            raise UserError("--user needs a password: set CROWDGAUGE_ONVIF_PASSWORD")
        password = typer.prompt("Password", hide_input=True, err=True)
    fields = {"address": address, "user": user, "password": password, "certificate": certificate}
    device = validate_model(OnvifDevice, fields)
    streams = asyncio.run(list_streams(device, min_side or DEFAULT_MIN_SIDE, allow_loopback=True))
    _print_records([asdict(stream) for stream in streams], as_json=as_json)


def _print_records(records: Sequence[dict[str, Any]], *, as_json: bool) -> None:
    from rich.console import Console
    from rich.table import Table

    from crowdgauge.telemetry.logs import escape_unprintable

    def format_cell(value: object) -> str:
        return "yes" if value is True else escape_unprintable(str(value or ""))

    if as_json:
        print(json.dumps(records))
    elif records:
        table = Table(*map(str.capitalize, records[0]), box=None, pad_edge=False)
        for record in records:
            table.add_row(*map(format_cell, record.values()))
        # A wrapped or shortened address could not be copied.
        Console(markup=False, width=10_000).print(table)

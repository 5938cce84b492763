"""The terminal output of `run` and `demo`."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from rich.console import Console
from rich.highlighter import NullHighlighter
from rich.live import Live
from rich.logging import RichHandler
from rich.table import Column, Table
from rich.text import Text

from crowdgauge.app.site_status import SiteStatus, SiteStatusReader
from crowdgauge.app.standalone import StandaloneService
from crowdgauge.app.supervisor import ServiceSupervisor
from crowdgauge.config import Camera, Space
from crowdgauge.store.database import StoreUnavailableError
from crowdgauge.telemetry.logs import escape_unprintable

TABLE_INTERVAL_SECONDS = 0.5
LINE_INTERVAL_SECONDS = 1.0


class StatusRow(NamedTuple):
    """One camera or space, as text."""

    name: str
    status: str = ""
    people_count: str = ""
    details: str = ""


class LiveView:
    """On a terminal, redraws a table. In a pipe or a file, prints a line for each changed row."""

    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)

    def create_log_handler(self) -> logging.Handler | None:
        """Return a handler that writes above the table, or None if there is no terminal."""
        if not self._console.is_interactive:
            return None
        return RichHandler(
            console=self._console,
            show_time=False,
            show_level=False,
            show_path=False,
            highlighter=NullHighlighter(),
        )

    def start(
        self,
        supervisor: ServiceSupervisor,
        service: StandaloneService,
        title: str,
        data_dir: Path | None,
    ) -> None:
        """Print the banner, and start the thread that shows the status."""
        print_banner(service, title, data_dir)
        supervisor.start_thread("view", partial(self.run, service.status_reader))

    def run(self, status_reader: SiteStatusReader, stop_event: threading.Event) -> None:
        if self._console.is_interactive:
            with Live(console=self._console, auto_refresh=False) as live:
                for rows in _poll_rows(status_reader, stop_event, TABLE_INTERVAL_SECONDS):
                    live.update(_build_table(rows, self._console.height), refresh=True)
            return
        previous_rows: set[StatusRow] = set()
        for rows in _poll_rows(status_reader, stop_event, LINE_INTERVAL_SECONDS):
            for row in rows:
                if row not in previous_rows:
                    cells = (f"{row.name}: {row.status}", f"people {row.people_count}", row.details)
                    _print_line(f"{time.strftime('%H:%M:%S')} {'; '.join(filter(None, cells))}")
            previous_rows = set(rows)


def print_banner(service: StandaloneService, title: str, data_dir: Path | None) -> None:
    """Print the addresses and how to authenticate. `data_dir` is the `--data-dir` to suggest."""
    url, new_key = service.addresses.url, service.new_api_key
    cameras = service.status_reader.read_site().cameras
    example_path = f"cameras/{quote(cameras[0].id)}/state" if cameras else "cameras"
    # A browser does not send the URL fragment, so the key reaches no server and no log.
    lines = [title, f"  Open  {url}/{f'#key={new_key}' if new_key else ''}"]
    lines += [f"  API   {url}/docs", f"  gRPC  port {service.addresses.grpc_port}"]
    if new_key:
        lines.append(f"  Key   {new_key}  (shown only once)")
    else:
        flag = f' --data-dir "{data_dir}"' if data_dir else ""
        lines.append(f"  Key   yours, or run: crowdgauge keys create NAME --role admin{flag}")
    header = f"Authorization: Bearer {new_key or 'KEY'}"
    lines.append(f'  Try   curl -H "{header}" {url}/v1/{example_path}')
    if not cameras:
        lines.append("No cameras yet: add one in the console, or give a SOURCE or --config.")
    for line in [*lines, "Ctrl-C stops it.", ""]:
        _print_line(line)


def _print_line(line: str) -> None:
    # Counting must continue if standard output is a closed pipe or on a full disk.
    with suppress(OSError):
        print(escape_unprintable(line), flush=True)


def _poll_rows(
    status_reader: SiteStatusReader, stop_event: threading.Event, interval_seconds: float
) -> Iterator[list[StatusRow]]:
    while not stop_event.wait(interval_seconds):
        with suppress(StoreUnavailableError):
            status = status_reader.read_status()
            yield [
                *(_build_camera_row(camera, status) for camera in status.site.cameras),
                *(_build_space_row(space, status) for space in status.site.spaces),
            ]


def _build_camera_row(camera: Camera, status: SiteStatus) -> StatusRow:
    state, line_totals = status.camera_states[camera.id], status.line_totals.get(camera.id, {})
    details = [state.cause] if state.cause else []
    for zone_id, zone in state.zones.items():
        density = "" if zone.density is None else f" ({zone.density:.2f}/m2)"
        details.append(f"{zone_id} {zone.count}{density}")
    for line in camera.lines:
        totals = line_totals.get(line.id, {})
        details.append(f"{line.id} in {totals.get('in', 0)}, out {totals.get('out', 0)}")
    people_count = _format_count(state.count) + ("+" if state.saturated else "")
    return StatusRow(camera.name or camera.id, state.status, people_count, "; ".join(details))


def _build_space_row(space: Space, status: SiteStatus) -> StatusRow:
    state = status.space_states[space.id]
    details = [f"capacity {space.capacity}"] if space.capacity else []
    details += [f"{camera_id} is blind" for camera_id in state.blind_cameras]
    people_count = _format_count(state.occupancy)
    return StatusRow(space.name or space.id, "space", people_count, "; ".join(details))


def _format_count(count: int | None) -> str:
    return "unknown" if count is None else str(count)


def _build_table(rows: list[StatusRow], terminal_height: int) -> Table:
    # Rich lays out every row, including those that do not fit on the terminal.
    if len(rows) >= terminal_height:
        visible_rows = rows[: max(terminal_height - 2, 0)]
        rows = [*visible_rows, StatusRow(f"and {len(rows) - len(visible_rows)} more")]
    table = Table("", "Status", Column("People", justify="right"), "Zones and lines", box=None)
    for row in rows:
        color = {"online": "green", "space": "default"}.get(row.status, "yellow")
        cells = zip(row, ("", color, "bold", ""), strict=True)
        table.add_row(*(Text(escape_unprintable(text), style) for text, style in cells))
    return table

"""Spans for the SQL statements of an API call."""

import sqlite3
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import Engine, event

from crowdgauge.telemetry.tracing import Span, is_in_call, start_span

_MAX_QUERY_LENGTH = 2000


class _SqliteCursor(sqlite3.Cursor):
    """SQLite runs a query while its rows are fetched, so the span lasts until the cursor closes."""

    span: Span | None = None

    def close(self) -> None:
        if self.span:
            self.span.end_time, self.span = time.time(), None
        super().close()


class SqliteConnection(sqlite3.Connection):
    """The `factory` of `sqlite3.connect`."""

    def cursor(self, factory: Any = None) -> Any:
        return super().cursor(factory or (_SqliteCursor if is_in_call() else sqlite3.Cursor))


def trace_queries(engine: Engine) -> None:
    for name in ("do_execute", "do_executemany", "do_execute_no_params"):
        event.listen(engine, name, partial(_execute_in_span, getattr(engine.dialect, name)))


def _execute_in_span(
    execute: Callable[..., None], cursor: object, statement: str, *arguments: object
) -> bool:
    """Return False to let SQLAlchemy execute `statement`. Bound values are never recorded."""
    if not is_in_call():
        return False
    with start_span("sql", "client", query=statement[:_MAX_QUERY_LENGTH]) as span:
        execute(cursor, statement, *arguments)
    if isinstance(cursor, _SqliteCursor):
        cursor.span = span
    return True

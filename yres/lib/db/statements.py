"""Prepared SQL for the write path, where building and planning a query would cost more than running it.

A parameter is wrapped in `(SELECT ...)` where its value would tempt the planner to plan anew for each call.
"""

import re
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

import msgspec
import psycopg
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model
from psycopg.pq import Format

# Django checks a connection at its first use in each request. One that answered this recently is not
# checked again, which saves a report a round trip.
FRESH_SECONDS = 0.5
# A cursor remembers how to convert its statement's values, which saves the next call that work. It also holds
# on to the last call's data, so it is kept only after a call that was too quick to have had much.
QUICK_SECONDS = 0.01

Row = tuple[Any, ...]

# psycopg's own, which is in C. Django replaces it with one in Python.
_TIME_LOADER: Any = psycopg.adapters.get_loader(psycopg.postgres.types["timestamptz"].oid, Format.TEXT)
_LAYOUT = re.compile(r"^ *(?:--.*\n)?", re.MULTILINE)
_ENCODER = msgspec.json.Encoder()
_ROWS_AN_INSERT = 1000


class _Session:
    """What is kept about one connection between statements."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self.answered_at = -FRESH_SECONDS
        self.cursors: dict[bytes, psycopg.Cursor[Any]] = {}

    def new_cursor(self) -> psycopg.Cursor[Any]:
        """One of psycopg's own. Django's cursors put the values into the SQL, so they cannot prepare."""
        cursor = psycopg.Cursor(self.connection)
        cursor.adapters.register_loader("timestamptz", _TIME_LOADER)
        return cursor


_sessions: WeakKeyDictionary[BaseDatabaseWrapper, _Session] = WeakKeyDictionary()


class Statement:
    """The SQL under `-- name: <name>` in a package's `queries.sql`, run in Django's transaction."""

    def __init__(self, package: str, name: str, **parts: str) -> None:
        """`parts` fill in the braces in its text."""
        sql = _queries(package)[name]
        # psycopg parses a statement of over 4 KB anew at every call, so comments and indentation go.
        self._sql = _LAYOUT.sub("", sql.format(**parts) if parts else sql).encode()

    def __call__(self, **parameters: Any) -> list[Row]:
        return _execute(self._sql, parameters)


class Insert:
    """Adds rows to a table. Several go as binary COPY, which is fastest but costs a round trip more."""

    def __init__(self, model: type[Model], columns: Sequence[str]) -> None:
        target = f"{model._meta.db_table} ({', '.join(columns)})"
        types = {field.column: field.db_type(connections[DEFAULT_DB_ALIAS]) for field in model._meta.fields}
        self._types = [str(types[column]) for column in columns]
        self._one = f"INSERT INTO {target} VALUES ({', '.join('%s' for _ in columns)})".encode()
        self._several = f"COPY {target} FROM STDIN (FORMAT binary)".encode()

    def __call__(self, rows: Sequence[Row]) -> None:
        if len(rows) == 1:
            _execute(self._one, rows[0])
        elif rows:
            database = connections[DEFAULT_DB_ALIAS]
            with database.wrap_database_errors:
                cursor = _session(database).new_cursor()
                with cursor.copy(self._several) as stream:
                    stream.set_types(self._types)
                    for row in rows:
                        stream.write_row(row)


def insert_rows(model: type[Model], rows: Sequence[dict[str, Any]]) -> None:
    """Add rows that all have the same columns. `bulk_create` would spend seconds on building its SQL."""
    if not rows:
        return
    table, columns = model._meta.db_table, ", ".join(f'"{column}"' for column in rows[0])
    given = f"json_populate_recordset(NULL::{table}, %s::json)"
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        for start in range(0, len(rows), _ROWS_AN_INSERT):
            batch = as_json(rows[start : start + _ROWS_AN_INSERT])
            cursor.execute(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {given}", [batch])


@cache
def _queries(package: str) -> dict[str, str]:
    _, *parts = re.split(
        r"^-- name: (\w+)\n", (files(package) / "queries.sql").read_text("utf-8"), flags=re.M
    )
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _execute(sql: bytes, parameters: dict[str, Any] | Row) -> list[Row]:
    database = connections[DEFAULT_DB_ALIAS]
    with database.wrap_database_errors:
        session = _session(database)
        cursor = session.cursors.pop(sql, None) or session.new_cursor()
        began_at = time.monotonic()
        # Preparing is on only for now. Left on, psycopg would also keep Django's last hundred queries, with
        # all the values in them.
        session.connection.prepare_threshold = None if settings.DATABASE_POOLED else 0
        try:
            cursor.execute(sql, parameters)
        finally:
            session.connection.prepare_threshold = None
        session.answered_at = time.monotonic()
        if session.answered_at - began_at < QUICK_SECONDS:
            session.cursors[sql] = cursor
        return cursor.fetchall() if cursor.rownumber is not None else []


def _session(database: BaseDatabaseWrapper) -> _Session:
    """The state of Django's connection, which is opened or replaced if need be."""
    session = _sessions.get(database)
    if session and time.monotonic() - session.answered_at < FRESH_SECONDS:
        database.health_check_done = True
    database.close_if_health_check_failed()
    if database.connection is None:
        database.ensure_connection()
    if session is None or session.connection is not database.connection:
        session = _sessions[database] = _Session(database.connection)
    return session


def as_json(value: Any) -> str:
    """Rows travel to a statement as one JSON parameter, so one plan serves a batch of any size."""
    return _ENCODER.encode(value).decode()


def as_array(ids: Iterable[int | UUID | datetime | None]) -> str:
    """An array parameter. Given a list, psycopg would look at each item in Python."""
    return f"{{{as_json(list(ids))[1:-1]}}}"

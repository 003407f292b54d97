"""Prepared SQL for the write path, where building and planning a query would cost more than running it.

A parameter is wrapped in `(SELECT ...)` where its value would tempt the planner to plan anew for each call.
Its type follows from the SQL, so it needs a cast where that leaves doubt. A time needs none.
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
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ConnStatus, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

# Django checks a connection at its first use in each request. One that answered this recently is not
# checked again, which saves a report a round trip.
FRESH_SECONDS = 0.5

Row = tuple[Any, ...]

_TIME = psycopg.postgres.types["timestamptz"].oid
# psycopg's own, which is in C. Django replaces it with one in Python.
_TIME_LOADER: Any = psycopg.adapters.get_loader(_TIME, Format.TEXT)
_PARAMETER = re.compile(r"%\((\w+)\)s")
_ENCODER = msgspec.json.Encoder()
_ROWS_AN_INSERT = 1000


class Statement:
    """The SQL under `-- name: <name>` in a package's `queries.sql`, run in Django's transaction."""

    def __init__(self, package: str, name: str, **parts: str) -> None:
        """`parts` fill in the braces in its text."""
        sql = query_text(package, name).format(**parts) if parts else query_text(package, name)
        self._names = names = list(dict.fromkeys(_PARAMETER.findall(sql)))
        self._sql = _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql).encode()

    def __call__(self, **parameters: Any) -> list[Row]:
        return _execute(self._sql, [parameters[name] for name in self._names])


class Insert:
    """Adds rows to a table. Several go as binary COPY, which is fastest but costs a round trip more."""

    def __init__(self, model: type[Model], columns: Sequence[str]) -> None:
        target = f"{model._meta.db_table} ({', '.join(columns)})"
        types = {field.column: field.db_type(connections[DEFAULT_DB_ALIAS]) for field in model._meta.fields}
        self._types = [str(types[column]) for column in columns]
        values = ", ".join(f"${number + 1}" for number in range(len(columns)))
        self._one = f"INSERT INTO {target} VALUES ({values})".encode()
        self._several = f"COPY {target} FROM STDIN (FORMAT binary)".encode()

    def __call__(self, rows: Sequence[Row]) -> None:
        if len(rows) == 1:
            _execute(self._one, rows[0])
        elif rows:
            database = connections[DEFAULT_DB_ALIAS]
            with database.wrap_database_errors:
                cursor = psycopg.Cursor(_session(database).connection)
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


def query_text(package: str, name: str) -> str:
    return _queries(package)[name]


@cache
def _queries(package: str) -> dict[str, str]:
    _, *parts = re.split(
        r"^-- name: (\w+)\n", (files(package) / "queries.sql").read_text("utf-8"), flags=re.M
    )
    return dict(zip(parts[::2], parts[1::2], strict=True))


class _Session:
    """Runs statements on one connection, through psycopg's `pq` layer.

    A cursor would give up the GIL several times for each statement, and take longer than most of ours run.
    """

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self.answered_at = -FRESH_SECONDS
        self._prepared: dict[bytes, bytes] = {}
        context = psycopg.Cursor(connection)
        context.adapters.register_loader(_TIME, _TIME_LOADER)
        self._converter = Transformer(context)

    def execute(self, sql: bytes, values: Sequence[Any]) -> list[Row]:
        server, converter = self.connection.pgconn, self._converter
        if server.transaction_status == TransactionStatus.IDLE and not self.connection.autocommit:
            self._check(server.exec_(b"BEGIN"))
        texts: Any = converter.dump_sequence(values, [PyFormat.TEXT] * len(values))
        if settings.DATABASE_POOLED:
            result = server.exec_params(sql, texts, _types(values))
        else:
            result = server.exec_prepared(self._prepared.get(sql) or self._prepare(sql, values), texts)
        self._check(result)
        self.answered_at = time.monotonic()
        if not result.ntuples:
            return []
        converter.set_pgresult(result)
        try:
            return converter.load_rows(0, result.ntuples, tuple)
        finally:
            converter.set_pgresult(None)

    def _prepare(self, sql: bytes, values: Sequence[Any]) -> bytes:
        name = b"yres_%d" % len(self._prepared)
        self._check(self.connection.pgconn.prepare(name, sql, _types(values)))
        self._prepared[sql] = name
        return name

    def _check(self, result: PGresult) -> None:
        if result.status != ExecStatus.FATAL_ERROR:
            return
        if self.connection.pgconn.status == ConnStatus.BAD:
            raise psycopg.OperationalError(result.get_error_message())
        raise psycopg.errors.error_from_result(result)


def _types(values: Sequence[Any]) -> list[int]:
    """Zero leaves a parameter's type to the server."""
    return [_TIME if isinstance(value, datetime) else 0 for value in values]


_sessions: WeakKeyDictionary[BaseDatabaseWrapper, _Session] = WeakKeyDictionary()


def _execute(sql: bytes, values: Sequence[Any]) -> list[Row]:
    database = connections[DEFAULT_DB_ALIAS]
    with database.wrap_database_errors:
        return _session(database).execute(sql, values)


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

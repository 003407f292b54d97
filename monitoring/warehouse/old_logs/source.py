"""Reads the five log tables from a warehouse, row by row."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from config_log.events import posted
from config_log.process_log import lines
from monitoring.warehouse.dialects.connection import Connection, Row
from monitoring.warehouse.dialects.postgres.connection import PostgresConnection
from monitoring.warehouse.dialects.sqlserver.connection import SqlServerConnection
from yres.lib.input.parameters import plain

Fields = dict[str, Any]

_ROWS_A_FETCH = 2000


class Reject(Protocol):
    """Is told of rows that cannot be imported: where they are, and why."""

    def __call__(self, place: str, cause: str, rows: int = 1) -> None: ...


class OldTable(NamedTuple):
    schema: str
    name: str
    # Those that it lacks are left out, and others are not read.
    columns: list[str]
    # The column that dates a row.
    time: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


STARTS = OldTable(
    "Monitoring",
    "LS_Pipeline",
    [
        *("WorkflowID", "PipelineID", "PipelineName", "Process", "Source_system", "Target", "DateTime"),
        *("Started_by", "Schema", "Table", "LoadType", "CopiedRows", "LatestRecord", "ETLDate"),
    ],
    "DateTime",
)
STEPS = OldTable(
    "Monitoring",
    "LS_Trans",
    ["PipelineID", "Rows", "Step", "DateTime", "Status", "Process", "Log"],
    "DateTime",
)
LOADS = OldTable(
    "LoadManagement",
    "LoadLog",
    [
        *("RowId", "Source", "SourceSchema", "SourceTable", "TargetTable", "SourceType", "TriggerName"),
        *("LoadType", "Script", "WorkFlow", "Pipeline", "PlannedAt", "StartedAt", "FinishedAt"),
        *("LoadStatus", "Error"),
    ],
    "StartedAt",
)
LINES = OldTable("Config", "ProcessLog", ["logID", *(p.name for p in lines.PARAMETERS)], "timestamp")
EVENTS = OldTable("Config", "EventLog", [p.name for p in posted.PARAMETERS], "TimeStamp")
TABLES = (STARTS, STEPS, LOADS, LINES, EVENTS)

_CATALOG = """
    SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME FROM INFORMATION_SCHEMA.COLUMNS
    WHERE LOWER(TABLE_SCHEMA) IN ('monitoring', 'loadmanagement', 'config')"""


class Source:
    """Names match in any letter case, since a copy in PostgreSQL may have lost theirs."""

    def __init__(self, connection: Connection, reject: Reject) -> None:
        self._connection, self._reject = connection, reject
        self._names: dict[str, str] = {}
        self._columns: dict[tuple[str, str], str] = {}
        for schema, table, column in connection.rows(_CATALOG):
            key = f"{schema}.{table}".lower()
            self._names[key] = connection.name(schema, table)
            self._columns[key, plain(column)] = connection.name(column)

    def has(self, table: OldTable) -> bool:
        return self._column(table, table.time) is not None

    def read(self, table: OldTable, since: datetime | None = None) -> Iterator[Fields]:
        """Its rows without their empty columns. A time with no zone is by the warehouse's clock."""
        if not self.has(table):
            return
        columns = {name: column for name in table.columns if (column := self._column(table, name))}
        query = f"SELECT {', '.join(columns.values())} FROM {self._names[str(table).lower()]}"
        zone = self._connection.warehouse.zone
        if since:
            # In the warehouse's own time, which its session is set to. SQL Server's times have no zone.
            query += f" WHERE {columns[table.time]} >= '{since.astimezone(zone):%Y-%m-%dT%H:%M:%S}'"
        for row in self._stream(query, table):
            fields: Fields = {}
            for name, value in zip(columns, row, strict=True):
                if type(value) is datetime and name == "LatestRecord":
                    # A watermark goes back to pipelines, which compare it with the source's own values.
                    fields[name] = value.isoformat()
                elif type(value) is datetime and not value.tzinfo:
                    fields[name] = value.replace(tzinfo=zone)
                elif value is not None:
                    fields[name] = str(value) if type(value) is UUID else value
            yield fields

    def _column(self, table: OldTable, name: str) -> str | None:
        return self._columns.get((str(table).lower(), plain(name)))

    def _stream(self, query: str, table: OldTable) -> Iterator[Row]:
        connection = self._connection
        if isinstance(connection, SqlServerConnection):
            yield from self._from_sqlserver(connection, query, table)
        elif isinstance(connection, PostgresConnection):
            with connection.transaction(write=False), connection.driver.cursor("old_log") as cursor:
                cursor.itersize = _ROWS_A_FETCH
                yield from cursor.execute(query)

    def _from_sqlserver(self, connection: SqlServerConnection, query: str, table: OldTable) -> Iterator[Row]:
        with closing(connection.driver.cursor()) as cursor:
            cursor.execute(query)
            for number in count(1):
                try:
                    row = cursor.fetchone()
                except UnicodeDecodeError:
                    # LEFT can cut an emoji in two. Fetched by itself, such a row takes no other with it.
                    self._reject(f"{table}, row {number}", "Its text is not valid UTF-16.")
                    continue
                if row is None:
                    return
                yield row

"""Brings the rows of each old run together, the oldest run first.

The old tables have no keys, and may have no indexes. So each is read once, in any order, into a temporary
SQLite database, which sorts them on disk. That spares the warehouse a long query, and us the memory.
"""

import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any, NamedTuple

import msgspec

from loadmanagement.tables.names import TableName, comparable
from monitoring.warehouse.old_logs.rows import LoadRow, past_time, read_load, read_start
from monitoring.warehouse.old_logs.source import LOADS, STARTS, STEPS, Fields, OldTable
from yres.lib.errors import InvalidInput
from yres.lib.input.names import fold

# Names are in the form in which they are compared, and times in seconds. `run` has no type: see staging.sql.
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE step (run, at, row);
    CREATE TABLE start (run, at, workflow, name, target, is_workflow, row);
    CREATE TABLE load (pipeline, at, workflow, name, target, is_skipped, old_id UNIQUE, row, run, is_plan);
"""

_pack, _unpack = msgspec.msgpack.Encoder(enc_hook=str).encode, msgspec.msgpack.Decoder().decode
_unpack_load = msgspec.msgpack.Decoder(LoadRow).decode


class StagedRun(NamedTuple):
    # The run's id as it is compared, or a number for a load that has no run.
    key: str | int
    last_at: datetime
    # How many rows it has.
    size: int


class Staging:
    def __init__(self) -> None:
        # The file has no name, so nobody else can read it, and it goes when this process does.
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)

    def close(self) -> None:
        self._database.close()

    def add(self, table: OldTable, fields: Fields) -> None:
        """Raises `InvalidInput` for a row that cannot be imported."""
        if table is STEPS:
            if not (run := fold(str(fields.get("PipelineID", "")))):
                raise InvalidInput("PipelineID is required.")
            at = past_time(fields.get("DateTime"))
            self._database.execute("INSERT INTO step VALUES (?, ?, ?)", (run, at.timestamp(), _pack(fields)))
        elif table is STARTS:
            start = read_start(fields)
            self._database.execute(
                "INSERT INTO start VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    *_keys(start.pipeline_id, start.at, start.workflow_id, start.table_name),
                    start.concerns_workflow,
                    _pack(fields),
                ),
            )
        elif table is LOADS:
            load = read_load(fields)
            keys = _keys(load.pipeline, load.times[0], load.workflow, load.name)
            try:
                self._database.execute(
                    "INSERT INTO load VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, 1)",
                    (*keys, load.is_skipped, load.old_id, _pack(load)),
                )
            except sqlite3.IntegrityError:
                raise InvalidInput("Another row has the same RowId.") from None

    def sort(self) -> None:
        self._database.executescript((files(__package__) / "staging.sql").read_text("utf-8"))

    def size(self, since: datetime | None) -> int:
        query = "SELECT total(size) FROM run WHERE first >= ?"
        return int(self._database.execute(query, [_seconds(since)]).fetchone()[0])

    def runs(self, since: datetime | None) -> Iterator[StagedRun]:
        query = "SELECT run, last, size FROM run WHERE first >= ? ORDER BY first"
        for key, last, size in self._database.execute(query, [_seconds(since)]):
            yield StagedRun(key, datetime.fromtimestamp(last, UTC), size)

    def runs_across(self, since: datetime | None) -> Iterator[tuple[str, int]]:
        """The id and size of each run that began before that time, and went on after it."""
        query = "SELECT run, size FROM run WHERE first < ?1 AND last >= ?1 ORDER BY first"
        return self._database.execute(query, [_seconds(since)])

    def starts(self, run: StagedRun) -> Iterator[Fields]:
        return self._rows("SELECT row FROM start WHERE run = ? ORDER BY at", run)

    def steps(self, run: StagedRun) -> Iterator[Fields]:
        return self._rows("SELECT row FROM step WHERE run = ? ORDER BY at", run)

    def loads(self, run: StagedRun) -> Iterator[tuple[LoadRow, bool]]:
        """Each comes with whether it is its workflow's plan for its table."""
        query = "SELECT row, is_plan FROM load WHERE run = ? ORDER BY at"
        return ((_unpack_load(row), is_plan) for row, is_plan in self._database.execute(query, [run.key]))

    def _rows(self, query: str, run: StagedRun) -> Iterator[Fields]:
        return (_unpack(row) for (row,) in self._database.execute(query, [run.key]))


def _keys(run: str | None, at: datetime, workflow: str | None, name: TableName | None) -> tuple[Any, ...]:
    target = comparable(name.target) if name and name.target else None
    text = (name.text if name.table else target) if name else None
    return run and fold(run), at.timestamp(), workflow and fold(workflow), text, target


def _seconds(since: datetime | None) -> float:
    return since.timestamp() if since else float("-inf")

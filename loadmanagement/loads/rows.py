"""Writes loads and tables that are in memory to their rows."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import asdict

from loadmanagement.loads.evidence import COUNTS
from loadmanagement.loads.history import JUDGED, Table
from loadmanagement.loads.state import Load
from loadmanagement.loads.statuses import Backfill, Overruled, Process, Status
from yres.lib.causes import stored_essence
from yres.lib.db.statements import Statement, as_array, as_json
from yres.lib.input.text import clean

# The columns that come from the details in a load's evidence, with their values where it has none.
_DETAILS = {
    "process": Process.LOAD.value,
    "unconfirmed": False,
    "compare_counts": True,
} | dict.fromkeys(
    [
        "pipeline_name",
        "parent_pipeline_id",
        "started_by",
        "run_url",
        "load_type",
        "etl_date",
        "map_index",
        "path",
    ]
)
# The columns that `_row` works out.
_DERIVED = (
    *("status", "failure_kind", "error", "failed_step", "holds_lock", "overlap", "latest_record", "voided"),
    *("started_at", "finished_at", "happened_at", "last_report_at", "failed_at", "streamed_at", "changed_at"),
    *("input_keys", "error_essence"),
)


def _statement(name: str, columns: Sequence[str]) -> Statement:
    new_values = ", ".join(f"excluded.{column}" for column in columns)
    return Statement("loadmanagement.loads", name, columns=", ".join(columns), new_values=new_values)


_write_loads = _statement("write_loads", [*Load.__struct_fields__, *_DETAILS, *COUNTS, *_DERIVED])
_write_judgements = _statement("write_judgements", [*JUDGED, "voided", "changed_at"])
_refresh_tables = Statement("loadmanagement.loads", "refresh_tables")


def write_loads(loads: Collection[Load], now: datetime) -> None:
    if loads:
        # The index on holders is checked row by row, so a table is given up before it is taken.
        in_order = sorted(loads, key=lambda load: load.holds_lock)
        _write_loads(loads=as_json([_row(load, now) for load in in_order]))


def write_judgements(loads: Collection[Load], now: datetime) -> None:
    """Leaves the loads' outcomes, which are sealed, as they are stored."""
    if loads:
        rows = [
            {name: getattr(load, name) for name in ("id", *JUDGED)} | _judged(load, now) for load in loads
        ]
        _write_judgements(loads=as_json(rows), ids=as_array(load.id for load in loads))


def write_tables(tables: Collection[Table]) -> None:
    rows = [
        asdict(table)
        | {"latest_record": table.latest_record and clean(table.latest_record)}
        | {"latest_record_as_sent": table.latest_record}
        for table in tables
    ]
    _refresh_tables(tables=as_json(rows), ids=as_array(table.id for table in tables))


def _judged(load: Load, now: datetime) -> dict[str, Any]:
    # An open load is not judged yet, but its type is known.
    by_value = load.backfill if load.backfill == Backfill.LOWER_WATERMARK else None
    return {
        "backfill": Backfill.LOAD_TYPE if load.is_declared_backfill else by_value,
        "voided": bool(load.overruled or load.voided_by_id),
        "changed_at": now,
    }


def _row(load: Load, now: datetime) -> dict[str, Any]:
    """A `LoadLog` row: the load, and the columns that follow from it. A key left out is NULL."""
    evidence = load.evidence
    row = asdict(load) | _DETAILS | evidence.details | evidence.counts | _judged(load, now)
    row |= {
        "status": load.status,
        "started_at": load.started_at,
        "happened_at": load.happened_at,
        "holds_lock": load.holds_lock,
        "overlap": load.overlap,
    }
    if ending := load.ending:
        row |= {"finished_at": ending.at, "failure_kind": ending.kind, "error": ending.error}
        row["last_report_at"] = load.last_report_at
        if ending.status == Status.FAILED:
            row["error_essence"] = stored_essence(ending.error)
            row["failed_at"] = max(ending.at if load.result else load.last_report_at, load.happened_at)
    if evidence.streamed_at and load.overruled != Overruled.UNDONE:
        row["streamed_at"] = load.moved(evidence.streamed_at)
    if evidence.input_keys:
        row["input_keys"] = evidence.input_keys
    if evidence.failed_step:
        row["failed_step"] = evidence.failed_step[1]
    if (latest_record := evidence.latest_record) is not None:
        row["latest_record"] = clean(latest_record)
    return {name: value for name, value in row.items() if value is not None}

"""What each row of the old tables says, read by the same rules as a call over HTTP."""

from datetime import datetime
from typing import Any

import msgspec
from django.utils import timezone
from msgspec import Struct

from config_log.events.posted import read_event
from config_log.models import EventLog, ProcessLog
from config_log.process_log.lines import read_line
from loadmanagement.loads.evidence import Outcome
from loadmanagement.loads.statuses import OPEN, Status
from loadmanagement.tables.names import TableName
from monitoring.ingest.classify import classify
from monitoring.ingest.reports import StatusReport, read_report
from monitoring.warehouse.old_logs.source import LOADS, STARTS, Fields, OldTable
from yres.lib.errors import InvalidInput, Unreadable
from yres.lib.input import values
from yres.lib.input.names import fold, name_key
from yres.lib.input.parameters import MAX_CLOCK_LEAD, Parameter, Parameters
from yres.lib.input.text import clean
from yres.lib.wording import counted

_IDENTIFYING = ("RowId", "logID", "PipelineID", "processID", "Step", "ObjectName")

_LOAD = Parameters(
    Parameter("RowId", "old_id", values.integer, required=True),
    Parameter("Source", "source"),
    Parameter("SourceSchema", "schema"),
    Parameter("SourceTable", "table"),
    Parameter("TargetTable", "target"),
    Parameter("SourceType", "source_type"),
    Parameter("TriggerName", "trigger_name"),
    Parameter("LoadType", "load_type"),
    Parameter("Script", "script", values.text),
    Parameter("WorkFlow", "workflow"),
    Parameter("Pipeline", "pipeline"),
    Parameter("PlannedAt", "planned_at", values.time),
    Parameter("StartedAt", "started_at", values.time),
    Parameter("FinishedAt", "finished_at", values.time),
    Parameter("LoadStatus", "status", required=True),
    Parameter("Error", "error", values.text),
)


class LoadRow(Struct, kw_only=True, gc=False):
    old_id: int
    status: str
    source: str = ""
    schema: str = ""
    table: str = ""
    target: str = ""
    source_type: str | None = None
    trigger_name: str | None = None
    load_type: str | None = None
    script: str | None = None
    workflow: str | None = None
    # The load's own run, or else the pipeline that planned it.
    pipeline: str | None = None
    planned_at: datetime | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    error: str | None = None

    @property
    def name(self) -> TableName:
        return TableName(self.source, self.schema, self.table, self.target)

    @property
    def times(self) -> list[datetime]:
        """The first says when the load happened."""
        return list(filter(None, [self.started_at, self.planned_at, self.finished_at]))

    @property
    def is_skipped(self) -> bool:
        return self.status.upper() == Status.SKIPPED

    @property
    def outcome(self) -> Outcome | None:
        return classify("", "", self.status).outcome


def read_load(fields: Fields) -> LoadRow:
    row = LoadRow(**_LOAD.read(fields).values)
    if not (row.table or row.target):
        raise InvalidInput("It names no table.")
    if not (row.outcome or row.is_skipped or row.status.upper() in OPEN):
        raise InvalidInput(f"LoadStatus {row.status!r} is no status of a load.")
    past_time(max(row.times, default=None))
    return row


def read_start(fields: Fields) -> StatusReport:
    """A row of LS_Pipeline. Its `rows` are the copied count."""
    given = dict(fields)
    given["Rows"] = given.pop("CopiedRows", None)
    is_own = fold(str(given.get("PipelineID"))) == fold(str(given.get("WorkflowID")))
    is_workflow = fold(str(given.get("Process"))) == "workflow" or (
        is_own and not (given.get("Table") or given.get("Target"))
    )
    past_time(given.get("DateTime"))
    return read_report(given | {"Step": "Start workflow" if is_workflow else "Start load"})


def without_unknown(warehouse: str, environment_id: int, table: OldTable, fields: Fields) -> Fields:
    """UNKNOWN is no run's id, and the rows that have it have nothing to do with each other.

    Each start begins a run, as it does over HTTP. An old step names no table, so it cannot be given to a
    load: those of one day share a run. The new ids are the same at every import.
    """
    column = "Pipeline" if table is LOADS else "PipelineID"
    if fold(str(fields.get(column))) != "unknown":
        return fields
    if table is LOADS:
        return {name: value for name, value in fields.items() if name != column}
    if table is STARTS:
        return fields | {column: f"UNKNOWN-{_key_of(environment_id, fields)}"}
    return fields | {column: f"UNKNOWN-{warehouse}-{past_time(fields.get('DateTime')):%F}"}


def read_old_line(environment_id: int, fields: Fields) -> ProcessLog:
    past_time(fields.get("timestamp"))
    line, _ = read_line(environment_id, fields)
    line.event_key = _key_of(environment_id, fields)
    return line


def read_old_event(environment_id: int, source: str, fields: Fields) -> EventLog:
    past_time(fields.get("TimeStamp"))
    columns = read_event(fields).values
    columns.pop("event_id", None)
    key = _key_of(environment_id, fields)
    return EventLog(**columns, environment_id=environment_id, source=source, event_key=key)


def _key_of(environment_id: int, fields: Fields) -> Any:
    """A row is known by all that it holds, since not every old table has a key."""
    return name_key.__wrapped__(environment_id, msgspec.json.encode(fields, enc_hook=str).decode())


def past_time(value: Any) -> datetime:
    """A call may go without a time, or have one that is replaced by now. History may not."""
    try:
        moment = None if value is None else values.time(value)
    except Unreadable as cause:
        raise InvalidInput(f"Its time {cause}.") from None
    if moment is None:
        raise InvalidInput("It has no time.")
    if moment > timezone.now() + MAX_CLOCK_LEAD:
        raise InvalidInput("Its time is in the future. Check the warehouse's time zone setting.")
    return moment


def place_of(table: OldTable, fields: Fields) -> str:
    """Enough for someone to find the row."""
    shown = (
        f"{name} {clean(str(fields[name]))[:60]!r}" for name in (*_IDENTIFYING, table.time) if name in fields
    )
    return ", ".join([str(table), *shown])


def place_of_run(pipeline_id: str, rows: int) -> str:
    return f"Run {clean(pipeline_id)!r}, {counted(rows, 'row')}"

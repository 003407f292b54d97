"""An SSIS package's events as status reports. A package execution is a run, and each of its tables a load.

The `Log.*` views are built on the steps made here: on their `Process`, and the keys of their `Metrics`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from django.utils import timezone

from loadmanagement.planning.workloads import read_tables
from loadmanagement.tables.names import TableName
from monitoring.adapters.count_names import other_words, read_count_name
from monitoring.adapters.payloads import carry_over, fingerprint, member, unpacked
from monitoring.ingest.reports import StatusReport, read_report
from monitoring.lineage import inputs
from yres.lib.errors import InvalidInput, Unreadable
from yres.lib.input import values
from yres.lib.input.masking import MASK, names_a_secret
from yres.lib.input.names import MAX_NAME_LENGTH, fold
from yres.lib.input.parameters import Parameter, Parameters, Reading, plain
from yres.lib.input.table_names import split_table_name

MAX_VARIABLES = 500


class EventKind(StrEnum):
    BEGIN = "OnBeginEvent"
    END = "OnEndEvent"
    ERROR = "OnError"
    TASK_START = "OnPreExecute"
    TASK_END = "OnPostExecute"
    VARIABLE = "OnVariableValueChanged"


_KINDS = {fold(kind): kind for kind in EventKind} | {"onerrorevent": EventKind.ERROR}
_START_OR_END = (EventKind.TASK_START, EventKind.TASK_END)
_ON_BEGIN_ONLY = ("tables", "allornone", "inputs")


def _kind(value: Any) -> EventKind:
    if (kind := _KINDS.get(fold(str(value)))) is None:
        raise Unreadable(f"must be one of {', '.join(EventKind)}")
    return kind


def _log_id(value: Any) -> int | None:
    """A package variable that was never set holds 0."""
    return max(values.integer(value) or 0, 0) or None


def _variables(value: Any) -> dict[str, Any] | None:
    if (variables := values.json_object(value)) and len(variables) > MAX_VARIABLES:
        raise Unreadable(f"holds more than {MAX_VARIABLES} variables")
    return variables


def _table_list(value: Any) -> list[Any]:
    """Entries as in a plan, or names such as `erp.dbo.orders`, which may be one text with commas."""
    value = unpacked(value)
    entries = [name for name in value.split(",") if name.strip()] if isinstance(value, str) else value
    if not isinstance(entries, list) or (isinstance(value, str) and "{" in value):
        raise Unreadable("is neither a JSON list nor names such as erp.dbo.orders, erp.dbo.customers")
    return [_named(entry) if isinstance(entry, str) else entry for entry in entries]


def _named(name: str) -> dict[str, str]:
    return dict(zip(("Source", "Schema", "Table"), split_table_name(name), strict=True))


PARAMETERS = Parameters(
    Parameter("Event", "kind", _kind, f"One of {', '.join(EventKind)}.", required=True),
    Parameter("ExecutionInstanceGUID", "pipeline_id", help="Required, unless `ExecutionLogID` is given."),
    Parameter("ExecutionLogID", "log_id", _log_id, "What the begin event returned."),
    Parameter(
        "EventID",
        "event_id",
        values.identity,
        help="Tells a retry from a repeat. Default: a hash of the payload.",
    ),
    Parameter("DateTime", "at", values.time, "Default: `EventHandlerStartTime`, else now."),
    Parameter("EventHandlerStartTime", "handled_at", values.time),
    Parameter("ContainerStartTime", "turn", values.time, "Tells a loop's turns apart, with no `EventID`."),
    Parameter("WorkflowID", "workflow_id", help="The workflow that planned this package's tables."),
    Parameter("ParentExecutionLogID", "parent_id", _log_id),
    Parameter("PackageID", "package_id"),
    Parameter("PackageName", "package_name"),
    Parameter("VersionBuild", "version_build", values.integer),
    Parameter("StartTime", "started_at", values.time),
    Parameter("MachineName", "machine_name"),
    Parameter("UserName", "user_name"),
    Parameter("ServerExecutionID", "server_execution_id", _log_id),
    Parameter("Tables", "tables", _table_list, "On begin: the tables to lock and load.", strict=True),
    Parameter("Inputs", "inputs", inputs.entries, "On begin: what each of those tables is built from."),
    Parameter(
        "AllOrNone",
        "all_or_none",
        values.boolean,
        "On begin: if any table is held, give the others back.",
        strict=True,
    ),
    Parameter("SourceID", "source_id"),
    Parameter("SourceName", "source_name"),
    Parameter("SourceDescription", "source_description", values.text),
    Parameter("ErrorCode", "error_code", values.integer),
    Parameter("ErrorDescription", "error", values.text),
    Parameter("VariableID", "variable_id"),
    Parameter("VariableName", "variable_name"),
    Parameter("VariableDescription", "variable_description", values.text),
    Parameter("VariableValue", "variable_value", values.text),
    Parameter(
        "Variables", "variables", _variables, "On end: last values. Those that raised no change event count."
    ),
    Parameter("LatestRecord", "latest_record", values.watermark, "On end: the highest delta value seen."),
)


@dataclass(frozen=True)
class SsisEvent:
    kind: EventKind
    id: str
    at: datetime
    # Each with its load type. Only a begin event has them.
    tables: dict[TableName, str | None]
    reading: Reading

    def get(self, attribute: str) -> Any:
        return self.reading.values.get(attribute)

    @property
    def is_of_package(self) -> bool:
        """Whether it is the start or end of a whole package, which SSIS raises as it does a task's."""
        source, package = self.get("source_id"), self.get("package_id")
        return bool(self.kind in _START_OR_END and source and package and fold(source) == fold(package))

    @property
    def is_of_task(self) -> bool:
        """Whether it is the start or end of a task."""
        return self.kind in _START_OR_END and not self.is_of_package


def read_event(given: Any) -> SsisEvent:
    reading = PARAMETERS.read(_for_its_kind(given) if isinstance(given, dict) else given)
    said = reading.values
    if not (said.get("pipeline_id") or said.get("log_id")):
        raise InvalidInput("ExecutionInstanceGUID is required.")
    if names_a_secret(_variable_name(said)):
        said["variable_value"] = MASK
    begins = said["kind"] is EventKind.BEGIN
    event_id = said.get("event_id") or fingerprint(said)
    reading.drop_future("DateTime", "at")
    reading.drop_future("EventHandlerStartTime", "handled_at")
    reading.drop_future("StartTime", "started_at")
    return SsisEvent(
        kind=said["kind"],
        id=event_id,
        at=(begins and said.get("started_at")) or said.get("at") or said.get("handled_at") or timezone.now(),
        tables=read_tables(said.get("tables", []), reading.warnings) if begins else {},
        reading=reading,
    )


def _for_its_kind(given: dict[str, Any]) -> dict[str, Any]:
    """Reads `Tables` only on a begin event, so that a bad list does not also get the OnError refused."""
    named = {_unqualified(name): value for name, value in given.items()}
    if _KINDS.get(fold(str(member(named, "Event")))) is EventKind.BEGIN:
        return named
    return {name: value for name, value in named.items() if plain(name) not in _ON_BEGIN_ONLY}


def reports_of(
    event: SsisEvent, run: dict[str, Any], tables: Collection[TableName] = (), changed: Collection[str] = ()
) -> list[StatusReport]:
    """The event's reports, its own last.

    `run` has the parameters that name the run, which loads `tables` and has reported the `changed` variables.
    """
    shared = run | {
        "Process": "SSIS",
        "WorkflowID": event.get("workflow_id"),
        "DateTime": event.at,
        "EventID": event.id,
    }
    if event.kind is EventKind.BEGIN:
        # A package begins once, whatever else differs between two tries.
        start = shared | {"Step": "Start load", "EventID": event.kind, "Inputs": event.get("inputs")}
        reports = [
            read_report(start | table_parameters(table) | {"LoadType": load_type}, alive=True)
            for table, load_type in event.tables.items()
        ] or [read_report(start, whole_run=True, alive=True)]
    elif event.kind is EventKind.VARIABLE:
        variable = {
            "VariableName": _variable_name(event.reading.values),
            "VariableID": event.get("variable_id"),
            "VariableDescription": event.get("variable_description"),
        }
        reports = _variable(shared, variable, event.get("variable_value"), tables)
    elif event.kind is EventKind.END:
        end = shared | {"EventID": event.kind}
        # The last value of a variable that raised change events is counted already.
        known = {fold(_unqualified(name)) for name in changed}
        reports = [
            report
            for name, value in (event.get("variables") or {}).items()
            if fold(_unqualified(name)) not in known
            for report in _variable(end, {"VariableName": name}, value, tables)
        ]
        end |= {"Step": "End load", "Status": "Succeeded", "LatestRecord": event.get("latest_record")}
        reports.append(read_report(end, whole_run=True))
    elif event.is_of_package and event.kind is EventKind.TASK_END:
        # SSIS raises this after a failure too, so it says only that the package is over.
        reports = [read_report(shared | {"Step": "End package"}, whole_run=True, ends_run=True)]
    else:
        reports = [read_report(shared | _task_step(event), whole_run=True, task=_task(event))]
    carry_over(event.reading, reports[-1])
    return reports


def table_parameters(table: TableName) -> dict[str, Any]:
    return {"Source": table.source, "Schema": table.schema, "Table": table.table, "Target": table.target}


def _task(event: SsisEvent) -> tuple[str, bool] | None:
    """The task that the event opens or closes, and whether it is open now."""
    if not event.is_of_task:
        return None
    return fold(event.get("source_id") or event.get("source_name") or ""), event.kind is EventKind.TASK_START


def _task_step(event: SsisEvent) -> dict[str, Any]:
    task = event.get("source_name")
    step: dict[str, Any] = {
        "Metrics": _metrics(
            event.kind, SourceID=event.get("source_id"), SourceName=task, ErrorCode=event.get("error_code")
        )
    }
    if event.kind is EventKind.ERROR:
        return step | {"Step": _step("Error", task), "Status": "Failed", "Log": event.get("error")}
    # SSIS ends a task that failed like any other, so an end has no status.
    label = "Start task" if event.kind is EventKind.TASK_START else "End task"
    return step | {"Step": _step(label, task), "Log": event.get("source_description")}


def _variable(
    shared: dict[str, Any], variable: dict[str, Any], value: Any, tables: Collection[TableName]
) -> list[StatusReport]:
    name = variable["VariableName"]
    shared = shared | {"EventID": fingerprint(fold(shared["EventID"]), name)}
    step = {
        "Step": _step("Variable", name),
        "Log": value,
        "Metrics": _metrics(EventKind.VARIABLE, **variable),
    }
    change = read_report(shared | step, whole_run=True)
    count = read_count_name(_unqualified(name)[:MAX_NAME_LENGTH])
    if not (count and count.says_count):
        return [change]
    rows = shared | {"Step": count.step, "Rows": value, "Log": f"From the variable {name}."}
    # Any other word must be the table's name, or `SourceFileCount` would be taken for rows.
    named = [table for table in tables if count.rest in _spellings(table)]
    if len(named) == 1:
        return [read_report(rows | table_parameters(named[0])), change]
    return [change] if count.rest else [read_report(rows), change]


def _spellings(table: TableName) -> set[str]:
    names = (table.table, f"{table.schema} {table.table}", table.target, table.target.rpartition(".")[2])
    return set(map(other_words, names)) - {""}


def _variable_name(said: dict[str, Any]) -> str:
    return said.get("variable_name") or said.get("source_name") or "unnamed"


def _unqualified(name: str) -> str:
    """`System::PackageName` is `PackageName`."""
    return name.rpartition("::")[2]


def _metrics(kind: EventKind, **facts: Any) -> dict[str, Any]:
    return {"Event": kind.value} | {name: value for name, value in facts.items() if value is not None}


def _step(label: str, name: str | None) -> str:
    """The label keeps a task that is named `Start load` from being read as that step."""
    return f"{label}: {name or 'unnamed'}"[:MAX_NAME_LENGTH]

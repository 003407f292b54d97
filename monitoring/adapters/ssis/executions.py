"""Stores an SSIS event as the reports of its execution, and answers it."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from loadmanagement.loads.locked_loads import Holder
from loadmanagement.tables.names import TableName
from monitoring.adapters.payloads import as_one
from monitoring.adapters.ssis.children import is_from_a_child
from monitoring.adapters.ssis.events import EventKind, SsisEvent, reports_of, table_parameters
from monitoring.adapters.ssis.stored_executions import Execution, execution_of
from monitoring.ingest.reports import Receipt, StatusReport, read_report
from monitoring.ingest.writing import write_load_statuses
from yres.lib.db.statements import Statement

_find_tables = Statement("monitoring.adapters.ssis", "find_tables")
_find_changed_variables = Statement("monitoring.adapters.ssis", "find_changed_variables")


class StartedLoad(Struct):
    load_id: int | None
    source: str
    schema: str
    table: str
    target: str
    latest_record: str | None
    proceed: bool
    held_by: Holder | None


class ExecutionReceipt(Receipt, kw_only=True):
    """On begin, `proceed` says that the package holds every table that it named."""

    execution_log_id: int
    loads: list[StartedLoad] = []


def write_ssis_event(environment_id: int, event: SsisEvent) -> tuple[StatusReport, ExecutionReceipt]:
    execution, parent = execution_of(environment_id, event)
    event.reading.values.setdefault("package_id", execution.package_id)
    run = {"PipelineID": execution.pipeline_id, "ParentPipelineID": parent and parent.pipeline_id}
    # The begin event has named the run already. A task's report that says nothing new takes one statement.
    if not (execution.has_begun and event.is_of_task):
        run |= {"PipelineName": execution.package_name, "Started_by": execution.user_name}
    tables = _tables(execution) if event.kind is EventKind.VARIABLE or event.get("variables") else ()
    reports = reports_of(event, run, tables, _changed_variables(execution) if event.get("variables") else ())
    if is_from_a_child(execution, event, reports[-1]):
        return reports[-1], ExecutionReceipt(duplicate=True, execution_log_id=execution.id)
    receipts = write_load_statuses(environment_id, reports, own_call=True)
    receipt = ExecutionReceipt(**asdict(as_one(receipts)), execution_log_id=execution.id)
    if event.kind is EventKind.BEGIN:
        _answer_begin(environment_id, event, run, receipts, receipt)
    return reports[-1], receipt


def _tables(execution: Execution) -> list[TableName]:
    return [TableName(*name) for name in _find_tables(run=execution.run_key)]


def _changed_variables(execution: Execution) -> list[str]:
    return [
        name for (name,) in _find_changed_variables(run=execution.run_key, event=EventKind.VARIABLE.value)
    ]


def _answer_begin(
    environment_id: int,
    event: SsisEvent,
    run: dict[str, Any],
    starts: list[Receipt],
    receipt: ExecutionReceipt,
) -> None:
    of_table = dict(zip(event.tables, starts, strict=False))
    receipt.proceed = receipt.logged and all(start.proceed for start in of_table.values())
    receipt.held_by = next((start.held_by for start in starts if start.held_by), None)
    if len(of_table) > 1:
        receipt.load_id = receipt.load_status = receipt.latest_record = None
    if event.get("all_or_none") and not receipt.proceed:
        refused = ", ".join(str(table) for table, start in of_table.items() if not start.proceed)
        cancel = run | {
            "Step": "End load",
            "Status": "Cancelled",
            "DateTime": event.at,
            "EventID": "AllOrNone",
        }
        cancel["Log"] = f"The package did not start, since it could not take {refused}."
        taken = [table for table, start in of_table.items() if start.proceed]
        write_load_statuses(
            environment_id, [read_report(cancel | table_parameters(table)) for table in taken]
        )
        of_table |= {t: replace(of_table[t], proceed=False) for t in taken}
    receipt.loads = [
        StartedLoad(start.load_id, *table, start.latest_record, start.proceed, start.held_by)
        for table, start in of_table.items()
    ]

"""Counts what a load really left in the warehouse, and reports it as the load's `Counted rows`."""

import time
from datetime import datetime

from django.db.models import CharField, Exists, OuterRef, QuerySet
from django.db.models.functions import Cast

from config_log.models import Level, ProcessLog
from config_log.process_log.lines import read_line, write_lines
from loadmanagement.loads.audit_keys import audit_keys_of
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog, UsedTable
from monitoring.ingest.reports import read_report
from monitoring.ingest.writing import write_load_status
from monitoring.warehouse.catalog import Relation
from monitoring.warehouse.connections import SECONDS_A_SWEEP, Warehouse
from monitoring.warehouse.errors import Unreachable, WarehouseError
from monitoring.warehouse.other_keys import refuse_ambiguous_keys
from yres.lib.errors import Conflict

_PROCEDURE = "Yres count"


def count_loads(now: datetime) -> int:
    counted = 0
    for warehouse in Warehouse.connected():
        deadline = time.monotonic() + SECONDS_A_SWEEP
        for load in _uncounted(warehouse).select_related("table").order_by("pk"):
            try:
                counted += _count(warehouse, load)
            except Unreachable:  # The table sizes show the outage, and the next sweep tries again.
                break
            except Conflict as error:
                _give_up(load, str(error))
            if time.monotonic() > deadline:
                break
    return counted


def _uncounted(warehouse: Warehouse) -> QuerySet[LoadLog]:
    """Only a table's latest load can be counted: the next one may overwrite its rows."""
    tables = warehouse.linked_tables().filter(count_after_load=True).exclude(history="")
    given_up = ProcessLog.objects.filter(
        run_key=OuterRef("run_key"), sp_name=_PROCEDURE, sp_step=Cast(OuterRef("pk"), CharField())
    )
    return LoadLog.objects.filter(
        ~Exists(given_up),
        pk__in=tables.values("latest_load"),
        status=Status.SUCCEEDED,
        counted_rows=None,
        # A rollback voids it.
        voided=False,
    )


def _count(warehouse: Warehouse, load: LoadLog) -> bool:
    table = load.table
    with warehouse.transaction() as connection:
        relation = connection.relation(table)
        condition = _rows_of(load, relation)
        rows = relation.count(condition)
    if not _uncounted(warehouse).filter(pk=load.pk).exists():
        return False
    report = {
        "PipelineID": load.pipeline_id,
        "Source_system": table.source,
        "Schema": table.schema,
        "Table": table.table,
        "Step": "Counted rows",
        "Rows": rows,
        "Log": f"Counted in {relation}: {condition}",
        "EventID": f"yres-count-{load.pk}",
    }
    return write_load_status(load.environment_id, read_report(report, takes_lock=False)).logged


def _rows_of(load: LoadLog, relation: Relation) -> str:
    table = load.table
    if table.history == UsedTable.History.AUDIT_KEYS:
        keys = audit_keys_of(LoadLog.objects.filter(pk=load.pk))
        refuse_ambiguous_keys(relation, keys)
        return " OR ".join(relation.among(column, keys) for column in table.key_columns)
    if load.etl_date is None:
        raise WarehouseError("It has no ETL date.")
    return relation.stamped(table.etl_date_column, load.etl_date)


def _give_up(load: LoadLog, cause: str) -> None:
    line = {
        "processID": load.pipeline_id,
        "spName": _PROCEDURE,
        "spStep": load.pk,
        "message1": f"{load} of {load.table} was not counted. {cause}",
        "EventID": "given up",
    }
    write_lines([read_line(load.environment_id, line, Level.WARNING)[0]])

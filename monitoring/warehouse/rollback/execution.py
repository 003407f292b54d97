"""Rollback and reset: previewing one, and carrying it out.

There are two databases and no commit that spans both, so the order is what keeps it safe:

1. We take the table's lock, and note the id of the warehouse's transaction.
2. The warehouse deletes, and does not commit. A failure up to here changes nothing.
3. We take the watermark back, and commit.
4. The warehouse commits.
5. We record the result and free the table.

After a crash the watermark is at worst behind the data, and `recovery` asks the warehouse how far it got.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import lt

from django.db import transaction
from django.utils.crypto import constant_time_compare, salted_hmac
from msgspec import Struct

from loadmanagement.models import DeletedLoad, UsedTable
from monitoring.warehouse.catalog import Relation
from monitoring.warehouse.connections import Warehouse
from monitoring.warehouse.errors import WarehouseError
from monitoring.warehouse.other_keys import refuse_ambiguous_keys
from monitoring.warehouse.rollback import records, recovery
from monitoring.warehouse.rollback.by_hand import tsql_script
from monitoring.warehouse.rollback.script import Counts, Script
from monitoring.warehouse.rollback.selection import (
    Target,
    Undo,
    etl_date_before,
    loads_that_stay,
    select,
    with_doubtful_loads,
)
from yres.lib.errors import Conflict, Refusal

_WEB_TURNS = threading.BoundedSemaphore(2)


class Preview(Struct, kw_only=True):
    kind: DeletedLoad.Kind
    table_id: int
    warehouse: str
    warehouse_table: str
    by_hand: bool
    script: str
    # The counts are null where they do not apply, and in a warehouse that we do not connect to.
    rows_to_delete: int | None
    rows_to_reopen: int | None
    rows_not_restored: int | None
    loads_undone: list[int]
    loads_fetched_again: list[int]
    latest_record: str | None
    latest_record_after: str | None
    confirm: str
    warnings: list[str]


@dataclass
class _Plan:
    table: UsedTable
    state: str
    warehouse: Warehouse
    undo: Undo
    script: Script | str

    def confirmation(self, rows: int | str | None) -> str:
        """Stands for this script, on this state of the table, deleting this many rows."""
        rows = "" if rows is None else rows
        subject = repr(
            [self.table.pk, self.state, self.undo.load_ids, self.undo.since, str(self.script), str(rows)]
        )
        return f"{rows}:{salted_hmac(__name__, subject, algorithm='sha256').hexdigest()[:32]}"


@contextmanager
def web_turn() -> Iterator[None]:
    """Only two threads of a web process wait for warehouses, so that another is left for pages."""
    if not _WEB_TURNS.acquire(blocking=False):
        raise Conflict("Other previews or rollbacks are waiting for a warehouse. Try again in a moment.")
    try:
        yield
    finally:
        _WEB_TURNS.release()


def preview(target: Target) -> Preview:
    with web_turn(), _planned(target, write=False) as plan:
        counts = plan.script.count() if isinstance(plan.script, Script) else Counts()
        table, undo = plan.table, plan.undo
        shown = Preview(
            kind=target.kind,
            table_id=table.pk,
            warehouse=plan.warehouse.name,
            warehouse_table=table.warehouse_table,
            by_hand=plan.warehouse.by_hand,
            script=str(plan.script),
            rows_to_delete=counts.to_delete,
            rows_to_reopen=counts.to_reopen,
            rows_not_restored=counts.not_restored,
            loads_undone=undo.load_ids,
            loads_fetched_again=loads_that_stay(table, undo) if table.latest_record else [],
            latest_record=table.latest_record,
            latest_record_after=records.watermark_after(table.pk, undo.since) if undo.since else None,
            confirm=plan.confirmation(counts.to_delete),
            warnings=[],
        )
        shown.warnings += _warnings(plan, shown)
    return shown


def carry_out(
    target: Target,
    confirm: str,
    *,
    reason: str,
    actor: str,
    rows_by_hand: int | None,
    progress: Callable[[str, int], None],
) -> None:
    """Do what the preview with this `confirm` showed, or nothing."""
    rollback = DeletedLoad(kind=target.kind, reason=reason, deleted_by=actor)
    try:
        with _planned(target, write=True) as plan:
            previewed_rows = confirm.partition(":")[0]
            if not constant_time_compare(confirm, plan.confirmation(previewed_rows)):
                raise records.Outdated(
                    "it is of something else, or the table has had a load or a change since"
                )
            _describe(rollback, plan)
            if isinstance(plan.script, Script):
                rollback.transaction_id = plan.script.relation.connection.transaction_id()
                records.begin(rollback, plan.state)
                progress(f"The warehouse is deleting {int(previewed_rows):,} rows.", rollback.pk)
                rollback.rows_deleted, rollback.rows_reopened = plan.script.run()
                if rollback.rows_deleted != int(previewed_rows):
                    raise records.Outdated(f"it would now delete {rollback.rows_deleted:,} rows")
                progress("Committing.", rollback.pk)
                records.rewind(rollback, plan.state)
            else:
                rollback.rows_deleted = rows_by_hand
                with transaction.atomic():
                    _record_by_hand(rollback, plan.state)
                    progress("Recorded.", rollback.pk)
    except Refusal as refusal:
        # Once the watermark has gone back, only the warehouse can say whether it has committed.
        if rollback.pk and not rollback.rewound_at:
            records.close(rollback, str(refusal))
        raise
    records.close(rollback)


@contextmanager
def _planned(target: Target, *, write: bool) -> Iterator[_Plan]:
    """What to do, within the warehouse's transaction if we connect to it."""
    for rollback in recovery.unsettled().filter(table_id=target.table_id):
        with suppress(WarehouseError):
            recovery.settle(rollback)
    table, state = records.read_free_table(target.table_id)
    warehouse = Warehouse.of(table)
    if not warehouse.writable:
        raise WarehouseError(
            f"Rollback and reset are off for warehouse {warehouse.name}. "
            f"{warehouse.variable}_WRITABLE=true turns them on."
        )
    if warehouse.by_hand:
        undo = with_doubtful_loads(table, select(table, target, warehouse.zone, warehouse.floor))
        yield _Plan(table, state, warehouse, undo, tsql_script(table, undo, warehouse.zone))
        return
    with warehouse.transaction(write=write) as connection:
        yield _Plan(table, state, warehouse, *_checked_script(connection.relation(table), target))


def _checked_script(relation: Relation, target: Target) -> tuple[Undo, Script]:
    table = relation.table
    undo = select(table, target, relation.warehouse.zone, lambda moment: _floor(relation, moment))
    if undo.reported_dates:
        undo = with_doubtful_loads(table, undo, relation.lead(table.etl_date_column, undo.reported_dates[-1]))
    script = Script(relation, undo)
    relation.check_deletable(script.updated_columns)
    if undo.audit_keys:
        refuse_ambiguous_keys(relation, undo.audit_keys)
    return undo, script


def _floor(relation: Relation, etl_date: datetime) -> datetime:
    """Far enough back to take in every load that the table's columns cannot tell from this one."""
    columns = relation.table.etl_date_column, relation.table.end_date_column
    floor = relation.floor(etl_date, columns)
    # A column that rounds up may give an earlier load the same time.
    while earlier := etl_date_before(relation.table, floor):
        if all(map(lt, relation.stored(earlier, columns), relation.stored(floor, columns))):
            break
        floor = relation.floor(earlier, columns)
    return floor


def _describe(rollback: DeletedLoad, plan: _Plan) -> None:
    rollback.environment_id, rollback.table = plan.table.environment_id, plan.table
    rollback.warehouse, rollback.by_hand = plan.warehouse.name, plan.warehouse.by_hand
    rollback.load_ids, rollback.since = plan.undo.load_ids, plan.undo.since
    rollback.etl_date = plan.undo.etl_date
    rollback.script = str(plan.script)


def _record_by_hand(rollback: DeletedLoad, state: str) -> None:
    records.begin(rollback, state)
    records.rewind(rollback, state)
    records.close(rollback)


def _warnings(plan: _Plan, shown: Preview) -> Iterator[str]:
    if shown.by_hand:
        yield (
            "Yres does not connect to this warehouse. Pause the table's pipelines, run the script yourself, "
            "and then confirm. If a load comes between, start again with a new preview."
        )
    if shown.rows_not_restored:
        yield f"{shown.rows_not_restored:,} rows were only updated by these loads, and cannot be restored."
    elif shown.by_hand and plan.undo.audit_keys:
        yield "Rows that these loads only updated cannot be restored. The script counts them."
    if later := shown.loads_fetched_again:
        yield (
            f"The next delta load will also fetch the rows of {len(later):,} later "
            f"{'load that stays' if len(later) == 1 else 'loads that stay'}, from load {later[0]} on."
        )
    if doubtful := plan.undo.doubtful_ids:
        yield (
            f"Other loads may lose rows too: {len(doubtful):,}, from load {doubtful[0]} on. They reported no "
            f"ETL date, or rows carry later dates than were reported, read in {plan.warehouse.time_zone} "
            f"({plan.warehouse.variable}_TIME_ZONE). The watermark goes back to before those loads."
        )
    if isinstance(plan.script, Script) and plan.undo.reported_dates:
        yield from _doubts_about_dates(plan.script.relation, plan.undo.reported_dates[0])


def _doubts_about_dates(relation: Relation, etl_date: datetime) -> Iterator[str]:
    """Signs that the pipeline does not stamp its rows with the ETL date that it reports."""
    start, end = relation.table.etl_date_column, relation.table.end_date_column
    if not relation.count(relation.stamped(start, etl_date)):
        yield (
            "No row carries this load's ETL date. If the load did write rows, the pipeline stamps another "
            f"time than it reports, or not in {relation.warehouse.time_zone}: check before you go on."
        )
    just_before = [
        relation.compare(end, ">=", etl_date - timedelta(seconds=1)),
        relation.compare(end, "<", etl_date),
    ]
    if relation.column(end).type != "date" and (rows := relation.count(" AND ".join(just_before))):
        yield f"{rows:,} versions were closed in the second before this load's ETL date. They stay closed."

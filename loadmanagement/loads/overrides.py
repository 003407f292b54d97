"""What operators do by hand. Each needs a reason and is audited."""

from django.db import transaction
from django.utils import timezone

from config_log.events.recording import record_event
from loadmanagement.loads import state, watermarks
from loadmanagement.loads.locked_loads import LockedLoads
from loadmanagement.loads.statuses import FailureKind
from loadmanagement.models import LoadLog, UsedTable
from yres.lib.errors import Conflict, InvalidInput
from yres.lib.input.text import clean, clean_log


@transaction.atomic
def release_load(load: LoadLog, *, reason: str, actor: str) -> None:
    """Free a load's table, and fail the load if it is open. The run's real result still replaces this."""
    reason = required_reason(reason)
    locked = _lock(load.table_id)
    current = locked.get(load.table_id, load.pk)
    if current is None:
        raise Conflict(f"Load {load.pk} has ended, so there is nothing to release.")
    locked.put(
        state.presume_failed(current, FailureKind.RELEASED, locked.now, f"Released by {actor}: {reason}")
    )
    locked.save()
    detail = f"Released load {load.pk} of {load.table}. Reason: {reason}"
    record_event(
        load.environment_id,
        "RELEASE_LOAD",
        object_type="LOAD",
        object_name=str(load.pk),
        detail=detail,
        actor=actor,
    )


@transaction.atomic
def set_watermark(table: UsedTable, latest_record: str, *, reason: str, actor: str) -> None:
    """Set a table's watermark, and void its loads so far."""
    reason = required_reason(reason)
    locked = _lock(table.pk)
    before = locked.tables[table.pk].latest_record
    if before and latest_record == clean(before) != before:
        raise InvalidInput("latest_record is the watermark with its secret masked. Give the whole value.")
    watermarks.start_from(table.pk, latest_record, locked.now)
    detail = f"Watermark changed from {clean(before or 'none')} to {clean(latest_record)}. Reason: {reason}"
    record_event(
        table.environment_id,
        "SET_WATERMARK",
        object_type="TABLE",
        object_name=str(table),
        detail=detail,
        actor=actor,
    )


def _lock(table_id: int) -> LockedLoads:
    locked = LockedLoads([table_id], timezone.now())
    if table_id not in locked.tables:
        raise Conflict(f"Table {table_id} has been merged or deleted just now.")
    return locked


def required_reason(reason: str) -> str:
    if not reason.strip():
        raise InvalidInput("reason is required.")
    return clean_log(reason.strip())

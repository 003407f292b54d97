"""What a rollback, a reset, an operator and a merge do to a watermark. Call these with the table locked."""

from datetime import datetime

from django.db.models import Max
from django.utils import timezone

from loadmanagement.loads import mending
from loadmanagement.loads.locked_loads import LockedLoads
from loadmanagement.loads.statuses import Overruled, Status
from loadmanagement.loads.watermark_values import Scale
from loadmanagement.models import LoadLog, UsedTable
from yres.lib.input.text import clean


def refresh(table_id: int, since: datetime | None = None) -> None:
    """Find the table's latest load again, and judge its loads from `since` on again."""
    locked = LockedLoads([table_id], timezone.now())
    locked.refresh(table_id, since)
    locked.save()
    mending.tables_changed([table_id])


def rewind(table_id: int, since: datetime | None = None) -> None:
    """Take the watermark back to before `since`, or clear it, because the data from then on is gone."""
    now = timezone.now()
    loads = LoadLog.objects.filter(table_id=table_id).exclude(overruled=Overruled.UNDONE)
    undone = loads.filter(happened_at__gte=since) if since else loads
    undone.update(overruled=Overruled.UNDONE, voided=True, watermark_at=None, streamed_at=None)
    table = UsedTable.objects.filter(pk=table_id)
    table.update(voided_until=now)
    (table.filter(given_at__gte=since) if since else table).update(given_record=None, given_at=None)
    if since is None:
        _store(table_id, None)
    refresh(table_id, since)


def start_from(table_id: int, latest_record: str, now: datetime, *, is_past: bool = False) -> None:
    """Replace the watermark and its kind, whatever the loads so far have said.

    `is_past` says that it was set earlier, at `now`, so that the loads since then still count.
    """
    loads = LoadLog.objects.filter(table_id=table_id, overruled=None)
    if is_past:
        loads = loads.filter(happened_at__lte=now)
    loads.update(overruled=Overruled.SUPERSEDED, voided=True, watermark_at=None)
    table = UsedTable.objects.filter(pk=table_id)
    before, given_at, given_record = table.values_list("given_before", "given_at", "given_record").get()
    if given_at and given_record and given_at < now:
        before[given_at.isoformat()] = clean(given_record)
    table.update(given_record=latest_record, given_at=now, given_before=before, voided_until=now)
    _store(table_id, latest_record)


def after_merge(table_id: int) -> None:
    """Give a table that has taken in another's loads the watermark of the latest good load that has one."""
    loads = LoadLog.objects.filter(table_id=table_id)
    heard = loads.exclude(status=Status.SKIPPED).aggregate(last_load_at=Max("happened_at"))
    heard |= loads.aggregate(last_report_at=Max("last_report_at"))
    heard |= loads.exclude(watermark_at=None).aggregate(last_result_at=Max("finished_at"))
    UsedTable.objects.filter(pk=table_id).update(**heard)
    usable = loads.filter(good=True, voided=False, watermark_refused=None, latest_record__isnull=False)
    latest = usable.order_by("happened_at", "id").last()
    if latest is None or latest.latest_record is None:
        return refresh(table_id)
    # All of them, so that the next one wins if the latest is voided. Otherwise a late report would have them
    # judged against the other table's values, which they never saw, and make some of them backfills.
    usable.filter(sets_outright=False).update(sets_outright=True)
    scale = Scale().learn(latest.latest_record)
    other_kind = UsedTable.objects.filter(pk=table_id).exclude(watermark_kind=scale.kind)
    other_kind.update(watermark_kind=scale.kind, date_orders=list(scale.date_orders) or None)
    return refresh(table_id, latest.happened_at)


def _store(table_id: int, latest_record: str | None) -> None:
    scale = Scale().learn(latest_record) if latest_record else Scale()
    UsedTable.objects.filter(pk=table_id).update(
        latest_record=latest_record and clean(latest_record),
        latest_record_as_sent=latest_record,
        watermark_load=None,
        watermark_kind=scale.kind,
        date_orders=list(scale.date_orders) or None,
    )

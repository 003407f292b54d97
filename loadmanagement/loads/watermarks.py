"""What a rollback, a reset, an operator and a merge do to a watermark. Call these with the table locked."""

from datetime import datetime

from django.db.models import Max, QuerySet, Value
from django.db.models.functions import Greatest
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


def start_from(table_id: int, latest_record: str, now: datetime) -> None:
    """Replace the watermark and its kind, whatever the loads so far have said."""
    _supersede(table_id, LoadLog.objects.filter(table_id=table_id), latest_record, now)
    _store(table_id, latest_record)


def after_merge(into: UsedTable, other: UsedTable) -> None:
    """Settle the watermark of a table that has taken in the other's loads.

    It is that of the latest good load that has one, unless an operator has set one since, on either table.
    """
    loads, table = LoadLog.objects.filter(table_id=into.pk), UsedTable.objects.filter(pk=into.pk)
    # A load from before either table's rollback is undone, however late we hear of it.
    table.update(voided_until=max(filter(None, (into.voided_until, other.voided_until)), default=None))
    # All of them, so that the next one wins if the latest is voided. Otherwise a late report would have them
    # judged against the other table's values, which they never saw, and make some of them backfills.
    good = loads.filter(good=True, watermark_refused=None, latest_record__isnull=False)
    good.filter(sets_outright=False).update(sets_outright=True)
    by_hand = [(it.given_at, it.given_record) for it in (into, other) if it.given_at and it.given_record]
    given_at, given_record = max(by_hand, default=(None, None))
    if given_at and given_record:
        _supersede(into.pk, loads.filter(happened_at__lte=given_at), given_record, given_at)

    heard = loads.exclude(status=Status.SKIPPED).aggregate(last_load_at=Max("happened_at"))
    heard |= loads.aggregate(last_report_at=Max("last_report_at"))
    heard |= loads.exclude(watermark_at=None).aggregate(last_result_at=Max("finished_at"))
    table.update(**heard)

    latest = good.filter(voided=False).order_by("happened_at", "id").last()
    if latest and latest.latest_record:
        scale = Scale().learn(latest.latest_record)
        other_kind = table.exclude(watermark_kind=scale.kind)
        other_kind.update(watermark_kind=scale.kind, date_orders=list(scale.date_orders) or None)
    elif given_record:
        _store(into.pk, given_record)
    refresh(into.pk, latest.happened_at if latest else None)


def _supersede(table_id: int, loads: QuerySet[LoadLog], given_record: str, given_at: datetime) -> None:
    """Note a watermark that was set by hand, which takes the place of these loads' values."""
    loads.filter(overruled=None).update(overruled=Overruled.SUPERSEDED, voided=True, watermark_at=None)
    table = UsedTable.objects.filter(pk=table_id)
    before, last_at, last_record = table.values_list("given_before", "given_at", "given_record").get()
    if last_at and last_record and last_at < given_at:
        before[last_at.isoformat()] = clean(last_record)
    table.update(
        given_record=given_record,
        given_at=given_at,
        given_before=before,
        # At a merge the value may be older than a rollback.
        voided_until=Greatest("voided_until", Value(given_at)),
    )


def _store(table_id: int, latest_record: str | None) -> None:
    scale = Scale().learn(latest_record) if latest_record else Scale()
    UsedTable.objects.filter(pk=table_id).update(
        latest_record=latest_record and clean(latest_record),
        latest_record_as_sent=latest_record,
        watermark_load=None,
        watermark_kind=scale.kind,
        date_orders=list(scale.date_orders) or None,
    )

"""Which loads are backfills, among those from before a watermark was set by hand.

They no longer move the watermark, but a good one still mends failures. So when one of them reports late,
they are judged again, by the watermarks that the table had in their time.
"""

from datetime import datetime

from loadmanagement.loads.history import BEGINNING, History, Position
from loadmanagement.loads.judging import Watermark, judge_value, position_of, value_of
from loadmanagement.loads.statuses import Overruled, Status
from loadmanagement.loads.watermark_values import Scale
from loadmanagement.models import LoadLog, UsedTable


def judge_superseded(history: History, position: Position) -> None:
    """Judge a locked table's superseded loads from a position on."""
    table_id = history.table.id
    given_before = UsedTable.objects.values_list("given_before", flat=True).get(pk=table_id)
    given = sorted((datetime.fromisoformat(at), value) for at, value in given_before.items())
    loads = history.loads_from((_start_of_last_good(table_id, position[0]), 0)).values()
    watermarks: list[Watermark] = []
    scale = Scale()
    for load in sorted((load for load in loads if load.overruled == Overruled.SUPERSEDED), key=position_of):
        while given and given[0][0] <= load.happened_at:
            _, by_hand = given.pop(0)
            watermarks, scale = [Watermark(BEGINNING, 0, by_hand, BEGINNING)], Scale().learn(by_hand)
        value = value_of(load, scale)
        if value and load.status == Status.SUCCEEDED and not load.is_declared_backfill:
            scale = scale.learn(value)
        judgement = judge_value(load, watermarks, scale)
        if position_of(load) >= position:
            load = history.revise(load.id, backfill=judgement.backfill)
        if judgement.watermark_at and value and load.result and not load.backfill:
            watermarks.append(Watermark(judgement.watermark_at, load.id, value, load.result.at))


def _start_of_last_good(table_id: int, before: datetime) -> datetime:
    """The watermark was not above that load's value when it started, so earlier loads need not be read."""
    good = LoadLog.objects.filter(
        table_id=table_id, good=True, watermark_refused=None, latest_record__isnull=False
    )
    earlier = good.filter(overruled=Overruled.SUPERSEDED, happened_at__lt=before, last_report_at__lt=before)
    return earlier.order_by("-happened_at").values_list("happened_at", flat=True).first() or before

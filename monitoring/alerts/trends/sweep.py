"""The chore that measures each table's growth once a day."""

from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.db.models import Exists, OuterRef, Subquery

from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.history import changed_tables
from monitoring.alerts.models import Growth, Progress
from monitoring.alerts.progress import LOOK_BACK
from monitoring.alerts.trends.fitting import WEEKS, rising
from yres.lib.db.statements import Statement, as_array

CHORE = "trends"
TABLES_A_SWEEP = 100
# A smaller rise is not worth anybody's time.
LEAST_SECONDS, LEAST_ROWS = 60, 1000
_DAY = timedelta(days=1)

_weeks = Statement("monitoring.alerts.trends", "weeks")
_decode = msgspec.json.Decoder(tuple[list[float | None], list[float | None]]).decode


@transaction.atomic
def measure_growth(now: datetime) -> int:
    progress = Progress.objects.lock(CHORE)
    changed = changed_tables((progress.at or now) - LOOK_BACK)
    # History that is sent or imported afterwards does not wait a day.
    rewritten = [pk for pk, earliest in changed.items() if earliest < now - 2 * _DAY]
    Growth.objects.filter(pk__in=rewritten).update(is_outdated=True)
    progress.reach(now)

    stored = Growth.objects.filter(pk=OuterRef("pk"))
    is_fresh = Exists(stored.filter(is_outdated=False, measured_at__gt=now - _DAY))
    due = UsedTable.objects.filter(~is_fresh, active=True, latest_load__isnull=False)
    ordered = due.order_by(Subquery(stored.values("measured_at")).asc(nulls_first=True), "pk")
    environments = dict(ordered.values_list("pk", "environment_id")[:TABLES_A_SWEEP])
    if not environments:
        return 0
    measured = []
    for pk, text in _weeks(tables=as_array(environments), weeks=WEEKS, until=now):
        seconds, counts = _decode(text)
        runtime, rows = rising(seconds, LEAST_SECONDS), rising(counts, LEAST_ROWS)
        measured.append(
            Growth(
                table_id=pk,
                environment_id=environments[pk],
                measured_at=now,
                runtime=runtime,
                seconds_added=runtime.last - runtime.first if runtime else None,
                rows=rows,
                # A table that began nearly empty would otherwise head the list.
                times_larger=rows.last / max(rows.first, LEAST_ROWS) if rows else None,
            )
        )
    fields = ["measured_at", "is_outdated", "runtime", "seconds_added", "rows", "times_larger"]
    Growth.objects.bulk_create(measured, update_conflicts=True, unique_fields=["table"], update_fields=fields)
    return len(measured)

"""Suggests the deadline that a table has been meeting anyway."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q, QuerySet

from config_log.history import recording
from loadmanagement.models import LoadLog, UsedTable
from loadmanagement.tables.schedules import zone_named
from monitoring.alerts.days import DAY, as_date, day_start
from monitoring.alerts.deadlines.policy import policies_of, terms_in_words
from monitoring.alerts.models import SourceExpectation
from yres.lib.input.names import fold

HISTORY = timedelta(weeks=5)
MIN_LOADS = 4
MARGIN_SECONDS, ROUND_TO_SECONDS = 3600, 1800
# A weekday is expected if the table loaded on this share of them.
REGULAR = 0.7
# A table's reports wait while its new deadline is written, so the transactions are kept short.
TABLES_A_TRANSACTION = 100


class Suggestion(NamedTuple):
    deadline: str
    max_age_seconds: int | None
    loads: int
    zone: str

    @property
    def in_words(self) -> str:
        return terms_in_words(self.deadline, self.zone, self.max_age_seconds, "")


def without_deadline(environment_id: int) -> QuerySet[UsedTable]:
    undecided = Q(deadline="", max_age_seconds=None)
    sources = SourceExpectation.objects.filter(environment_id=environment_id).exclude(undecided)
    tables = UsedTable.objects.filter(undecided, environment_id=environment_id, active=True)
    decided = set(map(fold, sources.values_list("source", flat=True)))
    spellings = tables.order_by().values_list("source", flat=True).distinct()
    return tables.exclude(source__in=[source for source in spellings if fold(source) in decided])


def suggestions(table_ids: Collection[int], now: datetime) -> dict[int, Suggestion]:
    policy = policies_of(UsedTable.objects.filter(pk__in=table_ids))
    loads = LoadLog.objects.filter(table__in=table_ids, good=True, happened_at__gt=now - HISTORY)
    found = {}
    for table_id, finishes in loads.values_list("table").annotate(times=ArrayAgg("finished_at")):
        if suggestion := suggest(sorted(finishes), zone_named(policy[table_id].zone), now):
            found[table_id] = suggestion
    return found


def accept(tables: QuerySet[UsedTable], now: datetime) -> int:
    """Give the tables the deadlines that are suggested for them, and say how many got one."""
    found = suggestions(list(tables.values_list("pk", flat=True)), now)
    ids = sorted(found)
    for start in range(0, len(ids), TABLES_A_TRANSACTION):
        _store({pk: found[pk] for pk in ids[start : start + TABLES_A_TRANSACTION]})
    return len(found)


def _store(found: dict[int, Suggestion]) -> None:
    alike: dict[tuple[str, int | None], list[int]] = {}
    for table_id, suggestion in found.items():
        alike.setdefault((suggestion.deadline, suggestion.max_age_seconds), []).append(table_id)
    with recording(UsedTable.objects.filter(pk__in=found)):
        # Lock the tables in the order in which reports do, to avoid a deadlock.
        list(
            UsedTable.objects.filter(pk__in=found).select_for_update(no_key=True).order_by("pk").values("pk")
        )
        for (deadline, max_age), ids in alike.items():
            UsedTable.objects.filter(pk__in=ids).update(deadline=deadline, max_age_seconds=max_age)


def suggest(finishes: Sequence[datetime], zone: ZoneInfo, now: datetime) -> Suggestion | None:
    """From a table's finish times, the oldest first. None unless it has loaded regularly for a week."""
    if len(finishes) < MIN_LOADS or finishes[-1] - finishes[0] < timedelta(days=6, hours=12):
        return None
    gaps = [(b - a).total_seconds() for a, b in pairwise(finishes)]
    if median(gaps) < DAY * 3 / 4:
        return Suggestion(
            "", _rounded(1.5 * _nearly_highest(gaps, len(gaps) // 200)), len(finishes), zone.key
        )

    clocks = [_clock(finish, zone) for finish in finishes]
    start = day_start(clocks)
    # Each day's first finish, in seconds after its midnight.
    firsts = {(day := int((clock - start) // DAY)): clock - day * DAY for clock in reversed(clocks)}
    today = int((_clock(now, zone) - start) // DAY)
    chances = Counter(day % 7 for day in range(min(firsts), max(today, max(firsts) + 1)))
    regular = [
        day for day, loads in Counter(d % 7 for d in firsts).items() if loads >= REGULAR * chances[day]
    ]
    times = [time for day, time in firsts.items() if day % 7 in regular]
    if len(times) < MIN_LOADS:
        return None
    days_on, seconds = divmod(_rounded(_nearly_highest(times, len(times) // 10) + MARGIN_SECONDS), DAY)
    weekdays = sorted(as_date(day + days_on).isoweekday() for day in regular)
    return Suggestion(_schedule(seconds, weekdays), None, len(finishes), zone.key)


def _schedule(seconds: int, weekdays: list[int]) -> str:
    hour, minute = divmod(seconds // 60, 60)
    if len(weekdays) == 7:
        return f"{hour:02}:{minute:02}"
    unbroken = 2 < len(weekdays) == weekdays[-1] - weekdays[0] + 1
    days = f"{weekdays[0]}-{weekdays[-1]}" if unbroken else ",".join(map(str, weekdays))
    return f"{minute} {hour} * * {days}"


def _clock(moment: datetime, zone: ZoneInfo) -> float:
    return moment.timestamp() + (moment.astimezone(zone).utcoffset() or timedelta()).total_seconds()


def _nearly_highest(values: list[float], outliers: int) -> float:
    return sorted(values)[-1 - outliers]


def _rounded(seconds: float) -> int:
    return math.ceil(seconds / ROUND_TO_SECONDS) * ROUND_TO_SECONDS

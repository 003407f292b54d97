"""Expected against delivered, for the overview: what is late now, and what the record has of a night."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q

from loadmanagement.loads.statuses import Status
from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.lateness import Lateness, lateness_of
from monitoring.alerts.deadlines.models import NOT_IN_TIME, Delivery, Outcome
from monitoring.alerts.deadlines.periods import CHORE
from monitoring.alerts.deadlines.policy import Policy, may_be_expected, policies_of
from monitoring.alerts.latest_loads import last_attempts
from monitoring.alerts.models import Progress
from monitoring.alerts.progress import LOOK_BACK
from yres.lib.db.ids import among
from yres.lib.db.statements import Statement

NEVER_STARTED, DELIVERED = "never started", "delivered"

_settled_tables = Statement("monitoring.alerts.deadlines", "settled_tables")


class Late(NamedTuple):
    lateness: Lateness
    # What became of the last attempt that could have met the deadline.
    reason: str
    load_id: int | None
    # Its row in the record, and by how much it was late, if it has been delivered since.
    delivery_id: int | None = None
    late_seconds: float | None = None


class Deliveries(NamedTuple):
    """These count tables. One that was delivered after its deadline is both delivered and late."""

    expected: int
    late: list[Late]
    excused: int = 0

    @property
    def delivered(self) -> int:
        return self.expected - self.excused - sum(late.reason != DELIVERED for late in self.late)

    @property
    def never_started(self) -> int:
        return sum(late.reason == NEVER_STARTED for late in self.late)


def deliveries(
    environment_id: int, since: datetime | None, now: datetime, settled: Collection[int] = ()
) -> Deliveries:
    """The tables that fell due after `since` or are late from before, those that never started first.

    The `settled` ones are known to have been delivered on time.
    """
    rows = _recorded(environment_id, since or now, now).filter(outcome=Outcome.LATE, delivered_at__lte=now)
    # A table that was late may have lost its deadline since.
    wanted = may_be_expected(environment_id) | Q(pk__in=rows.values("table"))
    others = UsedTable.objects.filter(wanted, environment_id=environment_id, active=True)
    tables = policies_of(others.exclude(pk__in=among(settled)))
    due = {
        lateness.policy.id: lateness
        for lateness in lateness_of(tables.values(), now)
        if lateness.late or since is None or lateness.due_at > since
    }
    late = {entry.lateness.policy.id: entry for entry in _explained([s for s in due.values() if s.late], now)}
    if since:
        late = _late_rows(rows, tables, now) | late
    excused = sum(bool(lateness.excuse) and pk not in late for pk, lateness in due.items())
    return Deliveries(len(settled) + len(due.keys() | late.keys()), _in_order(late), excused)


def deliveries_of_night(environment_id: int, start: datetime, end: datetime, now: datetime) -> Deliveries:
    """From the record, which neither a changed deadline nor retention alters, if that has got so far."""
    swept_at = Progress.objects.of(CHORE)
    if (swept_at or start) < end:
        until = min(end, now)
        settled = _settled(environment_id, start, until, swept_at) if swept_at else ()
        return deliveries(environment_id, start, until, settled)
    rows = _recorded(environment_id, start, end)
    not_in_time = rows.filter(outcome__in=NOT_IN_TIME)
    tables = policies_of(UsedTable.objects.filter(pk__in=not_in_time.values("table")))
    expected = rows.values("table").distinct().count()
    judged = rows.exclude(outcome=Outcome.EXCUSED).values("table").distinct().count()
    return Deliveries(expected, _in_order(_late_rows(not_in_time, tables, end)), expected - judged)


def _settled(environment_id: int, since: datetime, now: datetime, swept_at: datetime) -> set[int]:
    """The tables for which the record is still right, which saves judging most of them anew."""
    swept_at -= LOOK_BACK
    ((ids,),) = _settled_tables(environment=environment_id, since=since, now=now, swept_at=swept_at)
    return set(json.loads(ids))


def _recorded(environment_id: int, start: datetime, end: datetime) -> Any:
    return Delivery.objects.filter(
        environment=environment_id, product=None, due_at__gte=start, due_at__lt=end
    )


def _late_rows(rows: Any, tables: dict[int, Policy], at: datetime) -> dict[int, Late]:
    """By table, its worst. One that is still missed comes last, since it has no `late_seconds`."""
    columns = ("pk", "table_id", "due_at", "begins_at", "delivered_at", "load_id", "late_seconds")
    worst = {row.table_id: row for row in rows.order_by("late_seconds").values_list(*columns, named=True)}
    found, missed = {}, []
    for pk in worst.keys() & tables.keys():
        row = worst[pk]
        lateness = Lateness(tables[pk], row.due_at, row.begins_at, row.delivered_at, True)
        found[pk] = Late(lateness, DELIVERED, row.load_id, row.pk, row.late_seconds)
        if row.delivered_at is None:
            missed.append(lateness)
    for entry in _explained(missed, at):
        pk = entry.lateness.policy.id
        found[pk] = entry._replace(delivery_id=worst[pk].pk)
    return found


def _explained(overdue: list[Lateness], now: datetime) -> list[Late]:
    attempt_of = last_attempts({lateness.policy.id: now for lateness in overdue})
    late = []
    for lateness in overdue:
        attempt = attempt_of.get(lateness.policy.id)
        if attempt and (attempt.finished_at is None or attempt.finished_at > now):
            late.append(Late(lateness, "running", attempt.id))
        elif attempt and attempt.happened_at > lateness.begins_at:
            reason = "failed" if attempt.status == Status.FAILED else "backfilled or undone"
            late.append(Late(lateness, reason, attempt.id))
        else:
            late.append(Late(lateness, NEVER_STARTED, None))
    return late


def _in_order(late: dict[int, Late]) -> list[Late]:
    return sorted(
        late.values(),
        key=lambda e: (e.reason == DELIVERED, e.reason != NEVER_STARTED, e.lateness.policy.names),
    )

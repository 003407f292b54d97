"""The chore that keeps the record of deliveries.

A delivery follows from its period's deadline, the loads and the excuses. So a correction only has to say
which stretch of time is stale, and that is judged again in the same way as a deadline that has just passed.
"""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import islice, takewhile
from typing import Any, NamedTuple

from django.db import transaction

from loadmanagement.models import UsedTable
from loadmanagement.tables.schedules import zone_named
from monitoring.alerts.deadlines import cycles
from monitoring.alerts.deadlines.cycles import Cycle
from monitoring.alerts.deadlines.excuses import Calendar, Excuses, covers
from monitoring.alerts.deadlines.history import History, changed_tables, histories
from monitoring.alerts.deadlines.judging import AgeJudge, DeadlineJudge, Result, day_bounds, lateness_order
from monitoring.alerts.deadlines.periods import CHORE, update_periods
from monitoring.alerts.deadlines.policy import Policy, policies_of
from monitoring.alerts.deadlines.tallies import write_tallies
from monitoring.alerts.models import DeadlinePeriod, MaintenanceWindow, Progress
from monitoring.alerts.progress import LOOK_BACK
from yres.lib.db.statements import Statement, as_array, as_json

# Three years, and the month that began before them.
KEPT_FOR = timedelta(days=3 * 366 + 31)
# Stale stretches are worked off over several sweeps, the latest first, so that they hold up no alert.
# Writing a delivery counts as one unit of work, and so does reading this many loads.
WORK_A_SWEEP, LOADS_A_UNIT = 10_000, 5
STRETCHES_A_ROUND, CYCLES_A_STRETCH = 50, 62
# With more cycles than this to catch up on, as after an outage, they count as stale.
_CYCLES_AT_ONCE = 3

_INSTANT = timedelta.resolution
_PROGRESS = ("id", "ends_at", "recorded_since", "recorded_until", "next_at", "stale_since", "stale_until")

_history_starts = Statement("monitoring.alerts.deadlines", "history_starts")
_affected_deliveries = Statement("monitoring.alerts.deadlines", "affected_deliveries")
_write_deliveries = Statement("monitoring.alerts.deadlines", "write_deliveries")
_write_periods = Statement("monitoring.alerts.deadlines", "write_periods")


class Stretch(NamedTuple):
    """A period's cycles that end after `since`, up to `until`, the latest first. A maximum age's are days."""

    period: DeadlinePeriod
    since: datetime
    until: datetime
    cycles: list[Cycle]


@transaction.atomic
def record_deliveries(now: datetime) -> int:
    """Returns how many deliveries were judged."""
    progress = Progress.objects.lock(CHORE)
    now = max(now, progress.at or now)
    tables = policies_of(UsedTable.objects.all())
    periods = update_periods(tables, progress.at, now)
    recorder = Recorder(tables, now)
    recorder.note_changes(periods, (progress.at or now) - LOOK_BACK)
    recorder.record_new([period for period in periods if period.next_at and period.next_at <= now])
    recorder.work_off([period for period in periods if period.stale_until])
    recorder.store_progress()
    progress.reach(now)
    return recorder.judged


class Recorder:
    def __init__(self, tables: dict[int, Policy], now: datetime) -> None:
        self.tables, self.now, self.calendar = tables, now, Calendar()
        self.judged, self._loads_read = 0, 0
        self._touched: dict[int, DeadlinePeriod] = {}

    def note_changes(self, periods: list[DeadlinePeriod], since: datetime) -> None:
        """Mark as stale what late reports and new maintenance windows may have changed."""
        changed = changed_tables(since)
        for window in MaintenanceWindow.objects.filter(changed_at__gt=since, starts_at__lte=self.now):
            for pk in [pk for pk, table in self.tables.items() if covers(window, table)]:
                changed[pk] = min(window.starts_at, changed.get(pk, self.now))
        times = {
            period.pk: min(starts)
            for period in periods
            if (starts := [changed[pk] for pk in period.table_ids if pk in changed])
        }
        by_id = {period.pk: period for period in periods}
        for pk, cycle_end in _affected_deliveries(periods=as_json(times)) if times else ():
            if cycle_end:
                self._mark_stale(by_id[pk], cycle_end - _INSTANT, self._horizon(by_id[pk]))
        self._reach_back(
            [
                period
                for period in periods
                if period.is_first
                and (
                    period.next_at == period.starts_at
                    or times.get(period.pk, self.now) < period.recorded_since
                )
            ]
        )

    def record_new(self, periods: list[DeadlinePeriod]) -> None:
        stretches = []
        for period in periods:
            stretch = self._stretch(period, period.recorded_until, self._horizon(period), _CYCLES_AT_ONCE)
            if stretch.since > period.recorded_until:
                self._mark_stale(period, period.recorded_until, stretch.until)
            else:
                stretches.append(stretch)
            period.recorded_until, period.next_at = self._limit(period), None
            self._wake(period, _next_cycle_end(period, self.now))
        for start in range(0, len(stretches), 1000):
            self._record(stretches[start : start + 1000])

    def work_off(self, stale: list[DeadlinePeriod]) -> None:
        while stale and self._work() < WORK_A_SWEEP:
            stale.sort(key=lambda period: period.stale_until or self.now, reverse=True)
            stretches = []
            for period in stale[:STRETCHES_A_ROUND]:
                since = max(period.stale_since or self.now, period.recorded_since)
                until = min(period.stale_until or self.now, self._horizon(period))
                stretches.append(stretch := self._stretch(period, since, until, CYCLES_A_STRETCH))
                period.stale_until = stretch.since
                if stretch.since <= since:
                    period.stale_since = period.stale_until = None
                self._touched[period.pk] = period
            self._record(stretches)
            stale = [period for period in stale if period.stale_until]

    def store_progress(self) -> None:
        if self._touched:
            rows = [{name: getattr(period, name) for name in _PROGRESS} for period in self._touched.values()]
            _write_periods(periods=as_json(rows))

    def _work(self) -> float:
        return self.judged + self._loads_read / LOADS_A_UNIT

    def _reach_back(self, periods: list[DeadlinePeriod]) -> None:
        """Apply first deadlines to the stored loads, from when all of their tables had any."""
        if not periods:
            return
        starts: dict[int, datetime] = dict(
            _history_starts(tables=as_array({pk for p in periods for pk in p.table_ids}))
        )
        for period in periods:
            first = max(starts[pk] or self.now for pk in period.table_ids)
            if (since := max(first - _INSTANT, self.now - KEPT_FOR)) < period.recorded_since - _INSTANT:
                self._mark_stale(period, since, self._horizon(period))
                period.recorded_since = since

    def _mark_stale(self, period: DeadlinePeriod, since: datetime, until: datetime) -> None:
        period.stale_since = min(since, period.stale_since or since)
        period.stale_until = max(until, period.stale_until or until)
        self._touched[period.pk] = period

    def _wake(self, period: DeadlinePeriod, at: datetime) -> None:
        if period.ends_at is None:
            period.next_at = min(at, period.next_at or at)
        self._touched[period.pk] = period

    def _limit(self, period: DeadlinePeriod) -> datetime:
        """What falls due after this is not recorded."""
        return min(self.now, period.ends_at or self.now)

    def _horizon(self, period: DeadlinePeriod) -> datetime:
        """The latest cycle end that may have a delivery. A maximum age may pass before its day is over."""
        limit = self._limit(period)
        return _day_of(period, limit).ends_at if period.max_age_seconds else limit

    def _stretch(self, period: DeadlinePeriod, since: datetime, until: datetime, at_most: int) -> Stretch:
        """If there are more cycles than that, it has the latest and begins later."""
        found = list(islice(takewhile(lambda c: c.ends_at > since, _cycles(period, until)), at_most + 1))
        return Stretch(period, found.pop().ends_at if len(found) > at_most else since, until, found)

    def _record(self, stretches: Sequence[Stretch]) -> None:
        stretches = [stretch for stretch in stretches if stretch.cycles]
        if not stretches:
            return
        members = [[pk for pk in stretch.period.table_ids if pk in self.tables] for stretch in stretches]
        wanted = [
            (pk, _history_start(stretch), stretch.until)
            for stretch, table_ids in zip(stretches, members, strict=True)
            for pk in table_ids
        ]
        read, rows = histories(wanted), []
        for stretch, table_ids in zip(stretches, members, strict=True):
            period = stretch.period
            # A product is delivered when the last of its tables is.
            for results in zip(*(self._judge(stretch, pk, next(read)) for pk in table_ids), strict=True):
                result = max(results, key=lateness_order)
                pending = [r.due_at for r in results if r.due_at > self._limit(period)]
                if pending and not (period.max_age_seconds and result.due_at <= self._limit(period)):
                    period.recorded_until = min(period.recorded_until, result.cycle_end - _INSTANT)
                    self._wake(period, max(pending))
                else:
                    rows.append(_row(period, result))
            self.judged += len(stretch.cycles)
        bounds = [(stretch.period.pk, stretch.since, stretch.until) for stretch in stretches]
        write_tallies(_write_deliveries(rows=as_json(rows), stretches=as_json(bounds)))

    def _judge(self, stretch: Stretch, table_id: int, history: History) -> list[Result]:
        period, self._loads_read = stretch.period, self._loads_read + len(history.loads)
        excuses = self._excuses(period, self.tables[table_id])
        owed_since = min(period.starts_at, history.first_at or period.starts_at)
        if not period.max_age_seconds:
            return list(map(DeadlineJudge(history.loads, excuses, owed_since).judge, stretch.cycles))
        judge = AgeJudge(history.loads, excuses, owed_since, period.max_age_seconds)
        if stretch.until >= self.now and (expiry := judge.expiry(self.now)) > self.now:
            self._wake(period, expiry)
        limit = self._limit(period)
        return [judge.judge(_date(period, c.ends_at), period.recorded_since, limit) for c in stretch.cycles]

    def _excuses(self, period: DeadlinePeriod, table: Policy) -> Excuses:
        holidays = period.holidays or (table.holidays if period.product_id else "")
        return self.calendar.excuses(table._replace(zone=period.zone, holidays=holidays))


def _date(period: DeadlinePeriod, moment: datetime) -> date:
    return moment.astimezone(zone_named(period.zone)).date()


def _day_of(period: DeadlinePeriod, moment: datetime) -> Cycle:
    return Cycle("", period.zone, *day_bounds(_date(period, moment), zone_named(period.zone)))


def _cycles(period: DeadlinePeriod, until: datetime) -> Iterator[Cycle]:
    """Those that have ended by then, the latest first."""
    if not period.max_age_seconds:
        yield from cycles.back_from(cycles.last_cycle(period.deadline, period.zone, until))
    day = _day_of(period, until)
    while True:
        if day.ends_at <= until:
            yield day
        day = _day_of(period, day.begins_at - _INSTANT)


def _next_cycle_end(period: DeadlinePeriod, now: datetime) -> datetime:
    if period.max_age_seconds:
        return _day_of(period, now + timedelta(seconds=1)).ends_at
    return cycles.after(cycles.last_cycle(period.deadline, period.zone, now)).ends_at


def _history_start(stretch: Stretch) -> datetime:
    if stretch.period.max_age_seconds:
        return stretch.cycles[-1].begins_at
    return min(map(cycles.history_start, stretch.cycles))


def _row(period: DeadlinePeriod, result: Result) -> dict[str, Any]:
    load, has_margin = result.load, not (period.max_age_seconds or result.excuse)
    return {
        "period_id": period.pk,
        "environment_id": period.environment_id,
        "table_id": period.table_id,
        "product_id": period.product_id,
        "cycle_end": result.cycle_end,
        "due_at": result.due_at,
        "day": _date(period, result.due_at),
        "begins_at": result.begins_at,
        "outcome": result.outcome.value,
        "delivered_at": load and load.finished_at,
        "load_id": load and load.id,
        "margin_seconds": round((result.due_at - load.finished_at).total_seconds())
        if load and has_margin
        else None,
        "excuse": result.excuse and result.excuse.excuse,
        "retroactive": result.due_at < period.starts_at,
    }

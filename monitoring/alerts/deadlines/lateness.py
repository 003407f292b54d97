"""Which tables are late. It is worked out from the loads, so pages show it also when sweeps have stopped."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines import cycles
from monitoring.alerts.deadlines.cycles import Cycle
from monitoring.alerts.deadlines.excuses import Calendar
from monitoring.alerts.deadlines.history import histories
from monitoring.alerts.deadlines.judging import EARLY_SHARE, DeadlineJudge
from monitoring.alerts.deadlines.models import Delivery, Outcome
from monitoring.alerts.deadlines.policy import Policy, policies_of, product_policies
from monitoring.alerts.latest_loads import Latest, good_loads_at, last_good_loads
from monitoring.lineage.models import Product

_INSTANT = timedelta.resolution

# What `good_loads_at` gives, from a caller that has read it already.
Loaded = dict[tuple[int, datetime], Latest]


class Lateness(NamedTuple):
    policy: Policy
    # The deadline in question, and when the time to meet it began.
    due_at: datetime
    begins_at: datetime
    loaded_at: datetime | None
    late: bool
    # Why it is not late, although it was not delivered.
    excuse: str = ""


class Case(NamedTuple):
    """A table at some moment, with the cycle in question and its last good load by then."""

    policy: Policy
    at: datetime
    cycle: Cycle
    load: Latest | None = None

    @property
    def loaded_at(self) -> datetime | None:
        return self.load.finished_at if self.load else None

    def lateness(self, late: bool) -> tuple[datetime, Lateness]:
        return self.at, Lateness(self.policy, self.cycle.ends_at, self.cycle.begins_at, self.loaded_at, late)


def lateness_of(tables: Iterable[Policy], now: datetime) -> list[Lateness]:
    """Where each table that is expected stands at `now`. A new one is left out until it first falls due."""
    return [lateness for _, lateness in lateness_at((policy, now) for policy in tables)]


def late_at(
    moments: Iterable[tuple[Policy, datetime]], loaded: Loaded | None = None
) -> set[tuple[int, datetime]]:
    """Of these tables and moments, those at which the table was late, with the table as its id."""
    return {(lateness.policy.id, at) for at, lateness in lateness_at(moments, loaded) if lateness.late}


def late_products(now: datetime) -> dict[int, tuple[Policy, list[Lateness]]]:
    """Each product that is late by its own deadline, with the tables that it is waiting for."""
    products = [found for found in product_policies(Product.objects.all()).values() if found[0].is_expected]
    tables = policies_of(UsedTable.objects.filter(pk__in={pk for _, ids in products for pk in ids}))
    waiting: dict[Policy, list[Policy]] = defaultdict(list)
    for product, table_ids in products:
        for pk in table_ids:
            waiting[tables[pk].under(product)].append(product)
    found: dict[int, tuple[Policy, list[Lateness]]] = {}
    for lateness in lateness_of(waiting, now):
        for product in waiting[lateness.policy] if lateness.late else ():
            found.setdefault(product.id, (product, []))[1].append(lateness)
    return found


def excused_between(
    spans: Iterable[tuple[Policy, datetime, datetime]],
) -> set[tuple[int, datetime, datetime]]:
    """Of these tables and spans of time, those that a holiday or a maintenance window reached into."""
    calendar = Calendar()
    return {
        (policy.id, since, until)
        for policy, since, until in spans
        if (pause := next(calendar.excuses(policy).pauses_from(since), None)) and pause.starts_at <= until
    }


def next_due_times(tables: Iterable[Policy], now: datetime) -> dict[int, datetime]:
    """Each expected table's next deadline that is not excused, or when its data gets or got too old."""
    expected, calendar = [policy for policy in tables if policy.is_expected], Calendar()
    loaded = last_good_loads({policy.id: now for policy in expected if policy.max_age_seconds})
    found, with_excuses = {}, []
    for policy in expected:
        if policy.max_age_seconds:
            found[policy.id] = expiry(policy, loaded.get(policy.id), calendar)
            continue
        coming = cycles.after(cycles.last_cycle(policy.deadline, policy.zone, now))
        found[policy.id] = coming.ends_at
        if calendar.excuses(policy):
            with_excuses.append(Case(policy, now, coming))
    for case, judge in zip(with_excuses, judges(with_excuses, calendar), strict=True):
        # The last deadline may have moved to a day that is still to come.
        due_at, excuse = judge.due(cycle := cycles.before(case.cycle))
        while excuse or due_at <= now:
            past = max(excuse.ends_at - _INSTANT, cycle.ends_at) if excuse else cycle.ends_at
            due_at, excuse = judge.due(cycle := cycles.after(cycles.last_cycle(*cycle[:2], past)))
        found[case.policy.id] = due_at
    return found


def judges(cases: Sequence[Case], calendar: Calendar) -> Iterator[DeadlineJudge]:
    """For each case, one that can judge its cycle and the earlier ones since its load."""
    wanted = []
    for policy, at, cycle, load in cases:
        since = cycles.history_start(cycle)
        if load and load.happened_at <= cycle.begins_at:
            since = min(since, cycles.history_start(cycles.last_cycle(*cycle[:2], load.happened_at)))
        wanted.append((policy.id, since, at))
    for case, history in zip(cases, histories(wanted), strict=True):
        loads = [load for load in history.loads if load.finished_at <= case.at]
        owed_since = min(case.policy.registered_at, history.first_at or case.at)
        yield DeadlineJudge(loads, calendar.excuses(case.policy), owed_since)


def lateness_at(
    moments: Iterable[tuple[Policy, datetime]], loaded: Loaded | None = None
) -> Iterator[tuple[datetime, Lateness]]:
    """Where each table stands at its moment. For one still to come, that is if nothing loads until then."""
    expected = [(policy, at) for policy, at in moments if policy.is_expected]
    if not expected:
        return
    if loaded is None:
        loaded = good_loads_at((policy.id, at) for policy, at in expected)
    calendar, doubtful = Calendar(), []
    for policy, at in expected:
        load = loaded.get((policy.id, at))
        if policy.max_age_seconds:
            if lateness := _by_age(policy, load, calendar, at):
                yield at, lateness
            continue
        case = Case(policy, at, cycle := cycles.last_cycle(policy.deadline, policy.zone, at), load)
        if load is None and cycle.ends_at < policy.registered_at:
            continue
        # Most tables need no more than their last load: no rule refuses one that started this late.
        is_clear = load is not None and cycle.ends_at - load.happened_at <= EARLY_SHARE * cycle.length
        is_missing = load is None or load.happened_at <= cycle.begins_at
        if is_clear or (is_missing and not calendar.excuses(policy)):
            yield case.lateness(late=is_missing)
        else:
            doubtful.append(case)

    recorded, undecided = _recorded_deliveries(doubtful), []
    for case in doubtful:
        delivered_at = recorded.get((case.policy.id, case.policy.deadline, case.cycle.ends_at))
        if delivered_at and case.loaded_at and delivered_at <= case.loaded_at:
            yield case.lateness(late=False)
        else:
            undecided.append(case)
    for case, judge in zip(undecided, judges(undecided, calendar), strict=True):
        yield case.at, _by_history(case, judge)


def expiry(policy: Policy, load: Latest | None, calendar: Calendar) -> datetime:
    """When a table whose last good load is this one reaches its maximum age."""
    since = (load.finished_at if load else None) or policy.registered_at
    return calendar.excuses(policy).expiry(since, timedelta(seconds=policy.max_age_seconds or 0))


def _by_age(policy: Policy, load: Latest | None, calendar: Calendar, now: datetime) -> Lateness | None:
    due_at, age = expiry(policy, load, calendar), timedelta(seconds=policy.max_age_seconds or 0)
    finished = load.finished_at if load else None
    if finished and finished + age <= now < due_at:
        pause = next(calendar.excuses(policy).pauses_from(finished))
        return Lateness(policy, due_at, finished, finished, False, pause.excuse)
    if finished or due_at <= now:
        return Lateness(policy, due_at, finished or now - age, finished, due_at <= now)
    return None


def _recorded_deliveries(cases: list[Case]) -> dict[tuple[int, str, datetime], datetime]:
    """What the record has found delivered already, which saves reading those tables' earlier loads."""
    rows: Any = Delivery.objects.filter(
        table__in={case.policy.id for case in cases},
        due_at__in={case.cycle.ends_at for case in cases},
        delivered_at__isnull=False,
    ).values_list("table_id", "period__deadline", "due_at", "delivered_at")
    return {(table_id, deadline, due_at): delivered_at for table_id, deadline, due_at, delivered_at in rows}


def _by_history(case: Case, judge: DeadlineJudge) -> Lateness:
    """A deadline that is excused or has moved does not end the lateness of an earlier one."""
    policy, cycle = case.policy, case.cycle
    latest = result = judge.judge(cycle)
    while not result.load and (result.excuse or result.due_at > case.at):
        first = min(result.excuse.starts_at, cycle.ends_at) if result.excuse else cycle.ends_at
        result = judge.judge(cycle := cycles.last_cycle(policy.deadline, policy.zone, first - _INSTANT))
    if result.outcome == Outcome.MISSED and (case.load or result.due_at >= policy.registered_at):
        return Lateness(policy, result.due_at, result.begins_at, case.loaded_at, True)
    excuse = "" if latest.load else latest.excuse.excuse if latest.excuse else "Moved to the next working day"
    return Lateness(policy, latest.due_at, latest.begins_at, case.loaded_at, False, excuse)

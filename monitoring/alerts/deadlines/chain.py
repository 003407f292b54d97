"""The chain of loads behind a delivery: its table's attempts, then those of the input that it waited for."""

from collections.abc import Container
from datetime import datetime, timedelta
from typing import NamedTuple

from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.deadlines import cycles
from monitoring.alerts.deadlines.excuses import Calendar
from monitoring.alerts.deadlines.lateness import Case, judges
from monitoring.alerts.deadlines.models import Delivery
from monitoring.alerts.deadlines.policy import Policy, policies_of
from monitoring.alerts.findings.history import usual_runtimes
from monitoring.alerts.latest_loads import last_good_loads
from monitoring.lineage.graph import Graph
from yres.lib.causes import headline
from yres.lib.wording import duration

MAX_LINKS, ATTEMPTS_SHOWN = 20, 10
# A smaller difference from what is usual is not worth a remark.
_NOTABLE = timedelta(minutes=5)


class Link(NamedTuple):
    table: Policy
    # The latest of its attempts in the time in question, in their order, and how many came before those.
    attempts: list[LoadLog]
    earlier: int
    remarks: list[str]


def chain_of(delivery: Delivery, now: datetime) -> list[Link]:
    """From the table at the root to the one that was due."""
    period = delivery.period
    since = delivery.begins_at
    if period.deadline:
        since = cycles.last_cycle(period.deadline, period.zone, delivery.cycle_end).begins_at
    # A delivery that is still missed is explained by what happened until a cycle after it.
    until = delivery.delivered_at or min(now, delivery.due_at + (delivery.due_at - since))
    graph = Graph.of(delivery.environment_id)
    table_id = delivery.table_id or _last_ready(period.table_ids, since, until, set(period.table_ids))
    links: list[Link] = []
    while table_id and len(links) < MAX_LINKS:
        links.append(link := _link(delivery, table_id, since, until))
        delivered = [load for load in link.attempts if load.good]
        until = delivered[-1].happened_at if delivered else until
        inputs = sorted(graph.inputs.get(table_id, frozenset()) - {link.table.id for link in links})
        # A table that never started may be waiting for an input that usually loads, and did not start either.
        needed = () if link.attempts else _usual_starts(delivery, inputs)
        table_id = _last_ready(inputs, since, until, needed)
    return links[::-1]


def _last_ready(table_ids: list[int], since: datetime, until: datetime, needed: Container[int]) -> int | None:
    """Of these tables, one that had not loaded in that time, else the one that finished last.

    One that did not even try is taken to load less often and to hold nothing up, unless it is `needed`.
    """
    loaded = last_good_loads(dict.fromkeys(table_ids, until))
    ready = {pk: load.finished_at or since for pk, load in loaded.items() if load.happened_at > since}
    missing = [pk for pk in table_ids if pk not in ready]
    tried = LoadLog.objects.filter(table__in=missing, happened_at__gt=since, happened_at__lte=until)
    waiting = list(tried.order_by("happened_at").values_list("table_id", flat=True)[:1])
    waiting += [pk for pk in missing if pk in needed]
    return waiting[0] if waiting else max(ready, key=ready.__getitem__, default=None)


def _link(delivery: Delivery, table_id: int, since: datetime, until: datetime) -> Link:
    table = policies_of(UsedTable.objects.filter(pk=table_id))[table_id]
    loads = LoadLog.objects.filter(table=table_id, happened_at__gt=since, happened_at__lte=until)
    attempts = list(loads.defer("evidence", "script").order_by("-happened_at", "-pk")[:ATTEMPTS_SHOWN])[::-1]
    if not attempts:
        is_expired = delivery.load_id and not LoadLog.objects.filter(pk=delivery.load_id).exists()
        return Link(table, [], 0, ["Its loads have expired." if is_expired else "It never started."])

    remarks = []
    if failed := [load for load in attempts if load.status == Status.FAILED]:
        times = loads.filter(status=Status.FAILED).count()
        remarks.append(
            f"It failed{f' {times} times' if times > 1 else ''}: {headline(failed[-1].error or '')}"
        )
    if skipped := [load for load in attempts if load.blocked_by_id and load.status == Status.SKIPPED]:
        remarks.append(f"It was skipped while load {skipped[-1].blocked_by_id} held the table.")
    last = attempts[-1]
    if last.good and last.happened_at < delivery.begins_at and table_id == delivery.table_id:
        remarks.append("Its load started too early to count for this deadline.")
    if (usual := _usual_starts(delivery, [table_id]).get(table_id)) and last.happened_at - usual > _NOTABLE:
        remarks.append(f"Its last attempt started {duration(last.happened_at - usual)} later than usual.")
    runtime = usual_runtimes([last.pk]).get(last.pk)
    if runtime is not None and last.runtime and last.runtime - runtime > _NOTABLE:
        remarks.append(f"It took {duration(last.runtime)}, where {duration(runtime)} is usual.")
    return Link(table, attempts, loads.count() - len(attempts), remarks)


def _usual_starts(delivery: Delivery, table_ids: list[int]) -> dict[int, datetime]:
    """For those of the tables that usually load in a cycle like the delivery's, when they would start."""
    period = delivery.period
    if not (period.deadline and table_ids):
        return {}
    cycle = cycles.last_cycle(period.deadline, period.zone, delivery.cycle_end)
    tables = policies_of(UsedTable.objects.filter(pk__in=table_ids))
    cases = [Case(table, cycle.ends_at, cycle) for table in tables.values()]
    return {
        pk: cycle.begins_at + usual
        for pk, judge in zip(tables, judges(cases, Calendar()), strict=True)
        if (usual := judge.usual_start(cycle)) is not None
    }

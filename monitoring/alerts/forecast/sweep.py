"""The chore that works out the forecast for every table and product, and stores it."""

import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from django.db import transaction

from loadmanagement.loads.statuses import OPEN, Process, Status
from loadmanagement.models import LoadLog, UsedTable
from loadmanagement.tables.schedules import zone_named
from monitoring.alerts.deadlines.excuses import Calendar, Excuses
from monitoring.alerts.deadlines.lateness import late_products
from monitoring.alerts.deadlines.policy import Policy, policies_of, product_policies
from monitoring.alerts.forecast.learning import current_habits
from monitoring.alerts.forecast.method import HORIZON, State, Table, forecast
from monitoring.alerts.forecast.risks import Risks
from monitoring.alerts.latest_loads import last_good_loads
from monitoring.alerts.models import Progress
from monitoring.alerts.progress import LOOK_BACK
from monitoring.lineage.graph import Graph, environments_with_lineage
from monitoring.lineage.models import Product
from yres.lib.db.statements import Statement, as_json

CHORE = "forecast"
# After this, a failed table is simply expected at its next usual time.
_FAILURES_SINCE = timedelta(days=2)

_write_forecasts = Statement("monitoring.alerts.forecast", "write_forecasts")

Row = dict[str, Any]


class Attempt(NamedTuple):
    id: int
    started_at: datetime
    failed_at: datetime | None


@transaction.atomic
def update_forecasts(now: datetime) -> int:
    """Returns how many forecasts are new or have changed."""
    progress = Progress.objects.lock(CHORE)
    now = max(now, progress.at or now)
    rows = _Forecaster((progress.at or now) - LOOK_BACK, now).rows()
    progress.reach(now)
    return len(_write_forecasts(rows=as_json(rows)))


class _Forecaster:
    def __init__(self, since: datetime, now: datetime) -> None:
        self.now, self.calendar = now, Calendar()
        self.policies = policies_of(UsedTable.objects.filter(active=True))
        self.loads = last_good_loads(dict.fromkeys(self.policies, now))
        # A streaming job is always running, and has no next load.
        streams = LoadLog.objects.filter(status__in=OPEN, streamed_at__isnull=False)
        for pk in streams.values_list("table_id", flat=True):
            self.loads.pop(pk, None)
        inputs: dict[int, frozenset[int]] = {}
        ranks: dict[int, int] = {}
        for graph in map(Graph.of, environments_with_lineage()):
            inputs |= graph.inputs
            ranks |= graph.ranks
        self.habits = current_habits(self.policies, self.loads, inputs, since, now)
        self.attempts = self._read_attempts()
        self._pause_end = cache(_pause_end)
        in_order = sorted(self.habits, key=lambda pk: (ranks.get(pk, -1), pk))
        self.tables = {pk: self._table(pk) for pk in in_order}
        self.next_loads = forecast(self.tables, now.timestamp())
        self.risks = Risks(self.next_loads, self.loads, self.calendar, now)

    def _read_attempts(self) -> dict[int, Attempt]:
        """By table: the load that is running, or else the last that failed, since its last good load."""
        loads = (
            LoadLog.objects.filter(backfill=None).exclude(process=Process.ROLLBACK).order_by("happened_at")
        )
        failed = loads.filter(status=Status.FAILED, happened_at__gt=self.now - _FAILURES_SINCE)
        running = loads.filter(status__in=OPEN, status=Status.RUNNING)
        return {
            table_id: Attempt(pk, started_at, finished_at)
            for rows in (failed, running)
            for table_id, pk, started_at, finished_at in rows.values_list(
                "table_id", "pk", "happened_at", "finished_at"
            )
            if table_id in self.loads and started_at > self.loads[table_id].happened_at
        }

    def _table(self, pk: int) -> Table:
        policy, load, attempt = self.policies[pk], self.loads[pk], self.attempts.get(pk)
        return Table(
            self.habits[pk],
            zone_named(policy.zone),
            load.happened_at.timestamp(),
            (load.finished_at or load.happened_at).timestamp(),
            attempt.started_at.timestamp() if attempt and not attempt.failed_at else None,
            attempt.failed_at.timestamp() if attempt and attempt.failed_at else None,
            self._pause_end(self.calendar.excuses(policy)),
        )

    def rows(self) -> list[Row]:
        expected = [policy for pk in self.next_loads if (policy := self.policies[pk]).is_expected]
        threatened, missed = self.risks.threatened(expected), self.risks.missed(expected)
        rows: dict[int, Row] = {}
        for pk, next_load in self.next_loads.items():
            policy, table = self.policies[pk], self.tables[pk]
            has_begun = next_load.state in (State.RUNNING, State.SLOW)
            usual = table.habit.slot_near(next_load.start, table.zone)
            rows[pk] = {
                "environment_id": policy.environment_id,
                "table_id": pk,
                "expected_at": round(next_load.finish),
                "due_at": threatened.get(policy) or missed.get(policy) or self.risks.due_at(policy),
                "at_risk": policy in threatened,
                "state": next_load.state,
                "starts_at": round(next_load.start),
                "usual_start": next_load.owed_at if math.isfinite(next_load.owed_at) else None,
                "usual_seconds": usual.runtime if has_begun else round(next_load.finish - next_load.start),
                "load_id": self.attempts[pk].id if has_begun or next_load.state == State.FAILED else None,
                "after_id": next_load.after,
                "first_id": pk if next_load.after is None else rows[next_load.after]["first_id"],
            }
        return [*rows.values(), *self._product_rows(rows)]

    def _product_rows(self, of_tables: dict[int, Row]) -> Iterator[Row]:
        """Each is the row of the table that decides it."""
        products = [
            (product, table_ids, [self.policies[pk].under(product) for pk in table_ids if pk in of_tables])
            for product, table_ids in product_policies(Product.objects.all()).values()
        ]
        threatened = self.risks.threatened(
            {table for product, _, tables in products if product.is_expected for table in tables}
        )
        late = late_products(self.now)
        for product, table_ids, tables in products:
            at_risk = [table for table in tables if table in threatened and product.id not in late]
            due_at: datetime | None
            if at_risk:
                last, due_at = self._last(at_risk), min(map(threatened.__getitem__, at_risk))
            elif tables and len(tables) == len(table_ids):
                last = self._last(self._next_round(product, tables))
                missed = [table.due_at for table in late[product.id][1]] if product.id in late else []
                due_at = min(missed, default=self.risks.due_at(last))
            else:
                continue
            yield of_tables[last.id] | {
                "table_id": None,
                "product_id": product.id,
                "due_at": due_at,
                "at_risk": bool(at_risk),
                "state": State.WAITING,
                "after_id": last.id,
                "load_id": None,
            }

    def _next_round(self, product: Policy, tables: list[Policy]) -> list[Policy]:
        """Those that have not had their turn yet. One that has loaded tonight is next due tomorrow."""
        turns = [min(self.next_loads[table.id].owed_at, self.next_loads[table.id].start) for table in tables]
        deadline = self.risks.deadline_after(product, min(turns))
        ends = min(turns) + HORIZON
        if deadline and min(turns) > self.now.timestamp():
            ends = deadline.timestamp()
        return [table for table, turn in zip(tables, turns, strict=True) if turn <= ends]

    def _last(self, tables: list[Policy]) -> Policy:
        return max(tables, key=lambda table: self.next_loads[table.id].finish)


def _pause_end(excuses: Excuses) -> Callable[[float], float | None] | None:
    def end_at(moment: float) -> float | None:
        pause = excuses.at(datetime.fromtimestamp(moment, UTC))
        return pause.ends_at.timestamp() if pause else None

    return end_at if excuses else None

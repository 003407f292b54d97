"""Which rows have expired. Dry and real runs both take their rows from here.

No condition depends on whether other expired rows are still there, so both kinds of run come to one count.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import BooleanField, Exists, F, Field, Func, OuterRef, Q, QuerySet, Value
from django.db.models.lookups import GreaterThan, LessThanOrEqual
from django.utils import timezone

from config_log.models import ProcessLog
from loadmanagement.loads.statuses import Status
from loadmanagement.models import DeletedLoad, LoadLog, Workflow
from monitoring.adapters.adf.models import AdfLoadMonitor
from monitoring.models import LS_Pipeline, LS_Trans, RetentionPolicy
from monitoring.retention.protection import protected_in
from yres.lib.db.statements import as_array

BATCH_ROWS = 10_000
# Loads are removed under the locks of their tables, which reports wait for.
LOAD_BATCH_ROWS = 1000
# Each run and workflow costs a look-up of the steps or loads that it still has.
SMALL_BATCH_ROWS = 250


@dataclass(frozen=True)
class Rule:
    """The expired rows of one log table: those that are past the cutoff and meet a condition."""

    model: Any
    environment_id: int
    time: str
    # None when the policy is off.
    cutoff: datetime | None
    condition: Q
    batch_rows: int

    @property
    def name(self) -> str:
        return str(self.model.__name__)

    def survivor(self, **link: Any) -> Q:
        """Whether a row with this link stays."""
        rows = self.model.objects.filter(**link)
        return Q(Exists(rows.exclude(self._is_old & self.condition) if self.cutoff else rows))

    def batches(self) -> Iterator[QuerySet[Any]]:
        """The expired rows, oldest first. A batch reads a bounded stretch of the index by time."""
        if self.cutoff is None:
            return
        rest = old = self.model.objects.filter(self._is_old, environment_id=self.environment_id)
        position = _row(self.time, "id")
        while (
            edge := rest.order_by(self.time, "id").values_list(self.time, "id")[self.batch_rows - 1 :].first()
        ):
            end = _row(*map(Value, edge))
            # The bounds on the time alone repeat those on (time, id), which the planner cannot estimate.
            yield rest.filter(
                LessThanOrEqual(position, end), self.condition, **{f"{self.time}__lte": edge[0]}
            )
            rest = old.filter(GreaterThan(position, end), **{f"{self.time}__gte": edge[0]})
        yield rest.filter(self.condition)

    @property
    def _is_old(self) -> Q:
        return Q(**{f"{self.time}__lt": self.cutoff})


def active_policies(environment_id: int) -> dict[str, int]:
    policies = RetentionPolicy.objects.filter(environment_id=environment_id, active=True)
    return dict(policies.values_list("log_table", "retention_days"))


def rules(environment_id: int, days: dict[str, int]) -> list[Rule]:
    """One for each log table, in the order to apply them: a row goes before the rows that it points at."""
    now, protected = _database_time(), protected_in(environment_id)

    def rule(model: Any, time: str, condition: Q, batch_rows: int, policy: str = "") -> Rule:
        kept_for = days.get(policy or model.__name__)
        cutoff = now - timedelta(days=kept_for) if kept_for else None
        return Rule(model, environment_id, time, cutoff, condition, batch_rows)

    of_protected_run = _among("run_key", protected.run_keys)
    # A run or a workflow that gets a report during the purge is kept.
    quiet = Q(heard_at__lte=timezone.now())

    steps = rule(LS_Trans, "datetime", ~_among("run_id", protected.run_ids), BATCH_ROWS)
    loads = rule(LoadLog, "happened_at", ~_among("id", protected.load_ids), LOAD_BATCH_ROWS)
    # A run outlives its steps, which have their PipelineID from it.
    bare = quiet & ~_among("id", protected.run_ids) & ~steps.survivor(run=OuterRef("pk"))
    runs = rule(LS_Pipeline, "datetime", bare, SMALL_BATCH_ROWS)
    empty = quiet & ~loads.survivor(workflow=OuterRef("pk")) & ~runs.survivor(workflow=OuterRef("pk"))
    # Until the table loads again, a rollback is what explains why its latest load's rows are gone.
    superseded = Q(table__latest_load=None) | Q(table__latest_load__gt=F("id")) | Q(status=Status.FAILED)
    return [
        steps,
        rule(ProcessLog, "timestamp", ~of_protected_run, BATCH_ROWS),
        rule(AdfLoadMonitor, "updated_at", ~of_protected_run, BATCH_ROWS),
        loads,
        rule(DeletedLoad, "started_at", superseded & ~Q(status=Status.RUNNING), BATCH_ROWS),
        runs,
        rule(Workflow, "started_at", empty, SMALL_BATCH_ROWS, policy=runs.name),
    ]


def _database_time() -> datetime:
    """The guards on the logs go by this clock."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT now()")
        return cursor.fetchone()[0]


def _among(field: str, values: Collection[Any]) -> Q:
    """Like `__in`, but as one array that is written out once, and that PostgreSQL hashes."""
    array = Value(as_array(values))
    template = "coalesce(%(expressions)s), false)"
    return Q(Func(field, array, template=template, arg_joiner=" = ANY(", output_field=BooleanField()))


def _row(*parts: Any) -> Func:
    return Func(*parts, function="ROW", output_field=Field())

"""Failed loads and runs, as incidents and pages read them."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Case, Q, QuerySet, Value, When

from loadmanagement.loads.statuses import FailureKind
from loadmanagement.models import LoadLog
from monitoring.ingest.reports import DEFAULT_LOG
from yres.lib.causes import Cause, headline, telling_part
from yres.lib.input.table_names import full_name

# What a workflow's end left open has the workflow's error for its cause, if there is one.
_BY_WORKFLOW = Q(failure_kind__in=[FailureKind.NOT_STARTED, FailureKind.UNFINISHED], workflow__error__gt="")


class FailedLoad(NamedTuple):
    load_id: int
    table_id: int
    happened_at: datetime
    finished_at: datetime
    kind: str
    error: str | None
    source: str
    schema: str
    table: str
    target: str

    @property
    def name(self) -> str:
        return full_name(self.source, self.schema, self.table)

    @property
    def summary(self) -> str:
        if self.kind == FailureKind.CANCELLED and self.error in (None, DEFAULT_LOG):
            return "It was cancelled."
        return headline(self.error)

    @property
    def cause(self) -> Cause:
        return Cause.of_failure(self.kind, self.error, [self.source, self.schema, self.table, self.target])


def read_failures(loads: QuerySet[LoadLog]) -> list[FailedLoad]:
    """These loads, which must have failed, in their order."""
    kind = Case(When(_BY_WORKFLOW, then=Value(FailureKind.ERROR.value)), default="failure_kind")
    error = Case(When(_BY_WORKFLOW, then=telling_part("workflow__error")), default=telling_part("error"))
    names = ("table__source", "table__schema", "table__table", "table__target")
    rows = loads.values_list("pk", "table_id", "happened_at", "finished_at", kind, error, *names)
    return list(map(FailedLoad._make, rows))

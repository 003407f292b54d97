"""The grid of tables by recent days."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Case, Count, Field, Func, IntegerField, Q, TextField, Value, When
from django.db.models.functions import Cast, Lower, TruncDate
from django.urls import reverse
from django.utils.safestring import SafeString

from config_log.admin.days import midnight
from config_log.admin.formats import tone
from config_log.admin.pages import Page, page_of
from config_log.models import Environment
from loadmanagement.loads.mending import IsMended, LatestStatus
from loadmanagement.loads.statuses import OPEN, Overruled, Status
from loadmanagement.models import LoadLog, UsedTable

DAYS, TABLES = 14, 20
_UNDONE = "ROLLED BACK"
_ICONS: dict[str, str] = {
    Status.SUCCEEDED: "check",
    Status.FAILED: "close",
    Status.RUNNING: "play_arrow",
    Status.PLANNED: "schedule",
    Status.SKIPPED: "skip_next",
    _UNDONE: "history",
}


class Cell(NamedTuple):
    """A day of one table. It shows a failure that is not mended, else its last load that was not skipped."""

    table_id: int
    day: date
    load_id: int
    status: str
    loads: int
    failures: int
    page_url: str

    @property
    def link(self) -> SafeString:
        """Written here, since a template takes ten times as long. It holds no text of a caller's."""
        colour = "warn" if self.status == _UNDONE else tone(self.status)
        classes, summary = f"y-{colour}{' y-recovered' * self._has_recovered}", self.summary
        return SafeString(
            f'<a class="{classes}" href="{self.page_url}?table={self.table_id}&amp;steps={self.load_id}" '
            f'title="{summary}" aria-label="{summary}" data-icon="{_ICONS[self.status]}" tabindex="-1"></a>'
        )

    @property
    def summary(self) -> str:
        which = "one" if self.status == Status.FAILED else "the last"
        others = f", {which} of {self.loads} loads" if self.loads > 1 else ""
        return (
            f"{self.day}: {self.status}{others}{f', {self.failures} failed' if self._has_recovered else ''}"
        )

    @property
    def _has_recovered(self) -> bool:
        return self.failures > 0 and self.status != Status.FAILED


@dataclass
class Grid:
    days: list[date]
    page: Page[UsedTable]
    rows: list[tuple[UsedTable, list[Cell | None]]]


def _first(column: str | Case, order: list[Any]) -> Func:
    return Func(ArrayAgg(column, order_by=order), template="(%(expressions)s)[1]", output_field=Field())


def grid(environment: Environment, failed_ids: list[int], last_day: date, page_number: int | None) -> Grid:
    days = [last_day - timedelta(days=n) for n in reversed(range(DAYS))]
    running = LoadLog.objects.filter(status__in=OPEN, status=Status.RUNNING).values("table")
    # Written so that a table's status is worked out once, and only if it may be one of these two.
    urgency = Func(
        Value([Status.FAILED.value, Status.RUNNING.value]),
        Case(When(Q(pk__in=failed_ids) | Q(pk__in=running), then=Cast(LatestStatus(), TextField()))),
        template="array_position(%(expressions)s)",
        arg_joiner="::text[], ",
        output_field=IntegerField(),
    )
    tables = (
        UsedTable.objects.filter(environment=environment, active=True)
        .only("source", "schema", "table")
        .alias(never_loaded=Q(latest_load=None))
        .order_by(urgency, "never_loaded", Lower("source"), Lower("schema"), Lower("table"))
    )
    page: Page[Any] = page_of(tables, page_number, TABLES)

    unmended = Q(~IsMended(), status=Status.FAILED)
    weight = Case(When(status=Status.SKIPPED, then=2), When(unmended, then=0), default=1)
    last_first = [weight, "-happened_at", "-pk"]
    shown = Case(
        When(status=Status.SUCCEEDED, overruled=Overruled.UNDONE, then=Value(_UNDONE)), default="status"
    )
    found = (
        LoadLog.objects.filter(
            table__in=page.rows,
            happened_at__gte=midnight(days[0]),
            happened_at__lt=midnight(last_day + timedelta(days=1)),
        )
        .values("table_id", day=TruncDate("happened_at"))
        .annotate(last_id=_first("pk", last_first), last_status=_first(shown, last_first))
        .annotate(loads=Count("pk"), failures=Count("pk", filter=Q(status=Status.FAILED)))
        .values_list("table_id", "day", "last_id", "last_status", "loads", "failures")
    )
    monitoring = reverse("admin:monitoring")
    cells = {row[:2]: Cell(*row, monitoring) for row in found}
    return Grid(days, page, [(t, [cells.get((t.pk, day)) for day in days]) for t in page.rows])

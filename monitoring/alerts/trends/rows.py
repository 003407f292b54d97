"""A trend as the page shows it: in words, as a chart, and against its table's deadline."""

from collections import defaultdict
from datetime import datetime, timedelta
from statistics import median
from typing import Any, NamedTuple

from django.utils import timezone
from django.utils.html import format_html_join

from config_log.admin import formats
from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.policy import Policy, policies_of
from monitoring.alerts.models import Delivery, Growth
from monitoring.alerts.trends.fitting import Trend
from yres.lib.wording import duration

_WEEK = timedelta(weeks=1)
# How many of a table's latest deliveries say how much time it has to spare, and how far back they may lie.
_DELIVERIES, _DELIVERED_SINCE = 7, timedelta(weeks=5)
_TOO_FAR = timedelta(days=3 * 365)


class Row(NamedTuple):
    table: Policy
    trend: Trend
    is_runtime: bool
    measured_at: datetime
    # The median of its latest deliveries, and what a week adds to its runtime.
    spare_seconds: float | None
    seconds_a_week: float | None

    def label(self, value: float) -> str:
        return duration(round(value)) if self.is_runtime else f"{formats.number(round(value))} rows"

    @property
    def labels(self) -> dict[str, str]:
        return {name: self.label(getattr(self.trend, name)) for name in ("first", "last", "pace")}

    @property
    def began_at(self) -> datetime:
        return self.measured_at - len(self.trend.weeks) * _WEEK

    @property
    def bars(self) -> str:
        """One for each week. A template would take longer over them than over all the rest of the page."""
        weeks, first_day = self.trend.weeks, timezone.localdate(self.began_at)
        highest = max([1, *(value or 0 for value in weeks)])
        columns = (
            (
                f"Week of {first_day + n * _WEEK}: {'no load' if value is None else self.label(value)}",
                "busy" if n >= len(weeks) - self.trend.span else "skip",
                f"{100 * max(value or 0, 0) / highest:.1f}",
            )
            for n, value in enumerate(weeks)
        )
        return format_html_join(
            "", '<span title="{}"><i class="y-{}" style="height:{}%"></i></span>', columns
        )

    @property
    def reaches_deadline_at(self) -> datetime | None:
        """None if it has no deadline, has passed it, or would take years."""
        if not self.seconds_a_week or self.spare_seconds is None or self.spare_seconds < 0:
            return None
        weeks = self.spare_seconds / self.seconds_a_week
        return self.measured_at + weeks * _WEEK if weeks < _TOO_FAR / _WEEK else None


def rows_of(growths: list[Growth], field: str) -> list[Row]:
    tables = policies_of(UsedTable.objects.filter(pk__in=[growth.pk for growth in growths]))
    spare = _seconds_to_spare([pk for pk, table in tables.items() if table.deadline])
    return [
        Row(
            tables[growth.pk],
            Trend(*getattr(growth, field)),
            field == "runtime",
            growth.measured_at,
            spare.get(growth.pk),
            Trend(*growth.runtime).pace if growth.runtime else None,
        )
        for growth in growths
        if growth.pk in tables
    ]


def _seconds_to_spare(table_ids: list[int]) -> dict[int, float]:
    """Only deliveries under a table's present deadline count."""
    deliveries = Delivery.objects.filter(
        table__in=table_ids, due_at__gt=timezone.now() - _DELIVERED_SINCE, period__ends_at=None
    ).exclude(margin_seconds=None)
    margins: dict[Any, list[Any]] = defaultdict(list)
    for table_id, margin in deliveries.order_by("-due_at").values_list("table_id", "margin_seconds"):
        margins[table_id].append(margin)
    return {pk: median(found[:_DELIVERIES]) for pk, found in margins.items()}

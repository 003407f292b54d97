"""A forecast as pages show it: with its names, its chain of loads and their places on an axis."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import F, QuerySet
from django.db.models.lookups import IsNull

from config_log.admin.pages import address
from config_log.models import Environment
from loadmanagement.models import UsedTable
from monitoring.alerts.forecast import habits, method
from monitoring.alerts.forecast.chains import chains_of, doing
from monitoring.alerts.forecast.method import State
from monitoring.alerts.forecast.models import Forecast
from monitoring.lineage.models import Product

# The figures that the explanation on the page quotes.
METHOD = {
    "min_loads": habits.MIN_LOADS,
    "weeks": habits.HISTORY_SECONDS // habits.WEEK,
    "times_added": method.TIMES_ADDED,
    "most_added": method.MOST_ADDED // habits.MINUTE,
    "skipped_after": method.SKIPPED_AFTER // habits.HOUR,
    "horizon": method.HORIZON // habits.HOUR,
}
_TONES = {State.USUAL: "wait", State.WAITING: "wait", State.RUNNING: "busy", State.FAILED: "bad"}


class Link(NamedTuple):
    forecast: Forecast
    name: str

    @property
    def doing(self) -> str:
        return doing(self.forecast)

    @property
    def tone(self) -> str:
        return _TONES.get(State(self.forecast.state), "warn")

    @property
    def delay(self) -> timedelta | None:
        """How much later than usual it starts, if that is worth a remark."""
        delay = self.forecast.starts_at - (self.forecast.usual_start or self.forecast.starts_at)
        return delay if delay.total_seconds() > habits.LEEWAY else None


class Entry(NamedTuple):
    forecast: Forecast
    name: str
    chain: list[Link]

    @property
    def url(self) -> str:
        if self.forecast.product_id:
            return address("forecast", product=self.forecast.product_id)
        return address("forecast", table=self.forecast.table_id)

    @property
    def spare(self) -> timedelta | None:
        due_at = self.forecast.due_at
        return due_at - self.forecast.expected_at if due_at and due_at >= self.forecast.expected_at else None

    @property
    def late_by(self) -> timedelta | None:
        due_at = self.forecast.due_at
        return self.forecast.expected_at - due_at if due_at and due_at < self.forecast.expected_at else None


def entries_of(forecasts: Iterable[Forecast]) -> list[Entry]:
    forecasts = list(forecasts)
    chains = chains_of(forecasts)
    tables = UsedTable.objects.filter(
        pk__in={link.table_id for chain in chains for link in chain if link.table_id}
    )
    names = {table.pk: str(table) for table in tables.only("source", "schema", "table")}
    wanted = [forecast.product_id for forecast in forecasts if forecast.product_id]
    products = dict(Product.objects.filter(pk__in=wanted).values_list("pk", "name"))
    return [
        Entry(
            forecast,
            products.get(forecast.product_id, "")
            if forecast.product_id
            else names.get(forecast.table_id or 0, ""),
            [Link(link, names[link.table_id]) for link in chain if link.table_id in names],
        )
        for forecast, chain in zip(forecasts, chains, strict=True)
    ]


def forecasts_in(environment: Environment) -> QuerySet[Forecast]:
    """What is at risk comes first, then products, and then the soonest."""
    rows = Forecast.objects.filter(environment=environment)
    return rows.order_by("-at_risk", IsNull(F("product"), True), "expected_at", "pk")


def timeline(entry: Entry, now: datetime) -> dict[str, Any]:
    """Where each load, the present and the deadline lie on one axis, in percent."""
    times = [at for link in entry.chain for at in (link.forecast.starts_at, link.forecast.expected_at)]
    start, end = min(times, default=now), max(times, default=now)
    # A mark that is far off would leave no room for the loads.
    reach = max(3 * (end - start), timedelta(hours=6))
    marks = {
        name: at
        for name, at in (("now", now), ("due", entry.forecast.due_at))
        if at and start - reach <= at <= end + reach
    }
    start, end = min([start, *marks.values()]), max([end, *marks.values()])

    def place(at: datetime) -> float:
        return round(2 + 96 * ((at - start) / max(end - start, timedelta(seconds=1))), 2)

    return {
        "entry": entry,
        "bars": [
            (link, place(link.forecast.starts_at), round(100 - place(link.forecast.expected_at), 2))
            for link in entry.chain
        ],
        "marks": {name: place(at) for name, at in marks.items()},
        "axis": (start, end),
        "method": METHOD,
    }

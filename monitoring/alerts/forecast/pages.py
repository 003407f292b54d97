"""The Forecast page: what is expected next, and the chain of loads that decides each."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django import forms
from django.core.paginator import Paginator
from django.db.models import F, Q, QuerySet
from django.db.models.lookups import IsNull
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from config_log.admin.pages import Filters, address, find, id_field, render_page, require
from config_log.admin.viewer import environment_of
from config_log.models import Environment
from loadmanagement.models import UsedTable
from monitoring.alerts.forecast import habits, method
from monitoring.alerts.forecast.chains import chains_of, doing
from monitoring.alerts.forecast.method import State
from monitoring.alerts.forecast.models import Forecast
from monitoring.lineage.models import Product

PAGE_SIZE = 50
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


def entries_of(forecasts: Iterable[Forecast]) -> list[Entry]:
    forecasts = list(forecasts)
    chains = chains_of(forecasts)
    tables = UsedTable.objects.filter(pk__in={link.table_id for chain in chains for link in chain})
    names = {table.pk: str(table) for table in tables.only("source", "schema", "table")}
    wanted = [forecast.product_id for forecast in forecasts if forecast.product_id]
    products = dict(Product.objects.filter(pk__in=wanted).values_list("pk", "name"))
    return [
        Entry(
            forecast,
            products.get(forecast.product_id, "")
            if forecast.product_id
            else names.get(forecast.table_id, ""),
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


class ForecastFilters(Filters):
    table = id_field()
    product = id_field()
    q = forms.CharField(required=False, max_length=1024)


def forecast(request: HttpRequest) -> HttpResponse:
    require(request, "loadmanagement.view_loadlog", "loadmanagement.view_usedtable", "lineage.view_product")
    filters = ForecastFilters.read(request)
    for name, model in (("table", UsedTable), ("product", Product)):
        if filters[name]:
            subject = find(request, model.objects.all(), filters[name])
            entries = entries_of(Forecast.objects.filter(**{name: subject})) if subject else []
            drawn = timeline(entries[0], timezone.now()) if entries else {"method": METHOD}
            return render_page(request, "forecast/one.html", "Forecast", subject=subject, kind=name, **drawn)

    rows = forecasts_in(environment_of(request))
    if filters["q"]:
        names = ("table__source", "table__schema", "table__table", "product__name")
        for word in filters["q"].replace(".", " ").split()[:10]:
            rows = rows.filter(Q.create([(f"{name}__icontains", word) for name in names], Q.OR))
    page = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("p"))
    return render_page(
        request,
        "forecast/list.html",
        "Forecast",
        page=page,
        entries=entries_of(page),
        at_risk=rows.filter(at_risk=True).count(),
        q=filters["q"],
        method=METHOD,
    )

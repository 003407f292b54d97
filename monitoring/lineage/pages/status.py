"""Whether each product can be trusted, for people who do not run pipelines. No error text reaches it."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.formats import date_format

from config_log.admin.pages import render_page, require
from config_log.admin.viewer import environment_of
from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.policy import policies_of
from monitoring.alerts.forecast.chains import chains_of, doing
from monitoring.alerts.forecast.method import State
from monitoring.alerts.forecast.models import Forecast
from monitoring.lineage.health import Health, product_diagnoses
from monitoring.lineage.models import Product

# A verdict, and what is wrong with the data at the root.
_WORDS: dict[str, tuple[str, str]] = {
    Health.FAILED: ("Not updated", "The latest update of {data} did not succeed."),
    Health.LATE: ("Delayed", "It is still waiting for {data}, which should have arrived by now."),
    Health.STALE: (
        "Out of date",
        "It was refreshed without a good update of {data}, so figures may be old or wrong.",
    ),
    Health.SUSPECT: ("Use with care", "Something looks unusual in {data}, so figures may be wrong."),
    Health.UNKNOWN: ("No data yet", "It is waiting for the first delivery of {data}."),
    Health.OK: ("Up to date", ""),
}
_AT_RISK = ("May be late", "It is up to date for now, but its next update will probably be late.")


class Standing(NamedTuple):
    product: Product
    health: str
    verdict: str
    problem: str
    # Who answers for the data at the root.
    data_owner: str
    data_as_of: str
    expected_at: str
    is_at_risk: bool
    # The updates that it is waiting for, in their order, if any is under way or held up.
    waits_for: list[str]

    @property
    def shown_as(self) -> str:
        """The health whose colour and icon it gets. A report that may be late is not shown as green."""
        return Health.LATE if self.is_at_risk and self.health == Health.OK else self.health


def status(request: HttpRequest) -> HttpResponse:
    require(request, "config_log.view_status")
    rows = standings(Product.objects.filter(environment=environment_of(request)))
    return render_page(
        request,
        "lineage/status.html",
        "Status",
        rows=rows,
        troubled=[row for row in rows if row.health != Health.OK or row.is_at_risk],
        well=[row for row in rows if row.health == Health.OK and not row.is_at_risk],
        now=timezone.now(),
    )


def standings(products: QuerySet[Product]) -> list[Standing]:
    """The worst first."""
    rows: list[Any] = list(products)
    found = product_diagnoses(row.pk for row in rows)
    rows = [row for row in rows if row.pk in found]
    for row in rows:
        row.health, _, row.root_id, row.data_as_of = found[row.pk]
    forecasts = {forecast.product_id: forecast for forecast in Forecast.objects.filter(product__in=rows)}
    at_risk = {pk for pk, forecast in forecasts.items() if forecast.at_risk}
    chains = dict(zip(forecasts, chains_of(forecasts.values()), strict=True))
    linked = {link.table_id for chain in chains.values() for link in chain if link.table_id}
    tables = UsedTable.objects.filter(pk__in={row.root_id for row in rows} | linked)
    names = {pk: _plain_name(*name) for pk, *name in tables.values_list("pk", "source", "table")}
    policies = policies_of(tables)

    def standing(row: Any) -> Standing:
        chain = chains.get(row.pk, [])
        verdict, problem = _AT_RISK if row.health == Health.OK and row.pk in at_risk else _WORDS[row.health]
        is_under_way = chain and (row.pk in at_risk or chain[0].state != State.USUAL)
        return Standing(
            row,
            row.health,
            verdict,
            problem.format(data=names.get(row.root_id, "new data")),
            policies[row.root_id].owner if row.root_id in policies else "",
            _in_words(row.data_as_of),
            _in_words(forecasts[row.pk].expected_at if row.pk in forecasts else None),
            row.pk in at_risk,
            [f"{names.get(link.table_id or 0, 'Data')} {doing(link)}" for link in chain]
            if is_under_way
            else [],
        )

    return [standing(row) for row in sorted(rows, key=lambda row: Health.values.index(row.health))]


def _plain_name(source: str, table: str) -> str:
    """A source that is a server's address says nothing to the reader."""
    return f"“{table}” from {source}" if source and ":" not in source else f"“{table}”"


def _in_words(moment: datetime | None) -> str:
    """Such as "yesterday at 02:41", in the reader's zone."""
    if not moment:
        return ""
    local, today = timezone.localtime(moment), timezone.localdate()
    day = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((local.date() - today).days)
    return f"{day or date_format(local, 'l j F' if local.year == today.year else 'j F Y')} at {local:%H:%M}"

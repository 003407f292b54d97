"""Whether each product can be trusted, for people who do not run pipelines. No error text reaches it."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.formats import date_format

from config_log.admin.pages import render_page, require
from config_log.admin.viewer import environment_of
from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.policy import Policy, policies_of, product_policies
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
# A pipeline that stops reports no failure, so with no deadline `ok` says nothing of how old the data is.
_NO_DEADLINE = ("Check the date", "No problem is known, but no time is set by which it must be updated.")


class ProductStatus(NamedTuple):
    product: Product
    # The health whose colour and icon it gets. Only a product that is known to be up to date is green.
    shown_as: str
    needs_attention: bool
    verdict: str
    explanation: str
    # Who answers for the data at the root.
    data_owner: str
    data_as_of: str
    expected_at: str
    is_at_risk: bool
    # The updates that it is waiting for, in their order, if any is under way or held up.
    waits_for: list[str]


def status(request: HttpRequest) -> HttpResponse:
    require(request, "config_log.view_status")
    rows = _statuses(Product.objects.filter(environment=environment_of(request)))
    return render_page(
        request,
        "lineage/status.html",
        "Status",
        rows=rows,
        troubled=[row for row in rows if row.needs_attention],
        well=[row for row in rows if not row.needs_attention],
        is_up_to_date=all(row.shown_as == Health.OK for row in rows),
        now=timezone.now(),
    )


def _statuses(products: QuerySet[Product]) -> list[ProductStatus]:
    """The worst first."""
    found = product_diagnoses(product.pk for product in products)
    with_deadline = _with_deadline(products)
    forecasts = {forecast.product_id: forecast for forecast in Forecast.objects.filter(product__in=found)}
    chains = dict(zip(forecasts, chains_of(forecasts.values()), strict=True))
    named = {each.root_id for each in found.values()} | {link.table_id for c in chains.values() for link in c}
    tables = policies_of(UsedTable.objects.filter(pk__in=[pk for pk in named if pk]))
    names: dict[int | None, str] = {pk: _plain_name(table) for pk, table in tables.items()}

    def status_of(product: Product) -> ProductStatus:
        health, _, root_id, data_as_of = found[product.pk]
        forecast, chain = forecasts.get(product.pk), chains.get(product.pk, [])
        is_at_risk = forecast is not None and forecast.at_risk
        shown_as, (verdict, explanation) = health, _WORDS[health]
        if health == Health.OK and is_at_risk:
            shown_as, (verdict, explanation) = Health.LATE, _AT_RISK
        elif health == Health.OK and product.pk not in with_deadline:
            shown_as, (verdict, explanation) = Health.UNKNOWN, _NO_DEADLINE
        under_way = chain if chain and (is_at_risk or chain[0].state != State.USUAL) else []
        return ProductStatus(
            product,
            shown_as,
            needs_attention=health != Health.OK or is_at_risk,
            verdict=verdict,
            explanation=explanation.format(data=names.get(root_id, "new data")),
            data_owner=tables[root_id].owner if root_id in tables else "",
            data_as_of=_in_words(data_as_of),
            expected_at=_in_words(forecast.expected_at if forecast else None),
            is_at_risk=is_at_risk,
            waits_for=[f"{names.get(link.table_id, 'Data')} {doing(link)}" for link in under_way],
        )

    # One that was deleted just now has no health.
    present = [product for product in products if product.pk in found]
    return [status_of(p) for p in sorted(present, key=lambda p: Health.values.index(found[p.pk].health))]


def _with_deadline(products: QuerySet[Product]) -> set[int]:
    """Those that will be late if any of their active tables stops loading."""
    policies = product_policies(products).values()
    members = {pk for product, table_ids in policies if not product.is_expected for pk in table_ids}
    tables = policies_of(UsedTable.objects.filter(pk__in=members))
    expected = {pk for pk, table in tables.items() if table.is_expected}
    return {
        product.id
        for product, table_ids in policies
        if product.is_expected or (table_ids and expected.issuperset(table_ids))
    }


def _plain_name(policy: Policy) -> str:
    """A source that is a server's address says nothing to the reader."""
    source, _, table = policy.names
    return f"“{table}” from {source}" if source and ":" not in source else f"“{table}”"


def _in_words(moment: datetime | None) -> str:
    """Such as "yesterday at 02:41", in the reader's zone."""
    if not moment:
        return ""
    local, today = timezone.localtime(moment), timezone.localdate()
    day = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((local.date() - today).days)
    return f"{day or date_format(local, 'l j F' if local.year == today.year else 'j F Y')} at {local:%H:%M}"

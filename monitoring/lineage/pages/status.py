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
from monitoring.lineage.health import DataAsOf, Health, ProductHealth, ProductHealthRoot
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


class Standing(NamedTuple):
    product: Product
    health: str
    verdict: str
    problem: str
    # Who answers for the data at the root.
    data_owner: str
    data_as_of: str
    expected_at: str


def status(request: HttpRequest) -> HttpResponse:
    require(request, "config_log.view_status")
    rows = standings(Product.objects.filter(environment=environment_of(request)))
    return render_page(
        request,
        "lineage/status.html",
        "Status",
        rows=rows,
        troubled=[row for row in rows if row.health != Health.OK],
        well=[row for row in rows if row.health == Health.OK],
        now=timezone.now(),
    )


def standings(products: QuerySet[Product]) -> list[Standing]:
    """The worst first."""
    rows: list[Any] = list(
        products.annotate(health=ProductHealth(), root_id=ProductHealthRoot(), data_as_of=DataAsOf())
    )
    tables = UsedTable.objects.filter(pk__in={row.root_id for row in rows})
    names = {pk: _plain_name(*name) for pk, *name in tables.values_list("pk", "source", "table")}
    policies = policies_of(tables)
    return [
        Standing(
            row,
            row.health,
            _WORDS[row.health][0],
            _WORDS[row.health][1].format(data=names.get(row.root_id, "new data")),
            policies[row.root_id].owner if row.root_id in policies else "",
            _in_words(row.data_as_of),
            _in_words(row.expected_at),
        )
        for row in sorted(rows, key=lambda row: Health.values.index(row.health))
    ]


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

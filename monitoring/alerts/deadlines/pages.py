"""The pages of service levels, of one delivery, of the late tables and of the suggested deadlines."""

import calendar
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from config_log.admin.pages import Filters, day_field, id_field, page_of, render_page, require
from config_log.admin.viewer import environment_of
from monitoring.alerts.deadlines import suggestions
from monitoring.alerts.deadlines.chain import Link, chain_of
from monitoring.alerts.deadlines.deliveries import deliveries, deliveries_of_night
from monitoring.alerts.deadlines.models import NOT_IN_TIME, DeadlinePeriod, Delivery, Outcome
from monitoring.alerts.deadlines.policy import terms_in_words
from monitoring.alerts.deadlines.service_levels import GROUPINGS, Month, Scope
from yres.lib.input.names import fold
from yres.lib.spreadsheets import csv_response
from yres.lib.wording import counted

LEVELS_A_PAGE, DELIVERIES_A_PAGE, TABLES_A_PAGE = 50, 8, 100
_PLAUSIBLE = [
    MinValueValidator(datetime(1971, 1, 1, tzinfo=UTC)),
    MaxValueValidator(datetime(2999, 1, 1, tzinfo=UTC)),
]
_PERMISSIONS = ("alerts.view_delivery", "loadmanagement.view_usedtable")


class MonthFilters(Filters):
    month = forms.DateField(
        required=False,
        input_formats=["%Y-%m"],
        error_messages={"invalid": "Write a month as 2024-03."},
        validators=[MinValueValidator(date(1970, 2, 1)), MaxValueValidator(date(2999, 1, 1))],
    )
    by = forms.ChoiceField(required=False, choices=[(name, name) for name in GROUPINGS])
    q = forms.CharField(required=False, max_length=1024)
    product = id_field()
    table = id_field()
    day = day_field()
    late_page = forms.IntegerField(required=False, min_value=1, max_value=100_000)


def service_levels(request: HttpRequest) -> HttpResponseBase:
    require(request, *_PERMISSIONS)
    filters, environment, today = MonthFilters.read(request), environment_of(request), timezone.localdate()
    first = filters["month"] or (filters["day"] or today).replace(day=1)
    names = request.GET.get("owner"), request.GET.get("source")
    scope = Scope(*names, filters["product"], filters["table"], filters["q"] or None)
    month = Month(environment.pk, first, filters["by"] or ("table" if scope.table else "owner"), scope)
    # A file cannot say that a filter was not applied, so the page does.
    if (export := _EXPORTS.get(request.GET.get("export", ""))) and MonthFilters(request.GET).is_valid():
        return export(month)

    rows = month.deliveries(filters["day"])
    # A chosen day also lists what was excused, with the reason.
    rows = rows.exclude(outcome=Outcome.ON_TIME) if filters["day"] else rows.filter(outcome__in=NOT_IN_TIME)
    listed = page_of(rows.order_by("-due_at", "-pk"), filters["late_page"], DELIVERIES_A_PAGE)
    levels = Paginator(month.levels, LEVELS_A_PAGE).get_page(request.GET.get("p"))
    weeks = calendar.Calendar().monthdatescalendar(first.year, first.month)
    return render_page(
        request,
        "alerts/service_levels.html",
        "Service levels",
        month=month,
        first=first,
        previous_month=f"{first - timedelta(days=1):%Y-%m}",
        next_month=f"{first + timedelta(days=31):%Y-%m}" if month.days[-1] < today else None,
        groupings=GROUPINGS,
        narrowed=list(_narrowed(month)),
        day=filters["day"],
        weeks=[
            [(d, month.total.on_day(d) if d.month == first.month else None) for d in week] for week in weeks
        ],
        listed=listed,
        deliveries=[(row, month.subject_of(row.table_id, row.product_id)) for row in listed.rows],
        page=levels,
        is_catching_up=DeadlinePeriod.objects.filter(
            environment=environment, stale_until__date__gte=first, stale_since__date__lte=month.days[-1]
        ).exists(),
    )


def _narrowed(month: Month) -> Iterator[tuple[str, str]]:
    """Each filter that applies, with the name of what it keeps."""
    owner, source, product, table, _ = month.scope
    for name, value in (("owner", owner), ("source", source)):
        if value is not None:
            spellings = (getattr(policy, name) for policy in month.tables.values())
            yield name, next((s for s in spellings if fold(s) == fold(value)), value) or "None"
    if product:
        yield "product", month.products[product][0].name if product in month.products else "Unknown"
    if table:
        yield "table", month.tables[table].name if table in month.tables else "Unknown"


def _export_levels(month: Month) -> HttpResponseBase:
    header = ["month", month.by, "on_time_percent", "due", "on_time", "late", "missed", "excused"]
    header += ["usual_margin_seconds", "incidents", "seconds_to_resolve"]
    rows = (
        [
            *(f"{month.days[0]:%Y-%m}", level.name, level.counts.percent, level.counts.due),
            *(level.counts.on_time, level.counts.late, level.counts.missed, level.counts.excused),
            *(level.usual_margin, len(level.incidents), level.time_to_resolve),
        ]
        for level in month.levels
    )
    return csv_response(f"service-levels-{month.days[0]:%Y-%m}-by-{month.by}.csv", header, rows)


def _export_deliveries(month: Month) -> HttpResponseBase:
    columns = ["day", "due_at", "delivered_at", "late_seconds", "outcome", "excuse", "retroactive", "load_id"]

    def rows() -> Iterator[list[Any]]:
        found = month.deliveries().order_by("due_at", "pk").values_list("table_id", "product_id", *columns)
        for table_id, product_id, *values in found.iterator():
            subject = month.subject_of(table_id, product_id)
            yield [table_id, product_id, subject.name, subject.source, subject.owner, *values]

    header = ["table_id", "product_id", "name", "source", "owner", *columns]
    return csv_response(f"deliveries-{month.days[0]:%Y-%m}.csv", header, rows())


_EXPORTS = {"levels": _export_levels, "deliveries": _export_deliveries}


def delivery_page(request: HttpRequest, delivery_id: int) -> HttpResponse:
    require(request, *_PERMISSIONS, "loadmanagement.view_loadlog")
    delivery = get_object_or_404(
        Delivery.objects.select_related("period", "table", "product"), pk=delivery_id
    )
    period, links = delivery.period, chain_of(delivery, timezone.now())
    return render_page(
        request,
        "alerts/delivery.html",
        "Delivery",
        delivery=delivery,
        terms=terms_in_words(period.deadline, period.zone, period.max_age_seconds, period.holidays),
        **_timeline(delivery, links),
    )


def _timeline(delivery: Delivery, links: list[Link]) -> dict[str, Any]:
    """Where each attempt and the deadline lie on one axis, in percent."""
    now = timezone.now()
    times = [
        at for link in links for load in link.attempts for at in (load.happened_at, load.finished_at or now)
    ]
    start, end = min([delivery.due_at, *times]), max([delivery.due_at, *times])
    span = max(end - start, timedelta(seconds=1))

    def place(at: datetime) -> float:
        return round(2 + 96 * ((at - start) / span), 2)

    bars = [
        [(load, place(load.happened_at), 100 - place(load.finished_at or now)) for load in link.attempts]
        for link in links
    ]
    return {
        "links": list(zip(links, bars, strict=True)),
        "deadline": place(delivery.due_at),
        "axis": (start, end),
    }


class PeriodFilters(Filters):
    since = forms.DateTimeField(required=False, validators=_PLAUSIBLE)
    until = forms.DateTimeField(required=False, validators=_PLAUSIBLE)


def late_tables(request: HttpRequest) -> HttpResponse:
    require(request, "loadmanagement.view_usedtable")
    filters, environment, now = PeriodFilters.read(request), environment_of(request), timezone.now()
    period = (filters["since"], filters["until"]) if filters["since"] and filters["until"] else None
    found = (
        deliveries_of_night(environment.pk, *period, now) if period else deliveries(environment.pk, None, now)
    )
    page = Paginator(found.late, TABLES_A_PAGE).get_page(request.GET.get("p"))
    return render_page(request, "alerts/late.html", "Late tables", period=period, deliveries=found, page=page)


def suggested_deadlines(request: HttpRequest) -> HttpResponse:
    require(request, "loadmanagement.view_usedtable")
    tables, now = suggestions.without_deadline(environment_of(request).pk), timezone.now()
    if request.method == "POST":
        require(request, "loadmanagement.change_usedtable")
        if "all" not in request.POST:
            tables = tables.filter(pk__in=[pk for pk in request.POST.getlist("table") if pk.isdecimal()])
        messages.success(request, f"Gave {counted(suggestions.accept(tables, now), 'table')} a deadline.")
        return redirect("admin:alerts_suggestions")
    listed = tables.only("source", "schema", "table").order_by("source", "schema", "table")
    page = Paginator(listed, TABLES_A_PAGE).get_page(request.GET.get("p"))
    found = suggestions.suggestions([table.pk for table in page], now)
    rows = [(table, found.get(table.pk)) for table in page]
    return render_page(request, "alerts/suggestions.html", "Suggested deadlines", page=page, rows=rows)

"""The Trends page: the loads that are getting slower or larger, and when they will reach their deadlines."""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone

from config_log.admin.pages import Filters, render_page, require
from config_log.admin.viewer import environment_of
from monitoring.alerts.models import Growth
from monitoring.alerts.trends.fitting import MIN_WEEKS
from monitoring.alerts.trends.rows import Row, rows_of
from yres.lib.spreadsheets import csv_response

PAGE_SIZE = 20
# By the name of each list: the field that has its trends, and the one that ranks them.
LISTS = {"slower": ("runtime", "seconds_added"), "larger": ("rows", "times_larger")}


class TrendFilters(Filters):
    by = forms.ChoiceField(required=False, choices=[(name, name) for name in LISTS])


def trends(request: HttpRequest) -> HttpResponseBase:
    require(request, "loadmanagement.view_loadlog", "loadmanagement.view_usedtable", "alerts.view_delivery")
    by = TrendFilters.read(request)["by"] or "slower"
    field, rank = LISTS[by]
    measured = Growth.objects.filter(environment=environment_of(request), table__active=True)
    ranked = measured.exclude(**{rank: None}).order_by(f"-{rank}", "pk")
    if "export" in request.GET:
        return _export(by, rows_of(list(ranked), field))
    page = Paginator(ranked, PAGE_SIZE).get_page(request.GET.get("p"))
    return render_page(
        request,
        "trends/trends.html",
        "Trends",
        by=by,
        lists=list(LISTS),
        page=page,
        rows=rows_of(list(page), field),
        min_weeks=MIN_WEEKS,
    )


def _export(by: str, rows: list[Row]) -> HttpResponseBase:
    unit = "seconds" if by == "slower" else "rows"
    header = ["table_id", "name", "owner", "weeks", f"first_{unit}", f"last_{unit}", f"{unit}_a_week"]
    lines = (
        [
            *(row.table.id, row.table.name, row.table.owner, row.trend.span),
            *(round(row.trend.first), round(row.trend.last), round(row.trend.pace, 1)),
            *(row.spare_seconds, row.reaches_deadline_at and timezone.localdate(row.reaches_deadline_at)),
        ]
        for row in rows
    )
    return csv_response(f"trends-{by}.csv", [*header, "seconds_to_spare", "reaches_deadline_on"], lines)

"""The Forecast page: what is expected next, and the chain of loads that decides each."""

from django import forms
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from config_log.admin.pages import Filters, find, id_field, render_page, require
from config_log.admin.viewer import environment_of
from loadmanagement.models import UsedTable
from monitoring.alerts.forecast.entries import METHOD, entries_of, forecasts_in, timeline
from monitoring.alerts.forecast.models import Forecast
from monitoring.lineage.models import Product

PAGE_SIZE = 50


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

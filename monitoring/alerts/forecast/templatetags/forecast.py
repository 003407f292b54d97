"""What other pages show of the forecast: `{% load forecast %}`."""

from typing import Any

from django import template
from django.utils import timezone

from config_log.admin.viewer import environment_of
from loadmanagement.models import UsedTable
from monitoring.alerts.forecast.entries import entries_of, forecasts_in, timeline
from monitoring.alerts.forecast.models import Forecast

ROWS_SHOWN = 4

register = template.Library()


@register.inclusion_tag("forecast/overview.html", takes_context=True)
def forecast_overview(context: template.Context) -> dict[str, Any]:
    rows = forecasts_in(environment_of(context["request"]))
    at_risk = rows.filter(at_risk=True)
    count = at_risk.count()
    return {"entries": entries_of((at_risk if count else rows)[:ROWS_SHOWN]), "at_risk": count}


@register.inclusion_tag("forecast/chain.html")
def table_forecast(table: UsedTable) -> dict[str, Any]:
    entries = entries_of(Forecast.objects.filter(table=table))
    return timeline(entries[0], timezone.now()) | {"is_brief": True} if entries else {}

"""What the stored procedures and jobs said."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet, Value
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from config_log.admin.days import Days, within_days
from config_log.admin.pages import find, id_field, render_page, require
from config_log.admin.viewer import environment_of
from config_log.models import Environment, Level, ProcessLog
from loadmanagement.models import LoadLog
from monitoring.models import LS_Pipeline
from yres.console.error_count import unseen_errors
from yres.console.loads import deep_link, for_list
from yres.console.processes import procedure_names, processes, worst_first
from yres.lib.db.words import ShortName
from yres.lib.spreadsheets import ROWS_A_FETCH, csv_response

PROCESSES, LINES, LOADS = 40, 200, 5
CSV_FIELDS = [
    field.name
    for field in ProcessLog._meta.concrete_fields
    if field.name not in ("environment", "run_key", "event_key")
]


class LogFilters(Days):
    procedure = forms.CharField(required=False)
    level = forms.TypedChoiceField(required=False, choices=Level.choices, coerce=int, empty_value=None)
    worse = forms.BooleanField(required=False)
    line = id_field()


def dwh_logs(request: HttpRequest) -> HttpResponseBase:
    require(request, "config_log.view_processlog")
    filters = LogFilters.read(request)
    opened = _process_of(request, filters["line"]) if filters["line"] else {}
    environment = environment_of(request)
    lines = _matching(environment, filters)
    # A file cannot say that a filter was not applied, so the page does.
    if request.GET.get("format") == "csv" and LogFilters(request.GET).is_valid():
        rows = lines.order_by("-timestamp", "-pk").values_list(*CSV_FIELDS)
        return csv_response("dwh-logs.csv", CSV_FIELDS, rows.iterator(ROWS_A_FETCH))
    return render_page(
        request,
        "console/dwh_logs.html",
        "DWH logs",
        filters=filters,
        is_filtered=any(filters[name] not in (None, "") for name in ("since", "until", "procedure", "level")),
        levels=Level.choices,
        procedures=procedure_names(environment),
        page=processes(lines, filters["page"], PROCESSES),
        errors=unseen_errors(request.user, environment),
        **opened,
    )


def _matching(environment: Environment, filters: dict[str, Any]) -> QuerySet[ProcessLog]:
    lines = ProcessLog.objects.filter(environment=environment)
    lines = within_days(lines, "timestamp", filters["since"], filters["until"])
    if filters["procedure"]:
        lines = lines.alias(short=ShortName("sp_name")).filter(short=ShortName(Value(filters["procedure"])))
    if filters["level"] is not None and not filters["worse"]:
        return lines.filter(return_code=filters["level"])
    return lines.filter(return_code__gte=filters["level"]) if filters["level"] else lines


def _process_of(request: HttpRequest, line_id: int) -> dict[str, Any]:
    """What the modal shows."""
    line = find(request, ProcessLog.objects.all(), line_id)
    if line is None:
        messages.warning(request, f"There is no log line {line_id}. It may have expired.")
        return {}
    lines = ProcessLog.objects.filter(Q(run_key=line.run_key) if line.run_key else Q(pk=line.pk))
    last = list(lines.order_by("-timestamp", "-pk")[: LINES + 1])
    worst = worst_first(lines).first() or line
    run = LS_Pipeline.objects.filter(key=line.run_key).first() if line.run_key else None
    loads = LoadLog.objects.filter(run_key=line.run_key) if line.run_key else LoadLog.objects.none()
    return {
        "opened": line if abs(line.return_code) >= abs(worst.return_code) else worst,
        "lines": last[:LINES][::-1],
        "has_more_lines": len(last) > LINES,
        "run": run,
        "loads": for_list(loads).order_by("status", "pk")[:LOADS],
        "most_loads": LOADS,
        "link": deep_link(environment_of(request), run) if run else None,
    }

"""The tree of tables, one table's runs, and one run's steps."""

from collections import Counter
from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse

from config_log.admin import formats
from config_log.admin.pages import Filters, address, find, id_field, page_of, render_page, require
from config_log.admin.viewer import environment_of
from loadmanagement.loads.mending import LatestStatus, latest_failures
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog, UsedTable
from loadmanagement.tables.search import named
from monitoring.alerts.models import Finding
from monitoring.lineage.health import Health, diagnoses, unwell_tables
from monitoring.lineage.pages.formats import PROBLEMS
from yres.console.charts import column_chart
from yres.console.loads import StatusField, deep_link, for_list
from yres.console.steps import steps_of_load
from yres.console.tree import schemas_of, sources_of, statuses_of, unfold
from yres.lib.db.ids import among
from yres.lib.wording import duration

RUNS = 30


class MonitoringFilters(Filters):
    q = forms.CharField(required=False, max_length=1024)
    health = forms.ChoiceField(required=False, choices=Health.choices)
    status = StatusField()
    table = id_field()
    steps = id_field()
    # The page of the second list.
    unwell = forms.IntegerField(required=False, min_value=1)


def monitoring(request: HttpRequest) -> HttpResponse:
    require(request, "loadmanagement.view_loadlog", "loadmanagement.view_usedtable")
    filters = MonitoringFilters.read(request)
    tables = UsedTable.objects.select_related("latest_load").annotate(latest_status=LatestStatus())
    table = find(request, tables, filters["table"]) if filters["table"] else None
    if filters["table"] and not table:
        messages.warning(request, f"There is no table {filters['table']}.")

    environment = environment_of(request)
    found = named(environment.tables.all(), filters["q"] or "")
    schemas, unwell = schemas_of(found), unwell_tables(environment.pk)
    health_of = {pk: unwell.get(pk, "ok") for *_, ids in schemas for pk in ids}
    status_of = statuses_of(found, unwell, filters["status"])
    healths, statuses = Counter(health_of.values()), Counter(status_of.values())
    if filters["health"]:
        health_of = {pk: health for pk, health in health_of.items() if health == filters["health"]}
    if filters["status"]:
        health_of = {pk: health for pk, health in health_of.items() if status_of.get(pk) == filters["status"]}
    source, schema = request.GET.get("source"), request.GET.get("schema")
    if table and source is None:
        source, schema = table.source, table.schema
    tree = sources_of(schemas, health_of)
    unfold(tree, status_of, source, schema, filters["table"])

    return render_page(
        request,
        "console/monitoring.html",
        "Monitoring",
        filters=filters,
        healths=[(health, healths[health]) for health in Health.values],
        # Health does not say what is going on now.
        statuses=[
            (str(status), statuses[status])
            for status in dict.fromkeys([Status.RUNNING, Status.PLANNED, filters["status"] or Status.RUNNING])
        ],
        table_url=address(
            "monitoring", **{n: filters[n] for n in ("q", "health", "status") if filters[n]}, table=""
        ),
        total=healths.total(),
        tree=tree,
        **(
            _chosen(request, table, filters)
            if table
            else _unwell(health_of, filters["page"], filters["unwell"])
        ),
    )


def _unwell(
    healths: dict[int, str], page_number: int | None, others_page_number: int | None
) -> dict[str, Any]:
    ids = [pk for pk, health in healths.items() if health == Health.FAILED]
    failed = latest_failures(UsedTable.objects.filter(pk__in=among(ids))) if ids else LoadLog.objects.none()
    other_ids = [pk for pk, health in healths.items() if health in PROBLEMS and health != Health.FAILED]
    names = UsedTable.objects.filter(pk__in=among(other_ids)).values_list("source", "schema", "table", "pk")
    others = sorted((PROBLEMS.index(healths[row[-1]]), *row) for row in names) if other_ids else []
    page = page_of([row[-1] for row in others], others_page_number, RUNS)
    causes: dict[int, Any] = UsedTable.objects.only("source", "schema", "table").in_bulk(page.rows)
    _add_health(causes)
    return {
        "failed": page_of(for_list(failed).order_by("-finished_at", "-pk"), page_number, RUNS),
        "failed_count": len(ids),
        "unwell": replace(page, rows=[causes[pk] for pk in page.rows if pk in causes]),
        "unwell_count": len(others),
    }


def _chosen(request: HttpRequest, table: UsedTable, filters: dict[str, Any]) -> dict[str, Any]:
    _add_health({table.pk: table})
    loads = for_list(table.loads.all()).annotate(
        looks_wrong=Exists(Finding.objects.standing().filter(load=OuterRef("pk")))
    )
    runs = page_of(loads.order_by("-happened_at", "-pk"), filters["page"], RUNS)
    charted = [load for load in reversed(runs.rows) if load.status not in (Status.SKIPPED, Status.PLANNED)]
    context: dict[str, Any] = {
        "table": table,
        "failure": latest_failures(UsedTable.objects.filter(pk=table.pk)).only("finished_at").first(),
        "runs": runs,
        "charts": {
            "Runtime": column_chart(charted, _seconds, duration),
            "Copied rows": column_chart(charted, lambda load: load.copied_rows, formats.number),
        },
    }
    if filters["steps"]:
        require(request, "monitoring.view_ls_trans")
        if load := table.loads.filter(pk=filters["steps"]).first():
            link = deep_link(environment_of(request), load)
            context |= {"opened": load, "steps": steps_of_load(load), "link": link}
        else:
            messages.warning(request, f"This table has no load {filters['steps']}. It may have expired.")
    return context


def _add_health(tables: dict[int, Any]) -> None:
    for pk, found in diagnoses(tables).items():
        tables[pk].health, tables[pk].cause, tables[pk].root_id, _ = found


def _seconds(load: LoadLog) -> float | None:
    return None if load.runtime is None else load.runtime.total_seconds()

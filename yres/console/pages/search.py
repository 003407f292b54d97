"""One box for a table, a workflow, a run id, error text or an audit key."""

from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Length
from django.http import HttpRequest, HttpResponse

from config_log.admin.pages import Filters, render_page
from config_log.admin.policy import may
from config_log.admin.viewer import environment_of, viewer_of
from config_log.models import Environment, ProcessLog
from loadmanagement.loads.mending import LatestStatus
from loadmanagement.models import DeletedLoad, LoadLog, PackageExecution, PurgedLoad, Workflow
from loadmanagement.tables.search import named
from monitoring.models import LS_Pipeline
from monitoring.warehouse.old_logs.ids import search_loads
from yres.console.loads import for_list
from yres.console.matching import (
    as_id,
    lines_matching,
    loads_by_error,
    loads_by_id,
    newest_match,
    runs_by_error,
    runs_by_name,
    workflows_by_error,
    workflows_by_name,
)
from yres.console.processes import with_text
from yres.lib.causes import without_long_errors
from yres.lib.input.names import MAX_NAME_LENGTH, name_key

ROWS = 15


class SearchFilters(Filters):
    q = forms.CharField(required=False, max_length=10 * MAX_NAME_LENGTH)


def search(request: HttpRequest) -> HttpResponse:
    text = SearchFilters.read(request)["q"] or ""
    found = {}
    if text:
        for name, rows in _queries(environment_of(request), text).items():
            options = rows.model._meta
            if request.user.has_perm(f"{options.app_label}.view_{options.model_name}"):
                found[name] = list(rows[:ROWS])
    if found.get("loads") == [] and (key := as_id(text)):
        # Warehouse rows keep their keys after retention has purged the load.
        found["loads"] = search_loads(environment_of(request).pk, key)[:ROWS]
    return render_page(
        request,
        "console/search.html",
        "Search",
        searched=text,
        most=ROWS,
        is_found=any(found.values()),
        elsewhere=_elsewhere(request, text) if text and not found.get("loads") else [],
        **found,
    )


def _elsewhere(request: HttpRequest, text: str) -> list[Environment]:
    """The other environments in which the text is an audit key, or the id of a run or a workflow."""
    others = [
        other
        for other in viewer_of(request).environments
        if other != environment_of(request) and may(request.user, "loadmanagement.view_loadlog", other)
    ]
    if not others:
        return []
    by_key, by_id = Q(key__in=[name_key(other.pk, text) for other in others]), Q(pk=as_id(text) or 0)
    conditions: dict[Any, Q] = dict.fromkeys((Workflow, LS_Pipeline), by_key)
    conditions |= dict.fromkeys((LoadLog, PurgedLoad, DeletedLoad, PackageExecution), by_id)
    first, *rest = (model.objects.filter(q).values_list("environment") for model, q in conditions.items())
    found = {pk for (pk,) in first.union(*rest)}
    return [other for other in others if other.pk in found]


def _queries(environment: Environment, text: str) -> dict[str, Any]:
    key = name_key(environment.pk, text)
    loads = for_list(LoadLog.objects.filter(environment=environment)).order_by("-happened_at", "-pk")
    tables = (
        named(environment.tables.all(), text)
        .select_related("latest_load")
        .annotate(latest_status=LatestStatus())
    )
    lines = ProcessLog.objects.filter(lines_matching(environment, text), environment=environment)
    failures = LoadLog.objects.filter(loads_by_error(text), environment=environment)
    packages = PackageExecution.objects.filter(environment=environment, pk=as_id(text) or 0)
    workflows = Workflow.objects.filter(environment=environment)
    by_key = Q(key__in=[key, *packages.values_list("run_key", flat=True)])
    # A workflow speaks for its own run.
    runs = LS_Pipeline.objects.filter(environment=environment).exclude(
        Exists(Workflow.objects.filter(key=OuterRef("key")))
    )
    return {
        "loads": loads.filter(loads_by_id(environment, text)),
        "rollbacks": DeletedLoad.objects.filter(environment=environment, pk=as_id(text) or 0),
        "workflows": _latest(
            workflows, "started_at", Q(key=key), workflows_by_name(text), workflows_by_error(text)
        ),
        "runs": _latest(runs, "datetime", by_key, runs_by_name(text), runs_by_error(text)),
        # The shortest names first, so that one which is typed in full comes out on top.
        "tables": tables.order_by(Length("table"), "source", "schema", "table"),
        "failures": loads.filter(pk__in=_newest(failures, "happened_at")).order_by(
            newest_match("happened_at"), "-pk"
        ),
        "lines": with_text(ProcessLog.objects.filter(pk__in=_newest(lines, "timestamp"))).order_by(
            newest_match("timestamp"), "-pk"
        ),
    }


def _latest(rows: QuerySet[Any], time: str, by_id: Q, by_name: Q, by_error: Q) -> QuerySet[Any]:
    """Each condition is looked up by itself, since each needs another index."""
    ids = rows.values("pk")
    found = ids.filter(by_id).union(
        ids.filter(by_name).order_by(f"-{time}")[:ROWS],
        _newest(rows.filter(by_error), time),
    )
    latest = rows.model.objects.filter(pk__in=found).order_by(newest_match(time), "-pk")
    return without_long_errors(latest)


def _newest(rows: QuerySet[Any], time: str) -> QuerySet[Any]:
    """The ids of those to show. In one query with them, the text of every match would be read."""
    return rows.order_by(newest_match(time), "-pk").values("pk")[:ROWS]

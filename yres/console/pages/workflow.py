"""One workflow: when each of its loads ran, and what to run again."""

from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from config_log.admin.pages import Filters, page_of, render_page
from config_log.admin.viewer import environment_of
from loadmanagement.loads.mending import unmended_in
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog, Workflow
from monitoring.models import LS_Pipeline
from yres.console.charts import TimeAxis
from yres.console.loads import StatusField, deep_link, for_list
from yres.console.steps import steps_of
from yres.lib.input.table_names import full_name

LANES, RETRIES = 100, 20


class WorkflowFilters(Filters):
    status = StatusField()


class Lane(NamedTuple):
    """A load, or a child run that has no table."""

    is_load: bool
    pk: int
    name: str
    status: str | None
    at: datetime
    planned_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    overruled: str | None = None


class Drawn(NamedTuple):
    lane: Lane
    url: str
    waiting: str
    working: str
    length: timedelta | None


def workflow_page(request: HttpRequest, workflow: Workflow) -> HttpResponse:
    filters, now = WorkflowFilters.read(request), timezone.now()
    lanes = _lanes(workflow)
    counts = Counter(lane.status for lane in lanes)
    moments = [workflow.started_at, workflow.finished_at or now]
    moments += filter(None, (at for lane in lanes for at in (lane.at, lane.finished_at)))
    axis = TimeAxis(min(moments), max(moments))
    page = page_of(
        [lane for lane in lanes if filters["status"] in (lane.status, "", None)], filters["page"], LANES
    )
    own_run = LS_Pipeline.objects.filter(key=workflow.key).first()
    unmended = unmended_in(workflow.pk)
    to_retry = unmended.load_ids.values()
    return render_page(
        request,
        "console/workflow.html",
        workflow.name or workflow.external_id,
        opts=workflow._meta,
        workflow=workflow,
        elapsed=(workflow.finished_at or now) - workflow.started_at,
        link=deep_link(environment_of(request), own_run or LS_Pipeline(pipeline_id=workflow.external_id)),
        filters=filters,
        counts=[(status, counts[status]) for status in Status.values if counts[status]],
        total=len(lanes),
        ticks=axis.ticks(),
        page=page,
        lanes=[_draw(lane, axis, now) for lane in page.rows],
        to_retry=for_list(LoadLog.objects.filter(pk__in=to_retry)).order_by("finished_at", "pk")[:RETRIES],
        retry_count=len(to_retry),
        retry_runs=unmended.run_names,
        steps=steps_of(run=own_run.pk) if own_run else None,
    )


def _lanes(workflow: Workflow) -> list[Lane]:
    loads = workflow.loads.values_list(
        *("pk", "table__source", "table__schema", "table__table", "map_index"),
        *("status", "happened_at", "planned_at", "started_at", "finished_at", "overruled"),
    )
    runs = (
        LS_Pipeline.objects.filter(Q(has_loads=False) | Q(failed_alone=True), workflow=workflow)
        .exclude(key=workflow.key)
        .values_list("pk", "pipeline_name", "pipeline_id", "own_status", "datetime", "finished_at")
    )
    lanes = [Lane(True, row[0], _load_name(full_name(*row[1:4]), row[4]), *row[5:]) for row in loads]
    lanes += [
        Lane(False, pk, name or id, status, at, None, at, end) for pk, name, id, status, at, end in runs
    ]
    return sorted(lanes, key=lambda lane: (lane.status == Status.PLANNED, lane.at, lane.pk))


def _load_name(table: str, map_index: int | None) -> str:
    return table if map_index is None else f"{table} [{map_index}]"


def _draw(lane: Lane, axis: TimeAxis, now: datetime) -> Drawn:
    end = lane.finished_at or (now if lane.status else lane.at)
    start = end if lane.status == Status.SKIPPED else lane.started_at or end
    page = "loadmanagement_loadlog" if lane.is_load else "monitoring_ls_pipeline"
    return Drawn(
        lane,
        url=reverse(f"admin:{page}_change", args=[lane.pk]),
        waiting=axis.span(lane.planned_at, start) if lane.planned_at else "",
        working=axis.span(start, end),
        length=(end - start) or None,
    )

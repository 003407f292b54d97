"""Did last night load?"""

import shlex
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from config_log.admin.pages import Filters, address, day_field, render_page
from config_log.admin.viewer import environment_of
from config_log.models import Environment
from loadmanagement.loads.mending import latest_failures
from loadmanagement.loads.statuses import OPEN, Status
from loadmanagement.models import LoadLog, Workflow
from monitoring.alerts.findings.history import usual_runtimes
from monitoring.lineage.health import Health, unwell_tables
from yres.console.charts import TimeAxis
from yres.console.failures import failures_in
from yres.console.grid import grid
from yres.console.loads import for_list
from yres.console.window import Window

ROWS = 6
_TILES = (Status.SUCCEEDED, Status.FAILED, Status.RUNNING, Status.PLANNED, Status.SKIPPED)
_MOST_BARS = 100


class OverviewFilters(Filters):
    night = day_field()


@dataclass
class Running:
    load: LoadLog
    elapsed: timedelta
    usual: timedelta | None

    @property
    def percent(self) -> int:
        return min(round(100 * self.elapsed / self.usual), 100) if self.usual else 0

    @property
    def is_slow(self) -> bool:
        return self.usual is not None and self.elapsed > 1.5 * self.usual + timedelta(minutes=1)


def overview(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm("loadmanagement.view_loadlog"):
        return render_page(request, "console/no_access.html", "Overview")
    environment, filters, now = environment_of(request), OverviewFilters.read(request), timezone.now()
    window = Window.of(filters["night"], now)
    loads = LoadLog.objects.filter(environment=environment)
    workflows, failures = _workflows(environment, window, now), failures_in(environment, window)
    failures_url = address("failures", night=window.night or "")
    tiles = _tiles(loads, window)
    if failures.pipeline_count:
        tiles[Status.FAILED] = tiles[Status.FAILED][0] + failures.pipeline_count, failures_url
    unwell = unwell_tables(environment.pk)
    failed_ids = [pk for pk, health in unwell.items() if health == Health.FAILED]
    context: dict[str, Any] = {
        "unwell": unwell,
        "window": window,
        "tiles": tiles,
        "failures": failures,
        "failures_url": failures_url,
        "workflows": workflows,
        "grid": grid(environment, failed_ids, window.last_day, filters["page"]),
        "is_new": not (
            failures.pipeline_count or environment.tables.filter(latest_load__isnull=False).exists()
        ),
        "environment_argument": shlex.quote(environment.name),
        "public_url": settings.PUBLIC_URL,
    }
    if not window.night:
        context |= _holders(loads)
        context["running"] = _running(loads, now) if tiles[Status.RUNNING][0] else []
        context["failed_before"] = _failed_before(environment, failed_ids, window.start) if failed_ids else 0
    return render_page(request, "console/overview.html", "Overview", **context)


def _tiles(loads: QuerySet[LoadLog], window: Window) -> dict[str, tuple[int, str]]:
    """Each status with its count and its list. A failure counts by its end, however long it ran."""
    began = loads.filter(window.holds("happened_at") | Q(status__in=() if window.night else OPEN))
    counts = dict(began.values_list("status").annotate(Count("pk")))
    counts[Status.FAILED] = loads.filter(window.holds("finished_at"), status=Status.FAILED).count()
    tiles = {}
    for status in _TILES:
        period = window.filters("finished_at" if status == Status.FAILED else "happened_at")
        when = period if window.night or status not in OPEN else {}
        url = address("loadmanagement_loadlog_changelist", status__exact=status, **when)
        tiles[status.value] = counts.get(status, 0), url
    return tiles


def _workflows(environment: Environment, window: Window, now: datetime) -> dict[str, Any]:
    """A lane for each name, those with a failure first."""
    axis = TimeAxis(window.start, window.end)
    found = list(
        Workflow.objects.filter(window.holds("started_at"), environment=environment)
        .order_by("-started_at")
        .values("pk", "name", "external_id", "started_at", "finished_at", "failure_kind", "status")
    )
    lanes: dict[str, list[dict[str, Any]]] = {}
    for workflow in sorted(found, key=lambda workflow: workflow["status"] != Status.FAILED):
        lane = lanes.setdefault(workflow["name"] or workflow["external_id"], [])
        if len(lane) < _MOST_BARS:
            lane.append(
                workflow | {"style": axis.span(workflow["started_at"], workflow["finished_at"] or now)}
            )
    return {
        "ticks": axis.ticks(),
        "lanes": list(lanes.items())[: 2 * ROWS],
        "is_partial": len(lanes) > 2 * ROWS or sum(map(len, lanes.values())) < len(found),
        "url": address("loadmanagement_workflow_changelist", **window.filters("started_at")),
        "count": len(found),
        "failed": sum(workflow["status"] == Status.FAILED for workflow in found),
    }


def _running(loads: QuerySet[LoadLog], now: datetime) -> list[Running]:
    # Sorted by another column than the index of all loads has, or that index would be walked from its start.
    shown = list(for_list(loads.filter(status__in=OPEN, status=Status.RUNNING)).order_by("started_at")[:ROWS])
    usual = usual_runtimes(load.pk for load in shown)
    return [Running(load, now - load.happened_at, usual.get(load.pk)) for load in shown]


def _holders(loads: QuerySet[LoadLog]) -> dict[str, Any]:
    """A load that has failed holds its table for as long as its run is alive."""
    holders = loads.filter(holds_lock=True)
    held = holders.count()
    shown = for_list(holders).select_related("workflow").order_by("locked_at", "pk")[:ROWS] if held else []
    return {"holders": list(shown), "held": held}


def _failed_before(environment: Environment, failed_ids: list[int], start: datetime) -> int:
    failures = latest_failures(environment.tables.filter(active=True, pk__in=failed_ids))
    return failures.filter(finished_at__lt=start).count()

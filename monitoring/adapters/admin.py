from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import Model, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from config_log.admin import formats
from config_log.admin.base import ChoiceFilter, LogAdmin
from config_log.admin.templatetags.console import page_url
from loadmanagement.models import LoadLog, PackageExecution
from monitoring.models import AdfLoadMonitor, LS_Pipeline
from yres.lib.wording import NOTHING, duration

_MAX_LINKS = 200


class ToolRunAdmin(LogAdmin):
    """A tool's own record of a run, which leads to the run and its loads in Yres."""

    @admin.display(description="Start")
    def start(self, row: Any) -> str:
        return formats.moment(row.started_at)

    @admin.display(description="Run and steps")
    def run(self, row: Any) -> str:
        return _links((run, run) for run in LS_Pipeline.objects.filter(key=row.run_key))

    @admin.display(description="Loads")
    def loads(self, row: Any) -> str:
        loads = LoadLog.objects.filter(run_key=row.run_key).select_related("table").order_by("pk")
        return _links(
            (load, format_html("{} {}", load.table, formats.badge(load.status)))
            for load in loads[:_MAX_LINKS]
        )

    @admin.display(description="Status")
    def status_badge(self, row: Any) -> str:
        return formats.badge(row.status)


class AdfStatusFilter(ChoiceFilter):
    title = parameter_name = "status"
    conditions = {
        status: (status, Q(status__iexact=status))
        for status in ("Failed", "Cancelled", "Canceling", "InProgress", "Queued", "Succeeded")
    }


@admin.register(AdfLoadMonitor)
class AdfLoadMonitorAdmin(ToolRunAdmin):
    ordering = ["-updated_at", "-id"]
    list_display = ["pipeline_name", "status_badge", "start", "duration", "invoked_by", "pipeline_id"]
    list_display_links = ["pipeline_name", "pipeline_id"]
    list_filter = [AdfStatusFilter]
    search_fields = ["pipeline_name", "=pipeline_id"]
    fields = [*list_display, "message", "run", "loads", "in_azure", "parent_pipeline_id", "parameters"]
    csv_fields = ["pipeline_id", "pipeline_name", "status", "started_at", "finished_at", "message"]

    @admin.display(description="Duration")
    def duration(self, row: AdfLoadMonitor) -> str:
        return duration(None if row.duration_ms is None else row.duration_ms / 1000)

    @admin.display(description="In Azure")
    def in_azure(self, row: AdfLoadMonitor) -> str:
        link = row.environment.run_link(row.pipeline_id, row.pipeline_name)
        return format_html('<a class="y-link" href="{}">Open the run</a>', link) if link else NOTHING


@admin.register(PackageExecution)
class PackageExecutionAdmin(ToolRunAdmin):
    ordering = ["-started_at", "-id"]
    list_display = ["id", "package_name", "status_badge", "start", "user_name", "machine_name"]
    list_display_links = ["id", "package_name"]
    search_fields = ["package_name", "=id"]
    fields = [*list_display, "run", "loads", "called_by", "calls", "version_build", "server_execution_id"]
    csv_fields = ["id", "parent_id", "pipeline_id", "package_name", "status", "started_at", "user_name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[PackageExecution]:
        runs = LS_Pipeline.objects.filter(key=OuterRef("run_key"))
        return super().get_queryset(request).annotate(status=Subquery(runs.values("status")))

    @admin.display(description="Parent")
    def called_by(self, row: PackageExecution) -> str:
        return _packages([row.parent] if row.parent else [])

    @admin.display(description="Children")
    def calls(self, row: PackageExecution) -> str:
        return _packages(row.children.order_by("pk")[:_MAX_LINKS])


def _packages(executions: Iterable[PackageExecution]) -> str:
    return _links((each, f"{each.package_name or 'Execution'} ({each.pk})") for each in executions)


def _links(rows: Iterable[tuple[Model, object]]) -> str:
    pairs = ((page_url(row), label) for row, label in rows)
    return format_html_join("", '<p><a class="y-link" href="{}">{}</a></p>', pairs) or NOTHING

"""The lists of the logs. A load, a workflow and a run each open on a page of their own."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.text import Truncator
from unfold.views import ChangeList

from config_log.admin import formats
from config_log.admin.base import LogAdmin
from config_log.admin.templatetags.console import page_url
from config_log.admin.viewer import environment_of
from config_log.models import ProcessLog
from loadmanagement.loads.badges import load_badge
from loadmanagement.models import DeletedLoad, LoadLog, PurgedLoad, Workflow
from monitoring.models import LS_Pipeline, LS_Trans
from yres.console.filters import KindFilter, LevelFilter, ToRunAgainFilter, WorkflowStatusFilter
from yres.console.matching import (
    as_id,
    lines_matching,
    loads_matching,
    runs_by_error,
    runs_by_name,
    workflows_by_error,
    workflows_by_name,
)
from yres.console.models import SeenErrors
from yres.console.pages import dwh_logs
from yres.console.pages.load import load_page
from yres.console.pages.run import run_page
from yres.console.pages.workflow import workflow_page
from yres.lib.causes import headline, without_long_errors
from yres.lib.input.names import name_key
from yres.lib.wording import NOTHING, duration

Found = tuple[QuerySet[Any], bool]


def _brief(text: str | None) -> str:
    return Truncator(headline(text)).chars(90) or NOTHING


class ListWithoutLongErrors(ChangeList):
    def get_queryset(self, *args: Any, **kwargs: Any) -> QuerySet[Any]:
        return without_long_errors(super().get_queryset(*args, **kwargs))


class PagedLogAdmin(LogAdmin):
    """A log whose rows open on a purpose-built page."""

    page: Callable[[HttpRequest, Any], HttpResponse]
    refreshes = True
    # Where else the row with an id may be.
    sharing_ids: Sequence[type[Model]] = ()

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return ListWithoutLongErrors

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method == "POST" or not self.has_view_permission(request):
            raise PermissionDenied
        if row := self.get_object(request, object_id):
            return self.page(request, row)
        for model in self.sharing_ids:
            if other := model._default_manager.filter(pk=as_id(object_id)).first():
                return redirect(page_url(other))
        messages.warning(request, f"There is no {self.opts.verbose_name} {object_id}. It may have expired.")
        return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    @admin.display(description="status")
    def status_badge(self, row: Any) -> str:
        return formats.badge(row.status)


@admin.register(LoadLog)
class LoadAdmin(PagedLogAdmin):
    page = staticmethod(load_page)
    sharing_ids = [PurgedLoad, DeletedLoad]
    ordering = ["-happened_at", "-id"]
    list_display = ["id", "table", "status_badge", "happened_at", "load_type", "took", "copied", "cause"]
    list_display_links = ["id", "table"]
    list_filter = ["status", KindFilter, "happened_at", ToRunAgainFilter]
    list_select_related = ["table"]
    search_fields = ["pipeline_id"]
    search_help_text = "Table, error, run id or audit key"
    csv_fields = [
        *(
            "id",
            "table__source",
            "table__schema",
            "table__table",
            "table__target",
            "pipeline_id",
            "load_type",
        ),
        *("status", "failure_kind", "planned_at", "started_at", "finished_at", "read_rows", "copied_rows"),
        *("new_rows", "delta_rows", "closed_rows", "deleted_rows", "rejected_rows", "counted_rows"),
        *("latest_record", "error"),
    ]

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Found:
        text = search_term.strip()
        return loads_matching(queryset, environment_of(request), text) if text else queryset, False

    @admin.display(description="status")
    def status_badge(self, row: LoadLog) -> str:
        return load_badge(row)

    @admin.display(description="runtime")
    def took(self, load: LoadLog) -> str:
        return duration(load.runtime)

    def copied(self, load: LoadLog) -> str:
        return formats.number(load.copied_rows)

    @admin.display(description="error")
    def cause(self, load: Any) -> str:
        return _brief(load.telling_error)


@admin.register(Workflow)
class WorkflowAdmin(PagedLogAdmin):
    page = staticmethod(workflow_page)
    ordering = ["-started_at", "-id"]
    list_display = ["title", "status_badge", "started_at", "took", "trigger_name", "external_id"]
    list_filter = [WorkflowStatusFilter, "started_at"]
    search_fields = ["external_id"]
    search_help_text = "Name, trigger, error or workflow id"
    csv_fields = ["external_id", "name", "trigger_name", "status", "started_at", "finished_at", "error"]

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Found:
        if not (text := search_term.strip()):
            return queryset, False
        by_id = Q(key=name_key(environment_of(request).pk, text)) | Q(external_id__icontains=text)
        # In a query of its own it uses the index, which it cannot beside conditions that have none.
        by_error = Q(pk__in=Workflow.objects.filter(workflows_by_error(text)).values("pk"))
        return queryset.filter(by_id | workflows_by_name(text) | by_error), False

    @admin.display(description="workflow")
    def title(self, workflow: Workflow) -> str:
        return workflow.name or workflow.external_id

    @admin.display(description="runtime")
    def took(self, workflow: Workflow) -> str:
        return duration(workflow.finished_at - workflow.started_at if workflow.finished_at else None)


@admin.register(LS_Pipeline)
class RunAdmin(PagedLogAdmin):
    page = staticmethod(run_page)
    ordering = ["-datetime", "-id"]
    list_display = ["pipeline_id", "pipeline_name", "status_badge", "datetime", "started_by"]
    list_filter = ["datetime"]
    search_fields = ["pipeline_id"]
    search_help_text = "Run id, name or error"
    csv_fields = ["pipeline_id", "pipeline_name", "parent_pipeline_id", "status", "datetime", "started_by"]

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Found:
        if not (text := search_term.strip()):
            return queryset, False
        key = name_key(environment_of(request).pk, text)
        by_id = Q(key=key) | Q(parent_key=key)
        if LS_Pipeline.objects.filter(by_id).exists():
            return queryset.filter(by_id), False
        lately = Q(pipeline_name__icontains=text, datetime__gte=_ago(days=3))
        return queryset.filter(lately | runs_by_name(text) | runs_by_error(text)), False


@admin.register(LS_Trans)
class StepAdmin(LogAdmin):
    ordering = ["-datetime", "-id"]
    list_display = ["datetime", "step", "status_badge", "row_count", "text", "load_link"]
    list_display_links = ["datetime", "step"]
    list_filter = ["datetime"]
    search_fields = ["step"]
    search_help_text = "Run id, load id, or text in the last 12 hours"
    fields = ["datetime", "step", "status", "rows", "duration_ms", "log", "measured", "process", "load_link"]
    readonly_fields = ["measured", "load_link"]
    csv_fields = ["id", "load", "datetime", "step", "status", "rows", "duration_ms", "log", "metrics"]

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Found:
        if not (text := search_term.strip()):
            return queryset, False
        if run := LS_Pipeline.objects.filter(key=name_key(environment_of(request).pk, text)).first():
            return queryset.filter(run=run), False
        if (load_id := as_id(text)) is not None:
            return queryset.filter(load=load_id), False
        said = Q(step__icontains=text) | Q(status__iexact=text) | Q(log__icontains=text)
        return queryset.filter(said, datetime__gte=_ago(hours=12)), False

    @admin.display(description="status")
    def status_badge(self, step: LS_Trans) -> str:
        return formats.step_badge(step.status)

    @admin.display(description="rows")
    def row_count(self, step: LS_Trans) -> str:
        return formats.number(step.rows)

    @admin.display(description="log")
    def text(self, step: LS_Trans) -> str:
        return _brief(step.log)

    @admin.display(description="metrics")
    def measured(self, step: LS_Trans) -> str:
        return formats.facts(step.metrics or {})

    @admin.display(description="part of")
    def load_link(self, step: LS_Trans) -> str:
        page, pk = (
            ("loadmanagement_loadlog", step.load_id)
            if step.load_id
            else ("monitoring_ls_pipeline", step.run_id)
        )
        url = reverse(f"admin:{page}_change", args=[pk])
        return format_html(
            '<a class="y-link" href="{}">{}</a>', url, f"Load {pk}" if step.load_id else "Its run"
        )


@admin.register(ProcessLog)
class LineAdmin(LogAdmin):
    ordering = ["-timestamp", "-id"]
    list_display = ["timestamp", "level", "sp_name", "sp_step", "text", "process_id"]
    list_filter = [LevelFilter, "timestamp"]
    search_fields = ["process_id"]
    search_help_text = "Process id, or words of a warning or error"
    fields = csv_fields = dwh_logs.CSV_FIELDS

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Found:
        text = search_term.strip()
        return queryset.filter(lines_matching(environment_of(request), text)) if text else queryset, False

    def level(self, line: ProcessLog) -> str:
        return formats.badge(line.message_type)

    @admin.display(description="message")
    def text(self, line: ProcessLog) -> str:
        return _brief(line.error_message or line.message)


@admin.register(SeenErrors)
class SeenErrorsAdmin(LogAdmin):
    """Who has cleared the count of errors, and how far."""

    ordering = ["-last_line_id"]
    fields = list_display = ("user", "last_line_id")
    search_fields = ["user__username"]


def _ago(**period: int) -> datetime:
    """Text that no index covers is searched in recent rows only."""
    return timezone.now() - timedelta(**period)

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.html import format_html

from config_log.actors import current_actor
from config_log.admin.base import EnvironmentAdmin, HistoryPage, LogAdmin
from config_log.admin.pages import address, render_page, require
from config_log.admin.viewer import environment_of
from config_log.environments.admin import EnvironmentsAdmin
from config_log.models import Environment
from loadmanagement.models import PurgedLoad
from monitoring.models import RetentionPolicy
from monitoring.retention.tasks import next_slot, request_run

_RUNS_SHOWN = 20


@admin.register(RetentionPolicy)
class RetentionPolicyAdmin(HistoryPage, EnvironmentAdmin):
    """Its list is the Retention page: the policies, the switch, and what a run would remove."""

    fields = ["log_table", "retention_days", "active"]
    readonly_fields = ["log_table"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        require(request, "monitoring.view_retentionpolicy")
        if request.method == "POST":
            _act(request, request.POST.get("action", ""))
            return HttpResponseRedirect(request.get_full_path())
        RetentionPolicy.objects.add_defaults()
        environment = environment_of(request)
        runs = environment.retention_runs.order_by("-pk")
        counted = runs.filter(error=None).exclude(finished_at=None).first()
        # A real run, or a change of policy, outdates the count.
        changes = RetentionPolicy.revisions.filter(environment=environment)  # type: ignore[attr-defined]
        if counted and (not counted.dry_run or changes.filter(history_date__gt=counted.started_at).exists()):
            counted = None
        expired = counted.rows if counted else {}
        return render_page(
            request,
            "retention/retention.html",
            "Retention",
            target=environment,
            policies=[(p, expired.get(p.log_table)) for p in self.get_queryset(request).order_by("pk")],
            counted=counted,
            runs=runs[:_RUNS_SHOWN],
            next_slot=next_slot(timezone.now()),
        )


def _act(request: HttpRequest, action: str) -> None:
    environment = environment_of(request)
    require(request, "monitoring.dry_run_retention" if action == "count" else "monitoring.run_retention")
    if action in ("count", "remove"):
        request_run(environment, dry_run=action == "count", actor=current_actor())
        messages.success(request, "The worker starts the run in a moment.")
    elif action in ("enable", "disable"):
        environment.retention_enabled = action == "enable"
        environment.save(update_fields=["retention_enabled"])


@admin.register(PurgedLoad)
class PurgedLoadAdmin(LogAdmin):
    list_display = ["id", "table", "status", "happened_at", "pipeline_id"]
    list_select_related = ["table"]
    ordering = ["-id"]
    search_fields = ["id__exact"]
    search_help_text = "An audit key"


admin.site.unregister(Environment)


@admin.register(Environment)
class EnvironmentsWithRetentionAdmin(EnvironmentsAdmin):
    list_display = [*EnvironmentsAdmin.list_display, "retention"]
    fields = [*EnvironmentsAdmin.fields, "retention"]
    readonly_fields = ["retention"]

    def retention(self, environment: Environment) -> str:
        """Only a link, since the switch belongs on the page that shows what it would remove."""
        state = "Deletes weekly" if environment.retention_enabled else "Only counts"
        if not environment.pk:
            return state
        page = address("monitoring_retentionpolicy_changelist", environment=environment.name)
        return format_html('<a class="text-primary-600" href="{}">{}</a>', page, state)

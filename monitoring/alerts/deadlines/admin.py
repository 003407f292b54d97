"""The deadlines of sources, and maintenance windows."""

from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, path
from django.utils import timezone

from config_log.admin import formats
from config_log.admin.base import EnvironmentAdmin, HistoryPage
from config_log.admin.viewer import environment_of
from monitoring.alerts.deadlines import pages
from monitoring.alerts.deadlines.choices import Known, KnownNameField, known_sources, table_count
from monitoring.alerts.deadlines.maintenance import call_off
from monitoring.alerts.deadlines.policy import terms_in_words, unless_none
from monitoring.alerts.models import MaintenanceWindow, SourceExpectation
from yres.lib.input.names import fold
from yres.lib.wording import NOTHING, counted


class SourceAdmin(HistoryPage, EnvironmentAdmin):
    """For a model whose `source` is one of the environment's."""

    no_source = ""

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if field := form.base_fields.get("source"):
            known = known_sources(environment_of(request).tables.all())
            form.base_fields["source"] = KnownNameField(
                field, known, obj.source if obj else "", self.no_source
            )
        return form


@admin.register(SourceExpectation)
class SourceExpectationAdmin(SourceAdmin):
    fields = ["source", "owner", "deadline", "deadline_zone", "max_age_seconds", "holidays"]
    list_display = ["source", "tables", "owner", "expected"]
    search_fields = ["source", "owner"]
    list_before_template = "alerts/deadline_links.html"

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("late/", view(pages.late_tables), name="alerts_late"),
            path("suggestions/", view(pages.suggested_deadlines), name="alerts_suggestions"),
            *super().get_urls(),
        ]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        known = known_sources(environment_of(request).tables.all())
        for row in changelist.result_list:
            row.table_count = known.get(fold(row.source), Known("", 0)).tables
        return changelist

    def tables(self, row: Any) -> str:
        return table_count(row.table_count)

    @admin.display(description="Deadline")
    def expected(self, row: SourceExpectation) -> str:
        terms = unless_none(row.deadline), row.deadline_zone, row.max_age_seconds, unless_none(row.holidays)
        return terms_in_words(*terms) or NOTHING


@admin.register(MaintenanceWindow)
class MaintenanceWindowAdmin(SourceAdmin):
    fields = ["reason", "starts_at", "ends_at", "source", "table"]
    autocomplete_fields = ["table"]
    list_display = ["reason", "covers", "state", "starts", "ends"]
    list_select_related = ["table"]
    search_fields = ["reason", "source"]
    csv_fields = ["id", "starts_at", "ends_at", "reason", "source", "table_id"]
    actions = ["end_now"]
    no_source = "Any"

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["starts_at", "source", "table"] if obj and obj.has_begun else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is not None and not obj.has_begun and super().has_delete_permission(request, obj)

    def covers(self, window: MaintenanceWindow) -> str:
        return window.scope

    def state(self, window: MaintenanceWindow) -> str:
        if window.ends_at <= timezone.now():
            return formats.badge("over")
        return formats.badge("in progress", "busy") if window.has_begun else formats.badge("planned")

    @admin.display(ordering="starts_at")
    def starts(self, window: MaintenanceWindow) -> str:
        return formats.moment(window.starts_at)

    @admin.display(ordering="ends_at")
    def ends(self, window: MaintenanceWindow) -> str:
        return formats.moment(window.ends_at)

    @admin.action(description="End now, or call off", permissions=["change"])
    @transaction.atomic
    def end_now(self, request: HttpRequest, windows: QuerySet[MaintenanceWindow]) -> None:
        now = timezone.now()
        coming = list(windows.filter(ends_at__gt=now))
        for window in coming:
            call_off(window, now)
        messages.success(request, f"Ended {counted(len(coming), 'window')}. What was excused stays excused.")

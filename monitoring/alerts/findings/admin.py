from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from config_log.admin import formats
from config_log.admin.base import LogAdmin
from config_log.admin.viewer import environment_of
from loadmanagement.tables.search import named
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.models import Finding
from yres.lib.wording import NOTHING, duration

# The numbers whose names do not say enough.
_LABELS = {
    "low": "Lowest usual",
    "high": "Highest usual",
    "days": "Days compared",
    "loads": "Loads compared",
    "moved": "Loads that moved it",
    "seconds": "Runtime",
    "other_load_id": "Other load",
}


@admin.register(Finding)
class FindingAdmin(LogAdmin):
    ordering = ["-load_id", "-id"]
    list_display = ["kind", "of_load", "started", "detail", "dismissed"]
    list_select_related = ["load__table"]
    list_filter = ["kind", ("dismissed_at", admin.EmptyFieldListFilter)]
    search_fields = ["detail"]
    search_help_text = "A table, a kind, or words of the finding"
    fields = readonly_fields = ("kind", "of_load", "started", "detail", "figures", "dismissed")
    csv_fields = [
        "load",
        "load__table__source",
        "load__table__schema",
        "load__table__table",
        "kind",
        "detail",
    ]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Finding], search_term: str
    ) -> tuple[QuerySet[Finding], bool]:
        if not (text := search_term.strip()):
            return queryset, False
        # Given a subquery, the planner reads all the loads sooner than run it for each finding.
        tables = list(named(environment_of(request).tables.all(), text).values_list("pk", flat=True))
        by_words, _ = super().get_search_results(request, queryset, text)
        kinds = [kind for kind in IncidentKind if text.lower() in kind.label.lower()]
        return by_words | queryset.filter(load__table__in=tables) | queryset.filter(kind__in=kinds), False

    @admin.display(description="numbers")
    def figures(self, finding: Finding) -> str:
        in_seconds = finding.kind == IncidentKind.UNUSUAL_DURATION
        return formats.facts(
            {
                _LABELS.get(name, name.replace("_", " ").capitalize()): (
                    duration(value) if in_seconds and name != "days" else value
                )
                for name, value in finding.numbers.items()
            }
        )

    def dismissed(self, finding: Finding) -> str:
        if not finding.dismissed_at:
            return NOTHING
        return format_html("{} by {}", formats.moment(finding.dismissed_at), finding.dismissed_by)

    @admin.display(description="load")
    def of_load(self, finding: Finding) -> str:
        url = reverse("admin:loadmanagement_loadlog_change", args=[finding.load_id])
        return format_html('<a class="y-link" href="{}">{}</a>', url, finding.load.table)

    def started(self, finding: Finding) -> str:
        return formats.moment(finding.load.happened_at)

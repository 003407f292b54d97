"""The console's pages for merging: one pair with its preview, and the list of possible duplicates."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.html import format_html

from config_log.admin.base import ChoiceFilter, EnvironmentAdmin
from config_log.admin.pages import render_page, require
from loadmanagement.models import PossibleDuplicate, UsedTable
from loadmanagement.tables.configuration import SETTINGS
from loadmanagement.tables.duplicates import dismiss_pairs, merge_pairs
from loadmanagement.tables.likeness import have_one_name
from loadmanagement.tables.merging import Merge, merge_tables, preview_merge
from loadmanagement.tables.search import named
from yres.lib.errors import Refusal
from yres.lib.spreadsheets import cell_text

PERMISSION = "loadmanagement.merge_tables"

_MOST_LISTED = 20


def merge_page(request: HttpRequest, table_id: int) -> HttpResponse:
    """Choose the table to keep, look at what the merge would do, and confirm."""
    require(request, PERMISSION)
    table = get_object_or_404(UsedTable, pk=table_id)
    others = UsedTable.objects.filter(environment_id=table.environment_id).exclude(pk=table.pk)
    context: dict[str, Any] = {"table": table, "reason": request.POST.get("reason", "")}
    if (into_id := request.GET.get("into", "")).isdecimal():
        into = context["into"] = get_object_or_404(others, pk=into_id[:18])
        try:
            if request.method == "POST":
                merge_tables(table.pk, into.pk, reason=context["reason"], actor=request.user.get_username())
                messages.success(request, f"{table} is merged into {into}.")
                return redirect("admin:loadmanagement_usedtable_change", into.pk)
            merge = preview_merge(table.pk, into.pk)
            context |= {"merge": merge, "own_loads": into.loads.count(), "settings": _settings(merge, into)}
        except Refusal as refusal:
            context["refusal"] = str(refusal)
    else:
        search = request.GET.get("q", table.name.last_part)
        found = named(others, search).order_by("source", "schema", "table")
        more = max(found.count() - _MOST_LISTED, 0)
        context |= {"search": search, "candidates": found[:_MOST_LISTED], "more": more}
    return render_page(request, "tables/merge.html", f"Merge {table}", **context)


def _settings(merge: Merge, into: UsedTable) -> list[list[str]]:
    """For each setting in which the two differ, its label and its values before and after."""
    return [
        [str(field.verbose_name), *(cell_text(getattr(t, name)) for t in (merge.table, into, merge.into))]
        for name, field in SETTINGS.items()
        if name in merge.taken or name in merge.lost
    ]


class DismissedFilter(ChoiceFilter):
    title, parameter_name = "decision", "decision"
    conditions = {"different": ("Marked as different", Q(dismissed=True))}

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().queryset(request, queryset) if self.value() else queryset.filter(dismissed=False)

    def choices(self, changelist: Any) -> Any:
        undecided, *others = super().choices(changelist)
        return [undecided | {"display": "Undecided"}, *others]


@admin.register(PossibleDuplicate)
class PossibleDuplicateAdmin(EnvironmentAdmin):
    ordering = ["into__source", "into__schema", "into__table", "pk"]
    list_display = ["duplicate", "kept", "likeness", "preview"]
    list_display_links = None
    list_select_related = ["table", "into"]
    list_filter = [DismissedFilter]
    search_fields = ["table__table", "into__table"]
    actions = ["merge", "dismiss"]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        tables = named(UsedTable.objects.all(), search_term)
        return queryset.filter(Q(table__in=tables) | Q(into__in=tables)) if search_term else queryset, False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # A pair goes with either of its tables, which the admin allows only with this permission.
        return obj is not None and request.user.has_perm("loadmanagement.delete_usedtable")

    def has_merge_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(PERMISSION)

    def get_list_display(self, request: HttpRequest) -> Any:
        return self.list_display if self.has_merge_permission(request) else self.list_display[:-1]

    @admin.display(description="table")
    def duplicate(self, pair: PossibleDuplicate) -> str:
        return _described(pair.table)

    @admin.display(description="may be the same as")
    def kept(self, pair: PossibleDuplicate) -> str:
        return _described(pair.into)

    @admin.display(description="why")
    def likeness(self, pair: PossibleDuplicate) -> str:
        if have_one_name(pair.table.name, pair.into.name):
            return "The same name"
        return "Known by its target alone" if pair.table.name.is_placeholder else "A part of the name"

    @admin.display(description="")
    def preview(self, pair: PossibleDuplicate) -> str:
        url = reverse("admin:merge_table", args=[pair.table_id])
        return format_html('<a class="y-button" href="{}?into={}">Preview merge</a>', url, pair.into_id)

    @admin.action(description="Merge the selected pairs", permissions=["merge"])
    def merge(self, request: HttpRequest, pairs: QuerySet[PossibleDuplicate]) -> HttpResponse | None:
        if not (reason := request.POST.get("reason", "").strip()):
            # The ids travel in one field, since a form may hold only a thousand.
            chosen = ",".join(str(pair.pk) for pair in pairs)
            return render_page(request, "tables/merge_pairs.html", "Merge tables", pairs=pairs, chosen=chosen)
        chosen_ids = set(request.POST.get("chosen", "").split(","))
        pair_ids = [pk for pk in pairs.values_list("pk", flat=True) if str(pk) in chosen_ids]
        merged, left = merge_pairs(pair_ids, reason=reason, actor=request.user.get_username())
        if merged:
            messages.success(request, f"Tables merged: {merged:,}.")
        for cause in left[:_MOST_LISTED]:
            messages.warning(request, f"Not merged: {cause}")
        if len(left) > _MOST_LISTED:
            messages.warning(request, f"{len(left) - _MOST_LISTED:,} more were not merged, and stay listed.")
        return None

    @admin.action(description="Mark as different tables", permissions=["merge"])
    def dismiss(self, request: HttpRequest, pairs: QuerySet[PossibleDuplicate]) -> None:
        count = dismiss_pairs(pairs.values_list("pk", flat=True), actor=request.user.get_username())
        messages.success(request, f"Pairs marked as different tables: {count:,}.")


def _described(table: UsedTable) -> str:
    return format_html(
        '<div class="y-described"><a href="{}">{}</a><p class="y-faint">Target: {}. Watermark: {}.</p></div>',
        reverse("admin:loadmanagement_usedtable_change", args=[table.pk]),
        table,
        table.target or "none",
        table.latest_record or "none",
    )

"""The registry of tables."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.postgres.fields import ArrayField
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.db.models.lookups import Exact
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from config_log.admin import formats
from config_log.admin.base import ChoiceFilter, EnvironmentAdmin, HistoryPage
from config_log.admin.pages import address
from config_log.admin.viewer import environment_of
from config_log.changes import Mistakes
from loadmanagement.columns import TABLE_FIELDS
from loadmanagement.loads.badges import latest_badge
from loadmanagement.loads.mending import LatestStatus
from loadmanagement.loads.statuses import WORST_FIRST
from loadmanagement.models import PossibleDuplicate, UsedTable
from loadmanagement.tables import editing
from loadmanagement.tables.configuration import SETTINGS, read_script
from loadmanagement.tables.importing.page import PERMISSIONS, import_page
from loadmanagement.tables.merge_pages import merge_page
from loadmanagement.tables.search import named
from loadmanagement.tables.warehouse_link import warehouses_of
from loadmanagement.tables.writing import Edit
from yres.lib.api.lists.fields import compute_fields
from yres.lib.db.ids import among
from yres.lib.errors import Conflict, Refusal, Unreadable
from yres.lib.wording import NOTHING, counted


class WorkedOutFilter(ChoiceFilter):
    """On what is worked out for each table. A list would do that twice: to count, and for its page."""

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not self.value():
            return queryset
        return queryset.filter(pk__in=among(super().queryset(request, queryset).values_list("pk", flat=True)))


class LatestStatusFilter(WorkedOutFilter):
    title, parameter_name = "latest status", "status"
    conditions = {
        **{status.value: (status.label, Q(Exact(LatestStatus(), status.value))) for status in WORST_FIRST},
        "none": ("Never loaded", Q(latest_load=None)),
    }


class TableForm(forms.ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if isinstance(field := self.fields.get("script"), forms.CharField):
            field.strip = False

    @property
    def changed_settings(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data}

    def clean(self) -> dict[str, Any]:
        """Show what saving would refuse beside its field, while the form still holds what was typed."""
        if not self.errors:
            try:
                table = self.instance
                editing.compare_one(table.environment_id, table.pk, self.changed_settings)[1].check()
            except Mistakes as found:
                for _, setting, text in found.mistakes:
                    self.add_error(setting or None, text)
            except Conflict as conflict:
                self.add_error("table", str(conflict).removeprefix("table: "))
        return self.cleaned_data

    def _post_clean(self) -> None:
        # After a mistake, the model would check what is left of the form, and repeat it or find others.
        if not self.errors:
            super()._post_clean()  # type: ignore[misc]

    def clean_script(self) -> str:
        script, stored = self.cleaned_data["script"], self.instance.script
        # A browser changes the line ends of a script that nobody touched, and drops an empty first line.
        if script.lstrip("\r\n").splitlines() == stored.lstrip("\r\n").splitlines():
            return str(stored)
        try:
            return read_script(script) or ""
        except Unreadable as cause:
            raise forms.ValidationError(f"The script {cause}.") from None


@admin.register(UsedTable)
class TableAdmin(HistoryPage, EnvironmentAdmin):
    form = TableForm
    ordering = [Lower("source"), Lower("schema"), Lower("table")]
    list_display = [
        "table",
        "source",
        "schema",
        "loads_into",
        "latest",
        "in_charge",
        "due",
        "active",
    ]
    list_filter = [LatestStatusFilter, "active", "source", "load_type"]
    search_fields = ["table"]
    search_help_text = "Name, target or alias"
    readonly_fields = ["latest", "latest_record", "applies"]
    actions = ["activate", "deactivate"]
    fieldsets = [
        (None, {"fields": ["source", "schema", "table", "target", "aliases", "depends_on", "active"]}),
        ("Loads", {"fields": ["latest", "latest_record", "watermark_may_be_future"]}),
        (
            "Planning",
            {"fields": ["plannable", "load_type", "source_type", "script", "triggers", "timeout_seconds"]},
        ),
        (
            "Expectations",
            {
                "fields": [
                    "applies",
                    "owner",
                    "deadline",
                    "deadline_zone",
                    "max_age_seconds",
                    "holidays",
                    "count_tolerance",
                    "may_be_empty",
                ]
            },
        ),
        ("Warehouse", {"fields": UsedTable.LINK_FIELDS, "classes": ["collapse"]}),
    ]
    # One line, since only commas separate the items of a list.
    formfield_overrides = {ArrayField: {"widget": UnfoldAdminTextInputWidget}}
    # What an import reads, so that the export imports again unchanged.
    csv_fields = list(SETTINGS)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("import/", view(import_page), name="loadmanagement_usedtable_import"),
            path("<int:table_id>/merge/", view(merge_page), name="merge_table"),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        pairs = PossibleDuplicate.objects.filter(table__environment=environment_of(request), dismissed=False)
        context = {"may_import": request.user.has_perms(PERMISSIONS), "possible_duplicates": pairs.count()}
        return super().changelist_view(request, context)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if field := form.base_fields.get("warehouse"):
            # The stored name stays on offer, or saving something else would drop the link.
            names = {"", obj.warehouse if obj else "", *warehouses_of(environment_of(request))}
            form.base_fields["warehouse"] = forms.ChoiceField(
                choices=[(name, name or "None") for name in sorted(names)],
                required=False,
                help_text=field.help_text,
                widget=UnfoldAdminSelectWidget,
            )
        return form

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Refusal as refusal:
            messages.error(request, f"Nothing was saved. {refusal}")
            return redirect(request.get_full_path())

    def save_model(self, request: HttpRequest, obj: UsedTable, form: Any, change: bool) -> None:
        table, changes = editing.save_one(obj.environment_id, obj.pk, form.changed_settings)
        obj.pk = table.pk

        def follow_up() -> None:
            for warning in editing.follow_up(obj.environment_id, changes.edits):
                messages.warning(request, warning)

        transaction.on_commit(follow_up)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        # Fetched for one page, since a join would read the latest load of every table before it sorts.
        return (
            super()
            .get_queryset(request)
            .prefetch_related("latest_load")
            .annotate(latest_status=LatestStatus())
        )

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        return named(queryset, search_term), False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        facts = compute_fields(TABLE_FIELDS, [table.pk for table in changelist.result_list])
        for table in changelist.result_list:
            table.facts = facts[table.pk]
        return changelist

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every load, and say that the user may not delete them."""
        used = [table for table in objs if table.loads.exists() or table.purged_loads.exists()]
        if not used:
            return super().get_deleted_objects(objs, request)
        advice = '{} has loads, which must stay. To retire it, <a href="{}">turn off Active</a>.'
        change = "admin:loadmanagement_usedtable_change"
        return [], {}, set(), [format_html(advice, table, reverse(change, args=[table.pk])) for table in used]

    @admin.action(description="Turn on Active", permissions=["change"])
    def activate(self, request: HttpRequest, tables: QuerySet[UsedTable]) -> None:
        self._set_active(request, tables, True)

    @admin.action(description="Turn off Active, to retire them", permissions=["change"])
    def deactivate(self, request: HttpRequest, tables: QuerySet[UsedTable]) -> None:
        self._set_active(request, tables, False)

    def _set_active(self, request: HttpRequest, tables: QuerySet[UsedTable], active: bool) -> None:
        changing = UsedTable.objects.filter(pk__in=tables.values("pk")).exclude(active=active)
        edits = [Edit.of(table, active=active) for table in changing]
        try:
            editing.save(environment_of(request).pk, edits)
        except Refusal as refusal:
            messages.error(request, f"Nothing was saved. {refusal}")
        else:
            messages.success(
                request, f"Turned {'on' if active else 'off'} Active for {counted(len(edits), 'table')}."
            )

    @admin.display(description="target, load type", ordering="target")
    def loads_into(self, table: UsedTable) -> str:
        return format_html('{}<br><span class="y-faint">{}</span>', table.target or NOTHING, table.load_type)

    @admin.display(description="owner", ordering="owner")
    def in_charge(self, table: Any) -> str:
        return table.facts["effective_owner"] or NOTHING

    @admin.display(description="deadline")
    def due(self, table: Any) -> str:
        if not (words := table.facts["deadline_in_words"]):
            return NOTHING
        origin = "From its source" if table.facts["deadline_origin"] == "source" else "Its own"
        due_at = table.facts["next_due_at"]
        when = format_html("next due {}", formats.recent(due_at)) if due_at else "not while it is inactive"
        return format_html('{}<br><span class="y-faint">{}, {}</span>', words, origin, when)

    @admin.display(description="applies now")
    def applies(self, table: Any) -> str:
        if not table.pk:
            return NOTHING
        table.facts = compute_fields(TABLE_FIELDS, [table.pk])[table.pk]
        inherited = "" if table.owner else table.facts["effective_owner"]
        owner = format_html("<br>Owner, from its source: {}", inherited) if inherited else ""
        return format_html(
            "{}{}", self.due(table) if table.facts["deadline_in_words"] else "No deadline", owner
        )

    @admin.display(description="latest load")
    def latest(self, table: Any) -> str:
        if not (load := table.latest_load):
            return NOTHING
        url = address("monitoring", table=table.pk)
        return format_html(
            '<a href="{}">{} {}</a>',
            url,
            latest_badge(table),
            formats.recent(load.happened_at),
        )

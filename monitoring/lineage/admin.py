"""Products, the results of checks, and health in the list of tables."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.db.models.lookups import Exact
from django.http import HttpRequest
from django.utils.html import format_html

from config_log.admin import formats
from config_log.admin.base import ChoiceFilter, EnvironmentAdmin, HistoryPage, LogAdmin
from config_log.admin.pages import address
from config_log.admin.viewer import environment_of
from loadmanagement.models import UsedTable
from loadmanagement.tables.admin import TableAdmin, WorkedOutFilter
from monitoring.alerts.deadlines.policy import policies_of
from monitoring.alerts.models import SourceExpectation
from monitoring.lineage import health, products
from monitoring.lineage.health import Health
from monitoring.lineage.models import CheckResult, Product
from monitoring.lineage.pages.formats import health_badge
from yres.lib.input.names import fold
from yres.lib.input.table_names import full_name
from yres.lib.wording import NOTHING


class TableHealthFilter(WorkedOutFilter):
    title = parameter_name = "health"
    conditions = {each.value: (each.label, Q(Exact(health.TableHealth(), each.value))) for each in Health}


class ProductHealthFilter(ChoiceFilter):
    title = parameter_name = "health"
    conditions = {each.value: (each.label, Q(Exact(health.ProductHealth(), each.value))) for each in Health}


class OwnerFilter(admin.SimpleListFilter):
    """For tables. One with no owner of its own has its source's."""

    title, parameter_name = "owner", "owned_by"
    NOBODY = "-"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        own = environment_of(request).tables.values_list("owner").order_by()
        inherited = SourceExpectation.objects.filter(environment=environment_of(request)).values_list("owner")
        owners = {fold(owner): owner for (owner,) in own.union(inherited.order_by()) if owner}
        return [*sorted(owners.items()), (self.NOBODY, "Nobody")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not (value := self.value()):
            return queryset
        policies = policies_of(environment_of(request).tables.all()).values()
        return queryset.filter(pk__in=[p.id for p in policies if fold(p.owner or self.NOBODY) == fold(value)])


admin.site.unregister(UsedTable)


@admin.register(UsedTable)
class TableWithHealthAdmin(TableAdmin):
    """The registry is a layer below this one, and knows nothing of health or of the sources' owners."""

    def get_list_display(self, request: HttpRequest) -> Any:
        name, *others = super().get_list_display(request)
        # The load type makes room, and still has its filter.
        return [name, "health_now", *(column for column in others if column != "load_type")]

    def get_list_filter(self, request: HttpRequest) -> Any:
        return [TableHealthFilter, *super().get_list_filter(request), OwnerFilter]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        for table in changelist.result_list:
            table.health = table.facts.get("health", Health.UNKNOWN)
        return changelist

    @admin.display(description="health")
    def health_now(self, table: Any) -> str:
        return format_html(
            '<a href="{}">{}</a>', address("lineage", table=table.pk), health_badge(table.health)
        )


@admin.register(Product)
class ProductAdmin(HistoryPage, EnvironmentAdmin):
    list_display = ["name", "health_now", "cause", "data_as_of", "owner"]
    list_filter = [ProductHealthFilter]
    search_fields = ["name", "owner"]
    autocomplete_fields = ["tables"]
    readonly_fields = ["health_now", "cause", "data_as_of"]
    csv_fields = ["name", *products.AS_FOR_TABLES, "health", "health_cause", "as_of"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        due = [name for name in products.AS_FOR_TABLES if name != "owner"]
        return [
            (None, {"fields": ["name", "owner", "tables"]}),
            *([("Now", {"fields": self.readonly_fields})] if obj else []),
            ("When it is due", {"fields": due}),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        if not request.path.endswith("/export/"):
            return rows
        # Each of these works out the health anew, so pages ask for all of it at once.
        return rows.annotate(
            health=health.ProductHealth(), health_cause=health.ProductHealthCause(), as_of=health.DataAsOf()
        )

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        health.with_health(changelist.result_list)
        return changelist

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        product = super().get_object(request, *args, **kwargs)
        return product and health.with_health([product])[0]

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_manytomany(
            db_field, request, queryset=environment_of(request).tables.all(), **kwargs
        )
        field.help_text = "Those that it reads directly. Yres follows their inputs."
        return field

    def save_model(self, request: HttpRequest, obj: Product, form: Any, change: bool) -> None:
        names = [full_name(*table.name.parts) for table in form.cleaned_data["tables"]]
        products.save_product(obj, form.cleaned_data | {"tables": names})

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """`save_product` has set the tables, in the same entry of the history."""

    @admin.display(description="health")
    def health_now(self, product: Any) -> str:
        return health_badge(product.health)

    def cause(self, product: Any) -> str:
        if not product.root_id:
            return product.health_cause or NOTHING
        url = address("lineage", table=product.root_id)
        return format_html('<a class="y-link y-described" href="{}">{}</a>', url, product.health_cause)

    def data_as_of(self, product: Any) -> str:
        return formats.moment(product.as_of)


@admin.register(CheckResult)
class CheckResultAdmin(LogAdmin):
    ordering = ["-datetime", "-id"]
    list_display = ["name", "table", "result", "rows", "time"]
    list_filter = ["passed", "severity"]
    list_select_related = ["of_check__table"]
    search_fields = ["of_check__name", "of_check__table__table"]
    search_help_text = "Check or table"
    fields = readonly_fields = [
        "name",
        "table",
        "result",
        "severity",
        "rows",
        "time",
        "dismissed_at",
        "message",
    ]
    csv_fields = [
        *(f"of_check__table__{part}" for part in ("source", "schema", "table")),
        *("of_check__name", "passed", "severity", "failing_rows", "datetime", "log"),
    ]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        return lookup == "of_check__table__id__exact" or super().lookup_allowed(lookup, value, request)

    @admin.display(description="check")
    def name(self, result: CheckResult) -> str:
        return result.of_check.name

    def table(self, result: CheckResult) -> str:
        if not (table := result.of_check.table):
            return result.of_check.dataset
        return format_html(
            '<a class="y-link" href="{}#checks">{}</a>', address("monitoring", table=table.pk), table
        )

    def result(self, result: CheckResult) -> str:
        if result.passed:
            return formats.badge("Passed", "good")
        return formats.badge("Failed" if result.severity == CheckResult.Severity.ERROR else "Warning")

    @admin.display(description="failing rows")
    def rows(self, result: CheckResult) -> str:
        return formats.number(result.failing_rows)

    def time(self, result: CheckResult) -> str:
        return formats.moment(result.datetime)

    @admin.display(description="log")
    def message(self, result: CheckResult) -> str:
        return format_html('<pre class="y-log">{}</pre>', result.log) if result.log else NOTHING

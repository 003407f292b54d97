"""The base classes of every admin."""

import re
from collections.abc import Sequence
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.utils import NotRelationField, get_fields_from_path
from django.contrib.admin.views.main import ERROR_FLAG
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import FieldDoesNotExist, PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.text import slugify
from unfold.admin import ModelAdmin
from unfold.paginator import InfinitePaginator

from config_log.admin.masking import Masking
from config_log.admin.policy import environment_field, may
from config_log.admin.viewer import environment_of, viewer_of
from config_log.models import Environment
from yres.lib.spreadsheets import ROWS_A_FETCH, csv_response

_COMPARISON = re.compile(r"__(i?exact|i?contains|[gl]te?|in|isnull|isempty)$")


def _is_plain(model: type[Model], lookup: str) -> bool:
    """Whether a filter from the address is a simple comparison, whose value Django checks beforehand.

    With any other lookup, such as a range or a regular expression, a bad value would give a server error.
    """
    try:
        return not isinstance(get_fields_from_path(model, _COMPARISON.sub("", lookup))[-1], ArrayField)
    except FieldDoesNotExist:
        # A list filter's own parameter, or a name that Django refuses by itself.
        return True
    except NotRelationField:
        return False


def _is_on_relation(model: type[Model], list_filter: Any) -> bool:
    name = list_filter[0] if isinstance(list_filter, tuple | list) else list_filter
    return isinstance(name, str) and get_fields_from_path(model, name)[0].is_relation


class ConsoleAdmin(ModelAdmin):
    """A list that exports to CSV and explains a bad filter.

    Someone whose rights differ by environment gets the rows and choices of the chosen one only. A row with no
    environment concerns the whole installation, and takes the permission in all.
    """

    # Lookups such as "table__source", which are also the headings. With none, there is no export.
    csv_fields: Sequence[str] = ()
    # Whether the list keeps itself up to date, for rows that show running work.
    refreshes = False
    list_per_page = 50
    list_filter_submit = True
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        return self.confine(request, rows) if viewer_of(request).is_confined else rows

    def confine(self, request: HttpRequest, rows: QuerySet[Any]) -> QuerySet[Any]:
        if not (field := environment_field(self.model)):
            return rows
        here = Q((field, environment_of(request).pk))
        # An action works on whichever rows it is given, and has checked its permission only here.
        if self._may(request, "change" if request.method == "POST" else "view", None):
            here |= Q((field, None))
        return rows.filter(here)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        if self._is_shared(obj):
            return self._may(request, "view", None) or self._may(request, "change", None)
        return super().has_view_permission(request, obj)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        if self._is_shared(obj):
            return self._may(request, "change", None)
        return super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        if self._is_shared(obj):
            return self._may(request, "delete", None)
        return super().has_delete_permission(request, obj)

    def _is_shared(self, obj: Any) -> bool:
        return hasattr(obj, "environment_id") and obj.environment_id is None

    def _may(self, request: HttpRequest, action: str, environment: Environment | None) -> bool:
        return may(request.user, f"{self.opts.app_label}.{action}_{self.opts.model_name}", environment)

    def get_field_queryset(self, db: Any, db_field: Any, request: Any) -> Any:
        """The choices of a relation in a form."""
        related, viewer = db_field.related_model, viewer_of(request)
        rows = super().get_field_queryset(db, db_field, request)
        rows = related._default_manager.all() if rows is None else rows
        if related is Environment:
            return rows.filter(pk__in=[e.pk for e in viewer.environments if self._may(request, "change", e)])
        if field := environment_field(related):
            return rows.filter(Q((field, viewer.environment.pk)))
        view = f"{related._meta.app_label}.view_{related._meta.model_name}"
        return rows if may(request.user, view, None) or not viewer.is_confined else rows.none()

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is Environment and not self._may(request, "change", None):
            # Left empty, it would mean all environments.
            kwargs |= {"required": True, "initial": environment_of(request).pk}
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def get_list_filter(self, request: HttpRequest) -> Any:
        filters = super().get_list_filter(request)
        if not viewer_of(request).is_confined:
            return filters
        # Django takes the choices of a filter on a relation from the whole of the other table.
        return [each for each in filters if not _is_on_relation(self.model, each)]

    def get_urls(self) -> list[URLPattern]:
        name = f"{self.opts.app_label}_{self.opts.model_name}_export"
        return [path("export/", self.admin_site.admin_view(self.export_view), name=name), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if ERROR_FLAG in request.GET:
            messages.warning(request, "A filter in that address cannot be read, so the list is not filtered.")
        return super().changelist_view(request, extra_context)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        if _is_plain(self.model, lookup) and super().lookup_allowed(lookup, value, request):
            return True
        raise IncorrectLookupParameters(lookup)

    def export_view(self, request: HttpRequest) -> HttpResponseBase:
        if not (self.csv_fields and self.has_view_permission(request)):
            raise PermissionDenied
        try:
            rows = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            return redirect(f"../?{ERROR_FLAG}=1")
        headings = [field.rpartition("__")[2] for field in self.csv_fields]
        filename = f"{slugify(self.opts.verbose_name_plural)}.csv"
        cells = rows.prefetch_related(None).values_list(*self.csv_fields)
        return csv_response(filename, headings, cells.iterator(ROWS_A_FETCH))


class EnvironmentAdmin(ConsoleAdmin):
    """Lists the rows of the chosen environment, adds new ones to it, and masks what is typed."""

    # Whether rows with no environment, which concern the whole installation, show in every one.
    shows_shared_rows = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        field = str(environment_field(self.model))
        here = Q((field, environment_of(request).pk))
        if self.shows_shared_rows:
            here |= Q((field, None))
        return super().get_queryset(request).filter(here)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        needs_environment = (
            not obj
            and environment_field(self.model) == "environment"
            and "environment" not in form.base_fields
        )

        class InChosenEnvironment(Masking, form):  # type: ignore[valid-type, misc]
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs)
                if needs_environment:
                    self.instance.environment = environment_of(request)

        return InChosenEnvironment


class LogAdmin(EnvironmentAdmin):
    """A log: read-only, never counted, and only in the order of its index, which `ordering` names."""

    actions = None
    paginator = InfinitePaginator
    sortable_by = ()

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        return super().render_change_form(request, context | {"show_history": False}, *args, **kwargs)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


class HistoryPage(ConsoleAdmin):
    """For the admin of a tracked model, as its first base: the History button shows old beside new."""

    object_history_template: Any = "audit/history.html"

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        response = super().history_view(request, object_id, extra_context)
        if isinstance(response, TemplateResponse) and (context := response.context_data):
            revisions = self.revisions_of(context["object"])
            context["revisions"] = Paginator(revisions, 50).get_page(request.GET.get("p"))
        return response

    def revisions_of(self, obj: Any) -> Any:
        """The newest first."""
        return obj.revisions.all()


class ChoiceFilter(admin.SimpleListFilter):
    """A filter with fixed choices. Django's own would scan the whole log to find them."""

    parameter_name: str
    conditions: dict[str, tuple[str, Q]]

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, label) for value, (label, _) in self.conditions.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not (value := self.value()):
            return queryset
        if value not in self.conditions:
            raise IncorrectLookupParameters(value)
        return queryset.filter(self.conditions[value][1])

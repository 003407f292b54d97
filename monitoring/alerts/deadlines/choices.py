"""The sources and owners that a form offers, so that a slip of the keyboard cannot cover nothing."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from django import forms
from django.db.models import Count, QuerySet
from unfold.widgets import UnfoldAdminSelectWidget

from config_log.admin import formats
from config_log.models import Environment
from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.policy import policies_of
from monitoring.lineage.models import Product
from yres.lib.input.names import fold
from yres.lib.wording import counted


class Known(NamedTuple):
    name: str
    tables: int


def tally(counts: Iterable[tuple[str, int]]) -> dict[str, Known]:
    """By folded name, since spellings that differ only in letter case are one name."""
    found: dict[str, Known] = {}
    for name, tables in counts:
        if name:
            known = found.get(fold(name), Known(name, 0))
            found[fold(name)] = Known(known.name, known.tables + tables)
    return dict(sorted(found.items()))


def known_sources(tables: QuerySet[UsedTable]) -> dict[str, Known]:
    return tally(tables.order_by("source").values_list("source").annotate(Count("pk")))


def known_owners(environments: Collection[Environment]) -> dict[str, Known]:
    """Those of their tables, with what they inherit, and those of their products."""
    tables = policies_of(UsedTable.objects.filter(environment__in=environments)).values()
    products = Product.objects.filter(environment__in=environments)
    owners = Counter(table.owner for table in tables)
    return tally([*owners.items(), *products.values_list("owner").annotate(Count("tables"))])


def table_count(count: int) -> str:
    """For a list's column, where a setting that covers nothing must stand out."""
    return formats.number(count) if count else formats.badge("No tables", "warn")


class KnownNameField(forms.ChoiceField):
    """A choice in place of a form's text field. The stored value stays on offer, also if no table has it."""

    def __init__(self, replaces: forms.Field, known: dict[str, Known], stored: str, empty: str = "") -> None:
        if stored:
            known = known | {fold(stored): Known(stored, known.get(fold(stored), Known("", 0)).tables)}
        self._known = known
        choices = [(name, f"{name} ({counted(tables, 'table')})") for name, tables in known.values()]
        super().__init__(
            choices=[("", empty), *choices],
            required=replaces.required,
            label=replaces.label,
            help_text=replaces.help_text,
            widget=UnfoldAdminSelectWidget,
            error_messages={"invalid_choice": "No table has “%(value)s”. Choose one from the list."},
        )

    def to_python(self, value: Any) -> str:
        text = str(value or "")
        return self._known.get(fold(text), Known(text, 0)).name

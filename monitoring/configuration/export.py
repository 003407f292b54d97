"""Writes an environment's configuration: in a stable order, by names, and without what is at its default."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.utils import timezone

from config_log.models import Environment
from loadmanagement.tables.changes import Tables
from monitoring.configuration.documents import write_document
from monitoring.configuration.entries import as_exported
from monitoring.configuration.objects import members_of_products
from monitoring.configuration.sections import (
    PRODUCTS,
    RETENTION,
    RETENTION_SWITCH,
    SECTIONS,
    TABLES,
    WINDOWS,
    Section,
)
from monitoring.configuration.tables import TableNames
from yres.lib.input.names import fold
from yres.lib.spreadsheets import cell_text


def export(environment: Environment) -> str:
    tables, parts = Tables(environment), []
    names = TableNames(tables)
    for key, section in SECTIONS.items():
        rows = tables.by_key.values() if section is TABLES else section.stored(environment)
        if section is WINDOWS:
            # One that is over is history, and in another environment it would excuse what was late there.
            rows = section.stored(environment).filter(ends_at__gt=timezone.now())
        entries = sorted(_entries(environment, section, rows, names), key=lambda e: _order(section, e))
        # An empty file is refused, so there is always one section.
        if entries or section is TABLES:
            parts.append(write_document({key: entries}))
    if environment.retention_enabled:
        parts.append(write_document({RETENTION_SWITCH: True}))
    return "\n".join(parts)


def _entries(
    environment: Environment, section: Section, rows: Any, names: TableNames
) -> Iterator[dict[str, Any]]:
    members = defaultdict(list)
    for product_id, table_id in members_of_products(environment) if section is PRODUCTS else ():
        members[product_id].append(names.written(names.with_id(table_id)))
    for row in rows:
        entry, defaults = {}, section.defaults_of(row)
        for name, field in section.fields.items():
            if field.many_to_many:
                value: Any = sorted(members[row.pk], key=lambda name: (fold(str(name)), str(name))) or None
            elif field.is_relation:
                value = row.table_id and names.written(names.with_id(row.table_id))
            else:
                value = as_exported(row, name)
            if value != defaults.get(name):
                entry[name] = cell_text(value) if isinstance(value, datetime) else value
        if section is not RETENTION or len(entry) > len(section.naming):
            yield entry


def _order(section: Section, entry: dict[str, Any]) -> list[str]:
    """By name, and then by all the rest, so that the order never depends on ids."""
    return [*(fold(str(entry.get(name, ""))) for name in section.naming), repr(entry)]

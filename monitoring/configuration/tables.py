"""Compares a file's tables with the registry, and finds the tables that its other entries name."""

from collections import defaultdict
from functools import cached_property
from typing import Any
from uuid import UUID

from config_log.changes import NOWHERE, Changes, Place
from loadmanagement.models import UsedTable
from loadmanagement.tables.changes import TableChanges, Tables
from loadmanagement.tables.configuration import NAME
from loadmanagement.tables.names import TableName, dotted_key
from loadmanagement.tables.references import Reference, References
from monitoring.configuration.documents import Members, line
from monitoring.configuration.entries import Entry, Values, read_entry
from monitoring.configuration.sections import TABLES
from yres.lib.errors import InvalidInput

_NAME_FIELDS = {name: TABLES.fields[name] for name in NAME}
# Reports find a table by its target and its aliases. Without them a load would register a second table.
_PRUNED = {name: value for name, value in TABLES.defaults.items() if name not in (*NAME, "target", "aliases")}


def compare_tables(changes: TableChanges, entries: list[Entry], prune: bool) -> Tables:
    """Gives all tables as they will be."""
    values = Values(changes)
    named = [(entry, TableName(**parts)) for entry in entries if (parts := values.of(entry, _NAME_FIELDS))]
    tables = Tables(changes.environment, [name for _, name in named])
    seen, wanted = dict[UUID, Place](), []
    # All values are read first, so that a file past a limit is refused before the slow part.
    for entry, name in named:
        if (key := tables.key(name)) in seen:
            changes.refuse(entry.place, f"{name} is listed in {seen[key]} already.")
        elif (given := values.of(entry, TABLES.fields, tables.by_key.get(key))) is not None:
            wanted.append((entry, name, key, given))
        seen.setdefault(key, entry.place)
    others = _Others(tables)
    for entry, name, key, given in wanted:
        name = name._replace(target=given.get("target", ""))
        if table := tables.by_key.get(key) or others.with_target_of(name):
            # The first spelling of a name is the one that stays.
            given = {setting: value for setting, value in given.items() if setting not in NAME}
        elif meant := others.with_dotted_name(name):
            apart = ", ".join(f"{part}: {getattr(meant, part)}" for part in NAME if getattr(meant, part))
            changes.refuse(entry.place, f"Give the parts of this table's name apart ({apart}).", "table")
            continue
        else:
            table = tables.add(key, name.target, others.named_by(given.get("aliases", [])))
            given |= dict(zip(NAME, name, strict=False))
        given = _PRUNED | given if prune else given
        changes.set(table, changes.without_foreign_link(table, given, entry.place), entry.place)
    for table in tables.unnamed.values() if prune else ():
        if table.active:
            changes.set(table, {"active": False}, NOWHERE)
    changes.check()
    return tables


class _Others:
    """The tables that the file does not name. Another environment may know one by another name."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._environment_id = tables, tables.environment.pk
        self._by_name = {t.name.alias_key(self._environment_id): t for t in tables.unnamed.values()}
        self._by_target = defaultdict(list)
        for table in tables.unnamed.values():
            self._by_target[table.target_key].append(table)

    def named_by(self, aliases: list[str]) -> UsedTable | None:
        """A table that was renamed there has its old name as an alias."""
        found = (self._by_name.get(dotted_key(self._environment_id, alias)) for alias in aliases)
        return next(filter(None, found), None)

    def with_dotted_name(self, name: TableName) -> UsedTable | None:
        """`table: erp.dbo.orders` would make a second table that looks like this one."""
        return None if name.source or name.schema or name.is_placeholder else self.named_by([name.table])

    def with_target_of(self, name: TableName) -> UsedTable | None:
        """A table that is known there only by its target may have its full name here."""
        sharing = self._by_target[name.target_key(self._environment_id)] if name.is_placeholder else []
        return self._tables.unnamed.pop(sharing[0].key, None) if len(sharing) == 1 else None


class TableNames:
    """How a product or a maintenance window names a table: with dots, or else by its three parts."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._listed = sorted(tables.by_key.values(), key=lambda table: (table.pk is None, table.pk))

    @cached_property
    def _references(self) -> References:
        return References.among(self._listed)

    @cached_property
    def _by_id(self) -> dict[int, UsedTable]:
        return {table.pk: table for table in self._listed}

    @cached_property
    def _shared_names(self) -> set[str]:
        """Such as `a.b.c`, where one table has the schema `a.b` and another the source `a`."""
        seen, shared = set[str](), set[str]()
        for table in self._listed:
            (shared if (text := table.name.text) in seen else seen).add(text)
        return shared

    def with_id(self, table_id: int) -> UsedTable:
        # One that was registered after the others were read is not among them.
        return self._by_id.get(table_id) or UsedTable.objects.get(pk=table_id)

    def written(self, table: UsedTable) -> str | dict[str, str]:
        at = self._references.find(Reference(str(table)))
        if at is not None and self._listed[at] is table and table.name.text not in self._shared_names:
            return str(table)
        return {part: getattr(table, part) for part in NAME if getattr(table, part)}

    def find(self, given: Any, at: int, setting: str, changes: Changes) -> UsedTable | None:
        """Gives None after a mistake."""
        if isinstance(given, str):
            try:
                return self._listed[self._references.require([given[: 4 * 1024].strip()], setting)[0]]
            except InvalidInput as error:
                changes.refuse(line(at), str(error))
        elif not isinstance(given, Members):
            changes.refuse(line(at), "This is no table's name. Quote one that starts with [.", setting)
        elif (parts := Values(changes).of(read_entry(given, at, NAME, changes), _NAME_FIELDS)) is not None:
            if table := self._tables.by_key.get(self._tables.key(name := TableName(**parts))):
                return table
            changes.refuse(line(at), f"{str(name)!r} is no registered table.", setting)
        return None

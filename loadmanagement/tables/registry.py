"""Finds the tables that callers name, and registers those that are new.

A name means the table that has it, else the one of whose name it is a part if it comes with that table's
target, else the table that has it as an alias. A target alone means the tables that have that target.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from loadmanagement.models import UsedTable
from loadmanagement.tables import merging
from loadmanagement.tables.duplicates import note_possible_duplicates
from loadmanagement.tables.names import FULL, TableName
from loadmanagement.tables.writing import Edit, lock_names, write_tables
from yres.lib.db.statements import Statement, as_array
from yres.lib.input.masking import without_digests
from yres.lib.input.names import name_key

_find_tables = Statement("loadmanagement.tables", "find_tables")


Names = Collection[TableName | None]


class _Entry(NamedTuple):
    id: int
    name: TableName
    merges_into: int | None


class _Keys(NamedTuple):
    # The key as 0.1.0 made it: with the name's quotes, and with no digest after a masked secret.
    # A table keeps it if its name has such a secret, or if another table has the name without quotes.
    as_spelled: UUID
    own: UUID
    alias: UUID
    target: UUID | None


class Registry:
    """The registered tables that some names may mean. Finding them takes one statement."""

    def __init__(self, environment_id: int, names: Collection[TableName]) -> None:
        self._environment_id = environment_id
        self._keys = {name: _keys_of(environment_id, name) for name in names}
        # What to tell the caller whose name registered a table that looks like another.
        self.warnings: dict[TableName, list[str]] = {}
        self._read()

    def matches(self, name: TableName) -> list[int]:
        """The ids of the tables that a name means: one, none if it is new, several for a shared target."""
        return [entry.id for entry in self._entries(name)]

    def with_target(self, name: TableName) -> list[int]:
        return [entry.id for entry in self._sharing(name)]

    def adds_to_registry(self, name: TableName) -> bool:
        """Whether the name is new, or gives a known table its first target."""
        entries = self._entries(name)
        return not entries or bool(name.target and not entries[0].name.target)

    def may_merge(self, name: TableName) -> bool:
        """Whether the name's table waits for a merge, or the name may show that two tables are one."""
        if any(entry.merges_into for entry in self._entries(name)):
            return True
        if not self.adds_to_registry(name):
            return any(self._certain_merges(self._sharing(name)))
        return any(entry.name.completeness != name.completeness for entry in self._sharing(name))

    def is_settled(self) -> bool:
        """Whether there is nothing to register and nothing to merge."""
        return not (self._has_merges() or any(map(self.adds_to_registry, self._keys)))

    def register_new(self, inactive: Names = (), unplannable: Names = ()) -> None:
        """Call this before taking other locks: it commits by itself, and may lock any of the tables."""
        if self.is_settled():
            return
        with transaction.atomic():
            lock_names(self._environment_id)
            self._read()
            # The fullest names go first, since they may be what the others in the same call mean.
            for completeness in range(FULL, -1, -1):
                names = [n for n in self._keys if n.completeness == completeness and self.adds_to_registry(n)]
                if names:
                    self._register(names, inactive, unplannable)
                    self._read()
            if self._has_merges():
                self._merge()
                self._read()

    def _read(self) -> None:
        self._by_key: dict[UUID, _Entry] = {}
        self._by_alias: dict[UUID, _Entry] = {}
        self._by_target: dict[UUID | None, list[_Entry]] = defaultdict(list)
        if not self._keys:
            return
        wanted = self._keys.values()
        rows = _find_tables(
            keys=as_array({key for keys in wanted for key in keys[:2]}),
            aliases=as_array({keys.alias for keys in wanted}),
            targets=as_array({keys.target for keys in wanted if keys.target}),
        )
        for pk, key, target_key, alias_keys, merges_into, *name in rows:
            entry = self._by_key[key] = _Entry(pk, TableName(*name), merges_into)
            self._by_alias |= dict.fromkeys(alias_keys, entry)
            if target_key:
                self._by_target[target_key].append(entry)

    def _sharing(self, name: TableName) -> list[_Entry]:
        return self._by_target.get(self._keys[name].target, [])

    def _entries(self, name: TableName) -> list[_Entry]:
        keys, sharing = self._keys[name], self._sharing(name)
        own = self._by_key.get(keys.as_spelled) or self._by_key.get(keys.own)
        if sharing and not name.table:
            if len(sharing) == 1:
                return sharing
            named = [entry for entry in sharing if not entry.name.is_placeholder]
            return _one_per_merge(named) or ([own] if own and own in sharing else sharing)
        has_other_target = own and own.name.target and own not in sharing
        if sharing and (not own or has_other_target) and len(wholes := _wholes(name, sharing)) == 1:
            return wholes
        entry = own or self._by_alias.get(keys.alias)
        return [entry] if entry else []

    def _register(self, names: list[TableName], inactive: Names, unplannable: Names) -> None:
        """Add tables, or complete their names and targets. All of the names are equally complete.

        This is no change of configuration, so it leaves no history.
        """
        # Of several spellings of a name, the first stays, and so does the first target.
        firsts: dict[int | UUID, TableName] = {}
        targets: dict[int | UUID, str] = {}
        for name in names:
            identity = next(iter(self.matches(name)), self._keys[name].own)
            firsts.setdefault(identity, name)
            targets[identity] = targets.get(identity) or name.target
        parts = {self._keys[name].own: part.id for name in names if (part := self._known_by_part(name))}
        known = UsedTable.objects.in_bulk([*parts.values(), *(pk for pk in firsts if isinstance(pk, int))])
        edits, new = [], {}
        for identity, name in firsts.items():
            if isinstance(identity, int):
                edits.append(Edit.of(known[identity], target=targets[identity]))
                continue
            table = known.pop(parts.get(identity, 0), None)
            if table is None:
                table = new[name] = UsedTable(environment_id=self._environment_id, target=targets[identity])
                table.active, table.plannable = name not in inactive, name not in unplannable
            edits.append(Edit.of(table))
            table.take_name(name)
        write_tables(self._environment_id, edits, with_history=False)
        # A report or a view that is named after a table is no duplicate of it.
        warnings = note_possible_duplicates(self._environment_id, [t for t in new.values() if t.active])
        self.warnings |= {name: warnings[table.pk] for name, table in new.items() if table.pk in warnings}

    def _known_by_part(self, name: TableName) -> _Entry | None:
        """The table with this target that has only a part of this name so far, and fits no other."""
        sharing = self._sharing(name)
        parts = [entry for entry in sharing if not entry.merges_into and entry.name.is_part_of(name)]
        return next((entry for entry in parts if not _wholes(entry.name, sharing)), None)

    def _has_merges(self) -> bool:
        if any(entry.merges_into for entry in self._by_key.values()):
            return True
        return any(any(self._certain_merges(sharing)) for sharing in self._by_target.values())

    def _certain_merges(self, sharing: list[_Entry]) -> Iterator[tuple[_Entry, _Entry]]:
        """Of tables with one target, each that is known by a part of exactly one other's name."""
        if len(sharing) > 1:
            fullest = max(entry.name.completeness for entry in sharing)
            for entry in sharing:
                if entry.name.completeness < fullest and len(wholes := _wholes(entry.name, sharing)) == 1:
                    yield entry, wholes[0]

    def _merge(self) -> None:
        waiting = {entry.id for entry in self._by_key.values() if entry.merges_into}
        for sharing in self._by_target.values():
            for part, whole in self._certain_merges(sharing):
                merging.queue_merge(part.id, whole.id, f"Both have the target {whole.name.target}.")
                waiting.add(whole.id)
        merging.finish_merges(waiting)


def _keys_of(environment_id: int, name: TableName) -> _Keys:
    return _Keys(
        name_key(environment_id, *map(without_digests, name[:3] if name.table else ("", "", name.target))),
        name_key(environment_id, *name.parts),
        name.alias_key(environment_id),
        name.target_key(environment_id),
    )


def _wholes(name: TableName, sharing: list[_Entry]) -> list[_Entry]:
    """Of tables with one target, those whose names complete this one. Only the fullest of them count."""
    wholes = [entry for entry in sharing if name.is_part_of(entry.name)]
    parts = {
        (text, completeness)
        for entry in wholes
        for text in entry.name.shorter_texts()
        for completeness in range(entry.name.completeness)
    }
    return _one_per_merge([e for e in wholes if (e.name.text, e.name.completeness) not in parts])


def _one_per_merge(entries: list[_Entry]) -> list[_Entry]:
    """Of tables that wait to become one, only the one that will be kept."""
    kept_last = sorted(entries, key=lambda entry: entry.id == entry.merges_into)
    return list({entry.merges_into or entry.id: entry for entry in kept_last}.values())

"""What a lineage event says about names: that several mean one table, or that a table was renamed.

Each function commits by itself, so call it before taking other locks. An event may come twice or late.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Max

from loadmanagement.models import FormerName, UsedTable
from loadmanagement.tables.merging import finish_merges, queue_merge
from loadmanagement.tables.names import TableName
from loadmanagement.tables.registry import Registry
from loadmanagement.tables.writing import Edit, lock_names, write_tables
from yres.lib.db.statements import Statement, as_array

_find_former_names = Statement("loadmanagement.tables", "find_former_names")


def same_table(environment_id: int, groups: Sequence[Sequence[TableName]]) -> None:
    """Make the names in each group mean one table. If none is known, the first is the one to register."""
    distinct = list(dict.fromkeys(map(tuple, groups)))
    registry = Registry(environment_id, [name for names in distinct for name in names])
    uses = Counter(name.alias_key(environment_id) for names in distinct for name in names)
    # Groups of new names that occur nowhere else cannot affect each other, so they are stored together.
    new = []
    for names in distinct:
        matches = {tuple(registry.matches(name)) for name in names}
        if len(matches) > 1 or (len(names) > 1 and () in matches):
            if matches == {()} and all(uses[name.alias_key(environment_id)] == 1 for name in names):
                new.append(names)
            else:
                _unite(environment_id, [names])
    if new:
        _unite(environment_id, new)


def rename(environment_id: int, old: TableName, new: TableName, at: datetime) -> None:
    """Give a table a new name, and keep the old one as an alias. A table with the new name is merged in."""
    renames = FormerName.objects.filter(key=old.alias_key(environment_id), renamed_at=at)
    if old.key(environment_id) == new.key(environment_id) or renames.exists():
        return
    with transaction.atomic():
        lock_names(environment_id)
        if renames.exists():
            return
        found = _find(environment_id, [old, new])
        if not (table := found.get(new) or found.get(old)):
            return
        edit = Edit.of(table)
        if old not in found:
            table.add_aliases(str(old))
        if table.former_names.filter(renamed_at__gt=at).exists():
            # The event is late, and the table has been renamed again since.
            if new not in found:
                table.add_aliases(str(new))
        elif table.key != new.key(environment_id):
            if table.target_key in (None, old.target_key(environment_id)):
                table.target = new.target
            table.take_name(new)
        write_tables(environment_id, [edit])
        FormerName.objects.create(table=table, key=old.alias_key(environment_id), renamed_at=at)
        if old in found and found[old] != table:
            queue_merge(found[old].pk, table.pk, f"{old} was renamed to {new}.")
            finish_merges([table.pk])


def former_names(environment_id: int, names: Iterable[TableName]) -> set[TableName]:
    """Those of the names that a table had before a rename. `created` changes nothing for any other."""
    keys = {name: name.alias_key(environment_id) for name in names}
    found = {key for (key,) in _find_former_names(keys=as_array(keys.values()))} if keys else set()
    return {name for name, key in keys.items() if key in found}


def created(environment_id: int, name: TableName, at: datetime, symlinks: Sequence[TableName] = ()) -> None:
    """A dataset was created under this name. If an earlier rename left it as an alias, it is free again.

    So are the new dataset's symlinks, which would otherwise join it to the renamed table.
    """
    key = name.alias_key(environment_id)
    tables = UsedTable.objects.filter(former_names__key=key, alias_keys__contains=[key])
    tables = tables.alias(last_rename=Max("former_names__renamed_at")).filter(last_rename__lte=at)
    if not tables.exists():
        return
    with transaction.atomic():
        lock_names(environment_id)
        edits = [Edit.of(table) for table in tables]
        for edit in edits:
            for freed in (name, *symlinks):
                edit.table.remove_alias(freed.alias_key(environment_id))
        write_tables(environment_id, edits)


@transaction.atomic
def _unite(environment_id: int, groups: Sequence[Sequence[TableName]]) -> None:
    lock_names(environment_id)
    found = _find(environment_id, [name for names in groups for name in names])
    if firsts := dict.fromkeys(names[0] for names in groups if found.keys().isdisjoint(names)):
        Registry(environment_id, firsts).register_new(unplannable=firsts)
        found |= _find(environment_id, firsts)
    edits: dict[int, Edit] = {}
    merges = []
    for names in groups:
        tables = {found[name] for name in names if name in found}
        # Plans hand out the name of the table that is kept, so one that they select goes first.
        kept, *others = sorted(tables, key=lambda table: (not table.plannable, table.pk))
        edit = edits.setdefault(kept.pk, Edit.of(kept))
        edit.table.add_aliases(*(str(name) for name in names if name not in found))
        merges += [(other, kept) for other in others]
    write_tables(environment_id, list(edits.values()))
    for other, kept in merges:
        queue_merge(other.pk, kept.pk, f"A lineage event gave {other} and {kept} as names of one dataset.")
    finish_merges(list(edits))


def _find(environment_id: int, names: Collection[TableName]) -> dict[TableName, UsedTable]:
    registry = Registry(environment_id, names)
    ids = {name: matches[0] for name in names if len(matches := registry.matches(name)) == 1}
    tables = UsedTable.objects.in_bulk(ids.values())
    return {name: tables[pk] for name, pk in ids.items()}

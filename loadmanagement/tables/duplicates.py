"""The list of possible duplicates: adding to it, and settling its pairs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from django.db import transaction

from config_log.events.recording import record_event
from loadmanagement.models import PossibleDuplicate, UsedTable
from loadmanagement.tables.likeness import alike, last_parts
from loadmanagement.tables.merging import merge_tables
from loadmanagement.tables.names import TableName
from loadmanagement.tables.writing import lock_names
from yres.lib.db.views import is_migrated
from yres.lib.errors import Conflict
from yres.lib.input.names import name_key


def note_possible_duplicates(environment_id: int, tables: Collection[UsedTable]) -> dict[int, list[str]]:
    """List the pairs that these new tables make with similar ones. Gives the warnings by table id."""
    keys = {name_key(environment_id, part) for table in tables for part in last_parts(table.name)}
    rows = UsedTable.objects.filter(likeness_key__in=keys).order_by("pk")
    names = {pk: TableName(*name) for pk, *name in rows.values_list("pk", *TableName._fields)}
    new_ids = dict.fromkeys(table.pk for table in tables if table.pk in names)
    pairs = list(dict.fromkeys(alike(names, new_ids)))
    if not pairs:
        return {}
    with transaction.atomic():
        lock_names(environment_id)
        # One of them may have been merged away since it was read.
        present = set(rows.values_list("pk", flat=True))
        pairs = [pair for pair in pairs if present.issuperset(pair)]
        _add_pairs(pairs)
    warnings = defaultdict(list)
    for pair in pairs:
        older, new = sorted(pair, key=lambda pk: (pk in new_ids, pk))
        warnings[new].append(
            f"{names[new]} is registered as a new table, and may be the same as {names[older]} "
            f"(table {older}). If so, merge them under Possible duplicates in the console."
        )
    return dict(warnings)


def key_after_migrating(**signal: Any) -> None:
    """A key must be what the running version makes of a name, so a migration leaves `likeness_key` empty."""
    unkeyed = UsedTable.objects.filter(likeness_key=None)
    if is_migrated():
        for environment_id in set(unkeyed.values_list("environment_id", flat=True)):
            _key_stored_tables(environment_id)


@transaction.atomic
def _key_stored_tables(environment_id: int) -> None:
    """No name is rewritten, since plans hand it to pipelines.

    Tables that would now have one name stay apart, each found by its own spelling, and are listed as a pair.
    """
    tables = list(UsedTable.objects.filter(environment_id=environment_id).order_by("pk"))
    unkeyed = [table for table in tables if table.likeness_key is None]
    taken = {table.key for table in tables}
    for table in unkeyed:
        if (key := table.name.key(environment_id)) and key not in taken:
            table.key = key
            taken.add(key)
        table.target_key = table.name.target_key(environment_id)
        table.likeness_key = table.name.likeness_key(environment_id)
    UsedTable.objects.bulk_update(unkeyed, ["key", "target_key", "likeness_key"], batch_size=500)
    _add_pairs(alike({table.pk: table.name for table in tables}, [table.pk for table in unkeyed]))


def _add_pairs(pairs: Iterable[tuple[int, int]]) -> None:
    rows = [PossibleDuplicate(table_id=lesser, into_id=kept) for lesser, kept in dict.fromkeys(pairs)]
    PossibleDuplicate.objects.bulk_create(rows, batch_size=1000, ignore_conflicts=True)


def merge_pairs(pair_ids: Iterable[int], *, reason: str, actor: str) -> tuple[int, list[str]]:
    """Merge each pair that can be merged now. Gives their number, and why the others were left."""
    pairs = list(PossibleDuplicate.objects.filter(pk__in=pair_ids).select_related("table", "into"))
    choices = defaultdict(list)
    for pair in pairs:
        choices[pair.table].append(pair.into)
    merged, left = 0, []
    # By the id of a table that is gone, the table that it became.
    became: dict[int, UsedTable] = {}
    # The fullest names go first, so that the choices of a short name have become one by its turn.
    for table in sorted(choices, key=lambda table: (-table.name.completeness, table.pk)):
        kept = {_after_merges(into, became) for into in choices[table]} - {table}
        if len(kept) > 1:
            left.append(f"{table} is like several tables. Choose one of its pairs.")
        elif kept:
            try:
                merge_tables(table.pk, (into := kept.pop()).pk, reason=reason, actor=actor)
            except Conflict as conflict:
                left.append(f"{table}: {conflict}")
            else:
                merged, became[table.pk] = merged + 1, into
    return merged, left


@transaction.atomic
def dismiss_pairs(pair_ids: Iterable[int], *, actor: str) -> int:
    """Note that the tables of each pair are different ones."""
    pairs = PossibleDuplicate.objects.filter(pk__in=pair_ids, dismissed=False)
    for pair in pairs.select_related("table", "into"):
        record_event(
            pair.table.environment_id,
            "DISMISS_DUPLICATE",
            object_type="TABLE",
            object_name=str(pair.table),
            detail=f"{pair.table} is not the same table as {pair.into}.",
            actor=actor,
        )
    return pairs.update(dismissed=True)


def _after_merges(table: UsedTable, became: dict[int, UsedTable]) -> UsedTable:
    while table.pk in became:
        table = became[table.pk]
    return table

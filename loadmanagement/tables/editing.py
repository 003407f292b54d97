"""What people do to tables, through the API, the admin, an import or a configuration file."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from config_log.models import Environment
from loadmanagement.models import FormerName, UsedTable
from loadmanagement.tables.changes import Claim, TableChanges, alias_clashes, claims_of
from loadmanagement.tables.configuration import NAME
from loadmanagement.tables.duplicates import note_possible_duplicates
from loadmanagement.tables.names import dotted_key
from loadmanagement.tables.registry import Registry
from loadmanagement.tables.search import placeholders
from loadmanagement.tables.writing import Edit, lock_names, write_tables
from yres.lib.errors import Conflict, InvalidInput
from yres.lib.input.parameters import MAX_WARNINGS

# Sent with `edits` once they are committed. A receiver returns a list of warnings for whoever made them.
tables_edited = Signal()


def compare_one(
    environment_id: int, table_id: int | None, settings: dict[str, Any]
) -> tuple[UsedTable, TableChanges]:
    """The table as these settings would leave it, and that change, still to be checked. No id adds one."""
    environment = Environment.objects.get(pk=environment_id)
    if table_id is not None:
        table = environment.tables.get(pk=table_id)
    elif "table" not in settings:
        raise InvalidInput("table is required.")
    else:
        new = UsedTable(environment=environment, **settings)
        new.normalize()
        if known := UsedTable.objects.filter(key=new.key).first():
            raise Conflict(f"table: {known} is registered already, with the id {known.pk}.")
        placeholder = placeholders(environment_id).filter(target_key=new.target_key).first()
        table = placeholder or UsedTable(environment=environment)
    changes = TableChanges(environment)
    changes.set(table, settings)
    return table, changes


@transaction.atomic
def save_one(
    environment_id: int, table_id: int | None, settings: dict[str, Any]
) -> tuple[UsedTable, TableChanges]:
    """Change a table, or with no id add one. Call `follow_up` once that is committed."""
    lock_names(environment_id)
    table, changes = compare_one(environment_id, table_id, settings)
    changes.check(aliases=False)
    for edit in changes.edits:
        if edit.table.target and edit.changes("target_key"):
            _take_target(environment_id, edit)
    save(environment_id, changes.edits)
    return table, changes


@transaction.atomic
def save(environment_id: int, edits: Sequence[Edit], also: Callable[[], None] = lambda: None) -> None:
    """Write valid edits, all or none. Call `follow_up` once they are committed.

    `also` writes what goes with them. It runs under the lock on names, once new tables are stored.
    """
    former_names = []
    claims: list[Claim] = []
    for edit in edits:
        if (before := edit.before) and before.key != edit.table.key and not before.name.is_placeholder:
            edit.table.remove_alias(edit.table.name.alias_key(environment_id))
            edit.table.add_aliases(str(before))
            key = before.name.alias_key(environment_id)
            former_names.append(FormerName(table=edit.table, key=key, renamed_at=timezone.now()))

    def with_names_locked() -> None:
        FormerName.objects.bulk_create(former_names)
        claims.extend(claims_of(environment_id, edits))
        for _, setting, clash in alias_clashes(environment_id, edits, claims):
            raise Conflict(f"{setting}: {clash}")
        also()

    write_tables(environment_id, edits, also=with_names_locked)
    if claims:
        _give_up_aliases(environment_id, claims)


def follow_up(environment_id: int, edits: Sequence[Edit]) -> list[str]:
    """Do what follows from committed edits, and give the warnings. It may wait for a warehouse."""
    warnings = [text for _, texts in tables_edited.send(UsedTable, edits=edits) for text in texts or ()]
    named = [edit.table for edit in edits if edit.changes(*NAME, "target")]
    # A new target may show that two tables are certainly one.
    Registry(environment_id, [table.name for table in named if table.target]).register_new()
    alike = note_possible_duplicates(environment_id, [edit.table for edit in edits if not edit.before])
    return [*warnings, *(text for texts in alike.values() for text in texts)][:MAX_WARNINGS]


def _take_target(environment_id: int, edit: Edit) -> None:
    """Keep the old target as an alias, or a pipeline that still names it would get a second table and lock.

    A file lists a table's aliases itself, so this is only for a change to one table.
    """
    table, key = edit.table, dotted_key(environment_id, edit.table.target)
    left = UsedTable.objects.filter(former_names__key=key, alias_keys__contains=[key]).exclude(pk=table.pk)
    if claims := [Claim(edit, holder, key) for holder in left]:
        _give_up_aliases(environment_id, claims)
    if not (before := edit.before) or not before.target_key or before.name.is_placeholder:
        return
    table.remove_alias(key)
    table.add_aliases(before.target)
    if any(alias_clashes(environment_id, [edit], [])):
        table.remove_alias(before.target_key)
    else:
        FormerName.objects.create(table=table, key=before.target_key, renamed_at=timezone.now())


def _give_up_aliases(environment_id: int, claims: list[Claim]) -> None:
    holders = UsedTable.objects.filter(pk__in=[claim.holder.pk for claim in claims])
    edits = {holder.pk: Edit.of(holder) for holder in holders}
    for _, holder, key in claims:
        edits[holder.pk].table.remove_alias(key)
    write_tables(environment_id, list(edits.values()))

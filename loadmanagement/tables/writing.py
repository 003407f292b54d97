"""The one writer of tables' settings, for reports, the API, the admin, imports and merges.

While a table is locked, its loads wait. So the slow part, the history, is written before the tables are
locked. Under the lock, a checksum shows that nobody has changed them since, and a few statements write them.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from django.db import IntegrityError, connection, transaction
from django.db.models import BigIntegerField, Func

from config_log.models import Environment, record_changes
from loadmanagement.models import UsedTable
from loadmanagement.tables.configuration import SETTINGS
from yres.lib.db.statements import as_json, insert_rows
from yres.lib.errors import Conflict

_TABLE = UsedTable._meta.db_table
_GIVEN = f"json_populate_recordset(NULL::{_TABLE}, %s::json) given"
_UPDATED = [*SETTINGS, *UsedTable.KEY_FIELDS]
# Reading the settings themselves of thousands of tables would more than double the time under the locks.
_CHECKSUM = Func(
    *SETTINGS, template="hashtextextended(ROW(%(expressions)s)::text, 0)", output_field=BigIntegerField()
)
_INSERTED = [field.attname for field in UsedTable._meta.concrete_fields]


class Overtaken(Conflict):
    def __init__(self) -> None:
        super().__init__("A table was registered, changed or linked just now by someone else. Try again.")


@dataclass
class Edit:
    """A table as it will be, and as it was read. A new table has no `before`."""

    table: UsedTable
    before: UsedTable | None = None

    @classmethod
    def of(cls, table: UsedTable, /, **settings: Any) -> "Edit":
        edit = cls(table, copy(table) if table.pk else None)
        for name, value in settings.items():
            setattr(table, name, value)
        return edit

    def changes(self, *names: str) -> bool:
        return not self.before or any(getattr(self.before, n) != getattr(self.table, n) for n in names)


def lock_names(environment_id: int) -> None:
    """Keep others from registering, naming and merging tables until this transaction ends.

    Without it, a target and its full name could become two tables. Take it before any other lock.
    """
    Environment.objects.select_for_update(no_key=True).get(pk=environment_id)


def write_tables(
    environment_id: int,
    edits: Sequence[Edit],
    *,
    with_history: bool = True,
    also: Callable[[], None] = lambda: None,
) -> None:
    """Make all of the edits or none. Raises `Overtaken` if a table is no longer as it was read.

    `also` is called once the new tables are stored, and where possible before the others are locked.
    """
    for edit in edits:
        edit.table.normalize()
    new = [edit.table for edit in edits if not edit.before]
    before = {edit.table.pk: edit.before for edit in edits if edit.before}
    stored = _read(before)
    if any(stored.get(pk, {}).get(n) != getattr(table, n) for pk, table in before.items() for n in SETTINGS):
        raise Overtaken
    expected = {pk: row["checksum"] for pk, row in stored.items()}
    changed = [edit.table for edit in edits if edit.before]
    columns = [n for n in _UPDATED if any(getattr(table, n) != stored[table.pk][n] for table in changed)]
    if relinked := [e.table.pk for e in edits if e.before and e.changes("warehouse", "warehouse_table")]:
        columns = list({*columns, "warehouse_table"})
    _draw_ids(new)
    updates = as_json(_rows(changed, ["id", *columns]))
    inserts = _rows(new, _INSERTED)
    # New tables go in before the others are locked, unless they take a name or a link of those.
    inserts_first = _unique_values(new).isdisjoint(_unique_values(before.values()))
    try:
        with transaction.atomic(savepoint=False):
            if with_history:
                record_changes(UsedTable, before, {edit.table.pk: edit.table for edit in edits})
                # Or the commit would check the history's foreign keys, while loads wait for their tables.
                connection.check_constraints()
            lock_names(environment_id)
            if inserts_first:
                insert_rows(UsedTable, inserts)
                also()
            if _lock(before) != expected:
                raise Overtaken
            # Clear the links first, or two tables that swap theirs would break the unique constraint.
            UsedTable.objects.filter(pk__in=relinked).update(warehouse_table="")
            if columns:
                _update(updates, columns)
            if not inserts_first:
                insert_rows(UsedTable, inserts)
                also()
    except IntegrityError:
        raise Overtaken from None
    for table in new:
        table._state.adding = False


def _draw_ids(tables: list[UsedTable]) -> None:
    """The history of new tables needs their ids before they are stored."""
    if not tables:
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT nextval(pg_get_serial_sequence(%s, 'id')) FROM generate_series(1, %s)",
            [_TABLE, len(tables)],
        )
        for table, (pk,) in zip(tables, cursor.fetchall(), strict=True):
            table.pk = pk


def _unique_values(tables: Iterable[UsedTable]) -> set[object]:
    """The names and links, which no two tables can share."""
    values: set[object] = set()
    for table in tables:
        values.add(table.key)
        if table.is_linked:
            values.add((table.warehouse.lower(), table.warehouse_table.lower()))
    return values


def _rows(tables: Iterable[UsedTable], names: list[str]) -> list[dict[str, Any]]:
    return [{name: getattr(table, name) for name in names} for table in tables]


def _read(table_ids: Iterable[int]) -> dict[int, dict[str, Any]]:
    rows = UsedTable.objects.filter(pk__in=table_ids).values("pk", *_UPDATED, checksum=_CHECKSUM)
    return {row["pk"]: row for row in rows}


def _lock(table_ids: Iterable[int]) -> dict[int, int]:
    """Lock tables in the order in which loads do, and give the checksums of their settings."""
    tables = UsedTable.objects.filter(pk__in=table_ids).order_by("pk").select_for_update(no_key=True)
    return dict(tables.values_list("pk", _CHECKSUM))


def _update(rows: str, columns: list[str]) -> None:
    """The rows come as JSON. `bulk_update` would spend seconds on building its SQL."""
    assignments = ", ".join(f'"{name}" = given."{name}"' for name in columns)
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {_TABLE} t SET {assignments} FROM {_GIVEN} WHERE t.id = given.id", [rows])

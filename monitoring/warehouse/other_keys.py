"""Audit keys in a warehouse table that Yres did not give out for it, such as those of an older system."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Max, Q

from config_log.actors import current_actor
from loadmanagement.loads.audit_keys import MAX_KEY_TO_PASS, keys_given_for, next_key, start_at
from loadmanagement.models import UsedTable
from loadmanagement.tables.writing import Edit
from monitoring.warehouse.catalog import Relation
from monitoring.warehouse.connections import SECONDS_A_SWEEP, Warehouse
from monitoring.warehouse.errors import Unreachable, WarehouseError
from monitoring.warehouse.models import OwnKeys

_LINK = ("warehouse", "warehouse_table", "history", "insert_key_column", "update_key_column")
# Whoever links the tables is waiting for the answer.
_SECONDS_TO_READ = 45
_RETRY_AFTER = timedelta(hours=1)
_BY_HAND = "If it holds keys of another system, move Yres's ids past them with `yres audit-keys start-at N`."


def refuse_ambiguous_keys(relation: Relation, keys: Collection[int]) -> None:
    """Refuse if rows that these loads never wrote may carry their keys."""
    table = relation.table
    if not (others := relation.key_range(table.key_columns, besides=keys_given_for(table.pk))):
        return
    lowest, highest = others
    # The other system's first keys may equal ours, and then pass for ours. So its range counts further down.
    width = highest - lowest + 1
    start = lowest if lowest > MAX_KEY_TO_PASS else lowest - width
    # So may its last keys, unless ours were given out after the ids had been moved past them.
    end = highest if highest < first_own_key(table, keys) else highest + width
    if ambiguous := [key for key in keys if start <= key <= end]:
        raise WarehouseError(
            f"{relation} holds audit keys from {lowest} to {highest} that Yres did not give out for it, "
            f"so rows with the key {ambiguous[0]} may be those of another system. "
            f"After `yres audit-keys start-at {max(highest + 1, next_key())}`, "
            "new loads have keys of their own."
        )


def first_own_key(table: UsedTable, keys: Collection[int]) -> int:
    """Where the ids stood when they were last known to be past the table's keys, before these. Else 0."""
    known = OwnKeys.objects.filter(link__in=["", _link(table)], first_key__lte=min(keys, default=0))
    return known.aggregate(key=Max("first_key"))["key"] or 0


def pass_keys_of_unread_tables(now: datetime) -> int:
    """The chore for tables that were linked by an earlier version, or could not be read when they were."""
    settled = OwnKeys.objects.filter(Q(first_key__isnull=False) | Q(checked_at__gt=now - _RETRY_AFTER))
    links, count = set(settled.values_list("link", flat=True)), 0
    for warehouse in Warehouse.connected():
        deadline = time.monotonic() + SECONDS_A_SWEEP
        tables = warehouse.linked_tables().filter(history=UsedTable.History.AUDIT_KEYS).order_by("pk")
        with suppress(Unreachable):  # The table sizes show the outage, and the next sweep tries again.
            for table in tables:
                if _link(table) not in links and time.monotonic() < deadline:
                    count += _try_to_pass_keys(table)
    return count


def _try_to_pass_keys(table: UsedTable) -> bool:
    try:
        _pass_keys(table)
    except Unreachable:
        raise
    except WarehouseError:
        _note(table, None)
        return False
    return True


def _link(table: UsedTable) -> str:
    return "|".join([table.warehouse, table.warehouse_table, *table.key_columns])


def _note(table: UsedTable, first_key: int | None) -> None:
    OwnKeys.objects.filter(link=_link(table), first_key=None).delete()
    OwnKeys.objects.create(link=_link(table), first_key=first_key)


def pass_keys_of_new_links(edits: Sequence[Edit], **signal: Any) -> list[str]:
    """Move our ids past the keys in the tables that were just linked. Gives the warnings."""
    warnings, deadline = [], time.monotonic() + _SECONDS_TO_READ
    outages: dict[str, Unreachable] = {}
    for edit in edits:
        table = edit.table
        if not (table.is_linked and table.history == UsedTable.History.AUDIT_KEYS and edit.changes(*_LINK)):
            continue
        try:
            if table.warehouse in outages:
                raise outages[table.warehouse]
            if time.monotonic() > deadline:
                raise WarehouseError("The tables before it took all of the time.")
            warnings += _pass_keys(table)
        except WarehouseError as error:
            if isinstance(error, Unreachable):
                outages[table.warehouse] = error
            warnings.append(f"The audit keys in {table.warehouse_table} were not read. {error} {_BY_HAND}")
    return warnings


def _pass_keys(table: UsedTable) -> list[str]:
    warehouse = Warehouse.of(table)
    with warehouse.transaction() as connection:
        relation = connection.relation(table)
        # A column that is missing is reported by the first count or rollback, and must not hide the other.
        columns = [name for name in table.key_columns if relation.has_column(name)] or table.key_columns
        _, highest = relation.key_range(columns) or (0, 0)
    if highest <= MAX_KEY_TO_PASS:
        start_at(highest + 1, reason=f"{table} was linked to {relation}.", actor=current_actor())
    _note(table, next_key())
    if highest > MAX_KEY_TO_PASS and highest not in keys_given_for(table.pk):
        return [
            f"{relation} holds the audit key {highest}. Yres has not moved its ids past a key over a "
            "billion, since int columns would overflow. If yours are bigint, run "
            f"`yres audit-keys start-at {highest + 1}`."
        ]
    return []

"""Makes two tables one, with one lock and one history.

Rows of any model with a foreign key to a table follow it by themselves. A feature needs a receiver of
`merging` only if its rows may clash, as under a unique constraint, and one of `merged` only if it has
stored something that it must work out again. All signals come in the merge's transaction.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.dispatch import Signal
from django.utils import timezone

from config_log.actors import SYSTEM
from config_log.events.recording import record_event
from config_log.revisions import Revision
from loadmanagement.loads import watermarks
from loadmanagement.loads.locked_loads import LockedLoads
from loadmanagement.loads.overrides import required_reason
from loadmanagement.loads.statuses import Status
from loadmanagement.models import DeletedLoad, LoadLog, PossibleDuplicate, TableSize, UsedTable
from loadmanagement.tables.configuration import NAME, SETTINGS
from loadmanagement.tables.writing import Edit, lock_names, write_tables
from yres.lib.errors import Conflict, InvalidInput

# First of all, for receivers that take locks.
about_to_merge = Signal()
# Before anything has moved, with `table` and `into`.
merging = Signal()
# After the other table is gone, with `into`.
merged = Signal()

# These stay as the table that is kept has them, since their defaults are choices too.
_NEVER_TAKEN = (*NAME, "aliases", "depends_on", "active", "plannable")
# Half of a link or of a deadline means nothing, so these are taken over whole or not at all.
_TAKEN_TOGETHER = (UsedTable.LINK_FIELDS, ("deadline", "deadline_zone", "max_age_seconds"))


@dataclass(frozen=True)
class Merge:
    """What a merge does, or would do."""

    table: UsedTable
    # As it is afterwards.
    into: UsedTable
    loads: int
    # The other table's settings that are taken over, and those that are given up.
    taken: dict[str, Any]
    lost: dict[str, Any]

    @property
    def warnings(self) -> list[str]:
        # The other target is not lost, since it becomes an alias.
        if names := [name for name in self.lost if name != "target"]:
            return [f"These settings of {self.table} are not taken over: {', '.join(names)}."]
        return []


@transaction.atomic
def merge_tables(table_id: int, into_id: int, *, reason: str, actor: str) -> Merge:
    """Move all of one table to another, and keep its name as an alias."""
    reason = required_reason(reason)
    if table_id == into_id:
        raise InvalidInput("into is the table itself.")
    table, into = _lock([table_id, into_id])
    if obstacle := _obstacle([table_id, into_id]):
        raise Conflict(obstacle)
    return _merge(table, into, reason, actor)


def preview_merge(table_id: int, into_id: int) -> Merge:
    """The real thing, undone."""
    with transaction.atomic():
        merge = merge_tables(table_id, into_id, reason="Preview", actor=SYSTEM)
        transaction.set_rollback(True)
    return merge


def queue_merge(table_id: int, into_id: int, reason: str) -> None:
    """Note that two tables are certainly one. Until `finish_merges` can merge them, they share a lock.

    Call it with the environment's names locked.
    """
    table, into = _lock([table_id, into_id])
    kept_id = into.merges_into or into.pk
    if table.merges_into != kept_id:
        members = Q(pk__in=[table_id, into_id]) | Q(merges_into=table.merges_into or table_id)
        UsedTable.objects.filter(members).update(merges_into=kept_id, merge_reason=reason)


def finish_merges(table_ids: Collection[int] | None = None) -> int:
    """Carry out the waiting merges, of these tables or of all, that no open load holds up any more."""
    waiting = UsedTable.objects.exclude(merges_into=None)
    if table_ids is not None:
        waiting = waiting.filter(pk__in=table_ids)
    merges = sorted(set(waiting.values_list("environment_id", "merges_into")))
    return sum(_finish(environment_id, into_id) for environment_id, into_id in merges if into_id)


def merge_waiting_tables(now: datetime) -> int:
    """The sweep's chore, for merges whose last open load timed out or was released."""
    return finish_merges()


@transaction.atomic
def _finish(environment_id: int, into_id: int) -> int:
    lock_names(environment_id)
    member_ids = list(UsedTable.objects.filter(merges_into=into_id).values_list("pk", flat=True))
    if not member_ids or _obstacle(member_ids):
        return 0
    others = sorted(set(member_ids) - {into_id})
    for table_id in others:
        table, into = _lock([table_id, into_id])
        _merge(table, into, table.merge_reason or "", SYSTEM)
    UsedTable.objects.filter(pk=into_id).update(merges_into=None, merge_reason=None)
    return len(others)


def _lock(table_ids: list[int]) -> list[UsedTable]:
    tables = UsedTable.objects.filter(pk__in=table_ids)
    environments = set(tables.values_list("environment_id", flat=True))
    if len(environments) > 1:
        raise InvalidInput("into is a table of another environment.")
    for environment_id in environments:
        lock_names(environment_id)
    found = {table.pk: table for table in tables.order_by("pk").select_for_update(no_key=True)}
    if missing := [pk for pk in table_ids if pk not in found]:
        raise Conflict(f"Table {missing[0]} has been merged or deleted just now.")
    return [found[pk] for pk in table_ids]


def _obstacle(table_ids: list[int]) -> str | None:
    """Lock the tables, and say what keeps them from being merged now, if anything does."""
    locked = LockedLoads(table_ids, timezone.now())
    for table_id in table_ids:
        locked.time_out(table_id)
    locked.save()
    if active := [load for table_id in table_ids for load in locked.active_loads(table_id)]:
        name = UsedTable.objects.get(pk=active[0].table_id)
        return f"Load {active[0].id} of {name} is open. Wait until it has ended, or release it."
    if rollback := DeletedLoad.objects.filter(table_id__in=table_ids, status=Status.RUNNING).first():
        return f"{rollback} of {rollback.table} has not ended."
    return None


def _merge(table: UsedTable, into: UsedTable, reason: str, actor: str) -> Merge:
    about_to_merge.send(UsedTable)
    merging.send(UsedTable, table=table, into=into)
    # One statement that also sets `changed_at`: the audit trail then records each load's new outcome.
    loads = LoadLog.objects.filter(table=table).update(
        table=into, merged_from=Coalesce(F("merged_from"), table.pk), changed_at=timezone.now()
    )
    taken, lost = _compare_settings(table, into)
    _move_rows(table, into, keeps_size="warehouse_table" not in taken)
    UsedTable.objects.filter(pk=table.pk).delete()
    _hand_over_waiting_merge(table, into)

    before = into.latest_record
    edit = Edit.of(into, **taken)
    into.add_aliases(*table.aliases)
    into.depends_on = [*into.depends_on, *table.depends_on]
    if table.name.key(table.environment_id) != into.key:
        into.add_aliases(str(table))
    if "target" in lost:
        into.add_aliases(table.target)
    write_tables(into.environment_id, [edit])
    watermarks.after_merge(into, table)
    into.refresh_from_db()
    merged.send(UsedTable, into=into)

    detail = (
        f"Merged {table} (table {table.pk}, {loads:,} loads) into {into} (table {into.pk}). "
        f"Their watermarks were {table.latest_record or 'none'} and {before or 'none'}, "
        f"and it is now {into.latest_record or 'none'}. Reason: {reason}"
    )
    record_event(
        into.environment_id,
        "MERGE_TABLE",
        object_type="TABLE",
        object_name=str(into),
        detail=detail,
        actor=actor,
    )
    return Merge(table, into, loads, taken, lost)


def _compare_settings(table: UsedTable, into: UsedTable) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings of `table` that fill what `into` has left at its default, and those that are lost."""
    grouped = {name for group in _TAKEN_TOGETHER for name in group}
    singles = [(name,) for name in SETTINGS if name not in grouped and name not in _NEVER_TAKEN]
    taken: dict[str, Any] = {}
    lost = {name: True for name in ("active", "plannable") if getattr(table, name) > getattr(into, name)}
    for group in [*singles, *_TAKEN_TOGETHER]:
        differing = {
            name: value for name, value in _chosen(table, group).items() if value != getattr(into, name)
        }
        (lost if _chosen(into, group) else taken).update(differing)
    if table.target_key == into.target_key:
        lost.pop("target", None)
    return taken, lost


def _chosen(table: UsedTable, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(table, name)) != SETTINGS[name].get_default()}


def _move_rows(table: UsedTable, into: UsedTable, keeps_size: bool) -> None:
    # A size belongs with the link that it was measured by.
    if not keeps_size:
        TableSize.objects.filter(table=into).delete()
    partners = PossibleDuplicate.objects.filter(Q(table=into) | Q(into=into)).values_list("table", "into")
    paired = {into.pk, *(pk for pair in partners for pk in pair)}
    PossibleDuplicate.objects.filter(
        Q(table=table, into__in=paired) | Q(into=table, table__in=paired)
    ).delete()
    for relation in UsedTable._meta.get_fields(include_hidden=True):
        if relation.auto_created and (relation.one_to_many or relation.one_to_one):
            rows, name = relation.related_model._base_manager, relation.field.name  # type: ignore[union-attr]
            if issubclass(rows.model, Revision):
                continue  # History stays as it was, and the service's role may not change it.
            if not (relation.one_to_one and rows.filter(**{name: into}).exists()):
                rows.filter(**{name: table}).update(**{name: into.pk})


def _hand_over_waiting_merge(table: UsedTable, into: UsedTable) -> None:
    """Tables that waited to be merged with the one that is gone now wait for the one that it became."""
    if table.merges_into:
        # If the two waited for each other, this leaves a group of one, which `finish_merges` ends.
        kept_id = into.pk if into.merges_into in (None, table.pk) else into.merges_into
        members = UsedTable.objects.filter(Q(merges_into=table.merges_into) | Q(pk=into.pk))
        members.update(merges_into=kept_id, merge_reason=table.merge_reason)

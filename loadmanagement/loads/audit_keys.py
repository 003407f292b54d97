"""An audit key on a warehouse row is the id of a load, or of the SSIS execution that the load was part of.

Rows keep their keys for longer than we keep loads, so a key may also lead to a `PurgedLoad`.
"""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from config_log.events.recording import record_event
from loadmanagement.models import LoadLog, PackageExecution, PurgedLoad
from yres.lib.db.connections import query

# Yres does not move its ids past this by itself, since many warehouses keep audit keys in `int` columns.
MAX_KEY_TO_PASS = 10**9
# A restored database does not know which keys were given out after its backup was made.
KEYS_SKIPPED_BY_RESTORE = 10**6

ID_SEQUENCE = "loadmanagement_loadlog_id_seq"
# More ids than other sessions can draw between two of our statements.
_SAFE_JUMP = 100_000


def loads_with_audit_key(key: int) -> QuerySet[LoadLog]:
    """The loads that a key stands for. Keys are unique across environments, so filter by yours."""
    return LoadLog.objects.filter(**_identity(key))


def find_loads(environment_id: int, key: int) -> list[LoadLog | PurgedLoad]:
    """The loads that a key stands for, also those that have been purged."""
    both = live_and_purged(environment_id=environment_id, **_identity(key))
    found = {load.pk: load for loads in both for load in loads.select_related("table")}
    return [found[pk] for pk in sorted(found)]


def live_and_purged(**conditions: Any) -> list[QuerySet[Any]]:
    """Read them in this order, so that a load which is purged in between is not missed."""
    return [LoadLog.objects.filter(**conditions), PurgedLoad.objects.filter(**conditions)]


def audit_keys_of(loads: QuerySet[Any]) -> list[int]:
    """Every key that these loads, live or purged, may have stamped on their rows."""
    executions = PackageExecution.objects.filter(run_key__in=loads.values("run_key"))
    return sorted([*loads.values_list("pk", flat=True), *executions.values_list("pk", flat=True)])


def keys_given_for(table_id: int) -> list[int]:
    return [key for loads in live_and_purged(table_id=table_id) for key in audit_keys_of(loads)]


def next_key() -> int:
    [(key,)] = query("SELECT coalesce(pg_sequence_last_value(%s), 0) + 1", [ID_SEQUENCE])
    return int(key)


@transaction.atomic
def skip_to(first_key: int) -> bool:
    """Give out no key below this one from now on. Says whether that moved the ids, which never go back."""
    query("SELECT pg_advisory_xact_lock(hashtext(%s))", [ID_SEQUENCE])
    distance = first_key - next_key()
    if distance > _SAFE_JUMP:
        query("SELECT setval(%s, %s)", [ID_SEQUENCE, first_key - 1])
    else:
        # New loads may be drawing ids past `first_key` just now, and setval would then give those out again.
        query("SELECT max(nextval(%s)) FROM generate_series(1, %s::bigint)", [ID_SEQUENCE, distance])
    return distance > 0


@transaction.atomic
def start_at(first_key: int, *, reason: str, actor: str) -> bool:
    """`skip_to`, with an audit event if the ids moved."""
    before = next_key()
    if moved := skip_to(first_key):
        detail = f"The next audit key moved from {before} to {first_key}. {reason}"
        record_event(
            None,
            "MOVE_AUDIT_KEYS",
            object_type="AUDIT_KEYS",
            object_name="Load ids",
            detail=detail,
            actor=actor,
        )
    return moved


def _identity(key: int) -> dict[str, Any]:
    execution = PackageExecution.objects.filter(pk=key).first()
    return {"run_key": execution.run_key} if execution else {"pk": key}

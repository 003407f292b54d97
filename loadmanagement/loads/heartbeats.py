"""Heartbeats, by which a run that has nothing to report keeps its table.

They write no step and leave `heard_at` alone, so a load that makes no progress still looks stuck.
"""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db import transaction
from msgspec import Struct
from msgspec.structs import replace

from loadmanagement.loads.locked_loads import LockedLoads
from loadmanagement.loads.state import SILENCE_AFTER_FAILURE
from loadmanagement.loads.statuses import Status
from loadmanagement.workflows import recording
from yres.lib.db.statements import Statement, as_array

# So that a few lost heartbeats do not cost a run its table.
_BEATS_IN_A_TIMEOUT = 5

_beat_for_load = Statement("loadmanagement.loads", "beat_for_load")
_beat_for_runs = Statement("loadmanagement.loads", "beat_for_runs")


class Heartbeat(Struct):
    load_id: int
    load_status: Status
    # Whether the load holds its table now.
    proceed: bool
    timeout_seconds: int
    # When to send the next one.
    interval_seconds: float


def beat(environment_id: int, load_id: int, now: datetime) -> Heartbeat | None:
    """None if the environment has no such load."""
    rows = _beat_for_load(environment=environment_id, load=load_id, now=now)
    if not rows:
        return None
    status, holds_lock, timeout, workflow_id, table_id, is_presumed_failed = rows[0]
    _hear_from([workflow_id], now)
    if is_presumed_failed:
        _redate_failure(table_id, now)
    interval = min(timeout, SILENCE_AFTER_FAILURE.total_seconds()) / _BEATS_IN_A_TIMEOUT
    return Heartbeat(load_id, Status(status), holds_lock, timeout, interval)


def beat_for_runs(run_keys: Collection[UUID], now: datetime) -> None:
    """Count a heartbeat for runs that their tool shows to be in progress. A workflow may be among them."""
    if not run_keys:
        return
    workflow_ids = [workflow.id for workflow in recording.find(run_keys).values()]
    for workflow_id, table_id, is_presumed_failed in _beat_for_runs(runs=as_array(run_keys), now=now):
        workflow_ids.append(workflow_id)
        if is_presumed_failed:
            _redate_failure(table_id, now)
    _hear_from(workflow_ids, now)


@transaction.atomic
def _redate_failure(table_id: int, now: datetime) -> None:
    """The table's holder outlives its workflow. Only a load that starts after this heartbeat can mend it."""
    locked = LockedLoads([table_id], now)
    for load in locked.active_loads(table_id):
        if load.presumption and load.heartbeat_at:
            locked.put(replace(load, heartbeat_at=max(now, load.heartbeat_at)))
    locked.save()


def _hear_from(workflow_ids: Collection[int | None], now: datetime) -> None:
    """A workflow with a live run is alive, so its plans for other tables must not time out."""
    recording.hear_from(dict.fromkeys(filter(None, workflow_ids)), now)

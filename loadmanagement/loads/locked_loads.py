"""Changes loads under the lock of their tables: read them once, change them in memory, write them once.

Locks are always taken in this order, so that writers cannot deadlock: runs, workflows, tables, loads.
A new workflow is made before any of them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from uuid import UUID

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from loadmanagement.loads import rows, state
from loadmanagement.loads.evidence import Event
from loadmanagement.loads.history import BEGINNING, END, History, Table
from loadmanagement.loads.judging import earliest_time
from loadmanagement.loads.mending import Changes
from loadmanagement.loads.state import Load
from loadmanagement.loads.statuses import FailureKind, Overruled, Status
from loadmanagement.loads.superseded import judge_superseded
from yres.lib.db.statements import Statement, as_array

_lock_tables = Statement("loadmanagement.loads", "lock_tables")
_read_loads = Statement("loadmanagement.loads", "read_loads")
_read_loads_since = Statement("loadmanagement.loads", "read_loads_since")
_earliest_dependent = Statement("loadmanagement.loads", "earliest_dependent")
_read_load = Statement("loadmanagement.loads", "read_load")
_next_load_ids = Statement("loadmanagement.loads", "next_load_ids")

# So that a load which starts right after an operator's change is not taken for one from before it.
_CLOCK_SKEW = timedelta(seconds=5)

_decode_load = msgspec.json.Decoder(Load).decode


class TableGone(Exception):
    """A table was merged into another after its name was looked up. Look the name up again."""


class Holder(Struct, frozen=True):
    """The load that has a table, as callers are told."""

    load_id: int
    workflow_id: str | None


def lock_tables(table_ids: Collection[int]) -> dict[int, Table]:
    """Lock these tables, and those that they wait to be merged with."""
    tables = {row[0]: Table(*row) for row in _lock_tables(tables=as_array(table_ids))}
    if any(table.merges_into for table in tables.values()):
        # If the merge was queued while we waited for the locks, we have seen only one of its tables.
        tables = {row[0]: Table(*row) for row in _lock_tables(tables=as_array(table_ids))}
    return tables


def _read_since(table_id: int, since: datetime, until: datetime) -> list[Load]:
    return [_decode_load(row[0]) for row in _read_loads_since(table=table_id, since=since, until=until)]


class LockedLoads:
    """The loads of some tables that a transaction may change. Make it inside that transaction.

    It has the tables' open loads and holders, their plans in `workflows`, and for each pair of a run's key
    and a table's id in `of_runs`, that run's load of that table.

    Loads are immutable, and `put` may judge others again. So get a load anew after putting another.

    Loads that reported after `judge_until` are not judged again, and a watermark that one of them set stays.
    """

    def __init__(
        self,
        table_ids: Collection[int],
        now: datetime,
        *,
        of_runs: Collection[tuple[UUID, int]] = (),
        workflows: dict[int, str] | None = None,
        judge_until: datetime = END,
    ) -> None:
        self.now = now
        self.tables = lock_tables(table_ids) if table_ids else {}
        self._histories = {
            table.id: History(table, _read_since, judge_until) for table in self.tables.values()
        }
        self._holders: dict[int, int] = {}
        self._merging: dict[int, list[int]] = defaultdict(list)
        for table in self.tables.values():
            if table.merges_into:
                self._merging[table.merges_into].append(table.id)
        # By a workflow's id, the table of each of its loads.
        self._of_workflow: dict[int | None, dict[int, int]] = defaultdict(dict)
        self._plans: dict[tuple[int | None, int], int] = {}
        # By a table's id, the ids of its loads that have changed.
        self._changed: dict[int, set[int]] = defaultdict(set)
        # By id, how each of those is stored. A new one is None.
        self._stored: dict[int, Load | None] = {}
        self._checked_for_silence: set[int] = set()
        self._workflow_names = dict(workflows or {})
        self._workflows_heard_at: dict[int, datetime] = {}
        self._free_ids: list[int] = []
        self._stored_ids: set[int] = set()
        if not table_ids:
            return
        of_runs = [(run_key, pk) for run_key, table_id in of_runs for pk in self.partners(table_id)]
        # A statement of its own, to see what the writer that we waited for has committed.
        found = _read_loads(
            tables=as_array(self.tables),
            runs=as_array(run_key for run_key, _ in of_runs),
            tables_of_runs=as_array(table_id for _, table_id in of_runs),
            workflows=as_array(self._workflow_names),
        )
        for document, workflow_name, workflow_heard_at in found:
            load = _decode_load(document)
            self._histories[load.table_id].remember(load)
            self._stored_ids.add(load.id)
            self._index(load)
            if load.workflow_id and workflow_name:
                self._workflow_names[load.workflow_id] = workflow_name
                self._workflows_heard_at[load.workflow_id] = workflow_heard_at

    def require(self, table_ids: Collection[int]) -> None:
        if any(table_id not in self.tables for table_id in table_ids):
            raise TableGone

    def partners(self, table_id: int) -> list[int]:
        """The table, and then those that it waits to be merged with. A holder of one blocks them all."""
        if not (table := self.tables.get(table_id)):
            return []
        if not table.merges_into:
            return [table_id]
        return [table_id, *(pk for pk in self._merging[table.merges_into] if pk != table_id)]

    def loads(self, table_id: int) -> list[Load]:
        return list(self._histories[table_id].loads.values())

    def active_loads(self, table_id: int) -> list[Load]:
        """The table's loads that are open or hold it."""
        return list(self._histories[table_id].active.values())

    def loads_of_workflow(self, workflow_id: int) -> Iterator[Load]:
        for load_id, table_id in list(self._of_workflow[workflow_id].items()):
            yield self._histories[table_id].loads[load_id]

    def plan(self, workflow_id: int, table_id: int) -> Load | None:
        """The load that a workflow's plan made for a table."""
        return self.get(table_id, self._plans.get((workflow_id, table_id), 0))

    def get(self, table_id: int, load_id: int) -> Load | None:
        return self._histories[table_id].loads.get(load_id)

    def holder(self, table_id: int) -> Load | None:
        for pk in self.partners(table_id):
            if pk in self._holders:
                return self.get(pk, self._holders[pk])
        return None

    def rival(self, load: Load) -> Load | None:
        """Another load that holds a partner of this load's table and has started.

        Two tables can each have a holder if both were taken before the two were known to be one.
        """
        if not (load.is_open and load.holds_lock):
            return None
        holders = filter(None, map(self.holder, self.partners(load.table_id)[1:]))
        return next((it for it in holders if it.id != load.id and it.status != Status.PLANNED), None)

    def held_against(self, table_id: int, load_id: int | None) -> Holder | None:
        """Who has the table, unless it is this load."""
        holder = self.holder(table_id)
        if holder is None or holder.id == load_id:
            return None
        return Holder(holder.id, self._workflow_names.get(holder.workflow_id or 0))

    def next_id(self, expected: int = 1) -> int:
        """An id for a new load. `expected` says how many may be wanted, to fetch them in one go."""
        if not self._free_ids:
            self._free_ids = sorted((row[0] for row in _next_load_ids(count=max(expected, 1))), reverse=True)
        return self._free_ids.pop()

    def put(self, load: Load) -> Load:
        history = self._histories[load.table_id]
        before = history.loads.get(load.id)
        if load is before:
            return load
        self._stored.setdefault(load.id, before)
        history.put(load)
        self._index(load)
        if before and not before.is_open:
            self._follow_handed_values(before, load)
        self._changed[load.table_id].add(load.id)
        if load.blocked_by_id and load.overlap and not (before and before.overlap):
            self._note_overlap(load, load.blocked_by_id)
        return history.loads[load.id]

    def apply(self, load: Load, event: Event) -> Load:
        return self.put(self.with_event(load, event))

    def with_event(self, load: Load, event: Event) -> Load:
        """The load after a report, which is still to be `put`."""
        if (event.outcome or event.latest_record) and self.tables[load.table_id].watermark_may_be_future:
            load = replace(load, may_be_future=True)
        return state.apply(load, event, self.now)

    def with_lock(self, load: Load, *, is_live: bool = False) -> Load:
        """The load after it asks for its table, which is still to be `put`. Call `time_out` first.

        `is_live` says that it was planned or started just now, whatever its own clock says.
        """
        holder = self.holder(load.table_id)
        if is_live and load.is_open and (holder is None or holder.id == load.id):
            load = state.move_after(load, self._histories[load.table_id].latest_heard(load))
        return state.ask_for_lock(load, holder)

    def hand_watermark(self, load: Load, *, is_answered: bool = False) -> Load:
        """As a load is planned or starts, note which load gave the watermark. If that is voided, so is this.

        `is_answered` says that the caller gets the watermark in its reply, whatever its own clock says.
        """
        history = self._histories[load.table_id]
        last_result_at = history.table.last_result_at
        # A start that is dated before a known result comes late, so today's watermark was not its own.
        if last_result_at is None or (load.happened_at < last_result_at and not is_answered):
            return load
        # Nor was it if the load was over by then: a start with no date of its own is dated by its arrival.
        if load.result and earliest_time(load) < load.happened_at:
            return load
        history.judge()
        load, source_id = history.loads[load.id], history.table.watermark_load_id
        if source_id is None or source_id in (load.id, *(load.handed_ids or ())):
            return load
        self._changed[load.table_id].add(load.id)
        return history.revise(load.id, handed_ids=(*(load.handed_ids or ()), source_id))

    def is_stale_start(self, load: Load) -> bool:
        """Whether a start is history that its table has moved past, and so must not take the table."""
        if load.locked_at or not load.started_at or load.started_at >= self.now - state.LIVE_WINDOW:
            return False
        latest = self._histories[load.table_id].latest_start(load)
        return latest is not None and load.started_at < latest

    def overruling(self, load: Load) -> Overruled | None:
        """Whether a load that is new to us ran before a rollback, a reset or a watermark set by hand."""
        table = self.tables[load.table_id]
        if table.voided_until is None or load.happened_at >= table.voided_until - _CLOCK_SKEW:
            return None
        return Overruled.SUPERSEDED if table.given_at == table.voided_until else Overruled.UNDONE

    def hear_from(self, workflow_id: int) -> None:
        """Count this moment as a sign of life of a workflow, so that its plans do not time out here."""
        self._workflows_heard_at[workflow_id] = self.now

    def time_out(self, table_id: int) -> int:
        """Give up on the table's loads that have been silent for too long, and say how many."""
        return sum(map(self._time_out, self.partners(table_id)))

    def _time_out(self, table_id: int) -> int:
        if table_id in self._checked_for_silence:
            return 0
        self._checked_for_silence.add(table_id)
        seconds = self.tables[table_id].timeout_seconds
        reason = f"No report for {seconds:,} seconds, the table's timeout."
        timeout = timedelta(seconds=seconds)
        silent = [load for load in self.active_loads(table_id) if self._is_silent(load, timeout)]
        for load in silent:
            self.put(state.presume_failed(load, FailureKind.TIMED_OUT, self.now, reason))
        return len(silent)

    def refresh(self, table_id: int, since: datetime | None = None) -> None:
        """Have `save` write the table's row, and judge its loads from `since` on again."""
        self._changed.setdefault(table_id, set())
        if since:
            self._histories[table_id].judge_again(since)

    def changed_loads(self) -> list[Load]:
        """The loads that were put, and those that are judged differently because of them."""
        return [
            self._histories[table_id].loads[load_id]
            for table_id, load_ids in self._changed.items()
            for load_id in load_ids | self._histories[table_id].judged
        ]

    def save(self) -> None:
        """Write the loads, and store the statuses of their runs and workflows."""
        self.write().announce()

    def write(self) -> Changes:
        """Write the loads, and leave the statuses to the caller."""
        changes = Changes()
        if not self._changed:
            return changes
        for table_id in self._changed:
            history = self._histories[table_id]
            history.judge()
            if history.superseded_from:
                judge_superseded(history, history.superseded_from)
        loads = self.changed_loads()
        rows.write_loads([load for load in loads if load.id in self._changed[load.table_id]], self.now)
        rows.write_judgements(
            [load for load in loads if load.id not in self._changed[load.table_id]], self.now
        )
        rows.write_tables([self.tables[table_id] for table_id in self._changed])
        for load in loads:
            changes.note(self._stored.get(load.id, load), load)
        return changes

    def _is_silent(self, load: Load, timeout: timedelta) -> bool:
        last_sign = max(load.heard_at, load.heartbeat_at or load.heard_at)
        if load.workflow_id in self._workflows_heard_at and load.status == Status.PLANNED:
            last_sign = max(last_sign, self._workflows_heard_at[load.workflow_id])
        if not (load.is_open or load.evidence.has_open_task):
            timeout = min(timeout, state.SILENCE_AFTER_FAILURE)
        return last_sign <= self.now - timeout

    def _follow_handed_values(self, before: Load, load: Load) -> None:
        """Judge further back if this change may void a load by the watermark that it was handed.

        Judging reads only the loads from the changed one's time on. A load that was handed its value can be
        dated earlier, if its clock is slow or it was refused the table and so was not moved.
        """
        history = self._histories[load.table_id]
        if load.success_is_withdrawn and not before.success_is_withdrawn and load.id in self._stored_ids:
            since = earliest_time(load)
            while since := next(iter(_earliest_dependent(table=load.table_id, since=since)))[0]:
                history.judge_again(since)
        elif load.result and not before.result:
            for source_id in load.handed_ids or ():
                stored = (_decode_load(row[0]) for row in _read_load(load=source_id))
                source = history.loads.get(source_id) or next(stored, None)
                if source and (source.voided_by_id or source.success_is_withdrawn):
                    history.judge_again(BEGINNING)

    def _note_overlap(self, load: Load, holder_id: int) -> None:
        """Mark a load that went on without the table, and the load that had it."""
        history = self._histories[load.table_id]
        history.revise(load.id, overlapped_id=holder_id)
        if holder_id not in history.loads:
            for (document,) in _read_load(load=holder_id):
                if (holder := _decode_load(document)).table_id == load.table_id:
                    history.remember(holder)
        for table_id in self.partners(load.table_id):
            if holder_id in self._histories[table_id].loads:
                self._histories[table_id].revise(holder_id, overlapped_id=load.id)
                self.refresh(table_id)

    def _index(self, load: Load) -> None:
        self._of_workflow[load.workflow_id][load.id] = load.table_id
        if load.planned_at:
            # A merge may leave a workflow two plans of one table. The later one counts.
            key = load.workflow_id, load.table_id
            self._plans[key] = max(load.id, self._plans.get(key, 0))
        if load.holds_lock:
            self._holders[load.table_id] = load.id
        elif self._holders.get(load.table_id) == load.id:
            del self._holders[load.table_id]

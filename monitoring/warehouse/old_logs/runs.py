"""An old run with its loads, and what its steps and its rows in LoadLog say of each."""

import heapq
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from functools import reduce
from itertools import groupby
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from loadmanagement.loads.evidence import Event, Evidence, Outcome, absorb
from loadmanagement.tables.names import TableName, comparable
from monitoring.ingest.reports import DEFAULT_LOG, StatusReport, read_report
from monitoring.warehouse.old_logs.rows import LoadRow, place_of, place_of_run, read_start
from monitoring.warehouse.old_logs.source import LOADS, STEPS, Reject
from monitoring.warehouse.old_logs.staging import StagedRun, Staging
from yres.lib.errors import InvalidInput

# The time, step, status and rows of a step, by which a later import knows that it is stored.
StoredStep = tuple[datetime, str | None, str | None, int | None]

# How far a load's start in LS_Pipeline may lie from its times in LoadLog.
_LEEWAY = timedelta(minutes=1)


class OldLoad(Struct, kw_only=True):
    """It is known from its start in LS_Pipeline, from its row in LoadLog, or from both."""

    name: TableName
    began_at: datetime
    start: StatusReport | None = None
    row: LoadRow | None = None
    is_plan: bool = False
    # The run that it is the load of. A run has at most one load of a table.
    pipeline_id: str | None = None
    workflow: str | None = None
    id: int = 0
    evidence: Evidence = Evidence()
    last_step_at: datetime | None = None
    # It is None unless an earlier import has stored the load. Then it has what the new steps say.
    news: list[Event] | None = None

    def hear(self, step: StatusReport) -> None:
        """Steps come in the order of their times."""
        self.last_step_at, said = step.at, step.classification
        if not (said.count or said.outcome or said.starts or said.is_failed_step):
            return
        if self.news is None:
            self.evidence = absorb(self.evidence, step.event())
        else:
            self.news.append(step.event())

    def added_to(self, stored: Evidence) -> Evidence:
        """The evidence of an earlier import, with what the old logs have said since."""
        self.evidence = reduce(absorb, self.news or (), stored)
        return self.all_evidence()

    def all_evidence(self) -> Evidence:
        """Its steps' evidence, with what only its start and its row in LoadLog have kept."""
        evidence, start, row = self.evidence, self.start, self.row
        if start:
            evidence = absorb(evidence, start.event())
            if start.rows is not None and "copied_rows" not in evidence.counts:
                evidence = absorb(evidence, Event(start.at, count="copied_rows", rows=start.rows))
        if row is None:
            return evidence
        details = {"load_type": row.load_type} if row.load_type else {}
        starts = bool(row.started_at and not (evidence.started_at or row.is_skipped))
        evidence = absorb(evidence, Event(row.times[0], starts=starts, details=details))
        if row.error and {failure.text for failure in evidence.failures} == {DEFAULT_LOG}:
            # Only LoadLog has kept why it failed.
            told = tuple(replace(failure, text=row.error) for failure in evidence.failures)
            evidence = replace(evidence, failures=told)
        # A failure in either table stands.
        if row.outcome and not (evidence.verdict if row.outcome is Outcome.SUCCESS else evidence.failures):
            at = row.finished_at or self.last_step_at or row.times[0]
            evidence = absorb(evidence, Event(at, outcome=row.outcome, log=row.error or DEFAULT_LOG))
        return evidence


class OldRun:
    def __init__(self, staging: Staging, staged: StagedRun, reject: Reject) -> None:
        self._staging, self.staged, self._reject = staging, staged, reject
        self.starts = list(map(read_start, staging.starts(staged)))
        # The report that describes the run. There is none if only LoadLog has kept something of it.
        self.first: StatusReport | None = self.starts[0] if self.starts else next(self._reports(), None)
        self.workflow = self.first.workflow_name if self.first else ""
        self.is_workflow = bool(self.first and self.first.concerns_workflow)
        # By table, the starts after the first that no row of LoadLog has claimed.
        self._repeats: dict[str, deque[StatusReport]] = defaultdict(deque)
        self._unclaimed: list[StatusReport] = []
        # It is None unless an earlier import has stored a part of the run.
        self.stored_steps: Iterable[StoredStep] | None = None
        self.loads = self._find_loads()
        # Those of its loads that such an import has stored. They may have ended or failed since.
        self.stored_loads: list[OldLoad] = []
        own = (load for load in self.loads if load.pipeline_id or load.start)
        self._own = sorted(own, key=lambda load: load.began_at)
        self._beginnings = [load.began_at for load in self._own]
        self.workflow = self.workflow or next((load.workflow for load in self._own if load.workflow), "")
        self.pipeline_id = (
            self.first.pipeline_id if self.first else self._own[0].pipeline_id if self._own else None
        )

    def _find_loads(self) -> list[OldLoad]:
        by_name: dict[str, OldLoad] = {}
        for start in self.starts:
            if (name := start.table_name) and name.text not in by_name:
                workflow = start.workflow_id or self.workflow
                by_name[name.text] = OldLoad(
                    name=name,
                    began_at=start.at,
                    start=start,
                    pipeline_id=start.pipeline_id,
                    workflow=workflow,
                )
            elif name:
                self._repeats[name.text].append(start)
        by_target = {comparable(load.name.target): load for load in by_name.values() if load.name.target}
        loads = list(by_name.values())
        for row, is_plan in self._staging.loads(self.staged):
            load = by_name.get(row.name.text) or by_target.get(comparable(row.target))
            if load is None or load.row:
                is_own = load is None and isinstance(self.staged.key, str)
                pipeline_id = self.first.pipeline_id if self.first else row.pipeline
                load = OldLoad(
                    name=row.name,
                    began_at=row.times[0],
                    start=self._claim_start(load.start, row) if load else None,
                    pipeline_id=pipeline_id if is_own else None,
                )
                by_name.setdefault(row.name.text, load)
                loads.append(load)
            if row.table:
                load.name = row.name._replace(target=load.name.target or row.target)
            load.row, load.is_plan, load.workflow = row, is_plan, row.workflow or load.workflow
        return loads

    def _claim_start(self, first: StatusReport | None, row: LoadRow) -> StatusReport | None:
        """The start of a table's second or later load under this id, as when every night uses the same."""
        repeats = self._repeats[first.table_name.text] if first and first.table_name else deque()
        while repeats and repeats[0].at < min(row.times) - _LEEWAY:
            self._unclaimed.append(repeats.popleft())
        return repeats.popleft() if repeats and repeats[0].at <= max(row.times) + _LEEWAY else None

    def steps(self) -> Iterator[tuple[StatusReport, OldLoad | None]]:
        """Each new step with the load that it is about. They are read as they are asked for."""
        steps, loads = self._reports(reject=True), set(map(id, self.loads + self.stored_loads))
        for step in steps if self.stored_steps is None else _not_among(self.stored_steps, steps):
            load = self._load_at(step.at) if step.concerns_loads else None
            yield step, load if id(load) in loads else None

    def is_under_way(self, since: datetime) -> bool:
        """Whether it was heard from after that time, and has more to say."""
        if self.staged.last_at <= since:
            return False
        rows = [load.row for load in self.loads if load.row]
        if rows and not self.is_workflow:
            return not all(row.outcome or row.is_skipped for row in rows)
        endings = (step.classification for step in self._reports())
        return bool(self.starts) and not any(
            said.ends_workflow if self.is_workflow else said.outcome for said in endings
        )

    def keep_new_loads(self, stored_ids: Collection[int | None], stored_until: datetime | None) -> None:
        """Set aside those of an earlier import, which had these old ids and this run up to then."""
        new = []
        for load in self.loads:
            if not (load.row and load.row.old_id in stored_ids):
                if not (stored_until and load.start and load.pipeline_id and load.start.at <= stored_until):
                    new.append(load)
                    continue
                if load.row:
                    cause = "Its load was imported without this row."
                    self._reject(f"{LOADS}, RowId {load.row.old_id}", cause)
            if stored_until and load.pipeline_id:
                load.news = []
                self.stored_loads.append(load)
        self.loads = new

    def list_repeated_starts(self) -> None:
        for start in [*self._unclaimed, *(start for starts in self._repeats.values() for start in starts)]:
            self._reject(
                place_of_run(start.pipeline_id, 1),
                f"It starts {start.table_name} again at {start.at:%F %T}, and LoadLog has no load for that.",
            )

    def leave_out(self, cause: str) -> None:
        size, old_ids = self.staged.size, [load.row.old_id for load in self.loads if load.row]
        place = place_of_run(self.pipeline_id, size) if self.pipeline_id else f"{LOADS}, RowId {old_ids[0]}"
        self._reject(place, cause, size)

    def _reports(self, reject: bool = False) -> Iterator[StatusReport]:
        for fields in self._staging.steps(self.staged):
            try:
                yield read_report(fields)
            except InvalidInput as cause:
                if reject:
                    self._reject(place_of(STEPS, fields), str(cause))

    def _load_at(self, at: datetime) -> OldLoad | None:
        """An old step names no table. In a run with several, it is the one that was then loading alone."""
        if len(self._own) <= 1:
            return self._own[0] if self._own else None
        if not (begun := bisect_right(self._beginnings, at)):
            return None
        before = self._own[begun - 2].row if begun > 1 else None
        return None if before and before.finished_at and at < before.finished_at else self._own[begun - 1]


def _not_among(stored: Iterable[StoredStep], steps: Iterable[StatusReport]) -> Iterator[StatusReport]:
    """Both come in the order of their times, so only the steps of one moment are in memory."""
    both: Iterator[tuple[Any, Any]] = heapq.merge(
        ((key, None) for key in stored),
        (((step.at, step.step, step.status, step.rows), step) for step in steps),
        key=lambda pair: pair[0][0],
    )
    for _, of_moment in groupby(both, lambda pair: pair[0][0]):
        unmatched: Counter[StoredStep] = Counter()
        for key, step in of_moment:
            if step is None:
                unmatched[key] += 1
            elif unmatched[key]:
                unmatched[key] -= 1
            else:
                yield step

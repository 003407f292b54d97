"""The runs that a transaction's reports are about: locked, changed in memory, and written back."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from loadmanagement.loads.evidence import Event, Evidence, absorb
from loadmanagement.loads.mending import Changes
from loadmanagement.loads.statuses import Status
from loadmanagement.workflows.recording import KnownWorkflow
from monitoring.ingest.groups import ReportGroup
from monitoring.ingest.reports import StatusReport
from yres.lib.causes import stored_essence
from yres.lib.db.statements import Statement, as_array, as_json
from yres.lib.input.names import name_key

_lock_runs = Statement("monitoring.ingest", "lock_runs")
_write_runs = Statement("monitoring.ingest", "write_runs")
_hand_down_workflows = Statement("monitoring.ingest", "hand_down_workflows")


class Run(Struct, kw_only=True):
    id: int | None = None
    environment_id: int
    key: UUID
    pipeline_id: str
    pipeline_name: str | None = None
    process: str | None = None
    started_by: str | None = None
    run_url: str | None = None
    parent_pipeline_id: str | None = None
    parent_key: UUID | None = None
    workflow_id: int | None = None
    joined_by_plan: bool = False
    datetime: datetime
    announced: bool = False
    has_loads: bool = False
    # As it is stored. It is worked out anew only after the run is written.
    status: Status | None = None
    is_new: bool = False
    # Some of its children reported before it, and have no workflow yet.
    has_orphans: bool = False
    # What it reported apart from any load. Its first load starts from this.
    evidence: Evidence = Evidence()
    # What it reported for all of its loads. Later loads start from this.
    shared_evidence: Evidence = Evidence()

    def describe(self, report: StatusReport) -> None:
        """Take in what any report says about the run. The first to say a thing stands."""
        self.pipeline_name = self.pipeline_name or report.pipeline_name
        self.process = self.process or report.process
        self.started_by = self.started_by or report.started_by
        self.run_url = self.run_url or report.run_url
        if report.parent_pipeline_id and not self.parent_key:
            self.parent_pipeline_id = report.parent_pipeline_id
            self.parent_key = name_key(self.environment_id, report.parent_pipeline_id)
        if report.classification.starts:
            self.datetime = min(self.datetime, report.at) if self.announced else report.at
            self.announced = True

    def absorb(self, event: Event) -> None:
        # Only loads need to know of tasks, and the run's row would be written for each.
        event = replace(event, task=None)
        self.evidence = absorb(self.evidence, event)
        if event.of_run:
            self.shared_evidence = absorb(self.shared_evidence, event)


_decode_run = msgspec.json.Decoder(Run).decode


class Runs(dict[UUID, Run]):
    """By key. Locking a run's row makes its reports take turns."""

    def __init__(
        self,
        environment_id: int,
        groups: Iterable[ReportGroup],
        workflows: Mapping[str, KnownWorkflow],
        now: datetime,
    ) -> None:
        self._environment_id = environment_id
        self._stored: dict[UUID, Run] = {}
        for group in groups:
            if (key := group.run_key) not in self:
                report = group.first
                run = self[key] = Run(
                    environment_id=environment_id, key=key, pipeline_id=report.pipeline_id, datetime=report.at
                )
                run.describe(report)
                # Insert a new run with what its first report will set, which usually saves an update.
                run.status = Status.RUNNING if run.announced and group.name else None
                workflow = workflows.get(report.workflow_name)
                self._stored[key] = replace(
                    run, workflow_id=workflow.id if workflow else None, has_loads=group.name is not None
                )
        rows = _lock_runs(runs=as_json(list(self._stored.values())), now=now)
        for key, run_id, document, has_orphans in rows:
            if document:
                self[key], self._stored[key] = _decode_run(document), _decode_run(document)
            for run in (self[key], self._stored[key]):
                run.id, run.is_new, run.has_orphans = run_id, not document, has_orphans

    def key_of(self, pipeline_id: str) -> UUID:
        return name_key(self._environment_id, pipeline_id)

    def named(self, pipeline_id: str) -> Run:
        return self[self.key_of(pipeline_id)]

    def save(self, changes: Changes) -> None:
        """Write the runs that changed, and add them to `changes`. Call this after their loads are written."""
        changed = [run for key, run in self.items() if run != self._stored[key]]
        changes.run_keys.update(run.key for run in changed)
        changes.run_keys.update(
            key for key, run in self.items() if run.is_new and key not in changes.started_run_keys
        )
        changes.started_run_keys -= {key for key, run in self.items() if run.status == Status.RUNNING}
        if changed:
            _write_runs(runs=as_json([_row(run) for run in changed]), ids=as_array(run.id for run in changed))
        parents_of_orphans = {run.parent_key for run in self.values() if not run.workflow_id}

        def has_joined_late(run: Run) -> bool:
            """Whether its loads or descendants may have been stored without its workflow."""
            if run.is_new:
                return run.has_orphans or run.key in parents_of_orphans
            return not self._stored[run.key].workflow_id

        if joined := [run.key for run in self.values() if run.workflow_id and has_joined_late(run)]:
            changes.workflow_ids.update(filter(None, (self[key].workflow_id for key in joined)))
            hand_down_workflows(joined)


def hand_down_workflows(run_keys: Collection[UUID]) -> None:
    """Give the workflows of these runs to their loads and descendants that have none."""
    # A descendant may add loads while we wait for its row, and only a later statement sees them.
    while run_keys:
        run_keys = [key for (key,) in _hand_down_workflows(runs=as_array(run_keys))]


def _row(run: Run) -> dict[str, Any]:
    row = asdict(run)
    if verdict := run.evidence.verdict:
        return row | {
            "own_status": verdict.status,
            "finished_at": verdict.at,
            "failure_kind": verdict.kind,
            "error": verdict.error,
            "error_essence": stored_essence(verdict.error),
        }
    return row | {"own_status": Status.RUNNING if run.evidence.started_at else None}

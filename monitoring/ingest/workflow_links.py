"""Which workflow each run of a transaction belongs to, and the workflows' own reports."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from uuid import UUID

from loadmanagement.loads import state
from loadmanagement.loads.locked_loads import LockedLoads
from loadmanagement.loads.mending import Changes
from loadmanagement.loads.statuses import OPEN
from loadmanagement.models import LoadLog
from loadmanagement.workflows import recording
from loadmanagement.workflows.recording import KnownWorkflow
from monitoring.ingest.locked_runs import Run, Runs
from monitoring.ingest.reports import StatusReport
from yres.lib.db.statements import Statement, as_array
from yres.lib.input.names import name_key

_workflows_of_runs = Statement("monitoring.ingest", "workflows_of_runs")


def named_workflows(
    environment_id: int, reports: Iterable[StatusReport], now: datetime
) -> dict[str, KnownWorkflow]:
    """The workflows that the reports name, by each spelling. Those that are new are made."""
    first_seen: dict[str, datetime] = {}
    for report in reports:
        if name := report.workflow_name:
            first_seen.setdefault(name, report.at)
    by_key = recording.find_or_create(environment_id, first_seen, now)
    return {name: by_key[name_key(environment_id, name)] for name in first_seen}


class WorkflowLinks:
    def __init__(
        self, reports: Sequence[StatusReport], named: dict[str, KnownWorkflow], runs: Runs, now: datetime
    ) -> None:
        self._named, self._runs, self._now = named, runs, now
        # A report that names no workflow takes that of its run or its parent, so look those up.
        fallbacks: set[UUID | None] = set()
        for report in reports:
            if not report.workflow_name:
                run, parent = runs.named(report.pipeline_id), report.parent_pipeline_id
                fallbacks |= {run.key, run.parent_key or (runs.key_of(parent) if parent else None)}
        new = {key for key in fallbacks if key and key in runs and runs[key].is_new}
        known = fallbacks - new - {None}
        rows = _workflows_of_runs(known=as_array(known), new=as_array(new)) if fallbacks else []
        self._of_run = {row[0]: KnownWorkflow(*row[1:]) for row in rows}
        # These were made for the whole batch, but its reports must not see them before one has named them.
        self._not_yet_named = {workflow.id for workflow in named.values() if workflow.is_new}
        # While we waited for a run that is itself a workflow, that workflow may have ended.
        again = recording.find({workflow.key for workflow in named.values()} & runs.keys())
        self._known = {w.id: w for w in [*self._of_run.values(), *named.values(), *again.values()]}

        own = [report for report in reports if report.concerns_workflow]
        self._locked = recording.lock({self._named_by(report).id for report in own}) if own else {}
        self._ending = {self._named_by(report).id for report in own if report.classification.ends_workflow}
        self._heard: set[int] = set()

    def names(self) -> dict[int, str]:
        return {workflow.id: workflow.external_id for workflow in self._known.values()}

    def tables_to_free(self) -> set[int]:
        if not self._ending:
            return set()
        loads = LoadLog.objects.filter(workflow_id__in=self._ending, status__in=OPEN)
        return set(loads.values_list("table_id", flat=True))

    def note_named(self, report: StatusReport) -> None:
        if self._not_yet_named and report.workflow_name:
            self._not_yet_named.discard(self._named_by(report).id)

    def join(self, run: Run, report: StatusReport) -> int | None:
        """The report's workflow: the one it names, else that of its run, else that of its parent."""
        if report.workflow_name:
            workflow_id: int | None = self._named_by(report).id
            run.joined_by_plan = run.joined_by_plan and workflow_id != run.workflow_id
        else:
            workflow_id = run.workflow_id or self._workflow_of(run.key) or self._workflow_of(run.parent_key)
        self.adopt(run, workflow_id)
        return workflow_id

    def adopt(self, run: Run, workflow_id: int | None) -> None:
        if workflow_id:
            run.workflow_id = run.workflow_id or workflow_id
            self._heard.add(workflow_id)

    def ended_at(self, workflow_id: int | None) -> datetime | None:
        workflow = self._locked.get(workflow_id or 0) or self._known.get(workflow_id or 0)
        return workflow.finished_at if workflow else None

    def enter(self, report: StatusReport, locked: LockedLoads) -> None:
        """Take in a workflow's own report. Its end fails the loads that it still has open."""
        workflow = self._locked[self._named_by(report).id]
        recording.record(workflow, report.event(), ends=report.classification.ends_workflow, now=self._now)
        if report.classification.ends_workflow:
            for load in locked.loads_of_workflow(workflow.pk):
                locked.put(state.outlive_workflow(load, report.at))

    def save(self, changes: Changes) -> None:
        recording.save(self._locked.values())
        # A workflow's own run has its status.
        changes.run_keys.update(workflow.key for workflow in self._locked.values())
        # A workflow that a run joined by taking its plan was never read, so we do not know when it was heard.
        last_heard = {pk: self._known[pk].heard_at if pk in self._known else None for pk in self._heard}
        recording.hear_from(last_heard, self._now)

    def _named_by(self, report: StatusReport) -> KnownWorkflow:
        return self._named[report.workflow_name]

    def _workflow_of(self, run_key: UUID | None) -> int | None:
        if run_key is None:
            return None
        if (run := self._runs.get(run_key)) and run.workflow_id:
            return run.workflow_id
        workflow = self._of_run.get(run_key)
        return workflow.id if workflow and workflow.id not in self._not_yet_named else None

"""Records status reports in one transaction: which run, workflow and load each belongs to, and its step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from uuid import UUID

from django.db import transaction
from msgspec.structs import replace

from loadmanagement.loads import state
from loadmanagement.loads.evidence import Event, absorb
from loadmanagement.loads.judging import OVERRULED_NOTE, watermark_notes
from loadmanagement.loads.locked_loads import LockedLoads
from loadmanagement.loads.state import Load
from loadmanagement.loads.statuses import FailureKind, Status
from loadmanagement.tables.registry import Registry
from monitoring.ingest import naming
from monitoring.ingest.groups import ReportGroup, group_reports
from monitoring.ingest.locked_runs import Run, Runs
from monitoring.ingest.reports import Receipt, StatusReport
from monitoring.ingest.steps import Steps
from monitoring.ingest.workflow_links import WorkflowLinks, named_workflows
from monitoring.runs.statuses import store_statuses
from yres.lib.db.connections import renew_plans
from yres.lib.db.statements import Statement, as_array
from yres.lib.input.parameters import MAX_CLOCK_LEAD

_tables_of_runs = Statement("monitoring.ingest", "tables_of_runs")


class NotInOneGo(Exception):
    """One report of a batch changes rows that later ones would have to see. Nothing was stored."""


def record(environment_id: int, reports: Sequence[StatusReport], now: datetime) -> list[Receipt]:
    """Store the reports as if they came one by one. The receipts give the state after the last."""
    groups = group_reports(environment_id, reports)
    if (registry := naming.register_tables(environment_id, groups)) is None:
        raise NotInOneGo
    with transaction.atomic():
        renew_plans(len(reports))
        work = _Transaction(environment_id, groups, registry, now)
        for group in groups:
            work.enter(group)
        work.save()
    naming.merge_if_free([table.id for table in work.locked.tables.values() if table.merges_into])
    return [receipt for group in groups for receipt in work.receipts(group)]


class _Transaction:
    def __init__(
        self,
        environment_id: int,
        groups: list[ReportGroup],
        registry: Registry,
        now: datetime,
    ) -> None:
        self.environment_id = environment_id
        self.registry = registry
        firsts = [group.first for group in groups]
        workflows = named_workflows(environment_id, firsts, now)
        self.runs = Runs(environment_id, groups, workflows, now)
        self.links = WorkflowLinks(firsts, workflows, self.runs, now)
        self.matches = {name: registry.matches(name) for name in {g.name for g in groups} if name}
        # By a run's id, the id of its load of each table.
        self.loads_of_run: dict[int | None, dict[int, int]] = defaultdict(dict)
        of_runs = self._loads_to_read(groups)
        tables = {table_id for _, table_id in of_runs} | self.links.tables_to_free()
        self.locked = LockedLoads(tables, now, of_runs=of_runs, workflows=self.links.names())
        self.locked.require(tables)
        for table_id in self.locked.tables:
            for load in self.locked.loads(table_id):
                if load.run_key and (run := self.runs.get(load.run_key)):
                    self.loads_of_run[run.id][table_id] = load.id
        self.steps = Steps(environment_id)
        # Look for duplicates only now. With the loads locked, no single step can add one behind our back.
        resumed = ((run, g.event_keys) for g in groups if not (run := self.runs[g.run_key]).is_new)
        self.steps.look_for((run, key) for run, keys in resumed for key in keys if key is not None)
        pairs = {(group.run_key, group.name) for group in groups if group.name}
        self.loads_to_come = len(pairs) - sum(map(len, self.loads_of_run.values()))
        self.last_report = groups[-1].reports[-1]
        # By their parent's key and their own, the runs of this batch that have had no workflow.
        self.orphans: dict[UUID | None, dict[UUID, Run]] = defaultdict(dict)
        # By a load's table and id, the last report that gave it a result or a watermark.
        self.results: dict[tuple[int, int], StatusReport] = {}

    def _loads_to_read(self, groups: list[ReportGroup]) -> set[tuple[UUID, int]]:
        """The key of the run and the id of the table of each load that a report may be about."""
        pairs: set[tuple[UUID, int]] = set()
        for group in groups:
            if name := group.name:
                sharing_target = () if name.table else self.registry.with_target(name)
                pairs.update((group.run_key, table_id) for table_id in (*self.matches[name], *sharing_target))
        nameless = [
            g for g in groups if not g.name and g.first.concerns_loads and not self.runs[g.run_key].is_new
        ]
        if nameless:
            pairs.update(
                _tables_of_runs(
                    all_loads=as_array({g.run_key for g in nameless if any(r.whole_run for r in g.reports)}),
                    active_loads=as_array(
                        {g.run_key for g in nameless if any(r.concerns_active_loads for r in g.reports)}
                    ),
                    two_loads=as_array({g.run_key for g in nameless}),
                )
            )
        return pairs

    def enter(self, group: ReportGroup) -> None:
        run = self.runs[group.run_key]
        table_id = self._table(group, run)
        load = self._load_of(run, table_id) if table_id else None
        workflow_id = None
        self.links.note_named(group.first)
        for report, event_key in zip(group.reports, group.event_keys, strict=True):
            group.duplicates.append(is_duplicate := self.steps.has(run, event_key))
            if is_duplicate:
                continue
            had_workflow, had_loads = run.workflow_id is not None, run.has_loads
            run.describe(report)
            if not workflow_id and (workflow_id := self.links.join(run, report)):
                self.locked.hear_from(workflow_id)
            if table_id:
                load = self._enter_on_load(report, run, table_id, workflow_id)
            elif report.concerns_workflow:
                self.links.enter(report, self.locked)
            elif report.concerns_loads:
                self._enter_on_run(report, run, names_a_table=group.name is not None)
            self.steps.add(run, load, report, event_key)
            if not run.workflow_id:
                self.orphans[run.parent_key][run.key] = run
            elif not had_workflow:
                self._hand_down_workflow(run, report, has_stored_loads=had_loads and not run.is_new)
        group.load = load

    def _hand_down_workflow(self, run: Run, report: StatusReport, has_stored_loads: bool) -> None:
        """Give the workflow that a run has just joined to its loads and descendants, for later reports.

        `Runs.save` does so for those that are not locked, which is too late for a batch.
        """
        family, reaches_further = [run], has_stored_loads
        while family:
            member = family.pop()
            reaches_further = reaches_further or member.has_orphans or not (member is run or member.is_new)
            joined = {"workflow_id": run.workflow_id, "joined_by_plan": member.joined_by_plan}
            for load in self._loads_of(member):
                if not load.workflow_id:
                    self.locked.put(replace(load, **joined))
            for child in self.orphans.pop(member.key, {}).values():
                if not child.workflow_id:
                    child.workflow_id = run.workflow_id
                    family.append(child)
        if reaches_further and report is not self.last_report:
            raise NotInOneGo

    def _table(self, group: ReportGroup, run: Run) -> int | None:
        """The table of the one load that the reports are about, if there is one."""
        own, name = self.loads_of_run[run.id], group.name
        if name is None:
            return next(iter(own)) if len(own) == 1 and group.first.concerns_loads else None
        matches = self.matches[name]
        if name.table:
            return self._among_partners(matches[0], run)
        if len(matches) > 1:
            for report in group.reports:
                report.warn(
                    f"Target {name.target!r} fits several tables. Give Source_system, Schema and Table."
                )
        candidates = [table_id for table_id in self.registry.with_target(name) if table_id in own] or matches
        return self._among_partners(candidates[0], run) if len(candidates) == 1 else None

    def _among_partners(self, table_id: int, run: Run) -> int:
        """Of tables that wait to be merged, the one that has the run's load, or a plan that it may take."""
        partners, own = self.locked.partners(table_id), self.loads_of_run[run.id]
        if len(partners) == 1:
            return table_id
        holders = filter(None, map(self.locked.holder, partners))
        planned = [load.table_id for load in holders if load.status == Status.PLANNED]
        return next(iter([pk for pk in partners if pk in own] or planned), table_id)

    def _load_of(self, run: Run, table_id: int) -> Load | None:
        return self.locked.get(table_id, self.loads_of_run[run.id].get(table_id, 0))

    def _loads_of(self, run: Run) -> Iterator[Load]:
        return filter(None, (self._load_of(run, table_id) for table_id in self.loads_of_run[run.id]))

    def _enter_on_load(self, report: StatusReport, run: Run, table_id: int, workflow_id: int | None) -> Load:
        event = report.event()
        if report.whole_run:
            run.absorb(event)
        known = self._load_of(run, table_id)
        if report.takes_lock and (event.starts or not known) and not (known and known.holds_lock):
            # A holder that has gone silent must not keep this run out, nor draw it into its workflow.
            self.locked.time_out(table_id)
            known = self._load_of(run, table_id)
        load = known or self._begin_load(report, run, table_id, workflow_id)
        run.has_loads = True
        if workflow_id and not load.workflow_id:
            load = replace(load, workflow_id=workflow_id)
        elif load.joined_by_plan and report.workflow_name and workflow_id == load.workflow_id:
            load = replace(load, joined_by_plan=False)
        is_first_start = event.starts and not (known and known.evidence.started_at)
        load = self.locked.with_event(load, event)
        if event.outcome or event.latest_record:
            self.results[table_id, load.id] = report
        if known and not event.starts:
            return self.locked.put(load)

        is_recent = report.at >= self.locked.now - state.LIVE_WINDOW
        may_be_live = is_first_start and report.in_own_call and is_recent
        load = self._take_table(load, report, is_first_start=is_first_start, is_live=may_be_live)
        # A run that is waiting for this answer loads from today's watermark, whatever its clock says.
        is_live = may_be_live and load.holds_lock
        if not (known or load.planned_at or is_live) and (overruled := self.locked.overruling(load)):
            report.warn(OVERRULED_NOTE)
            load = replace(load, overruled=overruled)
        load = self.locked.put(load)
        is_answered = report.in_own_call and not load.result
        return self.locked.hand_watermark(load, is_answered=is_answered) if is_first_start else load

    def _take_table(self, load: Load, report: StatusReport, is_first_start: bool, is_live: bool) -> Load:
        """A load that is new or has just started, after it is given its table or is not."""
        ended_at = None if load.joined_by_plan else self.links.ended_at(load.workflow_id)
        if ended_at and load.happened_at <= ended_at:
            return state.outlive_workflow(load, ended_at)
        if self.locked.is_stale_start(load):
            reason = "Its start arrived over 24 hours late, after a later load, and no result has followed."
            load = state.presume_failed(load, FailureKind.UNFINISHED, load.happened_at, reason)
        elif report.is_delayed and (holder := self.locked.holder(load.table_id)):
            # Its run cannot be told to stop. If it began before the holder, it may have ended by then too.
            return load if load.happened_at < holder.happened_at else state.pass_by(load, holder)
        elif report.takes_lock and is_first_start and (rival := self.locked.rival(load)):
            return state.give_way(load, rival)
        elif report.takes_lock and load.evidence.started_at:
            load = self.locked.with_lock(load, is_live=is_live)
        return state.pass_by(load, self.locked.holder(load.table_id))

    def _begin_load(self, report: StatusReport, run: Run, table_id: int, workflow_id: int | None) -> Load:
        """The run's load of a table: the workflow's planned one, or else a new one."""
        is_first = not (run.has_loads or self.loads_of_run[run.id])
        evidence = run.evidence if is_first else run.shared_evidence
        load = self._planned_load(table_id, workflow_id, report)
        if load:
            evidence = absorb(evidence, Event(report.at, details=load.evidence.details))
            run.joined_by_plan = run.joined_by_plan or not (workflow_id or run.workflow_id)
            self.links.adopt(run, load.workflow_id)
            if load.run_key and (mentioner := self.runs.get(load.run_key)):
                del self.loads_of_run[mentioner.id][table_id]
        else:
            load_id = self.locked.next_id(expected=self.loads_to_come)
            load = Load(
                id=load_id, environment_id=self.environment_id, table_id=table_id, heard_at=self.locked.now
            )
        self.loads_to_come -= 1
        self.loads_of_run[run.id][table_id] = load.id
        if is_first:
            self.steps.hand_over(run, load)
        if run.joined_by_plan:
            load = replace(load, joined_by_plan=True)
        return state.begin(load, run.key, run.pipeline_id, evidence)

    def _planned_load(self, table_id: int, workflow_id: int | None, report: StatusReport) -> Load | None:
        def is_waiting(load: Load) -> bool:
            # A parent may name the table in a step without starting. The run that does start gets the plan.
            yields = report.classification.starts and load.status == Status.PLANNED
            return yields or not (load.run_key or load.skipped_at)

        if workflow_id:
            plan = self.locked.plan(workflow_id, table_id)
        else:
            plan = self.locked.holder(table_id) if report.takes_lock and not report.own_plans_only else None
            if plan and report.is_delayed and plan.happened_at > report.at + MAX_CLOCK_LEAD:
                # The plan was made while this report waited, and is for a later run.
                return None
        return plan if plan and is_waiting(plan) else None

    def _enter_on_run(self, report: StatusReport, run: Run, names_a_table: bool) -> None:
        """A report for a run that has no load yet, or several."""
        event = report.event()
        # A report that named a target which several tables share is about one load, but we cannot tell which.
        has_loads = bool(self.loads_of_run[run.id]) and not names_a_table
        if report.whole_run or report.has_failed or not (has_loads or names_a_table):
            run.absorb(event)
        if not has_loads:
            return
        if report.whole_run:
            for load in self._loads_of(run):
                self.locked.apply(load, event)
                if event.outcome or event.latest_record:
                    self.results[load.table_id, load.id] = report
            return
        if report.concerns_active_loads:
            failure = event.outcome if report.has_failed else None
            shared = Event(
                event.at,
                outcome=failure,
                log=event.log,
                ends_run=event.ends_run,
                failed_step=event.failed_step,
            )
            for load in self._loads_of(run):
                if load.is_open or load.holds_lock:
                    self.locked.apply(load, shared)
        if not (report.has_failed or report.ends_run):
            report.warn("The run has several loads and the report names no table, so it moved none of them.")

    def save(self) -> None:
        changes = self.locked.write()
        self.runs.save(changes)
        self.steps.save()
        self.links.save(changes)
        store_statuses(changes, locked_runs=self.runs)
        self._warn_of_watermarks()

    def _warn_of_watermarks(self) -> None:
        for (table_id, load_id), report in self.results.items():
            if load := self.locked.get(table_id, load_id):
                for note in watermark_notes(load):
                    report.warn(note)

    def receipts(self, group: ReportGroup) -> list[Receipt]:
        receipt = Receipt()
        if load := group.load and self.locked.get(group.load.table_id, group.load.id):
            receipt = Receipt(
                load_id=load.id,
                load_status=load.status,
                latest_record=self.locked.tables[load.table_id].latest_record,
                proceed=load.holds_lock,
                held_by=self.locked.held_against(load.table_id, load.id),
            )
        return [
            replace(receipt, duplicate=is_duplicate, warnings=report.warnings)
            for report, is_duplicate in zip(group.reports, group.duplicates, strict=True)
        ]

"""Stores a batch of old runs in one transaction, so that each is imported whole or not at all."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone
from msgspec.structs import replace

from loadmanagement.loads import state
from loadmanagement.loads.evidence import Event
from loadmanagement.loads.locked_loads import LockedLoads
from loadmanagement.loads.state import Load
from loadmanagement.loads.statuses import FailureKind, Overruled, Status
from loadmanagement.models import LoadLog, Workflow
from loadmanagement.tables.registry import Registry
from loadmanagement.workflows import recording
from loadmanagement.workflows.recording import KnownWorkflow
from monitoring.ingest.groups import group_reports
from monitoring.ingest.locked_runs import Run, Runs
from monitoring.ingest.reports import StatusReport
from monitoring.ingest.steps import Steps
from monitoring.models import ImportedLoad, LS_Pipeline
from monitoring.runs.statuses import store_statuses
from monitoring.warehouse.old_logs.earlier import new_runs, note_imported
from monitoring.warehouse.old_logs.runs import OldLoad, OldRun
from yres.lib.errors import InvalidInput
from yres.lib.input.names import name_key

# Among the details of an imported run or workflow, by which alerts know to leave it alone.
IMPORTED = {"imported": "true"}
NO_RESULT = "The imported logs have no result for it."
_STEPS_IN_MEMORY = 5000
# A stored load that ended this long after a batch's last is not looked at. It could only have overlapped.
_LONGEST_LOAD = timedelta(days=1)


def store(warehouse: str, environment_id: int, runs: Sequence[OldRun], reserved: list[range]) -> Counter[str]:
    """Says how many runs, loads and steps were new."""
    loads = [load for run in runs for load in run.loads]
    registry = Registry(environment_id, dict.fromkeys(load.name for load in loads))
    registry.register_new(
        inactive={load.name for load in loads if load.start and load.start.classification.other_load}
    )
    with transaction.atomic():
        with connection.cursor() as cursor:
            # Two imports take turns, so that the second sees what the first has stored.
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [__name__])
        if not (runs := new_runs(warehouse, environment_id, runs)):
            return Counter()
        return _Batch(warehouse, environment_id, runs, registry).store(reserved)


class _Batch:
    def __init__(
        self, warehouse: str, environment_id: int, runs: Sequence[OldRun], registry: Registry
    ) -> None:
        self.warehouse, self.environment_id, self.registry = warehouse, environment_id, registry
        self.now = timezone.now()
        self.old_runs, self.old_loads = runs, [load for run in runs for load in run.loads]
        self.workflows = self._find_workflows()
        firsts = group_reports(environment_id, [run.first for run in runs if run.first])
        self.runs = Runs(environment_id, firsts, self.workflows, self.now)
        self.own_workflows = recording.lock({self.workflows[r.workflow].id for r in runs if r.is_workflow})

    def store(self, reserved: list[range]) -> Counter[str]:
        self._give_ids(reserved)
        self._match_stored_loads()
        step_count = self._store_steps()
        # Only now are the tables locked, so that the reports of tonight's loads hardly wait for us.
        locked = self._put_loads()
        changes = locked.write()
        self.runs.save(changes)
        changes.run_keys |= self._fail_what_has_no_end()
        recording.save(self.own_workflows.values())
        changes.workflow_ids.update(self.own_workflows)
        store_statuses(changes, locked_runs=self.runs)
        note_imported(self.warehouse, self.environment_id, self.old_runs)
        return _count(self.old_runs, step_count)

    def _find_workflows(self) -> dict[str, KnownWorkflow]:
        named = [(run.workflow, run.first.at) for run in self.old_runs if run.first]
        named += [(load.workflow or "", load.began_at) for load in self.old_loads]
        first_seen = {name: at for name, at in sorted(named, key=lambda pair: pair[1], reverse=True) if name}
        # Heard from back then, one that never reported its end is closed at once, and not in 12 hours.
        heard_at = max(run.staged.last_at for run in self.old_runs)
        found = recording.find_or_create(self.environment_id, first_seen, heard_at)
        return {name: found[name_key(self.environment_id, name)] for name in first_seen}

    def _give_ids(self, reserved: list[range]) -> None:
        unnumbered = []
        for old in self.old_loads:
            if old.row and any(old.row.old_id in ids for ids in reserved):
                old.id = old.row.old_id
            else:
                unnumbered.append(old)
        new_ids = LockedLoads((), self.now)
        for old in unnumbered:
            old.id = new_ids.next_id(expected=len(unnumbered))

    def _match_stored_loads(self) -> None:
        for old in self.old_runs:
            if old.stored_steps is not None and old.pipeline_id and (old.loads or old.stored_loads):
                stored = LoadLog.objects.filter(run_key=name_key(self.environment_id, old.pipeline_id))
                by_table = dict(stored.values_list("table_id", "pk"))
                # A run has one load of a table. An earlier import may have one that the old logs have lost.
                for load in old.loads:
                    if self._table_of(load) in by_table:
                        load.pipeline_id = None
                for load in old.stored_loads:
                    load.id = by_table.get(self._table_of(load), 0)
                # Retention may have purged it.
                old.stored_loads = [load for load in old.stored_loads if load.id]

    def _store_steps(self) -> int:
        steps, count = Steps(self.environment_id), 0
        for old in self.old_runs:
            if old.first is None:
                continue
            run = self.runs.named(old.first.pipeline_id)
            run.workflow_id = self.workflows[old.workflow].id if old.workflow else None
            run.has_loads |= any(load.pipeline_id for load in old.loads)
            workflow = self._own_workflow(old)
            for start in old.starts:
                self._enter(run, workflow, start)
            for step, load in old.steps():
                if load:
                    load.hear(step)
                else:
                    self._enter(run, workflow, step)
                steps.add(run, load, step, None)
                if (count := count + 1) % _STEPS_IN_MEMORY == 0:
                    steps.save()
                    steps = Steps(self.environment_id)
        steps.save()
        return count

    def _enter(self, run: Run, workflow: Workflow | None, report: StatusReport) -> None:
        """Take in a report that is about the run or its workflow, and no load."""
        run.describe(report)
        if workflow and report.concerns_workflow:
            ends = report.classification.ends_workflow
            recording.record(workflow, _marked(report.event()), ends=ends, now=self.now)
        elif report.concerns_loads and (report.has_failed or not run.has_loads):
            run.absorb(_marked(report.event()))

    def _fail_what_has_no_end(self) -> set[UUID]:
        """Fail the workflows, and the runs with no table, that would pass for running. Gives the runs' keys.

        As at a timeout, the failure stays out of their evidence, so an end that comes later replaces it.
        """
        unfinished = []
        for old in self.old_runs:
            if old.first is None:
                continue
            run, last_at = self.runs.named(old.first.pipeline_id), old.staged.last_at
            if (workflow := self._own_workflow(old)) and not workflow.finished_at:
                workflow.finished_at = last_at
                if not workflow.failure_kind:
                    workflow.failure_kind, workflow.error = FailureKind.UNFINISHED, NO_RESULT
            elif run.evidence.started_at and not (run.evidence.verdict or run.has_loads):
                unfinished.append(LS_Pipeline(pk=run.id, key=run.key, finished_at=last_at))
        LS_Pipeline.objects.bulk_update(unfinished, ["finished_at"], batch_size=500)
        LS_Pipeline.objects.filter(pk__in=[run.pk for run in unfinished]).update(
            own_status=Status.FAILED, failure_kind=FailureKind.UNFINISHED, error=NO_RESULT
        )
        return {run.key for run in unfinished}

    def _own_workflow(self, old: OldRun) -> Workflow | None:
        return self.own_workflows[self.workflows[old.workflow].id] if old.is_workflow else None

    def _put_loads(self) -> LockedLoads:
        tables = [self._table_of(old) for old in self.old_loads]
        loads = list(map(self._load, self.old_loads, tables))
        stored = [(old, self._table_of(old)) for run in self.old_runs for old in run.stored_loads]
        tables += [table_id for _, table_id in stored]
        of_runs = [(name_key(self.environment_id, old.pipeline_id or ""), pk) for old, pk in stored]
        times = [load.last_report_at for load in loads]
        times += [run.staged.last_at for run in self.old_runs if run.stored_loads]
        # Judging all later loads again would make every batch cost as much as the tables' whole history.
        until = max(times, default=self.now) + _LONGEST_LOAD
        locked = LockedLoads(set(tables), self.now, of_runs=of_runs, judge_until=until)
        locked.require(tables)
        settled = self._settled_tables(locked, until)
        for load in chain(self._with_news(locked, stored), loads):
            table_id = load.table_id
            is_superseded = table_id in settled and load.evidence.latest_records
            overruled = load.overruled or locked.overruling(load)
            if overruled := overruled or (Overruled.SUPERSEDED if is_superseded else None):
                load = replace(load, overruled=overruled)
            elif locked.tables[table_id].watermark_may_be_future:
                load = replace(load, may_be_future=True)
            locked.put(load)
        return locked

    def _with_news(self, locked: LockedLoads, stored: list[tuple[OldLoad, int]]) -> Iterator[Load]:
        """The loads of an earlier import that have changed since. Each is read after the last was put."""
        for old, table_id in stored:
            load = locked.get(table_id, old.id)
            if load and (evidence := old.added_to(load.evidence)) != load.evidence:
                last_sent_at = max(filter(None, (load.last_sent_at, old.last_step_at)), default=None)
                yield replace(load, evidence=evidence, last_sent_at=last_sent_at, heard_at=self.now)

    def _settled_tables(self, locked: LockedLoads, until: datetime) -> set[int]:
        """Those whose watermark stays, since it is Yres's own or comes from later in the history."""
        setters = [table.watermark_load_id for table in locked.tables.values() if table.watermark_load_id]
        imported = ImportedLoad.objects.filter(pk__in=setters).values_list("pk", flat=True)
        later = LoadLog.objects.filter(pk__in=setters, last_report_at__gt=until).values_list("pk", flat=True)
        movable = set(imported) - set(later)
        return {
            table.id
            for table in locked.tables.values()
            if table.latest_record is not None and table.watermark_load_id not in movable
        }

    def _table_of(self, old: OldLoad) -> int:
        if len(table_ids := self.registry.matches(old.name)) != 1:
            raise InvalidInput(f"Several tables have the target {old.name.target!r}.")
        return table_ids[0]

    def _load(self, old: OldLoad, table_id: int) -> Load:
        """It has ended, and never had its table's lock."""
        load = Load(
            id=old.id,
            environment_id=self.environment_id,
            table_id=table_id,
            workflow_id=self.workflows[old.workflow].id if old.workflow else None,
            run_key=name_key(self.environment_id, old.pipeline_id) if old.pipeline_id else None,
            pipeline_id=old.pipeline_id,
            evidence=old.all_evidence(),
            last_sent_at=old.last_step_at,
            heard_at=self.now,
        )
        if row := old.row:
            load = replace(
                load,
                planned_at=row.planned_at if old.is_plan else None,
                planned_by=None if row.pipeline == old.pipeline_id else row.pipeline,
                trigger_name=row.trigger_name,
                source_type=row.source_type,
                script=row.script,
                skipped_at=old.began_at if row.is_skipped else None,
            )
        if not load.is_open:
            return load
        kind = FailureKind.UNFINISHED if load.started_at else FailureKind.NOT_STARTED
        at = max(old.began_at, old.last_step_at or old.began_at)
        return replace(load, presumption=state.Presumption(kind, at, NO_RESULT))


def _marked(event: Event) -> Event:
    return replace(event, details=event.details | IMPORTED)


def count_only(warehouse: str, environment_id: int, runs: Sequence[OldRun]) -> Counter[str]:
    """What `store` would say."""
    new = new_runs(warehouse, environment_id, runs)
    steps: Iterator[int] = (1 for run in new if run.first for _ in run.steps())
    return _count(new, sum(steps))


def _count(runs: Sequence[OldRun], steps: int) -> Counter[str]:
    new = [run for run in runs if run.first and run.stored_steps is None]
    return Counter(runs=len(new), loads=sum(len(run.loads) for run in runs), steps=steps)

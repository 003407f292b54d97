"""Keeps what was imported from alerting anybody. It still shows in the console."""

from loadmanagement.models import Workflow
from monitoring.alerts.incidents.problems import Problem, Snapshot
from monitoring.alerts.kinds import IncidentKind
from monitoring.models import ImportedLoad, ImportedRun, LS_Pipeline
from monitoring.warehouse.old_logs.storing import IMPORTED


def quieten_imported(snapshot: Snapshot, problems: list[Problem]) -> list[Problem]:
    # The mark is in a run's evidence, which is as long as its errors, so look only if there can be one.
    if not ImportedRun.objects.exists():
        return problems
    news = [problem for problem in problems if problem.is_news]
    load_of = {problem.key: _load_behind(problem, snapshot) for problem in news}
    loads = ImportedLoad.objects.filter(pk__in=set(filter(None, load_of.values())))
    imported: set[object] = set(loads.values_list("pk", flat=True))
    of_runs = {"key__in": [problem.run_key for problem in news if problem.run_key]}
    for model in (LS_Pipeline, Workflow):
        marked = model.objects.filter(**of_runs, evidence__contains={"details": IMPORTED})
        imported.update(marked.values_list("key", flat=True))
    quiet = {problem.key for problem in news if (load_of[problem.key] or problem.run_key) in imported}
    return [problem._replace(is_news=False) if problem.key in quiet else problem for problem in problems]


def _load_behind(problem: Problem, snapshot: Snapshot) -> int | None:
    """A table can have been late before Yres knew of it only by the last load of its history."""
    table, last = snapshot.tables.get(problem.table_id or 0), snapshot.good_loads.get(problem.table_id or 0)
    if problem.kind == IncidentKind.LATE and table and last and problem.since < table.registered_at:
        return last.id
    return problem.load_id

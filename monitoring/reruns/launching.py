"""Asks for a rerun, launches it in the worker, and links it to the workflow that follows.

None of this takes a table's lock. The new run does that itself, as any run does.
"""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from config_log.events.recording import record_event
from loadmanagement.loads.mending import unmended_in
from loadmanagement.loads.overrides import required_reason
from loadmanagement.models import UsedTable, Workflow
from monitoring.jobs.models import Job
from monitoring.jobs.queue import enqueue
from monitoring.reruns.launchers import Launched, NotLaunched, Unanswered, launcher_for, launchers
from monitoring.reruns.launchers.airflow import RUN_PREFIX, dag_run_id
from monitoring.reruns.models import PATIENCE, UNDER_WAY, Rerun
from yres.lib.errors import Conflict
from yres.lib.input.names import name_key
from yres.lib.input.text import clean, clean_log

State = Rerun.State


class UnderWay(Conflict):
    def __init__(self, rerun: Rerun) -> None:
        super().__init__(f"{rerun} of this workflow is under way, asked for by {rerun.requested_by}.")
        self.rerun = rerun


def reruns() -> QuerySet[Rerun]:
    """The newest first, each with `under_way`."""
    return Rerun.objects.annotate(under_way=UNDER_WAY).order_by("-pk")


def rerun_under_way(workflow: Workflow) -> Rerun | None:
    return Rerun.objects.filter(UNDER_WAY, workflow_key=workflow.key).last()


def why_nothing_to_run(workflow: Workflow) -> str:
    if workflow.failure_kind:
        return (
            "This workflow failed by itself, and has no table or run left to mend, "
            "so RetryOf would plan nothing. To repeat it, start it as usual from its orchestrator."
        )
    return "Nothing that failed in this workflow is left to mend."


@transaction.atomic
def request_rerun(workflow: Workflow, *, reason: str, actor: str) -> Rerun:
    reason = required_reason(reason)
    # Two requests at once take turns here. A lock on the workflow's row would hold up its reports.
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"rerun {workflow.key}"])
    if earlier := rerun_under_way(workflow):
        raise UnderWay(earlier)
    unmended = unmended_in(workflow.pk)
    if not any(unmended):
        raise Conflict(why_nothing_to_run(workflow))
    if (launcher := launcher_for(workflow)) is None:
        raise Conflict("No launcher is set for this workflow. YRES_LAUNCHER_<NAME> sets one.")
    tables = UsedTable.objects.filter(pk__in=unmended.load_ids).only("source", "schema", "table")
    rerun = Rerun.objects.create(
        environment_id=workflow.environment_id,
        workflow_key=workflow.key,
        retry_of=workflow.external_id,
        pipeline=workflow.name,
        table_ids=sorted(unmended.load_ids),
        tables=sorted(map(str, tables)),
        runs=unmended.run_names,
        launcher=launcher.name,
        reason=reason,
        requested_by=clean(actor),
    )
    enqueue(Job.Kind.LAUNCH, rerun.pk, rerun.environment_id, rerun.requested_by)
    record_event(
        workflow.environment_id,
        "RUN_AGAIN",
        object_type="WORKFLOW",
        object_name=workflow.external_id,
        detail=f"{rerun}, by {launcher.title}. Reason: {reason}\n" + "\n".join(rerun.tables + rerun.runs),
        actor=actor,
    )
    return rerun


def launch(job: Job) -> None:
    rerun = Rerun.objects.get(pk=job.key)
    # The new run may link itself before the launcher answers, so only the fields that change are written.
    row = Rerun.objects.filter(pk=rerun.pk)
    try:
        launched = _call_launcher(rerun)
    except (NotLaunched, Unanswered) as error:
        state = State.FAILED if isinstance(error, NotLaunched) else State.UNANSWERED
        row.update(state=state, error=clean_log(str(error)))
        return
    row.update(state=State.LAUNCHED, run_id=launched.run_id)
    if launched.workflow_id:
        _link(row, launched.workflow_id, rerun.environment_id)


def _call_launcher(rerun: Rerun) -> Launched:
    now = timezone.now()
    # By now it no longer counts as under way, and someone may have asked again.
    if now - rerun.requested_at >= PATIENCE:
        raise NotLaunched("No worker took it up within 30 minutes.")
    if (launcher := launchers().get(rerun.launcher)) is None:
        raise NotLaunched(f"The worker has no YRES_LAUNCHER_{rerun.launcher.upper()} in its environment.")
    try:
        module = import_module(f"monitoring.reruns.launchers.{launcher.kind}")
    except ModuleNotFoundError:
        raise NotLaunched(f"This launcher needs the extra: pip install 'yres[{launcher.kind}]'.") from None
    Rerun.objects.filter(pk=rerun.pk).update(state=State.LAUNCHING, launched_at=now)
    return module.launch(launcher, rerun)


def after_failure(job: Job) -> None:
    row = Rerun.objects.filter(pk=job.key)
    row.filter(state=State.WAITING).update(state=State.FAILED, error=job.error)
    row.filter(state=State.LAUNCHING).update(state=State.UNANSWERED, error=job.error)


def link_plan(workflow: Workflow, retry_of: str, **signal: Any) -> None:
    """A workflow that plans with `RetryOf` is the one that the latest launch for that id has started."""
    of_workflow = Rerun.objects.filter(workflow_key=name_key(workflow.environment_id, retry_of))
    launched = Rerun.objects.filter(pk__in=of_workflow.order_by("-pk").values("pk")[:1])
    _link(
        launched.exclude(state__in=[State.WAITING, State.FAILED]),
        workflow.external_id,
        workflow.environment_id,
    )


def link_dag_runs(environment_id: int, dag_runs: Iterable[tuple[str, str]]) -> None:
    """Takes pairs of Airflow's id of a DAG run and the id under which OpenLineage reports it."""
    for run_id, workflow_id in dag_runs:
        number = run_id.removeprefix(RUN_PREFIX).partition("__")[0]
        if run_id.startswith(RUN_PREFIX) and number.isdecimal() and len(number) < 19:
            row = Rerun.objects.filter(pk=int(number), environment_id=environment_id)
            if any(dag_run_id(rerun) == run_id for rerun in row):
                _link(row, workflow_id, environment_id)


def _link(rows: QuerySet[Rerun], workflow_id: str, environment_id: int) -> None:
    key = name_key(environment_id, workflow_id)
    rows.filter(new_workflow_key=None).exclude(workflow_key=key).update(new_workflow_key=key)

"""The page that asks for a rerun, and the one that follows it to the end of its incidents."""

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from config_log.actors import current_actor
from config_log.admin.pages import render_page, require
from loadmanagement.loads.mending import Unmended, unmended_in
from loadmanagement.models import LoadLog, Workflow
from monitoring.alerts.models import Incident, Symptom
from monitoring.models import AdfLoadMonitor, LS_Pipeline
from monitoring.reruns import launching
from monitoring.reruns.launchers import launcher_for
from yres.lib.causes import without_long_errors
from yres.lib.errors import Refusal

_TABLES_SHOWN = 100


def run_again(request: HttpRequest, workflow_id: int) -> HttpResponse:
    require(request, "loadmanagement.view_workflow")
    workflow = get_object_or_404(Workflow, pk=workflow_id)
    problem = None
    if request.method == "POST":
        require(request, "monitoring.run_again")
        try:
            rerun = launching.request_rerun(
                workflow, reason=request.POST.get("reason", ""), actor=current_actor()
            )
        except launching.UnderWay as refusal:
            # A second click leads to the same page as the first.
            return redirect("admin:rerun", refusal.rerun.pk)
        except Refusal as refusal:
            problem = str(refusal)
        else:
            return redirect("admin:rerun", rerun.pk)
    unmended = unmended_in(workflow.pk)
    return render_page(
        request,
        "reruns/run_again.html",
        f"Run {workflow.name or workflow.external_id} again",
        workflow=workflow,
        problem=problem,
        nothing=None if any(unmended) else launching.why_nothing_to_run(workflow),
        loads=_failed_loads(unmended),
        count=len(unmended.load_ids),
        runs=unmended.run_names,
        launcher=launcher_for(workflow),
        orchestrator=orchestrator_of(workflow),
        latest=launching.reruns().filter(workflow_key=workflow.key).first(),
    )


def rerun_page(request: HttpRequest, rerun_id: int) -> HttpResponse:
    require(request, "loadmanagement.view_workflow")
    rerun = get_object_or_404(launching.reruns(), pk=rerun_id)
    workflow = Workflow.objects.filter(key=rerun.workflow_key).first()
    # Without the workflow, which retention has removed, nothing can be said of its failures.
    left = unmended_in(workflow.pk) if workflow else None
    run_keys = LS_Pipeline.objects.filter(workflow=workflow).values("key") if workflow else []
    symptoms = Symptom.objects.filter(
        Q(table_id__in=rerun.table_ids) | Q(run_key__in=run_keys),
        Q(cleared_at=None) | Q(cleared_at__gt=rerun.requested_at),
        since__lte=rerun.requested_at,
    )
    incidents = Incident.objects.filter(pk__in=symptoms.values("incident")).order_by("pk")
    return render_page(
        request,
        "reruns/rerun.html",
        str(rerun),
        rerun=rerun,
        workflow=workflow,
        left=left and len(left.load_ids) + len(left.run_names),
        loads=_failed_loads(left) if left and rerun.new_workflow else [],
        names=(rerun.tables + rerun.runs)[:_TABLES_SHOWN],
        count=len(rerun.tables + rerun.runs),
        incidents=incidents,
    )


def _failed_loads(unmended: Unmended) -> QuerySet[LoadLog]:
    loads = LoadLog.objects.filter(pk__in=unmended.load_ids.values()).select_related("table")
    return without_long_errors(loads).order_by("table__source", "table__schema", "table__table")[
        :_TABLES_SHOWN
    ]


def orchestrator_of(workflow: Workflow) -> str:
    """Judged by its runs: `airflow`, `ssis`, `adf` (also Synapse and Fabric), or `other`."""
    runs = LS_Pipeline.objects.filter(Q(workflow=workflow) | Q(key=workflow.key))
    if runs.filter(run_url__contains="/dags/").exists():
        return "airflow"
    is_mirrored = AdfLoadMonitor.objects.filter(run_key=workflow.key).exists()
    # Pipelines in Azure send no link of their own: their environment's orchestrator gives it.
    if is_mirrored or (workflow.environment.orchestrator and not runs.exclude(run_url=None).exists()):
        return "adf"
    return "ssis" if runs.filter(process="SSIS").exists() else "other"

"""Run again, on the pages of a workflow, a load and an incident: `{% load reruns %}`."""

from typing import Any

from django import template
from django.db.models import Q
from django.template import Context

from config_log.admin import formats
from loadmanagement.loads.mending import unmended_in
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog, Workflow
from monitoring.alerts.models import Incident
from monitoring.models import LS_Pipeline
from monitoring.reruns.launchers import launcher_for
from monitoring.reruns.launching import rerun_under_way, reruns
from monitoring.reruns.models import Rerun

register = template.Library()

_SHOWN = 10
_BADGES = {
    "waiting": ("waiting for the worker", "wait"),
    "launching": ("launching", "busy"),
    "launched": ("launched", "busy"),
    "failed": ("launch failed", "bad"),
    "unanswered": ("no answer", "warn"),
}


@register.filter
def rerun_badge(rerun: Any) -> str:
    """For one of `reruns()`. Once its workflow has appeared, that says how it is going."""
    if rerun.new_workflow:
        # A run succeeds also when it has skipped the tables, or has not planned them.
        failed = Workflow.objects.filter(key=rerun.workflow_key).first()
        if rerun.new_workflow.status == Status.SUCCEEDED and failed and any(unmended_in(failed.pk)):
            return formats.badge("failures remain", "bad")
        return formats.badge(rerun.new_workflow.status)
    if rerun.state == Rerun.State.LAUNCHED and not rerun.under_way:
        return formats.badge("no run appeared", "warn")
    return formats.badge(*_BADGES[rerun.state])


@register.inclusion_tag("reruns/button.html", takes_context=True)
def run_again_button(context: Context, workflow: Workflow) -> dict[str, Any]:
    return {
        "workflow": workflow,
        "under_way": rerun_under_way(workflow),
        "can_launch": "monitoring.run_again" in context["perms"] and launcher_for(workflow),
    }


@register.inclusion_tag("reruns/load.html", takes_context=True)
def run_load_again(context: Context, load: LoadLog) -> dict[str, Any]:
    has_failed = load.status == Status.FAILED
    workflow = (
        Workflow.objects.filter(pk=load.workflow_id).first() if has_failed and load.workflow_id else None
    )
    is_left = workflow and load.table_id in unmended_in(workflow.pk).load_ids
    return {"workflow": is_left and workflow, "perms": context["perms"]}


@register.inclusion_tag("reruns/workflow.html")
def workflow_reruns(workflow: Workflow) -> dict[str, Any]:
    found = reruns().filter(Q(workflow_key=workflow.key) | Q(new_workflow_key=workflow.key))
    return {"reruns": found[:_SHOWN], "count": found.count()}


@register.inclusion_tag("reruns/incident.html", takes_context=True)
def incident_reruns(context: Context, incident: Incident) -> dict[str, Any]:
    """The workflows in which its failures happened, and the reruns that were asked for while it lasted."""
    symptoms = incident.symptoms.filter(is_effect=False)
    present = symptoms.filter(cleared_at=None)
    loads = LoadLog.objects.filter(pk__in=present.values("load"), status=Status.FAILED)
    runs = LS_Pipeline.objects.filter(key__in=present.values("run_key"))
    ids = {*loads.values_list("workflow", flat=True), *runs.values_list("workflow", flat=True)} - {None}
    workflows = Workflow.objects.filter(pk__in=ids).order_by("-started_at")[:_SHOWN]
    left = [(workflow, unmended_in(workflow.pk)) for workflow in workflows]

    table_ids = list(symptoms.exclude(table=None).values_list("table", flat=True))
    of_runs = LS_Pipeline.objects.filter(key__in=symptoms.values("run_key")).values("workflow__key")
    found = reruns().filter(
        Q(table_ids__overlap=table_ids) | Q(workflow_key__in=of_runs), requested_at__gte=incident.since
    )
    if incident.resolved_at:
        found = found.filter(requested_at__lte=incident.resolved_at)
    to_run = [(workflow, unmended) for workflow, unmended in left if any(unmended)]
    return {
        "workflows": to_run,
        "has_lone_pipelines": not to_run and present.filter(run_key__isnull=False).exists(),
        "more_workflows": max(len(ids) - _SHOWN, 0),
        "has_lone_loads": loads.filter(workflow=None).exists(),
        "reruns": found[:_SHOWN],
        "count": found.count(),
        "perms": context["perms"],
    }

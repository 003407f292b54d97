"""What other pages show of incidents, deadlines and findings: `{% load alerts %}`."""

from typing import Any

from django import template
from django.utils import timezone

from config_log.admin.viewer import environment_of
from loadmanagement.models import LoadLog
from monitoring.alerts.models import Incident
from monitoring.alerts.notifications import messages
from monitoring.alerts.notifications.outbox import waiting
from monitoring.alerts.progress import has_stopped, last_sweep

ROWS_SHOWN = 4

register = template.Library()
register.filter(messages.heading)


@register.inclusion_tag("alerts/banners.html", takes_context=True)
def alert_banners(context: template.Context) -> dict[str, Any]:
    last, viewer = last_sweep(), context["viewer"]
    notices = waiting().filter(environment__in=viewer.open_environments)
    failing = notices.exclude(error=None).values_list("channel", flat=True).order_by("channel").distinct()
    return {"last_sweep": last, "stopped": has_stopped(last, timezone.now()), "failing": list(failing)}


@register.inclusion_tag("alerts/overview.html", takes_context=True)
def alerts_overview(context: template.Context, is_new: bool) -> dict[str, Any]:
    unresolved = Incident.objects.filter(environment=environment_of(context["request"]), resolved_at=None)
    return {
        "is_new": is_new,
        "incidents": unresolved.order_by("-state", "-pk")[:ROWS_SHOWN],
        "incident_count": unresolved.count(),
    }


@register.inclusion_tag("alerts/load.html")
def load_findings(load: LoadLog) -> dict[str, Any]:
    incidents = Incident.objects.filter(symptoms__load=load).distinct().order_by("pk")
    # The page already names the holder that this load went on beside.
    findings = load.findings.exclude(kind="overlap") if load.overlap else load.findings.all()
    return {"findings": findings, "incidents": incidents}

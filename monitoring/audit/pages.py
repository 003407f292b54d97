"""The auditor's page.

The chain spans all environments. An Auditor of only some learns how it stands, and may have it verified.
Beyond that they get the corrections and the rows of the chosen environment, and nothing else of the chain.
"""

from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from config_log.actors import current_actor
from config_log.admin.days import Days, midnight
from config_log.admin.pages import address, render_page, require
from config_log.admin.policy import may
from config_log.admin.viewer import environment_of
from config_log.integrity.export import export
from config_log.integrity.verifying import MAX_LISTED, Correction, read_digest
from config_log.models import Environment, Seal, Setting
from monitoring.alerts.models import Notice
from monitoring.audit.standing import Standing, State
from monitoring.audit.tasks import DAILY_AT, NOTICE_TITLE, request_verification
from monitoring.models import AuditChannel, Verification
from yres.lib.errors import Unreadable

PERMISSION = "config_log.view_eventlog"
_TONES = {State.WHOLE: "good", State.DAMAGED: "bad", State.FAILED: "bad"}
_ALL = "all"


class Period(Days):
    scope = forms.CharField(required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("since", "until"):
            self.fields[name].required = True
            self.fields[name].error_messages["required"] = "Choose a day."


def audit_trail(request: HttpRequest, period: Period | None = None) -> HttpResponse:
    require(request, PERMISSION)
    standing, sees_all = Standing(), _sees_all(request)
    state = standing.state(timezone.now())
    last_day = timezone.localdate().replace(day=1) - timedelta(days=1)
    context = {
        "state": state,
        "tone": _TONES.get(state, "warn"),
        "standing": standing,
        "sees_all": sees_all,
        "daily_at": f"{DAILY_AT} {settings.TIME_ZONE}",
        "period": period or Period(initial={"since": last_day.replace(day=1), "until": last_day}),
    }
    if standing.completed:
        context |= _corrections(standing.completed, None if sees_all else environment_of(request))
    if sees_all:
        notices = Notice.objects.filter(title__startswith=NOTICE_TITLE).order_by("pk")
        context |= {
            "head": Seal.objects.defer("entries").order_by("number").last(),
            "channels": [
                (to, notices.filter(channel=to.channel).last()) for to in AuditChannel.objects.all()
            ],
            "are_lifted": Setting.objects.filter(name=Setting.Name.ALLOW_SETTINGS_UPDATES, enabled=True),
        }
    return render_page(request, "audit/trail.html", "Audit trail", **context)


@require_POST
def verify_now(request: HttpRequest) -> HttpResponse:
    require(request, PERMISSION)
    # Someone who cannot see the digest that is being checked cannot take it away either.
    kept = request.POST.get("digest") if _sees_all(request) else None
    kept = Standing().kept_digest if kept is None else kept.strip()
    try:
        request_verification(current_actor(), kept and ":".join(map(str, read_digest(kept))))
    except Unreadable as cause:
        messages.error(request, f"Nothing was verified. The kept digest {cause}.")
    return redirect(address("audit_trail", environment=environment_of(request).name))


def evidence(request: HttpRequest) -> HttpResponseBase:
    require(request, PERMISSION)
    if not (period := Period(request.GET)).is_valid():
        return audit_trail(request, period)
    since, until, scope = (period.cleaned_data[name] for name in ("since", "until", "scope"))
    environment = None if scope in ("", _ALL) and _sees_all(request) else environment_of(request)
    name, only = (
        (f"evidence-{slugify(environment.name)}", environment.pk) if environment else ("evidence", None)
    )
    return StreamingHttpResponse(
        export(midnight(since), midnight(until + timedelta(days=1)), only),
        content_type="application/jsonl; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, f"{name}-{since}-to-{until}.jsonl")},
    )


def _sees_all(request: HttpRequest) -> bool:
    return may(request.user, PERMISSION, None)


def _corrections(verification: Verification, only: Environment | None) -> dict[str, Any]:
    names = {only.pk: only.name} if only else dict(Environment.objects.values_list("pk", "name"))
    listed = [c for c in map(Correction._make, verification.corrections) if c.environment_id in names]
    return {
        "corrected": sum(verification.corrected.get(str(pk), 0) for pk in names),
        "corrections": [(each, names[each.environment_id]) for each in listed[:MAX_LISTED]],
    }

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Count, F, Max, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.text import Truncator

from config_log.actors import current_actor
from config_log.admin import formats
from config_log.admin.base import EnvironmentAdmin
from config_log.admin.pages import render_page, require
from monitoring.alerts.incidents import handling
from monitoring.alerts.kinds import DISMISSIBLE
from monitoring.alerts.models import Incident
from monitoring.alerts.notifications.messages import describe, heading
from monitoring.models import LS_Pipeline
from yres.lib.errors import InvalidInput, Refusal

MUTES = {1: "1 hour", 8: "8 hours", 24: "1 day", 7 * 24: "1 week", 30 * 24: "30 days"}
NOTICES_SHOWN = 20
_ACTIONS = ("acknowledge", "mute", "unmute", "note", "dismiss")


class HandlingForm(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in _ACTIONS])
    hours = forms.TypedChoiceField(choices=MUTES.items(), coerce=int, required=False)
    note = forms.CharField(max_length=handling.MAX_NOTE_CHARACTERS, required=False)
    # The time of the latest news that the page showed.
    seen = forms.DateTimeField(required=False)

    @transaction.atomic
    def carry_out(self, incident: Incident, actor: str) -> None:
        action, note, seen = (self.cleaned_data[name] for name in ("action", "note", "seen"))
        if action in ("dismiss", "note") and not note:
            raise InvalidInput(
                "Write why it is fine in the note." if action == "dismiss" else "The note is empty."
            )
        if note and action != "dismiss":
            handling.annotate(incident, note, actor)
        match action:
            case "acknowledge":
                handling.acknowledge(incident, actor, seen)
            case "mute":
                until = timezone.now() + timedelta(hours=self.cleaned_data["hours"] or min(MUTES))
                handling.mute(incident, until, actor, seen)
            case "unmute":
                handling.unmute(incident, actor)
            case "dismiss":
                handling.dismiss(incident, note, actor, seen)


@admin.register(Incident)
class IncidentAdmin(EnvironmentAdmin):
    list_display = ["id", "what", "condition", "in_short", "began", "ended"]
    list_display_links = ["what"]
    list_filter = ["state", "kind"]
    search_fields = ["summary", "symptoms__name"]
    search_help_text = "A table, a pipeline or words of the error"
    ordering = [F("resolved_at").desc(nulls_first=True), "-id"]
    actions = ["acknowledge"]
    csv_fields = ["id", "kind", "state", "table_count", "summary", "since", "acknowledged_by", "resolved_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Incident | None = None) -> bool:
        return False

    @admin.display(description="Incident")
    def what(self, incident: Incident) -> str:
        return heading(incident)

    @admin.display(description="State")
    def condition(self, incident: Incident) -> str:
        return formats.badge(incident.condition)

    @admin.display(description="Summary")
    def in_short(self, incident: Incident) -> str:
        return Truncator(incident.summary).chars(140)

    @admin.display(description="Since", ordering="since")
    def began(self, incident: Incident) -> str:
        return formats.moment(incident.since)

    @admin.display(description="Resolved")
    def ended(self, incident: Incident) -> str:
        return formats.moment(incident.resolved_at)

    @admin.action(description="Acknowledge", permissions=["change"])
    def acknowledge(self, request: HttpRequest, incidents: QuerySet[Incident]) -> None:
        for incident in incidents.filter(state=Incident.State.OPEN):
            handling.acknowledge(incident, current_actor())

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        require(request, "alerts.view_incident")
        if (incident := self.get_object(request, object_id)) is None:
            raise Http404
        if request.method != "POST":
            return self._page(request, incident)
        require(request, "alerts.change_incident")
        if (form := HandlingForm(request.POST)).is_valid():
            try:
                form.carry_out(incident, current_actor())
            except Refusal as refusal:
                messages.error(request, f"Nothing was changed: {refusal}")
        for field, errors in form.errors.items():
            messages.error(request, f"{field.capitalize()}: {errors[0]}")
        return redirect(request.get_full_path())

    def _page(self, request: HttpRequest, incident: Incident) -> HttpResponse:
        seen = incident.symptoms.aggregate(at=Max("news_at"))["at"]
        symptoms = incident.symptoms.annotate(kept_load=F("load__environment"))
        symptoms = symptoms.order_by(F("cleared_at").asc(nulls_first=True), "name", "pk")
        page = Paginator(symptoms, 50).get_page(request.GET.get("p"))
        runs = LS_Pipeline.objects.only("key").in_bulk(
            [symptom.run_key for symptom in page if symptom.run_key], field_name="key"
        )
        return render_page(
            request,
            "alerts/incident.html",
            str(incident),
            incident=incident,
            what=_in_numbers(incident),
            page=page,
            symptoms=[(symptom, runs.get(symptom.run_key)) for symptom in page],
            remaining=incident.symptoms.filter(cleared_at=None).count(),
            notices=incident.notices.order_by("-pk")[:NOTICES_SHOWN],
            notice_count=incident.notices.count(),
            seen=seen.isoformat() if seen else "",
            has_muted=incident.symptoms.filter(muted_until__gt=timezone.now()).exists(),
            may_dismiss=incident.kind in DISMISSIBLE and not incident.resolved_at,
            mutes=MUTES,
            max_note=handling.MAX_NOTE_CHARACTERS,
        )


def _in_numbers(incident: Incident) -> str:
    """Such as "1 table failed, 3 tables built on stale data"."""
    effects = incident.symptoms.filter(is_effect=True).values_list("kind").order_by("kind")
    counts = effects.annotate(
        tables=Count("table", distinct=True), others=Count("name", distinct=True, filter=Q(table=None))
    )
    own = incident.kind, incident.table_count - incident.effect_count
    return ", ".join(describe(*row) for row in [own, *counts])

"""What operators do with an incident. Each action leaves a note on it, and an audit event.

`seen` is when the operator last looked: what has joined or got worse since then is left as it is.
"""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from config_log.events.recording import record_event
from loadmanagement.loads.overrides import required_reason
from monitoring.alerts.findings import checks
from monitoring.alerts.incidents.reconcile import resolve_empty, sum_up_silence
from monitoring.alerts.kinds import DISMISSIBLE, FINDINGS, IncidentKind
from monitoring.alerts.models import Finding, Incident, Note, Progress, Symptom
from monitoring.alerts.progress import INCIDENTS
from monitoring.lineage.checks import dismiss_checks
from yres.lib.errors import Conflict, InvalidInput
from yres.lib.input.text import clean
from yres.lib.wording import duration

MAX_NOTE_CHARACTERS = 4000
LONGEST_MUTE = timedelta(days=366)


@transaction.atomic
def acknowledge(incident: Incident, actor: str, seen: datetime | None = None) -> None:
    symptoms = _present(incident, seen)
    if incident.state == Incident.State.OPEN:
        now = timezone.now()
        symptoms.update(is_acknowledged=True, known_sizes=F("sizes"))
        Incident.objects.filter(pk=incident.pk).update(acknowledged_at=now, acknowledged_by=actor)
        sum_up_silence([incident.pk], now)
        _record(incident, "ACKNOWLEDGE_INCIDENT", "Acknowledged.", actor)


@transaction.atomic
def mute(incident: Incident, until: datetime, actor: str, seen: datetime | None = None) -> None:
    now = timezone.now()
    if not now < until <= now + LONGEST_MUTE:
        raise InvalidInput(f"until must be in the future, and at most {LONGEST_MUTE.days} days from now.")
    symptoms = _present(incident, seen)
    if incident.resolved_at:
        symptoms = incident.symptoms.all()
    symptoms.update(muted_until=until, known_sizes=F("sizes"))
    Incident.objects.filter(pk=incident.pk).update(muted_until=until)
    sum_up_silence([incident.pk], now)
    minutes = max(round((until - now) / timedelta(minutes=1)), 1)
    _record(incident, "MUTE_INCIDENT", f"Muted for {duration(timedelta(minutes=minutes))}.", actor)


@transaction.atomic
def unmute(incident: Incident, actor: str) -> None:
    _wait_for_sweep(incident)
    # A table that came back during its mute has the mute in each incident of that cause.
    alike = Incident.objects.filter(
        environment=incident.environment_id, kind=incident.kind, cause=incident.cause
    )
    muted = Symptom.objects.filter(
        incident__in=alike, name__in=incident.symptoms.values("name"), muted_until__isnull=False
    )
    alike.filter(pk__in=muted.values("incident")).update(muted_until=None)
    if muted.update(muted_until=None):
        _record(incident, "UNMUTE_INCIDENT", "Unmuted.", actor)


@transaction.atomic
def annotate(incident: Incident, text: str, actor: str) -> None:
    if not text.strip():
        raise InvalidInput("text is required.")
    _record(incident, "ANNOTATE_INCIDENT", _within_limit(text.strip(), "text"), actor)


@transaction.atomic
def dismiss(incident: Incident, reason: str, actor: str, seen: datetime | None = None) -> None:
    """Say that its findings are fine, which resolves it. A later load is judged anew."""
    reason = _within_limit(required_reason(reason), "reason")
    Progress.objects.lock(checks.CHORE)
    symptoms = _present(incident, seen).filter(is_effect=False)
    if incident.kind not in DISMISSIBLE:
        raise Conflict(f"{incident} is no finding, so it cannot be dismissed. Acknowledge it, or mute it.")
    if incident.resolved_at:
        raise Conflict(f"{incident} is resolved already.")
    refused = Finding.objects.filter(load=OuterRef("load"), kind=IncidentKind.WATERMARK_REFUSED)
    if stuck := symptoms.filter(~Exists(refused), kind=IncidentKind.WATERMARK_REFUSED).first():
        raise Conflict(f"{incident} cannot be dismissed. {stuck.detail}")

    now = timezone.now()
    findings = Finding.objects.filter(
        load__in=symptoms.filter(kind__in=FINDINGS).values("load"), dismissed_at=None
    )
    findings.update(dismissed_at=now, dismissed_by=actor)
    # Only the checks that the incident knew of lapse. Their names are the keys of a symptom's sizes.
    for table_id, sizes in symptoms.filter(kind=IncidentKind.CHECK_FAILED).values_list("table", "sizes"):
        dismiss_checks(table_id, sizes or (), now)
    symptoms.update(cleared_at=now, recovered=True, dismissal=f"Dismissed by {actor}: {reason}")
    resolve_empty(now)
    _record(incident, "DISMISS_INCIDENT", f"Dismissed: {reason}", actor)


def _wait_for_sweep(incident: Incident) -> None:
    """A sweep writes symptoms as it read them, and would undo what is done to them meanwhile."""
    Progress.objects.lock(INCIDENTS)
    incident.refresh_from_db()


def _present(incident: Incident, seen: datetime | None) -> QuerySet[Symptom]:
    _wait_for_sweep(incident)
    symptoms = incident.symptoms.filter(cleared_at=None)
    return symptoms.exclude(news_at__gt=seen) if seen else symptoms


def _within_limit(text: str, name: str) -> str:
    if len(text) > MAX_NOTE_CHARACTERS:
        raise InvalidInput(f"{name} is longer than {MAX_NOTE_CHARACTERS} characters.")
    return text


def _record(incident: Incident, event_type: str, text: str, actor: str) -> None:
    Note.objects.create(incident=incident, author=actor, text=clean(text))
    record_event(
        incident.environment_id,
        event_type,
        object_type="INCIDENT",
        object_name=str(incident),
        detail=text,
        actor=actor,
    )

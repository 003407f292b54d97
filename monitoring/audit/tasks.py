"""Verifies the audit trail in the worker, daily and on request, and sends the digest out."""

from datetime import datetime, timedelta

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from config_log.actors import SYSTEM
from config_log.events.recording import record_event
from config_log.integrity.sealing import seal_logs
from config_log.integrity.verifying import read_digest, verify
from config_log.models import Seal
from loadmanagement.tables.schedules import due_times
from monitoring.alerts.models import Notice
from monitoring.alerts.notifications.messages import page_link
from monitoring.audit.standing import Standing, State, home_environment
from monitoring.jobs.queue import Handler, enqueue
from monitoring.models import AuditChannel, Job, Verification
from yres.lib.wording import moment

# It reads every sealed row, so it keeps out of the night's way.
DAILY_AT = "12:00"
NOTICE_TITLE = "Digest of the audit trail"
_RETRY_AFTER = _NEW_FOR = timedelta(hours=1)
_TONES = {State.WHOLE: Notice.Tone.INFO, State.UNGUARDED: Notice.Tone.WARNING}


def request_verification(actor: str | None, kept_digest: str) -> Job:
    """With no actor it is the daily one. Asking for the same again before it has ended changes nothing."""
    return enqueue(Job.Kind.VERIFICATION, kept_digest, None, actor or SYSTEM, is_daily=actor is None)


def queue_if_due(now: datetime) -> None:
    slot, standing = next(due_times(DAILY_AT, settings.TIME_ZONE, now)), Standing()
    if last := standing.last:
        is_due = last.finished_at < slot or bool(last.error and now - last.finished_at > _RETRY_AFTER)
    else:
        # An installation that was new at that time has missed no day.
        is_due = Seal.objects.filter(number=1, sealed_at__lt=slot - _NEW_FOR).exists()
    if is_due and not standing.job:
        request_verification(None, standing.kept_digest)


@shared_task
def verify_daily() -> None:
    queue_if_due(timezone.now())


def _verify(job: Job) -> None:
    seal_logs()
    # The chain must still hold what was last found whole, which shows a chain that was cut short.
    whole = Verification.objects.filter(error=None, damaged=0).order_by("pk").last()
    result = verify(*map(read_digest, filter(None, {job.key, whole.digest if whole else ""})))
    _store(
        job,
        Verification(
            digest=str(result.head or ""),
            rows=result.rows,
            purged=result.purged,
            unsealed=result.unsealed,
            damaged=result.damaged,
            damage=result.damage,
            edited=result.edited,
            edits=result.edits,
            corrected=result.corrected,
            corrections=result.corrections,
            missing_triggers=result.missing_triggers,
        ),
    )


def _after_failure(job: Job) -> None:
    # The worker may have died after it had stored a result.
    if not Job.objects.filter(pk=job.pk, result_id__isnull=False).exists():
        _store(job, Verification(error=job.error))


HANDLER = Handler(_verify, _after_failure)


@transaction.atomic
def _store(job: Job, verification: Verification) -> None:
    verification.requested_by = None if job.arguments["is_daily"] else job.requested_by
    verification.kept_digest = job.key
    verification.save()
    job.report("Stored the result.", verification.pk)
    now = timezone.now()
    state = Standing().state(now)
    detail = [f"Result: {state}", f"Digest: {verification.digest or 'none'}"]
    if verification.kept_digest:
        detail.append(f"Checked against: {verification.kept_digest}")
    record_event(
        None,
        "VERIFY_AUDIT_TRAIL",
        object_type="AUDIT_TRAIL",
        object_name=str(verification),
        detail="\n".join(detail),
        actor=job.requested_by,
    )
    _send_digest(verification, state, now)


def _send_digest(verification: Verification, state: State, now: datetime) -> None:
    """Also after a verification that broke off: the copy is worth keeping all the same."""
    digest = verification.digest or Seal.objects.defer("entries").order_by("number").last()
    if not (digest and (channels := list(AuditChannel.objects.values_list("channel", flat=True)))):
        return
    environment = home_environment()
    Notice.objects.bulk_create(
        Notice(
            environment=environment,
            channel=channel,
            tone=_TONES.get(state, Notice.Tone.FAILURE),
            title=f"{NOTICE_TITLE}: {state.lower()}",
            # A summary of many notices keeps only their first lines.
            body=f"{digest}\nTaken at {moment(now)}. Keep it: verifying against it shows a rewritten chain.",
            link=page_link("admin:audit_trail", environment),
            created_at=now,
            due_at=now,
        )
        for channel in channels
    )

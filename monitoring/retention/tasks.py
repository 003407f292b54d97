"""Queues the retention runs that are due: the weekly one, and those that staff have asked for.

What is due follows from the database, so a Sunday on which the service was down is caught up.
"""

from datetime import datetime, timedelta

from celery import shared_task
from cronsim import CronSim
from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from config_log.actors import SYSTEM
from config_log.models import Environment
from loadmanagement.tables.schedules import due_times
from monitoring.jobs.queue import enqueue
from monitoring.models import Job, RetentionPolicy, RetentionRun
from monitoring.retention.runs import carry_out, retention_lock

_SCHEDULE = "0 3 * * SUN"
_RETRY_AFTER = timedelta(hours=1)


def last_slot(now: datetime) -> datetime:
    """The latest Sunday 03:00, in the installation's time zone."""
    return next(due_times(_SCHEDULE, settings.TIME_ZONE, now))


def next_slot(now: datetime) -> datetime:
    return next(CronSim(_SCHEDULE, last_slot(now).astimezone(timezone.get_default_timezone())))


def request_run(environment: Environment, *, dry_run: bool, actor: str) -> None:
    """Have the worker start a run. Asking again before it has started changes nothing."""
    if not environment.retention_runs.filter(dry_run=dry_run, started_at=None).exists():
        environment.retention_runs.create(dry_run=dry_run, requested_by=actor)
    _queue(environment, timezone.now())


def queue_what_is_due(now: datetime) -> None:
    RetentionPolicy.objects.add_defaults()
    for environment in Environment.objects.all():
        if environment.retention_runs.filter(finished_at=None).exists() or _is_due(environment, now):
            _queue(environment, now)


def _queue(environment: Environment, now: datetime) -> None:
    enqueue(Job.Kind.RETENTION, environment.pk, environment.pk, SYSTEM, now=now.isoformat())


def catch_up(job: Job) -> None:
    """Carry out an environment's runs. What this misses is queued again at the next sweep."""
    environment, now = job.environment, datetime.fromisoformat(job.arguments["now"])
    assert environment
    with retention_lock(environment):
        while run := environment.retention_runs.filter(started_at=None).order_by("pk").first():
            carry_out(run)
        # Another worker may have finished the weekly run before we got the lock.
        if _is_due(environment, now):
            environment.refresh_from_db()
            carry_out(
                RetentionRun(
                    environment=environment,
                    dry_run=not environment.retention_enabled,
                    weekly=True,
                    requested_by="Weekly schedule",
                    requested_at=now,
                )
            )


def _is_due(environment: Environment, now: datetime) -> bool:
    slot = last_slot(now)
    tries = environment.retention_runs.filter(weekly=True, requested_at__gte=slot)
    settled = tries.filter(Q(error=None) | Q(requested_at__gt=now - _RETRY_AFTER))
    # A new environment has missed no Sunday.
    return environment.retention_policies.filter(created_at__lt=slot).exists() and not settled.exists()


@shared_task
def apply_retention() -> None:
    queue_what_is_due(timezone.now())

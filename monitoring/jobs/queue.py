"""Queues jobs and runs them, each at most once.

The worker holds a lock on a job while it runs. So a job that has started, and whose lock is free, has
lost its worker. It is ended and never repeated, since its work may have been done.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone

from monitoring.jobs.locks import held_locks, try_lock
from monitoring.jobs.models import Job
from yres.lib.errors import Refusal
from yres.lib.input.text import clean_log

logger = logging.getLogger(__name__)

INTERRUPTED = "The worker stopped before it had finished."
_LOCK = 0x6A6F6273  # "jobs"
_KEPT = timedelta(days=30)
# A worker takes a job up within a few seconds. After this long, there is none.
TAKEN_UP_SECONDS = 10.0
_POLL_SECONDS = 0.2


class Handler(NamedTuple):
    run: Callable[[Job], None]
    # Puts the feature's own records right, when `run` has raised or its worker has died.
    after_failure: Callable[[Job], None] | None = None


def enqueue(kind: Job.Kind, key: object, environment_id: int | None, actor: str, **arguments: Any) -> Job:
    """The new job, or the unfinished one that has this key."""
    defaults = {"environment_id": environment_id, "requested_by": actor, "arguments": arguments}
    return Job.objects.get_or_create(kind=kind, key=str(key), finished_at=None, defaults=defaults)[0]


def ready_jobs() -> list[int]:
    """Those whose turn it is, and that no worker has. Each kind has its own turns, so none delays another."""
    turns: Counter[str] = Counter()
    ready = []
    for pk, kind in Job.objects.filter(finished_at=None).order_by("pk").values_list("pk", "kind"):
        turns[kind] += 1
        if turns[kind] <= settings.JOBS_OF_A_KIND:
            ready.append(pk)
    held = held_locks(_LOCK) if ready else set()
    return [pk for pk in ready if pk not in held]


def wait_for(job: Job, handler: Handler) -> None:
    """Return when the job has ended. If no worker is running, the caller does it."""
    worker_seen_at = time.monotonic()
    while not job.finished_at:
        # A job that waits for its turn behind running ones says nothing against the worker.
        if not any(pk <= job.pk for pk in ready_jobs()):
            worker_seen_at = time.monotonic()
        if time.monotonic() - worker_seen_at >= TAKEN_UP_SECONDS:
            run(job.pk, {job.kind: handler})
        else:
            time.sleep(_POLL_SECONDS)
        job.refresh_from_db()


def run(job_id: int, handlers: Mapping[str, Handler]) -> None:
    with try_lock(_LOCK, job_id) as is_ours:
        job = Job.objects.filter(pk=job_id, finished_at=None).first()
        if not (is_ours and job):
            return
        handler = handlers[job.kind]
        job.error = INTERRUPTED if job.started_at else _attempt(job, handler)
        if job.error and handler.after_failure:
            handler.after_failure(job)
        job.finished_at = timezone.now()
        job.save(update_fields=["error", "finished_at"])


def _attempt(job: Job, handler: Handler) -> str | None:
    job.started_at = timezone.now()
    job.save(update_fields=["started_at"])
    try:
        handler.run(job)
    except Refusal as refusal:
        return clean_log(str(refusal))
    except Exception as error:
        logger.exception("%s (%s) failed.", job, job.kind)
        return f"It failed with {type(error).__name__}. The worker's log has the details."
    return None


def remove_old_jobs(now: datetime) -> int:
    return Job.objects.filter(finished_at__lt=now - _KEPT).delete()[0]

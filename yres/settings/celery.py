from datetime import UTC, datetime
from typing import Any

from psycopg.conninfo import conninfo_to_dict

from yres.lib.db.connections import NETWORK_OPTIONS

from .apps import TIME_ZONE
from .database import SERVICE_DATABASE_URL
from .source import env
from .warehouses import WAREHOUSES

SWEEP_SECONDS = env.float("YRES_SWEEP_SECONDS", 60)
# With the time that a task waits in the broker, a row is collected within 10 seconds.
_INBOX_SECONDS = 5
_JOB_SECONDS = 2
# How many jobs of one kind run at once. The four kinds are launches, rollbacks, retention and verification.
JOBS_OF_A_KIND = 2


def _every(sweeps: float, task: str) -> dict[str, Any]:
    """Run a task at every start, and then once in so many sweep intervals."""
    seconds = sweeps * SWEEP_SECONDS
    return {
        "task": task,
        "schedule": seconds,
        "last_run_at": datetime(2000, 1, 1, tzinfo=UTC),
        # A worker that comes back has no use for all the calls that it missed.
        "options": {"expires": max(seconds, 60)},
    }


CELERY_BEAT_SCHEDULE = {
    "sweep": _every(1, "monitoring.tasks.sweep"),
    # It looks for a run that staff asked for, or a Sunday 03:00 that has not had its run.
    "retention": _every(1, "monitoring.retention.tasks.apply_retention"),
    "verification": _every(1, "monitoring.audit.tasks.verify_daily"),
    "jobs": _every(_JOB_SECONDS / SWEEP_SECONDS, "monitoring.jobs.tasks.start_jobs"),
    "warehouses": _every(1, "monitoring.warehouse.tasks.read_warehouses"),
    "clear-sessions": _every(24 * 60, "yres.server.tasks.clear_sessions"),
    "purge-broker": _every(10, "yres.server.tasks.purge_broker"),
    **{
        f"inbox-{name}": _every(_INBOX_SECONDS / SWEEP_SECONDS, "monitoring.warehouse.tasks.collect_inbox")
        | {"args": [name]}
        for name, warehouse in WAREHOUSES.items()
        if "://" in warehouse["url"]
    },
}
CELERY_BEAT_SCHEDULER = "yres.server.reconnecting:Scheduler"
CELERY_TIMEZONE = TIME_ZONE

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL")
if not CELERY_BROKER_URL:
    CELERY_BROKER_URL = "sqla+postgresql+psycopg://"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "connect_args": {
            **NETWORK_OPTIONS,
            **conninfo_to_dict(SERVICE_DATABASE_URL),
            "prepare_threshold": None,
        },
        "pool_pre_ping": True,
    }
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_CONSUMER = "yres.server.reconnecting:Consumer"
# No task is acknowledged late, so this cancels none. Unset, it warns at every reconnection.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True

# Tasks wait on the database or the network, so threads do, and one process is enough.
# There is a thread for every task and running job, and `yres.celery.OneAtATime` lets none take a second.
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = len(CELERY_BEAT_SCHEDULE) + 4 * JOBS_OF_A_KIND + 4
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_REDIRECT_STDOUTS = False
CELERY_TASK_IGNORE_RESULT = True

"""What Celery beat does every minute. Each chore is idempotent, so two sweeps at once do no harm."""

import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from celery import shared_task
from django.utils import timezone

from config_log.ddl.own_database import audit_catalog
from config_log.integrity.sealing import seal_logs
from loadmanagement.loads.timeouts import time_out_loads, time_out_workflows
from loadmanagement.tables.merging import merge_waiting_tables
from monitoring.alerts.cleanup import clean_up_alerts
from monitoring.alerts.deadlines.record import record_deliveries
from monitoring.alerts.findings.checks import check_loads
from monitoring.alerts.forecast.sweep import update_forecasts
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.alerts.notifications.digests import write_digests
from monitoring.alerts.notifications.outbox import send_notices
from monitoring.alerts.trends.sweep import measure_growth
from monitoring.jobs.queue import remove_old_jobs
from monitoring.lineage.checks import remove_old_results
from monitoring.lineage.inputs import remove_unused_lists
from monitoring.runs.statuses import settle_statuses
from monitoring.runs.timeouts import adopt_orphans, time_out_runs

logger = logging.getLogger(__name__)

_USUAL_THRESHOLDS = gc.get_threshold()

# Each takes the time and says how many things it dealt with.
Chore = Callable[[datetime], int]

CHORES: list[Chore] = [
    adopt_orphans,
    time_out_loads,
    time_out_runs,
    time_out_workflows,
    settle_statuses,
    merge_waiting_tables,
    check_loads,
    update_forecasts,
    update_incidents,
    write_digests,
    send_notices,
    record_deliveries,
    measure_growth,
    clean_up_alerts,
    remove_old_results,
    remove_unused_lists,
    remove_old_jobs,
    audit_catalog,
    seal_logs,
]


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """A sweep makes many objects for each table, and a fifth of its time would go to garbage collection."""
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*_USUAL_THRESHOLDS)


@_collecting_seldom()
def do_chores(chores: Sequence[Chore] = CHORES) -> dict[str, int | None]:
    """Do every chore once. One that fails gives None, and does not cost the others."""
    done: dict[str, int | None] = {}
    for chore in chores:
        try:
            done[chore.__name__] = chore(timezone.now())
        except Exception:
            logger.exception("The chore %s failed.", chore.__name__)
            done[chore.__name__] = None
    return done


@shared_task
def sweep() -> None:
    do_chores()

"""A rollback or reset that has been confirmed, on a page or over the API, and that the worker carries out."""

from contextlib import suppress
from datetime import date
from typing import NamedTuple
from uuid import uuid4

from loadmanagement.loads.overrides import required_reason
from loadmanagement.loads.statuses import Status
from loadmanagement.models import DeletedLoad
from monitoring.jobs import queue
from monitoring.jobs.models import Job
from monitoring.warehouse.errors import WarehouseError
from monitoring.warehouse.rollback import execution, recovery
from monitoring.warehouse.rollback.selection import Target
from yres.lib.errors import Conflict
from yres.lib.input.text import clean


class Confirmed(NamedTuple):
    environment_id: int
    target: Target
    confirm: str
    reason: str
    actor: str
    rows_by_hand: int | None


def request_rollback(given: Confirmed) -> Job:
    """Sent again, a confirmation gives the job that it began, unless that has failed."""
    key = f"{given.target.table_id} {given.confirm}"
    return Job.objects.filter(kind=Job.Kind.ROLLBACK, key=key, error=None).first() or _enqueue(given, key)


def roll_back_and_wait(given: Confirmed) -> DeletedLoad:
    """Return once the warehouse has committed, or raise why it has not."""
    with execution.web_turn():
        # Each call has a job of its own, so that a confirmation which is sent twice is refused once.
        job = _enqueue(given, uuid4())
        queue.wait_for(job, HANDLER)
    if (rollback := rollback_of(job)) is None:
        raise Conflict(job.error)
    if rollback.status == Status.SUCCEEDED:
        return rollback
    if rollback.error:
        raise Conflict(rollback.error)
    outcome = "may have been committed" if rollback.rewound_at else "has deleted nothing"
    raise Conflict(f"{job.error} {rollback} {outcome}: Yres will ask the warehouse, and record it.")


def target_of(job: Job) -> Target:
    given = job.arguments
    return Target(given["table_id"], given["load_id"], given["day"] and date.fromisoformat(given["day"]))


def rollback_of(job: Job) -> DeletedLoad | None:
    """There is none until the job has taken the table's lock."""
    return DeletedLoad.objects.filter(pk=job.result_id).first() if job.result_id else None


def _enqueue(given: Confirmed, key: object) -> Job:
    return queue.enqueue(
        Job.Kind.ROLLBACK,
        key,
        given.environment_id,
        clean(given.actor),
        table_id=given.target.table_id,
        load_id=given.target.load_id,
        day=given.target.day and given.target.day.isoformat(),
        confirm=given.confirm,
        reason=required_reason(given.reason),
        rows_by_hand=given.rows_by_hand,
    )


def _roll_back(job: Job) -> None:
    job.report("Checking the table against the preview.")
    execution.carry_out(
        target_of(job),
        job.arguments["confirm"],
        reason=job.arguments["reason"],
        actor=job.requested_by,
        rows_by_hand=job.arguments["rows_by_hand"],
        progress=job.report,
    )


def _ask_the_warehouse(job: Job) -> None:
    """If it cannot say yet how the work ended, each sweep asks again."""
    for rollback in recovery.unsettled().filter(pk=job.result_id or 0):
        with suppress(WarehouseError):
            recovery.settle(rollback)


HANDLER = queue.Handler(_roll_back, _ask_the_warehouse)

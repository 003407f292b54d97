from celery import shared_task

from monitoring.audit import tasks as audit
from monitoring.jobs import queue
from monitoring.jobs.models import Job
from monitoring.reruns import launching
from monitoring.retention.tasks import catch_up
from monitoring.warehouse.rollback import jobs as rollbacks

HANDLERS: dict[str, queue.Handler] = {
    Job.Kind.LAUNCH: queue.Handler(launching.launch, launching.after_failure),
    Job.Kind.ROLLBACK: rollbacks.HANDLER,
    Job.Kind.RETENTION: queue.Handler(catch_up),
    Job.Kind.VERIFICATION: audit.HANDLER,
}


@shared_task
def start_jobs() -> None:
    for job_id in queue.ready_jobs():
        # A message that is lost or expires is sent again at the next look.
        run_job.apply_async((job_id,), expires=60)


@shared_task
def run_job(job_id: int) -> None:
    queue.run(job_id, HANDLERS)

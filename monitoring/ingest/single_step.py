"""Stores an ordinary step of a running load in one statement, with no transaction around it.

Most reports are of this kind. The statement checks that the report changes nothing but the load's last
sign of life, and a sum or one task's state. Anything else, also a duplicate, takes a whole transaction,
which gives the same result.
"""

from datetime import datetime
from functools import cache, partial

from django.db import IntegrityError

from loadmanagement.loads.evidence import Evidence, absorb
from loadmanagement.loads.statuses import Status
from loadmanagement.workflows import recording
from monitoring.ingest.reports import Receipt, StatusReport
from yres.lib.db.statements import Statement, as_json, query_text
from yres.lib.input.names import name_key
from yres.lib.input.parameters import MAX_CLOCK_LEAD


@cache
def _statement(
    named_by: str, in_workflow: bool, count: str | None, of_run: bool, has_task: bool
) -> Statement:
    part = partial(query_text, "monitoring.ingest")
    return Statement(
        "monitoring.ingest",
        "write_single_step",
        which_table=part(f"table_by_{named_by}"),
        for_workflow=part("is_in_workflow") if in_workflow else "",
        for_count=part("adds_up") if count else "",
        for_run=part("run_has_details") if of_run else "",
        for_task=part("is_latest_of_task") if has_task else "",
        set_count=part("set_count").format(count=count) if count else "",
        set_task=part("set_task") if has_task else "",
    )


def write_single_step(environment_id: int, report: StatusReport, now: datetime) -> Receipt | None:
    """The receipt, or None if nothing was written and the report needs a whole transaction."""
    event = report.event()
    if not (report.concerns_loads and event.is_plain_step):
        return None
    name = report.table_name
    named_by = "run" if name is None else "name" if name.table else "target"
    count = event.count if event.rows is not None else None
    statement = _statement(named_by, bool(report.workflow_id), count, event.of_run, event.task is not None)
    try:
        rows = statement(
            now=now,
            latest_time=now + MAX_CLOCK_LEAD,
            run=name_key(environment_id, report.pipeline_id),
            workflow=name_key(environment_id, report.workflow_id) if report.workflow_id else None,
            table=name and name.key(environment_id),
            target=name and name.target_key(environment_id),
            details=as_json(event.details),
            task=event.task and event.task[0],
            tasks=event.task and as_json(absorb(Evidence(), event).tasks),
            at=report.at,
            event_key=report.event_key,
            rows=report.rows,
            duration_ms=report.duration_ms,
            step=report.step,
            status=report.status,
            process=report.process,
            log=report.step_log,
            metrics=None if report.metrics is None else as_json(report.metrics),
        )
    except IntegrityError:
        # The same report came in another call at the same moment, and was stored first.
        return None
    if not rows:
        return None
    load_id, latest_record, workflow_id, workflow_heard_at = rows[0]
    if workflow_id:
        recording.hear_from({workflow_id: workflow_heard_at}, now)
    return Receipt(
        load_id=load_id,
        load_status=Status.RUNNING,
        latest_record=latest_record,
        proceed=True,
        warnings=report.warnings,
    )

"""`spWriteLoadStatus`: the way in for every status report.

A fault in our own bookkeeping never reaches the caller. A database that cannot be reached does, since
the caller must then send the report again.
"""

import logging
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from django.db import OperationalError, transaction
from django.utils import timezone
from msgspec.structs import replace
from psycopg.errors import DeadlockDetected

from loadmanagement.loads.locked_loads import TableGone
from monitoring.ingest import unknown_runs
from monitoring.ingest.classify import Subject
from monitoring.ingest.reports import Receipt, StatusReport
from monitoring.ingest.single_step import write_single_step
from monitoring.ingest.transaction import NotInOneGo, record
from monitoring.lineage.inputs import store_lists
from monitoring.models import LS_Pipeline, LS_Trans
from yres.lib.db.connections import is_outage
from yres.lib.db.statements import as_json
from yres.lib.input.names import name_key
from yres.lib.input.text import clean, clean_log

logger = logging.getLogger(__name__)

BREADCRUMB_STEP = "spWriteLoadStatus logging error"
_DEADLOCK_TRIES = 3


def write_load_status(environment_id: int, report: StatusReport, now: datetime | None = None) -> Receipt:
    """Store one report, and commit it. `now` is our clock, which timeouts go by."""
    report.in_own_call = True
    return _write_one(environment_id, report, now or timezone.now())


def _write_one(environment_id: int, report: StatusReport, now: datetime) -> Receipt:
    try:
        if unknown_runs.is_unknown(report):
            report = unknown_runs.resolve(environment_id, report, now) or _unmatched(report)
        return write_single_step(environment_id, report, now) or _record(environment_id, [report], now)[0]
    except Exception as error:
        if is_outage(error):
            raise
        logger.exception("A status report could not be recorded.")
        _leave_breadcrumb(environment_id, report, error, now)
        warning = f"Yres could not record this report. It is kept in the step {BREADCRUMB_STEP!r}."
        return Receipt(logged=False, warnings=[*report.warnings, warning])


def write_load_statuses(
    environment_id: int,
    reports: Sequence[StatusReport],
    now: datetime | None = None,
    *,
    own_call: bool = False,
) -> list[Receipt]:
    """Store many reports as if they came one by one, in as few transactions as can be.

    `own_call` says that they are the parts of one call, whose caller waits to hear whether it may load.
    """
    for report in reports:
        report.in_own_call = own_call
    now = now or timezone.now()
    receipts: list[Receipt] = []
    # What UNKNOWN means depends on the reports before it, so those are stored first.
    for is_unknown, stretch in groupby(reports, unknown_runs.is_unknown):
        if is_unknown or len(reports) == 1:
            receipts += [_write_one(environment_id, report, now) for report in stretch]
        else:
            receipts += _write_together(environment_id, list(stretch), now)
    return receipts


def write_delayed_reports(environment_id: int, reports: Sequence[StatusReport]) -> None:
    """Store reports that waited in an inbox. Each has an `EventID`, since it may be read twice."""
    for report in reports:
        report.is_delayed = True
    resolved = unknown_runs.resolve_delayed(environment_id, reports)
    if placed := [_unmatched(report) if unknown_runs.is_unknown(report) else report for report in resolved]:
        _write_together(environment_id, placed, timezone.now())


def _write_together(environment_id: int, reports: list[StatusReport], now: datetime) -> list[Receipt]:
    try:
        return _record(environment_id, reports, now)
    except NotInOneGo:
        halves = reports[: len(reports) // 2], reports[len(reports) // 2 :]
        return [receipt for half in halves for receipt in _write_together(environment_id, half, now)]
    except Exception as error:
        if is_outage(error):
            raise
        logger.exception("A batch could not be recorded whole; its reports go one by one.")
        return [_write_one(environment_id, report, now) for report in reports]


def _record(environment_id: int, reports: list[StatusReport], now: datetime) -> list[Receipt]:
    if inputs := [report.inputs for report in reports if report.inputs]:
        store_lists(inputs)
    # Locks are ordered, except where a run hands its workflow down to children that reported first, or a
    # merge is queued while we wait for one of its tables.
    for _ in range(_DEADLOCK_TRIES - 1):
        try:
            return record(environment_id, reports, now)
        except TableGone:
            continue
        except OperationalError as error:
            if not isinstance(error.__cause__, DeadlockDetected):
                raise
    return record(environment_id, reports, now)


def _unmatched(report: StatusReport) -> StatusReport:
    report.warn(
        "PipelineID is UNKNOWN, and no load of the last 24 hours with this Target and LoadType is running."
    )
    classification = replace(report.classification, subject=Subject.NOTHING, starts=False)
    return replace(report, classification=classification, workflow_id=None, parent_pipeline_id=None)


def _masked(report: StatusReport) -> StatusReport:
    latest_record, event_id = (text and clean(text) for text in (report.latest_record, report.event_id))
    return replace(report, latest_record=latest_record, event_id=event_id)


def _leave_breadcrumb(environment_id: int, report: StatusReport, cause: Exception, now: datetime) -> None:
    """Keep the report and the cause, by the plainest means, since the usual ones have just failed."""
    log = clean_log(f"{type(cause).__name__}: {cause}\n{as_json(_masked(report))}")
    try:
        with transaction.atomic():
            run, _ = LS_Pipeline.objects.get_or_create(
                key=name_key(environment_id, report.pipeline_id),
                defaults={
                    "environment_id": environment_id,
                    "pipeline_id": report.pipeline_id,
                    "datetime": report.at,
                    "heard_at": now,
                },
            )
            LS_Trans.objects.create(
                environment_id=environment_id,
                run=run,
                datetime=now,
                step=BREADCRUMB_STEP,
                status="Error",
                log=log,
            )
    except Exception as error:
        if is_outage(error):
            raise
        logger.exception("The report could not be kept in the database either: %s", log)

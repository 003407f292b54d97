"""What a run has reported, folded so that the order of arrival does not matter.

Every part of `Evidence` is a minimum, a maximum, a sum or a set, and so `absorb` commutes.
"""

from datetime import datetime
from enum import Enum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from loadmanagement.loads.statuses import FailureKind, Status
from loadmanagement.loads.watermark_values import Scale, kind_of
from yres.lib.input.text import clip
from yres.lib.input.values import MAX_INTEGER

COUNTS = (
    "read_rows",
    "copied_rows",
    "new_rows",
    "delta_rows",
    "closed_rows",
    "deleted_rows",
    "rejected_rows",
    "counted_rows",
)
# A run that fails in a loop must not grow its load without end. Later texts are still in the steps.
MAX_FAILURES = 100
MAX_INPUTS = 1000


class Outcome(Enum):
    SUCCESS = "success"
    FAILURE = "failure"
    CANCELLATION = "cancellation"
    # The run found that it had nothing to do.
    SKIP = "skip"


class Event(Struct, frozen=True, gc=False):
    """What one report means for a load."""

    at: datetime
    starts: bool = False
    outcome: Outcome | None = None
    # The outcome is that of the whole run, and yields to a load's own success.
    of_run: bool = False
    log: str = ""
    # One of COUNTS, which `rows` adds to or replaces. Without it, `rows` counts only on an outcome.
    count: str | None = None
    replaces_count: bool = False
    rows: int | None = None
    latest_record: str | None = None
    # Descriptive columns of the load, such as its load type.
    details: dict[str, str] = {}
    # The run promises to tell us when it ends, and then does.
    alive: bool = False
    ends_run: bool = False
    # The id of one of the run's tasks, and whether it opens or closes.
    task: tuple[str, bool] | None = None
    # A streaming job says that it is running well.
    streams: bool = False
    # Describes a step that failed without failing the load.
    failed_step: str | None = None
    # The key of the list of inputs that it names.
    input_key: str | None = None

    @property
    def is_plain_step(self) -> bool:
        """It says no more than some details, and a count to add or, for its whole run, a task."""
        if self.of_run:
            return self == Event(self.at, log=self.log, of_run=True, task=self.task, details=self.details)
        return self == Event(self.at, log=self.log, count=self.count, rows=self.rows, details=self.details)


class Failure(Struct, frozen=True, order=True, omit_defaults=True):
    at: datetime
    text: str
    cancelled: bool = False
    of_run: bool = False


class Verdict(Struct, frozen=True):
    status: Status
    at: datetime
    kind: FailureKind | None = None
    error: str | None = None


class Evidence(Struct, frozen=True, omit_defaults=True):
    started_at: datetime | None = None
    succeeded_at: datetime | None = None
    run_succeeded_at: datetime | None = None
    failures: tuple[Failure, ...] = ()
    added: dict[str, int] = {}
    measured: dict[str, tuple[datetime, int]] = {}
    finishing_rows: tuple[datetime, int] | None = None
    # By kind of value, since only values of one kind compare.
    latest_records: dict[str, tuple[datetime, str]] = {}
    details: dict[str, str] = {}
    details_from_start: tuple[str, ...] = ()
    # Only where successes of different times were reported.
    first_succeeded_at: datetime | None = None
    # Only where the last failure is not the last of `failures`, which keeps the first of each text.
    failed_again_at: datetime | None = None
    skipped_at: datetime | None = None
    streamed_at: datetime | None = None
    failed_step: tuple[datetime, str] | None = None
    alive: bool = False
    run_ended: bool = False
    # By a task's id, the time of its latest report and whether that closed it.
    tasks: dict[str, tuple[datetime, bool]] = {}
    input_keys: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict | None:
        """The reported result, if there is one. A failure beats a skip, and a skip a success."""
        if self._has_failed:
            failures = self.failures
            cancelled = all(failure.cancelled for failure in failures)
            error = clip("\n".join(dict.fromkeys(failure.text for failure in failures)))
            kind = FailureKind.CANCELLED if cancelled else FailureKind.ERROR
            return Verdict(Status.FAILED, self.failed_again_at or failures[-1].at, kind, error)
        succeeded_at = self.succeeded_at or self.run_succeeded_at
        if self.skipped_at:
            # Word that a success was a skip may come long after the run's end.
            return Verdict(Status.SKIPPED, succeeded_at or self.skipped_at)
        return Verdict(Status.SUCCEEDED, succeeded_at) if succeeded_at else None

    @property
    def _has_failed(self) -> bool:
        if self.failures and self.succeeded_at:
            return not all(failure.of_run for failure in self.failures)
        return bool(self.failures)

    @property
    def first_success_at(self) -> datetime | None:
        return self.first_succeeded_at or self.succeeded_at or self.run_succeeded_at

    @property
    def first_result_at(self) -> datetime | None:
        success = self.first_success_at
        return min(self.failures[0].at, success or self.failures[0].at) if self.failures else success

    @property
    def seemed_successful(self) -> tuple[datetime, datetime] | None:
        """For a failure after a success, the times of the two."""
        if not ((success := self.first_success_at) and self._has_failed):
            return None
        failure = next(f.at for f in self.failures if not (f.of_run and self.succeeded_at))
        return (success, failure) if success <= failure else None

    @property
    def has_open_task(self) -> bool:
        return not all(is_closed for _, is_closed in self.tasks.values())

    @property
    def counts(self) -> dict[str, int]:
        counts = {"copied_rows": self.finishing_rows[1]} if self.finishing_rows else {}
        return counts | self.added | {name: rows for name, (_, rows) in self.measured.items()}

    @property
    def latest_record(self) -> str | None:
        return max(self.latest_records.values())[1] if self.latest_records else None


def absorb(evidence: Evidence, event: Event) -> Evidence:
    changes: dict[str, Any] = {}
    if event.starts:
        changes["started_at"] = min(event.at, evidence.started_at or event.at)
    if event.outcome is Outcome.SUCCESS:
        changes |= _successes(evidence, event)
    elif event.outcome is Outcome.SKIP:
        changes["skipped_at"] = max(event.at, evidence.skipped_at or event.at)
    elif event.outcome:
        changes |= _failures(evidence, event)
    if event.rows is not None:
        changes |= _counts(evidence, event, event.rows)
    if event.latest_record is not None:
        changes["latest_records"] = _latest_records(evidence.latest_records, event.at, event.latest_record)
    if event.starts or not event.details.items() <= evidence.details.items():
        changes |= _details(evidence, event)
    if event.alive:
        changes["alive"] = True
    if event.ends_run:
        changes["run_ended"] = True
    if event.streams:
        changes["streamed_at"] = max(event.at, evidence.streamed_at or event.at)
    if event.failed_step:
        step = (event.at, event.failed_step)
        changes["failed_step"] = min(step, evidence.failed_step or step)
    if event.task:
        task, report = event.task[0], (event.at, not event.task[1])
        changes["tasks"] = evidence.tasks | {task: max(report, evidence.tasks.get(task, report))}
    if event.input_key and event.input_key not in evidence.input_keys:
        changes["input_keys"] = tuple(sorted([*evidence.input_keys, event.input_key])[:MAX_INPUTS])
    return replace(evidence, **changes) if changes else evidence


def _successes(evidence: Evidence, event: Event) -> dict[str, Any]:
    field = "run_succeeded_at" if event.of_run else "succeeded_at"
    known = evidence.first_succeeded_at, evidence.succeeded_at, evidence.run_succeeded_at
    times = {event.at, *filter(None, known)}
    return {
        field: max(event.at, getattr(evidence, field) or event.at),
        "first_succeeded_at": min(times) if len(times) > 1 else None,
    }


def _failures(evidence: Evidence, event: Event) -> dict[str, Any]:
    new = Failure(event.at, event.log, event.outcome is Outcome.CANCELLATION, event.of_run)
    earliest: dict[tuple[str, bool, bool], Failure] = {}
    for failure in (known := sorted([*evidence.failures, new])):
        earliest.setdefault((failure.text, failure.cancelled, failure.of_run), failure)
    kept = tuple(earliest.values())[:MAX_FAILURES]
    last = max(known[-1].at, evidence.failed_again_at or event.at)
    return {"failures": kept, "failed_again_at": last if last > kept[-1].at else None}


def _counts(evidence: Evidence, event: Event, rows: int) -> dict[str, Any]:
    reading = (event.at, rows)
    if event.count and event.replaces_count:
        latest = max(reading, evidence.measured.get(event.count, reading))
        return {"measured": evidence.measured | {event.count: latest}}
    if event.count:
        total = min(evidence.added.get(event.count, 0) + rows, MAX_INTEGER)
        return {"added": evidence.added | {event.count: total}}
    if event.outcome and not event.of_run:
        return {"finishing_rows": max(reading, evidence.finishing_rows or reading)}
    return {}


def _latest_records(
    known: dict[str, tuple[datetime, str]], at: datetime, value: str
) -> dict[str, tuple[datetime, str]]:
    kind, scale = kind_of(value), Scale()
    # Dates with two readings have no order here. They are kept apart, and the latest stands.
    slot = kind.value if len(scale.ranks(value) or ()) < 2 else "ambiguous"

    def order(sent: tuple[datetime, str]) -> tuple[Any, ...]:
        ranks = scale.ranks(sent[1]) or ()
        return (min(ranks) if len(ranks) == 1 else 0), sent

    return known | {slot: max((at, value), known.get(slot, (at, value)), key=order)}


def _details(evidence: Evidence, event: Event) -> dict[str, Any]:
    """Where reports disagree, the start is right. Among equals any fixed choice will do."""
    details, from_start = dict(evidence.details), set(evidence.details_from_start)
    for name, value in event.details.items():
        if event.starts == (name in from_start):
            details[name] = min(value, details.get(name, value))
        elif event.starts:
            details[name] = value
            from_start.add(name)
    return {"details": details, "details_from_start": tuple(sorted(from_start))}

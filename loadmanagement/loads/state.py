"""The load state machine: pure functions from a load to the next load.

A load's status is never set. It follows from what is known, the strongest first: the run's reported
result, our presumption of a failure, a refusal of the lock, and else whether it has started.

Evidence keeps times as they were sent. A load's own times are those, plus `moved_seconds`.
"""

from datetime import datetime, timedelta
from uuid import UUID

from django.utils.functional import cached_property
from msgspec import Struct
from msgspec.structs import replace

from loadmanagement.loads.evidence import Event, Evidence, Verdict, absorb
from loadmanagement.loads.statuses import OPEN, Backfill, FailureKind, Overruled, Status
from yres.lib.input.names import fold
from yres.lib.input.parameters import MAX_CLOCK_LEAD

# A start that is dated longer ago is history: its run is not waiting for our answer.
LIVE_WINDOW = timedelta(hours=24)
# A run whose load has failed is taken to be gone after this long without a heartbeat or a report.
SILENCE_AFTER_FAILURE = timedelta(minutes=5)

_REPLACING_LOAD_TYPES = {"full", "image", "overwrite", "reload"}
_SMALLEST_STEP = timedelta(microseconds=1)


class Presumption(Struct, frozen=True):
    """A failure that we assume, so that a run which has vanished does not keep its table."""

    kind: FailureKind
    at: datetime
    reason: str


class Load(Struct, frozen=True, kw_only=True, dict=True):
    """A load in memory. `LoadLog` says what the fields of the same name hold."""

    id: int
    environment_id: int
    table_id: int
    workflow_id: int | None = None
    joined_by_plan: bool = False
    run_key: UUID | None = None
    pipeline_id: str | None = None

    planned_at: datetime | None = None
    planned_by: str | None = None
    trigger_name: str | None = None
    source_type: str | None = None
    script: str | None = None

    evidence: Evidence = Evidence()
    presumption: Presumption | None = None
    last_sent_at: datetime | None = None
    moved_seconds: float = 0
    heard_at: datetime
    heartbeat_at: datetime | None = None

    locked_at: datetime | None = None
    unlocked_at: datetime | None = None
    blocked_by_id: int | None = None
    skipped_at: datetime | None = None

    handed_ids: tuple[int, ...] | None = None
    may_be_future: bool = False
    sets_outright: bool = False
    overruled: Overruled | None = None

    # `judging` works these out from the table's other loads.
    voided_by_id: int | None = None
    backfill: Backfill | None = None
    watermark_at: datetime | None = None
    watermark_refused: str | None = None
    lowered_from: str | None = None
    overlapped_id: int | None = None

    def moved(self, sent: datetime) -> datetime:
        return sent + timedelta(seconds=self.moved_seconds) if self.moved_seconds else sent

    @cached_property
    def result(self) -> Verdict | None:
        """How the run said that the load ended."""
        verdict = self.evidence.verdict
        return replace(verdict, at=self.moved(verdict.at)) if verdict and self.moved_seconds else verdict

    @property
    def ending(self) -> Verdict | None:
        """How the load ended, or None while it is open."""
        if result := self.result:
            return result
        if presumed := self.presumption:
            # If a start has arrived since its workflow ended, the load did run after all.
            started = presumed.kind == FailureKind.NOT_STARTED and self.evidence.started_at
            kind = FailureKind.UNFINISHED if started else presumed.kind
            return Verdict(Status.FAILED, presumed.at, kind, presumed.reason)
        return Verdict(Status.SKIPPED, self.skipped_at) if self.skipped_at else None

    @cached_property
    def status(self) -> Status:
        if ending := self.ending:
            return ending.status
        return Status.PLANNED if self.planned_at and not self.evidence.started_at else Status.RUNNING

    @cached_property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def holds_lock(self) -> bool:
        return self.locked_at is not None and self.unlocked_at is None

    @property
    def has_asked(self) -> bool:
        """It asked for its table, whatever the answer was."""
        return bool(self.locked_at or self.skipped_at)

    @property
    def is_alive(self) -> bool:
        """Its run tells us when it ends, and has not done so."""
        return bool(self.evidence.alive or self.heartbeat_at) and not self.evidence.run_ended

    @property
    def overlap(self) -> bool:
        """It went ahead while another load held the table."""
        return self.blocked_by_id is not None and self.status != Status.SKIPPED

    @cached_property
    def started_at(self) -> datetime | None:
        return self.moved(sent) if (sent := self.evidence.started_at) else None

    @cached_property
    def happened_at(self) -> datetime:
        if moment := self.started_at or self.planned_at:
            return moment
        if self.presumption and not self.result:
            # It has sent only steps. Dated by its timeout, it would pass for later than the loads since.
            return min(self.heard_at, self.presumption.at)
        return ending.at if (ending := self.ending) else self.heard_at

    @cached_property
    def last_report_at(self) -> datetime:
        """The latest time among its plan and its reports.

        Once we presume a failure, its last heartbeat counts too: the run may have been writing until then.
        """
        times = (
            self.planned_at,
            self.started_at,
            self.result.at if self.result else None,
            self.moved(self.last_sent_at) if self.last_sent_at else None,
            self.heartbeat_at if self.presumption else None,
        )
        return max(filter(None, times), default=self.happened_at)

    @property
    def success_is_withdrawn(self) -> bool:
        """It reported a success, but another of its reports says otherwise."""
        return self.status != Status.SUCCEEDED and self.evidence.first_success_at is not None

    @property
    def is_declared_backfill(self) -> bool:
        return fold(self.evidence.details.get("load_type", "")) == "backfill"

    @property
    def replaces_table(self) -> bool:
        return fold(self.evidence.details.get("load_type", "")) in _REPLACING_LOAD_TYPES


def begin(load: Load, run_key: UUID, pipeline_id: str, evidence: Evidence) -> Load:
    """The load after a run takes it up, with what that run had reported before."""
    return _let_go(replace(load, run_key=run_key, pipeline_id=pipeline_id, evidence=evidence))


def apply(load: Load, event: Event, now: datetime) -> Load:
    """The load after one of its run's reports."""
    if load.moved_seconds:
        # A start that was only delayed looks like a slow clock. Its later reports have the right time,
        # and moving them by as much would date them in the future.
        limit = max(now + MAX_CLOCK_LEAD, load.last_report_at) - timedelta(seconds=load.moved_seconds)
        event = replace(event, at=min(event.at, limit))
    last_sent_at = max(event.at, load.last_sent_at or event.at)
    load = replace(load, evidence=absorb(load.evidence, event), last_sent_at=last_sent_at, heard_at=now)
    if load.evidence.alive and load.evidence.run_ended and load.is_open:
        reason = "The run ended with no result for this load."
        return presume_failed(load, FailureKind.UNFINISHED, load.last_report_at, reason)
    return _let_go(load) if event.outcome or event.ends_run else load


def move_after(load: Load, latest: datetime | None) -> Load:
    """The load after a live start: it was given the table after all that the table has heard.

    A start that is dated before `latest` shows a slow clock, so all of the load's times move.
    """
    if latest is None or load.happened_at >= latest:
        return load
    moment = latest + _SMALLEST_STEP
    moved_seconds = load.moved_seconds + (moment - load.happened_at).total_seconds()
    planned_at = load.planned_at if load.started_at else moment
    return replace(load, moved_seconds=moved_seconds, planned_at=planned_at)


def ask_for_lock(load: Load, holder: Load | None) -> Load:
    """The load after it asks for its table, which `holder` has now. It can ask only once."""
    if load.locked_at or not load.is_open:
        return load
    if holder is None:
        return replace(load, locked_at=load.happened_at, blocked_by_id=None)
    return replace(load, blocked_by_id=holder.id, skipped_at=load.happened_at)


def give_way(load: Load, holder: Load) -> Load:
    """A planned load after it starts, and finds that `holder` is at work on its table under another name."""
    at = max(load.happened_at, load.locked_at or load.happened_at)
    return replace(load, blocked_by_id=holder.id, skipped_at=at, unlocked_at=at)


def pass_by(load: Load, holder: Load | None) -> Load:
    """The load after it turns out to be running without having asked, while `holder` has its table."""
    if holder is None or load.locked_at or load.blocked_by_id:
        return load
    ending = load.ending
    # History that is sent late was over before the holder came.
    return load if ending and ending.at < holder.happened_at else replace(load, blocked_by_id=holder.id)


def presume_failed(load: Load, kind: FailureKind, at: datetime, reason: str) -> Load:
    """The load after we give up on its run, which also frees the table of a load that has failed already."""
    if load.is_open:
        load = replace(load, presumption=Presumption(kind, max(at, load.happened_at), reason))
    return replace(load, unlocked_at=max(at, load.locked_at)) if load.locked_at and load.holds_lock else load


def outlive_workflow(load: Load, ended_at: datetime) -> Load:
    """The load after its workflow has ended."""
    # A run that only happened to take the plan was not started by this workflow, and does not stop with it.
    if not load.is_open or (load.joined_by_plan and load.started_at):
        return load
    kind = FailureKind.NOT_STARTED if load.status == Status.PLANNED else FailureKind.UNFINISHED
    reason = "The workflow ended with no result for this load."
    return _let_go(replace(load, presumption=Presumption(kind, max(ended_at, load.happened_at), reason)))


def _let_go(load: Load) -> Load:
    """Free the table of a load that has ended, unless it failed and its run may still be writing."""
    if not (load.locked_at and load.holds_lock and (ending := load.ending)):
        return load
    if ending.status == Status.FAILED and load.is_alive:
        return load
    return replace(load, unlocked_at=max(ending.at, load.locked_at, load.last_report_at))

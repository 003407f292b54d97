"""What a table's loads mean for each other: which are voided, which set the watermark, which overlapped.

These are pure functions of what the loads reported. `history` calls them again whenever a late report
changes the past, so the order of arrival does not matter.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from loadmanagement.loads.state import Load
from loadmanagement.loads.statuses import Backfill, Status
from loadmanagement.loads.watermark_values import Scale, WatermarkKind, is_zero
from yres.lib.input.text import clean
from yres.lib.input.values import is_absent_watermark

MAX_WATERMARK_LEAD = timedelta(hours=24)
OVERRULED_NOTE = "This load is dated before its table's watermark was set back, and does not move it."


class Watermark(NamedTuple):
    """A value that became a table's watermark. They sort in the order in which they did."""

    at: datetime
    # 0 for a value that was set by hand.
    load_id: int
    value: str
    # When its load finished. A load that started earlier cannot have been handed it.
    since: datetime


class ValueJudgement(NamedTuple):
    """What became of a load's `LatestRecord`. The fields are those of `Load`."""

    backfill: Backfill | None = None
    watermark_at: datetime | None = None
    watermark_refused: str | None = None
    lowered_from: str | None = None


def earliest_time(load: Load) -> datetime:
    """The earliest time at which the load means anything to another."""
    first_result = load.evidence.first_result_at
    return min(load.happened_at, load.moved(first_result)) if first_result else load.happened_at


def voided_loads(loads: Mapping[int, Load], scale: Scale) -> dict[int, int]:
    """The ids of the loads that a failure after a success voids, each with the id of the load that failed."""
    withdrawn = [load for load in loads.values() if load.success_is_withdrawn]
    if not withdrawn:
        return {}
    candidates = [load for load in loads.values() if load.status != Status.SKIPPED]
    # A plan that no run has taken up has not started.
    begun = [load for load in candidates if load.started_at or load.result or not load.planned_at]
    starts = sorted((load.started_at or load.planned_at or earliest_time(load), load.id) for load in begun)
    plans = sorted((load.planned_at, load.id) for load in candidates if load.planned_at)
    handed_to = defaultdict(list)
    for load in candidates:
        for source_id in load.handed_ids or ():
            handed_to[source_id].append(load.id)

    causes: dict[int, int] = {}
    for cause in sorted(withdrawn, key=lambda load: (earliest_time(load), load.id)):
        reached = list(handed_to[cause.id])
        if period := cause.evidence.seemed_successful:
            since, until = map(cause.moved, period)
            reached += [cause.id, *_between(starts, since, until)]
            if _gave_watermark(cause, scale, since):
                planned = _between(plans, since, min(until, _voided_at(cause, causes, loads) or until))
                # A plan from after the watermark was set back got that value, and not this load's.
                reached += [pk for pk in planned if loads[pk].overruled or not cause.overruled]
        while reached:
            if (load_id := reached.pop()) not in causes:
                causes[load_id] = cause.id
                reached += handed_to[load_id]
    return causes


def _gave_watermark(load: Load, scale: Scale, succeeded_at: datetime) -> bool:
    """Whether a load that has failed since had a value that could become the watermark."""
    if load.is_declared_backfill or load.backfill or (value := value_of(load, scale)) is None:
        return False
    return not _refusal(value, None, scale, None if load.may_be_future else succeeded_at)


def _voided_at(load: Load, causes: Mapping[int, int], loads: Mapping[int, Load]) -> datetime | None:
    """When another's failure voided this load. From then on its value was not the watermark."""
    if load.voided_by_id and load.voided_by_id not in loads:
        # That failure came before all of these loads.
        return earliest_time(load)
    result = loads[causes[load.id]].result if load.id in causes else None
    return result.at if result else None


def _between(times: Sequence[tuple[datetime, int]], since: datetime, until: datetime) -> list[int]:
    return [load_id for _, load_id in times[bisect_left(times, (since, 0)) : bisect_left(times, (until, 0))]]


def position_of(load: Load) -> tuple[datetime, int]:
    """Where a load comes in the order in which values are judged.

    One that replaces the table goes by its finish, since it also replaces what others wrote while it ran.
    """
    if load.replaces_table and load.result:
        # By a slow clock it may have finished before it was planned.
        return max(load.result.at, load.happened_at), load.id
    return load.happened_at, load.id


def value_of(load: Load, scale: Scale) -> str | None:
    """The value that counts for a load: the highest that it sent of its table's kind, else its last."""
    sent = [value for _, value in sorted(load.evidence.latest_records.values())]
    sent = [value for value in sent if not is_absent_watermark(value)]
    if len(sent) == 1:
        return sent[0]
    best = None
    for value in [value for value in sent if scale.ranks(value) is not None] or sent:
        if best is None or not scale.is_below(value, best):
            best = value
    return best


def judge_value(load: Load, watermarks: Sequence[Watermark], scale: Scale) -> ValueJudgement:
    """`watermarks` are those that the table had before this load's position, the oldest first."""
    if load.is_declared_backfill:
        return ValueJudgement(Backfill.LOAD_TYPE)
    if not load.result or (value := value_of(load, scale)) is None:
        return ValueJudgement()
    sets_outright = load.replaces_table or load.sets_outright
    at_start = next(
        (watermark for watermark in reversed(watermarks) if watermark.since <= load.happened_at), None
    )
    if at_start and not sets_outright and scale.is_below(value, at_start.value):
        return ValueJudgement(Backfill.LOWER_WATERMARK)
    if load.status != Status.SUCCEEDED or load.voided_by_id:
        return ValueJudgement()
    current = watermarks[-1].value if watermarks else None
    if refusal := _refusal(value, current, scale, None if load.may_be_future else load.result.at):
        return ValueJudgement(watermark_refused=refusal)
    is_lower = current is not None and scale.is_below(value, current)
    if is_lower and not sets_outright:
        return ValueJudgement()
    # What a merge did to the watermark is in its audit event, and is not the load's doing.
    lowered_from = clean(current) if current and is_lower and load.replaces_table else None
    return ValueJudgement(watermark_at=position_of(load)[0], lowered_from=lowered_from)


def _refusal(value: str, current: str | None, scale: Scale, finished_at: datetime | None) -> str | None:
    if is_zero(value) and (current is None or is_zero(current)):
        return None
    if scale.kind and scale.ranks(value) is None:
        return (
            f"LatestRecord {clean(value)!r} was held back: this table's watermark is "
            f"{WatermarkKind(scale.kind).label}. Correct the pipeline. If the delta column has changed, "
            "set the watermark by hand."
        )
    if finished_at and scale.is_after(value, finished_at + MAX_WATERMARK_LEAD):
        return (
            f"LatestRecord {clean(value)!r} was held back: it is over 24 hours past the load's end. Correct "
            "the source row. If such times are right for this table, switch on watermark_may_be_future."
        )
    return None


def watermark_notes(load: Load) -> Iterator[str]:
    """Tells a run why the watermark did not move up to its value, or went back."""
    has_succeeded = load.status == Status.SUCCEEDED
    if has_succeeded and load.overruled and load.evidence.latest_records:
        yield OVERRULED_NOTE
    if load.watermark_refused:
        yield load.watermark_refused
    if load.lowered_from:
        yield lowering_note(load.lowered_from, has_succeeded=has_succeeded)
    if has_succeeded and load.voided_by_id:
        yield f"This load is voided: it relied on load {load.voided_by_id}, which failed after its success."
    elif has_succeeded and load.backfill == Backfill.LOWER_WATERMARK:
        yield "LatestRecord is below the table's watermark, so this load counts as a backfill."


def lowering_note(lowered_from: str, *, has_succeeded: bool) -> str:
    if has_succeeded:
        return (
            f"This load replaced the table, and lowered its watermark from {lowered_from} to its own value."
        )
    return f"The watermark went back from {lowered_from}, since this load had reported a success before."


def overlapping_pairs(loads: Collection[Load]) -> Iterator[tuple[int, int]]:
    """For each load that ran beside another, where one of the two asked for the table, at least one pair."""
    spans = sorted(
        (load.started_at, _busy_until(load, load.started_at), load.id, load.has_asked)
        for load in loads
        if load.started_at and load.status != Status.SKIPPED
    )
    # The finish and the id of the loads so far that finish last: of all, and of those that asked.
    last: tuple[datetime, int] | None = None
    last_asker: tuple[datetime, int] | None = None
    unpaired: list[tuple[datetime, int]] = []
    for start, end, load_id, has_asked in spans:
        partner = last if has_asked else last_asker
        if partner and partner[0] > start:
            yield load_id, partner[1]
        elif not has_asked:
            unpaired.append((end, load_id))
        if has_asked:
            yield from ((other_id, load_id) for other_end, other_id in unpaired if other_end > start)
            unpaired.clear()
            last_asker = max(last_asker or (end, load_id), (end, load_id))
        last = max(last or (end, load_id), (end, load_id))


def _busy_until(load: Load, started_at: datetime) -> datetime:
    """A check that fails long after a load's end does not make the load any longer."""
    if first_result := load.evidence.first_result_at:
        return max(load.moved(first_result), started_at)
    return started_at if load.is_open else load.last_report_at

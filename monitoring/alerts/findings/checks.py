"""Runs the detector over the loads that have ended or changed, and stores what it finds."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from loadmanagement.loads.statuses import OPEN, Status
from loadmanagement.models import LoadLog
from monitoring.alerts.days import DAY
from monitoring.alerts.deadlines.excuses import Excuses, excuses_of
from monitoring.alerts.findings import history
from monitoring.alerts.findings.detector import (
    FEW,
    MANY,
    NARROW,
    NewFinding,
    compare_counts,
    compare_with_history,
    usual_gap,
)
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.models import CheckedLoad, Finding, Progress
from monitoring.alerts.progress import LOOK_BACK
from monitoring.alerts.sizes import is_worse
from yres.lib.causes import headline
from yres.lib.input.names import fold

CHORE = "findings"
# A flood of history is worked off over several sweeps, the latest loads first, and holds up no alert.
LOADS_A_SWEEP, LOADS_A_TRANSACTION = 10_000, 500
# The full comparison reads more history for each load, so it takes fewer loads at a time.
SUSPECTS_A_LOOK = LOADS_A_TRANSACTION * FEW // MANY
_FIRST_LOOK_BACK = timedelta(days=1)
# The load type of a join or an aggregation, which writes other rows than it reads.
TRANSFORM = "transform"
_OF_NO_ROWS = (IncidentKind.NO_ROWS, IncidentKind.WATERMARK_STALLED)


def check_loads(now: datetime) -> int:
    with transaction.atomic():
        if (progress := Progress.objects.lock(CHORE)).at is None:
            progress.reach(now - _FIRST_LOOK_BACK)
    ids = list(unchecked().order_by("-happened_at").values_list("pk", flat=True)[:LOADS_A_SWEEP])
    for start in range(0, len(ids), LOADS_A_TRANSACTION):
        check(ids[start : start + LOADS_A_TRANSACTION])
    if len(ids) < LOADS_A_SWEEP:
        with transaction.atomic():
            Progress.objects.filter(name=CHORE, at__lt=now).update(at=now)
            CheckedLoad.objects.filter(changed_at__lte=now - LOOK_BACK).delete()
    return len(ids)


def unchecked() -> QuerySet[LoadLog]:
    """The loads that have ended, and whose findings may be out of date."""
    checked = CheckedLoad.objects.filter(load_id=OuterRef("pk"), changed_at=OuterRef("changed_at"))
    loads = LoadLog.objects.exclude(status__in=OPEN).filter(~Exists(checked))
    reached = Progress.objects.of(CHORE)
    return loads.filter(changed_at__gt=reached - LOOK_BACK) if reached else loads


@transaction.atomic
def check(load_ids: Collection[int]) -> None:
    """Replace the findings of these loads."""
    Progress.objects.lock(CHORE)
    loads = LoadLog.objects.filter(pk__in=load_ids).values_list(
        *("id", "changed_at", "status", "table__count_tolerance", "table__count_after_load", "load_type"),
        *("read_rows", "copied_rows", "rejected_rows", "counted_rows", "new_rows", "delta_rows"),
        *("compare_counts", "backfill", "streamed_at", "watermark_refused", "overlapped_id", "failed_step"),
        *("table__may_be_empty", "table_id", "happened_at"),
        named=True,
    )
    of_table = excuses_of({load.table_id for load in loads})
    found: dict[int, list[NewFinding]] = {}
    to_compare: dict[int, Excuses] = {}
    checked, may_be_empty = [], set()
    for load in loads:
        checked.append(CheckedLoad(load.id, load.changed_at))
        found[load.id] = list(_recorded(load))
        if load.table__may_be_empty:
            may_be_empty.add(load.id)
        if load.status == Status.SUCCEEDED:
            found[load.id] += filter(None, [_compare_counts(load)])
            # A backfill, a streaming job or a holiday's load is not meant to look like the others.
            excuses = of_table.get(load.table_id)
            if excuses is not None and not (
                load.backfill or load.streamed_at or excuses.at(load.happened_at)
            ):
                to_compare[load.id] = excuses

    ids = list(_compare(to_compare, FEW, NARROW))
    for start in range(0, len(ids), SUSPECTS_A_LOOK):
        suspects = {pk: to_compare[pk] for pk in ids[start : start + SUSPECTS_A_LOOK]}
        for pk, findings in _compare(suspects, MANY, 1).items():
            # The watermark of an empty load stands still too.
            is_empty = any(finding.kind == IncidentKind.NO_ROWS for finding in findings)
            fine = _OF_NO_ROWS if is_empty and pk in may_be_empty else ()
            found[pk] += [finding for finding in findings if finding.kind not in fine]

    _replace(load_ids, [Finding(load_id=pk, **finding._asdict()) for pk in found for finding in found[pk]])
    CheckedLoad.objects.bulk_create(
        checked, update_conflicts=True, unique_fields=["load_id"], update_fields=["changed_at"]
    )


def _replace(load_ids: Collection[int], findings: list[Finding]) -> None:
    """A finding that was dismissed stays so, unless it has got worse."""
    # A stale input depends on other tables' loads, and `lineage` keeps that finding.
    stored = Finding.objects.filter(load__in=load_ids).exclude(kind=IncidentKind.STALE_INPUT)
    dismissed = {(old.load_id, old.kind): old for old in stored.exclude(dismissed_at=None)}
    for finding in findings:
        if (old := dismissed.get((finding.load_id, finding.kind))) and not is_worse(finding.sizes, old.sizes):
            finding.dismissed_at, finding.dismissed_by = old.dismissed_at, old.dismissed_by
    stored.delete()
    Finding.objects.bulk_create(findings)


def _recorded(load: Any) -> Iterator[NewFinding]:
    """The findings that were noted on the load as its reports came in."""
    if load.watermark_refused:
        yield NewFinding(IncidentKind.WATERMARK_REFUSED, load.watermark_refused, {})
    if other := load.overlapped_id:
        detail = f"It ran beside load {other}, so the two may have written over each other."
        yield NewFinding(IncidentKind.OVERLAP, detail, {"other_load_id": other})
    if load.failed_step:
        yield NewFinding(IncidentKind.FAILED_STEP, headline(load.failed_step), {})


def _compare_counts(load: Any) -> NewFinding | None:
    is_copy = load.compare_counts and fold(load.load_type or "") != TRANSFORM
    read = load.read_rows if is_copy else None
    merged = [rows for rows in (load.new_rows, load.delta_rows) if rows is not None]
    # Our own count, by audit key or ETL date, finds only the rows that a merge wrote.
    written = sum(merged) if merged and load.table__count_after_load else None
    counts = (read, load.copied_rows, load.rejected_rows, load.counted_rows, written)
    return compare_counts(*counts, tolerance=load.table__count_tolerance)


def _compare(loads: dict[int, Excuses], depth: int, width: float) -> dict[int, list[NewFinding]]:
    recent = history.recent(loads, depth)
    daily = history.daily([pk for pk, samples in recent.items() if usual_gap(samples) < DAY * 3 / 4], depth)
    found = {}
    for pk, (load, *earlier) in recent.items():
        series = [history.unexcused(samples, loads[pk]) for samples in (earlier, daily.get(pk, [])[1:])]
        if findings := compare_with_history(load, series[0], series[1], width):
            found[pk] = findings
    return found

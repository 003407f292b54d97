"""One locked table with the loads of it that are in memory, and their judgements kept up to date.

A load is judged by the loads before it. So a change to a load makes us judge it and all later ones again.
Nearly always there are no later ones, and nothing more has to be read.
"""

from bisect import bisect_left, insort
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from loadmanagement.loads import judging
from loadmanagement.loads.judging import Watermark
from loadmanagement.loads.state import Load
from loadmanagement.loads.statuses import Overruled, Status
from loadmanagement.loads.watermark_values import Scale, WatermarkKind
from yres.lib.input.text import clean

# Before any report, whose years start at 1000.
BEGINNING = datetime(2, 1, 1, tzinfo=UTC)
END = datetime(9999, 1, 1, tzinfo=UTC)

# A place in the order of a table's loads: a time, and a load's id to settle ties.
Position = tuple[datetime, int]


class Table(Struct):
    """What a table's loads need to know of its row. `UsedTable` says what the fields hold."""

    id: int
    timeout_seconds: int
    watermark_may_be_future: bool
    voided_until: datetime | None
    given_record: str | None
    given_at: datetime | None
    # As it was sent.
    latest_record: str | None
    watermark_load_id: int | None
    watermark_kind: WatermarkKind | None
    date_orders: list[str] | None
    last_load_at: datetime | None
    last_report_at: datetime | None
    last_result_at: datetime | None
    merges_into: int | None = None

    @property
    def scale(self) -> Scale:
        return Scale(self.watermark_kind, tuple(self.date_orders or ()))


class History:
    def __init__(
        self, table: Table, read_since: Callable[[int, datetime, datetime], list[Load]], until: datetime = END
    ) -> None:
        """`read_since` gives the loads that reported in a period, and the last before it to set a watermark.

        Loads that reported after `until` are not read.
        """
        self.table = table
        self.loads: dict[int, Load] = {}
        # Those that are open or hold the table.
        self.active: dict[int, Load] = {}
        # The ids of the loads whose judgement has changed.
        self.judged: set[int] = set()
        # Where the loads from before a watermark was set by hand must be judged again, if any has changed.
        self.superseded_from: Position | None = None
        self._read_since, self._until = read_since, until
        # No stored load has reported after this, so judging from a later time needs no read.
        self._stored_until = table.last_report_at
        # All loads that reported from this time on are in memory.
        self._complete_since: datetime | None = None
        # The loads that have ended, sorted by their last report.
        self._ended: list[Position] = []
        # Where the next `judge` must begin, if anything has changed.
        self._changed_from: Position | None = None
        # The table's watermarks, the oldest first. Until older loads are read, there is only the stored one.
        stored = table.latest_record
        self._watermarks = (
            [Watermark(BEGINNING, table.watermark_load_id or 0, stored, BEGINNING)] if stored else []
        )

    def remember(self, load: Load) -> None:
        """Keep a load that changes nothing for the others."""
        before = self.loads.get(load.id)
        if before and not before.is_open:
            del self._ended[bisect_left(self._ended, (before.last_report_at, load.id))]
        if not load.is_open:
            insort(self._ended, (load.last_report_at, load.id))
        self.loads[load.id] = load
        if load.is_open or load.holds_lock:
            self.active[load.id] = load
        else:
            self.active.pop(load.id, None)

    def put(self, load: Load) -> None:
        """Keep a load that is new or has changed."""
        before = self.loads.get(load.id)
        # Judge before and after a failure that follows a success. If the watermark then differs, it was this
        # failure that took it back, and not another report of the batch.
        if withdraws := load.success_is_withdrawn and not (before and before.success_is_withdrawn):
            self.judge()
            before = self.loads.get(load.id)
            load = replace(load, **{name: getattr(before or load, name) for name in JUDGED})
        if self._alters_judgements(before, load):
            since = min(map(judging.earliest_time, [before or load, load]))
            self.judge_again(since, 0 if load.success_is_withdrawn else load.id)
        self.remember(load)
        self._update_table(load)
        if before and _began_by(load) < _began_by(before) == self.table.last_load_at:
            # Its start has come after its result, so another load may be the latest.
            later = self.loads_from((_began_by(load), 0)) | self.active
            self.table.last_load_at = _latest(*map(_began_by, filter(_dates_table, later.values())))
        if withdraws:
            self.judge()

    def judge_again(self, since: datetime, load_id: int = 0) -> None:
        """Have the next `judge` begin no later than this position."""
        self._changed_from = min(self._changed_from or (since, load_id), (since, load_id))

    def latest_heard(self, load: Load) -> datetime | None:
        """The latest time that the table has heard, apart from this load's own reports."""
        others = [other.last_report_at for other in self.active.values() if other.id != load.id]
        return _latest(self.table.last_report_at, load.planned_at, *others)

    def latest_start(self, load: Load) -> datetime | None:
        """When the table's latest load began, as far as reports tell. This load's own steps do not count."""
        others = [_began_by(other) for other in self.active.values() if other.id != load.id]
        return _latest(self.table.last_load_at, *others)

    def judge(self) -> None:
        """Bring the judgements and the table's watermark up to date."""
        if self._changed_from is None:
            return
        position, self._changed_from = self._changed_from, None
        loads = self.loads_from(position)
        # What a failure voids can only be told from all that came after its load.
        while (needed := min(map(_start_of_voiding, loads.values()), default=position)) < position:
            position, loads = needed, self.loads_from(needed)
        if len(loads) > 1 or any(load.success_is_withdrawn for load in loads.values()):
            loads |= self.active
            self._judge_voiding(loads, position)
            self._judge_overlap(loads)
        elif self.active:
            self._judge_overlap(loads | self.active)
        self._judge_values(
            sorted((self.loads[load_id] for load_id in loads), key=judging.position_of), position
        )
        if self.table.voided_until and any(load.overruled == Overruled.SUPERSEDED for load in loads.values()):
            self.superseded_from = min(self.superseded_from or position, position)
        if self._changed_from:
            self.judge()
        else:
            self._move_watermark()

    def _alters_judgements(self, before: Load | None, load: Load) -> bool:
        """Whether a change can alter a judgement."""
        if load.is_open:
            # It may have been voided for when it seemed to begin.
            if before and before.voided_by_id and before.happened_at != load.happened_at:
                return True
            # Else only a start that comes late can lie within another load's time.
            started_at, heard = load.started_at, self.table.last_report_at
            is_late = bool(started_at and heard and started_at < heard)
            return is_late and not (before and before.started_at == started_at)
        if before is None or before.is_open:
            return load.status != Status.SKIPPED or before is not None
        return _judged_facts(before) != _judged_facts(load)

    def _update_table(self, load: Load) -> None:
        """Keep what the table's row says about its loads up to date."""
        table, result = self.table, load.result
        if _dates_table(load):
            table.last_load_at = _latest(table.last_load_at, _began_by(load))
        if not load.is_open:
            table.last_report_at = _latest(table.last_report_at, load.last_report_at)
        if load.status != Status.SUCCEEDED or not (result and load.evidence.latest_records):
            return
        table.last_result_at = _latest(table.last_result_at, result.at)
        is_settled = table.watermark_kind not in (None, WatermarkKind.TIME)
        if is_settled or load.overruled or load.is_declared_backfill:
            return
        if not (value := judging.value_of(load, table.scale)):
            return
        scale = table.scale.learn(value)
        if scale.date_orders != table.scale.date_orders:
            self.judge_again(BEGINNING)
        table.watermark_kind, table.date_orders = scale.kind, list(scale.date_orders) or None

    def loads_from(self, position: Position) -> dict[int, Load]:
        """The ended loads that reported from a time on. They are read if they may not all be in memory."""
        since = position[0]
        is_complete = self._complete_since is not None and self._complete_since <= since
        if self._stored_until and since <= self._stored_until and not is_complete:
            self._read(since)
        return {
            load_id: self.loads[load_id] for _, load_id in self._ended[bisect_left(self._ended, position) :]
        }

    def _read(self, since: datetime) -> None:
        for load in self._read_since(self.table.id, since, self._until):
            if load.id not in self.loads:
                self.remember(load)
        self._complete_since = since
        given = self.table.given_record
        self._watermarks = [Watermark(BEGINNING, 0, given, BEGINNING)] if given else []
        self._watermarks += sorted(filter(None, map(self._watermark_set_by, self.loads.values())))

    def _judge_voiding(self, loads: dict[int, Load], position: Position) -> None:
        causes = judging.voided_loads(loads, self.table.scale)
        for load in loads.values():
            # A load that was voided by a failure from before these loads stays voided.
            if load.voided_by_id is None or load.voided_by_id in loads:
                self.revise(load.id, voided_by_id=causes.get(load.id))
                # A slow clock dates a load before the one whose value it was handed.
                if causes.get(load.id) != load.voided_by_id and judging.position_of(load) < position:
                    self.judge_again(*judging.position_of(load))

    def _judge_overlap(self, loads: dict[int, Load]) -> None:
        partners: dict[int, int] = {}
        for one, other in judging.overlapping_pairs(loads.values()):
            partners.setdefault(one, other)
            partners.setdefault(other, one)
        for load in loads.values():
            known = loads.get(load.overlapped_id or 0)
            # Where one went on while the other held the table, that stands whatever their clocks say.
            is_certain = known and (load.blocked_by_id == known.id or known.blocked_by_id == load.id)
            if load.overlapped_id is None or (known and not is_certain and load.id not in partners):
                self.revise(load.id, overlapped_id=partners.get(load.id))

    def _judge_values(self, loads: list[Load], position: Position) -> None:
        scale = self.table.scale
        # Keep the watermarks from before the position, and always the one that is dated at `BEGINNING`.
        del self._watermarks[bisect_left(self._watermarks, max(position, (BEGINNING, 2**63))) :]
        for load in loads:
            if load.overruled or load.is_open or judging.position_of(load) < position:
                continue
            judgement = judging.judge_value(load, self._watermarks, scale)._asdict()
            if load.success_is_withdrawn:
                # On such a load the field says that its failure took the watermark back, which stays true.
                del judgement["lowered_from"]
            if watermark := self._watermark_set_by(self.revise(load.id, **judgement)):
                self._watermarks.append(watermark)

    def _move_watermark(self) -> None:
        """Give the table its latest watermark. If a failure took the old one back, note that on its load."""
        table = self.table
        before, setter = table.latest_record, self.loads.get(table.watermark_load_id or 0)
        if self._until < END and self._complete_since and table.watermark_load_id and not setter:
            # The load that set it lies past those that we have read.
            return
        watermark = self._watermarks[-1] if self._watermarks else None
        table.latest_record, table.watermark_load_id = (
            (watermark.value, watermark.load_id or None) if watermark else (None, None)
        )
        if before and setter and before != table.latest_record:
            cause_id = setter.voided_by_id or (setter.id if setter.success_is_withdrawn else None)
            if cause_id and cause_id in self.loads:
                self.revise(cause_id, lowered_from=clean(before))

    def _watermark_set_by(self, load: Load) -> Watermark | None:
        if load.watermark_at and load.result and (value := judging.value_of(load, self.table.scale)):
            return Watermark(load.watermark_at, load.id, value, load.result.at)
        return None

    def revise(self, load_id: int, **judgement: Any) -> Load:
        """Change fields of a load that have no bearing on its status, its times or its lock."""
        load = replace(before := self.loads[load_id], **judgement)
        if load == before:
            return before
        # What was worked out and cached for the load still holds.
        vars(load).update(vars(before))
        self.loads[load_id] = load
        if load_id in self.active:
            self.active[load_id] = load
        self.judged.add(load_id)
        return load


# The fields of a load that judging sets.
JUDGED = ("voided_by_id", "overlapped_id", *judging.ValueJudgement._fields)


def _judged_facts(load: Load) -> tuple[Any, ...]:
    """All that judging reads of an ended load."""
    evidence = load.evidence
    return (
        load.status,
        load.happened_at,
        load.result.at if load.result else load.last_report_at,
        load.overruled,
        evidence.first_result_at,
        evidence.seemed_successful,
        evidence.latest_records,
        evidence.details.get("load_type"),
    )


def _dates_table(load: Load) -> bool:
    """Whether the load counts for the table's `last_load_at`.

    An open load that has sent only steps does not. Its own start may still arrive, and would look stale.
    """
    return load.status != Status.SKIPPED and bool(load.started_at or load.planned_at or not load.is_open)


def _began_by(load: Load) -> datetime:
    """A load that has sent only steps is dated by their arrival, but it had begun by their own time."""
    if load.planned_at:
        return max(load.happened_at, load.planned_at)
    return load.happened_at if load.started_at or load.result else load.last_report_at


def _start_of_voiding(load: Load) -> Position:
    return (judging.earliest_time(load), 0) if load.success_is_withdrawn else _NEVER


_NEVER: Position = (datetime.max.replace(tzinfo=UTC), 0)


def _latest(*times: datetime | None) -> datetime | None:
    return max(filter(None, times), default=None)

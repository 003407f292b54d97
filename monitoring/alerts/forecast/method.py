"""When each table's next good load should finish. It uses no database, and times are seconds since 1970."""

import math
from collections.abc import Callable, Mapping
from datetime import tzinfo
from enum import StrEnum
from typing import NamedTuple

from monitoring.alerts.days import DAY
from monitoring.alerts.forecast.habits import HOUR, LEEWAY, MINUTE, Habit, Slot

# A delay that has not ended is taken to go on for so many times as long as it has, up to a limit.
TIMES_ADDED, MOST_ADDED = 3, 35 * MINUTE
# A load that is this long overdue is left for the next usual time, and after the second it has stopped.
SKIPPED_AFTER, STOPPED_AFTER = 6 * HOUR, 8 * DAY
# A deadline that is further off is not at risk yet.
HORIZON = 12 * HOUR


class State(StrEnum):
    USUAL = "usual"
    WAITING = "waiting"
    OVERDUE = "overdue"
    FAILED = "failed"
    SKIPPED = "skipped"
    RUNNING = "running"
    SLOW = "slow"


class Table(NamedTuple):
    """What is known of a table now."""

    habit: Habit
    zone: tzinfo
    # Of its last good load.
    started: float
    finished: float
    # Of a later attempt.
    running_since: float | None = None
    failed_at: float | None = None
    # Gives the end of the holiday or maintenance window that a moment is in, if it is in one.
    pause_end: Callable[[float], float | None] | None = None

    def unless_excused(self, slot: Slot | None) -> Slot | None:
        """That usual load, or else the first later one that is not excused."""
        while slot and self.pause_end and (end := self.pause_end(slot.start)):
            slot = self.habit.slot_from(max(end, slot.start) + 1, self.zone)
        return slot


class NextLoad(NamedTuple):
    """A table's next good load."""

    state: State
    start: float
    finish: float
    # The first usual start since its last good load.
    owed_at: float
    # The input whose load it starts after.
    after: int | None = None


def forecast(tables: Mapping[int, Table], now: float) -> dict[int, NextLoad]:
    """`tables` has each table after its inputs. One with no usual start is left out unless it is running."""
    found: dict[int, NextLoad] = {}
    for pk, table in tables.items():
        owed = table.unless_excused(table.habit.slot_after(table.started, table.zone))
        if table.running_since is not None:
            found[pk] = _running(table, table.running_since, owed.start if owed else math.inf, now)
        elif owed and now - owed.start < STOPPED_AFTER:
            found[pk] = _coming(table, owed, tables, found, now)
    return found


def may_miss(next_load: NextLoad, due: float, now: float) -> bool:
    """For a deadline that still needs a load."""
    return now < due <= now + HORIZON and next_load.finish > due


def _running(table: Table, start: float, owed_at: float, now: float) -> NextLoad:
    finish = start + table.habit.slot_near(start, table.zone).runtime
    state = State.SLOW if now - finish > LEEWAY else State.RUNNING
    return NextLoad(state, start, _postponed(finish, now), owed_at)


def _coming(
    table: Table, owed: Slot, tables: Mapping[int, Table], found: Mapping[int, NextLoad], now: float
) -> NextLoad:
    slot, state = owed, State.USUAL
    start, after = _start(table, slot, tables, found, now)
    # A rerun that fails long before the usual time does not hold up the usual load.
    if table.failed_at is not None and table.failed_at > owed.start - HOUR and after is None:
        start, state = table.failed_at, State.FAILED
    if now - start > SKIPPED_AFTER:
        slot = table.unless_excused(table.habit.slot_from(now - SKIPPED_AFTER, table.zone)) or owed
        start, after = _start(table, slot, tables, found, now)
        state = State.FAILED if state == State.FAILED else State.SKIPPED
    if after is not None:
        state = State.WAITING
    elif state == State.USUAL and now - start > LEEWAY:
        state = State.OVERDUE
    start = _postponed(start, now)
    return NextLoad(state, start, start + slot.runtime, owed.start, after)


def _start(
    table: Table, slot: Slot, tables: Mapping[int, Table], found: Mapping[int, NextLoad], now: float
) -> tuple[float, int | None]:
    """When it should start or have started, and the input that it still waits for, if that decides it."""
    habit = table.habit
    ready, after = -math.inf, None
    # A table that has not started at its usual time shows by that, that it waits for what it needs.
    for pk in habit.needs if now - slot.start > LEEWAY else habit.waits_for:
        if next_load := found.get(pk):
            is_owed = next_load.owed_at <= slot.start
            if (at := next_load.finish if is_owed else tables[pk].finished) + habit.lag > ready:
                ready, after = at + habit.lag, pk if is_owed else None
    return max(slot.start, ready), after if ready > slot.start - 2 * LEEWAY else None


def _postponed(moment: float, now: float) -> float:
    """When to expect what should have happened at that moment."""
    return moment if moment >= now else now + min(TIMES_ADDED * (now - moment), MOST_ADDED)

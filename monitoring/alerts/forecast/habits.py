"""What is usual for a table: when it starts, how long it takes, and which inputs it waits for.

It uses no database. Times are seconds since 1970, and a clock is such a time on the table's wall clock.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise
from statistics import median, median_low
from typing import NamedTuple

from monitoring.alerts.days import DAY, day_start

MINUTE, HOUR, WEEK = 60, 3600, 7 * DAY
# Nothing is usual with fewer good loads than this. Of more, those of six weeks count.
MIN_LOADS, HISTORY_SECONDS, MOST_LOADS = 5, 6 * WEEK, 250
# A smaller difference from the usual time means nothing.
LEEWAY = 5 * MINUTE

_RECENT_LOADS, _COMPARED_LOADS, _MOST_A_DAY, _MIN_WEEKS = 7, 28, 48, 3
# A table that starts this soon after an input may have been started by it.
_SOON = 15 * MINUTE


class Run(NamedTuple):
    start: float
    finish: float


class Slot(NamedTuple):
    """A usual load."""

    start: float
    runtime: float


class Habit(NamedTuple):
    runtime: float
    # It loads at this interval, or else by a timetable whose starts are clocks in the first week of 1970.
    # With neither, it has no usual start.
    interval: float | None = None
    timetable: tuple[Slot, ...] = ()
    # The inputs that it has never started without, and those of them that it has been seen to wait for.
    needs: tuple[int, ...] = ()
    waits_for: tuple[int, ...] = ()
    # How long after the last of those it starts.
    lag: float = 0
    # One of the usual starts of a table that loads at an interval.
    anchor: float = 0

    def slot_from(self, moment: float, zone: tzinfo) -> Slot | None:
        """Its first usual load at or after a moment."""
        if not self.timetable:
            return self._by_interval(moment)
        clock = _clock(moment, zone)
        return self._slot(clock, bisect_left(self.timetable, (clock % WEEK,)), zone)

    def slot_after(self, start: float, zone: tzinfo) -> Slot | None:
        """The usual load that follows one which started then. A load may be a quarter of the gap early."""
        if not self.timetable:
            return self._by_interval(start + (self.interval or 0) / 4)
        clock = _clock(start, zone)
        position = bisect_left(self.timetable, (clock % WEEK,))
        before, after = self._start(position - 1), self._start(position)
        return self._slot(clock, position + (after - clock % WEEK <= (after - before) / 4), zone)

    def slot_near(self, start: float, zone: tzinfo) -> Slot:
        """The usual load that one which started then is compared with."""
        if not self.timetable:
            return Slot(start, self.runtime)
        clock = _clock(start, zone)
        position = bisect_left(self.timetable, (clock % WEEK,))
        is_past = clock % WEEK - self._start(position - 1) < self._start(position) - clock % WEEK
        return self._slot(clock, position - is_past, zone)

    def _by_interval(self, moment: float) -> Slot | None:
        return Slot(moment + (self.anchor - moment) % self.interval, self.runtime) if self.interval else None

    def _start(self, position: int) -> float:
        weeks, position = divmod(position, len(self.timetable))
        return weeks * WEEK + self.timetable[position].start

    def _slot(self, clock: float, position: int, zone: tzinfo) -> Slot:
        start = clock // WEEK * WEEK + self._start(position)
        offset = _offset(zone, (start - _offset(zone, start // HOUR)) // HOUR)
        return Slot(start - offset, self.timetable[position % len(self.timetable)].runtime)


def learn(runs: Sequence[Run], inputs: Mapping[int, Sequence[Run]], zone: tzinfo) -> Habit | None:
    """From the good loads of a table and of its inputs, each in the order of their starts."""
    if len(runs) < MIN_LOADS:
        return None
    runtime = round(median(run.finish - run.start for run in runs[-_RECENT_LOADS:]))
    if interval := _steady_interval(runs):
        return _with_inputs(_at_interval(runs, interval, runtime), runs, inputs, zone)

    clocks = [_clock(run.start, zone) for run in runs]
    days = _by_day(runs, clocks, day_start(clocks[-_RECENT_LOADS:]))
    if median_low(map(len, list(days.values())[-_RECENT_LOADS:])) == 1:
        # A later load of the same day is a rerun.
        runs = [loads[0][0] for loads in days.values()]
        slots = _once_a_day({day: loads[0][1] for day, loads in days.items()})
    elif not (slots := _several_a_day(_by_day(runs, clocks, _longest_pause(clocks)))):
        return _at_interval(runs, median(b.start - a.start for a, b in pairwise(runs)), runtime)
    timetable = sorted(Slot(round(slot.start) % WEEK, round(slot.runtime)) for slot in slots)
    return _with_inputs(Habit(runtime, None, tuple(timetable)), runs, inputs, zone)


def _steady_interval(runs: Sequence[Run]) -> float | None:
    """For a table whose last few loads, and all of its last day, came round the clock or every few days."""
    count = max(sum(run.start > runs[-1].start - DAY for run in runs), MIN_LOADS)
    gaps = [b.start - a.start for a, b in pairwise(runs[-count - 1 :])]
    usual = median(gaps)
    # Daily and weekly loads get a timetable, which knows weekdays.
    if DAY * 3 / 4 < usual < DAY * 3 / 2 or usual > WEEK - DAY / 2:
        return None
    steady = [gap for gap in gaps if abs(gap - usual) <= min(usual / 5, DAY / 4)]
    return usual if len(steady) >= 0.8 * len(gaps) and sum(steady) >= 0.8 * sum(gaps) else None


def _at_interval(runs: Sequence[Run], interval: float, runtime: float) -> Habit:
    """Its latest loads together set the beat, so that one late start does not move all that follow."""
    interval, last = max(round(interval), 1), runs[-1].start
    offsets = [(run.start - last + interval / 2) % interval - interval / 2 for run in runs[-_RECENT_LOADS:]]
    return Habit(runtime, interval, anchor=round(last + median(offsets)))


Days = dict[int, list[tuple[Run, Slot]]]


def _by_day(runs: Sequence[Run], clocks: Sequence[float], begins: float) -> Days:
    """Each day's loads, with their starts as seconds after its midnight."""
    days: Days = defaultdict(list)
    for run, clock in zip(runs, clocks, strict=True):
        day = int((clock - begins) // DAY)
        days[day].append((run, Slot(clock - day * DAY, run.finish - run.start)))
    return days


def _longest_pause(clocks: Sequence[float]) -> float:
    """The time of day in the middle of it."""
    times = sorted(clock % DAY for clock in clocks)
    last, first = max(pairwise([times[-1] - DAY, *times]), key=lambda pair: pair[1] - pair[0])
    return (last + first) / 2


def _weekdays(days: Sequence[int]) -> list[int]:
    """All but those on which it has had two chances, and has loaded on fewer than half."""
    loaded, chances = [day % 7 for day in days], [day % 7 for day in range(days[0], days[-1] + 1)]
    return [n for n in range(7) if chances.count(n) < 2 or 2 * loaded.count(n) >= chances.count(n)]


def _once_a_day(loads: dict[int, Slot]) -> list[Slot]:
    starts = _by_weekday({day: load.start for day, load in loads.items()})
    runtimes = _by_weekday({day: load.runtime for day, load in loads.items()})
    return [Slot(n * DAY + starts[n], max(runtimes[n], 0)) for n in _weekdays(list(loads))]


def _by_weekday(values: dict[int, float]) -> list[float]:
    """The median of the latest values, plus what each weekday adds to the rest of its week.

    So a new schedule or a slower load is usual within days, and a heavy Monday stays known.
    """
    last = max(values)
    weeks, differences = defaultdict(list), defaultdict(list)
    for day, value in values.items():
        weeks[(last - day) // 7].append(value)
    middles = {week: median(found) for week, found in weeks.items()}
    for day, value in values.items():
        differences[day % 7].append(value - middles[(last - day) // 7])
    added = [median(differences[n]) if len(differences[n]) >= _MIN_WEEKS else 0 for n in range(7)]
    level = median(value - added[day % 7] for day, value in list(values.items())[-_RECENT_LOADS:])
    return [level + each for each in added]


def _several_a_day(days: Days) -> list[Slot]:
    """From the latest days that had the usual number of loads."""
    recent = list(days.values())[-2 * _RECENT_LOADS :]
    count = median_low(map(len, recent))
    whole = [[slot for _, slot in loads] for loads in recent if len(loads) == count][-_RECENT_LOADS:]
    if count > _MOST_A_DAY or len(whole) < 2:
        return []
    usual = [
        Slot(median(slot.start for slot in slots), median(slot.runtime for slot in slots))
        for slots in zip(*whole, strict=True)
    ]
    return [Slot(n * DAY + slot.start, slot.runtime) for n in _weekdays(list(days)) for slot in usual]


def _with_inputs(
    habit: Habit, runs: Sequence[Run], inputs: Mapping[int, Sequence[Run]], zone: tzinfo
) -> Habit:
    """An edge of the graph does not say whether a table waits for that input or starts by the clock."""
    runs = runs[-_COMPARED_LOADS - 1 :]
    arrivals = {pk: found for pk, loads in inputs.items() if (found := _arrivals(runs, loads))}
    if not arrivals:
        return habit
    # For each load: the input that was ready last, how long after that it started, and how late that was.
    nights = []
    for position, (previous, run) in enumerate(pairwise(runs)):
        last, ready = max(((pk, times[position]) for pk, times in arrivals.items()), key=lambda pair: pair[1])
        usual = previous.start + habit.interval if habit.interval else habit.slot_near(run.start, zone).start
        nights.append((last, run.start - ready, run.start - usual))
    _, lags, delays = zip(*nights, strict=True)
    # If inputs start it, the lag is steadier than the time of day. A long lag has to prove that clearly.
    if median(lags) <= _SOON:
        follows = _spread(lags) <= 1.5 * _spread(delays) + 1
    else:
        follows = _spread(lags) < _spread(delays) / 2
    waited = [(pk, lag) for pk, lag, delay in nights if follows or (lag <= _SOON and delay > lag + LEEWAY)]
    return habit._replace(
        needs=tuple(sorted(arrivals)),
        waits_for=tuple(sorted({pk for pk, _ in waited})),
        lag=round(median(lag for _, lag in waited)) if waited else 0,
    )


def _arrivals(runs: Sequence[Run], of_input: Sequence[Run]) -> list[float]:
    """When the input was ready for each load but the first.

    It is empty if the table has started without a new load of the input, or if that loads far more often.
    """
    finishes = sorted(load.finish for load in of_input)
    # Clocks of two tools may differ a little.
    counts = [bisect_right(finishes, run.start + 2) for run in runs]
    if any(a == b for a, b in pairwise(counts)) or counts[-1] - counts[0] > 1.5 * len(runs):
        return []
    return [finishes[count - 1] for count in counts[1:]]


def _spread(values: Sequence[float]) -> float:
    middle = median(values)
    return median(abs(value - middle) for value in values)


def _clock(moment: float, zone: tzinfo) -> float:
    return moment + _offset(zone, moment // HOUR)


@lru_cache(maxsize=8192)
def _offset(zone: tzinfo, hour: float) -> float:
    return (datetime.fromtimestamp(hour * HOUR, zone).utcoffset() or timedelta()).total_seconds()

"""Seeded estates with chains, weekly patterns and planted delays, and how well the forecast does on them."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC
from random import Random
from statistics import median
from typing import NamedTuple

from monitoring.alerts.forecast.habits import HISTORY_SECONDS, Run, learn
from monitoring.alerts.forecast.method import HORIZON, Table, forecast, may_miss

MINUTE, HOUR, DAY = 60, 3600, 86400
NOTICE = 30 * MINUTE
TABLES, MISHAP_SHARE = 40, 0.03
FORECAST, USUAL_TIME, USUAL_TIME_AND_GRACE, LAST_MOMENT = RULES = (
    "The forecast",
    "Not finished at its usual time",
    "Not finished 30 minutes after that",
    "Not finished 30 minutes before the deadline",
)
_FIRST_DAY = 19_800
_NEVER = math.inf


@dataclass
class Plan:
    """How a table is really run, which the forecast is never told."""

    inputs: list[int]
    # `clock` ignores its inputs, `follows` starts when they are ready, and `sensor` at its time if they are.
    trigger: str
    weekdays: set[int]
    runtime: float
    noise: float
    lag: float
    # By weekday: what multiplies its runtime, and what is added to its time.
    factors: list[float]
    shifts: list[float]
    time: float = 0
    deadline: float = 0


class Mishap(NamedTuple):
    kind: str
    size: float


class Load(NamedTuple):
    # Its attempts, of which only the last succeeds.
    attempts: list[Run]
    # From when its own mishap showed: it failed, or did not start or finish when it otherwise would have.
    shows_at: float = _NEVER

    @property
    def finish(self):
        return self.attempts[-1].finish if self.attempts else _NEVER


def _between(random, low, high):
    return math.exp(random.uniform(math.log(low), math.log(high)))


def estate(random):
    plans, depths = [], []
    for pk in range(TABLES):
        shallow = [other for other in range(pk) if depths[other] < 4]
        inputs = random.sample(shallow, random.choice([1, 1, 2, 3])) if pk >= TABLES * 0.4 else []
        depths.append(1 + max((depths[other] for other in inputs), default=0))
        factors, shifts = [1.0] * 7, [0.0] * 7
        if random.random() < 0.3:
            factors[random.randrange(7)] = random.uniform(1.5, 3)
        if random.random() < 0.3:
            factors[5] = factors[6] = random.uniform(0.3, 0.7)
        if not inputs and random.random() < 0.15:
            shifts[6] = random.choice([1, 2]) * HOUR
        weekdays = set(range(5 if not inputs and random.random() < 0.15 else 7))
        plan = Plan(
            inputs,
            random.choices(["follows", "sensor", "clock"], [55, 20, 25])[0] if inputs else "clock",
            weekdays.intersection(*(plans[other].weekdays for other in inputs)),
            _between(random, MINUTE, HOUR),
            random.uniform(0.03, 0.2),
            _between(random, 5, 10 * MINUTE),
            factors,
            shifts,
            random.randrange(0, 3 * HOUR, 15 * MINUTE),
        )
        plans.append(plan)
        if inputs:
            ready = max(_latest_finish(plans[:-1], other) for other in inputs)
            plan.time = _rounded_up(ready + random.uniform(5, 45) * MINUTE)
        plan.deadline = _rounded_up(_latest_finish(plans, pk) + _between(random, 30 * MINUTE, 4 * HOUR))
    return plans


def _latest_finish(plans, pk):
    """On the heaviest day of a week with no noise."""
    calm = dict.fromkeys(range(len(plans)), (0, 1))
    return max(play(plans, day, calm, {})[pk].finish - day * DAY for day in plans[pk].weekdays)


def _rounded_up(seconds):
    return math.ceil(seconds / (15 * MINUTE)) * 15 * MINUTE


def _mishap(random):
    sizes = {
        "starts late": _between(random, 10 * MINUTE, 5 * HOUR),
        "runs long": _between(random, 1.5, 8),
        "fails, and is retried": random.uniform(1, 10) * MINUTE,
        "fails, and is rerun by hand": _between(random, 30 * MINUTE, 5 * HOUR),
        "never starts": _NEVER,
    }
    (kind,) = random.choices(list(sizes), [30, 30, 15, 15, 10])
    return Mishap(kind, sizes[kind])


def play(plans, day, noise, mishaps):
    """One night's loads, by table."""
    loads = {}
    for pk, plan in enumerate(plans):
        if day % 7 not in plan.weekdays:
            continue
        jitter, factor = noise[pk]
        ready = max((loads[other].finish + plan.lag for other in plan.inputs), default=0)
        time = day * DAY + plan.time + plan.shifts[day % 7]
        start = {"clock": time, "follows": ready, "sensor": max(time, ready)}[plan.trigger] + jitter
        runtime = plan.runtime * plan.factors[day % 7] * factor
        kind, size = mishaps.get(pk, ("", 0))
        if kind in ("starts late", "never starts"):
            load = Load([Run(start + size, start + size + runtime)], start)
        elif kind == "runs long":
            load = Load([Run(start, start + runtime * size)], start + runtime)
        elif kind:
            failed_at = start + runtime / 2
            load = Load([Run(start, failed_at), Run(failed_at + size, failed_at + size + runtime)], failed_at)
        else:
            load = Load([Run(start, start + runtime)])
        # What cannot be done by the evening is left for the next night.
        loads[pk] = load if load.finish < day * DAY + 20 * HOUR else Load([], load.shows_at)
    return loads


@dataclass
class Score:
    on_time: int = 0
    missed: int = 0
    foreseeable: int = 0
    # By rule.
    announced: Counter = field(default_factory=Counter)
    false_alarms: Counter = field(default_factory=Counter)
    # How long before its deadline the forecast announced each foreseeable miss that it did.
    leads: list[float] = field(default_factory=list)

    def announced_percent(self, rule=FORECAST):
        return 100 * self.announced[rule] / self.foreseeable

    def false_in_a_hundred(self, rule=FORECAST):
        return 100 * self.false_alarms[rule] / self.on_time


def score(seeds, nights=7):
    """Each estate has two to six weeks of history, with mishaps too, before the nights that count."""
    result = Score()
    for seed in seeds:
        random = Random(seed)
        plans, history = estate(random), {pk: [] for pk in range(TABLES)}
        first = _FIRST_DAY + random.randint(14, 42)
        for day in range(_FIRST_DAY, first + nights):
            noise = {
                pk: (random.expovariate(1 / 20), random.lognormvariate(0, plan.noise))
                for pk, plan in enumerate(plans)
            }
            mishaps = {pk: _mishap(random) for pk in range(TABLES) if random.random() < MISHAP_SHARE}
            loads = play(plans, day, noise, mishaps)
            if day >= first:
                _count(result, plans, day, noise, mishaps, loads, history)
            for pk, load in loads.items():
                history[pk] += load.attempts[-1:]
    return result


def _count(result, plans, day, noise, mishaps, loads, history):
    history = {pk: [r for r in runs if r.start > day * DAY - HISTORY_SECONDS] for pk, runs in history.items()}
    deadlines = {pk: day * DAY + plans[pk].deadline for pk in loads}
    alarms = _sweep(plans, loads, history, deadlines)
    for pk, load in loads.items():
        due = deadlines[pk]
        # The plain rules know the weekday too.
        usual = day * DAY + median(
            [run.finish % DAY for run in history[pk] if run.start // DAY % 7 == day % 7]
            or [run.finish % DAY for run in history[pk]]
        )
        raised = {FORECAST: alarms.get(pk, _NEVER)}
        plain = {USUAL_TIME: usual, USUAL_TIME_AND_GRACE: usual + 30 * MINUTE, LAST_MOMENT: due - NOTICE}
        for rule, at in plain.items():
            raised[rule] = at if at < load.finish else _NEVER
        if load.finish <= due:
            result.on_time += 1
            result.false_alarms.update(rule for rule, at in raised.items() if at < due)
            continue
        result.missed += 1
        # Its cause was there to see if the mishaps that showed in time would alone have made it miss.
        seen = {other: each for other, each in mishaps.items() if _shows_by(loads.get(other), due - NOTICE)}
        if play(plans, day, noise, {})[pk].finish <= due < play(plans, day, noise, seen)[pk].finish:
            result.foreseeable += 1
            result.announced.update(rule for rule, at in raised.items() if at <= due - NOTICE)
            result.leads += [due - raised[FORECAST]] * (raised[FORECAST] <= due - NOTICE)


def _shows_by(load, moment):
    return load is not None and load.shows_at <= moment


def _sweep(plans, loads, history, deadlines):
    """By table, when it was first at risk. The forecast runs every minute, on what had happened by then."""
    known = {
        pk: Table(habit, UTC, *runs[-1])
        for pk, runs in history.items()
        if (habit := learn(runs, {other: history[other] for other in plans[pk].inputs}, UTC))
    }
    # Before the first start nothing changes, so one look at each deadline's horizon stands for all.
    first = min(deadlines.values()) // DAY * DAY
    evening = sorted({due - HORIZON for due in deadlines.values() if due - HORIZON < first})
    alarms = {}
    for now in (*evening, *range(first, max(deadlines.values()), MINUTE)):
        pending = [pk for pk in known if pk in loads and loads[pk].finish > now]
        watched = [pk for pk in pending if pk not in alarms and now < deadlines[pk]]
        if not watched:
            break
        needed = sorted({*pending, *(other for pk in pending for other in plans[pk].inputs)} & known.keys())
        next_loads = forecast({pk: _as_of(known[pk], loads.get(pk), now) for pk in needed}, now)
        alarms |= {
            pk: now for pk in watched if pk in next_loads and may_miss(next_loads[pk], deadlines[pk], now)
        }
    return alarms


def _as_of(table, load, now):
    begun = [attempt for attempt in load.attempts if attempt.start <= now] if load else []
    if not begun:
        return table
    if begun[-1].finish > now:
        return table._replace(running_since=begun[-1].start)
    if load.finish > now:
        return table._replace(failed_at=begun[-1].finish)
    return table._replace(started=begun[-1].start, finished=load.finish)

"""Makes up the story of a number: what pipelines and operators do, and when Yres hears of it."""

from collections import defaultdict
from dataclasses import replace
from random import Random

from tests.system.stories.script import (
    DAY,
    END,
    END_WORKFLOW,
    FOREIGN,
    FUTURE,
    HOUR,
    ITEMS,
    MINUTE,
    OLD_ORDERS,
    ORDERS,
    START,
    START_WORKFLOW,
    STEP,
    TARGET,
    Batch,
    Heartbeat,
    Merge,
    Plan,
    Release,
    Report,
    Round,
    Send,
    SetWatermark,
    Story,
)

# So many stories in a row have the same rounds, so that they can share each sweep.
SIDE_BY_SIDE = 50
ROUNDS = 5
# On both sides of each period in the rules: five minutes, the timeouts, and a day.
PAUSES = [5, 5, 5, 2 * MINUTE, 2 * MINUTE, 7 * MINUTE, 7 * MINUTE, 45 * MINUTE, 13 * HOUR, 26 * HOUR]
CLOCK_ERRORS = [0] * 9 + [-30, -2 * MINUTE, -2 * HOUR, 40, 4 * MINUTE, HOUR, -2 * DAY]
FAILURES = ["Failed", "Failed", "Error", "Cancelled", "Failure", "TimedOut"]

# Each run ends in one of these ways: the step and the outcome of each report after its start.
_GOOD, _BAD = "good", "bad"
COURSES = [
    *[[(END, _GOOD)]] * 7,
    [(STEP, None), (END, _GOOD)],
    [(STEP, _GOOD), (None, _GOOD)],
    *[[(END, _BAD)]] * 2,
    [(None, _BAD)],
    [(STEP, _BAD)],
    [(STEP, _BAD), (END, _BAD)],
    [(STEP, _BAD), (END, _GOOD)],
    *[[(END, _GOOD), (STEP, _BAD)]] * 3,
    [(STEP, None)],
    [],
]


def story(number):
    return _Author(number).story()


class _Author:
    """Works in places from 0 to ROUNDS, whose whole part is the round."""

    def __init__(self, number):
        self.number, self.random = number, Random(number)
        shared, self.rounds, time = Random(f"rounds {number // SIDE_BY_SIDE}"), [], 0
        for index in range(ROUNDS):
            time += shared.choice(PAUSES) + MINUTE
            self.rounds.append(Round(time, swept=index == ROUNDS - 1 or shared.random() < 0.6))
        # A table that joins an incident is told within the hour.
        self.rounds.append(Round(time + 61 * MINUTE, swept=True))

        self.actions, self.batches = [], defaultdict(list)
        self.flushes = sorted([self.place(), self.place(), ROUNDS - 0.001])
        self.notation = self.random.choice(["number", "time", "row version", "log sequence number"])
        self.on_board = self.chance(0.3)
        self.names = self.random.choice(
            [[ORDERS]] * 5
            + [[ORDERS, ORDERS, ITEMS]] * 3
            + [[ORDERS, OLD_ORDERS], [ORDERS, ORDERS, TARGET]] * 2
        )
        self.map_indexes = self.random.choice([[None], [None], [None, 0, 0, 1]])
        self.target_is_known = TARGET in self.names and self.chance(0.3)
        self.workflows = {}

    def story(self):
        for index in range(self.random.choice([0, 0, 1, 1, 2])):
            self.workflow(f"w{index + 1}")
        for index in range(self.random.randint(2, 5)):
            self.run(f"r{index + 1}")
        if self.chance(0.15):
            self.actions.append(SetWatermark(self.time(self.place()), ORDERS, self.random.randint(1, 500)))
        if OLD_ORDERS in self.names:
            self.actions += [Merge(self.time(self.place(1))) for _ in range(2)]
        for place, reports in self.batches.items():
            if self.chance(0.3):
                self.random.shuffle(reports)
            self.actions.append(Batch(self.time(place), tuple(reports)))
        actions = tuple(sorted(self.actions, key=lambda action: action.at))
        return Story(
            self.number, tuple(self.rounds), self.notation, self.target_is_known, self.on_board, actions
        )

    def workflow(self, workflow):
        self.workflows[workflow] = place = self.random.uniform(0, ROUNDS - 2)
        if self.chance(0.3):
            self.deliver(Report(workflow, START_WORKFLOW, dated=self.time(place)), place)
        tables = tuple(sorted(set(self.names) - {TARGET}))
        for _ in range(self.random.choice([0, 1, 1, 1, 2])):
            place = self.after(place, 0.3)
            self.actions.append(Plan(self.time(place), workflow, tables))
        if self.chance(0.75):
            place = self.after(self.workflows[workflow], 1.5)
            status = self.random.choice([None, "Succeeded", "Succeeded", "Done", "Failed", "Partial"])
            self.deliver(Report(workflow, END_WORKFLOW, status, self.time(place)), place, self.chance(0.15))

    def run(self, run):
        choice = self.random.choice
        workflow = choice([None, *self.workflows, *self.workflows])
        place = self.after(self.workflows[workflow], 0.7) if workflow else self.place()
        table, error, spools = choice(self.names), choice(CLOCK_ERRORS), self.chance(0.2)
        is_client = not spools and self.chance(0.35)
        common = Report(
            run,
            None,
            table=table,
            workflow=workflow,
            name=choice(["copy", "copy", "other"]),
            map_index=choice(self.map_indexes),
            with_target=table == ORDERS and TARGET in self.names and self.chance(0.5),
            brackets=table != TARGET and self.chance(0.1),
            load_type=choice([None, "DELTA", "DELTA", "DELTA", "DELTA", "FULL", "OVERWRITE", "BACKFILL"]),
        )
        # A sender with no clock of its own leaves the time to Yres.
        undated = not spools and self.chance(0.15)
        self.load(common, place, error, undated, spools, is_client)
        if ITEMS in self.names and self.chance(0.35):
            second = replace(common, table=ITEMS if table == ORDERS else ORDERS)
            self.load(second, self.after(place, 0.3), error, undated, spools, is_client)

    def load(self, common, place, error, undated, spools, is_client):
        """One run's work on one table. `common` has what all its reports say."""
        choice, run, table = self.random.choice, common.run, common.table

        def dated():
            return None if undated else round(self.time(place) + error, 3)

        if self.chance(0.93):
            late = spools or (not is_client and self.chance(0.1))
            start = replace(common, step=START, dated=dated(), awaited=not late)
            self.deliver(replace(start, heartbeats=is_client, own_plans_only=is_client), place, late, spools)
        value = self.value(place, table)
        for step, outcome in choice(COURSES):
            place = self.after(place, choice([0.1, 0.1, 0.4, 1]))
            status = {
                None: "Running",
                _GOOD: "Succeeded",
                _BAD: choice(FAILURES[: 4 if step == STEP else None]),
            }[outcome]
            ends_well = outcome == _GOOD and step != STEP
            report = replace(
                common, step=step, status=status, dated=dated(), value=value if ends_well else None
            )
            self.deliver(report, place, spools or self.chance(0.15), spools)
            if is_client and step == STEP and self.chance(0.7):
                self.actions.append(Heartbeat(self.time(self.after(place, 0.5)), run, table))
        if is_client and self.chance(0.5):
            self.actions.append(Heartbeat(self.time(self.after(place, 0.7)), run, table))
        if self.chance(0.1):
            self.actions.append(Release(self.time(self.after(max(0, place - 0.5), 0.5)), run, table))

    def value(self, place, table):
        """The source grows with time, so an honest load reaches further than those before it."""
        values = [20 + int(place * 100)] * 12 + [self.random.randint(1, 20 + int(place * 100))] * 2
        values += [None, self.random.choice(["None", "NaT", "null"])]
        if self.notation == "time":
            values.append(FUTURE)
        # As a table's first value it would be of no other kind.
        if self.on_board and table == ORDERS:
            values.append(FOREIGN)
        return self.random.choice(values)

    def deliver(self, report, place, late=False, in_batch=False):
        if late:
            place = self.after(place, 1)
        if in_batch or (late and self.chance(0.4)):
            place = next((flush for flush in self.flushes if flush >= place), self.flushes[-1])
            self.batches[place].append(report)
        else:
            self.actions.append(Send(self.time(place), report))
        if self.chance(0.1):
            self.deliver(report, place, late=True)

    def chance(self, probability):
        return self.random.random() < probability

    def place(self, earliest=0):
        return self.random.uniform(earliest, ROUNDS - 0.5)

    def after(self, place, mean):
        later = place + 0.001 + self.random.expovariate(1 / mean)
        return (
            later
            if later < ROUNDS - 0.01
            else place + (ROUNDS - 0.002 - place) * self.random.uniform(0.2, 0.6)
        )

    def time(self, place):
        return round(self.rounds[int(place)].ends_at - MINUTE + place % 1 * MINUTE, 3)

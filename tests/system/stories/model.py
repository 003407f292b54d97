"""What the docs say Yres makes of reports, as plainly as it can be put. It imports nothing of Yres.

The lock follows the order of arrival. All else is worked out from the facts, each time that it is asked.
"""

from dataclasses import dataclass, field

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
    TARGET,
    TIMEOUTS,
)

INFINITY = float("inf")
JUST_AFTER = 1e-6
# A load that is dated so shortly before a watermark was set by hand may have come after it.
CLOCK_SKEW = 5
FAILURES = {"Failed", "Error", "Cancelled", "Failure", "TimedOut"}
GOOD_ENDS = {None, "Succeeded", "Done"}
REPLACING = {"FULL", "OVERWRITE"}


@dataclass(eq=False)
class Workflow:
    heard_at: float
    began: bool = False
    ended_at: float | None = None
    # When it ended, or was closed for its silence.
    closed_at: float | None = None
    said_failed: bool = False
    timed_out: bool = False


@dataclass(eq=False)
class Load:
    table: str
    heard_at: float
    workflow: str | None = None
    run: str | None = None
    # Its run's name and map index.
    task: tuple | None = None
    load_type: str | None = None
    value: int | str | None = None
    planned_at: float | None = None
    # Each report with its time as sent, and how far those times are moved.
    reports: list = field(default_factory=list)
    moved: float = 0

    holds: bool = False
    refused: bool = False
    alive: bool = False
    # A heartbeat keeps a load from timing out, and dates only a failure that is presumed.
    beat_at: float = -INFINITY
    only_took_plan: bool = False
    presumed: str | None = None
    timed_out_at: float = -INFINITY
    # The loads whose values it was given as the watermark.
    handed: list = field(default_factory=list)
    overruled: bool = False
    # When a watermark was first set by hand after Yres had heard of it.
    overtaken_at: float = INFINITY
    arrived_late: bool = False
    # It has stood as a success with a value, whatever came after.
    gave_value: bool = False
    # A merge makes the latest good load's value the watermark, and no load a backfill after the fact.
    was_good_at_merge: bool = False
    was_lower: bool | None = None
    # When it came over from the other table.
    merged_at: float | None = None

    def times(self, fits=lambda report: True):
        return [time + self.moved for time, report in self.reports if fits(report)]

    @property
    def started_at(self):
        return min(self.times(lambda report: report.step == START), default=None)

    @property
    def succeeded_at(self):
        return min(self.times(lambda it: it.status == "Succeeded" and it.step in (END, None)), default=None)

    @property
    def failures(self):
        return self.times(lambda report: report.status in FAILURES)

    @property
    def has_ended(self):
        return bool(self.times(lambda report: report.step in (END, None)))

    @property
    def began_at(self):
        known = (
            self.started_at,
            self.planned_at,
            max(self.failures, default=self.succeeded_at),
            self.heard_at,
        )
        return next(time for time in known if time is not None)

    @property
    def had_begun_by(self):
        """By what it has reported, which for a load that has sent only steps is not when Yres heard of it."""
        if self.started_at is None and self.planned_at is None:
            return max(self.times())
        return max(self.began_at, self.planned_at or -INFINITY)

    @property
    def last_report_at(self):
        beat_at = self.beat_at if self.presumed else -INFINITY
        return max([self.began_at, self.planned_at or -INFINITY, beat_at, *self.times()])

    @property
    def failed_at(self):
        return max([self.began_at, *self.failures]) if self.failures else self.last_report_at

    @property
    def finished_at(self):
        return max(self.failures, default=self.succeeded_at or max(self.timed_out_at, self.last_report_at))

    @property
    def status(self):
        if self.failures:
            return "FAILED"
        if self.succeeded_at is not None:
            return "SUCCEEDED"
        if self.refused:
            return "SKIPPED"
        if self.presumed:
            return "FAILED"
        return "PLANNED" if self.planned_at is not None and self.started_at is None else "RUNNING"

    @property
    def is_open(self):
        return self.status in ("PLANNED", "RUNNING")

    @property
    def replaces_table(self):
        return self.load_type in REPLACING

    @property
    def turn(self):
        """A load that replaces the table also replaces what others wrote while it ran."""
        replaces = self.replaces_table and self.succeeded_at
        return max(self.succeeded_at, self.began_at) if replaces else self.began_at

    @property
    def is_held_back(self):
        return self.value in (FUTURE, FOREIGN)


class History:
    """Judges the loads of one table, in the order of their starts."""

    def __init__(self, loads, by_hand):
        self.loads, self.by_hand = sorted(loads, key=lambda load: load.began_at), by_hand
        with_values = [load for load in self.loads if isinstance(load.value, int)]
        self.with_values = sorted(with_values, key=lambda load: load.turn)
        self.backfills, self.voided_at = set(), {}
        # With a slow clock, a load can be handed the value of one that is dated after it.
        voided = None
        while voided != self.voided_at:
            voided, self.backfills = dict(self.voided_at), set()
            for load in self.loads:
                self._judge(load)

    def _judge(self, load):
        # A load that was not overruled started from the value set by hand, whatever its clock says.
        set_by_hand = [] if load.overruled else [set_at for set_at, _ in self.by_hand]
        had, _ = self.watermark(min(max([load.began_at, *set_by_hand]), load.overtaken_at - JUST_AFTER))
        is_lower = isinstance(load.value, int) and had is not None and load.value < had
        if load.was_lower is not None:
            is_lower = load.was_lower
        if load.load_type == "BACKFILL" or (is_lower and not load.replaces_table):
            self.backfills.add(load)

        built_on = [
            *load.handed,
            *(self._source_at(at, load) for at in (load.planned_at, load.began_at) if at is not None),
        ]
        times = [self.voided_at[other] for other in built_on if other in self.voided_at]
        has_begun = bool(load.reports)
        for other in self.loads:
            is_withdrawn = other.failures and other.succeeded_at is not None
            if not is_withdrawn:
                continue
            if other is load or (has_begun and other.succeeded_at < load.began_at < max(other.failures)):
                times.append(max(other.failures))
        if times:
            self.voided_at[load] = min(times)

    def _source_at(self, at, load):
        """The load whose value this one found at that time."""
        _, source = self.watermark(at)
        # Until their merge, two tables each had a watermark of their own.
        if not source or (source.merged_at != load.merged_at and at < (source.merged_at or load.merged_at)):
            return None
        return source

    def _stood_at(self, at, voided):
        # Whatever a load's clock says, its value was not there before one that it was handed.
        return all(it.succeeded_at < at for it in voided.handed if it) and at < self.voided_at[voided]

    def watermark(self, at=INFINITY):
        """The value at that time, and the load that it came from."""
        set_at, value = max((it for it in self.by_hand if it[0] <= at), default=(None, None))
        is_latest, source = not self.by_hand or set_at == self.by_hand[-1][0], None
        for load in self.with_values:
            counts = (
                (load.began_at < at or (load.started_at is None and load.planned_at is None))
                and load.succeeded_at < at
                and (load not in self.voided_at or self._stood_at(at, load))
                and load not in self.backfills
                and not (load.overruled and is_latest)
            )
            sets_outright = load.replaces_table or load.was_good_at_merge
            if counts and (value is None or load.value >= value or sets_outright):
                value, source = load.value, load
        return value, source

    def is_good(self, load):
        return load.status == "SUCCEEDED" and load not in self.voided_at and load not in self.backfills

    def mends(self, load, failure):
        both_backfills = (
            {load, failure} <= self.backfills and load.status == "SUCCEEDED" and load not in self.voided_at
        )
        is_sibling = (
            load.workflow and load.workflow == failure.workflow and failure.run and load.task != failure.task
        )
        # Of two things at one moment, the one that Yres heard of later came later.
        is_after = load.began_at > failure.failed_at or (
            load.started_at == failure.failed_at and self.loads.index(load) > self.loads.index(failure)
        )
        return (self.is_good(load) or both_backfills) and is_after and not is_sibling

    def unmended(self, within=None):
        loads = [load for load in self.loads if within in (None, load.workflow)]
        failures = [load for load in loads if load.status == "FAILED"]
        return [failure for failure in failures if not any(self.mends(load, failure) for load in loads)]

    @property
    def status(self):
        if open_loads := [load for load in self.loads if load.is_open]:
            return {load.status for load in open_loads}
        if self.unmended():
            return {"FAILED"}
        return {next((load.status for load in reversed(self.loads) if load.status != "SKIPPED"), None)}


class Model:
    def __init__(self, target_is_known):
        self.loads, self.workflows, self.seen = [], {}, set()
        self.by_hand = {ORDERS: [], ITEMS: [], OLD_ORDERS: [], TARGET: []}
        self.means = {TARGET: ORDERS} if target_is_known else {}
        self.merge_waits = False
        # The workflow of each run.
        self.joined = {}

    def table(self, name):
        return self.means.get(name, name)

    def of(self, *tables):
        return [load for load in self.loads if load.table in tables]

    def sharing_lock(self, table):
        return {ORDERS, TARGET} if self.merge_waits and table in (ORDERS, TARGET) else {table}

    def history(self, name):
        return History(self.of(self.table(name)), self.by_hand[self.table(name)])

    def load_of(self, run, name):
        return next((load for load in self.of(*self.sharing_lock(self.table(name))) if load.run == run), None)

    def holder(self, table):
        return next(load for load in self.of(table) if load.holds)

    def workflow_failed(self, name):
        workflow = self.workflows[name]
        tables = {load.table for load in self.loads}
        return (
            workflow.said_failed
            or workflow.timed_out
            or any(self.history(it).unmended(name) for it in tables)
        )

    def to_retry(self, workflow):
        tables = {load.table for load in self.loads}
        return {it for it in tables if any(load.workflow == workflow for load in self.history(it).unmended())}

    # What happens

    def plan(self, now, name, tables):
        """Gives the tables that the workflow holds, or None if it is refused."""
        if name in self.workflows and self.workflows[name].ended_at is not None:
            return None
        if self.sharing_lock(ORDERS) & {self.table(table) for table in tables}:
            self.merge_if_free(now)
        tables = sorted({self.table(table) for table in tables})
        self._hear_workflow(now, name)
        for table in tables:
            self._time_out(now, self.of(*self.sharing_lock(table)))
            if not any(load.workflow == name and (load.planned_at or load.holds) for load in self.of(table)):
                load = Load(table, now, name, planned_at=now)
                if self._ask(load):
                    load.planned_at = max(now, self._latest_time(table) + JUST_AFTER)
                    load.moved = load.planned_at - now
                self.loads.append(load)
            # Also a plan that is repeated gives the watermark of now.
            for load in self.of(table):
                if load.holds and load.workflow == name:
                    self._hand(load)
        return {
            it
            for it in tables
            if any(load.holds and load.is_open and load.workflow == name for load in self.of(it))
        }

    def report(self, now, report, own_call):
        self.merge_waits |= report.with_target and TARGET not in self.means
        # A merge waits for no load that is past its timeout, so it comes before the report.
        if report.table in (ORDERS, TARGET):
            self.merge_if_free(now)
        if report in self.seen:
            return
        self.seen.add(report)
        time = now if report.dated is None or report.dated > now + 5 * MINUTE else report.dated
        if report.table is None:
            self._report_workflow(now, time, report)
            return
        table = ORDERS if self.merge_waits and report.table == TARGET else self.table(report.table)
        known = self.load_of(report.run, report.table)
        if workflow := report.workflow or self.joined.get(report.run):
            self._hear_workflow(now, workflow)
        if not known or (report.step == START and not known.holds):
            self._time_out(now, self.of(*self.sharing_lock(table)))
        load = known or self._new_load(now, table, report, workflow)
        latest = max(self._latest_time(table, but=load), load.planned_at or -INFINITY)
        load.reports.append((time, report))
        load.heard_at, load.alive = now, load.alive or report.heartbeats
        if isinstance(report.value, int) or report.value in (FUTURE, FOREIGN):
            load.value = report.value
        load.gave_value |= load.value is not None and load.status == "SUCCEEDED"
        load.arrived_late |= time < now - DAY
        if load.workflow:
            self._hear_workflow(now, load.workflow)
        ended_at = (
            self.workflows[load.workflow].closed_at if load.workflow and not load.only_took_plan else None
        )
        is_new = not known or report.step == START
        if is_new and load.is_open and ended_at is not None and load.began_at <= ended_at:
            load.presumed = "unfinished"
        is_live = report.step == START and self._start(now, time, load, latest, own_call)
        if not (known or is_live or load.planned_at):
            load.overruled = any(load.began_at < set_at - CLOCK_SKEW for set_at, _ in self.by_hand[table])
        self._settle(load)

    def heartbeat(self, now, load):
        if load.holds or load.is_open:
            load.alive, load.beat_at = True, now
            if load.workflow:
                self._hear_workflow(now, load.workflow)

    def release(self, load):
        if not (load.is_open or load.holds):
            return False
        if load.is_open:
            load.presumed = "released"
        load.holds = False
        return True

    def set_watermark(self, now, table, value):
        self.by_hand[table].append((now, value))
        for load in self.of(table):
            load.overruled, load.overtaken_at = True, min(now, load.overtaken_at)

    def merge(self, now, other):
        loads = self.of(ORDERS, other)
        if any((load.is_open or load.holds) and not self._is_silent(now, load) for load in loads):
            return False
        self._time_out(now, loads)
        histories = [self.history(ORDERS), self.history(other)]
        good = [
            load
            for it in histories
            for load in it.loads
            if it.is_good(load) and isinstance(load.value, int) and not load.overruled
        ]
        self.means[other] = ORDERS
        for load in self.of(other):
            load.table, load.merged_at = ORDERS, now
        self.by_hand[ORDERS] = sorted(self.by_hand[ORDERS] + self.by_hand[other])
        # An operator's word stands until a load comes after it.
        if self.by_hand[ORDERS]:
            for load in self.of(ORDERS):
                load.overruled |= load.began_at <= self.by_hand[ORDERS][-1][0]
        for load in good:
            if not self.by_hand[ORDERS] or load.began_at > self.by_hand[ORDERS][-1][0]:
                load.was_good_at_merge = True
        for history in histories:
            for load in history.loads:
                if isinstance(load.value, int) and load not in history.backfills:
                    load.was_lower = False
        return True

    def sweep(self, now):
        self._time_out(now, self.loads)
        for name, workflow in self.workflows.items():
            is_busy = any(load.is_open for load in self.loads if load.workflow == name)
            if workflow.closed_at is None and not is_busy and now - workflow.heard_at > 12 * HOUR:
                workflow.timed_out = workflow.began
                ends = [it.finished_at for it in self.loads if it.workflow == name]
                workflow.closed_at = now if workflow.began else max(ends, default=workflow.heard_at)
        self.merge_if_free(now)

    def _new_load(self, now, table, report, workflow):
        # A run that has only mentioned the table leaves the plan to one that starts.
        plans = [
            load
            for load in self.of(table)
            if not (load.run or load.refused) or (load.status == "PLANNED" and report.step == START)
        ]
        if workflow:
            # After a merge there may be two, and only the last is taken.
            own = [it for it in self.of(table) if it.workflow == workflow and it.planned_at]
            load = next((plan for plan in own[-1:] if plan in plans), None)
        else:
            load = next((plan for plan in plans if plan.holds and not report.own_plans_only), None)
        if load is None:
            self.loads.append(load := Load(table, now, workflow))
        load.run, load.load_type, load.reports = report.run, report.load_type, []
        load.task = report.name, report.map_index
        # A run joins a workflow with all its loads.
        self.joined[report.run] = load.workflow
        for own in self.loads:
            if own.run == report.run:
                own.workflow, own.only_took_plan = load.workflow, load.workflow != report.workflow
        return load

    def _start(self, now, time, load, latest, own_call):
        """Says whether it is a live start."""
        is_old, partners = time < now - DAY, self.of(*self.sharing_lock(load.table))
        if load.is_open and not load.holds:
            if is_old and any(
                other.had_begun_by > time and other.status != "SKIPPED" for other in self.of(load.table)
            ):
                load.presumed = "unfinished"
            else:
                self._ask(load)
        elif load.is_open and any(it is not load and it.holds and it.status != "PLANNED" for it in partners):
            # Its plan is from before the two names were known to be one table.
            load.holds, load.refused = False, True
        if is_live := load.holds and own_call and not is_old:
            load.moved = max(load.moved, latest + JUST_AFTER - time)
        # It has the watermark of now if it is told so, or if no value is dated after it.
        is_late = any(it.gave_value and it.succeeded_at > time for it in self.of(load.table))
        is_over = any(it < time for it in load.times(lambda it: it.step in (END, None)) + load.failures)
        if (own_call and load.succeeded_at is None and not load.failures) or not (is_late or is_over):
            self._hand(load)
        return is_live

    def _ask(self, load):
        load.holds = not any(other.holds for other in self.of(*self.sharing_lock(load.table)))
        load.refused = not load.holds
        return load.holds

    def _hand(self, load):
        _, source = self.history(load.table).watermark()
        load.handed.append(source)

    def _settle(self, load):
        if not load.is_open and (load.has_ended or not load.alive):
            load.holds = False

    def _report_workflow(self, now, time, report):
        workflow = self._hear_workflow(now, report.run)
        if report.step != END_WORKFLOW:
            workflow.began, workflow.timed_out, workflow.closed_at = True, False, workflow.ended_at
            return
        workflow.ended_at, workflow.closed_at, workflow.timed_out = time, time, False
        workflow.said_failed = report.status not in GOOD_ENDS
        for load in self.loads:
            if (
                load.workflow == report.run
                and load.is_open
                and not (load.only_took_plan and load.started_at is not None)
            ):
                load.presumed = "unfinished"
                self._settle(load)

    def _hear_workflow(self, now, name):
        workflow = self.workflows.setdefault(name, Workflow(now))
        workflow.heard_at = now
        return workflow

    def _is_silent(self, now, load):
        heard_at = max(load.heard_at, load.beat_at)
        if load.status == "PLANNED":
            heard_at = max(heard_at, self.workflows[load.workflow].heard_at)
        return now - heard_at >= (TIMEOUTS[load.table] if load.is_open else 5 * MINUTE)

    def _time_out(self, now, loads):
        for load in loads:
            if self._is_silent(now, load):
                load.holds = False
                if load.is_open:
                    load.presumed, load.timed_out_at = "timed_out", now

    def _latest_time(self, table, but=None):
        return max((load.last_report_at for load in self.of(table) if load is not but), default=-INFINITY)

    def merge_if_free(self, now):
        if self.merge_waits and not self.of(TARGET):
            self.means[TARGET], self.merge_waits = ORDERS, False
        elif self.merge_waits:
            self._time_out(now, self.of(ORDERS, TARGET))
            self.merge_waits = not self.merge(now, TARGET)

"""What really happens, which no rule can change: who is at work on a table, and which rows have landed.

It goes by what the pipelines did and were told, so it also catches a rule that is itself wrong.
"""

from dataclasses import dataclass

from tests.system.stories.model import FAILURES, REPLACING
from tests.system.stories.script import END, MINUTE, START


@dataclass
class Job:
    table: str
    # It copies the rows above `low`, up to `high`.
    low: int = 0
    high: int = 0
    failed: bool = False
    was_given_table: bool = False
    has_stopped: bool = False
    beat_at: float | None = None


class Truth:
    def __init__(self):
        self.jobs, self.vouched_for, self.seen = {}, {}, set()

    def report(self, now, report, proceed=False, handed=None):
        if report.table is None or report in self.seen:
            return
        self.seen.add(report)
        job = self.jobs.setdefault((report.run, report.table), Job(report.table))
        if report.step == START and report.awaited:
            job.was_given_table = proceed
            job.low = handed if isinstance(handed, int) and report.load_type not in REPLACING else 0
        if report.heartbeats or job.beat_at is not None:
            self.heartbeat(now, report.run, report.table)
        if isinstance(report.value, int):
            job.high = report.value
        job.failed |= report.status in FAILURES
        job.has_stopped |= report.step in (END, None)

    def heartbeat(self, now, run, table):
        job = self.jobs[run, table]
        # After a long silence nobody can know that it is alive.
        job.has_stopped |= job.beat_at is not None and now - job.beat_at > 5 * MINUTE
        job.beat_at = now

    def release(self, run, table):
        self.jobs[run, table].has_stopped = True

    def set_watermark(self, table, value):
        """The operator vouches for the rows up to this value."""
        self.vouched_for[table] = value

    def at_work(self, now, names):
        """The runs that were given a table of these names, and are known to be alive."""
        return [
            run
            for (run, _), job in self.jobs.items()
            if job.table in names and job.was_given_table and not job.has_stopped
            if job.beat_at is not None and now - job.beat_at < 5 * MINUTE
        ]

    def landed(self, names):
        """The value up to which no row is missing."""
        reached = max(self.vouched_for.get(name, 0) for name in names)
        for job in sorted(self.jobs.values(), key=lambda job: job.low):
            if job.table in names and not job.failed and job.low <= reached:
                reached = max(reached, job.high)
        return reached

"""The daily verification, which is made due again and again."""

from contextlib import contextmanager

from tests.system.faults.callers import becomes
from tests.system.faults.gates import Gate

FIRST = "from monitoring.audit.tasks import request_verification; request_verification(None, '')"
JOBS = "SELECT id FROM monitoring_job WHERE kind = 'verification'"
INCIDENTS = "SELECT kind FROM alerts_incident WHERE kind LIKE 'audit%' AND resolved_at IS NULL"


class Verifications:
    def __init__(self, stack, alerts):
        self.stack, self.alerts = stack, alerts
        self._storing = Gate(stack, "INSERT ON monitoring_verification")
        ends = "NEW.kind = 'verification' AND NEW.finished_at IS NOT NULL"
        self._ending = Gate(stack, "UPDATE ON monitoring_job", ends)
        # A new installation has its first on the next day.
        stack.run("shell", "--command", FIRST)

    @contextmanager
    def before_its_result(self):
        with self._held_at(self._storing):
            yield
        has_broken_off = self._results()[-1]["error"] is not None
        becomes(lambda: self.stack.sql(INCIDENTS), [{"kind": "audit_unverified"}] * has_broken_off)

    @contextmanager
    def after_its_result(self):
        with self._held_at(self._ending):
            yield
        assert self._results()[-1]["error"] is None

    @contextmanager
    def _held_at(self, gate):
        self._wait_for_the_end()
        with gate.holding(self._make_due):
            yield
        self._wait_for_the_end()

    def _make_due(self):
        self.stack.sql("UPDATE monitoring_verification SET finished_at = finished_at - interval '25 hours'")

    def _wait_for_the_end(self):
        becomes(lambda: self.stack.sql(f"{JOBS} AND finished_at IS NULL"), [])

    def _results(self):
        return self.stack.sql(
            "SELECT error, damage, missing_triggers FROM monitoring_verification ORDER BY id"
        )

    def assert_all_is_well(self):
        with self.after_its_result():
            pass
        results = self._results()
        assert len(results) == len(self.stack.sql(JOBS))
        assert [result for result in results if result["damage"] or result["missing_triggers"]] == []
        becomes(lambda: self.stack.sql(INCIDENTS), [])
        has_broken_off = any(result["error"] for result in results)
        becomes(lambda: "Verification broke off" in str(self.alerts.webhook.received), has_broken_off)

    def __str__(self):
        results = self._results()
        return f"{len(results)} verifications, of which {sum(bool(r['error']) for r in results)} broke off"

"""Failures that nothing mends, and a webhook that must hear of each."""

import random
import string
from contextlib import contextmanager

from tests.support.server import wait_until
from tests.system.faults.callers import PATIENCE, becomes


class Alerts:
    def __init__(self, webhook):
        self.webhook = webhook
        self.variables = {"YRES_ALERT_DEFAULT": webhook.url}
        self.causes = []
        self._chance = random.Random(0)

    def expect(self, words=None):
        """Gives these words or a new one, which a notice must quote."""
        self.causes.append(words or self._word())
        return self.causes[-1]

    def _word(self):
        # In letters that no number has, since errors that differ only in numbers count as one cause.
        return "".join(self._chance.choices(string.ascii_lowercase[6:], k=12))

    def fail_a_table(self, ledger):
        table, cause = self._word(), self.expect()
        ledger.report(
            {"PipelineID": table, "Table": table, "Status": "Failed", "EventID": table, "Log": cause}
        )

    @contextmanager
    def under_way(self, ledger):
        """Meanwhile a notice has been sent, but not answered, and so not marked as sent."""
        self.webhook.answering.clear()
        before = len(self.webhook.received)
        self.fail_a_table(ledger)
        wait_until(lambda: len(self.webhook.received) > before, PATIENCE)
        yield
        self.webhook.answering.set()

    def times_heard(self):
        """Waits until every failure has been heard of. A summary of many notices names no tables."""

        def counts():
            messages = list(map(str, self.webhook.received))
            return {cause: sum(cause in message for message in messages) for cause in self.causes}

        becomes(lambda: [cause for cause, times in counts().items() if not times], [])
        return list(counts().values())

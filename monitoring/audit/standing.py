"""How the audit trail stands: the one answer that the page, the incidents and the notices give."""

from datetime import datetime
from enum import StrEnum

from config_log.models import Environment
from monitoring.models import Job, Verification


class State(StrEnum):
    """The first that fits holds. Only the last is good."""

    DAMAGED = "Damaged"
    FAILED = "Could not verify"
    NEVER = "Not verified yet"
    OVERDUE = "Overdue"
    UNGUARDED = "Guards are missing"
    WHOLE = "Whole"


class Standing:
    def __init__(self) -> None:
        self.last = Verification.objects.order_by("pk").last()
        # One that breaks off says nothing of the damage that was found before it.
        self.completed = self.last
        if self.last and self.last.error:
            self.completed = Verification.objects.filter(error=None).order_by("pk").last()
        self.job = Job.objects.filter(kind=Job.Kind.VERIFICATION, finished_at=None).order_by("pk").first()

    @property
    def kept_digest(self) -> str:
        """Later verifications check it too, until someone takes it away. Else its mismatch would pass."""
        return self.last.kept_digest if self.last else ""

    def state(self, now: datetime) -> State:
        if self.completed and self.completed.damaged:
            return State.DAMAGED
        if self.last is None:
            return State.NEVER
        if self.last.error:
            return State.FAILED
        if self.last.is_overdue(now):
            return State.OVERDUE
        return State.UNGUARDED if self.last.missing_triggers else State.WHOLE


def home_environment() -> Environment:
    """The trail spans all environments, and an incident or a notice needs one. Best is one that alerts."""
    return min(
        Environment.objects.all() or [Environment.objects.named(Environment.DEFAULT)],
        key=lambda each: (not each.alerts_enabled, each.name != Environment.DEFAULT, each.pk),
    )

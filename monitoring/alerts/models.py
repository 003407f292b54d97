from datetime import datetime

from django.db import models

from monitoring.alerts.deadlines.models import (
    DeadlinePeriod,
    Delivery,
    MaintenanceWindow,
    MonthTally,
    SourceExpectation,
)
from monitoring.alerts.findings.models import CheckedLoad, Finding
from monitoring.alerts.forecast.models import Forecast, LearnedHabit
from monitoring.alerts.incidents.models import Incident, Note, Symptom
from monitoring.alerts.notifications.models import AlertRule, ChannelTest, Digest, LastNotification, Notice
from monitoring.alerts.trends.models import Growth
from yres.lib.roles import Role, grant

__all__ = [
    "AlertRule",
    "ChannelTest",
    "CheckedLoad",
    "DeadlinePeriod",
    "Delivery",
    "Digest",
    "Finding",
    "Forecast",
    "Growth",
    "Incident",
    "LastNotification",
    "LearnedHabit",
    "MaintenanceWindow",
    "MonthTally",
    "Note",
    "Notice",
    "Progress",
    "SourceExpectation",
    "Symptom",
]

grant(Role.VIEWER, "alerts.view_*")


class ProgressManager(models.Manager["Progress"]):
    def lock(self, name: str) -> "Progress":
        """The chore's row, held until the transaction ends, so that two workers take turns."""
        return self.select_for_update().get_or_create(name=name)[0]

    def of(self, name: str) -> datetime | None:
        return self.filter(name=name).values_list("at", flat=True).first()


class Progress(models.Model):
    """Up to what time a chore of the sweep has done its work."""

    name = models.CharField(primary_key=True)
    at = models.DateTimeField(null=True)

    objects = ProgressManager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name

    def reach(self, at: datetime) -> None:
        self.at = at
        self.save(update_fields=["at"])

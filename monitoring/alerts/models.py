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
from monitoring.alerts.progress import Progress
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

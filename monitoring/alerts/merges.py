"""Keeps a merge and the chores that store something for each table out of each other's way.

Those chores lock no table. With a merge in their midst they would write rows for a table that is gone, and
take the problems that have moved to the other table for solved.
"""

from typing import Any

from monitoring.alerts.deadlines.periods import CHORE as DELIVERIES
from monitoring.alerts.forecast.sweep import CHORE as FORECAST
from monitoring.alerts.models import Progress
from monitoring.alerts.progress import INCIDENTS
from monitoring.alerts.trends.sweep import CHORE as TRENDS


def hold_off_chores(**signal: Any) -> None:
    # Against the sweep's order, so that a merge waits for one chore and does not trail through them all.
    for chore in (TRENDS, DELIVERIES, INCIDENTS, FORECAST):
        Progress.objects.lock(chore)

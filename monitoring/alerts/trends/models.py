from django.db import models

from config_log.environments.models import InEnvironment
from loadmanagement.models import UsedTable
from monitoring.alerts.forecast.models import row_of


class Growth(InEnvironment):
    """How a table's loads have grown, kept since a year of every table's loads is too much for a page."""

    table = row_of(UsedTable, primary_key=True)
    # Its weeks are counted back from this.
    measured_at = models.DateTimeField()
    is_outdated = models.BooleanField(default=False, help_text="Older loads have changed since.")
    # Each is a `Trend`, or empty if there is none. The lists are ranked by the numbers.
    runtime = models.JSONField(null=True)
    seconds_added = models.FloatField(null=True)
    rows = models.JSONField(null=True)
    times_larger = models.FloatField(null=True)

    class Meta:
        app_label = "alerts"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Growth of table {self.pk}"

from typing import Any

from django.db import models

from config_log.environments.models import InEnvironment
from loadmanagement.models import UsedTable
from monitoring.alerts.forecast.method import State


def row_of(model: Any, **options: Any) -> Any:
    """The key is not checked, since a sweep must not wait for a table's row."""
    return models.OneToOneField(model, models.CASCADE, related_name="+", db_constraint=False, **options)


class LearnedHabit(models.Model):
    """A table's `Habit`, kept since reading every table's history would take too long for each sweep."""

    table = row_of(UsedTable, primary_key=True)
    # Empty while the table has too little history.
    habit = models.JSONField(null=True)
    # A checksum of its last good load, its inputs and its zone. It is learned again when that changes.
    basis = models.BigIntegerField(null=True)
    learned_at = models.DateTimeField()

    class Meta:
        app_label = "alerts"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Habit of table {self.pk}"


class Forecast(InEnvironment):
    """What the last sweep expected of a table's next good load, or of the last that a product needs."""

    table = row_of(UsedTable, null=True)
    product = row_of("lineage.Product", null=True)
    expected_at = models.DateTimeField()
    # The deadline that this load is for, or when the table gets too old.
    due_at = models.DateTimeField(null=True)
    at_risk = models.BooleanField()

    state = models.CharField(choices=[(state.value, state.name.capitalize()) for state in State])
    starts_at = models.DateTimeField()
    usual_start = models.DateTimeField(null=True)
    usual_seconds = models.FloatField()
    # The attempt that is running, or that has failed.
    load_id = models.BigIntegerField(null=True)
    # The table whose load this waits for, and the one at the head of that chain, which may be its own.
    after_id = models.BigIntegerField(null=True)
    first_id = models.BigIntegerField()

    class Meta:
        app_label = "alerts"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Forecast {self.pk}"

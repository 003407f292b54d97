from datetime import timedelta
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone

from config_log.environments.models import InEnvironment
from config_log.models import Environment, Tracked, track
from loadmanagement.models import LoadLog, UsedTable
from loadmanagement.tables.expectations import DeadlineSettings
from yres.lib.input.names import MAX_NAME_LENGTH, fold
from yres.lib.input.text import clean
from yres.lib.roles import Role, grant

LONGEST_WINDOW = timedelta(days=366)


class SourceExpectation(DeadlineSettings, Tracked):
    """The owner, the deadline and the holidays of those tables of a source that have none of their own."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+")
    source = models.CharField(max_length=MAX_NAME_LENGTH)

    class Meta:
        app_label = "alerts"
        verbose_name = "source deadline"
        ordering = ["source"]

    def __str__(self) -> str:
        return self.source

    def clean(self) -> None:
        super().clean()
        others = SourceExpectation.objects.filter(environment_id=self.environment_id).exclude(pk=self.pk)
        if fold(self.source) in map(fold, others.values_list("source", flat=True)):
            raise ValidationError({"source": "This source has a deadline already."})


track(SourceExpectation)


class MaintenanceWindow(Tracked):
    """A time in which nothing is expected of a table, of a source's tables, or of a whole environment."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    reason = models.CharField(max_length=MAX_NAME_LENGTH)
    source = models.CharField(
        max_length=MAX_NAME_LENGTH,
        blank=True,
        help_text="With neither a source nor a table, it covers the whole environment.",
    )
    table = models.ForeignKey(UsedTable, models.CASCADE, null=True, blank=True, related_name="+")
    # Tells the sweep which deliveries to judge again.
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        app_label = "alerts"
        ordering = ["-starts_at", "-id"]

    def __str__(self) -> str:
        return f"Maintenance of {self.scope}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.reason, self.source = clean(self.reason.strip()), clean(self.source.strip())
        super().save(*args, **kwargs)

    @property
    def scope(self) -> str:
        return str(self.table or self.source or "all tables")

    @property
    def has_begun(self) -> bool:
        return self.starts_at <= timezone.now()

    def clean(self) -> None:
        super().clean()
        if self.source and self.table_id:
            raise ValidationError({"source": "Give a source or a table, not both."})
        if self.table_id and not self.environment.tables.filter(pk=self.table_id).exists():
            raise ValidationError({"table": f"There is no table {self.table_id}."})
        if not (self.starts_at and self.ends_at):
            return
        if self.ends_at <= self.starts_at:
            raise ValidationError({"ends_at": "It must be after the start."})
        if self.ends_at - self.starts_at > LONGEST_WINDOW:
            raise ValidationError({"ends_at": f"A window lasts at most {LONGEST_WINDOW.days} days."})
        if (stored := MaintenanceWindow.objects.filter(pk=self.pk).first()) and stored.has_begun:
            self._keep_the_past(stored)

    def _keep_the_past(self, stored: "MaintenanceWindow") -> None:
        """What a window has excused stays excused."""
        if (self.starts_at, fold(self.source), self.table_id) != (
            stored.starts_at,
            fold(stored.source),
            stored.table_id,
        ):
            raise ValidationError("It has begun, so only its end and its reason can change.")
        # An end that has just passed means "now".
        self.ends_at = max(self.ends_at, min(stored.ends_at, timezone.now()))


track(MaintenanceWindow, ignore=["changed_at"])
grant(Role.OPERATOR, "alerts.*_maintenancewindow")


def _subject(model: Any) -> Any:
    """The key is not checked, since a sweep must not wait for a table's row."""
    return models.ForeignKey(
        model, models.CASCADE, null=True, related_name="+", db_constraint=False, db_index=False
    )


class DeadlinePeriod(InEnvironment):
    """A stretch of time in which one deadline or maximum age applied to a table or a product.

    Its deliveries are always judged by the copy here, so a changed deadline leaves them alone.
    """

    table = _subject(UsedTable)
    product = _subject("lineage.Product")
    deadline = models.CharField()
    zone = models.CharField()
    max_age_seconds = models.PositiveIntegerField(null=True)
    holidays = models.CharField()
    product_table_ids = ArrayField(models.BigIntegerField())
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(null=True)
    # Only the first one also judges the loads from before its start.
    is_first = models.BooleanField()

    # Between these, each cycle's end has its delivery, or is stale.
    recorded_since = models.DateTimeField()
    recorded_until = models.DateTimeField()
    # When its next delivery may fall due.
    next_at = models.DateTimeField(null=True)
    # The cycles that end between these are still to be judged, or judged again.
    stale_since = models.DateTimeField(null=True)
    stale_until = models.DateTimeField(null=True)

    class Meta:
        app_label = "alerts"
        default_permissions = ()
        indexes = [models.Index(fields=["table"], name="period_of_table")]

    def __str__(self) -> str:
        return f"Deadline period {self.pk}"

    @property
    def table_ids(self) -> list[int]:
        return [self.table_id] if self.table_id else self.product_table_ids


class Outcome(models.TextChoices):
    """The worst comes last."""

    EXCUSED = "excused", "Excused"
    ON_TIME = "on_time", "On time"
    LATE = "late", "Late"
    MISSED = "missed", "Missed"


NOT_IN_TIME = (Outcome.LATE, Outcome.MISSED)


class Delivery(InEnvironment):
    """What became of one deadline of a table or a product, or of one day of its maximum age."""

    period = models.ForeignKey(
        DeadlinePeriod, models.CASCADE, related_name="deliveries", db_constraint=False, db_index=False
    )
    table = _subject(UsedTable)
    product = _subject("lineage.Product")
    # The deadline as it was scheduled, or the last second of a maximum age's day.
    cycle_end = models.DateTimeField()
    due_at = models.DateTimeField()
    day = models.DateField(help_text="The date of `due_at`, in the deadline's zone.")
    # A load that started before this did not count.
    begins_at = models.DateTimeField()
    outcome = models.CharField(choices=Outcome)
    delivered_at = models.DateTimeField(null=True)
    load = models.ForeignKey(
        LoadLog, models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False
    )
    late_seconds = models.GeneratedField(
        expression=models.Case(
            models.When(outcome=Outcome.ON_TIME, then=0.0),
            models.When(
                outcome=Outcome.LATE,
                then=models.Func(
                    models.F("delivered_at") - models.F("due_at"),
                    template="date_part('epoch', %(expressions)s)",
                    output_field=models.FloatField(),
                ),
            ),
        ),
        output_field=models.FloatField(null=True),
        db_persist=True,
        null=True,
    )
    # How long before its deadline it arrived. It is negative if it was late, and empty for a maximum age.
    margin_seconds = models.IntegerField(null=True)
    excuse = models.CharField(null=True)
    retroactive = models.BooleanField(help_text="It is from before there was any deadline.")

    class Meta:
        app_label = "alerts"
        verbose_name_plural = "deliveries"
        default_permissions = ("view",)
        constraints = [models.UniqueConstraint(fields=["period", "cycle_end"], name="one_delivery_a_cycle")]
        indexes = [
            models.Index(fields=["environment", "due_at", "id"], name="delivery_by_time"),
            models.Index(fields=["table", "due_at"], name="delivery_of_table"),
            models.Index(
                fields=["product", "due_at"], condition=~Q(product=None), name="delivery_of_product"
            ),
            models.Index(
                fields=["period", "cycle_end"], condition=Q(outcome__in=NOT_IN_TIME), name="delivery_late"
            ),
        ]

    def __str__(self) -> str:
        return f"Delivery {self.pk}"


class MonthTally(models.Model):
    """A period's deliveries of one month, packed. A month has 200,000, too many for a page to read."""

    period = models.ForeignKey(
        DeadlinePeriod, models.CASCADE, related_name="+", db_constraint=False, db_index=False
    )
    month = models.DateField(db_index=True)
    # A character for each delivery: 4 times its day of the month, plus its outcome's position in `Outcome`.
    codes = models.TextField()
    # Those that there are, as a JSON array.
    margins = models.TextField()

    class Meta:
        app_label = "alerts"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["period", "month"], name="one_tally_a_month")]

    def __str__(self) -> str:
        return f"Month tally {self.pk}"

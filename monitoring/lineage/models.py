from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from config_log.models import Environment, Tracked, track
from loadmanagement.models import UsedTable
from loadmanagement.tables.expectations import DeadlineSettings
from yres.lib.input.names import name_key
from yres.lib.input.text import clean
from yres.lib.roles import Role, grant

grant(Role.VIEWER, "lineage.view_*")


class InputList(models.Model):
    """What a report named as inputs. Loads hold its key, so that those of every night share one row."""

    key = models.UUIDField(primary_key=True)
    # Each is a `Reference`.
    references = models.JSONField()
    # When it was found that no load names it. A report that does empties this again.
    unused_since = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Inputs {self.pk}"


class WarehouseView(models.Model):
    """A view in a warehouse, with the tables and views that it reads, all as `database.schema.name`."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+")
    warehouse = models.CharField()
    name = models.CharField()
    reads = ArrayField(models.CharField())

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Assessment(models.Model):
    """What the last sweep saw of a table that is late or has inputs. `views.sql` builds health on it."""

    # The key is not checked, since a sweep must not wait for a table's row.
    table = models.OneToOneField(
        UsedTable, models.CASCADE, primary_key=True, related_name="+", db_constraint=False
    )
    # The table's last good load at the time, and its start.
    load_id = models.BigIntegerField(null=True)
    load_at = models.DateTimeField(null=True)
    late_since = models.DateTimeField(null=True)
    # If another table is why it is late: that table, and a sentence that names it.
    root_id = models.BigIntegerField(null=True)
    late_cause = models.TextField(null=True)
    # Its inputs, but for those that it also feeds.
    input_ids = ArrayField(models.BigIntegerField())

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Assessment of table {self.pk}"


class Outlook(models.Model):
    """When a table will be late, by its own deadline or a product's. `views.sql` compares that with now."""

    # The keys are not checked, since a sweep must not wait for their rows.
    table = models.ForeignKey(UsedTable, models.CASCADE, related_name="+", db_constraint=False)
    product = models.ForeignKey("Product", models.CASCADE, null=True, related_name="+", db_constraint=False)
    # A digest of the deadline and its excuses.
    terms = models.UUIDField()
    # The finish of the table's last good load, and from when it is late with no other, if that is known.
    loaded_at = models.DateTimeField(null=True)
    late_at = models.DateTimeField(null=True)
    # For any other load: the maximum age, or the last deadline and the next ones that are not excused.
    max_age_seconds = models.BigIntegerField(null=True)
    due_times = ArrayField(models.DateTimeField())

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Outlook of table {self.table_id}"


class Review(models.Model):
    """What an environment's loads were last judged by. While that holds, a sweep judges only what is new."""

    environment = models.OneToOneField(
        Environment, models.CASCADE, primary_key=True, related_name="+", db_constraint=False
    )
    digest = models.UUIDField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Review of environment {self.pk}"


class SeenLoad(models.Model):
    """The version of a load that a sweep has seen. Kept only while sweeps still look at loads of that age."""

    load_id = models.BigIntegerField(primary_key=True)
    changed_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Load {self.load_id}"


class DismissedMatch(models.Model):
    """Somebody has said that an outside dataset is not this table."""

    table = models.ForeignKey(UsedTable, models.CASCADE, related_name="+")
    dataset = models.CharField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.dataset


class Check(models.Model):
    """A test of a table's data, known by its name."""

    key = models.UUIDField(unique=True, editable=False)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+", db_index=False)
    table = models.ForeignKey(UsedTable, models.CASCADE, null=True, related_name="checks")
    # The outside dataset that it tests, until a table appears for that.
    dataset = models.CharField(default="")
    name = models.CharField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class CheckResult(models.Model):
    class Severity(models.TextChoices):
        ERROR = "error"
        WARN = "warn"

    # Django keeps the name `check` for itself.
    of_check = models.ForeignKey(Check, models.CASCADE, related_name="results", db_index=False)
    environment = models.ForeignKey(
        Environment, models.CASCADE, related_name="+", db_index=False, db_constraint=False
    )
    passed = models.BooleanField()
    severity = models.CharField(choices=Severity)
    failing_rows = models.BigIntegerField(null=True)
    log = models.TextField(null=True)
    datetime = models.DateTimeField("time")
    heard_at = models.DateTimeField()
    event_key = models.UUIDField(null=True, editable=False)
    # The run that was only this test, and failed if this did.
    run_key = models.UUIDField(null=True, editable=False)
    dismissed_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ("view",)
        constraints = [
            models.UniqueConstraint(
                fields=["of_check", "event_key"], condition=~Q(event_key=None), name="one_result_an_event"
            )
        ]
        indexes = [
            models.Index(fields=["of_check", "datetime"], name="result_of_check"),
            models.Index(fields=["environment", "datetime", "id"], name="result_by_time"),
            models.Index(fields=["of_check"], condition=Q(passed=False), name="result_failed"),
            models.Index(fields=["run_key"], condition=Q(passed=False), name="result_failed_in_run"),
            models.Index(fields=["heard_at"], name="result_by_arrival"),
        ]

    def __str__(self) -> str:
        return f"Check result {self.pk}"


class Product(DeadlineSettings, Tracked):
    """A report or a dashboard that people rely on."""

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="products")
    name = models.CharField(max_length=200)
    key = models.UUIDField(unique=True, editable=False)
    tables = models.ManyToManyField(UsedTable, related_name="products")
    # A product owes nothing from before this.
    registered_at = models.DateTimeField(default=timezone.now, db_default=Now(), editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.name = clean(self.name.strip())
        self.key = name_key(self.environment_id, self.name)
        super().save(*args, **kwargs)

    def clean(self) -> None:
        super().clean()
        if self.environment_id and self.name:
            same = Product.objects.filter(key=name_key(self.environment_id, clean(self.name)))
            if other := same.exclude(pk=self.pk).first():
                raise ValidationError({"name": f"There is a product of this name, with the id {other.pk}."})


track(Product, ignore=["key"])

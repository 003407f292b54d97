from django.db import models
from django.db.models import Q

from config_log.models import Environment


class ImportedLoad(models.Model):
    """A load that came from a warehouse's own logs. It outlives the load, as the old id on rows does."""

    load_id = models.BigIntegerField(primary_key=True)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+", db_index=False)
    warehouse = models.CharField()
    old_id = models.BigIntegerField(null=True, help_text="Its RowId, if the old LoadLog had it.")

    class Meta:
        app_label = "monitoring"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["old_id", "warehouse"],
                condition=Q(old_id__isnull=False),
                name="load_is_imported_once",
            )
        ]

    def __str__(self) -> str:
        return f"Load {self.load_id}"


class ImportedRun(models.Model):
    """How much of an old run was imported. A run that has no such row has reported to Yres itself."""

    key = models.UUIDField(primary_key=True)
    warehouse = models.CharField()
    rows = models.BigIntegerField()
    last_at = models.DateTimeField()

    class Meta:
        app_label = "monitoring"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Run {self.key}"


class ReservedIds(models.Model):
    """Load ids that Yres has skipped, so that a warehouse's old loads can keep theirs."""

    warehouse = models.CharField()
    first = models.BigIntegerField()
    last = models.BigIntegerField()

    class Meta:
        app_label = "monitoring"
        default_permissions = ()
        verbose_name_plural = "reserved ids"

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"

from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from config_log.models import Tracked, track

# One is due every day. The rest allows for the time that it takes, and for a change of the clocks.
OVERDUE_AFTER = timedelta(hours=26)


class Verification(models.Model):
    """What one run of the worker found in the audit trail, or why it did not get to the end."""

    # Empty for the daily one.
    requested_by = models.CharField(null=True)
    finished_at = models.DateTimeField(default=timezone.now)
    error = models.TextField(null=True)
    # A digest from outside Yres that the chain had to have.
    kept_digest = models.CharField(default="")
    # That of the last seal that was checked.
    digest = models.CharField(default="")

    rows = models.BigIntegerField(default=0)
    purged = models.BigIntegerField(default=0)
    unsealed = models.BigIntegerField(default=0)
    # Each count comes with the words for the first of its kind.
    damaged = models.BigIntegerField(default=0)
    damage = models.JSONField(default=list)
    edited = models.BigIntegerField(default=0)
    edits = models.JSONField(default=list)
    corrected = models.JSONField(default=dict, help_text="By the id of the environment.")
    corrections = models.JSONField(default=list, help_text="The fields of each `Correction`.")
    missing_triggers = models.JSONField(default=list)

    class Meta:
        app_label = "monitoring"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Verification {self.pk}"

    def is_overdue(self, now: datetime) -> bool:
        return now - self.finished_at > OVERDUE_AFTER


class AuditChannel(Tracked):
    """An alert channel that gets the chain's digest after each verification."""

    channel = models.CharField(
        max_length=100,
        unique=True,
        help_text="Choose one whose messages the database's administrators cannot change, such as a kept "
        "mailbox. Each YRES_ALERT_NAME setting is a channel.",
    )

    class Meta:
        app_label = "monitoring"
        ordering = ["channel"]

    def __str__(self) -> str:
        return self.channel


track(AuditChannel)

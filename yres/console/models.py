from django.conf import settings
from django.db import models

from config_log.models import Environment


class SeenErrors(models.Model):
    """How far one user has cleared the count of errors in one environment's process log."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+")
    last_line_id = models.BigIntegerField()

    class Meta:
        default_permissions = ("view",)
        verbose_name_plural = "seen errors"
        constraints = [models.UniqueConstraint(fields=["user", "environment"], name="one_count_per_user")]

    def __str__(self) -> str:
        return f"Errors up to line {self.last_line_id}"


class Submission(models.Model):
    """A form that was sent lately, so that it is known when it comes again."""

    digest = models.CharField(primary_key=True)
    sent_at = models.DateTimeField(auto_now_add=True, db_index=True)
    # Empty while the form is being carried out.
    led_to = models.TextField(default="")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Form sent at {self.sent_at}"

from django.db import models
from django.db.models import Q
from django.utils import timezone

from config_log.models import Environment
from loadmanagement.loads.statuses import Status


class Job(models.Model):
    """A request to the worker. It is a row and no message, so neither the broker nor a crash can lose it."""

    class Kind(models.TextChoices):
        LAUNCH = "launch"
        ROLLBACK = "rollback"
        RETENTION = "retention"
        VERIFICATION = "verification"

    # Empty for work on the whole installation.
    environment = models.ForeignKey(Environment, models.CASCADE, null=True, related_name="+")
    kind = models.CharField(choices=Kind)
    # Two requests of one kind with the same key ask for the same work.
    key = models.CharField()
    arguments = models.JSONField(default=dict)
    requested_by = models.CharField()
    requested_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    progress = models.TextField(default="")
    # The id of the record that the work has made, if any.
    result_id = models.BigIntegerField(null=True)
    error = models.TextField(null=True)

    class Meta:
        app_label = "monitoring"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "key"], condition=Q(finished_at=None), name="one_unfinished_job_per_key"
            )
        ]

    def __str__(self) -> str:
        return f"Job {self.pk}"

    @property
    def status(self) -> Status:
        if self.finished_at:
            return Status.FAILED if self.error else Status.SUCCEEDED
        return Status.RUNNING if self.started_at else Status.PLANNED

    def report(self, progress: str, result_id: int | None = None) -> None:
        self.progress, self.result_id = progress, result_id or self.result_id
        self.save(update_fields=["progress", "result_id"])

from django.contrib.postgres.indexes import GinIndex, HashIndex
from django.db import models
from django.db.models import Case, Q, Value, When

from config_log.environments.models import InEnvironment
from loadmanagement.loads.statuses import FailureKind, Status
from yres.lib.db.words import Words


class Workflow(InEnvironment):
    """One run of an orchestrator."""

    key = models.UUIDField(unique=True, editable=False)
    external_id = models.CharField("workflow id")
    name = models.CharField(null=True)
    trigger_name = models.CharField(null=True)
    # Until it reports a start, this is when we first heard of it.
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)
    heard_at = models.DateTimeField()
    # Set only when the workflow itself failed, as opposed to one of its loads.
    failure_kind = models.CharField(choices=FailureKind, null=True)
    error = models.TextField(null=True)
    error_essence = models.TextField(null=True, editable=False, help_text="Of a long error only.")
    # The last of the failures in its evidence, which is too large to read for that.
    failed_at = models.DateTimeField(null=True, editable=False)
    evidence = models.JSONField(default=dict, editable=False)
    # A failure of a load or a run in it was not mended in it.
    # `monitoring.runs.statuses` keeps this up to date.
    has_failed_part = models.BooleanField(db_default=False, editable=False)
    status = models.GeneratedField(
        expression=Case(
            When(Q(failure_kind__isnull=False) | Q(has_failed_part=True), then=Value(Status.FAILED.value)),
            When(finished_at=None, then=Value(Status.RUNNING.value)),
            default=Value(Status.SUCCEEDED.value),
        ),
        output_field=models.CharField(),
        db_persist=True,
        choices=Status,
    )

    class Meta:
        app_label = "loadmanagement"
        indexes = [
            models.Index(fields=["environment", "started_at", "id"], name="workflow_by_time"),
            # The latest rows of `vwWorkflow`, which holds all environments.
            models.Index(fields=["started_at"], name="workflow_by_start"),
            models.Index(fields=["id"], condition=Q(finished_at=None), name="workflow_open"),
            # The SQL views' `WorkflowID`.
            HashIndex(fields=["external_id"], name="workflow_by_external_id"),
            # Search in error text. A workflow that has not failed writes nothing to it.
            GinIndex(
                Words("error"),
                condition=Q(failure_kind__isnull=False),
                fastupdate=False,
                name="workflow_error_words",
            ),
        ]

    def __str__(self) -> str:
        return self.external_id

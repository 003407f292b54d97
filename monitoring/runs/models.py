from django.contrib.postgres.indexes import GinIndex, HashIndex
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Upper
from django.db.models.lookups import In

from config_log.environments.models import InEnvironment
from loadmanagement.loads.statuses import FailureKind, Status
from loadmanagement.models import LoadLog, Workflow
from yres.lib.db.words import ShortName, Words
from yres.lib.status_words import ALL_FAILURES


class LS_Pipeline(InEnvironment):
    """A run: one execution of a pipeline or package. Its loads carry its `key` as their `run_key`."""

    key = models.UUIDField(unique=True, editable=False)
    pipeline_id = models.CharField()
    pipeline_name = models.CharField(null=True)
    process = models.CharField(null=True)
    started_by = models.CharField(null=True)
    run_url = models.CharField(null=True)
    # A parent may report later than its child, or never, so it is named and not pointed at.
    parent_pipeline_id = models.CharField(null=True)
    parent_key = models.UUIDField(null=True, editable=False)
    workflow = models.ForeignKey(
        Workflow, models.DO_NOTHING, null=True, related_name="runs", db_constraint=False, db_index=False
    )
    joined_by_plan = models.BooleanField(
        db_default=False, editable=False, help_text="It never named its workflow, and only took a plan of it."
    )

    # Its earliest start; until it reports one, the time of the first report that we got.
    datetime = models.DateTimeField("time")
    announced = models.BooleanField(default=False, help_text="It has reported a start.")
    heard_at = models.DateTimeField()
    has_loads = models.BooleanField(default=False)

    # `monitoring.runs.statuses` keeps these two up to date.
    status = models.CharField(choices=Status, null=True, editable=False)
    failed_alone = models.BooleanField(
        db_default=False, editable=False, help_text="It failed, and none of its loads did."
    )

    # What the run said of itself, apart from any table. A run with loads takes its status from them too.
    own_status = models.CharField(choices=Status, null=True)
    failure_kind = models.CharField(choices=FailureKind, null=True)
    error = models.TextField(null=True)
    error_essence = models.TextField(null=True, editable=False, help_text="Of a long error only.")
    finished_at = models.DateTimeField(null=True)
    evidence = models.JSONField(default=dict, editable=False)
    shared_evidence = models.JSONField(default=dict, editable=False)

    class Meta:
        app_label = "monitoring"
        verbose_name = "run"
        indexes = [
            models.Index(fields=["environment", "datetime", "id"], name="run_by_time"),
            models.Index(fields=["parent_key"], condition=Q(parent_key__isnull=False), name="run_of_parent"),
            models.Index(fields=["workflow"], name="run_of_workflow"),
            models.Index(ShortName("pipeline_name"), F("datetime"), name="run_of_pipeline"),
            # The SQL views' `PipelineID`.
            HashIndex(fields=["pipeline_id"], name="run_by_pipeline_id"),
            models.Index(
                fields=["environment", "status", "datetime", "id"],
                condition=Q(status__in=[Status.FAILED, Status.RUNNING, Status.SKIPPED]),
                name="run_by_status",
            ),
            models.Index(fields=["workflow"], condition=Q(failed_alone=True), name="run_failed_alone"),
            # The sweep looks for runs that have failed or gone silent by their own reports.
            models.Index(
                fields=["own_status", "workflow"],
                condition=Q(own_status__isnull=False),
                name="run_with_own_status",
            ),
            # Search in error text. A run that has not failed writes nothing to it.
            GinIndex(
                Words("error"),
                condition=Q(own_status=Status.FAILED),
                fastupdate=False,
                name="run_error_words",
            ),
        ]

    def __str__(self) -> str:
        return self.pipeline_id


class PendingStatus(models.Model):
    """A run or a workflow whose stored status must be worked out again."""

    run_key = models.UUIDField(null=True)
    workflow_id = models.BigIntegerField(null=True)

    class Meta:
        app_label = "monitoring"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Pending status of {self.run_key or self.workflow_id}"


# In upper case, as `iexact` compares.
_HAS_FAILED = Q(In(Upper("status"), sorted(map(str.upper, ALL_FAILURES))))


class LS_Trans(InEnvironment):
    """A step: one line of a run's timeline.

    Its keys neither cascade nor are checked, since runs, loads and steps expire at different ages.
    A step never changes, except that one which came before its run's first load is given that load.
    """

    run = models.ForeignKey(
        LS_Pipeline, models.DO_NOTHING, related_name="steps", db_constraint=False, db_index=False
    )
    load = models.ForeignKey(
        LoadLog, models.DO_NOTHING, null=True, related_name="steps", db_constraint=False, db_index=False
    )
    datetime = models.DateTimeField("time")
    # A hash of the EventID, table, step and status. 64 bits are plenty within one run.
    event_key = models.BigIntegerField(null=True, editable=False)
    rows = models.BigIntegerField(null=True)
    duration_ms = models.BigIntegerField(null=True)
    step = models.CharField(null=True)
    status = models.CharField(null=True)
    process = models.CharField(null=True)
    log = models.TextField()
    metrics = models.JSONField(null=True)
    target = models.CharField(
        null=True, help_text="The table that it named, when no load could be found for it."
    )

    class Meta:
        app_label = "monitoring"
        verbose_name = "step"
        # Also the index for a run's steps.
        constraints = [models.UniqueConstraint(fields=["run", "event_key"], name="step_is_stored_once")]
        indexes = [
            models.Index(fields=["load"], name="step_of_load"),
            models.Index(fields=["environment", "datetime", "id"], name="step_by_time"),
            # Filters that few steps pass. Both are partial, so an ordinary step writes to neither.
            models.Index(
                "environment", "datetime", "id", Upper("status"), condition=_HAS_FAILED, name="step_failed"
            ),
            models.Index(
                fields=["environment", "datetime", "id"],
                condition=Q(metrics__isnull=False),
                name="step_with_metrics",
            ),
        ]

    def __str__(self) -> str:
        return self.step or f"Step {self.pk}"

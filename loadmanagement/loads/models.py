from datetime import timedelta
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex, HashIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce

from config_log.environments.models import InEnvironment
from loadmanagement.loads.judging import lowering_note
from loadmanagement.loads.statuses import OPEN, Backfill, FailureKind, Overruled, Process, Status
from loadmanagement.tables.models import UsedTable
from loadmanagement.workflows.models import Workflow
from yres.lib.db.words import ShortName, Words
from yres.lib.roles import Role, grant

ERROR_WORDS = Words("error")

_IS_OPEN = Q(status__in=OPEN)
_FORMER_TABLE = Coalesce("merged_from", 0)
_HAS_FAILED = Q(status=Status.FAILED)
_IS_UNUSUAL = Q(overlap=True) | Q(process__in=[Process.MATERIALIZE, Process.REFRESH])
# The one definition of a good load.
_IS_GOOD = Q(status=Status.SUCCEEDED, backfill=None, voided_by_id=None) & (
    Q(overruled=None) | Q(overruled=Overruled.SUPERSEDED)
)


def _flag(help_text: str, default: bool = False) -> Any:
    return models.BooleanField(db_default=default, editable=False, help_text=help_text)


class LoadLog(InEnvironment):
    """One attempt to fill one table. Its id is the audit key that pipelines stamp on warehouse rows.

    `LockedLoads` writes a row from a `state.Load`. A plain step, a heartbeat, a run that joins a workflow
    late and an operator's rollback each change a few columns in SQL of their own.
    """

    table = models.ForeignKey(UsedTable, models.PROTECT, related_name="loads", db_index=False)
    workflow = models.ForeignKey(
        Workflow, models.DO_NOTHING, null=True, related_name="loads", db_constraint=False, db_index=False
    )
    joined_by_plan = _flag("Its run never named the workflow, and only took its plan.")
    # The id of the table that it was a load of, if that was merged into this one.
    merged_from = models.BigIntegerField(null=True, editable=False)
    # The run is named by its key and described in copies, since it expires sooner than the load.
    run_key = models.UUIDField(null=True, editable=False)
    pipeline_id = models.CharField(null=True)
    pipeline_name = models.CharField(null=True)
    parent_pipeline_id = models.CharField(null=True)
    started_by = models.CharField(null=True)
    run_url = models.CharField(null=True)

    process = models.CharField(choices=Process, default=Process.LOAD)
    load_type = models.CharField(null=True)
    etl_date = models.DateTimeField("ETL date", null=True)
    map_index = models.IntegerField(null=True, help_text="Which of a mapped task's runs this is.")
    path = models.CharField(null=True, help_text="The whole path of the dataset that it wrote.")
    # The keys of the lists of inputs that its reports named.
    input_keys = ArrayField(models.UUIDField(), null=True, editable=False)
    # What the plan said.
    planned_by = models.CharField(null=True)
    trigger_name = models.CharField(null=True)
    source_type = models.CharField(null=True)
    script = models.TextField(null=True)

    status = models.CharField(choices=Status)
    failure_kind = models.CharField(choices=FailureKind, null=True)
    error = models.TextField(null=True)
    error_essence = models.TextField(null=True, editable=False, help_text="Of a long error only.")
    failed_step = models.TextField(null=True, help_text="The first step that failed without failing it.")
    unconfirmed = _flag("Its tool reports a success also for a run that it skipped.")
    backfill = models.CharField(choices=Backfill, null=True)
    good = models.GeneratedField(
        expression=_IS_GOOD,
        output_field=models.BooleanField(),
        db_persist=True,
        help_text="It succeeded, was not undone or voided by a failure, and is no backfill.",
    )

    planned_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    # The start, else the planned or the finish time. With the id, this is what "latest" goes by.
    happened_at = models.DateTimeField("time")
    moved_seconds = models.FloatField(
        db_default=0, help_text="What was added to the times that it sent, since its clock was slow."
    )
    # The latest time that its reports gave, as it was sent.
    last_sent_at = models.DateTimeField(null=True, editable=False)
    # The latest time of its plan, its reports and, once a failure is presumed, its heartbeats.
    # Empty while it is open, so that steps change no index.
    last_report_at = models.DateTimeField(null=True)
    # A good load must start after this to mend it: its finish or, for a presumed failure, `last_report_at`.
    failed_at = models.DateTimeField(null=True)
    # When a streaming job last said that it was running well.
    streamed_at = models.DateTimeField(null=True)
    # By our clock: its last report, its last heartbeat, and the last write that was more than a step.
    heard_at = models.DateTimeField()
    heartbeat_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField()

    holds_lock = models.BooleanField(default=False)
    locked_at = models.DateTimeField(null=True)
    unlocked_at = models.DateTimeField(null=True)
    blocked_by = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False
    )
    skipped_at = models.DateTimeField(null=True)
    overlap = models.BooleanField(default=False)
    overlapped_id = models.BigIntegerField(null=True, help_text="A load of its table that ran beside it.")

    read_rows = models.BigIntegerField(null=True)
    copied_rows = models.BigIntegerField(null=True)
    new_rows = models.BigIntegerField(null=True)
    delta_rows = models.BigIntegerField(null=True)
    closed_rows = models.BigIntegerField(null=True)
    deleted_rows = models.BigIntegerField(null=True)
    rejected_rows = models.BigIntegerField(null=True)
    counted_rows = models.BigIntegerField(null=True)
    compare_counts = _flag("Its rows read and copied should be equal.", default=True)

    # Masked. The evidence has it as it was sent.
    latest_record = models.CharField(null=True)
    # If its value became the watermark, its place in the order in which values did.
    watermark_at = models.DateTimeField(null=True, editable=False)
    watermark_refused = models.TextField(null=True, help_text="Why its value was held back, and what to do.")
    lowered_from = models.CharField(null=True, help_text="The watermark that it, or its failure, took back.")
    # The loads whose values were the watermark when it was planned and when it started.
    handed_ids = ArrayField(models.BigIntegerField(), null=True, editable=False)
    may_be_future = _flag("Its table allowed a watermark in the future when it ended.")
    sets_outright = _flag("It was good at a merge, so its value stands above earlier, higher ones.")
    voided_by_id = models.BigIntegerField(null=True, help_text="The load whose failure voided it.")
    overruled = models.CharField(choices=Overruled, null=True)
    voided = models.BooleanField(
        default=False, help_text="Its latest record no longer counts for the watermark."
    )

    # The state machine's own memory; the columns above follow from it.
    evidence = models.JSONField(default=dict, editable=False)
    presumption = models.JSONField(null=True, editable=False)

    class Meta:
        app_label = "loadmanagement"
        verbose_name = "load"
        permissions = [("release_load", "Can release a load")]
        constraints = [
            models.UniqueConstraint(
                fields=["table"], condition=Q(holds_lock=True), name="one_holder_per_table"
            ),
            # A run or a plan may have had a load of each of two tables that are one now.
            models.UniqueConstraint("run_key", "table", _FORMER_TABLE, name="one_load_per_run_and_table"),
            models.UniqueConstraint(
                "workflow",
                "table",
                _FORMER_TABLE,
                condition=Q(planned_at__isnull=False),
                name="one_plan_per_workflow_and_table",
            ),
            # A load that has failed keeps its table for as long as its run is known to be alive.
            models.CheckConstraint(
                condition=_IS_OPEN | _HAS_FAILED | Q(holds_lock=False), name="only_live_loads_hold_a_lock"
            ),
            models.CheckConstraint(
                condition=_IS_OPEN | Q(finished_at__isnull=False), name="final_loads_have_a_finish_time"
            ),
        ]
        indexes = [
            models.Index(fields=["environment", "happened_at", "id"], name="load_by_time"),
            models.Index(fields=["table", "happened_at", "id"], name="load_of_table"),
            models.Index(fields=["workflow", "table"], include=["status"], name="load_of_workflow"),
            models.Index(fields=["table"], condition=_IS_OPEN, name="load_open"),
            # With the kind in it, a filter on a rare one does not read the row of every failure.
            models.Index(
                fields=["environment", "happened_at", "id", "failure_kind"],
                condition=_HAS_FAILED,
                name="load_failed",
            ),
            # A run's status is that of its worst load, however many have succeeded.
            # Asking for a run keeps the planner from reading all of it to find a table's open loads.
            models.Index(
                fields=["run_key", "status"],
                condition=Q(run_key__isnull=False) & ~Q(status=Status.SUCCEEDED),
                name="load_worst_of_run",
            ),
            models.Index(fields=["workflow"], condition=_HAS_FAILED, name="load_failed_in_workflow"),
            models.Index(
                fields=["environment", "happened_at", "id"],
                condition=Q(status=Status.SKIPPED),
                name="load_skipped",
            ),
            # The SQL views' failures, which name no environment.
            models.Index(fields=["happened_at"], condition=_HAS_FAILED, name="load_failed_by_time"),
            # The SQL views' `PipelineID`. Hashed, since a long id does not fit in a B-tree.
            HashIndex(fields=["pipeline_id"], name="load_of_pipeline_id"),
            # Filters that few loads pass, and the one by which a poller follows outcomes.
            models.Index(
                fields=["environment", "happened_at", "id"], condition=_IS_UNUSUAL, name="load_unusual"
            ),
            models.Index(ShortName("load_type"), condition=Q(load_type__isnull=False), name="load_of_type"),
            models.Index(
                fields=["finished_at"], condition=Q(finished_at__isnull=False), name="load_by_finish"
            ),
            # Search in error text. With no pending list, a search never has to read one.
            GinIndex(ERROR_WORDS, condition=_HAS_FAILED, fastupdate=False, name="load_error_words"),
            # Sweeps look for the outcomes that are new or corrected since their last round.
            models.Index(fields=["changed_at"], condition=~_IS_OPEN, name="load_outcome_by_change"),
            # Each of these finds a table's last load of one sort, or those after a time.
            models.Index(fields=["table", "happened_at", "id"], condition=Q(good=True), name="load_good"),
            models.Index(
                fields=["table", "happened_at", "id"],
                condition=Q(input_keys__isnull=False) & (Q(good=True) | Q(streamed_at__isnull=False)),
                name="load_with_inputs",
            ),
            *(
                models.Index(
                    fields=["table", time, "id"],
                    condition=Q(**{f"{time}__isnull": False}),
                    name=f"load_by_{time}",
                )
                for time in ("last_report_at", "watermark_at", "failed_at", "streamed_at")
            ),
        ]

    def __str__(self) -> str:
        return f"Load {self.pk}"

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def is_releasable(self) -> bool:
        return self.is_open or self.holds_lock

    @property
    def watermark_note(self) -> str | None:
        """Says so if this load, or its failure, took the table's watermark back."""
        if self.lowered_from is None:
            return None
        return lowering_note(self.lowered_from, has_succeeded=self.status == Status.SUCCEEDED)

    @property
    def runtime(self) -> timedelta | None:
        if self.started_at and self.finished_at and self.status != Status.SKIPPED:
            return max(self.finished_at - self.started_at, timedelta())
        return None


class DeletedLoad(InEnvironment):
    """One rollback or reset of a warehouse table."""

    class Kind(models.TextChoices):
        ROLLBACK = "rollback", "Rollback"
        RESET = "reset", "Reset"

    # Drawn from the sequence of load ids: it is the `held_by` of the loads that it kept off the table.
    id = models.BigIntegerField(primary_key=True)
    table = models.ForeignKey(UsedTable, models.PROTECT, related_name="rollbacks")
    kind = models.CharField(choices=Kind)
    status = models.CharField(choices=Status, default=Status.RUNNING)
    deleted_by = models.CharField()
    reason = models.TextField()
    since = models.DateTimeField(
        "from", null=True, help_text="The time of the earliest load undone. Empty for a reset."
    )
    load_ids = ArrayField(
        models.BigIntegerField(),
        verbose_name="loads undone",
        default=list,
        help_text="Empty for a reset, which undoes all of the table's loads with a lower id.",
    )
    script = models.TextField()
    by_hand = models.BooleanField(default=False, help_text="The operator ran the script.")
    rows_deleted = models.BigIntegerField(null=True)
    rows_reopened = models.BigIntegerField(null=True)
    error = models.TextField(null=True)
    started_at = models.DateTimeField()
    rewound_at = models.DateTimeField("watermark taken back at", null=True)
    finished_at = models.DateTimeField(null=True)

    # With these, the warehouse can say how it ended when we were not there to hear it.
    warehouse = models.CharField()
    transaction_id = models.CharField(null=True, editable=False)
    etl_date = models.DateTimeField(null=True, editable=False)

    class Meta:
        app_label = "loadmanagement"
        verbose_name = "rollback or reset"
        verbose_name_plural = "rollbacks and resets"
        default_permissions = ["view"]
        permissions = [("roll_back", "Can roll back a load and reset a table")]
        indexes = [
            models.Index(fields=["environment", "started_at", "id"], name="deletion_by_time"),
            models.Index(fields=["id"], condition=Q(status=Status.RUNNING), name="deletion_unsettled"),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.pk}"

    @property
    def duration(self) -> timedelta | None:
        return self.finished_at - self.started_at if self.finished_at else None

    def undid(self, load_id: int) -> bool:
        if self.status != Status.SUCCEEDED:
            return False
        return load_id < self.pk if self.kind == self.Kind.RESET else load_id in self.load_ids


grant(Role.OPERATOR, "loadmanagement.roll_back")


class PurgedLoad(InEnvironment):
    """What retention leaves of a load, for as long as warehouse rows may carry its audit key: for good."""

    id = models.BigIntegerField("audit key", primary_key=True)
    table = models.ForeignKey(
        UsedTable, models.PROTECT, related_name="purged_loads", db_constraint=False, db_index=False
    )
    run_key = models.UUIDField(null=True, editable=False)
    pipeline_id = models.CharField(null=True)
    pipeline_name = models.CharField(null=True)
    parent_pipeline_id = models.CharField(null=True)
    started_by = models.CharField(null=True)
    status = models.CharField(choices=Status)
    etl_date = models.DateTimeField("ETL date", null=True)
    happened_at = models.DateTimeField("time")
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    purged_at = models.DateTimeField()

    class Meta:
        app_label = "loadmanagement"
        default_permissions = ["view"]
        indexes = [
            models.Index(fields=["table", "happened_at"], name="purged_load_of_table"),
            models.Index(fields=["run_key"], name="purged_load_of_run"),
        ]

    def __str__(self) -> str:
        return f"Load {self.pk}"


class PackageExecution(InEnvironment):
    """One execution of an SSIS package. Its id is the audit key that the package stamps on warehouse rows.

    The id is drawn from the sequence of load ids, so no audit key has two meanings. The row outlives
    its run, since it is what leads from the key to the package's loads.
    """

    id = models.BigIntegerField("execution log id", primary_key=True)
    run_key = models.UUIDField(unique=True, editable=False)
    pipeline_id = models.CharField("execution instance GUID")
    parent = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, related_name="children", db_constraint=False
    )
    package_name = models.CharField(null=True)
    package_id = models.CharField(null=True)
    version_build = models.BigIntegerField(null=True)
    machine_name = models.CharField(null=True)
    user_name = models.CharField(null=True)
    server_execution_id = models.BigIntegerField(null=True)
    # Until its begin event arrives, this is the time of the first event that did.
    started_at = models.DateTimeField()
    has_begun = models.BooleanField(default=False, editable=False)

    class Meta:
        app_label = "loadmanagement"
        verbose_name = "SSIS execution"
        indexes = [models.Index(fields=["environment", "started_at", "id"], name="execution_by_time")]

    def __str__(self) -> str:
        return f"Execution {self.pk}"

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.text
import django.db.models.lookups
import django.utils.timezone
import simple_history.models
from django.db import migrations, models

import yres.lib.db.words
from yres.lib.db.operations import Together

# Of a Python traceback, what follows its last frame. Of any other error, its start.
STORE_ESSENCES = r"""
    UPDATE monitoring_ls_pipeline SET error_essence = CASE
        WHEN strpos(error, marker) > 0 AND strpos(left(error, 1500), E'\n\nThe rest of its output:\n') = 0
        THEN left(substring(split_part(error, marker, -1) FROM '(?:^|\n)\S.*'), 6000)
        ELSE left(error, 6000)
    END
    FROM (VALUES ('Traceback (most recent call last):')) python (marker)
    WHERE own_status = 'FAILED' AND length(error) > 6000
"""


class Migration(migrations.Migration):
    dependencies = [
        ("config_log", "0002_roles_and_masking_key"),
        ("loadmanagement", "0002_good_loads_and_aliases"),
        ("monitoring", "0002_failed_load_expired"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="ls_trans",
            name="step_failed",
        ),
        Together(
            [
                migrations.CreateModel(
                    name="AuditChannel",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "channel",
                            models.CharField(
                                help_text="Choose one whose messages the database's administrators cannot change, such as a kept mailbox. Each YRES_ALERT_NAME setting is a channel.",
                                max_length=100,
                                unique=True,
                            ),
                        ),
                    ],
                    options={
                        "ordering": ["channel"],
                    },
                ),
                migrations.CreateModel(
                    name="HistoricalAuditChannel",
                    fields=[
                        (
                            "id",
                            models.BigIntegerField(
                                auto_created=True, blank=True, db_index=True, verbose_name="ID"
                            ),
                        ),
                        ("history_actor", models.CharField()),
                        ("history_changes", models.JSONField()),
                        (
                            "channel",
                            models.CharField(
                                db_index=True,
                                help_text="Choose one whose messages the database's administrators cannot change, such as a kept mailbox. Each YRES_ALERT_NAME setting is a channel.",
                                max_length=100,
                            ),
                        ),
                        ("history_user_id", models.BigIntegerField(null=True)),
                        ("history_id", models.AutoField(primary_key=True, serialize=False)),
                        ("history_date", models.DateTimeField(db_index=True)),
                        ("history_change_reason", models.CharField(max_length=100, null=True)),
                        (
                            "history_type",
                            models.CharField(
                                choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1
                            ),
                        ),
                    ],
                    options={
                        "verbose_name": "historical audit channel",
                        "verbose_name_plural": "historical audit channels",
                        "ordering": ("-history_date", "-history_id"),
                        "get_latest_by": ("history_date", "history_id"),
                    },
                    bases=(simple_history.models.HistoricalChanges, models.Model),
                ),
                migrations.CreateModel(
                    name="ImportedLoad",
                    fields=[
                        ("load_id", models.BigIntegerField(primary_key=True, serialize=False)),
                        (
                            "environment",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        ("warehouse", models.CharField()),
                        (
                            "old_id",
                            models.BigIntegerField(
                                help_text="Its RowId, if the old LoadLog had it.", null=True
                            ),
                        ),
                    ],
                    options={
                        "default_permissions": (),
                        "constraints": [
                            models.UniqueConstraint(
                                condition=models.Q(("old_id__isnull", False)),
                                fields=("old_id", "warehouse"),
                                name="load_is_imported_once",
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="ImportedRun",
                    fields=[
                        ("key", models.UUIDField(primary_key=True, serialize=False)),
                        ("warehouse", models.CharField()),
                        ("rows", models.BigIntegerField()),
                        ("last_at", models.DateTimeField()),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="Inbox",
                    fields=[
                        ("warehouse", models.CharField(primary_key=True, serialize=False)),
                        (
                            "environment",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        ("collected_at", models.DateTimeField()),
                        (
                            "read_until",
                            models.DateTimeField(
                                help_text="All rows that were committed by then are stored.", null=True
                            ),
                        ),
                        ("error", models.TextField(help_text="Why the last try failed.", null=True)),
                    ],
                    options={
                        "verbose_name_plural": "inboxes",
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="Job",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "environment",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        (
                            "kind",
                            models.CharField(
                                choices=[
                                    ("launch", "Launch"),
                                    ("rollback", "Rollback"),
                                    ("retention", "Retention"),
                                    ("verification", "Verification"),
                                ]
                            ),
                        ),
                        ("key", models.CharField()),
                        ("arguments", models.JSONField(default=dict)),
                        ("requested_by", models.CharField()),
                        ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("started_at", models.DateTimeField(null=True)),
                        ("finished_at", models.DateTimeField(null=True)),
                        ("progress", models.TextField(default="")),
                        ("result_id", models.BigIntegerField(null=True)),
                        ("error", models.TextField(null=True)),
                    ],
                    options={
                        "default_permissions": (),
                        "constraints": [
                            models.UniqueConstraint(
                                condition=models.Q(("finished_at", None)),
                                fields=("kind", "key"),
                                name="one_unfinished_job_per_key",
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="OwnKeys",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("link", models.CharField(db_index=True)),
                        ("first_key", models.BigIntegerField(null=True)),
                        ("checked_at", models.DateTimeField(auto_now=True)),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="PendingStatus",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("run_key", models.UUIDField(null=True)),
                        ("workflow_id", models.BigIntegerField(null=True)),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="Rerun",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "environment",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        ("workflow_key", models.UUIDField(db_index=True)),
                        ("retry_of", models.CharField()),
                        ("pipeline", models.CharField(null=True)),
                        (
                            "table_ids",
                            django.contrib.postgres.fields.ArrayField(
                                base_field=models.BigIntegerField(), size=None
                            ),
                        ),
                        (
                            "tables",
                            django.contrib.postgres.fields.ArrayField(
                                base_field=models.TextField(), size=None
                            ),
                        ),
                        (
                            "runs",
                            django.contrib.postgres.fields.ArrayField(
                                base_field=models.TextField(), size=None
                            ),
                        ),
                        ("launcher", models.CharField()),
                        ("reason", models.TextField()),
                        ("requested_by", models.CharField()),
                        ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                        (
                            "state",
                            models.CharField(
                                choices=[
                                    ("waiting", "Waiting"),
                                    ("launching", "Launching"),
                                    ("launched", "Launched"),
                                    ("failed", "Failed"),
                                    ("unanswered", "Unanswered"),
                                ],
                                default="waiting",
                            ),
                        ),
                        ("launched_at", models.DateTimeField(null=True)),
                        ("error", models.TextField(null=True)),
                        ("run_id", models.CharField(null=True)),
                        ("new_workflow_key", models.UUIDField(null=True)),
                    ],
                    options={
                        "permissions": [("run_again", "Can run a workflow again")],
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="ReservedIds",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("warehouse", models.CharField()),
                        ("first", models.BigIntegerField()),
                        ("last", models.BigIntegerField()),
                    ],
                    options={
                        "verbose_name_plural": "reserved ids",
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="Verification",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("requested_by", models.CharField(null=True)),
                        ("finished_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("error", models.TextField(null=True)),
                        ("kept_digest", models.CharField(default="")),
                        ("digest", models.CharField(default="")),
                        ("rows", models.BigIntegerField(default=0)),
                        ("purged", models.BigIntegerField(default=0)),
                        ("unsealed", models.BigIntegerField(default=0)),
                        ("damaged", models.BigIntegerField(default=0)),
                        ("damage", models.JSONField(default=list)),
                        ("edited", models.BigIntegerField(default=0)),
                        ("edits", models.JSONField(default=list)),
                        (
                            "corrected",
                            models.JSONField(default=dict, help_text="By the id of the environment."),
                        ),
                        (
                            "corrections",
                            models.JSONField(default=list, help_text="The fields of each `Correction`."),
                        ),
                        ("missing_triggers", models.JSONField(default=list)),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.AlterModelOptions(
                    name="historicalretentionpolicy",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical retention policy",
                        "verbose_name_plural": "historical retention policies",
                    },
                ),
                migrations.RemoveField(
                    model_name="ls_pipeline",
                    name="failed_load_expired",
                ),
                migrations.AddField(
                    model_name="ls_pipeline",
                    name="error_essence",
                    field=models.TextField(editable=False, help_text="Of a long error only.", null=True),
                ),
                migrations.AddField(
                    model_name="ls_pipeline",
                    name="failed_alone",
                    field=models.BooleanField(
                        db_default=False, editable=False, help_text="It failed, and none of its loads did."
                    ),
                ),
                migrations.AddField(
                    model_name="ls_pipeline",
                    name="joined_by_plan",
                    field=models.BooleanField(
                        db_default=False,
                        editable=False,
                        help_text="It never named its workflow, and only took a plan of it.",
                    ),
                ),
                migrations.AddField(
                    model_name="ls_pipeline",
                    name="status",
                    field=models.CharField(
                        choices=[
                            ("PLANNED", "Planned"),
                            ("RUNNING", "Running"),
                            ("SUCCEEDED", "Succeeded"),
                            ("FAILED", "Failed"),
                            ("SKIPPED", "Skipped"),
                        ],
                        editable=False,
                        null=True,
                    ),
                ),
                migrations.AddIndex(
                    model_name="ls_pipeline",
                    index=models.Index(
                        condition=models.Q(("status__in", ["FAILED", "RUNNING", "SKIPPED"])),
                        fields=["environment", "status", "datetime", "id"],
                        name="run_by_status",
                    ),
                ),
                migrations.AddIndex(
                    model_name="ls_pipeline",
                    index=models.Index(
                        condition=models.Q(("failed_alone", True)),
                        fields=["workflow"],
                        name="run_failed_alone",
                    ),
                ),
                migrations.AddIndex(
                    model_name="ls_pipeline",
                    index=django.contrib.postgres.indexes.GinIndex(
                        yres.lib.db.words.Words("error"),
                        condition=models.Q(("own_status", "FAILED")),
                        fastupdate=False,
                        name="run_error_words",
                    ),
                ),
                migrations.AddIndex(
                    model_name="ls_trans",
                    index=models.Index(
                        "environment",
                        "datetime",
                        "id",
                        django.db.models.functions.text.Upper("status"),
                        condition=models.Q(
                            django.db.models.lookups.In(
                                django.db.models.functions.text.Upper("status"),
                                [
                                    "ABORTED",
                                    "CANCELED",
                                    "CANCELLED",
                                    "ERROR",
                                    "ERRORED",
                                    "FAIL",
                                    "FAILED",
                                    "FAILURE",
                                    "FAULTED",
                                    "KILLED",
                                    "TIMEDOUT",
                                    "TIMEOUT",
                                ],
                            )
                        ),
                        name="step_failed",
                    ),
                ),
            ]
        ),
        migrations.RunSQL(STORE_ESSENCES, migrations.RunSQL.noop),
        # The views that define a status cannot be read here, so it is worked out when migrating has ended.
        migrations.RunSQL(
            [
                "INSERT INTO monitoring_pendingstatus (run_key) SELECT key FROM monitoring_ls_pipeline ORDER BY id",
                "INSERT INTO monitoring_pendingstatus (workflow_id) SELECT id FROM loadmanagement_workflow",
            ],
            migrations.RunSQL.noop,
        ),
    ]

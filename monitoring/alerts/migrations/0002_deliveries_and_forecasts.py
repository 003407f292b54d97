import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.expressions
import simple_history.models
from django.db import migrations, models

import loadmanagement.tables.schedules
from yres.lib.db.operations import Together

# What was said of an incident now stands on each symptom that it had then.
FILL = """
    UPDATE alerts_symptom s SET kind = i.kind, muted_until = i.muted_until,
        is_acknowledged = i.acknowledged_at IS NOT NULL AND (s.news_at > i.acknowledged_at) IS NOT TRUE
    FROM alerts_incident i WHERE i.id = s.incident_id;

    UPDATE alerts_telling t SET symptom_ids = ARRAY(
        SELECT id FROM alerts_symptom WHERE incident_id = t.incident_id AND news_at <= t.at ORDER BY id
    );
"""


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0001_initial"),
        ("config_log", "0002_roles_and_masking_key"),
        ("lineage", "0001_initial"),
        ("loadmanagement", "0002_good_loads_and_aliases"),
    ]

    operations = [
        migrations.AlterModelTable(
            name="Telling",
            table="alerts_telling",
        ),
        migrations.RenameModel(
            old_name="Telling",
            new_name="LastNotification",
        ),
        Together(
            [
                migrations.CreateModel(
                    name="ChannelTest",
                    fields=[
                        ("channel", models.CharField(primary_key=True, serialize=False)),
                        ("at", models.DateTimeField()),
                        ("sender", models.CharField()),
                        ("error", models.TextField(null=True)),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="DeadlinePeriod",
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
                                db_constraint=False,
                                db_index=False,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        (
                            "table",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        (
                            "product",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="lineage.product",
                            ),
                        ),
                        ("deadline", models.CharField()),
                        ("zone", models.CharField()),
                        ("max_age_seconds", models.PositiveIntegerField(null=True)),
                        ("holidays", models.CharField()),
                        (
                            "product_table_ids",
                            django.contrib.postgres.fields.ArrayField(
                                base_field=models.BigIntegerField(), size=None
                            ),
                        ),
                        ("starts_at", models.DateTimeField()),
                        ("ends_at", models.DateTimeField(null=True)),
                        ("is_first", models.BooleanField()),
                        ("recorded_since", models.DateTimeField()),
                        ("recorded_until", models.DateTimeField()),
                        ("next_at", models.DateTimeField(null=True)),
                        ("stale_since", models.DateTimeField(null=True)),
                        ("stale_until", models.DateTimeField(null=True)),
                    ],
                    options={
                        "default_permissions": (),
                        "indexes": [models.Index(fields=["table"], name="period_of_table")],
                    },
                ),
                migrations.CreateModel(
                    name="Delivery",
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
                                db_constraint=False,
                                db_index=False,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        (
                            "period",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="deliveries",
                                to="alerts.deadlineperiod",
                            ),
                        ),
                        (
                            "table",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        (
                            "product",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="lineage.product",
                            ),
                        ),
                        ("cycle_end", models.DateTimeField()),
                        ("due_at", models.DateTimeField()),
                        ("day", models.DateField(help_text="The date of `due_at`, in the deadline's zone.")),
                        ("begins_at", models.DateTimeField()),
                        (
                            "outcome",
                            models.CharField(
                                choices=[
                                    ("excused", "Excused"),
                                    ("on_time", "On time"),
                                    ("late", "Late"),
                                    ("missed", "Missed"),
                                ]
                            ),
                        ),
                        ("delivered_at", models.DateTimeField(null=True)),
                        (
                            "load",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                null=True,
                                on_delete=django.db.models.deletion.DO_NOTHING,
                                related_name="+",
                                to="loadmanagement.loadlog",
                            ),
                        ),
                        (
                            "late_seconds",
                            models.GeneratedField(
                                db_persist=True,
                                expression=models.Case(
                                    models.When(outcome="on_time", then=0.0),
                                    models.When(
                                        outcome="late",
                                        then=models.Func(
                                            django.db.models.expressions.CombinedExpression(
                                                models.F("delivered_at"), "-", models.F("due_at")
                                            ),
                                            output_field=models.FloatField(),
                                            template="date_part('epoch', %(expressions)s)",
                                        ),
                                    ),
                                ),
                                null=True,
                                output_field=models.FloatField(null=True),
                            ),
                        ),
                        ("margin_seconds", models.IntegerField(null=True)),
                        ("excuse", models.CharField(null=True)),
                        (
                            "retroactive",
                            models.BooleanField(help_text="It is from before there was any deadline."),
                        ),
                    ],
                    options={
                        "verbose_name_plural": "deliveries",
                        "default_permissions": ("view",),
                        "indexes": [
                            models.Index(fields=["environment", "due_at", "id"], name="delivery_by_time"),
                            models.Index(fields=["table", "due_at"], name="delivery_of_table"),
                            models.Index(
                                condition=models.Q(("product", None), _negated=True),
                                fields=["product", "due_at"],
                                name="delivery_of_product",
                            ),
                            models.Index(
                                condition=models.Q(("outcome__in", ("late", "missed"))),
                                fields=["period", "cycle_end"],
                                name="delivery_late",
                            ),
                        ],
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("period", "cycle_end"), name="one_delivery_a_cycle"
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="Forecast",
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
                                db_constraint=False,
                                db_index=False,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        (
                            "table",
                            models.OneToOneField(
                                db_constraint=False,
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        (
                            "product",
                            models.OneToOneField(
                                db_constraint=False,
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="lineage.product",
                            ),
                        ),
                        ("expected_at", models.DateTimeField()),
                        ("due_at", models.DateTimeField(null=True)),
                        ("at_risk", models.BooleanField()),
                        (
                            "state",
                            models.CharField(
                                choices=[
                                    ("usual", "Usual"),
                                    ("waiting", "Waiting"),
                                    ("overdue", "Overdue"),
                                    ("failed", "Failed"),
                                    ("skipped", "Skipped"),
                                    ("running", "Running"),
                                    ("slow", "Slow"),
                                ]
                            ),
                        ),
                        ("starts_at", models.DateTimeField()),
                        ("usual_start", models.DateTimeField(null=True)),
                        ("usual_seconds", models.FloatField()),
                        ("load_id", models.BigIntegerField(null=True)),
                        ("after_id", models.BigIntegerField(null=True)),
                        ("first_id", models.BigIntegerField()),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="Growth",
                    fields=[
                        (
                            "environment",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        (
                            "table",
                            models.OneToOneField(
                                db_constraint=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                primary_key=True,
                                related_name="+",
                                serialize=False,
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        ("measured_at", models.DateTimeField()),
                        (
                            "is_outdated",
                            models.BooleanField(default=False, help_text="Older loads have changed since."),
                        ),
                        ("runtime", models.JSONField(null=True)),
                        ("seconds_added", models.FloatField(null=True)),
                        ("rows", models.JSONField(null=True)),
                        ("times_larger", models.FloatField(null=True)),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="HistoricalMaintenanceWindow",
                    fields=[
                        (
                            "id",
                            models.BigIntegerField(
                                auto_created=True, blank=True, db_index=True, verbose_name="ID"
                            ),
                        ),
                        ("history_actor", models.CharField()),
                        ("history_changes", models.JSONField()),
                        ("starts_at", models.DateTimeField()),
                        ("ends_at", models.DateTimeField()),
                        ("reason", models.CharField(max_length=1024)),
                        (
                            "source",
                            models.CharField(
                                blank=True,
                                help_text="With neither a source nor a table, it covers the whole environment.",
                                max_length=1024,
                            ),
                        ),
                        ("history_user_id", models.BigIntegerField(null=True)),
                        (
                            "environment",
                            models.ForeignKey(
                                blank=True,
                                db_constraint=False,
                                null=True,
                                on_delete=django.db.models.deletion.DO_NOTHING,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        (
                            "table",
                            models.ForeignKey(
                                blank=True,
                                db_constraint=False,
                                null=True,
                                on_delete=django.db.models.deletion.DO_NOTHING,
                                related_name="+",
                                to="loadmanagement.usedtable",
                            ),
                        ),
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
                        "verbose_name": "historical maintenance window",
                        "verbose_name_plural": "historical maintenance windows",
                        "ordering": ("-history_date", "-history_id"),
                        "get_latest_by": ("history_date", "history_id"),
                    },
                    bases=(simple_history.models.HistoricalChanges, models.Model),
                ),
                migrations.CreateModel(
                    name="LearnedHabit",
                    fields=[
                        (
                            "table",
                            models.OneToOneField(
                                db_constraint=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                primary_key=True,
                                related_name="+",
                                serialize=False,
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        ("habit", models.JSONField(null=True)),
                        ("basis", models.BigIntegerField(null=True)),
                        ("learned_at", models.DateTimeField()),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="MaintenanceWindow",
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
                        ("starts_at", models.DateTimeField()),
                        ("ends_at", models.DateTimeField()),
                        ("reason", models.CharField(max_length=1024)),
                        (
                            "source",
                            models.CharField(
                                blank=True,
                                help_text="With neither a source nor a table, it covers the whole environment.",
                                max_length=1024,
                            ),
                        ),
                        (
                            "table",
                            models.ForeignKey(
                                blank=True,
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        ("changed_at", models.DateTimeField(auto_now=True)),
                    ],
                    options={
                        "ordering": ["-starts_at", "-id"],
                    },
                ),
                migrations.CreateModel(
                    name="MonthTally",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "period",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="alerts.deadlineperiod",
                            ),
                        ),
                        ("month", models.DateField(db_index=True)),
                        ("codes", models.TextField()),
                        ("margins", models.TextField()),
                    ],
                    options={
                        "default_permissions": (),
                        "constraints": [
                            models.UniqueConstraint(fields=("period", "month"), name="one_tally_a_month")
                        ],
                    },
                ),
                migrations.AlterModelOptions(
                    name="historicalalertrule",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical alert rule",
                        "verbose_name_plural": "historical alert rules",
                    },
                ),
                migrations.AlterModelOptions(
                    name="historicaldigest",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical digest",
                        "verbose_name_plural": "historical digests",
                    },
                ),
                migrations.AlterModelOptions(
                    name="historicalsourceexpectation",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical source deadline",
                        "verbose_name_plural": "historical source deadlines",
                    },
                ),
                migrations.AddField(
                    model_name="finding",
                    name="dismissed_at",
                    field=models.DateTimeField(null=True),
                ),
                migrations.AddField(
                    model_name="finding",
                    name="dismissed_by",
                    field=models.CharField(null=True),
                ),
                migrations.AddField(
                    model_name="historicalsourceexpectation",
                    name="holidays",
                    field=models.CharField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Nothing is due on the public holidays of this country or region: NL, DE-BY, or none.",
                        max_length=50,
                        validators=[loadmanagement.tables.schedules.validate_holidays],
                    ),
                ),
                migrations.AddField(
                    model_name="incident",
                    name="downstream_table_ids",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), db_default=[], default=list, size=None
                    ),
                ),
                migrations.AddField(
                    model_name="incident",
                    name="effect_count",
                    field=models.PositiveIntegerField(db_default=0, default=0),
                ),
                migrations.AddField(
                    model_name="incident",
                    name="products",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(), db_default=[], default=list, size=None
                    ),
                ),
                migrations.AddField(
                    model_name="incident",
                    name="times_reopened",
                    field=models.PositiveIntegerField(db_default=0, default=0),
                ),
                migrations.AddField(
                    model_name="lastnotification",
                    name="is_flapping",
                    field=models.BooleanField(default=False),
                ),
                migrations.AddField(
                    model_name="lastnotification",
                    name="symptom_ids",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                migrations.AddField(
                    model_name="sourceexpectation",
                    name="holidays",
                    field=models.CharField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Nothing is due on the public holidays of this country or region: NL, DE-BY, or none.",
                        max_length=50,
                        validators=[loadmanagement.tables.schedules.validate_holidays],
                    ),
                ),
                migrations.AddField(
                    model_name="symptom",
                    name="dismissal",
                    field=models.TextField(null=True),
                ),
                migrations.AddField(
                    model_name="symptom",
                    name="is_acknowledged",
                    field=models.BooleanField(default=False),
                ),
                migrations.AddField(
                    model_name="symptom",
                    name="is_effect",
                    field=models.BooleanField(default=False),
                ),
                migrations.AddField(
                    model_name="symptom",
                    name="kind",
                    field=models.CharField(
                        choices=[
                            ("failed", "Failed"),
                            ("stuck", "Stuck"),
                            ("late", "Late"),
                            ("at_risk", "At risk"),
                            ("blocked", "Blocked"),
                            ("inbox", "Inbox not collected"),
                            ("audit_damaged", "Audit trail damaged"),
                            ("audit_unverified", "Audit trail not verified"),
                            ("check_failed", "Check failed"),
                            ("watermark_refused", "Watermark refused"),
                            ("overlap", "Overlap"),
                            ("failed_step", "Failed step"),
                            ("count_mismatch", "Counts differ"),
                            ("stale_input", "Stale input"),
                            ("no_rows", "No rows"),
                            ("watermark_stalled", "Watermark stalled"),
                            ("unusual_volume", "Unusual volume"),
                            ("unusual_duration", "Unusual duration"),
                        ],
                        default="",
                    ),
                    preserve_default=False,
                ),
                migrations.AddField(
                    model_name="symptom",
                    name="known_sizes",
                    field=models.JSONField(null=True),
                ),
                migrations.AddField(
                    model_name="symptom",
                    name="muted_until",
                    field=models.DateTimeField(null=True),
                ),
                migrations.AddField(
                    model_name="symptom",
                    name="sizes",
                    field=models.JSONField(null=True),
                ),
                migrations.AlterField(
                    model_name="alertrule",
                    name="kind",
                    field=models.CharField(
                        blank=True,
                        choices=[
                            ("failed", "Failed"),
                            ("stuck", "Stuck"),
                            ("late", "Late"),
                            ("at_risk", "At risk"),
                            ("blocked", "Blocked"),
                            ("inbox", "Inbox not collected"),
                            ("audit_damaged", "Audit trail damaged"),
                            ("audit_unverified", "Audit trail not verified"),
                            ("check_failed", "Check failed"),
                            ("watermark_refused", "Watermark refused"),
                            ("overlap", "Overlap"),
                            ("failed_step", "Failed step"),
                            ("count_mismatch", "Counts differ"),
                            ("stale_input", "Stale input"),
                            ("no_rows", "No rows"),
                            ("watermark_stalled", "Watermark stalled"),
                            ("unusual_volume", "Unusual volume"),
                            ("unusual_duration", "Unusual duration"),
                        ],
                    ),
                ),
                migrations.AlterField(
                    model_name="finding",
                    name="kind",
                    field=models.CharField(
                        choices=[
                            ("watermark_refused", "Watermark refused"),
                            ("overlap", "Overlap"),
                            ("failed_step", "Failed step"),
                            ("count_mismatch", "Counts differ"),
                            ("stale_input", "Stale input"),
                            ("no_rows", "No rows"),
                            ("watermark_stalled", "Watermark stalled"),
                            ("unusual_volume", "Unusual volume"),
                            ("unusual_duration", "Unusual duration"),
                        ]
                    ),
                ),
                migrations.AlterField(
                    model_name="historicalalertrule",
                    name="kind",
                    field=models.CharField(
                        blank=True,
                        choices=[
                            ("failed", "Failed"),
                            ("stuck", "Stuck"),
                            ("late", "Late"),
                            ("at_risk", "At risk"),
                            ("blocked", "Blocked"),
                            ("inbox", "Inbox not collected"),
                            ("audit_damaged", "Audit trail damaged"),
                            ("audit_unverified", "Audit trail not verified"),
                            ("check_failed", "Check failed"),
                            ("watermark_refused", "Watermark refused"),
                            ("overlap", "Overlap"),
                            ("failed_step", "Failed step"),
                            ("count_mismatch", "Counts differ"),
                            ("stale_input", "Stale input"),
                            ("no_rows", "No rows"),
                            ("watermark_stalled", "Watermark stalled"),
                            ("unusual_volume", "Unusual volume"),
                            ("unusual_duration", "Unusual duration"),
                        ],
                    ),
                ),
                migrations.AlterField(
                    model_name="incident",
                    name="kind",
                    field=models.CharField(
                        choices=[
                            ("failed", "Failed"),
                            ("stuck", "Stuck"),
                            ("late", "Late"),
                            ("at_risk", "At risk"),
                            ("blocked", "Blocked"),
                            ("inbox", "Inbox not collected"),
                            ("audit_damaged", "Audit trail damaged"),
                            ("audit_unverified", "Audit trail not verified"),
                            ("check_failed", "Check failed"),
                            ("watermark_refused", "Watermark refused"),
                            ("overlap", "Overlap"),
                            ("failed_step", "Failed step"),
                            ("count_mismatch", "Counts differ"),
                            ("stale_input", "Stale input"),
                            ("no_rows", "No rows"),
                            ("watermark_stalled", "Watermark stalled"),
                            ("unusual_volume", "Unusual volume"),
                            ("unusual_duration", "Unusual duration"),
                        ]
                    ),
                ),
                migrations.AddIndex(
                    model_name="incident",
                    index=models.Index(fields=["resolved_at"], name="incident_by_end"),
                ),
                migrations.AddIndex(
                    model_name="symptom",
                    index=models.Index(
                        condition=models.Q(("muted_until__isnull", False)),
                        fields=["muted_until"],
                        name="symptom_muted",
                    ),
                ),
            ]
        ),
        migrations.RunSQL(FILL, migrations.RunSQL.noop),
        # Where sweeps have run before, the next one sends a summary of what the new rules find.
        migrations.RunSQL(
            "INSERT INTO alerts_progress (name) SELECT 'upgrade' FROM alerts_progress WHERE name = 'incidents'",
            migrations.RunSQL.noop,
        ),
    ]

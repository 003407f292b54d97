import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0008_inbox_incidents"),
        ("config_log", "0004_masking_key"),
        ("lineage", "0003_runs_of_tests"),
        ("loadmanagement", "0013_warehouse_help"),
    ]

    operations = [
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
        migrations.AlterField(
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
        migrations.CreateModel(
            name="Forecast",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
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
                    "product",
                    models.OneToOneField(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="lineage.product",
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
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Growth",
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
                ("measured_at", models.DateTimeField()),
                (
                    "is_outdated",
                    models.BooleanField(default=False, help_text="Older loads have changed since."),
                ),
                ("runtime", models.JSONField(null=True)),
                ("seconds_added", models.FloatField(null=True)),
                ("rows", models.JSONField(null=True)),
                ("times_larger", models.FloatField(null=True)),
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
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]

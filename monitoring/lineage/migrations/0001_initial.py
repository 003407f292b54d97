import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
import simple_history.models
from django.db import migrations, models

import loadmanagement.tables.schedules
from yres.lib.db.operations import Together


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("config_log", "0002_roles_and_masking_key"),
        ("loadmanagement", "0002_good_loads_and_aliases"),
    ]

    operations = [
        Together(
            [
                migrations.CreateModel(
                    name="Assessment",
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
                        ("load_id", models.BigIntegerField(null=True)),
                        ("load_at", models.DateTimeField(null=True)),
                        ("late_since", models.DateTimeField(null=True)),
                        ("root_id", models.BigIntegerField(null=True)),
                        ("late_cause", models.TextField(null=True)),
                        (
                            "input_ids",
                            django.contrib.postgres.fields.ArrayField(
                                base_field=models.BigIntegerField(), size=None
                            ),
                        ),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="InputList",
                    fields=[
                        ("key", models.UUIDField(primary_key=True, serialize=False)),
                        ("references", models.JSONField()),
                        ("unused_since", models.DateTimeField(null=True)),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="Review",
                    fields=[
                        (
                            "environment",
                            models.OneToOneField(
                                db_constraint=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                primary_key=True,
                                related_name="+",
                                serialize=False,
                                to="config_log.environment",
                            ),
                        ),
                        ("digest", models.UUIDField()),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="SeenLoad",
                    fields=[
                        ("load_id", models.BigIntegerField(primary_key=True, serialize=False)),
                        ("changed_at", models.DateTimeField()),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="Check",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("key", models.UUIDField(editable=False, unique=True)),
                        (
                            "environment",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        (
                            "table",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="checks",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        ("dataset", models.CharField(default="")),
                        ("name", models.CharField()),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="DismissedMatch",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "table",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        ("dataset", models.CharField()),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="HistoricalProduct",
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
                            "owner",
                            models.CharField(
                                blank=True,
                                help_text="A person or a team. Alerts route by it.",
                                max_length=200,
                            ),
                        ),
                        (
                            "deadline",
                            models.CharField(
                                blank=True,
                                db_default="",
                                default="",
                                help_text="When it must be loaded: 06:00 for every day, cron such as 0 6 * * 1-5, or none.",
                                max_length=200,
                                validators=[loadmanagement.tables.schedules.validate_deadline],
                            ),
                        ),
                        (
                            "deadline_zone",
                            models.CharField(
                                blank=True,
                                db_default="",
                                default="",
                                help_text="Such as Europe/Amsterdam. Empty means the source's, else the server's.",
                                max_length=100,
                                validators=[loadmanagement.tables.schedules.validate_zone],
                            ),
                        ),
                        (
                            "max_age_seconds",
                            models.PositiveIntegerField(
                                blank=True,
                                help_text="In place of a deadline: it is late when its last good load is older than this.",
                                null=True,
                                validators=[
                                    django.core.validators.MinValueValidator(1),
                                    django.core.validators.MaxValueValidator(63244800),
                                ],
                                verbose_name="maximum age in seconds",
                            ),
                        ),
                        (
                            "holidays",
                            models.CharField(
                                blank=True,
                                db_default="",
                                default="",
                                help_text="Nothing is due on the public holidays of this country or region: NL, DE-BY, or none.",
                                max_length=50,
                                validators=[loadmanagement.tables.schedules.validate_holidays],
                            ),
                        ),
                        ("name", models.CharField(max_length=200)),
                        (
                            "registered_at",
                            models.DateTimeField(
                                db_default=django.db.models.functions.datetime.Now(),
                                default=django.utils.timezone.now,
                                editable=False,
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
                        "verbose_name": "historical product",
                        "verbose_name_plural": "historical products",
                        "ordering": ("-history_date", "-history_id"),
                        "get_latest_by": ("history_date", "history_id"),
                    },
                    bases=(simple_history.models.HistoricalChanges, models.Model),
                ),
                migrations.CreateModel(
                    name="Product",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "owner",
                            models.CharField(
                                blank=True,
                                help_text="A person or a team. Alerts route by it.",
                                max_length=200,
                            ),
                        ),
                        (
                            "deadline",
                            models.CharField(
                                blank=True,
                                db_default="",
                                default="",
                                help_text="When it must be loaded: 06:00 for every day, cron such as 0 6 * * 1-5, or none.",
                                max_length=200,
                                validators=[loadmanagement.tables.schedules.validate_deadline],
                            ),
                        ),
                        (
                            "deadline_zone",
                            models.CharField(
                                blank=True,
                                db_default="",
                                default="",
                                help_text="Such as Europe/Amsterdam. Empty means the source's, else the server's.",
                                max_length=100,
                                validators=[loadmanagement.tables.schedules.validate_zone],
                            ),
                        ),
                        (
                            "max_age_seconds",
                            models.PositiveIntegerField(
                                blank=True,
                                help_text="In place of a deadline: it is late when its last good load is older than this.",
                                null=True,
                                validators=[
                                    django.core.validators.MinValueValidator(1),
                                    django.core.validators.MaxValueValidator(63244800),
                                ],
                                verbose_name="maximum age in seconds",
                            ),
                        ),
                        (
                            "holidays",
                            models.CharField(
                                blank=True,
                                db_default="",
                                default="",
                                help_text="Nothing is due on the public holidays of this country or region: NL, DE-BY, or none.",
                                max_length=50,
                                validators=[loadmanagement.tables.schedules.validate_holidays],
                            ),
                        ),
                        (
                            "environment",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="products",
                                to="config_log.environment",
                            ),
                        ),
                        ("name", models.CharField(max_length=200)),
                        ("key", models.UUIDField(editable=False, unique=True)),
                        (
                            "registered_at",
                            models.DateTimeField(
                                db_default=django.db.models.functions.datetime.Now(),
                                default=django.utils.timezone.now,
                                editable=False,
                            ),
                        ),
                        (
                            "tables",
                            models.ManyToManyField(related_name="products", to="loadmanagement.usedtable"),
                        ),
                    ],
                    options={
                        "ordering": ["name"],
                    },
                ),
                migrations.CreateModel(
                    name="Outlook",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "table",
                            models.ForeignKey(
                                db_constraint=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        (
                            "product",
                            models.ForeignKey(
                                db_constraint=False,
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="lineage.product",
                            ),
                        ),
                        ("terms", models.UUIDField()),
                        ("loaded_at", models.DateTimeField(null=True)),
                        ("late_at", models.DateTimeField(null=True)),
                        ("max_age_seconds", models.BigIntegerField(null=True)),
                        (
                            "due_times",
                            django.contrib.postgres.fields.ArrayField(
                                base_field=models.DateTimeField(), size=None
                            ),
                        ),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="WarehouseView",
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
                        ("warehouse", models.CharField()),
                        ("name", models.CharField()),
                        (
                            "reads",
                            django.contrib.postgres.fields.ArrayField(
                                base_field=models.CharField(), size=None
                            ),
                        ),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.CreateModel(
                    name="CheckResult",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "of_check",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="results",
                                to="lineage.check",
                            ),
                        ),
                        (
                            "environment",
                            models.ForeignKey(
                                db_constraint=False,
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="config_log.environment",
                            ),
                        ),
                        ("passed", models.BooleanField()),
                        ("severity", models.CharField(choices=[("error", "Error"), ("warn", "Warn")])),
                        ("failing_rows", models.BigIntegerField(null=True)),
                        ("log", models.TextField(null=True)),
                        ("datetime", models.DateTimeField(verbose_name="time")),
                        ("heard_at", models.DateTimeField()),
                        ("event_key", models.UUIDField(editable=False, null=True)),
                        ("run_key", models.UUIDField(editable=False, null=True)),
                        ("dismissed_at", models.DateTimeField(null=True)),
                    ],
                    options={
                        "default_permissions": ("view",),
                        "indexes": [
                            models.Index(fields=["of_check", "datetime"], name="result_of_check"),
                            models.Index(fields=["environment", "datetime", "id"], name="result_by_time"),
                            models.Index(
                                condition=models.Q(("passed", False)),
                                fields=["of_check"],
                                name="result_failed",
                            ),
                            models.Index(
                                condition=models.Q(("passed", False)),
                                fields=["run_key"],
                                name="result_failed_in_run",
                            ),
                            models.Index(fields=["heard_at"], name="result_by_arrival"),
                        ],
                        "constraints": [
                            models.UniqueConstraint(
                                condition=models.Q(("event_key", None), _negated=True),
                                fields=("of_check", "event_key"),
                                name="one_result_an_event",
                            )
                        ],
                    },
                ),
            ]
        ),
    ]

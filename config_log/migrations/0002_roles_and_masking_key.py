from typing import Any

import django.db.models.deletion
import simple_history.models
from django.conf import settings
from django.db import migrations, models

from yres.lib.db.operations import Together


def free_the_name_consumer(apps: Any, schema_editor: Any) -> None:
    """A group that someone has named Consumer keeps its members and permissions, and is not the new role."""
    groups = apps.get_model("auth", "Group").objects
    name = "Consumer"
    while groups.filter(name=name).exists():
        name += " (own group)"
    groups.filter(name="Consumer").update(name=name)


class Migration(migrations.Migration):
    dependencies = [
        ("config_log", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RunPython(free_the_name_consumer, migrations.RunPython.noop),
        migrations.RemoveIndex(model_name="processlog", name="processlog_trouble_by_time"),
        Together(
            [
                migrations.CreateModel(
                    name="EnvironmentRole",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "user",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="environment_roles",
                                to=settings.AUTH_USER_MODEL,
                            ),
                        ),
                        (
                            "role",
                            models.CharField(
                                choices=[
                                    ("Consumer", "Consumer"),
                                    ("Viewer", "Viewer"),
                                    ("Operator", "Operator"),
                                    ("Auditor", "Auditor"),
                                    ("Administrator", "Administrator"),
                                ]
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
                    ],
                    options={
                        "verbose_name": "role",
                        "default_permissions": (),
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("user", "role", "environment"), name="role_is_given_once"
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="HistoricalEnvironmentRole",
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
                            "role",
                            models.CharField(
                                choices=[
                                    ("Consumer", "Consumer"),
                                    ("Viewer", "Viewer"),
                                    ("Operator", "Operator"),
                                    ("Auditor", "Auditor"),
                                    ("Administrator", "Administrator"),
                                ]
                            ),
                        ),
                        ("history_user_id", models.BigIntegerField(null=True)),
                        (
                            "user",
                            models.ForeignKey(
                                blank=True,
                                db_constraint=False,
                                null=True,
                                on_delete=django.db.models.deletion.DO_NOTHING,
                                related_name="+",
                                to=settings.AUTH_USER_MODEL,
                            ),
                        ),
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
                        "verbose_name": "historical role",
                        "verbose_name_plural": "historical roles",
                        "ordering": ("-history_date", "-history_id"),
                        "get_latest_by": ("history_date", "history_id"),
                    },
                    bases=(simple_history.models.HistoricalChanges, models.Model),
                ),
                migrations.CreateModel(
                    name="MaskingKey",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("key", models.BinaryField()),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
                migrations.AlterModelOptions(
                    name="environment",
                    options={
                        "ordering": ["name"],
                        "permissions": [("view_status", "Can see the status page")],
                    },
                ),
                migrations.AlterModelOptions(
                    name="historicalenvironment",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical environment",
                        "verbose_name_plural": "historical environments",
                    },
                ),
                migrations.AlterModelOptions(
                    name="historicalsetting",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical setting",
                        "verbose_name_plural": "historical settings",
                    },
                ),
                migrations.AddIndex(
                    model_name="processlog",
                    index=models.Index(
                        condition=models.Q(("error_number__isnull", False)),
                        fields=["error_number"],
                        name="processlog_error_number",
                    ),
                ),
                migrations.AddIndex(
                    model_name="processlog",
                    index=models.Index(
                        condition=models.Q(("return_code__gt", 0)),
                        fields=["environment", "timestamp", "id", "return_code"],
                        name="processlog_trouble_by_time",
                    ),
                ),
            ]
        ),
    ]

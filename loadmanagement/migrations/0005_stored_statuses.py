from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("config_log", "0002_history_permissions"),
        ("loadmanagement", "0004_good_loads_and_watermark_kinds"),
    ]

    operations = [
        migrations.AddField(
            model_name="workflow",
            name="has_failed_part",
            field=models.BooleanField(db_default=False, editable=False),
        ),
        migrations.AddIndex(
            model_name="loadlog",
            index=models.Index(
                condition=models.Q(
                    ("run_key__isnull", False), models.Q(("status", "SUCCEEDED"), _negated=True)
                ),
                fields=["run_key", "status"],
                name="load_worst_of_run",
            ),
        ),
        migrations.AddField(
            model_name="workflow",
            name="status",
            field=models.GeneratedField(
                choices=[
                    ("PLANNED", "Planned"),
                    ("RUNNING", "Running"),
                    ("SUCCEEDED", "Succeeded"),
                    ("FAILED", "Failed"),
                    ("SKIPPED", "Skipped"),
                ],
                db_persist=True,
                expression=models.Case(
                    models.When(
                        models.Q(("failure_kind__isnull", False), ("has_failed_part", True), _connector="OR"),
                        then=models.Value("FAILED"),
                    ),
                    models.When(finished_at=None, then=models.Value("RUNNING")),
                    default=models.Value("SUCCEEDED"),
                ),
                output_field=models.CharField(),
            ),
        ),
    ]

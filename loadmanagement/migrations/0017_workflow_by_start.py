from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("loadmanagement", "0016_error_essence")]

    operations = [
        migrations.AddIndex(
            model_name="workflow", index=models.Index(fields=["started_at"], name="workflow_by_start")
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("loadmanagement", "0013_warehouse_help")]

    operations = [
        migrations.AddField(
            model_name="usedtable",
            name="given_before",
            field=models.JSONField(db_default={}, default=dict, editable=False),
        ),
    ]

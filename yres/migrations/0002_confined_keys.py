import django.contrib.postgres.fields
from django.db import migrations, models

from yres.lib.db.operations import Together


class Migration(migrations.Migration):
    dependencies = [
        ("yres", "0001_initial"),
    ]

    operations = [
        Together(
            [
                migrations.AlterModelOptions(
                    name="historicalapikey",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical API key",
                        "verbose_name_plural": "historical API keys",
                    },
                ),
                migrations.AlterModelOptions(
                    name="historicalgroup",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical group",
                        "verbose_name_plural": "historical groups",
                    },
                ),
                migrations.AlterModelOptions(
                    name="historicaluser",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical user",
                        "verbose_name_plural": "historical users",
                    },
                ),
                migrations.AddField(
                    model_name="apikey",
                    name="confined",
                    field=models.BooleanField(db_default=False, default=False, editable=False),
                ),
                migrations.AddField(
                    model_name="historicalapikey",
                    name="confined",
                    field=models.BooleanField(db_default=False, default=False, editable=False),
                ),
                migrations.AlterField(
                    model_name="apikey",
                    name="scopes",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("write", "write: report and plan"),
                                ("read", "read: read loads and logs"),
                                ("manage", "manage: change tables and release loads"),
                                ("configure", "configure: export and apply the whole configuration"),
                            ],
                            max_length=10,
                        ),
                        size=None,
                    ),
                ),
                migrations.AlterField(
                    model_name="historicalapikey",
                    name="scopes",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("write", "write: report and plan"),
                                ("read", "read: read loads and logs"),
                                ("manage", "manage: change tables and release loads"),
                                ("configure", "configure: export and apply the whole configuration"),
                            ],
                            max_length=10,
                        ),
                        size=None,
                    ),
                ),
            ]
        ),
    ]

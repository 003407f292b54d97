from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("yres", "0003_configure_scope"),
    ]

    operations = [
        migrations.AddField(
            model_name=name,
            name="confined",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        )
        for name in ("apikey", "historicalapikey")
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("digest", models.CharField(primary_key=True, serialize=False)),
                ("sent_at", models.DateTimeField(auto_now_add=True, db_index=True)),
                ("led_to", models.TextField(default="")),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]

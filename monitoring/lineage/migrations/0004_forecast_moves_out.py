from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("lineage", "0003_runs_of_tests"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="product",
            name="expected_at",
        ),
    ]

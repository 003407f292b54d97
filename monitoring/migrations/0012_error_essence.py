from django.db import migrations, models

# Of a Python traceback, what follows its last frame. Of any other error, its start.
STORE_ESSENCES = r"""
    UPDATE monitoring_ls_pipeline SET error_essence = CASE
        WHEN strpos(error, marker) > 0 AND strpos(left(error, 1500), E'\n\nThe rest of its output:\n') = 0
        THEN left(substring(split_part(error, marker, -1) FROM '(?:^|\n)\S.*'), 6000)
        ELSE left(error, 6000)
    END
    FROM (VALUES ('Traceback (most recent call last):')) python (marker)
    WHERE own_status = 'FAILED' AND length(error) > 6000
"""


class Migration(migrations.Migration):
    dependencies = [
        ("monitoring", "0011_error_words"),
    ]

    operations = [
        migrations.AddField(
            model_name="ls_pipeline",
            name="error_essence",
            field=models.TextField(editable=False, help_text="Of a long error only.", null=True),
        ),
        migrations.RunSQL(STORE_ESSENCES, migrations.RunSQL.noop),
    ]

from django.db import migrations, models

# Of a Python traceback, what follows its last frame. Of any other error, its start.
STORE_ESSENCES = r"""
    UPDATE {table} SET error_essence = CASE
        WHEN strpos(error, marker) > 0 AND strpos(left(error, 1500), E'\n\nThe rest of its output:\n') = 0
        THEN left(substring(split_part(error, marker, -1) FROM '(?:^|\n)\S.*'), 6000)
        ELSE left(error, 6000)
    END
    FROM (VALUES ('Traceback (most recent call last):')) python (marker)
    WHERE {failed} AND length(error) > 6000
"""


class Migration(migrations.Migration):
    dependencies = [
        ("loadmanagement", "0015_error_words"),
    ]

    operations = [
        migrations.AddField(
            model_name="loadlog",
            name="error_essence",
            field=models.TextField(editable=False, help_text="Of a long error only.", null=True),
        ),
        migrations.AddField(
            model_name="workflow",
            name="error_essence",
            field=models.TextField(editable=False, help_text="Of a long error only.", null=True),
        ),
        migrations.AddField(
            model_name="workflow",
            name="failed_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.RunSQL(
            """
            UPDATE loadmanagement_workflow SET failed_at = (evidence #>> '{failures,-1,at}')::timestamptz
            WHERE evidence ? 'failures'
            """,
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            [
                STORE_ESSENCES.format(table="loadmanagement_loadlog", failed="status = 'FAILED'"),
                STORE_ESSENCES.format(table="loadmanagement_workflow", failed="failure_kind IS NOT NULL"),
            ],
            migrations.RunSQL.noop,
        ),
    ]

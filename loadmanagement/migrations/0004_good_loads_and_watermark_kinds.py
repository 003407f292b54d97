from itertools import chain
from typing import Any

import django.contrib.postgres.fields
from django.db import migrations, models

from loadmanagement.loads.watermark_values import is_zero, kind_of
from yres.lib.input.values import is_absent_watermark

# No sealed column changes, and these keep the watermark that each table has.
LOADS = """
    WITH valued AS (
        SELECT l.id, l.status = 'SUCCEEDED' AND NOT l.voided AS counts,
               upper(btrim(coalesce(l.load_type, ''))) IN ('FULL', 'IMAGE', 'OVERWRITE', 'RELOAD') AS replaces,
               (l.happened_at, l.id) <= (setter.happened_at, setter.id) AS is_up_to_watermark,
               l.id = setter.id AS is_watermark,
               max(l.id) FILTER (WHERE l.status = 'SUCCEEDED' AND NOT l.voided) OVER earlier AS previous_id,
               -- Row versions and log sequence numbers were ranked wrongly, so they make no backfills.
               t.watermark_kind IN ('time', 'number') AND l.latest_record_rank < greatest(
                   max(l.latest_record_rank) FILTER (WHERE l.status = 'SUCCEEDED' AND NOT l.voided) OVER earlier,
                   CASE WHEN t.given_kind = l.latest_record_kind AND t.given_at < l.happened_at
                       THEN t.given_rank END
               ) AS is_lower
        FROM loadmanagement_loadlog l
        JOIN loadmanagement_usedtable t ON t.id = l.table_id
        LEFT JOIN loadmanagement_loadlog setter ON setter.id = t.watermark_load_id
        WHERE l.latest_record IS NOT NULL AND l.status IN ('SUCCEEDED', 'FAILED')
        WINDOW earlier AS (
            PARTITION BY l.table_id, l.latest_record_kind ORDER BY l.happened_at, l.id
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        )
    ), facts AS (
        SELECT l.id, v.counts, v.replaces, v.is_up_to_watermark, v.is_watermark, v.is_lower, t.given_at,
               upper(btrim(l.load_type)) = 'BACKFILL' AS is_declared,
               -- Which value a load was handed was not stored, so take the one before its own.
               CASE WHEN l.finished_at IS NULL THEN t.watermark_load_id ELSE v.previous_id END AS handed_id,
               CASE WHEN r.has_result THEN l.finished_at ELSE (
                   SELECT max(datetime) FROM monitoring_ls_trans WHERE load_id = l.id
               ) END AS last_sent_at,
               r.has_result
        FROM loadmanagement_loadlog l
        JOIN loadmanagement_usedtable t ON t.id = l.table_id
        LEFT JOIN valued v ON v.id = l.id,
        LATERAL (SELECT l.evidence ?| ARRAY['succeeded_at', 'run_succeeded_at', 'failures'] AS has_result) r
    )
    UPDATE loadmanagement_loadlog l SET
        last_sent_at = f.last_sent_at,
        handed_ids = CASE WHEN f.handed_id IS NOT NULL THEN ARRAY[f.handed_id] END,
        last_report_at = CASE WHEN l.finished_at IS NOT NULL
            THEN coalesce(greatest(l.planned_at, l.started_at, f.last_sent_at), l.happened_at) END,
        failed_at = CASE WHEN l.status = 'FAILED' THEN greatest(l.happened_at, f.last_sent_at) END,
        backfill = CASE
            WHEN f.is_declared THEN 'load_type' WHEN f.is_lower AND NOT f.replaces THEN 'lower_watermark' END,
        watermark_at = CASE WHEN f.is_watermark
            OR f.counts AND f.is_up_to_watermark AND f.is_lower IS NOT TRUE AND f.is_declared IS NOT TRUE
            THEN l.happened_at END,
        may_be_future = f.counts IS TRUE,
        overruled = CASE
            WHEN NOT l.voided THEN NULL WHEN l.happened_at <= f.given_at THEN 'superseded' ELSE 'undone' END
    FROM facts f WHERE f.id = l.id
"""
TABLES = """
    UPDATE loadmanagement_usedtable t SET (last_load_at, last_report_at, last_result_at) = (
        SELECT max(happened_at) FILTER (WHERE status <> 'SKIPPED'), max(last_report_at),
               max(finished_at) FILTER (WHERE status = 'SUCCEEDED' AND latest_record IS NOT NULL)
        FROM loadmanagement_loadlog WHERE table_id = t.id
    )
"""
# OpenLineage and ETLX never ask for a table, and each names its loads in a way of its own.
NOT_PLANNABLE = """
    UPDATE loadmanagement_usedtable t SET plannable = false
    WHERE NOT EXISTS (SELECT FROM loadmanagement_historicalusedtable WHERE id = t.id AND history_type = '+')
      AND (
        SELECT l.locked_at IS NULL AND l.skipped_at IS NULL AND (
            l.load_type = 'TRANSFORM' AND t.target <> ''
            OR lower(l.pipeline_name) = lower(t.schema) AND lower(w.name) = lower(t.source)
        )
        FROM loadmanagement_loadlog l LEFT JOIN loadmanagement_workflow w ON w.id = l.workflow_id
        WHERE l.table_id = t.id ORDER BY l.id LIMIT 1
      )
"""


def give_tables_their_kind(apps: Any, schema_editor: Any) -> None:
    """The kind of the watermark or, if that is 0 or means "absent", of the last value that counted."""
    tables = apps.get_model("loadmanagement", "UsedTable").objects
    loads = apps.get_model("loadmanagement", "LoadLog").objects.filter(status="SUCCEEDED", voided=False)
    for pk, watermark in list(tables.exclude(latest_record=None).values_list("pk", "latest_record")):
        earlier = loads.filter(table_id=pk).exclude(latest_record=None).order_by("-happened_at", "-id")
        values = chain([watermark], earlier.values_list("latest_record", flat=True).iterator())
        if value := next((v for v in values if not (is_absent_watermark(v) or is_zero(v))), None):
            tables.filter(pk=pk).update(watermark_kind=kind_of(value))


def drop_absent_watermarks(apps: Any, schema_editor: Any) -> None:
    """Version 0.1.0 took `None` and `NaT` for watermarks. Such a table goes back to its last real one."""
    tables = apps.get_model("loadmanagement", "UsedTable").objects
    setters = apps.get_model("loadmanagement", "LoadLog").objects.exclude(watermark_at=None)
    words = {
        value
        for values in (setters.values_list("latest_record"), tables.values_list("given_record"))
        for (value,) in values.order_by().distinct().iterator()
        if value is not None and is_absent_watermark(value)
    }
    setters.filter(latest_record__in=words).update(watermark_at=None)
    tables.filter(given_record__in=words).update(given_record=None, given_at=None)
    stored = tables.exclude(latest_record=None).values_list("pk", "latest_record", "given_record")
    for pk, _, given in [row for row in stored if is_absent_watermark(row[1])]:
        last = setters.filter(table_id=pk).order_by("watermark_at", "id").values_list("latest_record", "id")
        value, load_id = last.last() or (given, None)
        tables.filter(pk=pk).update(latest_record=value, watermark_load_id=load_id)


class Migration(migrations.Migration):
    dependencies = [
        ("monitoring", "0001_initial"),
        ("config_log", "0002_history_permissions"),
        ("loadmanagement", "0003_history_permissions"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="loadlog",
            name="only_open_loads_hold_a_lock",
        ),
        migrations.RemoveIndex(
            model_name="loadlog",
            name="load_latest_mark",
        ),
        migrations.RemoveIndex(
            model_name="loadlog",
            name="load_highest_mark",
        ),
        migrations.AddField(
            model_name="historicalusedtable",
            name="plannable",
            field=models.BooleanField(
                db_default=True,
                default=True,
                help_text="Off for a table that its own tool loads, such as a dbt model, so that no filter plans it.",
            ),
        ),
        migrations.AddField(
            model_name="historicalusedtable",
            name="watermark_may_be_future",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Takes a watermark over 24 hours past its load's end.",
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="backfill",
            field=models.CharField(
                choices=[
                    ("load_type", "Its load type is BACKFILL"),
                    ("lower_watermark", "It reported a watermark below the one that its table had"),
                ],
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="compare_counts",
            field=models.BooleanField(
                db_default=True, editable=False, help_text="Its rows read and copied should be equal."
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="failed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="failed_step",
            field=models.TextField(help_text="The first step that failed without failing it.", null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="overruled",
            field=models.CharField(
                choices=[
                    ("undone", "It was rolled back or reset"),
                    ("superseded", "The watermark was set by hand after it"),
                ],
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="voided_by_id",
            field=models.BigIntegerField(help_text="The load whose failure voided it.", null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="handed_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), editable=False, null=True, size=None
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="heartbeat_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="joined_by_plan",
            field=models.BooleanField(
                db_default=False,
                editable=False,
                help_text="Its run never named the workflow, and only took its plan.",
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="last_report_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="last_sent_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="lowered_from",
            field=models.CharField(help_text="The watermark that it, or its failure, took back.", null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="map_index",
            field=models.IntegerField(help_text="Which of a mapped task's runs this is.", null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="may_be_future",
            field=models.BooleanField(
                db_default=False,
                editable=False,
                help_text="Its table allowed a watermark in the future when it ended.",
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="moved_seconds",
            field=models.FloatField(
                db_default=0, help_text="What was added to the times that it sent, since its clock was slow."
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="overlapped_id",
            field=models.BigIntegerField(help_text="A load of its table that ran beside it.", null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="path",
            field=models.CharField(help_text="The whole path of the dataset that it wrote.", null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="sets_outright",
            field=models.BooleanField(
                db_default=False,
                editable=False,
                help_text="It was good at a merge, so its value stands above earlier, higher ones.",
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="streamed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="unconfirmed",
            field=models.BooleanField(
                db_default=False,
                editable=False,
                help_text="Its tool reports a success also for a run that it skipped.",
            ),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="watermark_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="loadlog",
            name="watermark_refused",
            field=models.TextField(help_text="Why its value was held back, and what to do.", null=True),
        ),
        migrations.AddField(
            model_name="usedtable",
            name="date_orders",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(), editable=False, null=True, size=None
            ),
        ),
        migrations.AddField(
            model_name="usedtable",
            name="last_load_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="usedtable",
            name="last_report_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="usedtable",
            name="last_result_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="usedtable",
            name="latest_record_as_sent",
            field=models.CharField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="usedtable",
            name="plannable",
            field=models.BooleanField(
                db_default=True,
                default=True,
                help_text="Off for a table that its own tool loads, such as a dbt model, so that no filter plans it.",
            ),
        ),
        migrations.AddField(
            model_name="usedtable",
            name="watermark_kind",
            field=models.CharField(
                choices=[
                    ("time", "a time"),
                    ("number", "a number"),
                    ("row_version", "a row version"),
                    ("lsn", "a log sequence number"),
                    ("text", "text"),
                ],
                editable=False,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="usedtable",
            name="watermark_may_be_future",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Takes a watermark over 24 hours past its load's end.",
            ),
        ),
        migrations.RunSQL("SET CONSTRAINTS ALL IMMEDIATE"),
        migrations.RunPython(give_tables_their_kind),
        migrations.RunSQL([LOADS, TABLES, NOT_PLANNABLE]),
        migrations.RunPython(drop_absent_watermarks),
        migrations.AddField(
            model_name="loadlog",
            name="good",
            field=models.GeneratedField(
                db_persist=True,
                expression=models.Q(
                    ("backfill", None),
                    ("status", "SUCCEEDED"),
                    ("voided_by_id", None),
                    models.Q(("overruled", None), ("overruled", "superseded"), _connector="OR"),
                ),
                help_text="It succeeded, was not undone or voided by a failure, and is no backfill.",
                output_field=models.BooleanField(),
            ),
        ),
        migrations.RemoveField(
            model_name="loadlog",
            name="latest_record_kind",
        ),
        migrations.RemoveField(
            model_name="loadlog",
            name="latest_record_rank",
        ),
        migrations.RemoveField(
            model_name="usedtable",
            name="given_kind",
        ),
        migrations.RemoveField(
            model_name="usedtable",
            name="given_rank",
        ),
        migrations.AddIndex(
            model_name="loadlog",
            index=models.Index(
                condition=models.Q(("good", True)), fields=["table", "happened_at", "id"], name="load_good"
            ),
        ),
        migrations.AddIndex(
            model_name="loadlog",
            index=models.Index(
                condition=models.Q(("last_report_at__isnull", False)),
                fields=["table", "last_report_at", "id"],
                name="load_by_last_report_at",
            ),
        ),
        migrations.AddIndex(
            model_name="loadlog",
            index=models.Index(
                condition=models.Q(("watermark_at__isnull", False)),
                fields=["table", "watermark_at", "id"],
                name="load_by_watermark_at",
            ),
        ),
        migrations.AddIndex(
            model_name="loadlog",
            index=models.Index(
                condition=models.Q(("failed_at__isnull", False)),
                fields=["table", "failed_at", "id"],
                name="load_by_failed_at",
            ),
        ),
        migrations.AddIndex(
            model_name="loadlog",
            index=models.Index(
                condition=models.Q(("streamed_at__isnull", False)),
                fields=["table", "streamed_at", "id"],
                name="load_by_streamed_at",
            ),
        ),
        migrations.AddConstraint(
            model_name="loadlog",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ("PLANNED", "RUNNING")),
                    ("status", "FAILED"),
                    ("holds_lock", False),
                    _connector="OR",
                ),
                name="only_live_loads_hold_a_lock",
            ),
        ),
    ]

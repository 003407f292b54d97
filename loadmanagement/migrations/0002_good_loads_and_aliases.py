"""Good loads, kinds of watermark, aliases and inputs, filled in for the loads that are stored."""

import re
from itertools import chain
from typing import Any

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.comparison
from dateutil import parser
from django.db import migrations, models

import loadmanagement.tables.schedules
import yres.lib.db.words
from yres.lib.db.operations import Together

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

# How 0.2.0 reads a watermark. These are copies, since this step must stay the same when the rules change.
ABSENT = re.compile(r"|null|none|nan|nat|<na>|0000-00-00(?:[ T][0:.]+Z?)?", re.IGNORECASE)
ROW_VERSION = re.compile(r"0x[0-9a-f]{1,48}|0[0-9a-f]{15}", re.IGNORECASE)
NUMBER = re.compile(r"[+-]?\d{1,60}(?:\.\d{1,30})?(?:[eE]\+?0?\d|E\+?1\d)?", re.ASCII)
LOG_SEQUENCE_NUMBER = re.compile(
    r"(?!\d\d?/(?:19|20)\d\d$)[0-9a-f]{1,8}/[0-9a-f]{1,8}|[0-9a-f]{8}:[0-9a-f]{8}:[0-9a-f]{4}", re.IGNORECASE
)
DATE_IN_DIGITS = re.compile(
    r"(\d\d?([/.-])\d\d?\2(?:\d{4}|\d\d))"
    r"(?:[ T,]+(?:[01]?\d|2[0-3])(?:[:.][0-5]\d){0,2}(?:[.,]\d+)? ?(?:[AP]M)? ?(?:Z|UTC|GMT)?(?:[+-][\d:]+)?)?",
    re.ASCII | re.IGNORECASE,
)


def kind_of(value: str, old_kind: str | None) -> str | None:
    """None for 0 and for words that mean "absent". `old_kind` is what 0.1.0 took the value for."""
    text = value.strip()
    if ABSENT.fullmatch(text):
        return None
    if ROW_VERSION.fullmatch(text):
        return "row_version"
    if NUMBER.fullmatch(text):
        return "number" if float(text) else None
    if LOG_SEQUENCE_NUMBER.fullmatch(text):
        return "lsn"
    return "time" if old_kind == "time" or is_date_in_digits(text) else "text"


def is_date_in_digits(text: str) -> bool:
    """0.1.0 took a date with two readings, such as 04/11/2018, for text."""
    try:
        return bool((date := DATE_IN_DIGITS.fullmatch(text)) and parser.parse(date[1]))
    except (ValueError, ArithmeticError):
        return False


def give_tables_their_kind(apps: Any, schema_editor: Any) -> None:
    """The kind of the watermark or, if that has none, of the last value that counted."""
    tables = apps.get_model("loadmanagement", "UsedTable").objects
    loads = apps.get_model("loadmanagement", "LoadLog").objects
    counted = loads.filter(status="SUCCEEDED", voided=False).exclude(latest_record=None)
    stored = tables.exclude(latest_record=None)
    for pk, watermark, load_id, old_kind in list(
        stored.values_list("pk", "latest_record", "watermark_load_id", "given_kind")
    ):
        if load_id:
            old_kind = loads.filter(pk=load_id).values_list("latest_record_kind", flat=True).first()
        earlier = counted.filter(table_id=pk).order_by("-happened_at", "-id")
        values = chain(
            [(watermark, old_kind)], earlier.values_list("latest_record", "latest_record_kind").iterator()
        )
        if kind := next(filter(None, (kind_of(*value) for value in values)), None):
            tables.filter(pk=pk).update(watermark_kind=kind)


def drop_absent_watermarks(apps: Any, schema_editor: Any) -> None:
    """0.1.0 took `None` and `NaT` for watermarks. Such a table goes back to its last real one."""
    tables = apps.get_model("loadmanagement", "UsedTable").objects
    setters = apps.get_model("loadmanagement", "LoadLog").objects.exclude(watermark_at=None)
    words = {
        value
        for values in (setters.values_list("latest_record"), tables.values_list("given_record"))
        for (value,) in values.order_by().distinct().iterator()
        if value is not None and ABSENT.fullmatch(value.strip())
    }
    setters.filter(latest_record__in=words).update(watermark_at=None)
    tables.filter(given_record__in=words).update(given_record=None, given_at=None)
    stored = tables.exclude(latest_record=None).values_list("pk", "latest_record", "given_record")
    for pk, _, given in [row for row in stored if ABSENT.fullmatch(row[1].strip())]:
        last = setters.filter(table_id=pk).order_by("watermark_at", "id").values_list("latest_record", "id")
        value, load_id = last.last() or (given, None)
        tables.filter(pk=pk).update(latest_record=value, watermark_load_id=load_id)


class Migration(migrations.Migration):
    dependencies = [
        ("config_log", "0002_roles_and_masking_key"),
        ("loadmanagement", "0001_initial"),
        ("monitoring", "0002_failed_load_expired"),
    ]

    operations = [
        migrations.RemoveIndex(model_name="loadlog", name="load_failed"),
        Together(
            [
                migrations.RemoveConstraint(
                    model_name="loadlog",
                    name="one_load_per_run_and_table",
                ),
                migrations.RemoveConstraint(
                    model_name="loadlog",
                    name="one_plan_per_workflow_and_table",
                ),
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
                migrations.CreateModel(
                    name="FormerName",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "table",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="former_names",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        ("key", models.UUIDField(db_index=True)),
                        ("renamed_at", models.DateTimeField()),
                    ],
                    options={
                        "default_permissions": [],
                    },
                ),
                migrations.CreateModel(
                    name="PossibleDuplicate",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "table",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        (
                            "into",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="loadmanagement.usedtable",
                            ),
                        ),
                        ("dismissed", models.BooleanField(default=False)),
                    ],
                    options={
                        "default_permissions": ["view"],
                        "constraints": [
                            models.UniqueConstraint(fields=("table", "into"), name="one_row_per_pair")
                        ],
                    },
                ),
                migrations.AlterModelOptions(
                    name="historicalusedtable",
                    options={
                        "get_latest_by": ("history_date", "history_id"),
                        "ordering": ("-history_date", "-history_id"),
                        "verbose_name": "historical table",
                        "verbose_name_plural": "historical tables",
                    },
                ),
                migrations.AlterModelOptions(
                    name="usedtable",
                    options={
                        "permissions": [
                            ("set_watermark", "Can set a table's watermark"),
                            ("merge_tables", "Can merge tables"),
                        ],
                        "verbose_name": "table",
                    },
                ),
                migrations.AddField(
                    model_name="deletedload",
                    name="etl_date",
                    field=models.DateTimeField(editable=False, null=True),
                ),
                migrations.AddField(
                    model_name="historicalusedtable",
                    name="aliases",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=4096),
                        blank=True,
                        db_default=[],
                        default=list,
                        help_text="Other names that mean this table, such as old_erp.dbo.orders, with commas between them.",
                        size=None,
                    ),
                ),
                migrations.AddField(
                    model_name="historicalusedtable",
                    name="depends_on",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=4096),
                        blank=True,
                        db_default=[],
                        default=list,
                        help_text="Tables that it is built from, besides those that loads name, with commas between them.",
                        size=None,
                    ),
                ),
                migrations.AddField(
                    model_name="historicalusedtable",
                    name="holidays",
                    field=models.CharField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Nothing is due on the public holidays of this country or region: NL, DE-BY, or none.",
                        max_length=50,
                        validators=[loadmanagement.tables.schedules.validate_holidays],
                    ),
                ),
                migrations.AddField(
                    model_name="historicalusedtable",
                    name="may_be_empty",
                    field=models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="A load with no rows is fine, and gets no finding for it.",
                    ),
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
                    name="error_essence",
                    field=models.TextField(editable=False, help_text="Of a long error only.", null=True),
                ),
                migrations.AddField(
                    model_name="loadlog",
                    name="failed_at",
                    field=models.DateTimeField(null=True),
                ),
                migrations.AddField(
                    model_name="loadlog",
                    name="failed_step",
                    field=models.TextField(
                        help_text="The first step that failed without failing it.", null=True
                    ),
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
                    name="input_keys",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), editable=False, null=True, size=None
                    ),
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
                    field=models.CharField(
                        help_text="The watermark that it, or its failure, took back.", null=True
                    ),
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
                    name="merged_from",
                    field=models.BigIntegerField(editable=False, null=True),
                ),
                migrations.AddField(
                    model_name="loadlog",
                    name="moved_seconds",
                    field=models.FloatField(
                        db_default=0,
                        help_text="What was added to the times that it sent, since its clock was slow.",
                    ),
                ),
                migrations.AddField(
                    model_name="loadlog",
                    name="overlapped_id",
                    field=models.BigIntegerField(
                        help_text="A load of its table that ran beside it.", null=True
                    ),
                ),
                migrations.AddField(
                    model_name="loadlog",
                    name="path",
                    field=models.CharField(
                        help_text="The whole path of the dataset that it wrote.", null=True
                    ),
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
                    field=models.TextField(
                        help_text="Why its value was held back, and what to do.", null=True
                    ),
                ),
                migrations.AddField(
                    model_name="usedtable",
                    name="alias_keys",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), db_default=[], default=list, editable=False, size=None
                    ),
                ),
                migrations.AddField(
                    model_name="usedtable",
                    name="aliases",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=4096),
                        blank=True,
                        db_default=[],
                        default=list,
                        help_text="Other names that mean this table, such as old_erp.dbo.orders, with commas between them.",
                        size=None,
                    ),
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
                    name="depends_on",
                    field=django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=4096),
                        blank=True,
                        db_default=[],
                        default=list,
                        help_text="Tables that it is built from, besides those that loads name, with commas between them.",
                        size=None,
                    ),
                ),
                migrations.AddField(
                    model_name="usedtable",
                    name="given_before",
                    field=models.JSONField(db_default={}, default=dict, editable=False),
                ),
                migrations.AddField(
                    model_name="usedtable",
                    name="holidays",
                    field=models.CharField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Nothing is due on the public holidays of this country or region: NL, DE-BY, or none.",
                        max_length=50,
                        validators=[loadmanagement.tables.schedules.validate_holidays],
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
                    name="likeness_key",
                    field=models.UUIDField(db_index=True, editable=False, null=True),
                ),
                migrations.AddField(
                    model_name="usedtable",
                    name="may_be_empty",
                    field=models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="A load with no rows is fine, and gets no finding for it.",
                    ),
                ),
                migrations.AddField(
                    model_name="usedtable",
                    name="merge_reason",
                    field=models.TextField(editable=False, null=True),
                ),
                migrations.AddField(
                    model_name="usedtable",
                    name="merges_into",
                    field=models.BigIntegerField(editable=False, null=True),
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
                migrations.AddField(
                    model_name="workflow",
                    name="has_failed_part",
                    field=models.BooleanField(db_default=False, editable=False),
                ),
                migrations.AlterField(
                    model_name="deletedload",
                    name="table",
                    field=models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rollbacks",
                        to="loadmanagement.usedtable",
                    ),
                ),
                migrations.AlterField(
                    model_name="historicalusedtable",
                    name="warehouse",
                    field=models.CharField(
                        blank=True,
                        help_text="Its name: dwh for the setting YRES_WAREHOUSE_DWH.",
                        max_length=100,
                    ),
                ),
                migrations.AlterField(
                    model_name="usedtable",
                    name="warehouse",
                    field=models.CharField(
                        blank=True,
                        help_text="Its name: dwh for the setting YRES_WAREHOUSE_DWH.",
                        max_length=100,
                    ),
                ),
            ]
        ),
        # PostgreSQL alters no table that has checks of its foreign keys pending.
        migrations.RunSQL("SET CONSTRAINTS ALL IMMEDIATE"),
        migrations.RunPython(give_tables_their_kind),
        migrations.RunSQL([LOADS, TABLES, NOT_PLANNABLE]),
        migrations.RunPython(drop_absent_watermarks),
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
        Together(
            [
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
                                models.Q(
                                    ("failure_kind__isnull", False),
                                    ("has_failed_part", True),
                                    _connector="OR",
                                ),
                                then=models.Value("FAILED"),
                            ),
                            models.When(finished_at=None, then=models.Value("RUNNING")),
                            default=models.Value("SUCCEEDED"),
                        ),
                        output_field=models.CharField(),
                    ),
                ),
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
                migrations.AddIndex(
                    model_name="loadlog",
                    index=models.Index(
                        condition=models.Q(("good", True)),
                        fields=["table", "happened_at", "id"],
                        name="load_good",
                    ),
                ),
                migrations.AddIndex(
                    model_name="loadlog",
                    index=models.Index(
                        condition=models.Q(
                            ("input_keys__isnull", False),
                            models.Q(("good", True), ("streamed_at__isnull", False), _connector="OR"),
                        ),
                        fields=["table", "happened_at", "id"],
                        name="load_with_inputs",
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
                migrations.AddIndex(
                    model_name="usedtable",
                    index=django.contrib.postgres.indexes.GinIndex(
                        condition=models.Q(("alias_keys", []), _negated=True),
                        fastupdate=False,
                        fields=["alias_keys"],
                        name="table_by_alias",
                    ),
                ),
                migrations.AddIndex(
                    model_name="usedtable",
                    index=models.Index(
                        condition=models.Q(("merges_into__isnull", False)),
                        fields=["merges_into"],
                        name="table_to_merge",
                    ),
                ),
                migrations.AddIndex(
                    model_name="loadlog",
                    index=models.Index(
                        condition=models.Q(("status", "FAILED")),
                        fields=["environment", "happened_at", "id", "failure_kind"],
                        name="load_failed",
                    ),
                ),
                migrations.AddIndex(
                    model_name="workflow",
                    index=models.Index(fields=["started_at"], name="workflow_by_start"),
                ),
                migrations.AddIndex(
                    model_name="workflow",
                    index=django.contrib.postgres.indexes.GinIndex(
                        yres.lib.db.words.Words("error"),
                        condition=models.Q(("failure_kind__isnull", False)),
                        fastupdate=False,
                        name="workflow_error_words",
                    ),
                ),
                migrations.AddConstraint(
                    model_name="loadlog",
                    constraint=models.UniqueConstraint(
                        models.F("run_key"),
                        models.F("table"),
                        django.db.models.functions.comparison.Coalesce("merged_from", 0),
                        name="one_load_per_run_and_table",
                    ),
                ),
                migrations.AddConstraint(
                    model_name="loadlog",
                    constraint=models.UniqueConstraint(
                        models.F("workflow"),
                        models.F("table"),
                        django.db.models.functions.comparison.Coalesce("merged_from", 0),
                        condition=models.Q(("planned_at__isnull", False)),
                        name="one_plan_per_workflow_and_table",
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
        ),
        # With room for a second version of every row on its page, an update leaves the indexes alone. An
        # import that changes all tables then holds their locks for a third as long.
        migrations.RunSQL("ALTER TABLE loadmanagement_usedtable SET (fillfactor = 45)"),
    ]

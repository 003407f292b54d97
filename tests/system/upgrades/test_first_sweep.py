"""What the rules of mending find in loads that version 0.1.0 stored."""

from importlib import import_module

import pytest

from tests.support.receivers import webhook
from tests.system.upgrades.customer import OWN_VIEWS
from tests.system.upgrades.data_sets import FOLDER

RESTORE_WITHOUT_MIGRATING = f"""
from pathlib import Path
from unittest.mock import patch
from yres.stack import backups
with patch.object(backups.schema, "migrate", side_effect=SystemExit(0)):
    backups.restore(Path({str(FOLDER / "0.1.0.dump")!r}))
"""
# The failed table gets a later backfill, which 0.1.0 showed as green, and the good one a watermark in 2062.
# Their rows are copies of the good load's, as that version wrote it.
MORE_LOADS = """
    INSERT INTO loadmanagement_loadlog
    SELECT (jsonb_populate_record(l, jsonb_build_object(
        'id', nextval('loadmanagement_loadlog_id_seq'), 'table_id', t.id, 'load_type', new.load_type,
        'run_key', gen_random_uuid(), 'workflow_id', NULL, 'planned_at', NULL, 'counted_rows', NULL,
        'happened_at', at, 'started_at', at, 'finished_at', at, 'heard_at', at, 'changed_at', at,
        'latest_record', value, 'latest_record_rank', CASE WHEN value IS NOT NULL THEN 2903299200000000 END
    ))).*
    FROM (VALUES ('équipe', 'BACKFILL', NULL), ('orders', 'DELTA', '2062-01-01')) new (name, load_type, value)
    JOIN loadmanagement_usedtable t ON t.table = new.name, loadmanagement_loadlog l,
    (SELECT max(finished_at) + interval '1 second' FROM loadmanagement_loadlog) latest (at)
    WHERE l.pipeline_id = 'good';

    UPDATE loadmanagement_usedtable t SET latest_load_id = l.id, latest_record = l.latest_record,
        watermark_load_id = CASE WHEN l.latest_record IS NOT NULL THEN l.id END
    FROM loadmanagement_loadlog l
    WHERE l.table_id = t.id AND l.pipeline_id = 'good' AND l.workflow_id IS NULL;

    UPDATE alerts_symptom SET cleared_at = now(), recovered = true WHERE name = 'erp.dbo.équipe';
    UPDATE alerts_incident SET resolved_at = now()
    WHERE id IN (SELECT incident_id FROM alerts_symptom WHERE recovered);
    UPDATE alerts_progress SET at = now();
"""
# A later load of each of two tables reports the maximum of no rows. Only `orders` had a watermark before.
NO_ROWS = """
    WITH added AS (
        INSERT INTO loadmanagement_loadlog
        SELECT (jsonb_populate_record(l, jsonb_build_object(
            'id', nextval('loadmanagement_loadlog_id_seq'), 'table_id', t.id, 'run_key', gen_random_uuid(),
            'happened_at', at, 'started_at', at, 'finished_at', at, 'load_type', new.load_type,
            'latest_record', value, 'latest_record_kind', 'text', 'latest_record_rank', NULL
        ))).*
        FROM (VALUES ('équipe', 'BACKFILL', 'None'), ('orders', 'DELTA', 'NaT')) new (name, load_type, value)
        JOIN loadmanagement_usedtable t ON t.table = new.name, loadmanagement_loadlog l,
        LATERAL (SELECT l.finished_at + interval '1 second') later (at)
        WHERE l.latest_record = '2062-01-01'
        RETURNING id, table_id, latest_record
    )
    UPDATE loadmanagement_usedtable t
    SET latest_record = added.latest_record, watermark_load_id = added.id, latest_load_id = added.id
    FROM added WHERE t.id = added.table_id
"""
WATERMARKS = (
    "SELECT LatestRecord AS value FROM Monitoring.vwUsedTables WHERE SourceTable IN ('équipe', 'orders')"
)
OUTCOMES = "SELECT id, status, failure_kind, error, finished_at FROM loadmanagement_loadlog ORDER BY id"
EQUIPE = "SELECT LatestStatus AS status FROM reports.vwUsedTables WHERE SourceTable = 'équipe'"


def test_a_hidden_failure_and_a_watermark_in_the_future_go_in_one_summary(new_stack):
    with webhook() as channel:
        stack = new_stack(YRES_ALERT_DEFAULT=channel.url)
        stack.database.start(durable=False)
        stack.run("shell", "--command", RESTORE_WITHOUT_MIGRATING)
        stack.sql(MORE_LOADS)
        stack.sql(NO_ROWS)
        stack.sql(OWN_VIEWS)
        outcomes = stack.sql(OUTCOMES)
        assert stack.sql(EQUIPE) == [{"status": "SUCCEEDED"}]

        stack.run("migrate")

        assert (stack.sql(OUTCOMES), stack.sql(EQUIPE)) == (outcomes, [{"status": "FAILED"}])
        assert {row["value"] for row in stack.sql(WATERMARKS)} == {None, "2062-01-01"}
        stack.run("sweep")

    (summary,) = channel.received
    assert summary["title"] == "Summary: Yres was upgraded"
    assert 'It said "no"' in summary["message"]
    assert "The watermark of erp.dbo.orders is 2062-01-01" in summary["message"]
    assert stack.sql("SELECT name FROM alerts_progress WHERE name = 'upgrade'") == []


@pytest.mark.parametrize(
    ("value", "old_kind", "kind"),
    [
        ("2024-03-05 02:00", "time", "time"),
        ("04/11/2018 2:05 PM", "text", "time"),
        ("04/11/2018 10:00 EST", "text", "text"),
        ("31/31/2018", "text", "text"),
        ("20240305", "number", "number"),
        ("0x07D1", "number", "row_version"),
        ("00000000000007D1", "text", "row_version"),
        ("16/B374D848", "text", "lsn"),
        ("11/2018", "text", "text"),
        ("0", "number", None),
        (" NaT", "text", None),
    ],
)
def test_a_stored_watermark_gets_its_kind(value, old_kind, kind):
    migration = import_module("loadmanagement.migrations.0002_good_loads_and_aliases")
    assert migration.kind_of(value, old_kind) == kind

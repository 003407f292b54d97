"""From the inbox into Yres: once, late, out of order, or not at all."""

from contextlib import suppress
from datetime import timedelta
from unittest.mock import Mock, patch

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from config_log.models import ProcessLog
from loadmanagement.models import LoadLog
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.alerts.models import Incident, Notice, Progress
from monitoring.alerts.progress import INCIDENTS
from monitoring.models import Inbox, LS_Trans
from monitoring.warehouse.inbox import collection, sqlserver
from tests.support.callers import minutes_ago
from tests.support.warehouses import only


@pytest.fixture
def sweep(settings):
    """Sweeps some minutes from now, as if sweeps had never stopped. Gives the titles of the new notices."""
    settings.ALERT_CHANNELS = {"default": "json://127.0.0.1:1"}

    def run(minutes=0, was_down=False):
        now = timezone.now() + timedelta(minutes=minutes)
        if not was_down:
            Progress.objects.update_or_create(name=INCIDENTS, defaults={"at": now})
        Notice.objects.all().delete()
        update_incidents(now)
        return [notice.title.partition(" in Production")[0] for notice in Notice.objects.order_by("pk")]

    return run


def loads():
    return {load.pipeline_id: load for load in LoadLog.objects.all()}


def test_rows_that_were_stored_and_not_yet_deleted_arrive_once(procedures, api):
    procedures.report("UNKNOWN", "Start load", table="orders", Target="his.orders", DateTime=minutes_ago(9))
    procedures.report("UNKNOWN", "New rows", Target="his.orders", Rows=5, DateTime=minutes_ago(7))
    procedures.report("UNKNOWN", "New rows", Target="his.items", Rows=1, DateTime=minutes_ago(7))
    for _ in range(2):
        procedures.report("run-1", "New rows", table="lines", Rows=5)
        procedures.write("Config.spWriteMessage", "run-1", message1="The same")
    procedures.report("")
    with patch.object(collection, "_ranges", side_effect=SystemExit), pytest.raises(SystemExit):
        procedures.collect()
    # Each of these would now send an UNKNOWN row elsewhere.
    api.end(LoadLog.objects.get(table__table="orders").pipeline_id, DateTime=minutes_ago(8))
    api.start("late", "items", Target="his.items", DateTime=minutes_ago(8))

    assert (procedures.collect(), procedures.waiting()) == (8, 0)
    assert (LS_Trans.objects.count(), ProcessLog.objects.count()) == (5 + 2, 3)
    assert dict(LoadLog.objects.values_list("table__table", "new_rows")) == {
        "orders": 5,
        "lines": 10,
        "items": None,
    }


def test_a_row_that_commits_late_is_not_missed_and_not_waited_for(procedures, dwh):
    procedures.report("run-1", "First")
    with dwh.connect() as slow:
        slow.execute(f"BEGIN TRANSACTION; {procedures.statement('run-1', 'Slow')}")
        procedures.report("run-1", "Third")
        assert procedures.collect() == 2
        slow.execute("COMMIT")
    assert procedures.collect() == 1
    assert list(LS_Trans.objects.order_by("datetime", "pk").values_list("step", flat=True)).count("Slow") == 1


def test_a_backlog_goes_in_batches_by_rows_and_by_bytes(procedures, monkeypatch):
    monkeypatch.setattr(collection, "ROWS_A_BATCH", 3)
    monkeypatch.setattr(collection, "BYTES_A_BATCH", 1000)
    for number in range(12):
        procedures.report("run-1", "New rows", table="orders", Rows=1, Log="x" * 3000 * (number > 6))
    assert (procedures.collect(), LoadLog.objects.get().new_rows) == (12, 12)


def test_a_row_that_cannot_be_read_is_kept_and_blocks_no_other(procedures, dwh):
    procedures.report(" ", "End load", "Succeeded", Log="No run, and Password=hunter2")
    for writer, body in [("spWriteLoadStatus", "'{broken'"), ("spWriteLog", "NULL"), ("spWriteNew", "'{}'")]:
        dwh.run(f"INSERT INTO yres_inbox.entry (writer, body) VALUES ('{writer}', {body})")
    procedures.report("run-1", "End load", "Succeeded", "orders", Rows=-1, Metrics="[")

    assert (procedures.collect(), procedures.waiting()) == (5, 0)
    assert LoadLog.objects.get().status == "SUCCEEDED"
    assert "Rows is negative" in LS_Trans.objects.get().log
    kept = ProcessLog.objects.filter(return_code=8, sp_step="Unreadable inbox row").order_by("pk")
    assert len(kept) == 4
    assert kept[0].error_message == "PipelineID is required."
    assert "No run" in kept[0].message1
    assert "hunter2" not in kept[0].message1


def test_half_an_emoji_from_sql_server_costs_only_itself():
    body = '{"Log": "Cut \ud83d"}'.encode("utf-16-le", "surrogatepass")
    server = Mock()
    server.rows.side_effect = [UnicodeDecodeError("utf-16-le", body, 0, 1, "cut"), [(1, body), (2, None)]]
    assert sqlserver.read(server, 10, 1000) == [(1, '{"Log": "Cut \ufffd"}'), (2, None)]


def test_a_start_takes_a_free_table_and_is_never_skipped_or_moved(procedures, api):
    api.load("earlier", "orders", DateTime=minutes_ago(1))
    api.start("holder", "items", DateTime=minutes_ago(5))
    procedures.report("free", "Start load", table="orders", DateTime=minutes_ago(2))
    procedures.report("before", "Start load", table="items", DateTime=minutes_ago(7))
    procedures.report("before", "End load", "Succeeded", "items", DateTime=minutes_ago(6))
    procedures.report("beside", "Start load", table="items")
    procedures.collect()

    assert {run: (load.status, load.holds_lock, load.overlap) for run, load in loads().items()} == {
        "earlier": ("SUCCEEDED", False, False),
        "free": ("RUNNING", True, False),
        "holder": ("RUNNING", True, False),
        "before": ("SUCCEEDED", False, False),
        "beside": ("RUNNING", False, True),
    }
    assert loads()["free"].moved_seconds == 0
    assert not api.start("next", "orders")["proceed"]


@only("postgres")
def test_a_start_takes_a_plan_unless_that_was_made_while_it_waited(procedures, api):
    procedures.report("old", "Start load", table="orders", DateTime=minutes_ago(60))
    procedures.report("old", "End load", "Succeeded", "orders", DateTime=minutes_ago(59))
    planned = api.plan("night", "orders")["planned"][0]["load_id"]
    procedures.report("new", "Start load", table="orders")
    procedures.collect()
    assert loads()["new"].pk == planned
    assert not loads()["old"].overlap


def test_unknown_means_the_load_that_was_running_at_the_rows_own_time(procedures, api):
    def merged(rows, minutes, **more):
        procedures.report(
            "UNKNOWN", "New rows", Target="his.orders", Rows=rows, DateTime=minutes_ago(minutes), **more
        )

    api.start("first", Target="his.orders", LoadType="DELTA", DateTime=minutes_ago(10))
    merged(1, 9, LoadType="delta")
    merged(1000, 9, LoadType="FULL")
    api.end("first", DateTime=minutes_ago(8))
    merged(1000, 7)
    api.start("second", DateTime=minutes_ago(6))
    merged(2, 5)
    procedures.report("UNKNOWN", "End load", "Succeeded", Target="[his].[orders]", DateTime=minutes_ago(4))
    merged(1000, 3.5)
    procedures.report("third", "Start load", table="orders", DateTime=minutes_ago(3))
    merged(3, 2)
    procedures.collect()

    assert {run: (load.status, load.new_rows) for run, load in loads().items()} == {
        "first": ("SUCCEEDED", 1),
        "second": ("SUCCEEDED", 2),
        "third": ("RUNNING", 3),
    }
    assert LS_Trans.objects.filter(load=None, rows=1000).count() == 3


def test_an_unknown_failure_whose_start_was_rolled_back_fails_its_table_once(procedures, api):
    def fail(minutes):
        # On SQL Server the writer raises the failure.
        with suppress(procedures.dwh.connection.Error):
            procedures.report(
                "UNKNOWN",
                "End load",
                "Failed",
                Target="his.orders",
                Log="Broke",
                DateTime=minutes_ago(minutes),
            )

    api.start("good", Target="his.orders", DateTime=minutes_ago(10))
    api.end("good", DateTime=minutes_ago(9))
    fail(5)
    # The procedures that called it log the same error.
    fail(4.9)
    procedures.collect()
    fail(4.8)
    procedures.collect()

    assert list(LoadLog.objects.order_by("happened_at").values_list("status", "error")) == [
        ("SUCCEEDED", None),
        ("FAILED", "Broke"),
    ]
    assert LS_Trans.objects.filter(status="Failed").count() == 3


@only("postgres")
def test_unknown_rows_are_stored_together(procedures, api):
    api.start("run-1", Target="his.orders", DateTime=minutes_ago(1))

    def queries(rows):
        for _ in range(rows):
            procedures.report("UNKNOWN", "New rows", Target="his.orders", Rows=1)
        with CaptureQueriesContext(connection) as captured:
            procedures.collect()
        return len(captured)

    assert queries(2) == queries(30)
    assert LoadLog.objects.get().new_rows == 32


def test_an_unfinished_load_alerts_only_once_the_inbox_is_read_past_its_workflows_end(procedures, api, sweep):
    api.plan("night", "orders", "items", "lines")
    api.start("merged", "orders", WorkflowID="night")
    api.start("vanished", "items", WorkflowID="night")
    procedures.report("merged", "End load", "Succeeded", DateTime=minutes_ago(0))
    procedures.report("own", "End load", "Succeeded", "lines", WorkflowID="night")
    api.report("night", "End Workflow", Process="Workflow")
    assert sweep() == []
    assert not Incident.objects.exists()

    procedures.collect()
    assert sweep() == ["1 table failed"]
    # A step that comes after the last reading does not take the incident back.
    api.report("vanished", "New rows", Rows=1, LoadType="FULL")
    assert sweep() == []
    assert Incident.objects.get().state == "open"


def test_an_inbox_that_cannot_be_read_holds_nothing_back_and_is_an_incident(procedures, api, sweep, settings):
    api.start("run-1", WorkflowID="night")
    api.report("night", "End Workflow", Process="Workflow")
    url = settings.WAREHOUSES["dwh"]["url"]
    settings.WAREHOUSES["dwh"]["url"] = "not a URL"
    procedures.collect()
    assert sweep() == ["1 table failed"]

    assert sweep(minutes=4) == ["1 warehouse with an uncollected inbox"]
    assert "Warehouse dwh: YRES_WAREHOUSE_DWH must be" in Notice.objects.get().body

    settings.WAREHOUSES["dwh"]["url"] = url
    procedures.collect()
    assert sweep() == ["Resolved: 1 warehouse with an uncollected inbox"]


@only("postgres")
def test_an_inbox_that_is_gone_or_that_nobody_reads_is_an_incident(procedures, dwh, yres, sweep, settings):
    sweep()
    assert sweep(minutes=10, was_down=True) == []
    assert sweep(minutes=11) == ["1 warehouse with an uncollected inbox"]
    assert "No worker has tried" in Notice.objects.get().body

    dwh.run("DROP TABLE yres_inbox.entry")
    # As when a DBA has installed it, and has given Yres no right on it.
    Inbox.objects.all().delete()
    procedures.collect()
    assert "is gone, or Yres has no right on it" in Inbox.objects.get().error

    settings.WAREHOUSES = {}
    yres("uninstall", "dwh")
    sweep(minutes=12)
    assert Incident.objects.get().state == "resolved"

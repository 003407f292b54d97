"""`yres warehouse import-history`."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch
from uuid import uuid4

import pytest
from django.core.management import CommandError
from django.utils import timezone

from config_log.integrity.sealing import seal_logs
from config_log.integrity.verifying import verify
from config_log.models import EventLog, ProcessLog
from loadmanagement.loads import locked_loads
from loadmanagement.loads.audit_keys import next_key
from loadmanagement.models import LoadLog, UsedTable, Workflow
from monitoring.alerts.deadlines.suggestions import suggestions
from monitoring.alerts.findings.checks import check_loads
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.alerts.models import Finding, Notice
from monitoring.models import LS_Pipeline, LS_Trans
from monitoring.warehouse.old_logs import importing, storing
from monitoring.warehouse.old_logs.source import EVENTS, LINES, STARTS, STEPS
from tests.support.procedures import OldLogs
from tests.support.warehouses import only
from yres.console.matching import loads_matching

# The old tables have times with no zone.
NIGHT = datetime.fromisoformat("2024-03-05 02:00")
MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)


@pytest.fixture
def old(dwh):
    return OldLogs(dwh)


@pytest.fixture
def first_id(environment):
    """An id that Yres has not given out. Its ids do not go back between tests."""
    return next_key() + 100


def ago(**period):
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0) - timedelta(**period)


def watermarks():
    return dict(UsedTable.objects.values_list("table", "latest_record"))


def add_workflow(old, name, at, status="Succeeded"):
    old.add(STARTS, WorkflowID=name, PipelineID=name, PipelineName="Nightly", Process="Workflow", DateTime=at)
    old.step(name, at, "Start workflow", process="Workflow")
    if status:
        old.step(name, at + 10 * MINUTE, "End Workflow", status, process="Workflow", log="It broke")


def test_all_five_tables_come_in_once(old, yres, first_id, settings, admin_client):
    settings.WAREHOUSES["dwh"]["time_zone"] = "Europe/Amsterdam"
    add_workflow(old, "night", NIGHT - MINUTE)
    old.load(first_id, NIGHT, workflow="night")
    # Here `Pipeline` names the pipeline that planned the loads.
    old.load(first_id + 1, NIGHT, "items", "Timeout; Password=hunter2", "NIGHT", pipeline="Nightly")
    old.load_row(
        first_id + 2, NIGHT, "lines", "PLANNED", WorkFlow="night", Pipeline="Nightly", StartedAt=None
    )
    old.load_row(
        first_id + 3, NIGHT, "orders", "SKIPPED", WorkFlow="other", Pipeline="Nightly", StartedAt=None
    )
    old.load_row(first_id - 1, NIGHT - 200 * DAY, Pipeline="expired", Script="SELECT 1", TriggerName="Daily")
    old.step("cleanup", NIGHT, "LS_Trans", "Success", 7, "Maintenance")
    old.add(LINES, processID=str(uuid4()), logID=1, timestamp=NIGHT, returnCode=8, errorPrecedure="spLoad")
    xml = "<EVENT_INSTANCE><LoginName>ada</LoginName></EVENT_INSTANCE>"
    old.add(EVENTS, EventType="DROP_TABLE", TimeStamp=NIGHT, ObjectName="orders", fullCommand=xml)

    summary = "4 runs, 5 loads, 9 steps, 1 line, 1 event."
    assert f"Would import {summary}" in yres("import-history", "dwh", "--dry-run")
    assert not (UsedTable.objects.exists())
    assert not (ProcessLog.objects.exists())
    assert f"Storing: 17 of 17 rows\nImported {summary}" in yres("import-history", "dwh")
    assert "Imported 0 runs, 0 loads, 0 steps, 0 lines, 0 events." in yres("import-history", "dwh")

    expired, good, failed, *_ = loads = LoadLog.objects.order_by("pk")
    assert [(load.pk - first_id, load.pipeline_id, load.status, load.failure_kind) for load in loads] == [
        (-1, "expired", "SUCCEEDED", None),
        (0, f"run-{first_id}", "SUCCEEDED", None),
        (1, f"run-{first_id + 1}", "FAILED", "error"),
        (2, None, "FAILED", "not_started"),
        (3, None, "SKIPPED", None),
    ]
    assert (good.started_at, good.runtime) == (datetime(2024, 3, 5, 1, tzinfo=UTC), MINUTE)
    assert (good.copied_rows, good.new_rows, good.steps.count(), good.table.target) == (
        100,
        100,
        3,
        "his_orders",
    )
    assert (failed.error, failed.planned_by) == ("Timeout; Password=***", "Nightly")
    assert (expired.script, expired.trigger_name, expired.good) == ("SELECT 1", "Daily", True)
    assert watermarks() == {"orders": "2024-03-05T02:00:00", "items": None, "lines": None}
    assert dict(Workflow.objects.values_list("external_id", "status")) == {
        "night": "FAILED",
        "other": "SUCCEEDED",
    }
    assert LS_Pipeline.objects.get(pipeline_id=good.pipeline_id).status == "SUCCEEDED"
    assert ProcessLog.objects.values_list("return_code", "error_precedure").get() == (8, "spLoad")
    assert EventLog.objects.get(source="Warehouse dwh").changed_by == "ada"
    for load in loads:
        assert admin_client.get(f"/admin/loadmanagement/loadlog/{load.pk}/change/").status_code == 200
    seal_logs(timezone.now())
    assert not verify().damaged


@only("postgres")
def test_baselines_and_suggested_deadlines_work_from_the_first_day(old, yres, api, first_id):
    for day in range(30):
        old.load(first_id + day, ago(days=30 - day, minutes=1), rows=1000 + day % 5)
    yres("import-history", "dwh")

    table = UsedTable.objects.get()
    assert suggestions([table.pk], timezone.now())[table.pk].loads == 30
    api.start("today", LoadType="DELTA")
    load_id = api.end("today", Rows=10)["load_id"]
    check_loads(timezone.now())
    assert Finding.objects.filter(load_id=load_id, kind="unusual_volume").exists()


def test_it_takes_no_lock_and_alerts_nobody(old, yres, api, first_id, settings):
    settings.ALERT_CHANNELS = {"default": "json://127.0.0.1:1"}
    holder = api.start("tonight", "orders")["load_id"]
    old.load(first_id, ago(hours=1), "orders")
    old.load(first_id + 1, ago(hours=1), "items", error="It broke")
    old.load_row(first_id + 2, ago(hours=20), "lines", "RUNNING", FinishedAt=None)
    old.load_row(first_id + 3, ago(minutes=5), "parts", "RUNNING", FinishedAt=None)
    old.load(first_id + 4, ago(days=9), "retired")
    add_workflow(old, "failed", ago(hours=2), "Failed")
    add_workflow(old, "vanished", ago(hours=20), None)
    old.add(STARTS, PipelineID="no table", PipelineName="Export", DateTime=ago(hours=3))
    old.step("no table", ago(hours=2), "Export", "Failed")

    assert "still under way: 1 run" in yres("import-history", "dwh")
    UsedTable.objects.filter(table="retired").update(max_age_seconds=86400)
    check_loads(timezone.now())
    update_incidents(timezone.now())
    assert not Notice.objects.exists()
    assert set(Workflow.objects.values_list("status", flat=True)) == {"FAILED"}
    assert LoadLog.objects.get(holds_lock=True).pk == holder
    assert not LoadLog.objects.filter(overlap=True)
    assert api.start("next", "lines")["proceed"]

    api.load("again", "items", "Failed", Log="It broke")
    update_incidents(timezone.now())
    assert Notice.objects.count() == 1


@only("postgres")
def test_only_a_table_that_has_no_watermark_gets_one(old, yres, api, first_id):
    own = (NIGHT - DAY).isoformat()
    api.load("own", "loaded", LatestRecord=own, DateTime=own)
    table_id = LoadLog.objects.get(pk=api.load("set", "by_hand")["load_id"]).table_id
    api.post(f"tables/{table_id}/watermark", {"latest_record": own, "reason": "Coming on board"})
    for number, table in enumerate(["loaded", "by_hand", "new"]):
        old.load(first_id + number, NIGHT, table)
    old.load(first_id + 3, NIGHT + DAY, "new", error="It broke")
    yres("import-history", "dwh")

    assert watermarks() == {"loaded": own, "by_hand": own, "new": NIGHT.isoformat()}
    assert LoadLog.objects.filter(pk__range=(first_id, first_id + 2), good=True).count() == 3


def test_old_ids_are_found_and_never_given_out(old, yres, api, environment, first_id):
    taken = api.load("own", "items")["load_id"]
    old.load(taken, NIGHT)
    old.load(first_id, NIGHT + DAY)
    old.load(first_id + 7, NIGHT - 9 * DAY)
    yres("import-history", "dwh", "--since", "2024-03-01")
    assert LoadLog.objects.count() == 3

    def found(key):
        keyed = [load["pipeline_id"] for load in api.get(f"audit-keys/{key}").json()["loads"]]
        searched = loads_matching(LoadLog.objects.all(), environment, str(key))
        assert sorted(keyed) == sorted(load.pipeline_id for load in searched)
        return keyed

    assert (found(first_id), found(taken)) == ([f"run-{first_id}"], ["own", f"run-{taken}"])
    # The old system goes on for a while.
    new_id = api.load("new", "items")["load_id"]
    old.load(first_id + 8, NIGHT + 2 * DAY)
    yres("import-history", "dwh")
    assert new_id > first_id + 8
    assert LoadLog.objects.filter(pk__in=[first_id + 7, first_id + 8]).count() == 2


def test_a_bad_row_is_listed_and_costs_only_itself(old, yres, api, first_id):
    for source in ("one", "two"):
        api.load(source, Source_system=source, Target="shared")
    old.load(first_id, NIGHT)
    old.step(f"run-{first_id}", None, "No time")
    old.step(f"run-{first_id}", NIGHT, "x" * 1500)
    old.step(None, NIGHT, "No run")
    old.step("future", NIGHT.replace(year=2999), "Later")
    old.load_row(first_id + 1, NIGHT, status="PAUSED")
    old.load_row(first_id + 2, NIGHT, SourceTable=None, TargetTable=None)
    old.load_row(first_id + 3, NIGHT, SourceTable=None, TargetTable="shared")
    old.add(EVENTS, TimeStamp=NIGHT)

    printed = yres("import-history", "dwh")
    assert "Imported 1 run, 1 load, 3 steps" in printed
    assert "listed above: 8 rows" in printed
    assert f"LoadManagement.LoadLog, RowId '{first_id + 1}'" in printed
    assert "'PAUSED' is no status" in printed
    assert f"RowId {first_id + 3}: Several tables have the target 'shared'." in printed


@only("postgres")
def test_it_resumes_and_leaves_out_what_reported_to_yres_too(old, yres, api, first_id, monkeypatch):
    api.load(f"run-{first_id}", Rows=100)
    for day in range(4):
        old.load(first_id + day, NIGHT + day * DAY)
    monkeypatch.setattr(importing, "ROWS_A_BATCH", 1)
    store, calls = storing.store, iter([None, None, KeyboardInterrupt])

    def interrupted(*arguments):
        if error := next(calls):
            raise error
        return store(*arguments)

    with patch.object(storing, "store", interrupted), pytest.raises(KeyboardInterrupt):
        yres("import-history", "dwh")
    assert "Imported 2 runs, 2 loads, 6 steps" in yres("import-history", "dwh")
    assert (LoadLog.objects.count(), LS_Trans.objects.count()) == (4, 2 + 9)
    assert watermarks() == {"orders": (NIGHT + 3 * DAY).isoformat()}


@only("postgres")
def test_a_run_of_several_tables_and_an_id_that_every_night_uses(old, yres, first_id):
    for number, table in enumerate(["orders", "items", "orders"]):
        at = NIGHT + 2 * number * MINUTE
        old.load_row(first_id + number, at, table, Pipeline="loop")
        old.start("loop", at, table)
        old.step("loop", at + MINUTE / 2, "New rows", rows=number + 1)
    yres("import-history", "dwh")
    assert list(LoadLog.objects.order_by("pk").values_list("pipeline_id", "new_rows", "status")) == [
        ("loop", 1, "SUCCEEDED"),
        ("loop", 2, "SUCCEEDED"),
        (None, 3, "SUCCEEDED"),
    ]


def test_an_error_that_only_the_load_log_has_is_kept(old, yres, first_id):
    old.load_row(first_id, NIGHT, status="FAILED", Pipeline="run", Error="Timeout")
    old.start("run", NIGHT)
    old.step("run", NIGHT + MINUTE, "End load", "Failed", log="No details provided")
    yres("import-history", "dwh")

    assert LoadLog.objects.get().error == "Timeout"


def test_missing_tables_are_named(dwh, yres):
    with pytest.raises(CommandError, match=r"has no Monitoring\.LS_Pipeline, Monitoring\.LS_Trans"):
        yres("import-history", "dwh")
    dwh.run("CREATE SCHEMA monitoring")
    time = dwh.pick(postgres="timestamp", sqlserver="datetime")
    dwh.run(f"CREATE TABLE monitoring.ls_trans (pipelineid varchar(9), datetime {time})")
    dwh.run("INSERT INTO monitoring.ls_trans VALUES ('run-1', '2024-03-05T02:00:00')")
    printed = yres("import-history", "dwh")
    assert "Config.EventLog that Yres may read" in printed
    assert str(STEPS) not in printed
    assert "1 step," in printed


def test_unknown_rows_come_in_though_yres_has_a_run_of_that_name(old, yres, api, first_id):
    api.load("UNKNOWN", "items")
    api.post("load-status", {"PipelineID": "UNKNOWN", "Step": "Live"})
    before = LS_Trans.objects.count()
    for day in range(2):
        old.start("UNKNOWN", NIGHT + day * DAY, CopiedRows=day + 1)
        old.load_row(first_id + day, NIGHT + day * DAY, Pipeline="UNKNOWN")
        old.step("unknown", NIGHT + day * DAY, "Merge", rows=day)
    assert "2 loads, 2 steps" in yres("import-history", "dwh")
    loads = LoadLog.objects.filter(table__table="orders").order_by("pk")
    assert [load.copied_rows for load in loads] == [1, 2]

    for at in (NIGHT - MINUTE, NIGHT, NIGHT + MINUTE):
        old.step("UNKNOWN", at, "Merge", rows=0)
    assert "Would import 0 runs, 0 loads, 3 steps" in yres("import-history", "dwh", "--dry-run")
    assert "Imported 0 runs, 0 loads, 3 steps" in yres("import-history", "dwh")
    assert "Imported 0 runs, 0 loads, 0 steps" in (printed := yres("import-history", "dwh"))
    assert "Left out" not in printed
    assert LS_Trans.objects.count() == before + 5


@only("postgres")
def test_every_row_that_is_left_out_is_listed(old, yres, api, first_id):
    api.load(f"run-{first_id}")
    old.load(first_id, NIGHT)
    old.start("twice", NIGHT, "items")
    old.start("twice", NIGHT + MINUTE, "items")
    old.start("long", NIGHT - 9 * DAY, "lines")
    old.step("long", NIGHT, "Merge")
    printed = yres("import-history", "dwh", "--since", "2024-03-01")

    assert f"Run 'run-{first_id}', 5 rows: Yres has a run of this name" in printed
    assert "Run 'twice', 1 row: It starts erp.dbo.items again" in printed
    assert "Run 'long', 2 rows: It began before --since" in printed
    assert "Left out, and listed above: 8 rows." in printed


@only("postgres")
def test_a_run_that_went_on_since_the_last_import_gets_its_new_rows(old, yres, first_id):
    for number, table in enumerate(["orders", "items"]):
        at = NIGHT + 2 * number * MINUTE
        old.load_row(first_id + number, at, table, Pipeline="loop")
        old.start("loop", at, table)
        old.step("loop", at + MINUTE / 2, "New rows", rows=number + 1)
        assert "1 load, 1 step" in yres("import-history", "dwh")
    assert list(LoadLog.objects.order_by("pk").values_list("pipeline_id", "new_rows")) == [
        ("loop", 1),
        ("loop", 2),
    ]


@only("postgres")
def test_a_load_that_ended_or_failed_since_the_last_import_gets_that_result(old, yres, first_id):
    old.start("slow", NIGHT, "items", LatestRecord=NIGHT)
    old.step("slow", NIGHT, "New rows", rows=1)
    old.load(first_id, NIGHT - DAY)
    old.load(first_id + 1, NIGHT)
    yres("import-history", "dwh")
    assert watermarks() == {"items": None, "orders": NIGHT.isoformat()}
    seal_logs(timezone.now())

    old.step("slow", NIGHT + DAY, "New rows", rows=2)
    old.step("slow", NIGHT + DAY, "End load", "Succeeded")
    old.step(f"run-{first_id + 1}", NIGHT + 9 * MINUTE, "Commit", "Failed", log="The log is full")
    yres("import-history", "dwh")

    slow, failed = LoadLog.objects.get(pipeline_id="slow"), LoadLog.objects.get(pk=first_id + 1)
    assert (slow.status, slow.new_rows, slow.steps.count()) == ("SUCCEEDED", 3, 3)
    assert (failed.status, failed.error, failed.new_rows) == ("FAILED", "The log is full", 100)
    assert watermarks() == {"items": NIGHT.isoformat(), "orders": (NIGHT - DAY).isoformat()}
    assert LS_Pipeline.objects.get(pipeline_id="slow").status == "SUCCEEDED"
    seal_logs(timezone.now())
    assert not verify().damaged


@only("postgres")
@pytest.mark.parametrize("status", ["Succeeded", "Failed"])
def test_a_workflow_or_a_run_with_no_table_fails_only_until_an_import_brings_its_end(old, yres, status):
    def imported():
        yres("import-history", "dwh")
        workflow = Workflow.objects.values_list("status", "error", "finished_at").get()
        runs = LS_Pipeline.objects.values_list("status", "error", "finished_at")
        assert runs.get(pipeline_id="export") == workflow
        assert runs.get(pipeline_id="night")[0] == workflow[0]
        return workflow

    night = NIGHT.replace(tzinfo=UTC)
    add_workflow(old, "night", NIGHT, None)
    old.add(STARTS, PipelineID="export", PipelineName="Export", DateTime=NIGHT)
    assert imported() == ("FAILED", storing.NO_RESULT, night)

    old.step("night", NIGHT + MINUTE, "Get Tables", process="Workflow")
    old.step("export", NIGHT + MINUTE, "Write")
    assert imported() == ("FAILED", storing.NO_RESULT, night + MINUTE)

    old.step("night", NIGHT + DAY, "End Workflow", status, process="Workflow", log="It broke")
    old.step("export", NIGHT + DAY, "End load", status, log="It broke")
    assert imported() == (status.upper(), "It broke" if status == "Failed" else None, night + DAY)


@only("postgres")
@pytest.mark.parametrize("has_watermark", [True, False])
def test_a_batch_does_not_read_the_later_loads_of_its_tables(
    old, yres, api, first_id, monkeypatch, has_watermark
):
    for day in range(6):
        at = (NIGHT + (100 + day) * DAY).isoformat()
        api.load(f"own-{day}", DateTime=at, LatestRecord=at if has_watermark else None)
        old.load(first_id + day, NIGHT + day * DAY)
    own = LoadLog.objects.filter(pk__in=list(LoadLog.objects.values_list("pk", flat=True))).order_by("pk")
    before, read, decode = list(own.values()), [], locked_loads._decode_load
    monkeypatch.setattr(importing, "ROWS_A_BATCH", 1)
    monkeypatch.setattr(locked_loads, "_decode_load", lambda row: read.append(decode(row)) or read[-1])
    yres("import-history", "dwh")

    assert not [load for load in read if load.pipeline_id.startswith("own")]
    assert list(own.values()) == before
    assert watermarks() == {"orders": (NIGHT + (105 if has_watermark else 5) * DAY).isoformat()}

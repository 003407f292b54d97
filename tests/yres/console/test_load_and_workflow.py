from datetime import datetime

import pytest
from django.db import connection

from config_log.models import EventLog
from loadmanagement.models import LoadLog, UsedTable, Workflow
from tests.support.callers import at
from tests.support.staff import Staff, load_page
from yres.lib.roles import Role


def workflow_page():
    return f"loadmanagement/workflow/{Workflow.objects.get(external_id__startswith='night').pk}/change/"


def test_steps_form_a_waterfall_with_their_metrics(viewer, api):
    load = api.start("run", DateTime=at(0))
    api.report("run", "Copy", "Succeeded", DateTime=at(6), DurationMs=240_000, Metrics={"filesRead": 3})
    api.report("run", "Start upsert HIS", DateTime=at(6))
    api.end("run", DateTime=at(10))

    page = viewer.open(load_page(load))

    assert [bar.style for bar in page.context["waterfall"].bars] == [
        "left:0.00%;width:60.00%",
        "left:20.00%;width:40.00%",
        "left:60.00%;width:40.00%",
        "left:100.00%;width:0.00%",
    ]
    assert "Copy Duration 240,000 ms filesRead 3" in page.text()


@pytest.mark.parametrize(
    ("dated", "metrics"),
    [(3, {"peak_memory_mb": 30, "started_at": at(1)}), (1, {"peak_memory_mb": 30})],
    ids=["dated at its end", "dated at its start by version 0.1"],
)
def test_a_timed_step_of_the_python_client_lies_inside_its_load(viewer, api, dated, metrics):
    load = api.start("run", DateTime=at(0))
    api.report("run", "Start load data", "Succeeded", DateTime=at(dated), DurationMs=120_000, Metrics=metrics)
    api.end("run", DateTime=at(4), DurationMs=240_000, Metrics={"peak_memory_mb": 30})

    _, step, end = viewer.open(load_page(load)).context["waterfall"].bars

    assert (step.style, end.style) == ("left:25.00%;width:50.00%", "left:0.00%;width:100.00%")
    with connection.cursor() as cursor:
        cursor.execute("SELECT StartLoadRuntime, LoadData, LoadDataRuntime, EndLoad FROM Monitoring.vwLoads")
        assert cursor.fetchall() == [(60, datetime.fromisoformat(at(1)), 120, datetime.fromisoformat(at(4)))]


def test_the_timeline_merges_the_lock_the_steps_and_the_procedure_log(viewer, api):
    load = api.start("run", DateTime=at(0))
    api.post("process-log/warning", {"processID": "run", "message1": "Slow merge", "timestamp": at(1)})
    api.end("run", DateTime=at(2))

    timeline = viewer.open(load_page(load)).section("timeline")

    places = [
        timeline.index(text) for text in ("Lock taken", "Start load", "Slow merge", "End load", "released")
    ]
    assert places == sorted(places)


def test_the_chain_of_parents_ends_at_one_that_never_reported_or_in_a_circle(viewer, api):
    api.report("middle", "Start", ParentPipelineID="top")
    orphan = api.start("child", ParentPipelineID="middle")
    api.report("egg", "Start", ParentPipelineID="hen")
    circle = api.start("hen", "lines", ParentPipelineID="egg")

    def chain(load):
        return [(run.pipeline_id, bool(run.pk)) for run in viewer.open(load_page(load)).context["chain"]]

    assert chain(orphan) == [("top", False), ("middle", True), ("child", True)]
    assert chain(circle) == [("egg", True), ("hen", True)]


def test_a_load_stands_beside_the_last_good_one_with_the_ddl_between_them(api, environment):
    api.load("good", Target="dwh.sales", Rows=1000, DateTime=at(0))
    api.load("bad", status="Failed", DateTime=at(100))
    load = api.load("this", status="Failed", Rows=250, DateTime=at(200))
    api.load("later", Rows=5, DateTime=at(300))
    for minute, schema, name, script in [
        (-5, "dwh", "sales", "too early"),
        (50, "DWH", "Sales", "ALTER TABLE"),
        (60, "dbo", "orders", "REVOKE"),
        (70, "dwh", "stock", "another table"),
        (80, "old", "sales", "another schema"),
        (250, "dwh", "sales", "too late"),
    ]:
        EventLog.objects.create(
            environment=environment, timestamp=at(minute), schema_name=schema, object_name=name, script=script
        )

    page = Staff("ada", Role.AUDITOR).open(load_page(load))

    assert "Copied rows -75% 250 1,000" in page.section("comparison")
    assert [event.script for event in page.context["alterations"]] == ["REVOKE", "ALTER TABLE"]


def test_an_operator_sets_the_watermark_with_a_reason(operator, api):
    api.load("run", LatestRecord="900")
    table = UsedTable.objects.get()
    path = f"loadmanagement/usedtable/{table.pk}/watermark/"

    assert "reason is required" in operator.post(path, watermark="100", reason=" ").text
    assert "Watermark is required" in operator.post(path, watermark="", reason="Bad value").text
    assert UsedTable.objects.get().latest_record == "900"

    operator.post(path, watermark="100", reason="Bad value")
    assert UsedTable.objects.get().latest_record == "100"
    assert EventLog.objects.get(event_type="SET_WATERMARK").changed_by == "olga"


def test_a_load_that_ended_meanwhile_is_not_released(operator, api):
    load = api.load("run")

    response = operator.post(f"loadmanagement/loadlog/{load['load_id']}/release/", reason="Stuck")

    assert "nothing to release" in response.text
    assert LoadLog.objects.get().status == "SUCCEEDED"


def test_a_viewer_is_refused_and_an_account_with_no_role_sees_nothing(viewer, api):
    load, nobody = api.start("run"), Staff("nobody")
    table = UsedTable.objects.get()

    assert viewer.post(f"loadmanagement/loadlog/{load['load_id']}/release/", reason="x").status_code == 403
    assert viewer.post(f"loadmanagement/usedtable/{table.pk}/watermark/", reason="x").status_code == 403
    for path in (load_page(load), "loadmanagement/monitoring/", "dwhlogs/", "loadmanagement/loadlog/export/"):
        assert nobody.get(path).status_code == 403
    assert "erp.dbo.orders" not in nobody.open().html
    assert nobody.get("search/", q="orders").status_code == 403


def test_a_workflow_is_a_gantt_chart_of_its_loads_and_child_runs(viewer, api):
    api.report("night", "Start workflow", Process="Workflow", DateTime=at(0))
    api.start("a", WorkflowID="night", DateTime=at(1))
    api.end("a", DateTime=at(5))
    api.report("mail", "Start load", WorkflowID="night", PipelineName="Send mail", DateTime=at(6))
    api.report("mail", "End load", "Failed", DateTime=at(8))
    api.report("night", "End Workflow", "Succeeded", Process="Workflow", DateTime=at(10))

    lanes = viewer.open(workflow_page()).context["lanes"]

    assert [(row.lane.name, row.lane.status, row.working) for row in lanes] == [
        ("erp.dbo.orders", "SUCCEEDED", "left:10.00%;width:40.00%"),
        ("Send mail", "FAILED", "left:60.00%;width:20.00%"),
    ]
    assert "Send mail FAILED" in viewer.open(lanes[1].url).text()
    assert viewer.open(workflow_page(), status="FAILED").context["lanes"] == lanes[1:]


def test_a_retry_plans_just_the_tables_that_are_listed(viewer, api):
    night = 'night\'s "run" $(date)'
    api.plan(night, "orders", "lines", "stock")
    api.load("a", "orders", WorkflowID=night)
    api.load("b", "lines", "Failed", WorkflowID=night)
    api.load("c", "stock", "Failed", WorkflowID=night)
    api.load("rerun", "stock")
    api.load("last year", "lines", LatestRecord=9, DateTime="2020-01-01")
    api.load("backfill", "lines", LatestRecord=1)

    page = viewer.open(workflow_page())

    assert [load.table.table for load in page.context["to_retry"]] == ["lines"]
    assert [load["table"] for load in api.plan("again", RetryOf=night)["planned"]] == ["lines"]

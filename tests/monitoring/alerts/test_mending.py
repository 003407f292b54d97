"""A failure stays red, and is told once, until something mends it: in the API, the views and the notices."""

from datetime import timedelta

import pytest
from django.db import connection

from loadmanagement.loads.overrides import release_load
from loadmanagement.loads.timeouts import time_out_workflows
from loadmanagement.models import LoadLog, UsedTable, Workflow
from monitoring.alerts.incidents import handling
from monitoring.alerts.models import Incident, Symptom
from monitoring.ingest.reports import read_report
from monitoring.ingest.writing import write_load_statuses
from tests.support.callers import at, named

FAILED, RESOLVED = ["1 table failed"], ["Resolved: 1 table failed"]


def latest_status(api):
    """Of the table `orders`, once the API and both views agree on it."""
    (table,) = api.get("tables", table="orders").json()["results"]
    with connection.cursor() as cursor:
        for view in ("Monitoring.vwUsedTables", "LoadManagement.vwExtractor"):
            cursor.execute(f"SELECT LatestStatus FROM {view} WHERE TableID = %s", [table["id"]])
            assert cursor.fetchall() == [(table["latest_status"],)]
    return table["latest_status"]


def retry(api, workflow="night", **more):
    plan = api.plan("rerun", RetryOf=workflow, Execute=False, **more)
    return [table["table"] for table in plan["planned"]], plan["warnings"]


def say(night, run, step, status=None, table=None, how=None, **more):
    """One report, a minute later. `how` is what an adapter would add."""
    night.wait(minutes=1)
    body = {"PipelineID": run, "Step": step, "Status": status, **named(table), **more}
    report = read_report({"DateTime": night.now.isoformat(), **body}, **how or {})
    (receipt,) = write_load_statuses(night.environment.pk, [report], night.now)
    assert receipt.logged
    return receipt


def load(night, *args, **more):
    night.wait(minutes=5)
    return night.load(*args, **more)


@pytest.mark.parametrize("fails", ["first", "last"])
def test_of_mapped_tasks_that_write_one_table_only_the_same_one_mends_a_failure(night, api, fails):
    def task(run, index, step, status=None):
        how = {"takes_lock": False, "map_index": index}
        say(night, run, step, status, "orders", how, WorkflowID="night", PipelineName="dag.write")

    task("0", 0, "Start load")
    if fails == "first":
        task("0", 0, "End load", "Failed")
    for index in (1, 2):
        task(str(index), index, "Start load")
        task(str(index), index, "End load", "Succeeded")
    task("0", 0, "End load", "Failed")
    say(night, "night", "End Workflow", "Failed", Log="A task failed.")
    assert (latest_status(api), night.told(), retry(api)[0]) == ("FAILED", FAILED, ["orders"])

    task("again", 0, "Start load")
    assert (latest_status(api), night.told()) == ("RUNNING", [])
    task("again", 0, "End load", "Succeeded")
    assert (latest_status(api), night.told(), retry(api)[0]) == ("SUCCEEDED", RESOLVED, [])


def test_a_failure_of_a_run_with_a_slow_clock_is_not_hidden_by_the_load_before(night, api):
    api.load("good", DateTime=night.now.isoformat())
    slow = (night.now - timedelta(minutes=2)).isoformat()
    api.load("slow", status="Failed", DateTime=slow)
    assert (latest_status(api), night.told()) == ("FAILED", FAILED)


def test_a_refused_run_that_goes_on_does_not_hide_the_failure_of_the_holder(night, api):
    say(night, "holder", "Start load", table="orders")
    say(night, "refused", "Start load", table="orders")
    say(night, "refused", "End load", "Succeeded")
    assert night.told() == []
    say(night, "holder", "End load", "Failed")
    assert (latest_status(api), night.told()) == ("FAILED", FAILED)
    loads = api.get("loads").json()["results"]
    assert [[finding["kind"] for finding in load["findings"]] for load in loads] == [["overlap"]] * 2


def test_two_runs_that_both_loaded_a_table_are_told_of_when_both_have_ended(night):
    say(night, "holder", "Start load", table="orders")
    say(night, "refused", "Start load", table="orders")
    for run in ("refused", "holder"):
        say(night, run, "End load", "Succeeded")
    assert night.told() == ["1 table loaded by two runs at once"]
    load(night)
    assert night.told() == ["Resolved: 1 table loaded by two runs at once"]


@pytest.mark.parametrize("backfill", [{"LoadType": "BACKFILL"}, {"LatestRecord": 5}])
def test_a_backfill_mends_only_a_backfill(night, api, backfill):
    load(night, LatestRecord=100)
    load(night, error="Disk full.", **backfill)
    assert (latest_status(api), night.told()) == ("FAILED", FAILED)
    load(night, **backfill)
    assert (latest_status(api), night.told()) == ("SUCCEEDED", RESOLVED)

    night.wait(hours=1)
    load(night, error="Disk full.", WorkflowID="night")
    load(night, **backfill)
    assert (latest_status(api), night.told(), retry(api)) == ("FAILED", FAILED, (["orders"], []))
    assert [load["mended"] for load in api.get("loads", status="FAILED").json()["results"]] == [False, True]


def test_a_full_load_with_a_lower_watermark_mends_and_its_page_says_so(night, api, log_in):
    load(night, LoadType="FULL", LatestRecord=100)
    failed = load(night, error="Disk full.", LoadType="FULL")
    assert night.told() == FAILED
    lower = load(night, LoadType="FULL", LatestRecord=99)
    assert (latest_status(api), night.told()) == ("SUCCEEDED", RESOLVED)
    assert UsedTable.objects.get().latest_record == "99"

    backfill = load(night, LoadType="DELTA", LatestRecord=5)
    slow = api.start("slow", DateTime=(night.now - timedelta(minutes=2)).isoformat())["load_id"]
    client = log_in("Viewer")
    pages = {
        pk: client.get(f"/admin/loadmanagement/loadlog/{pk}/change/").text
        for pk in (failed, lower, backfill, slow)
    }
    for pk, words in {
        failed: f">load {lower}</a>",
        lower: LoadLog.objects.get(pk=lower).watermark_note,
        backfill: "<strong>Backfill.</strong>",
        slow: "<strong>Times moved.</strong>",
    }.items():
        assert [shown for shown, page in pages.items() if words in page] == [pk]


def test_a_presumed_failure_is_mended_by_a_load_that_started_after_its_last_report(night, api):
    night.table(timeout_seconds=3600)
    say(night, "hung", "Start load", table="orders")
    beside = {"takes_lock": False}
    say(night, "early", "Start load", None, "orders", beside)
    say(night, "hung", "Copy")
    say(night, "early", "End load", "Succeeded")
    late = night.now
    night.wait(hours=2)
    assert (night.told(), latest_status(api)) == (FAILED, "FAILED")
    night.load(at=late)
    assert (night.told(), latest_status(api)) == (RESOLVED, "SUCCEEDED")


def test_a_streaming_job_that_runs_again_is_mended_and_on_time(night, api):
    night.table(max_age_seconds=3600)
    job = {"takes_lock": False, "whole_run": True}
    say(night, "flink", "Start load", None, "orders", {"takes_lock": False})
    say(night, "flink", "End load", "Failed", how=job)
    assert "1 table failed" in night.told()
    for _ in range(3):
        say(night, "flink", "Progress", "Running", how=job | {"streams": True})
        night.wait(minutes=40)
        night.sweep()
        assert {state for _, state, _ in night.incidents()} == {"resolved"}
    assert (latest_status(api), LoadLog.objects.count()) == ("SUCCEEDED", 1)
    night.wait(hours=1)
    assert night.told() == ["1 table late"]


def test_a_release_does_not_keep_an_earlier_failure_from_being_told(night):
    load(night, error="Disk full.")
    hung = say(night, "hung", "Start load", table="orders").load_id
    release_load(LoadLog.objects.get(pk=hung), reason="It hung.", actor="ann")
    (notice,) = night.sweep()
    assert "Disk full." in notice.body


def test_a_retry_plans_the_tables_of_a_run_that_failed_after_its_loads_and_warns_of_the_rest(night, api):
    for table in ("orders", "lines"):
        load(night, table, run="each", WorkflowID="night")
    say(night, "each", "Clean up", "Failed")
    load(night, "retired", "Disk full.", WorkflowID="night")
    say(night, "mail", "Send", "Failed", WorkflowID="night", PipelineName="Send mail")
    UsedTable.objects.filter(table="retired").update(active=False)
    load(night, "lines")

    planned, (of_tables, of_runs) = retry(api)

    assert planned == ["orders"]
    assert "erp.dbo.retired" in of_tables
    assert "Send mail" in of_runs


def test_a_workflow_that_fails_after_another_mended_its_table_has_its_own_incident(night):
    load(night, error="Deadlock.", WorkflowID="night")
    load(night)
    say(night, "night", "End Workflow", "Failed", Log="The cube did not refresh.")
    assert night.told() == ["1 pipeline failed"]


def test_a_run_that_fails_after_its_failed_table_was_mended_has_its_own_incident(night):
    load(night, "lines", run="each")
    load(night, error="Deadlock.", run="each")
    load(night)
    say(night, "each", "Clean up", "Failed")
    assert night.told() == ["1 pipeline failed"]


@pytest.mark.parametrize(
    ("is_spark", "error", "status", "told"),
    [
        (True, None, "SUCCEEDED", []),
        (True, "Disk full.", "FAILED", FAILED),
        (False, None, "FAILED", ["1 pipeline failed"]),
    ],
)
def test_only_a_spark_application_with_no_failure_may_fall_silent(night, api, is_spark, error, status, told):
    say(night, "app", "Start workflow", how={"ends_silently": is_spark})
    load(night, error=error, WorkflowID="app")
    night.wait(hours=13)
    time_out_workflows(night.now)
    assert (Workflow.objects.get().status, night.told()) == (status, told)
    assert api.get("runs", pipeline_id="app").json()["results"][0]["status"] == status


def test_a_failure_after_a_success_says_that_the_watermark_went_back(night):
    load(night, LatestRecord=100)
    load(night, run="second", LatestRecord=200)
    say(night, "second", "Check", "Failed", Log="Rows are missing.")
    load(night, error="Disk full.")
    (notice,) = night.sweep()
    assert "the watermark went back from 200" in notice.body


def test_a_watermark_that_goes_back_is_told_at_once_also_if_the_table_is_failed_and_acknowledged(night):
    load(night, run="first", LatestRecord=100)
    load(night, error="Disk full.")
    assert night.told() == FAILED
    handling.acknowledge(Incident.objects.get(), "ann")
    say(night, "first", "Check", "Failed", Log="Disk full.")
    (notice,) = night.sweep()
    assert "the watermark went back from 100" in notice.body


def test_a_refused_watermark_and_a_failed_step_are_findings_with_incidents(night, api):
    load(night, LatestRecord="2024-03-01")
    refused = load(night, LatestRecord="2062-01-01")
    (notice,) = night.sweep()
    assert notice.title.startswith("1 table with a refused watermark")
    assert "watermark_may_be_future" in notice.body
    (finding,) = api.get(f"loads/{refused}").json()["findings"]
    assert finding["kind"] == "watermark_refused"

    say(night, "next", "Start load", table="orders")
    say(night, "next", "Index", "TimedOut")
    say(night, "next", "End load", "Succeeded", LatestRecord="2024-03-02")
    assert night.told() == ["Resolved: 1 table with a refused watermark", "1 table with a failed step"]


def test_an_incident_follows_its_table_through_a_merge_and_the_other_name_mends_it(night, api):
    load(night, "old", "Disk full.")
    assert night.told() == FAILED
    into = night.table()
    merge = {"into": into.pk, "reason": "One table."}
    assert api.post(f"tables/{Symptom.objects.get().table_id}/merge", merge).status_code == 200
    assert (latest_status(api), night.told()) == ("FAILED", [])
    assert Symptom.objects.get().incident.first_name == "erp.dbo.orders"
    load(night)
    assert night.told() == RESOLVED


def test_a_load_that_ended_at_the_moment_of_a_failure_does_not_mend_it(api):
    moment = "2024-03-05T02:00:00Z"
    api.end("failing", status="Failed", DateTime=moment)
    api.end("beside", DateTime=moment)

    assert api.get("tables").json()["results"][0]["latest_status"] == "FAILED"


def test_a_load_that_was_planned_with_a_failed_one_does_not_mend_it_after_a_merge(api):
    api.plan("night", "orders", "sales")
    kept, old = (UsedTable.objects.get(table=name).pk for name in ("orders", "sales"))
    api.end("good", WorkflowID="night", PipelineName="copy")
    api.start("late", "sales", WorkflowID="night", PipelineName="copy", DateTime=at(0))
    api.report("night", "End Workflow")

    assert api.post(f"tables/{old}/merge", {"into": kept, "reason": "It was moved"}).status_code == 200

    assert latest_status(api) == "FAILED"

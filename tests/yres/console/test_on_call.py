"""What someone on call looks for is on the page: no failure is left out, and no list ends without a word."""

import re
import tracemalloc
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from config_log.models import Environment
from loadmanagement.loads.overrides import release_load
from loadmanagement.models import DeletedLoad, LoadLog, PossibleDuplicate, UsedTable, Workflow
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.alerts.models import Incident, SourceExpectation
from monitoring.models import LS_Pipeline
from monitoring.tasks import do_chores
from tests.support.callers import at, named
from tests.support.staff import MONITORING, ago, load_page
from yres.console.matching import runs_by_error, workflows_by_error


def link(page, part):
    return next(link for link in page.links if part in link)


def fail_tables(api, count, error="Login failed.", prefix="t", **more):
    for name in (f"{prefix}{n}" for n in range(count)):
        api.report(name, "End load", "Failed", Log=error, **named(name), **more)


def test_failures_with_no_load_or_an_old_start_are_counted_and_have_their_cause(viewer, api):
    api.report("early", "Start workflow", Process="Workflow", PipelineName="Nightly")
    api.report("early", "End Workflow", "Failed", Process="Workflow", Log="No such database.")
    api.report("mail", "Send", "Failed", WorkflowID="night", PipelineName="Mailer", Log="The relay refused.")
    assert viewer.open().context["tiles"]["FAILED"][0] == 2
    api.start("long", DateTime=ago(hours=25))
    api.end("long", status="Failed", Log="Out of memory.", DateTime=ago(hours=1))

    page = viewer.open()

    count, url = page.context["tiles"]["FAILED"]
    assert (count, "failed before these 24 hours" in page.text()) == (3, False)
    assert "Not mended: 1 table and 2 pipelines" in page.section("failures")
    for shown in (page, viewer.open(url)):
        for error in ("No such database.", "The relay refused.", "Out of memory."):
            assert error in shown.section("failures")


def test_a_past_night_keeps_the_failure_of_a_workflow_that_was_mended(viewer, api):
    for run, day, status in (("first", "05", "Failed"), ("second", "07", "Succeeded")):
        own = {"Process": "Workflow", "PipelineName": "Nightly", "DateTime": f"2024-03-{day}T02:00Z"}
        api.report(run, "Start workflow", **own)
        api.report(run, "End Workflow", status, Log="No such database.", **own)

    assert "No such database. Nightly since 2024-03-05 02:00" in viewer.open(night="2024-03-05").section(
        "fixed"
    )
    assert viewer.open(night="2024-03-06").context["tiles"]["FAILED"][0] == 0


def test_a_list_that_is_cut_gives_its_count_and_a_link_that_keeps_its_filter(viewer, api):
    api.report("old", "Start workflow", Process="Workflow", DateTime=ago(days=3))
    fail_tables(api, 36, WorkflowID="night")
    fail_tables(api, 10, "Disk full.", "d")

    overview = viewer.open()
    assert "4 more" in overview.section("failures")
    rest = viewer.open([link for link in overview.links if "cause=" in link][1])
    assert sorted(failure.name for failure in rest.context["page"].rows) == [
        f"erp.dbo.d{n}" for n in range(10)
    ]
    assert "1 in this period" in overview.section("workflows")
    assert [row.external_id for row in viewer.open(link(overview, "started_at__gte")).rows] == ["night"]

    failed = viewer.open(MONITORING, status="FAILED")
    assert "46 tables, newest first" in failed.section("failed")
    assert len(viewer.open(MONITORING + link(failed, "page=2")).context["failed"].rows) == 16

    api.load("again", "t0")
    night = Workflow.objects.get(external_id="night")
    assert len(viewer.open("loadmanagement/loadlog/", to_run_again=night.pk).rows) == 35


def test_the_rollbacks_that_a_table_has_no_room_for_are_one_click_away(viewer, api, environment):
    for name in ("lines", "orders"):
        api.load(name, name)
    other, table = UsedTable.objects.order_by("pk")
    for n, of in enumerate([other, *[table] * 11], 10**9):
        DeletedLoad.objects.create(
            pk=n, environment=environment, table=of, kind="reset", started_at=timezone.now()
        )

    page = viewer.open(MONITORING, table=table.pk)

    assert "All 11 rollbacks and resets" in page.text()
    assert len(viewer.open(link(page, "deletedload/?table")).rows) == 11


def test_possible_duplicates_are_found_by_the_name_shown(operator, api):
    table, into = (LoadLog.objects.get(pk=api.load(name, name)["load_id"]).table for name in "ab")
    PossibleDuplicate.objects.create(table=table, into=into)

    for text, count in (("erp.dbo.b", 1), ("erp.dbo.z", 0)):
        assert len(operator.open("loadmanagement/possibleduplicate/", q=text).rows) == count


def test_findings_are_found_by_the_kind_shown(viewer, api):
    api.start("run")
    api.report("run", "Read rows", Rows=1000)
    api.end("run", Rows=12)
    do_chores()

    for text, count in (("counts differ", 1), ("no rows", 0)):
        assert len(viewer.open("alerts/finding/", q=text).rows) == count


def test_search_finds_workflows_and_runs_by_name_and_error_and_numbers_as_they_are_shown(viewer, api):
    api.report("w", "Start workflow", Process="Workflow", PipelineName="Nightly sales")
    api.report("w", "End Workflow", "Failed", Process="Workflow", Log="The cube did not refresh.")
    api.report("r", "Send", "Failed", PipelineName="Mailer", Log="The relay refused it.")
    api.post("process-log/error", {"spName": "spMerge", "errorMessage": "Truncated", "errorNumber": 2628})
    api.load("a", status="Failed", Log="Error 1054: unknown column")
    far = api.load("b", "lines")["load_id"]

    for text, expected, in_list in [
        ("cube refresh", "Nightly sales", "loadmanagement/workflow/"),
        ("nightly", "Nightly sales", "loadmanagement/workflow/"),
        ("RELAY refused", "Mailer", "monitoring/ls_pipeline/"),
        ("mailer", "Mailer", "monitoring/ls_pipeline/"),
        ("2628", "spMerge", "config_log/processlog/"),
        (f"{far:09,}", "erp.dbo.lines", "loadmanagement/loadlog/"),
    ]:
        assert expected in viewer.open("search/", q=text).text(), text
        assert expected in viewer.open(in_list, q=text).text(), text
    assert "unknown column" in viewer.open("search/", q="1,054").text()


@pytest.mark.parametrize(
    ("model", "condition", "index"),
    [(Workflow, workflows_by_error, "workflow_error_words"), (LS_Pipeline, runs_by_error, "run_error_words")],
)
def test_an_index_serves_the_search_of_errors(db, model, condition, index):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off; DROP INDEX run_with_own_status")
    assert index in model.objects.filter(condition("relay ref")).explain()


@pytest.mark.parametrize(
    ("steps", "named_step", "tones"),
    [
        ([("Copy", "Running"), ("Merge", "Running")], "Merge", ["step", "step", "bad", "step"]),
        ([("Copy", "Failed"), ("Clean up", None)], "Copy", ["step", "bad", "step", "step"]),
        ([("Copy", "Running"), ("Copy", "Succeeded")], None, ["step", "step", "good", "bad"]),
    ],
)
def test_a_failed_load_names_the_step_that_failed(viewer, api, steps, named_step, tones):
    load = api.start("run", DateTime=at(0))
    for minute, (step, status) in enumerate(steps, 1):
        api.report("run", step, status, DateTime=at(minute))
    api.end("run", status="Failed", DateTime=at(5))

    page = viewer.open(load_page(load))

    assert [bar.tone for bar in page.context["waterfall"].bars] == tones
    modal = viewer.open(MONITORING, table=UsedTable.objects.get().pk, steps=load["load_id"])
    for shown in (page, modal):
        assert re.findall("Error in the step “(.*?)”", shown.text()) == ([named_step] if named_step else [])


def test_a_released_load_keeps_its_hung_step_and_who_released_it(viewer, api):
    load = api.start("run", DateTime=ago(hours=3))
    api.report("run", "Copy", "Running", DateTime=ago(hours=2))
    release_load(LoadLog.objects.get(), reason="The source is down.", actor="ann")

    for _ in ("as released", "as cancelled"):
        page = viewer.open(load_page(load))
        assert page.context["waterfall"].bars[1].length >= timedelta(hours=2)
        assert "Released by ann: The source is down." in page.text(before='id="timeline"')
        api.end("run", status="Cancelled", DateTime=timezone.now().isoformat())
    assert LoadLog.objects.get().failure_kind == "cancelled"


def test_an_older_tab_brings_no_cleared_errors_back_and_a_level_shows_the_line_that_matched(viewer, api):
    ids = [
        api.post(f"process-log/{level}", {"processID": "p", "message1": text}).json()["log_id"]
        for level, text in (("error", "Deadlock"), ("warning", "Slow merge"), ("error", "Gave up"))
    ]
    for line in (ids[2], ids[0]):
        viewer.post("dwhlogs/clear-count/", last_line_id=line)

    page = viewer.open("dwhlogs/", level=4)

    assert page.context["errors"].label == ""
    assert "Slow merge Another line is Error" in page.section("processes")


def test_a_load_that_was_rolled_back_is_marked_in_every_list(viewer, api):
    api.load("run", WorkflowID="night")
    LoadLog.objects.update(overruled="undone")
    load = LoadLog.objects.get()

    for path, query in [
        ("loadmanagement/loadlog/", {}),
        ("loadmanagement/usedtable/", {}),
        ("loadmanagement/monitoring/", {"table": load.table_id}),
        ("search/", {"q": "run"}),
        ("search/", {"q": "orders"}),
    ]:
        assert "SUCCEEDED Rolled back" in viewer.open(path, **query).text(), path
    assert "rolled back" in viewer.open(f"loadmanagement/workflow/{load.workflow_id}/change/").text()
    ((_, cells),) = viewer.open().context["grid"].rows
    assert [cell.status for cell in cells if cell] == ["ROLLED BACK"]


def test_a_cancellation_with_no_log_is_called_one(viewer, api):
    api.load("run", status="Cancelled")
    update_incidents(timezone.now())

    assert "It was cancelled." in viewer.open().section("failures")
    assert Incident.objects.get().summary == "It was cancelled."


def test_tables_are_filtered_by_their_own_owner_or_their_sources(viewer, api):
    for table in ("orders", "lines"):
        api.load(table, table)
    UsedTable.objects.create(environment=Environment.objects.get(), source="crm", table="leads")
    UsedTable.objects.filter(table="lines").update(owner="Finance")
    SourceExpectation.objects.create(environment=Environment.objects.get(), source="ERP", owner="Sales")

    for owner, table in (("sales", "orders"), ("finance", "lines"), ("-", "leads")):
        page = viewer.open("loadmanagement/usedtable/", owned_by=owner)
        assert [row.table for row in page.rows] == [table]
        assert link(page, "owned_by=sales")


def test_the_memory_of_a_sweep_and_of_the_overview_does_not_follow_the_size_of_errors(viewer, api):
    error = "Login failed. " + "at Driver.Connect(x) " * 12_000
    fail_tables(api, 15, error)
    for n in range(15):
        api.report(f"run-{n}", "Send", "Failed", Log=error)
        api.report(f"workflow-{n}", "End Workflow", "Failed", Process="Workflow", Log=error)
    # The first time fills what a process keeps, such as its templates.
    update_incidents(timezone.now())
    assert "15 tables and 30 pipelines" in viewer.open().section("failures")

    for read in (lambda: update_incidents(timezone.now()), viewer.open):
        tracemalloc.start()
        read()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 15 * len(error)

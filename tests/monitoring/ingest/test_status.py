from itertools import permutations

import pytest

from loadmanagement.loads.evidence import COUNTS
from loadmanagement.loads.locked_loads import LockedLoads
from loadmanagement.models import LoadLog, UsedTable
from monitoring.models import LS_Pipeline, LS_Trans
from tests.support.callers import Api, at, named
from yres.access.keys import create_key


def test_a_load_runs_and_succeeds(api):
    started = api.start("run", LoadType="DELTA", PipelineName="Load orders", Started_by="Nightly")
    step = api.report("run", "lookup mapping", "Succeeded")
    ended = api.end("run", Rows=12, LatestRecord="42")

    load = LoadLog.objects.get()
    assert (
        started
        == step
        == {
            "logged": True,
            "duplicate": False,
            "load_id": load.pk,
            "load_status": "RUNNING",
            "latest_record": None,
            "proceed": True,
            "held_by": None,
            "warnings": [],
        }
    )
    assert (ended["load_status"], ended["latest_record"], ended["proceed"]) == ("SUCCEEDED", "42", False)
    assert (load.load_type, load.pipeline_name, load.started_by, load.copied_rows) == (
        "DELTA",
        "Load orders",
        "Nightly",
        12,
    )
    assert [step.log for step in load.steps.all()] == ["No details provided"] * 3
    assert LS_Pipeline.objects.get().pipeline_name == "Load orders"
    assert UsedTable.objects.get().latest_load == load


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("later_name", ["orders", None])
def test_three_reports_give_the_same_load_in_any_order(api, order, later_name):
    reports = [
        ("Start load", None, "orders", at(0)),
        ("Start load data", "Running", later_name, at(3)),
        ("End load", "Succeeded", later_name, at(5)),
    ]
    for step, status, table, time in (reports[index] for index in order):
        api.report("run", step, status, table, DateTime=time)

    load = LoadLog.objects.get()
    assert (load.status, load.runtime.total_seconds(), load.steps.count()) == ("SUCCEEDED", 300, 3)
    assert api.start("next")["proceed"]


def test_a_successful_step_does_not_end_the_load(api):
    api.load("yesterday", LatestRecord="1")
    api.start("run")

    receipt = api.report("run", "lookup mapping", "Succeeded", LatestRecord="2")

    assert (receipt["load_status"], receipt["latest_record"], receipt["proceed"]) == ("RUNNING", "1", True)


def test_a_success_with_no_step_ends_the_load(api):
    api.start("run")
    assert api.report("run", status="success")["load_status"] == "SUCCEEDED"


def test_another_status_on_the_last_step_moves_nothing_and_warns(api):
    api.start("run")
    receipt = api.end("run", status="Done")
    assert receipt["load_status"] == "RUNNING"
    assert "'Done' does not end a load" in receipt["warnings"][0]


@pytest.mark.parametrize(
    ("status", "kind"),
    [(s, "error") for s in ("Failed", "fail", " ERROR ")]
    + [(s, "cancelled") for s in ("Cancelled", "canceled", "Aborted")],
)
def test_a_failure_is_stored_and_then_answers_424(api, status, kind):
    api.start("run")

    response = api.post(
        "load-status", {"PipelineID": "run", "Step": "Load DWH", "Status": status, "Log": "Timeout"}
    )

    assert response.status_code == 424
    assert response.json()["load_status"] == "FAILED"
    assert "Timeout" in response.json()["detail"]
    load = LoadLog.objects.get()
    assert (load.status, load.failure_kind, load.error, load.holds_lock) == ("FAILED", kind, "Timeout", False)


def test_errors_are_kept_once_each_in_time_order(api):
    for minute, text in [(3, "third"), (1, "first"), (4, "first"), (2, "second")]:
        api.report("run", "merge", "Failed", "orders", Log=text, DateTime=at(minute))
    assert LoadLog.objects.get().error == "first\nsecond\nthird"


def test_a_failure_beats_a_later_success(api):
    api.report("run", "merge", "Failed", "orders")
    assert api.end("run")["load_status"] == api.start("run")["load_status"] == "FAILED"


def test_a_repeated_report_writes_nothing_and_is_answered_afresh(api):
    assert api.start("run", EventID="start")["proceed"]
    api.end("run")

    again = api.start("RUN", "Orders", EventID="start")

    assert (again["duplicate"], again["proceed"], again["load_status"]) == (True, False, "SUCCEEDED")
    assert LS_Trans.objects.count() == 2


def test_a_repeated_failure_still_answers_424(api):
    failure = {"PipelineID": "run", "Status": "Failed", "EventID": "1", **named("orders")}
    replies = [api.post("load-status", failure) for _ in range(2)]
    assert [(r.status_code, r.json()["duplicate"]) for r in replies] == [(424, False), (424, True)]


def test_one_event_id_counts_for_every_table_of_a_loop(api):
    for table in ("orders", "customers"):
        api.start("loop", table, EventID="start")
        api.report("loop", "New rows", None, table, Rows=5, EventID="count")
        api.end("loop", table, EventID="end")
    assert list(LoadLog.objects.values_list("status", "new_rows")) == [("SUCCEEDED", 5)] * 2


def test_names_match_in_any_spelling_and_the_first_is_shown(api):
    guid = "6F9619FF-8B86-D011-B42D-00C04FC964FF"
    api.report(f"{{{guid}}}", "START LOAD", Source_system="ERP", Schema="Dbo", Table=" Équipe ")
    api.report(guid.lower(), " end\u00a0load", "SUCCEEDED", Source_system="erp", Schema="dbo", Table="éQUIPE")

    load = LoadLog.objects.get()
    assert (load.status, load.pipeline_id, str(load.table)) == ("SUCCEEDED", f"{{{guid}}}", "ERP.Dbo.Équipe")


def test_counts_add_up_and_a_count_of_the_target_keeps_the_latest(api):
    api.start("run")
    for step in ("Read", "Copied", "New", "Delta", "Closed", "Deleted", "Rejected"):
        api.report("run", f"{step} rows", Rows=500)
        api.report("run", f"{step} ROWS", Rows="25")
    api.end("run", Rows=1)
    api.report("run", "Counted rows", Rows=9125, DateTime=at(2))
    api.report("run", "Counted rows", Rows=9000, DateTime=at(1))

    assert list(LoadLog.objects.values_list(*COUNTS).get()) == [525] * 7 + [9125]


def test_a_count_that_was_not_reported_is_null(api):
    api.start("run", Rows=3)
    api.report("run", "New rows", Rows=0)
    api.report("run", "Delta rows")
    api.end("run")
    assert LoadLog.objects.values_list("new_rows", "delta_rows", "copied_rows").get() == (0, None, None)


def test_a_sum_stops_at_64_bits(api):
    api.start("run")
    for _ in range(2):
        api.report("run", "New rows", Rows=2**63 - 1)
    api.end("run")
    assert LoadLog.objects.get().new_rows == 2**63 - 1


def test_with_several_loads_a_nameless_failure_fails_the_open_ones(api):
    api.load("loop", "done")
    api.start("loop", "one")
    api.start("loop", "two")

    success = api.end("loop", table=None)
    api.report("loop", "ForEach", "Failed", Log="Out of memory")

    assert (success["load_id"], len(success["warnings"])) == (None, 1)
    assert list(LoadLog.objects.order_by("id").values_list("status", "error")) == [
        ("SUCCEEDED", None),
        ("FAILED", "Out of memory"),
        ("FAILED", "Out of memory"),
    ]


@pytest.mark.parametrize("process", ["Workflow", "Maintenance"])
def test_some_processes_never_belong_to_a_load(api, process):
    api.report("run", "Get Tables", "Failed", Process=process)
    api.start("run")
    api.report("run", "ForEach Table", "Failed", "orders", Process=process)

    load = LoadLog.objects.get()
    assert (load.status, load.steps.count(), LS_Trans.objects.count()) == ("RUNNING", 1, 3)


@pytest.mark.parametrize("process", ["Materialize Views", "Refresh_PBI"])
def test_other_kinds_of_load_keep_their_process(api, process):
    api.report("run", "Start load", Target="Sales model", Process=process.upper())
    api.end("run", table=None)
    assert LoadLog.objects.values_list("process", "status").get() == (process, "SUCCEEDED")


def test_a_run_with_no_table_has_a_status_of_its_own(api):
    api.start("run", table=None)
    assert LS_Pipeline.objects.get().own_status == "RUNNING"
    api.end("run", table=None, status="Failed", Log="No such folder")
    assert LS_Pipeline.objects.values_list("own_status", "error").get() == ("FAILED", "No such folder")


def test_environments_share_nothing(api):
    test = Api(create_key("other", "Test"))
    receipts = [caller.start("run", EventID="1") for caller in (api, test)]
    assert [(r["proceed"], r["duplicate"]) for r in receipts] == [(True, False)] * 2
    assert UsedTable.objects.count() == 2


@pytest.mark.parametrize(("status", "code"), [("Succeeded", 200), ("Failed", 424)])
def test_a_fault_of_ours_leaves_a_breadcrumb_and_does_not_break_the_load(api, monkeypatch, status, code):
    monkeypatch.setattr(LockedLoads, "write", lambda self: 1 / 0)

    response = api.post(
        "load-status", {"PipelineID": "run", "Status": status, "Log": "Pwd=x1;", **named("orders")}
    )

    assert (response.status_code, response.json()["logged"], response.json()["proceed"]) == (
        code,
        False,
        False,
    )
    step = LS_Trans.objects.get()
    assert (step.step, step.run.pipeline_id) == ("spWriteLoadStatus logging error", "run")
    assert all(part in step.log for part in ("ZeroDivisionError", "orders", status, "Pwd=***"))
    assert not LoadLog.objects.exists()


def test_an_ordinary_step_needs_no_whole_transaction(api, monkeypatch):
    details = {"WorkflowID": "night", "LoadType": "FULL", "ETL_Date": at(0), "Target": "dwh.orders"}
    api.start("run", **details)
    monkeypatch.delattr("monitoring.ingest.writing.record")

    api.report("run", "New rows", "Running", "orders", Rows=1, **details)
    api.report("run", "New rows", Rows=2, Target="DWH.orders")
    api.report("run", "New rows", Rows=3, Metrics={"page": 3})

    assert LoadLog.objects.get().new_rows == 6
    assert LS_Trans.objects.latest("id").metrics == {"page": 3}

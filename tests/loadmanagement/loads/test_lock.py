from datetime import timedelta

import pytest
from django.utils import timezone

from loadmanagement.loads import heartbeats
from loadmanagement.loads.timeouts import time_out_loads
from loadmanagement.models import LoadLog, UsedTable, Workflow
from monitoring.ingest.reports import read_report
from monitoring.ingest.writing import write_load_status
from monitoring.models import LS_Trans
from tests.support.callers import at, minutes_ago, named
from yres.lib.input.names import name_key


def load_of(run):
    return LoadLog.objects.get(pipeline_id=run)


def later(**span):
    return timezone.now() + timedelta(**span)


def end_workflow(api):
    api.report("night", "End Workflow", Process="Workflow")


def test_a_start_with_a_slow_clock_counts_as_after_the_last_load(api):
    api.load("good")

    assert api.start("slow", DateTime=(sent := minutes_ago(2)))["proceed"]
    api.end("slow", status="Failed", DateTime=minutes_ago(1))

    good, slow = load_of("good"), load_of("slow")
    assert UsedTable.objects.get().latest_load == slow
    assert slow.started_at == good.finished_at + timedelta(microseconds=1)
    assert slow.runtime.total_seconds() == pytest.approx(60, abs=10)
    assert slow.steps.earliest("datetime").datetime.isoformat() == sent
    assert api.get(f"loads/{slow.pk}").json()["moved_seconds"] == pytest.approx(120, abs=10)


def test_a_plan_counts_as_after_a_load_with_a_fast_clock(api):
    api.load("fast", DateTime=minutes_ago(-4))
    api.plan("night", "orders")
    api.load("tonight", WorkflowID="night")

    fast, tonight = load_of("fast"), load_of("tonight")
    assert fast.finished_at < tonight.planned_at <= tonight.started_at <= tonight.finished_at


def test_only_a_live_start_moves(api):
    api.load("good")
    batch = [{"PipelineID": "batch", "DateTime": minutes_ago(2), **named("orders"), "Step": "Start load"}]
    api.post("load-status/batch", {"events": batch})
    api.start("refused", DateTime=minutes_ago(2))
    api.start("history", DateTime=at(0))

    assert list(LoadLog.objects.values_list("moved_seconds", flat=True)) == [0] * 4


def test_an_old_start_takes_no_lock_on_a_table_that_has_moved_on(api):
    api.load("yesterday")

    assert not api.start("last March", DateTime=at(0))["proceed"]

    assert load_of("last March").failure_kind == "unfinished"
    assert api.start("today")["proceed"]
    assert api.end("last March", DateTime=at(5))["load_status"] == "SUCCEEDED"
    assert not LoadLog.objects.exclude(overlapped_id=None)


@pytest.mark.parametrize(
    ("run", "minute", "proceed"), [("other", 5, False), ("other", -5, True), ("old", 5, True)]
)
def test_a_load_that_has_sent_only_a_step_is_later_than_an_old_start_if_its_step_is(
    api, run, minute, proceed
):
    api.report(run, "Copy", "Running", "orders", DateTime=at(minute))

    assert api.start("old", DateTime=at(0))["proceed"] is proceed


def test_a_load_whose_start_came_after_its_result_is_later_than_an_old_start_only_by_that_start(api):
    api.end("first", DateTime=at(10))
    api.start("first", DateTime=at(0))

    assert api.start("second", DateTime=at(5))["proceed"]


def test_heartbeats_keep_the_table_and_are_no_progress(api, environment):
    load_id = api.start("long")["load_id"]
    UsedTable.objects.update(timeout_seconds=100)
    before = load_of("long").heard_at

    assert api.post(f"loads/{load_id}/heartbeat").json() == {
        "load_id": load_id,
        "load_status": "RUNNING",
        "proceed": True,
        "timeout_seconds": 100,
        "interval_seconds": 20,
    }
    heartbeats.beat_for_runs([load_of("long").run_key], later(seconds=90))

    assert time_out_loads(later(seconds=150)) == 0
    assert (load_of("long").heard_at, LS_Trans.objects.count()) == (before, 1)
    assert time_out_loads(later(seconds=200)) == 1
    assert not api.post(f"loads/{load_id}/heartbeat").json()["proceed"]
    assert api.post(f"loads/{load_id + 1}/heartbeat").status_code == 404
    assert heartbeats.beat(environment.pk + 1, load_id, timezone.now()) is None


@pytest.mark.parametrize("beating", ["load", "run", "night"])
def test_a_heartbeat_keeps_its_workflows_other_plans_alive(api, environment, beating):
    api.plan("night", "orders", "customers")
    load_id = api.start("run", WorkflowID="night")["load_id"]
    UsedTable.objects.filter(table="customers").update(timeout_seconds=100)

    if beating == "load":
        heartbeats.beat(environment.pk, load_id, later(seconds=90))
    else:
        heartbeats.beat_for_runs([name_key(environment.pk, beating)], later(seconds=90))

    assert [time_out_loads(later(seconds=seconds)) for seconds in (150, 200)] == [0, 1]


@pytest.mark.parametrize("failure", ["step", "step with no table", "workflow"])
@pytest.mark.parametrize("ending", ["end", "silence", "release"])
def test_a_run_that_is_alive_keeps_its_table_after_a_failure(api, failure, ending):
    load_id = api.start("alive", Heartbeats=True, WorkflowID="night")["load_id"]
    api.start("alive", "customers", WorkflowID="night")
    if failure == "workflow":
        end_workflow(api)
    else:
        api.report("alive", "merge", "Failed", "orders" if failure == "step" else None)

    assert load_of_table("orders").status == "FAILED"
    assert not LoadLog.objects.get(table__table="customers").holds_lock or failure == "step"
    assert time_out_loads(later(minutes=4)) == 0
    assert api.start("second")["held_by"] == {"load_id": load_id, "workflow_id": "night"}

    if ending == "end":
        api.end("alive", status="Failed")
    elif ending == "silence":
        assert time_out_loads(later(minutes=6)) == 1
    else:
        assert api.post(f"loads/{load_id}/release", {"reason": "It hangs"}).status_code == 200
    assert api.start("third")["proceed"]
    assert LoadLog.objects.get(pk=load_id).status == "FAILED"


def load_of_table(table):
    return LoadLog.objects.get(table__table=table)


def test_a_failed_package_with_a_task_open_is_not_silent(api, environment):
    def send(step, status=None, **by_adapter):
        report = {"PipelineID": "package", "Step": step, "Status": status, **named("orders")}
        write_load_status(environment.pk, read_report(report, **by_adapter))

    send("Start load", alive=True)
    send("Error", "Failed")
    send("Start task", task=("merge", True))
    assert time_out_loads(later(hours=1)) == 0
    send("End task", task=("merge", False))
    assert load_of("package").holds_lock
    send("End package", ends_run=True)
    assert not load_of("package").holds_lock


def test_a_run_can_refuse_to_take_a_strangers_plan(api):
    api.plan("night", "orders")
    assert api.start("stranger", OwnPlansOnly=True)["held_by"]["workflow_id"] == "night"
    assert api.start("child", OwnPlansOnly=True, ParentPipelineID="night")["proceed"]


@pytest.mark.parametrize("in_one_batch", [False, True])
def test_a_run_that_takes_a_plan_keeps_its_earlier_table_too_when_that_workflow_ends(api, in_one_batch):
    api.plan("night", "orders")
    starts = [{"PipelineID": "run", "Step": "Start load", **named(table)} for table in ("items", "orders")]
    for batch in [starts] if in_one_batch else [starts[:1], starts[1:]]:
        api.post("load-status/batch", {"events": batch})

    end_workflow(api)

    assert list(LoadLog.objects.values_list("status", "holds_lock")) == [("RUNNING", True)] * 2


def test_a_run_that_only_took_the_plan_outlives_the_workflow(api):
    api.plan("night", "orders", "customers", "items")
    api.start("raw")
    api.start("raw", "customers")
    api.start("named later", "items")
    api.report("named later", "merge", WorkflowID="night")

    end_workflow(api)

    assert [api.start("third", table)["proceed"] for table in ("orders", "customers", "items")] == [
        False,
        False,
        True,
    ]
    assert api.end("raw")["load_status"] == "SUCCEEDED"


@pytest.mark.parametrize("story", ["refused", "released", "history"])
def test_both_loads_of_an_overlap_are_marked(api, story):
    api.load("before", DateTime=at(-5))
    first = api.start("first", DateTime=at(0))["load_id"]
    if story == "released":
        api.post(f"loads/{first}/release", {"reason": "It hangs"})
    elif story == "history":
        api.end("first", DateTime=at(3))
    second = api.start("second", DateTime=at(1))["load_id"]
    api.end("second", DateTime=at(2))
    api.end("first", DateTime=at(3))
    api.load("after", DateTime=at(3))

    marked = LoadLog.objects.exclude(overlapped_id=None).values_list("pk", "overlapped_id")
    assert dict(marked) == {first: second, second: first}


def test_loads_that_never_ask_may_run_side_by_side(api, environment):
    for run, step, minute in [("a", "Start", 0), ("b", "Start", 1), ("b", "End", 2), ("a", "End", 3)]:
        report = {"PipelineID": run, "Step": f"{step} load", "Status": "Succeeded", "DateTime": at(minute)}
        write_load_status(environment.pk, read_report(report | named("orders"), takes_lock=False))
    assert list(LoadLog.objects.values_list("good", "overlapped_id")) == [(True, None)] * 2


def latest_status(api):
    return api.get("tables", table="orders").json()["results"][0]["latest_status"]


@pytest.mark.parametrize("ending", ["timeout", "release"])
def test_a_presumed_failure_is_mended_only_by_a_load_from_after_its_last_heartbeat(api, ending):
    load_id = api.start("dies", DateTime=minutes_ago(60))["load_id"]
    assert not api.start("beside", DateTime=minutes_ago(30))["proceed"]
    api.end("beside", DateTime=minutes_ago(20))
    api.post(f"loads/{load_id}/heartbeat")

    if ending == "timeout":
        time_out_loads(later(hours=13))
    else:
        api.post(f"loads/{load_id}/release", {"reason": "It has died."})
    assert latest_status(api) == "FAILED"

    assert api.start("slow clock", DateTime=minutes_ago(10))["proceed"]
    api.end("slow clock", DateTime=minutes_ago(9))
    assert latest_status(api) == "SUCCEEDED"


@pytest.mark.parametrize("beating", ["load", "run"])
def test_a_heartbeat_after_the_workflows_end_undoes_a_mending_from_before_it(api, beating):
    task = {"WorkflowID": "night", "PipelineName": "copy"}
    load_id = api.start("alive", Heartbeats=True, **task)["load_id"]
    end_workflow(api)
    api.load("beside", **task)
    assert (latest_status(api), Workflow.objects.get().status) == ("SUCCEEDED", "SUCCEEDED")

    if beating == "load":
        api.post(f"loads/{load_id}/heartbeat")
    else:
        heartbeats.beat_for_runs([load_of("alive").run_key], timezone.now())

    assert (latest_status(api), Workflow.objects.get().status) == ("FAILED", "FAILED")

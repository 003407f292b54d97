from datetime import timedelta

import pytest
from django.utils import timezone

from loadmanagement.loads.timeouts import time_out_workflows
from loadmanagement.models import LoadLog, Workflow
from monitoring.models import LS_Pipeline
from monitoring.runs.timeouts import adopt_orphans, time_out_runs
from tests.support.callers import at


def end_workflow(api, workflow="night", status="Succeeded", **parameters):
    return api.report(workflow, "End Workflow", status, Process="Workflow", **parameters)


def kinds():
    return list(LoadLog.objects.order_by("id").values_list("status", "failure_kind", "holds_lock"))


def test_the_end_of_a_workflow_frees_its_tables(api):
    api.plan("night", "done", "running", "planned")
    api.load("a", "done")
    api.start("b", "running", WorkflowID="night")

    end_workflow(api)

    assert kinds() == [
        ("SUCCEEDED", None, False),
        ("FAILED", "unfinished", False),
        ("FAILED", "not_started", False),
    ]
    assert Workflow.objects.get().finished_at


def test_a_real_result_replaces_the_presumption(api):
    api.plan("night", "orders")
    end_workflow(api)

    late_start = api.start("run", WorkflowID="night")
    assert (late_start["proceed"], kinds()) == (False, [("FAILED", "unfinished", False)])

    api.end("run")
    assert LoadLog.objects.values_list("status", "failure_kind", "error").get() == ("SUCCEEDED", None, None)


def test_a_start_from_before_the_end_of_its_workflow_takes_no_lock(api):
    end_workflow(api, DateTime=at(10))
    api.start("run", WorkflowID="night", DateTime=at(1))
    assert kinds() == [("FAILED", "unfinished", False)]


def test_a_workflow_that_fails_midway_keeps_its_locks_until_it_ends(api):
    api.plan("night", "orders")
    api.report("night", "Get Tables", "Failed", Process="Workflow", Log="No answer")

    assert kinds() == [("PLANNED", None, True)]
    assert Workflow.objects.values_list("failure_kind", "error", "finished_at").get() == (
        "error",
        "No answer",
        None,
    )


def test_a_run_joins_the_workflow_that_planned_its_table(api):
    (planned,) = api.plan("night", "orders")["planned"]
    assert api.start("run")["load_id"] == planned["load_id"]
    assert LS_Pipeline.objects.get().workflow.external_id == "night"


@pytest.mark.parametrize("parents_first", [True, False])
def test_a_run_joins_the_workflow_of_its_parent_whichever_reports_first(api, parents_first):
    reports = [
        lambda: api.report("night", "Start workflow"),
        lambda: api.start("child", table=None, ParentPipelineID="night"),
        lambda: api.start("grandchild", ParentPipelineID="child"),
    ]
    for report in reports if parents_first else reversed(reports):
        report()

    assert LoadLog.objects.get().workflow.external_id == "night"
    assert Workflow.objects.get().runs.count() == 3


def test_a_workflow_named_late_takes_the_runs_load(api):
    api.start("run")
    api.report("run", "merge", WorkflowID="night")
    assert LoadLog.objects.get().workflow.external_id == "night"


def test_a_silent_workflow_fails_only_if_it_owed_an_end(api):
    api.report("announced", "Start workflow")
    api.load("run", WorkflowID="implied", DateTime=at(5))
    api.plan("waiting", "customers")
    assert time_out_workflows(timezone.now()) == 0

    assert time_out_workflows(timezone.now() + timedelta(hours=13)) == 2

    announced, implied, waiting = Workflow.objects.order_by("id")
    assert (announced.failure_kind, implied.failure_kind, waiting.finished_at) == ("timed_out", None, None)
    assert implied.finished_at.isoformat() == at(5)
    end_workflow(api, "announced")
    assert Workflow.objects.get(pk=announced.pk).failure_kind is None


def test_a_silent_run_with_no_table_fails_until_it_says_otherwise(api):
    api.start("run", table=None)
    assert time_out_runs(timezone.now() + timedelta(hours=13)) == 1
    assert LS_Pipeline.objects.get().failure_kind == "timed_out"

    api.end("run", table=None)
    assert LS_Pipeline.objects.values_list("own_status", "failure_kind").get() == ("SUCCEEDED", None)


def test_a_parent_that_mentions_a_planned_table_does_not_take_it_from_its_child(api):
    (planned,) = api.plan("night", "orders")["planned"]
    api.report("parent", "Dispatching", None, "orders", WorkflowID="night")

    receipt = api.start("child", WorkflowID="night")

    assert (receipt["proceed"], receipt["load_id"]) == (True, planned["load_id"])
    assert LoadLog.objects.get().pipeline_id == "child"


def test_the_sweep_joins_a_child_that_missed_its_parent(api, monkeypatch):
    api.start("child", ParentPipelineID="night")
    with monkeypatch.context() as at_the_same_moment:
        at_the_same_moment.setattr("monitoring.ingest.locked_runs.hand_down_workflows", lambda runs: None)
        api.report("night", "Start workflow")

    assert [adopt_orphans(timezone.now()) for _ in range(2)] == [1, 0]
    assert LoadLog.objects.get().workflow.external_id == "night"

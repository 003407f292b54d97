"""The cost of a report must not grow with its batch or its run. Work is counted, never timed."""

import sys

import pytest
from django.db import connection

from loadmanagement.models import LoadLog
from monitoring.ingest.reports import read_report
from monitoring.ingest.writing import write_load_status, write_load_statuses
from tests.support.callers import at, named


def calls_made(work):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls


def loads_read():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = %s",
            ["loadmanagement_loadlog"],
        )
        return cursor.fetchone()[0]


@pytest.mark.parametrize("direction", [1, -1])
def test_many_loads_of_one_table_in_one_batch(environment, direction):
    def cost_of_a_load(count):
        reports = [
            read_report(
                {"PipelineID": f"{count}-{run}", **named(f"t{count}"), "DateTime": at(run + late), **said}
            )
            for run in range(count)
            for late, said in [(0, {"Step": "Start load"}), (0.5, {"Status": "Success", "LatestRecord": run})]
        ]
        return calls_made(lambda: write_load_statuses(environment.pk, reports[::direction])) / count

    assert cost_of_a_load(400) < 1.2 * cost_of_a_load(100)


@pytest.mark.parametrize(
    "said", [{"Step": "note"}, {"Step": "note", **named("t7")}, {"Status": "Success", **named("t7")}]
)
def test_a_report_in_a_run_with_many_loads(environment, said):
    starts = [{"PipelineID": "run", "Step": "Start load", **named(f"t{n}")} for n in range(500)]
    write_load_statuses(environment.pk, list(map(read_report, starts)))
    with connection.cursor() as cursor:
        # As in service: a statement has one plan for all values, which autovacuum renews as tables grow.
        cursor.execute("SET LOCAL plan_cache_mode = force_generic_plan; DISCARD PLANS")
    before = loads_read()

    assert write_load_status(environment.pk, read_report({"PipelineID": "run", **said})).logged

    assert loads_read() - before < 30


def test_children_that_report_before_their_parents_cost_a_batch_no_more(environment):
    def cost(name, direction):
        reports = [
            read_report(said)
            for n in range(50)
            for said in [
                {"PipelineID": f"{name}-parent-{n}", "WorkflowID": name},
                {"PipelineID": f"{name}-child-{n}", "ParentPipelineID": f"{name}-parent-{n}"},
                {"PipelineID": f"{name}-{n}", "ParentPipelineID": f"{name}-child-{n}", **named(f"{name}{n}")},
            ][::direction]
        ]
        return calls_made(lambda: write_load_statuses(environment.pk, reports))

    parents_first = cost("down", 1)
    assert cost("up", -1) < 1.5 * parents_first
    assert LoadLog.objects.filter(workflow__external_id="up").count() == 50


def test_a_large_batch_is_not_run_by_the_plans_of_a_small_database(environment):
    def send(name, count):
        said = {"Step": "End load", "Status": "Failed", "WorkflowID": name}
        reports = [{"PipelineID": f"{name}-{n}", **named(f"t{n}"), **said} for n in range(count)]
        write_load_statuses(environment.pk, list(map(read_report, reports)))

    send("first", 3)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE loadmanagement_loadlog; SET LOCAL plan_cache_mode = force_generic_plan")
    send("second", 3)
    before = loads_read()

    send("large", 1000)

    assert loads_read() - before < 30 * 1000

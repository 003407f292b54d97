from functools import partial
from itertools import permutations

import pytest
from django.utils import timezone

from config_log.integrity.sealing import seal_logs
from config_log.integrity.verifying import verify
from config_log.models import EventLog
from loadmanagement.loads import watermarks
from loadmanagement.loads.overrides import release_load, set_watermark
from loadmanagement.models import DeletedLoad, LoadLog, PossibleDuplicate, PurgedLoad, TableSize, UsedTable
from monitoring.alerts.models import Incident, Symptom
from monitoring.tasks import do_chores
from tests.monitoring.ingest.test_races import at_once
from tests.support.callers import NIGHT, Api, at, named
from tests.support.staff import Page, Staff, ago
from yres.access.keys import create_key
from yres.lib.api.callers import Scope
from yres.lib.errors import Conflict

PAIRS = "loadmanagement/possibleduplicate/"


def id_of(name):
    return UsedTable.objects.get(table=name).pk


def merge(api, table="old", into="orders"):
    return api.post(f"tables/{id_of(table)}/merge", {"into": id_of(into), "reason": "It was moved"})


def test_a_merge_leaves_one_table_with_one_lock_and_a_trail_that_verifies(api, environment):
    api.load("a", "orders", DateTime=at(0), LatestRecord=500)
    api.load("b", "old", DateTime=at(10), LatestRecord=200, Target="dw.old")
    old = id_of("old")
    common = {"environment": environment, "table_id": old, "status": "SUCCEEDED"}
    PurgedLoad.objects.create(id=10**12, happened_at=NIGHT, purged_at=timezone.now(), **common)
    DeletedLoad.objects.create(id=10**12 + 1, kind="rollback", started_at=NIGHT, **common)
    TableSize.objects.create(table_id=old, record_count=7)
    seal_logs()

    kept = merge(api).json()

    assert (kept["aliases"], kept["target"], kept["latest_record"]) == (["erp.dbo.old"], "dw.old", "200")
    for model in (LoadLog, PurgedLoad, DeletedLoad, TableSize):
        assert set(model.objects.values_list("table_id", flat=True)) == {kept["id"]}
    assert api.get(f"tables/{old}").status_code == 404
    event = EventLog.objects.get(event_type="MERGE_TABLE")
    assert ("tests" in event.changed_by, event.script.endswith("It was moved")) == (True, True)
    assert verify().damage == []
    seal_logs()
    assert verify().damage == []
    holder = api.start("c", "old")
    assert holder["latest_record"] == "200"
    assert api.start("d", "orders")["held_by"]["load_id"] == holder["load_id"]
    assert api.end("c", "old", LatestRecord=300)["latest_record"] == "300"


@pytest.mark.parametrize(("old", "expected"), [("2024-03-04", "2024-03-04"), (None, "500")])
def test_the_watermark_and_its_kind_are_those_of_the_latest_good_load_that_has_one(api, old, expected):
    api.load("a", "orders", DateTime=at(0), LatestRecord=500)
    api.load("b", "old", DateTime=at(10), LatestRecord=old)
    api.load("c", "old", DateTime=at(20), LatestRecord=900, LoadType="BACKFILL")
    api.load("d", "old", "Failed", DateTime=at(30), LatestRecord=1000)

    kept = merge(api).json()

    assert (kept["latest_record"], kept["watermark_kind"]) == (expected, "time" if old else "number")


@pytest.mark.parametrize("order", list(permutations(["merge", "failure", "late"])), ids=" ".join)
def test_when_the_latest_load_is_voided_the_next_gives_the_watermark_in_any_order(api, order):
    api.load("a", "orders", DateTime=at(0), LatestRecord=500)
    api.load("b", "old", DateTime=at(10), LatestRecord=200)
    api.load("c", "old", DateTime=at(20), LatestRecord=300)
    actions = {
        "merge": partial(merge, api),
        "failure": partial(api.report, "c", "Check", "Failed", "old", DateTime=at(30)),
        "late": partial(api.load, "late", "orders", DateTime=at(5), LatestRecord=600),
    }

    for action in order:
        actions[action]()

    assert UsedTable.objects.get().latest_record == "200"
    next_load = LoadLog.objects.get(pipeline_id="b")
    assert (next_load.good, next_load.watermark_note) == (True, None)


def test_an_operator_is_refused_when_the_table_is_merged_under_their_hands(api):
    api.load("a", "orders")
    load = LoadLog.objects.get(pk=api.load("b", "old")["load_id"])
    table = load.table
    merge(api)

    with pytest.raises(Conflict, match="merged or deleted just now"):
        set_watermark(table, "5", reason="Counted", actor="ann")
    with pytest.raises(Conflict, match="merged or deleted just now"):
        release_load(load, reason="It hangs", actor="ann")


def test_a_time_that_was_held_back_stays_so_in_a_merged_table_that_has_no_watermark(api):
    api.load("a", "orders", DateTime=at(10))
    api.load("b", "old", DateTime=at(20), LatestRecord="2062-01-01")
    merge(api)

    assert api.load("late", "orders", DateTime=at(0))["latest_record"] is None


def test_a_filter_that_names_the_merged_table_plans_the_one_that_was_kept(api):
    api.load("a", "orders")
    api.load("b", "old")
    merge(api)

    assert [load["table"] for load in api.plan("night", Source="erp", SourceTable="old")["planned"]] == [
        "orders"
    ]


@pytest.mark.django_db(transaction=True)
def test_a_merge_that_races_a_start_and_a_plan_leaves_one_holder_of_each_table(api):
    for n in range(5):
        old, kept = f"old{n}", f"kept{n}"
        api.load(old, old)
        api.load(kept, kept)
        body = {"into": id_of(kept), "reason": "It was moved"}

        merged, start, plan = at_once(
            partial(Api(api.key).post, f"tables/{id_of(old)}/merge", body),
            partial(Api(api.key).start, f"run {n}", kept, OwnPlansOnly=True),
            partial(Api(api.key).plan, f"night {n}", old),
        )

        assert (merged.status_code, start["proceed"] + len(plan["planned"])) in [(200, 1), (409, 2)]


def test_an_imports_preview_names_an_alias_that_means_another_table(api):
    api.load("a", "orders")
    sheet = "table,aliases\nlines,erp.dbo.orders\nitems,articles\ngoods,articles\n"

    detail = api.post("tables/import?preview=true", sheet, "text/csv").json()["detail"]

    assert "Row 2: aliases: erp.dbo.orders already means erp.dbo.orders" in detail
    assert "Row 4: aliases: articles already means items." in detail


@pytest.mark.parametrize("reset", ["old", "orders"])
def test_a_load_from_before_a_reset_of_either_table_gives_no_watermark_after_a_merge(api, reset):
    api.load("a", "orders", DateTime=at(0))
    api.load("b", "old", DateTime=at(0))
    watermarks.rewind(id_of(reset))
    merge(api)

    api.load("late", reset, DateTime=at(10), LatestRecord=600)

    assert UsedTable.objects.get().latest_record is None


def test_a_watermark_that_was_set_by_hand_since_outlasts_a_merge(api):
    api.load("a", "orders", DateTime=at(0), LatestRecord=500)
    api.load("b", "old", DateTime=at(10), LatestRecord=600)
    api.post(f"tables/{id_of('old')}/watermark", {"latest_record": 100, "reason": "Fetch it again"})

    assert merge(api).json()["latest_record"] == "100"


@pytest.mark.parametrize("fails", ["before", "after"])
def test_a_watermark_set_by_hand_comes_back_if_the_load_since_fails_before_or_after_a_merge(api, fails):
    api.load("a", "orders", DateTime=at(0), LatestRecord=500)
    api.load("b", "old", DateTime=at(10), LatestRecord=600)
    api.post(f"tables/{id_of('old')}/watermark", {"latest_record": 100, "reason": "Fetch it again"})
    api.load("again", "old", LatestRecord=700)

    if fails == "after":
        assert merge(api).json()["latest_record"] == "700"
    api.report("again", "Check", "Failed", "old")
    if fails == "before":
        merge(api)

    assert UsedTable.objects.get().latest_record == "100"


@pytest.mark.parametrize(("value", "watermark", "backfill"), [("90", "100", True), ("110", "110", False)])
def test_a_merge_does_not_overrule_a_load_from_after_a_watermark_was_set(api, value, watermark, backfill):
    api.load("a", "old", DateTime=at(0))
    api.load("b", "orders", DateTime=at(0))
    api.post(f"tables/{id_of('orders')}/watermark", {"latest_record": "100", "reason": "Counted"})
    api.post(f"loads/{api.start('slow')['load_id']}/release", {"reason": "It hangs"})
    assert merge(api).status_code == 200

    assert api.end("slow", LatestRecord=value)["latest_record"] == watermark
    assert bool(LoadLog.objects.get(pipeline_id="slow").backfill) is backfill


def test_tables_that_one_run_and_one_plan_both_had_can_be_merged(api):
    api.plan("w", "orders", "old")
    api.load("a", "orders", WorkflowID="w")
    api.load("a", "old", "Failed", WorkflowID="w")

    assert merge(api).status_code == 200

    assert sorted(LoadLog.objects.values_list("table__table", "pipeline_id", "status")) == [
        ("orders", "a", "FAILED"),
        ("orders", "a", "SUCCEEDED"),
    ]
    assert api.report("a", "Clean up", table="old")["load_id"]
    assert LoadLog.objects.count() == 2


@pytest.mark.parametrize("size", [1, 2])
def test_the_second_plan_that_a_merge_leaves_is_taken_singly_and_in_a_batch(api, size):
    plans = [planned["load_id"] for planned in api.plan("night", "old", "orders")["planned"]]
    api.start("a", LoadLog.objects.get(pk=min(plans)).table.table, WorkflowID="night")
    api.report("night", "End Workflow")
    merge(api)

    ends = [{"PipelineID": run, "WorkflowID": "night", "Status": "Failed", **named("orders")} for run in "ab"]
    for first in range(0, 2, size):
        api.post("load-status/batch", {"events": ends[first : first + size]})

    assert list(LoadLog.objects.order_by("pk").values_list("pipeline_id", flat=True)) == ["a", "b"]


def test_a_failure_goes_on_under_the_kept_table_until_either_name_mends_it(api):
    api.load("a", "orders", DateTime=ago(minutes=30))
    api.load("b", "old", "Failed", DateTime=ago(minutes=20), Log="No space left")
    do_chores()

    kept = merge(api).json()
    do_chores()

    assert (kept["latest_status"], Incident.objects.get().resolved_at) == ("FAILED", None)
    assert list(Symptom.objects.values_list("table_id", flat=True)) == [kept["id"]]
    api.load("c", "orders")
    assert api.get(f"tables/{kept['id']}").json()["latest_status"] == "SUCCEEDED"


def test_settings_fill_the_gaps_of_the_kept_table_and_those_that_are_lost_are_named(api):
    link = {"warehouse": "dwh", "warehouse_table": "dw.old", "history": "scd2"}
    api.post("tables", {"table": "orders", "owner": "Sales", "max_age_seconds": 60, "target": "dw.orders"})
    other = {
        "owner": "HR",
        "deadline": "06:00",
        "script": "SELECT 1",
        "target": "dw.old",
        "aliases": ["older"],
    }
    api.post("tables", {"table": "old", **link, **other})

    kept = merge(api).json()

    expected = {"owner": "Sales", "deadline": None, "script": "SELECT 1", "target": "dw.orders", **link}
    assert {name: kept[name] for name in expected} == expected
    assert kept["aliases"] == ["older", "old", "dw.old"]
    assert kept["warnings"] == ["These settings of old are not taken over: owner, deadline."]


@pytest.mark.parametrize("busy", ["orders", "old"])
def test_a_merge_is_refused_while_either_has_an_open_load(api, busy):
    api.load("a", "orders")
    api.load("b", "old")
    holder = api.start("c", busy)

    response = merge(api)

    assert (response.status_code, UsedTable.objects.count()) == (409, 2)
    assert f"Load {holder['load_id']} of erp.dbo.{busy} is open" in response.text


def test_a_merge_needs_a_reason_another_table_of_its_environment_and_a_manage_key(api):
    api.load("a", "orders")
    api.load("b", "old")
    Api(create_key("test", "Test", Scope.values)).load("c", "elsewhere")
    path = f"tables/{id_of('old')}/merge"

    assert api.post(path, {"into": id_of("orders")}).status_code == 400
    assert [merge(api, into=name).status_code for name in ("old", "elsewhere")] == [400, 400]
    assert merge(api, table="elsewhere").status_code == 404
    assert merge(Api(create_key("writer", "Production", [Scope.WRITE]))).status_code == 403


def test_an_operator_previews_a_merge_and_confirms_it(api):
    api.load("a", "orders", DateTime=at(0), LatestRecord=500)
    api.load("b", "<b>old", DateTime=at(10), LatestRecord=200)
    operator, path = Staff("ann", "Operator"), f"loadmanagement/usedtable/{id_of('<b>old')}/merge/"
    assert Staff("bob", "Viewer").get(path).status_code == 403

    choice = f"?into={id_of('orders')}"
    assert choice in operator.open(path, q="orders").links
    shown = operator.open(path + choice)

    assert shown.text('id="watermarks"', "</tr>") == "Watermark 200 500 200"
    assert ("<b>old" in shown.html, UsedTable.objects.count()) == (False, 2)
    assert "reason is required" in Page(operator.post(path + choice, reason=" ")).text()
    assert "is merged into erp.dbo.orders" in operator.post(path + choice, reason="One table").text
    assert EventLog.objects.get(event_type="MERGE_TABLE").changed_by == "ann"


def test_possible_duplicates_are_merged_or_dismissed_in_bulk(api):
    for name in ("orders", "items", "busy", "other", "shared"):
        api.load(name, name)
        api.load(f"short {name}", None, Table=name)
    api.load("crm", None, Source="crm", Schema="dbo", Table="shared")
    api.start("running", "busy")
    operator, different = Staff("ann", "Operator"), PossibleDuplicate.objects.get(into__table="other").pk

    operator.post(PAIRS, action="dismiss", _selected_action=[different])
    listed = [pair.pk for pair in operator.open(PAIRS).rows]
    asked = Page(operator.post(PAIRS, action="merge", _selected_action=listed))
    form = {"select_across": 1, "_selected_action": listed[:1], "chosen": asked.context["chosen"]}
    done = Page(operator.post(PAIRS, action="merge", reason="One table", **form))

    assert "Tables merged: 2." in done.html
    assert "shared is like several tables" in done.html
    assert sorted(pair.table.table for pair in done.rows) == ["busy", "shared", "shared"]
    assert [pair.pk for pair in operator.open(PAIRS, decision="different").rows] == [different]


def test_a_table_that_is_added_in_the_console_takes_over_its_placeholder(api):
    api.load("a", None, Target="dw.orders")
    operator, path = Staff("ann", "Operator"), "loadmanagement/usedtable/add/"
    form = operator.open(path).context["adminform"].form
    values = {name: value for name in form.fields if (value := form[name].value()) or value == 0}

    operator.post(path, **values | {"source": "erp", "table": "[orders]", "target": "dw.orders"})

    assert (str(UsedTable.objects.get()), LoadLog.objects.get().table.table) == ("erp.orders", "orders")


def test_the_form_names_an_alias_that_means_another_table(api):
    api.load("a", "orders")
    api.load("b", "items")
    operator, path = Staff("ann", "Operator"), f"loadmanagement/usedtable/{id_of('items')}/change/"
    form = operator.open(path).context["adminform"].form
    values = {name: form[name].value() for name in form.fields if form[name].value() not in (None, False)}
    values["count_tolerance"] = 0

    assert (
        "already means erp.dbo.orders" in operator.post(path, **values | {"aliases": "erp.dbo.orders"}).text
    )
    operator.post(path, **values | {"aliases": "old.dbo.articles"})

    assert [table.table for table in operator.open("loadmanagement/usedtable/", q="articles").rows] == [
        "items"
    ]

from itertools import permutations

import pytest
from django.db import connection

from config_log.models import EventLog
from loadmanagement.loads import watermarks
from loadmanagement.models import LoadLog, UsedTable
from tests.support.callers import at, minutes_ago, named
from yres.lib.db.views import READERS_SCHEMAS


def watermark():
    return UsedTable.objects.get().latest_record


def nights(api, *values):
    for night, value in enumerate(values):
        api.load(f"night {night}", LatestRecord=value, DateTime=at(night))


def set_by_hand(api, value):
    path = f"tables/{UsedTable.objects.get().pk}/watermark"
    assert api.post(path, {"latest_record": value, "reason": "Coming on board"}).status_code == 200


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("100", "99", "100"),
        ("9", "010", "010"),
        ("9007199254740993", "9007199254740992", "9007199254740993"),
        ("0x00000000000007D1", "0x00000000000000FF", "0x00000000000007D1"),
        ("2024-03-05T01:00:00Z", "2024-03-05 02:30:00+02:00", "2024-03-05T01:00:00Z"),
        ("2024-03-05 01:00:00.1234568", "2024-03-05 01:00:00.1234567", "2024-03-05 01:00:00.1234568"),
        ("2024-03-05", "0001-01-01T00:00:00", "2024-03-05"),
        ("token z", "token a", "token a"),
        ("2024-03-05", "17", "2024-03-05"),
        ("5", "null", "5"),
    ],
)
def test_the_watermark_is_the_highest_value_as_it_was_sent(api, first, second, expected):
    nights(api, first, second)
    assert watermark() == expected


def test_a_number_keeps_its_digits(api):
    api.post("load-status", '{"PipelineID": "r", "Table": "t", "Status": "Success", "LatestRecord": 1.10}')
    assert watermark() == "1.10"


def test_a_load_counts_with_the_highest_value_that_it_sent(api):
    api.report("run", "page", None, "orders", LatestRecord="30")
    assert api.end("run", LatestRecord="4")["latest_record"] == "30"


def test_a_failure_after_a_success_voids_that_load_and_those_since(api):
    nights(api, "10", "20", "30")

    assert api.report("night 1", "check", "Failed")["latest_record"] == "10"

    api.report("night 2", "page", LatestRecord="35")
    assert watermark() == "10"
    assert api.load("rerun", LatestRecord="25")["latest_record"] == "25"


def test_a_late_success_of_a_failed_load_voids_nothing(api):
    api.load("failed", status="Failed", LatestRecord="50", DateTime=at(0))
    api.load("rerun", LatestRecord="20", DateTime=at(1))
    assert api.end("failed", DateTime=at(2))["latest_record"] == "20"


def test_a_watermark_set_by_hand_stands_until_a_new_load_passes_it(api):
    nights(api, "9999")
    api.start("in flight")

    set_by_hand(api, "100")

    assert api.end("in flight", LatestRecord="10000")["latest_record"] == "100"
    assert api.load("backfill", LatestRecord="50")["latest_record"] == "100"
    assert api.load("delta", LatestRecord="101")["latest_record"] == "101"
    assert "from 9999 to 100" in EventLog.objects.get(event_type="SET_WATERMARK").script


def backfills():
    return sorted(LoadLog.objects.exclude(backfill=None).values_list("pipeline_id", flat=True))


def test_a_load_is_a_backfill_also_if_the_watermark_is_set_by_hand_while_it_runs(api):
    nights(api, "10", "20")
    api.start("open")
    set_by_hand(api, "5")

    assert api.end("open", LatestRecord="15")["latest_record"] == "5"
    assert backfills() == ["open"]


def test_late_reports_decide_what_is_a_backfill_also_before_a_watermark_set_by_hand(api):
    api.load("second", LatestRecord="10", DateTime=at(10))
    set_by_hand(api, "5")

    api.load("first", LatestRecord="20", DateTime=at(0))
    assert backfills() == ["second"]
    api.report("first", "check", "Failed", DateTime=at(1))
    assert (backfills(), watermark()) == ([], "5")


def test_a_late_load_is_compared_with_what_was_set_by_hand_in_its_time(api):
    nights(api, "500")
    set_by_hand(api, "100")
    between = minutes_ago(0)
    set_by_hand(api, "300")
    api.load("today", LatestRecord="310")
    set_by_hand(api, "50")
    UsedTable.objects.update(voided_until=(later := minutes_ago(-1)), given_at=later)

    for run, value in [("below", "90"), ("above", "110")]:
        api.end(run, LatestRecord=value, DateTime=between)
    api.end("long ago", LatestRecord="400", DateTime=at(5))

    assert (backfills(), watermark()) == (["below", "long ago"], "50")


def test_rewinding_to_before_a_watermark_set_by_hand_clears_it(api):
    nights(api, "10")
    set_by_hand(api, "20")
    api.load("since", LatestRecord="30")
    first, since = LoadLog.objects.order_by("id")

    watermarks.rewind(first.table_id, since.happened_at)
    assert watermark() == "20"
    watermarks.rewind(first.table_id, first.happened_at)
    assert watermark() is None


def test_saving_a_stale_table_does_not_put_its_watermark_back(api):
    nights(api, "1")
    stale = UsedTable.objects.get()
    api.load("later", LatestRecord="2")

    stale.active = False
    stale.save()

    assert UsedTable.objects.values_list("active", "latest_record").get() == (False, "2")


def test_a_retracted_load_with_no_start_voids_those_since_its_success(api):
    api.end("first", LatestRecord="10", DateTime=at(0))
    api.end("second", LatestRecord="20", DateTime=at(1))
    api.start("third", DateTime=at(2))
    api.end("second", status="Failed", DateTime=at(3))
    assert api.end("third", LatestRecord="30", DateTime=at(4))["latest_record"] == "10"


@pytest.mark.parametrize("mend", ["by hand", "reset"])
def test_a_delayed_load_does_not_undo_an_operators_change(api, mend):
    nights(api, "10")
    set_by_hand(api, "5") if mend == "by hand" else watermarks.rewind(UsedTable.objects.get().pk)

    delayed = api.end("spooled", LatestRecord="500", DateTime=at(9))

    assert (delayed["latest_record"], len(delayed["warnings"])) == ("5" if mend == "by hand" else None, 1)
    assert api.load("tonight", LatestRecord="6")["latest_record"] == "6"


def judged(*fields):
    return {
        row[0]: row[1] if len(row) == 2 else row[1:]
        for row in LoadLog.objects.values_list("pipeline_id", *fields)
    }


def batch(api, *reports):
    events = [
        {"PipelineID": run, "Step": step, "Status": status, "DateTime": at(minute), "LatestRecord": value}
        | named("orders")
        for run, step, status, minute, value in reports
    ]
    assert api.post("load-status/batch", {"events": events}).json()["stored"] == len(events)


@pytest.mark.parametrize(
    "values",
    [
        ["00000000000007e9", "00000000000008a1", "0000000000000920"],
        ["0", "2024-03-05", "2024-03-06"],
        ["a", "2024-03-05", "17", "0"],
        ["05/04/2020", "04/04/2020", "03/04/2020"],
    ],
)
def test_the_watermark_follows(api, values):
    for night, value in enumerate(values):
        assert api.load(f"night {night}", LatestRecord=value, DateTime=at(night))["latest_record"] == value
    assert set(judged("good").values()) == {True}


def test_a_date_that_shows_the_order_settles_the_earlier_ones(api):
    nights(api, "01/03/2020", "02/02/2020")
    assert watermark() == "02/02/2020"
    assert api.load("old", LatestRecord="25/01/2020", DateTime=at(5))["latest_record"] == "01/03/2020"


@pytest.mark.parametrize("absent", ["None", "NaT", "nan", "NULL", "0000-00-00", "0000-00-00 00:00:00"])
def test_a_word_for_no_value_is_absent(api, absent):
    nights(api, "2024-03-05", absent)
    assert watermark() == "2024-03-05"
    assert judged("good", "latest_record", "watermark_refused")["night 1"] == (True, None, None)


@pytest.mark.parametrize(
    ("value", "remedy"), [("2062-03-05", "watermark_may_be_future"), ("0", "by hand"), ("page 7", "by hand")]
)
def test_a_value_that_cannot_be_right_is_held_back(api, value, remedy):
    nights(api, "2024-03-04")

    receipt = api.load("odd", LatestRecord=value, DateTime=at(1))

    assert (receipt["load_status"], receipt["latest_record"]) == ("SUCCEEDED", "2024-03-04")
    assert remedy in receipt["warnings"][0]
    assert judged("good", "watermark_refused")["odd"] == (True, receipt["warnings"][0])
    assert api.load("sane", LatestRecord="2024-03-05", DateTime=at(2))["latest_record"] == "2024-03-05"


def test_a_table_may_allow_a_watermark_in_the_future(api):
    nights(api, "2024-03-04")
    assert (
        api.patch(f"tables/{UsedTable.objects.get().pk}", {"watermark_may_be_future": True}).status_code
        == 200
    )
    assert api.load("forecast", LatestRecord="2062-03-05")["latest_record"] == "2062-03-05"


def test_only_an_operator_changes_the_kind(api):
    nights(api, "17")
    assert api.load("full", LatestRecord="2024-03-05", LoadType="FULL")["latest_record"] == "17"
    set_by_hand(api, "2024-03-04")
    assert api.load("delta", LatestRecord="2024-03-05")["latest_record"] == "2024-03-05"
    watermarks.rewind(UsedTable.objects.get().pk)
    assert api.load("after a reset", LatestRecord="0x10")["latest_record"] == "0x10"
    assert UsedTable.objects.get().watermark_kind == "row_version"


def test_backfills_are_not_good_and_leave_the_watermark(api):
    api.load("delta", LatestRecord="100")
    api.load("declared", LatestRecord="500", LoadType="backfill")
    assert "backfill" in api.load("lower", LatestRecord="50")["warnings"][0]
    api.load("failed", status="Failed", LatestRecord="50")
    api.load("empty")

    assert watermark() == "100"
    assert judged("good", "backfill") == {
        "delta": (True, None),
        "declared": (False, "load_type"),
        "lower": (False, "lower_watermark"),
        "failed": (False, "lower_watermark"),
        "empty": (True, None),
    }


@pytest.mark.parametrize("load_type", ["FULL", "Image", "OVERWRITE", "reload"])
def test_a_load_that_replaces_the_table_lowers_the_watermark_and_says_so(api, load_type):
    api.load("first", LatestRecord="100", LoadType=load_type)
    api.load("failed", status="Failed")

    receipt = api.load("again", LatestRecord="99", LoadType=load_type)

    again = LoadLog.objects.get(pipeline_id="again")
    assert (receipt["latest_record"], again.good, receipt["warnings"]) == ("99", True, [again.watermark_note])
    assert "from 100" in again.watermark_note


def test_a_load_with_a_slow_clock_is_voided_with_the_one_whose_value_it_was_handed(api):
    api.load("a", LatestRecord="100")
    assert api.start("b", DateTime=minutes_ago(0.5))["latest_record"] == "100"
    api.end("b", LatestRecord="200", DateTime=minutes_ago(0.4))

    receipt = api.report("a", "check", "Failed")

    assert (receipt["latest_record"], judged("good")["b"]) == (None, False)
    assert "went back from 200" in LoadLog.objects.get(pipeline_id="a").watermark_note


def test_a_load_that_was_planned_on_a_voided_value_is_voided_too(api):
    api.load("a", LatestRecord="100")
    api.plan("night", "orders")
    api.report("a", "check", "Failed")

    receipt = api.load("b", LatestRecord="200", WorkflowID="night")

    assert (receipt["latest_record"], len(receipt["warnings"])) == (None, 1)
    assert api.load("c", LatestRecord="300")["latest_record"] == "300"


@pytest.mark.parametrize("starts_first", [True, False])
def test_a_plan_is_not_voided_for_a_value_that_never_was_the_watermark(api, starts_first):
    api.load("a", LatestRecord="100")
    api.plan("first", "orders")
    if starts_first:
        api.start("b", WorkflowID="first")
    api.report("a", "check", "Failed")
    assert api.load("b", LatestRecord="200", WorkflowID="first")["latest_record"] is None
    api.plan("second", "orders")
    api.report("b", "check", "Failed")

    assert api.load("c", LatestRecord="300", WorkflowID="second")["latest_record"] == "300"


@pytest.mark.parametrize(("value", "is_overruled"), [("200", True), ("page seven", False)])
def test_a_plan_is_not_voided_for_a_value_that_was_overruled_or_held_back(api, value, is_overruled):
    api.load("first", LatestRecord="100")
    api.start("failing")
    if is_overruled:
        set_by_hand(api, "100")
    assert api.end("failing", LatestRecord=value)["latest_record"] == "100"
    api.plan("night", "orders")
    api.report("failing", "check", "Failed")

    assert api.load("next", LatestRecord="300", WorkflowID="night")["latest_record"] == "300"


def test_a_load_that_was_planned_after_a_failure_is_not_voided_by_the_date_of_its_result(api):
    api.plan("night", "orders")
    for step, status, minute in [("End load", "Succeeded", 0), ("check", "Failed", 2)]:
        api.report("failing", step, status, "orders", DateTime=at(minute), OwnPlansOnly=True)

    assert api.end("slow", WorkflowID="night", LatestRecord="7", DateTime=at(1))["latest_record"] == "7"


def test_a_start_that_comes_after_its_own_result_builds_on_no_later_value(api):
    api.end("first", LatestRecord="10", DateTime=at(0))
    api.end("second", LatestRecord="20", DateTime=at(1))
    api.start("first")

    assert api.report("second", "check", "Failed", DateTime=at(2))["latest_record"] == "10"


def test_a_load_is_not_voided_for_a_step_if_its_start_counts_as_after_the_failure(api):
    api.report("run", "Copy", "Running", "orders")
    api.end("failing", DateTime=minutes_ago(5))
    api.report("failing", "check", "Failed", "orders")
    api.start("run")

    assert api.end("run", LatestRecord="7")["latest_record"] == "7"


def test_a_failure_that_arrives_late_voids_all_that_built_on_its_value(api):
    nights(api, "10", "20", "30", "40")
    api.report("night 1", "check", "Failed", DateTime=at(1.5))
    assert watermark() == "10"


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_failure_voids_the_same_loads_in_any_order(api, order):
    story = [
        [("a", "Start load", None, 0, None), ("a", "End load", "Succeeded", 1, "100")],
        [("b", "End load", "Succeeded", 5, "200"), ("b", "Start load", None, 2, None)],
        [("a", "check", "Failed", 4, None)],
    ]
    for position in order:
        batch(api, *story[position])
    assert (watermark(), judged("voided")) == (None, {"a": True, "b": True})


def test_an_old_failure_after_a_success_voids_no_load_of_today(api):
    api.load("today", LatestRecord="5000")
    batch(
        api,
        ("March", "Start load", None, 0, None),
        ("March", "End load", "Succeeded", 1, "100"),
        ("March", "check", "Failed", 2, None),
    )
    assert (watermark(), judged("good", "lowered_from")) == (
        "5000",
        {"today": (True, None), "March": (False, None)},
    )


def test_a_cursor_goes_back_to_pipelines_whole_and_to_nobody_else(api):
    cursor = "https://api.example/delta?token=abc123"
    assert api.load("first", LatestRecord=cursor)["latest_record"] == cursor
    assert api.plan("night", "orders")["planned"][0]["latest_record"] == cursor
    assert api.start("second")["latest_record"] == api.report("second", "step")["latest_record"] == cursor
    went_back = api.report("first", "check", "Failed")["warnings"]
    set_by_hand(api, cursor)
    assert api.report("second", "step")["latest_record"] == cursor
    masked = {"latest_record": watermark(), "reason": "Saved the form unchanged"}
    assert api.post(f"tables/{UsedTable.objects.get().pk}/watermark", masked).status_code == 400

    shown = [went_back, *(api.get(path).json() for path in ("tables", "loads", "steps", "runs"))]
    with connection.cursor() as sql:
        sql.execute(
            "SELECT schemaname || '.' || viewname FROM pg_views WHERE schemaname = ANY (%s)",
            [list(READERS_SCHEMAS)],
        )
        for (name,) in [*sql.fetchall(), ("config_log_loadoutcome",)]:
            sql.execute(f"SELECT v::text FROM {name} v")
            shown += sql.fetchall()
    assert "token=***" in str(shown)
    assert "abc123" not in str(shown)


def test_event_ids_that_look_like_secrets_stay_apart(api):
    api.start("run")
    for page in "ABCA":
        api.report("run", "New rows", Rows=100, EventID=f"page_token={page}")
    assert LoadLog.objects.get().new_rows == 300

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from random import Random

import duckdb
import pytest
import yaml

from loadmanagement.models import LoadLog, Workflow
from monitoring.models import LS_Trans
from tests.monitoring.adapters.stored import (
    everything_stored,
    loads_in,
    statuses,
    steps_in,
    workflow_statuses,
)

BLOCKS = Path(__file__).parents[4] / "clients" / "etlx" / "yres.md"


def entry(name, start, end, success=None, process="ETL", day=5, **keys):
    key, _, path = name.partition("->")
    times = {"start_at": start, "end_at": end}
    times = {which: f"2024-03-{day:02}T03:00:{s:02}.123456789+01:00" for which, s in times.items()}
    said = {"item_key": path.partition("->")[0] or None, "success": success, **keys}
    said = {which: value for which, value in said.items() if value is not None}
    return {"process": process, "name": name, "key": key, **times, "duration": end - start, **said}


def sales(day=5):
    """In ETLX's order: the section's summary first, each item's after its phases, a last phase twice."""
    main = entry("SALES->orders->load:Main", 2, 6, True, day=day, msg="main", mem_alloc_end=12.5, rows=500)
    return [
        entry("SALES", 0, 20, day=day, ref="2024-03-04"),
        entry(
            "SALES->orders->load:Conn", 1, 2, True, day=day, ref="2024-03-04", msg="to password=hunter2 ok"
        ),
        main,
        main,
        entry("SALES->orders->load:ROWS", 6, 7, True, day=day, rows=498, spill={"files": 3}),
        entry("SALES->orders", 1, 8, day=day, mem_alloc_end=13),
        entry("SALES->old", 8, 8, True, day=day, msg="Deactivated"),
        entry("SALES->items->extract:Main", 9, 11, False, day=day, msg="ERR: no such table"),
        entry("SALES->items->load:Main", 11, 15, True, day=day),
        entry("SALES->items", 9, 16, day=day),
    ]


QUALITY = [
    entry("CHECKS", 21, 30, process="DATA_QUALITY"),
    entry("CHECKS->no_nulls", 22, 29, True, process="DATA_QUALITY", nrows=4),
]
LOG = sales() + QUALITY


def upload(api, body, expect=200, query=""):
    response = api.post(f"etlx/logs?pipeline=nightly{query}", body, content_type="")
    assert response.status_code == expect, response.content
    return response.json()


def test_a_log_becomes_a_workflow_a_load_per_item_and_a_step_per_phase(api):
    assert upload(api, LOG)["warnings"] == []

    assert statuses() == {"orders": "SUCCEEDED", "items": "FAILED", "no_nulls": "SUCCEEDED"}
    workflow = Workflow.objects.get()
    assert (workflow.name, (workflow.finished_at - workflow.started_at).seconds) == ("nightly", 30)
    assert workflow_statuses() == ["FAILED"]
    orders, items, check = LoadLog.objects.order_by("started_at")
    assert (orders.runtime.seconds, orders.copied_rows, orders.counted_rows) == (7, 500, 498)
    assert (orders.table.source, orders.table.schema, str(orders.etl_date.date())) == (
        "nightly",
        "SALES",
        "2024-03-04",
    )
    assert (items.runtime.seconds, items.error) == (7, "ERR: no such table\nFailed in extract:Main.")
    assert (items.copied_rows, check.copied_rows) == (None, None)
    main = orders.steps.get(step="load:Main")
    assert (main.status, main.duration_ms, main.log) == ("Succeeded", 4000, "main")
    assert main.metrics == {"mem_alloc_end": 12.5}
    assert check.steps.get(step="DATA_QUALITY").metrics == {"nrows": 4}
    assert LS_Trans.objects.values_list("status", "load").get(step="old") == ("Skipped", None)
    assert "hunter2" not in everything_stored()


def test_a_key_that_we_have_never_seen_can_be_queried(api):
    upload(api, LOG)
    assert LS_Trans.objects.get(metrics__spill__files=3).step == "load:ROWS"


@pytest.mark.parametrize(
    "uploads",
    [[LOG, LOG], [sales(), LOG], [LOG, sales()], [LOG, QUALITY], [LOG[:3], LOG], [Random(1).sample(LOG, 12)]],
)
def test_overlapping_uploads_double_nothing(api_in, uploads):
    upload(api_in("Once"), LOG)
    api = api_in("Overlapping")
    for entries in uploads:
        upload(api, entries)

    assert loads_in("Overlapping") == loads_in("Once")
    # A longer file moves the workflow's end.
    assert [step for step in steps_in("Overlapping") if step[1] != "End Workflow"] == [
        step for step in steps_in("Once") if step[1] != "End Workflow"
    ]
    assert len(set(Workflow.objects.values_list("external_id", "started_at", "finished_at"))) == 1


def test_a_file_that_is_cut_inside_an_item_does_not_call_it_a_success(api):
    upload(api, LOG[:2])
    assert (statuses(), workflow_statuses()) == ({"orders": "RUNNING"}, ["RUNNING"])


def test_a_file_of_several_nights_gives_a_workflow_each(api):
    upload(api, LOG + sales(day=6))
    assert (Workflow.objects.count(), LoadLog.objects.count()) == (2, 5)


def test_a_failure_outside_any_item_fails_the_workflow(api):
    upload(api, [entry("MERGE", 0, 5), entry("MERGE", 1, 4, False, "MULTI_QUERIES", msg="No disk")])
    assert workflow_statuses() == ["FAILED"]
    assert LS_Trans.objects.filter(log="No disk").count() == 1


def test_a_failure_with_no_time_is_still_a_failure(api):
    upload(api, [*LOG[:6], {"name": "SALES->orders->load:After", "success": False}])
    assert statuses() == {"orders": "FAILED"}


def test_a_log_takes_no_lock(api):
    api.report("other", "Start load", Source_system="nightly", Schema="SALES", Table="orders")
    upload(api, LOG)
    assert not LoadLog.objects.filter(status="SKIPPED").exists()


def test_one_bad_line_does_not_cost_the_rest(api):
    lines = [*map(json.dumps, LOG), '{"name": "SALES->cut', "7", '{"msg": "nameless"}']
    receipt = upload(api, "\r\n".join(lines))
    assert [rejection["index"] for rejection in receipt["rejected"]] == [12, 13, 14]
    assert "Entry 13: The line is not valid JSON" in Workflow.objects.get().error
    assert len(statuses()) == 3


@pytest.mark.parametrize("body", ["", "name,success", "[1, 2]", '[{"name": "A"', {"logs": LOG}, "5"])
def test_a_body_of_the_wrong_shape_is_refused(api, body):
    assert "must be ETLX's log" in upload(api, body, 400)["detail"]


@pytest.mark.parametrize("cut", [json.dumps(LOG)[:-40], json.dumps(LOG[0])[:-9]], ids=["array", "first line"])
def test_a_log_that_was_cut_so_that_no_entry_can_be_read_fails_its_workflow(api, cut):
    assert upload(api, cut, 400)["detail"].endswith("A failure was stored for it.")
    assert Workflow.objects.get().status == "FAILED"


def test_the_pipeline_must_be_named(api):
    assert api.post("etlx/logs", LOG).json() == {"detail": "pipeline is required."}


def test_the_shipped_script_delivers_the_log_that_the_block_keeps_and_leaves_no_key(stack, tmp_path):
    text = BLOCKS.read_text()
    logs = yaml.safe_load(re.search(r"```yaml metadata\n(.*?)```", text, re.DOTALL)[1])
    sql = re.search(rf"```sql\n-- {logs['save_log_sql']}\n(.*?)```", text, re.DOTALL)[1]
    written = tmp_path / "logs.1.json"
    written.write_text(json.dumps(LOG, indent=2))
    for name, value in {"fname": written, "tmp": tmp_path, "table": logs["table"]}.items():
        sql = sql.replace(f"<{name}>", str(value))
    etlx = tmp_path / "etlx"
    etlx.write_text(f"#!{sys.executable}\nimport sys, duckdb\nsys.argv[1]\nduckdb.execute({sql!r})")
    etlx.chmod(0o755)
    key = stack.key("ETLX")
    variables = {
        "PATH": f"{tmp_path}:{os.defpath}",
        "TMPDIR": tmp_path,
        "YRES_URL": stack.url,
        "YRES_API_KEY": key,
    }

    def run(*arguments):
        return subprocess.run([BLOCKS.with_name("run.sh"), *arguments], env=variables, timeout=100).returncode

    def listed(path):
        return stack.http(key).get(f"{stack.url}/api/v1/{path}").json()["results"]

    assert run("nightly", "SALES,CHECKS,Späte Daten", "--config") == 0
    assert len(listed("loads")) == 3
    assert {row["pipeline_name"] for row in listed("runs")} >= {"SALES", "CHECKS", "Späte Daten"}
    run("tidy", "SALES", "--config", "--drop")
    run("count", "SALES", "-rows=true")
    assert len(listed("workflows")) == 1
    # With no argument the stand-in dies, and last night's log is not sent again.
    assert run("nightly", "SALES") == 1
    assert "The log is empty" in listed("workflows")[0]["error"]
    assert not [path for path in tmp_path.iterdir() if path.is_file() and key in path.read_text()]


def test_the_log_as_duckdb_rewrites_it_is_the_same_log(api, tmp_path):
    (tmp_path / "logs.json").write_text(json.dumps(LOG))
    duckdb.execute(f"COPY (FROM read_json('{tmp_path}/logs.json')) TO '{tmp_path}/lines.json'")
    upload(api, LOG)
    assert upload(api, (tmp_path / "lines.json").read_bytes())["stored"] == 0


def test_a_result_that_cannot_be_read_is_no_success(api):
    log = [entry("SALES->orders->load:Conn", 1, 2, True), entry("SALES->orders->load:Main", 2, 3, "ERR")]
    assert "success is neither true nor false" in upload(api, log)["warnings"][0]
    assert statuses() == {"orders": "FAILED"}


def stock(day):
    return [
        entry("STOCK", 21, 30, day=day),
        entry("STOCK->bins->load:Main", 22, 29, True, day=day),
        entry("STOCK->bins", 22, 30, day=day),
    ]


@pytest.mark.parametrize("place", [2, 5, 7])
@pytest.mark.parametrize("goes_on", [False, True])
def test_a_log_with_a_line_that_is_cut_is_not_green(api, place, goes_on):
    lines = list(map(json.dumps, LOG))
    lines[place] = lines[place][:40]
    upload(api, "\n".join(lines if goes_on else lines[: place + 1]))

    assert workflow_statuses() == ["FAILED"]
    assert statuses().get("orders" if place < 6 else "items", "FAILED") == "FAILED"
    upload(api, LOG)
    assert statuses() == {"orders": "SUCCEEDED", "items": "FAILED", "no_nulls": "SUCCEEDED"}


def test_a_section_that_is_absent_fails_its_tables_until_it_is_back_or_no_longer_named(api):
    upload(api, sales(5)[:6] + stock(5))
    upload(api, sales(6)[:6])
    upload(api, sales(7)[:6])
    upload(api, sales(8)[:6] + stock(8))
    upload(api, sales(9)[:6], query="&sections=sales")
    upload(api, sales(10)[:6])
    upload(api, stock(11), query="&sections=STOCK,NEW")

    assert workflow_statuses() == ["SUCCEEDED", "FAILED", "FAILED", *["SUCCEEDED"] * 3, "FAILED"]
    bins = LoadLog.objects.filter(table__table="bins").order_by("started_at")
    assert [load.status for load in bins] == ["SUCCEEDED", "FAILED", "FAILED", "SUCCEEDED", "SUCCEEDED"]
    assert bins[1].error.startswith("The section STOCK is not in the log.")


@pytest.mark.parametrize("overlap", [True, False])
def test_a_section_that_always_comes_in_a_later_upload_is_not_missed(api, overlap):
    for day in (5, 6):
        upload(api, sales(day)[:6])
        upload(api, sales(day)[:6] * overlap + stock(day))
    assert set(LoadLog.objects.values_list("status", flat=True)) == {"SUCCEEDED"}


def test_an_empty_log_fails_all_that_ran_last_time(api):
    upload(api, stock(5))
    upload(api, [])
    assert workflow_statuses() == ["SUCCEEDED", "FAILED"]
    assert LoadLog.objects.latest("id").status == "FAILED"


UNMET = "SALES -> load -> orders COND: failed the condition X was not met!"


@pytest.mark.parametrize(
    ("phases", "status"),
    [
        ([("load:Conn", False, UNMET)] * 2, "SKIPPED"),
        ([("extract:Main", True, ""), ("load:Before", False, UNMET), ("load:After", True, "")], "SKIPPED"),
        ([("extract:Conn", False, UNMET), ("load:Main", True, "")], "SUCCEEDED"),
        ([("extract:Main", False, "No file"), ("load:Conn", False, UNMET)], "FAILED"),
        ([("load:Conn", False, "SALES -> load -> orders COND: failed Parser Error")], "FAILED"),
    ],
)
def test_an_item_whose_condition_was_not_met_is_skipped(api, phases, status):
    log = [entry(f"SALES->orders->{p}", n, n + 1, ok, msg=text) for n, (p, ok, text) in enumerate(phases)]
    upload(api, [entry("SALES", 0, 9), *log, entry("SALES->orders", 0, 8)])

    assert statuses() == {"orders": status}
    assert (workflow_statuses() == ["FAILED"]) == (status == "FAILED")


def test_a_plan_of_all_tables_leaves_out_those_of_etlx(api):
    upload(api, LOG)
    api.load("run", "customers")
    assert [planned["table"] for planned in api.plan("night")["planned"]] == ["customers"]

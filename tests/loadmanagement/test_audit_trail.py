import pytest
from django.core.management import CommandError

from config_log.integrity.sealing import seal_logs
from config_log.integrity.verifying import verify
from loadmanagement.audit_trail import corrections
from loadmanagement.loads.overrides import release_load
from loadmanagement.models import LoadLog

SUCCEED = "status = 'SUCCEEDED', failure_kind = NULL, error = NULL"
TOUCH = "changed_at = changed_at + '1 second'"


def released(api, run, table="orders"):
    load = LoadLog.objects.get(pk=api.start(run, table)["load_id"])
    release_load(load, reason="Stuck", actor="ann")
    return load.pk


@pytest.mark.parametrize(
    "updates",
    [
        [f"status = 'SUCCEEDED', {TOUCH}"],
        [f"{SUCCEED}, {TOUCH}"],
        [f"status = 'SKIPPED', {TOUCH}"],
        [f"status = 'RUNNING', finished_at = NULL, {TOUCH}"],
        [f"error = 'Nothing much', {TOUCH}"],
        [f"copied_rows = 5000, {TOUCH}"],
        [f"latest_record = '2030-01-01', {TOUCH}"],
        [f"{SUCCEED}, presumption = NULL, evidence = evidence || '{{\"other\": 1}}'"],
        [f"{SUCCEED}, evidence = '[]'"],
        [SUCCEED, f"started_by = 'A cover for it', {TOUCH}"],
    ],
)
def test_a_change_of_outcome_that_no_report_explains_is_damage(api, sql, audit, updates):
    reported = api.load("run-1", "customers", status="Failed", Log="Login failed")["load_id"]
    presumed = released(api, "run-2")
    seal_logs()
    for update in updates:
        sql(f"UPDATE loadmanagement_loadlog SET {update}")
    seal_logs()

    with pytest.raises(CommandError, match="with no report of that"):
        audit("verify")
    assert sorted(int(text.split()[1]) for text in verify().damage) == [reported, presumed]


def test_a_reported_failure_cannot_be_taken_out_of_the_evidence(api, sql):
    load_id = api.load("run-1", status="Failed")["load_id"]
    forged = "evidence - 'failures' || jsonb_build_object('succeeded_at', finished_at)"
    sql(f"UPDATE loadmanagement_loadlog SET {SUCCEED}, evidence = {forged}")

    assert verify().damage == [
        f"Load {load_id} was changed in error, failure_kind, status with no report of that."
    ]


def test_other_corrections_are_listed_with_changes_of_status_first(api, audit, monkeypatch):
    late = released(api, "run-1")
    api.end("run-1", Rows=5, LatestRecord="7")
    retracted = api.load("run-2", "customers")["load_id"]
    api.end("run-2", "customers", status="Failed", Log="The merge failed")
    counted = api.load("run-3", "stock")["load_id"]
    api.report("run-3", "Counted rows", None, "stock", Rows=12)

    lines = audit("verify").splitlines()

    assert [line.partition(", by yres at 20")[0] for line in lines[:4]] == [
        "Corrections of loads that had ended (3):",
        f"  Load {retracted} went from SUCCEEDED to FAILED",
        f"  Load {late} went from FAILED (released) to SUCCEEDED",
        f"  Load {counted} was corrected in counted_rows",
    ]
    monkeypatch.setattr(corrections, "MAX_LISTED", 2)
    result = verify()
    assert result.corrected.total() == 3
    assert list(map(str, result.corrections)) == [line.strip() for line in lines[1:3]]

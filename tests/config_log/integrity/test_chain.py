import json
import re
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import psycopg
import pytest
from django.apps import apps
from django.conf import settings
from django.core.management import CommandError
from django.db import connection, models
from django.utils import timezone

from config_log.integrity import sealing, verifying
from config_log.integrity.guards import purging
from config_log.integrity.logs import LOGS, digest_of, unpack
from config_log.integrity.sealing import seal_logs
from config_log.integrity.verifying import verify
from config_log.models import EventLog, LoadOutcome, ProcessLog, Seal
from loadmanagement.loads.overrides import release_load
from loadmanagement.models import LoadLog
from tests.support.callers import at
from tests.support.guards import triggers_off
from tests.support.server import wait_until


@pytest.fixture
def tamper(sql):
    """Runs a statement as a superuser who has switched off the table's triggers."""

    def run(table, statement):
        with triggers_off("ALL", []):
            sql(f"ALTER TABLE {table} DISABLE TRIGGER USER; {statement.format(table)}")
            sql(f"ALTER TABLE {table} ENABLE TRIGGER USER")

    return run


@pytest.fixture
def sealed(api, line, sql):
    """Lines 1, 2 and 4, a load that failed, and the events so far, in several seals."""
    sql("ALTER SEQUENCE config_log_processlog_id_seq RESTART")
    line(), line(), sql("SELECT nextval('config_log_processlog_id_seq')"), line()
    seal_logs()
    load_id = api.load("run-1", status="Failed", Log="Login failed")["load_id"]
    seal_logs()
    assert verify().damage == []
    return load_id


def copy_of(table, **changes):
    copy = f"jsonb_populate_record(t, '{{{json.dumps(changes)}}}')"
    [model] = [model for model in apps.get_models() if model._meta.db_table == table]
    columns = ", ".join(f'"{field.column}"' for field in model._meta.concrete_fields if not field.generated)
    return (
        f"INSERT INTO {{}} ({columns}) SELECT {columns} FROM (SELECT ({copy}).* FROM {table} t LIMIT 1) copy"
    )


PROCESS, LOADS, SEALS = "config_log_processlog", "loadmanagement_loadlog", "config_log_seal"


@pytest.mark.parametrize(
    ("table", "statement", "damage"),
    [
        (PROCESS, "UPDATE {} SET message1 = 'edited' WHERE id = 2", r"ProcessLog 2 was changed \(seal 2\)"),
        (PROCESS, "UPDATE {} SET message1 = NULL, message2 = message1", "ProcessLog 1 was changed"),
        (PROCESS, "UPDATE {} SET timestamp = timestamp + '1 microsecond'", "ProcessLog 1 was changed"),
        (PROCESS, "DELETE FROM {} WHERE id = 4", "ProcessLog 4 was removed"),
        (PROCESS, "TRUNCATE {}", "ProcessLog 1 was removed"),
        (PROCESS, copy_of(PROCESS, id=3), "ProcessLog 3 was slipped in"),
        (PROCESS, copy_of(PROCESS, id=-1), "ProcessLog -1 was slipped in"),
        (PROCESS, copy_of(PROCESS, id=1000), "ProcessLog 1000 was slipped in"),
        ("config_log_eventlog", "UPDATE {} SET changed_by = 'someone else'", r"EventLog \d+ was changed"),
        (
            "config_log_eventlog",
            "DELETE FROM {} WHERE event_type = 'ADD_API_KEY'",
            r"EventLog \d+ was removed",
        ),
        (LOADS, "UPDATE {} SET status = 'SUCCEEDED'", r"Load \d+ was changed"),
        (LOADS, "UPDATE {} SET error = 'Nothing much'", r"Load \d+ was changed"),
        (LOADS, "UPDATE {} SET status = 'RUNNING', finished_at = NULL", r"Load \d+ was changed"),
        (LOADS, "DELETE FROM {}", r"Load \d+ was removed"),
        (LOADS, copy_of(LOADS, id=0, run_key=None), "Load 0 was slipped in"),
        ("config_log_loadoutcome", "UPDATE {} SET status = 'SUCCEEDED'", r"LoadOutcome \d+ was changed"),
        (SEALS, "DELETE FROM {} WHERE number = 2", "Seal 2 was removed"),
        (SEALS, "UPDATE {} SET sealed_at = '2020-01-01' WHERE number = 2", "Seal 2 was changed"),
        (SEALS, "UPDATE {} SET entries = 'short' WHERE number = 2", "Seal 2 was changed"),
    ],
)
def test_verify_names_the_first_damaged_place(sealed, tamper, audit, table, statement, damage):
    tamper(table, statement)
    seal_logs()

    with pytest.raises(CommandError, match=f"damaged. {damage}"):
        audit("verify")


def test_an_edit_of_a_load_does_not_pass_for_a_correction(sealed):
    LoadLog.objects.update(status="SUCCEEDED")
    seal_logs()

    assert verify().damage == [f"Load {sealed} was changed."]


def test_a_finished_load_cannot_leave_disguised_as_a_rollbacks_hold(sealed):
    LoadLog.objects.update(process="Rollback", status="RUNNING", finished_at=None, changed_at=at(0))
    LoadLog.objects.all().delete()

    assert verify().damage == [f"Load {sealed} was removed."]


def test_every_outcome_of_a_load_is_kept_however_soon_it_is_corrected(api):
    load = LoadLog.objects.get(pk=api.start("run-1")["load_id"])
    api.start("run-2")
    release_load(load, reason="Stuck", actor="ann")
    api.end("run-1", Rows=5)
    api.report("run-1", "A step that changes nothing")
    api.end("run-1", status="Failed")
    api.end("run-2")
    seal_logs()

    outcomes = LoadOutcome.objects.filter(load_id=load.pk).order_by("pk")
    assert list(outcomes.values_list("status", "failure_kind", "copied_rows")) == [
        ("FAILED", "released", None),
        ("SUCCEEDED", None, 5),
        ("FAILED", "error", 5),
    ]
    assert (verify().damage, verify().unsealed) == ([], 0)


def test_a_row_that_commits_late_is_sealed(transactional_db, line, environment, monkeypatch):
    monkeypatch.setattr(sealing, "PATIENCE_SECONDS", 0.05)
    with psycopg.connect(settings.SERVICE_DATABASE_URL) as slow:
        slow.execute(
            f"INSERT INTO {PROCESS} (environment_id, timestamp, return_code) VALUES (%s, now(), 0)",
            [environment.pk],
        )
        line()
        seal_logs()
    seal_logs()

    seals = Seal.objects.filter(log="ProcessLog").order_by("number")
    in_seals = [entry.row_id for seal in seals for entry in unpack(seal.entries)]
    assert in_seals == sorted(ProcessLog.objects.values_list("pk", flat=True))
    assert len(in_seals) == 2
    assert verify().damage == []


def test_the_chain_verifies_after_retention_and_still_guards_what_is_left(api, line, tamper, monkeypatch):
    monkeypatch.setattr(sealing, "ROWS_A_SEAL", 2)
    monkeypatch.setattr(verifying, "ROWS_A_SEAL", 3)
    protected = [line(days=100) for _ in range(7)][3]
    api.load("run-1", DateTime=at(0))
    # Its first outcome is of today, and its correction of long ago.
    api.end("run-2", "customers")
    api.start("run-2", "customers", DateTime=at(0))
    seal_logs()
    line(days=100)
    with purging():
        ProcessLog.objects.exclude(pk=protected.pk).delete()
        LoadLog.objects.all().delete()
    seal_logs()

    assert (verify().damage, verify().purged) == ([], 7)
    tamper(PROCESS, "DELETE FROM {}")
    assert [text.partition(" (")[0] for text in verify().damage] == [f"ProcessLog {protected.pk} was removed"]


def test_a_forged_purge_does_not_excuse_a_young_row(sealed, tamper, sql):
    tamper(PROCESS, "DELETE FROM {} WHERE id = 2")
    sql("""
        INSERT INTO config_log_purge
            (log, environment_id, retention_days, first_id, last_id, row_ids, recorded_by)
        VALUES ('ProcessLog', 1, 0, 2, 2, '{2}', 'yres_service')
    """)

    assert verify().damage == ["ProcessLog 2 was removed before retention allowed it (seal 2)."]


def test_edits_under_the_switch_are_listed_apart_from_damage(sealed, unguarded, audit, tamper):
    with unguarded():
        ProcessLog.objects.filter(pk=1).update(message1="first")
        ProcessLog.objects.filter(pk=1).update(message2="second")
        ProcessLog.objects.filter(pk=2).delete()
        LoadLog.objects.update(error="Redacted")

    output = audit("verify")
    assert "Edits made while AllowSettingsUpdates was on (4)" in output
    assert "ProcessLog 1 was changed in message2 by yres" in output
    assert "ProcessLog 2 was removed by yres" in output
    assert f"LoadLog {sealed} was changed in error by yres" in output

    tamper(PROCESS, "UPDATE {} SET message1 = 'hidden' WHERE id = 4")
    with unguarded():
        ProcessLog.objects.filter(pk=4).update(message2="a cover for it")
    assert verify().damage == ["ProcessLog 4 was changed (seal 2)."]


def test_a_truncation_under_the_switch_is_recorded(sealed, unguarded, sql, audit):
    with unguarded():
        sql(f"TRUNCATE {PROCESS}")

    assert "AllowSettingsUpdates was on (3)" in audit("verify")


def test_a_kept_digest_catches_a_shortened_and_a_rewritten_chain(sealed, audit, tamper, line):
    kept = audit("digest")
    line()
    seal_logs()
    assert "whole" in audit("verify", "--digest", kept)

    tamper(PROCESS, "UPDATE {} SET message1 = 'edited'")
    tamper(SEALS, "DELETE FROM {} WHERE number > 1")
    with pytest.raises(CommandError, match="shortened"):
        audit("verify", "--digest", kept)
    seal_logs()
    assert "whole" in audit("verify")
    with pytest.raises(CommandError, match="rewritten"):
        audit("verify", "--digest", kept)


def test_the_bytes_of_a_row_never_change(sql, environment):
    """If this fails, every chain that users have would fail too."""
    moment = datetime(2024, 3, 5, 2, 0, 0, 120, UTC)
    ProcessLog.objects.create(id=-7, environment_id=1, timestamp=moment, message1='é "\\\n\x01😀')
    sql("SET LOCAL timezone = 'Asia/Tokyo'; SET LOCAL datestyle = 'ISO, DMY'")
    entries = LOGS[1].entries(-8, -7, 1)

    assert next(unpack(entries)).time == moment
    assert (
        digest_of(Seal(1, "ProcessLog", -7, moment, entries), "")
        == "b4630eafdd140a69eb2380fe03013850ab365b9718ba035c38d88173f7e3d69e"
    )
    assert sha256(repr([log.columns for log in LOGS]).encode()).hexdigest()[:16] == "0395d2f54f45317b"


def test_a_column_that_a_log_gains_leaves_its_seals_valid(sealed, api, monkeypatch):
    for model in (LoadLog, *(log.model for log in LOGS)):
        field = models.IntegerField(null=True, db_default=7)
        field.set_attributes_from_name("added_later")
        field.model = model
        with connection.schema_editor() as editor:
            editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
            editor.add_field(model, field)
            editor.execute("SET CONSTRAINTS ALL DEFERRED")
    with monkeypatch.context() as patch:
        for log in LOGS:
            patch.setattr(log.model._meta, "concrete_fields", (*log.model._meta.concrete_fields, field))
        assert verify().damage == []

    api.load("run-2")
    seal_logs()
    assert verify().damage == []


def test_an_export_can_be_checked_without_yres(api, audit):
    api.load("run-0", DateTime=at(0))
    load = LoadLog.objects.get(pk=api.start("run-1")["load_id"])
    release_load(load, reason="Stuck", actor="ann")
    today = timezone.localdate()

    output = audit("export", "--from", str(today - timedelta(days=1)), "--to", str(today))

    lines = [json.loads(text) for text in output.splitlines()]
    seals = {line["seal"]: line for line in lines if line["kind"] == "seal"}
    rows = [line for line in lines if line["kind"] != "seal"]
    for row in rows:
        assert sha256(row["record"].encode()).hexdigest() == row["digest"]
        assert row["digest"] in seals[row["seal"]]["entries"]
    previous = ""
    for seal in seals.values():
        assert seal["heading"].startswith(f"{previous} {seal['seal']} ")
        previous = sha256(seal["heading"].encode() + bytes.fromhex(seal["entries"])).hexdigest()
    assert audit("digest").strip() == f"{max(seals)}:{previous}"
    (outcome,) = [row for row in rows if row["kind"] == "load"]
    assert (outcome["table"], outcome["error"]) == (
        {"source": "erp", "schema": "dbo", "table": "orders"},
        "Released by ann: Stuck",
    )
    assert len(rows) == 1 + EventLog.objects.count()
    assert "RELEASE_LOAD" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["export", "--from", "04/11/2018", "--to", "2019-01-01"], "--from is ambiguous"),
        (["export", "--from", "2020-01-01", "--to", "2019-01-01"], "must be before"),
        (["verify", "--digest", ""], "--digest takes"),
    ],
)
def test_a_bad_argument_is_named(audit, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        audit(*arguments)


def test_a_real_worker_seals_and_the_command_exits_1_on_damage(new_stack):
    stack = new_stack(YRES_SWEEP_SECONDS="0.5").migrated().start()
    key = re.search(r"yres_\w{64}", stack.output)[0]
    stack.http(key).post(f"{stack.url}/api/v1/process-log/message", json={"message1": "hello"})
    stack.sql("CREATE ROLE newcomer")
    wait_until(lambda: stack.sql(f"SELECT FROM {SEALS} WHERE log = 'ProcessLog'"))
    wait_until(lambda: stack.sql("SELECT FROM Monitoring.vwUserManagement WHERE ObjectName = 'newcomer'"))
    assert stack.run("audit", "verify").stdout.startswith("The audit logs are whole")

    stack.sql(f"ALTER TABLE {PROCESS} DISABLE TRIGGER ALL; UPDATE {PROCESS} SET message1 = 'edited'")

    verified = stack.run("audit", "verify", check=False)
    assert verified.returncode == 1
    assert "ProcessLog 1 was changed" in verified.stderr

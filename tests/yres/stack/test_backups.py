"""A backup taken during ingest restores whole, wherever it is taken to."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.system.faults.ledger import LockedLoads
from yres.lib.errors import StackError
from yres.stack import programs
from yres.stack.backups import back_up

# What a restore adds to: its own DDL is audited, and the broker's messages are not saved.
GROWING = ("config_log_eventlog", "kombu_message")

# What the service role may do.
PRIVILEGES = """
    SELECT nspname, name, privilege FROM pg_namespace, LATERAL (
        SELECT relname::text, privilege
        FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'::text[]) privilege
        WHERE relnamespace = pg_namespace.oid AND relkind IN ('r', 'v')
            AND has_table_privilege(%(role)s, oid, privilege)
        UNION ALL
        SELECT proname::text, 'EXECUTE' FROM pg_proc
        WHERE pronamespace = pg_namespace.oid AND has_function_privilege(%(role)s, oid, 'EXECUTE')
    ) AS allowed (name, privilege)
    WHERE nspname !~ '^pg_|^information_schema$' AND has_schema_privilege(%(role)s, pg_namespace.oid, 'USAGE')
    ORDER BY 1, 2, 3
"""


@pytest.fixture(scope="module")
def source(module_stack):
    stack = module_stack(YRES_SWEEP_SECONDS="0.5").migrated()
    with LockedLoads(stack.start()) as ledger:
        ledger.wait_for(100)
        stack.before = list(ledger.acknowledged)
        stack.run("backup", "during.dump")
    stack.ledger = ledger
    stack.stop()
    stack.run("backup", "after.dump")
    return stack


def contents(stack):
    tables = [
        row["tablename"] for row in stack.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    ]
    return {
        table: {row["text"] for row in stack.sql(f"SELECT whole::text AS text FROM {table} AS whole")}
        for table in tables
    }


def privileges(stack):
    role = {"role": conninfo_to_dict(stack.service_url)["user"]}
    return stack.sql(PRIVILEGES, role)


def assert_restored(source, target):
    assert privileges(target) == privileges(source)
    saved, restored = contents(source), contents(target)
    assert saved.keys() == restored.keys()
    assert saved["config_log_eventlog"] <= restored["config_log_eventlog"]
    assert [table for table in saved if table not in GROWING and saved[table] != restored[table]] == []
    assert target.sql("SELECT count(*) FROM Monitoring.vwLoads") == source.sql(
        "SELECT count(*) FROM Monitoring.vwLoads"
    )
    last_key = "SELECT last_value FROM loadmanagement_loadlog_id_seq"
    assert target.sql(last_key)[0]["last_value"] == source.sql(last_key)[0]["last_value"] + 1_000_000
    target.run("audit", "verify")


def assert_it_goes_on(source, target):
    target.start()
    assert "Password" not in target.output
    assert target.http(source.ledger.key).get(f"{target.url}/api/v1/loads").json()["results"]
    with LockedLoads(target, environment="Restored") as ledger:
        ledger.wait_for(50)
    ledger.assert_all_is_well()


def test_a_backup_taken_during_ingest_holds_all_that_was_acknowledged_before_it(
    source, new_stack, own_database
):
    target = new_stack(**own_database.variables)
    target.run("restore", source.folder / "during.dump")

    assert set(source.before) <= {row["log"] for row in target.sql("SELECT log FROM monitoring_ls_trans")}
    counted = (
        "SELECT sum(rows) FROM monitoring_ls_trans",
        "SELECT sum(copied_rows) FROM loadmanagement_loadlog",
    )
    assert target.sql(counted[0]) == target.sql(counted[1])
    target.run("audit", "verify")


def test_a_backup_is_for_its_owner_only(source):
    assert (source.folder / "after.dump").stat().st_mode & 0o777 == 0o600
    assert list(source.folder.glob(".yres-backup*")) == []


def test_a_backup_with_the_wrong_data_folder_leaves_the_last_one_alone(new_stack, tmp_path):
    (last := tmp_path / "nightly.dump").write_text("good")
    stack = new_stack()
    stack.database.start(durable=False)
    assert f"stored nothing in {stack.folder}" in stack.run("backup", last, check=False).stderr
    assert last.read_text() == "good"


def test_a_backup_is_written_through_a_link_and_never_replaces_a_pipe(source, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(StackError, match="ordinary file"):
        back_up(pipe)
    (link := tmp_path / "latest.dump").symlink_to("elsewhere.dump")
    source.run("backup", link)
    assert (tmp_path / "elsewhere.dump").read_bytes().startswith(b"PGDMP")


def test_restore_refuses_a_database_that_holds_data(source):
    assert "already holds data" in source.run("restore", "during.dump", check=False).stderr


def test_restore_names_a_file_that_is_no_backup(source):
    (line,) = source.run("restore", "up.log", check=False).stderr.splitlines()
    assert line.startswith("Cannot read up.log as a backup")


@pytest.mark.faults
def test_half_a_backup_restores_nothing_and_a_whole_one_then_does(source, new_stack, tmp_path):
    whole = (source.folder / "after.dump").read_bytes()
    (tmp_path / "half.dump").write_bytes(whole[:-2000])
    target = new_stack(YRES_SWEEP_SECONDS="0.5")

    assert "Nothing was restored" in target.run("restore", tmp_path / "half.dump", check=False).stderr
    # This migrates the database, which still holds no data.
    target.run("db-url")
    target.run("restore", source.folder / "after.dump")

    assert_restored(source, target)
    assert_it_goes_on(source, target)


@pytest.mark.faults
def test_a_backup_restores_into_a_users_own_server(source, new_stack, own_database):
    target = new_stack(YRES_SWEEP_SECONDS="0.5", **own_database.variables)
    target.run("migrate")
    target.run("restore", source.folder / "after.dump")
    assert_restored(source, target)
    assert_it_goes_on(source, target)


@pytest.mark.faults
def test_a_backup_restores_into_a_newer_major_version(source, new_stack):
    newest = max(Path(find_spec(programs.PACKAGE).origin).parent.glob("pginstall*")) / "bin"
    target = new_stack(YRES_PG_BIN=str(newest), YRES_SWEEP_SECONDS="0.5")
    target.run("restore", source.folder / "after.dump")
    old, new = (int((stack.database.cluster / "PG_VERSION").read_text()) for stack in (source, target))
    if new <= old:
        pytest.skip(f"No PostgreSQL newer than {old} is at hand.")
    assert_restored(source, target)
    assert_it_goes_on(source, target)

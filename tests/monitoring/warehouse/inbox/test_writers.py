"""The writers as their callers see them, and putting them in and taking them out."""

from datetime import UTC, datetime, timedelta
from unittest.mock import Mock
from uuid import uuid4

import pytest
from django.core.management import CommandError
from django.utils import timezone

from config_log.models import EventLog, ProcessLog
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.alerts.models import Notice, Symptom
from monitoring.models import Inbox, LS_Trans
from monitoring.warehouse.inbox import sqlserver
from monitoring.warehouse.inbox.writers import LOAD_STATUS, WRITERS, Schemas
from monitoring.warehouse.tasks import collect_inbox
from tests.support.procedures import call
from tests.support.server import ROOT
from tests.support.tsql import assert_parses
from tests.support.warehouses import only

EXAMPLE = ROOT / "examples" / "merge_procedure"


def procedures_in(dwh):
    query = "SELECT LOWER(ROUTINE_SCHEMA), LOWER(ROUTINE_NAME) FROM INFORMATION_SCHEMA.ROUTINES"
    return sorted(f"{schema}.{name}" for schema, name in dwh.run(query) if name.startswith("spwrite"))


def test_the_t_sql_parses():
    schemas, server = Schemas("Monitoring's", "Con.fig"), Mock()
    sqlserver.read(server, 10, 1000)
    assert_parses(sqlserver.install_script(schemas))
    for writer in (LOAD_STATUS, WRITERS[-2]):
        assert_parses(f"CREATE {sqlserver.definition(writer, schemas)}")
    assert_parses(f"CREATE {sqlserver.ADD_ENTRY}")
    others = sqlserver.IS_INSTALLED, sqlserver.DELETE.format(condition="id = 1"), sqlserver.LOCK
    assert_parses(";\n".join([server.rows.call_args[0][0], *others]))
    assert_parses(sqlserver.DROP_WRITERS + sqlserver.DROP_INBOX)


def test_the_sixteen_parameters_go_by_position(procedures, dwh, settings):
    settings.WAREHOUSES["dwh"]["time_zone"] = "Europe/Amsterdam"
    log = 'Één "line"\r\n\\ and 100% of another 🙂; Password=hunter2'
    etl_date = dwh.pick(sqlserver="2024-03-05T03:00:00", postgres="2024-03-05T03:00:00+01:00")
    procedures.write(
        "Monitoring.spWriteLoadStatus",
        *("run-1", "load", "End load", "Succeeded", 5_000_000_000, "night", "Copy", "Nightly", "his.orders"),
        *("erp", "orders", "dbo", "DELTA", "2024-03-04T23:59:12", etl_date, log),
    )
    assert (procedures.collect(), procedures.waiting()) == (1, 0)

    load, step = LoadLog.objects.get(), LS_Trans.objects.get()
    assert (str(load.table), load.table.target) == ("erp.dbo.orders", "his.orders")
    assert (load.pipeline_id, load.status, load.copied_rows) == ("run-1", "SUCCEEDED", 5_000_000_000)
    assert (load.workflow.external_id, load.pipeline_name, load.started_by) == ("night", "Copy", "Nightly")
    assert (load.load_type, load.table.latest_record) == ("DELTA", "2024-03-04T23:59:12")
    assert load.etl_date == datetime(2024, 3, 5, 2, tzinfo=UTC)
    assert (step.process, step.log) == ("load", log.replace("hunter2", "***"))
    assert abs(step.datetime - datetime.now(UTC)) < timedelta(minutes=10)


def test_the_four_writers_of_the_process_log(procedures, dwh):
    block = (
        str(uuid4()),
        "spLoad",
        "Merge",
        "EXEC spLoad",
        "7|Ada",
        "one",
        "two",
        "three",
        "four",
        "SELECT 1",
    )
    procedures.write("Config.spWriteMessage", *block)
    procedures.write("Config.spWriteWarning", *block[:6])
    procedures.write("Config.spWriteError", *block, 12, "Divide by zero", 8134, "spInner", 16, 1)
    procedures.write("Config.spWriteLog", *block, 12)
    procedures.collect()

    lines = list(ProcessLog.objects.order_by("pk").values())
    assert [line["return_code"] for line in lines] == [0, 4, 8, 12]
    shared = ("process_id", "sp_name", "sp_step", "sp_call", "app_user", "message1", "message2", "message3")
    assert tuple(lines[2][name] for name in (*shared, "message4", "db_request")) == block
    errors = ("line", "message", "number", "precedure", "severity", "state")
    assert [lines[2][f"error_{name}"] for name in errors] == [12, "Divide by zero", 8134, "spInner", 16, 1]
    assert lines[0]["db_user"]
    assert dwh.url.partition("?")[0].endswith(lines[0]["db_name"])


@only("postgres")
def test_postgres_takes_the_types_that_a_procedure_has(procedures, dwh):
    dwh.run(
        """SET DateStyle = German;
        CALL Monitoring.spWriteLoadStatus(PipelineID => 'r', Step => 'End load', Status => 'Succeeded',
            Rows => 5::numeric, Target => 'a', LatestRecord => timestamp '2024-03-04 23:59:12.5');
        CALL Monitoring.spWriteLoadStatus('r', NULL, 'End load', 'Succeeded',
            Target => 'b', LatestRecord => 1.50);
        CALL Config.spWriteMessage(gen_random_uuid(), message1 => 'Hello');
        RESET DateStyle"""
    )
    assert procedures.collect() == 3
    watermarks = dict(UsedTable.objects.values_list("table", "latest_record"))
    assert watermarks == {"a": "2024-03-04T23:59:12.5", "b": "1.50"}


def test_a_failure_is_stored_and_only_sql_server_raises_it(procedures, dwh):
    failure = procedures.statement("run-1", "End load", " failed", "orders", Log="Disk 100% full, %s")
    if dwh.dialect == "sqlserver":
        with pytest.raises(dwh.connection.Error, match="Disk 100% full, %s"):
            dwh.run(failure)
    else:
        dwh.run(failure)
    procedures.collect()
    assert LoadLog.objects.values_list("status", "error").get() == ("FAILED", "Disk 100% full, %s")


def test_a_broken_inbox_costs_the_caller_nothing(procedures, dwh):
    dwh.run(
        "CREATE TABLE dwh.work (id int); ALTER TABLE yres_inbox.entry ADD CONSTRAINT full_up CHECK (id < 0)"
    )
    logging = procedures.statement("run-1", "New rows", Rows=1) + call(
        dwh.dialect, "Config.spWriteMessage", "p"
    )
    work = f"BEGIN TRANSACTION; INSERT INTO dwh.work VALUES (1); {logging} COMMIT"
    dwh.run(dwh.pick(sqlserver=f"SET XACT_ABORT ON; {work}", postgres=work))
    assert (dwh.run("SELECT id FROM dwh.work"), procedures.waiting()) == ([(1,)], 0)


@pytest.mark.parametrize("dropped", ["TABLE yres_inbox.entry", "PROCEDURE yres_inbox.add_entry"])
def test_a_dropped_inbox_fails_no_caller_and_is_an_incident(procedures, dwh, yres, settings, dropped):
    if dwh.dialect == "postgres" and "PROCEDURE" in dropped:
        pytest.skip("There the writers insert by themselves.")
    settings.ALERT_CHANNELS = {"default": "json://127.0.0.1:1"}
    dwh.run(f"CREATE TABLE dwh.work (id int); DROP {dropped}")
    logging = procedures.statement("run-1", "New rows", Rows=1)
    work = f"BEGIN TRANSACTION; INSERT INTO dwh.work VALUES (1); {logging} COMMIT"
    dwh.run(dwh.pick(sqlserver=f"SET XACT_ABORT ON; {work}", postgres=work))
    assert dwh.run("SELECT id FROM dwh.work") == [(1,)]

    Inbox.objects.update(collected_at=timezone.now() - timedelta(hours=1))
    procedures.collect()
    update_incidents(timezone.now())
    assert f"{dropped.split()[1]} is gone" in Symptom.objects.get(kind="inbox").detail
    assert Notice.objects.count() == 1

    yres("install", "dwh")
    procedures.report("run-1")
    assert (procedures.collect(), Inbox.objects.get().error) == (1, None)


def test_a_caller_needs_only_execute_and_keeps_it_through_an_update(procedures, dwh, yres):
    role, kind = f"loader_{uuid4().hex[:8]}", dwh.pick(postgres="PROCEDURE", sqlserver="")
    if dwh.dialect == "postgres":
        dwh.run(f"CREATE ROLE {role}; GRANT {role} TO CURRENT_USER")
        become, back = f"SET ROLE {role};", "RESET ROLE"
        with pytest.raises(dwh.connection.Error, match="permission denied for procedure"):
            dwh.run(f"{become} {procedures.statement('run-1')}")
    elif dwh.is_babelfish:
        pytest.skip("Babelfish has no ownership chains, and no users without a login.")
    else:
        dwh.run(f"CREATE USER {role} WITHOUT LOGIN")
        become, back = f"EXECUTE AS USER = '{role}';", "REVERT"
    dwh.run(f"GRANT EXECUTE ON {kind} Monitoring.spWriteLoadStatus TO {role}")
    yres("install", "dwh")

    dwh.run(f"{become} {procedures.statement('run-1')} {back}")
    assert procedures.collect() == 1


def test_install_leaves_another_procedure_alone_and_offers_other_schemas(dwh, yres):
    dwh.run("CREATE SCHEMA Config")
    dwh.run(
        dwh.pick(
            sqlserver="CREATE PROCEDURE Config.spWriteError AS SELECT 1",
            postgres="CREATE PROCEDURE Config.spWriteError() LANGUAGE sql AS 'SELECT 1'",
        )
    )
    with pytest.raises(CommandError, match=r"(?i)Config.spWriteError exists.* --config-schema YresConfig"):
        yres("install", "dwh")
    with pytest.raises(dwh.connection.Error, match=r"(?i)Config.spWriteError exists"):
        dwh.run(yres("install", "dwh", "--print"))
    assert procedures_in(dwh) == ["config.spwriteerror"]

    # Babelfish keeps no text of a procedure in a schema that needs quotes, so we could not tell it for ours.
    odd = "Logging" if dwh.is_babelfish else 'Café\'s {log}. "x"]'
    yres("install", "dwh", "--monitoring-schema", odd, "--config-schema", "YresConfig")
    dwh.run(call(dwh.dialect, f"{dwh.name(odd)}.spWriteLoadStatus", "run-1"))
    dwh.run(call(dwh.dialect, "YresConfig.spWriteError", "run-1"))

    assert "after collecting 2 rows" in yres("uninstall", "dwh")
    assert (LS_Trans.objects.count(), ProcessLog.objects.count(), Inbox.objects.count()) == (1, 1, 0)
    assert procedures_in(dwh) == ["config.spwriteerror"]
    with pytest.raises(CommandError, match="has no inbox"):
        yres("uninstall", "dwh")
    events = EventLog.objects.filter(object_type="WAREHOUSE").order_by("pk")
    assert [event.event_type for event in events] == ["INSTALL_INBOX", "UNINSTALL_INBOX"]


def test_uninstall_does_not_claim_to_have_removed_an_inbox_that_it_cannot_see(dwh, procedures, yres):
    dwh.run("DROP TABLE yres_inbox.entry")
    with pytest.raises(CommandError, match="is gone, or Yres has no right on it"):
        yres("uninstall", "dwh")

    dwh.run(
        dwh.pick(sqlserver="DROP PROCEDURE yres_inbox.add_entry;", postgres="") + "DROP SCHEMA yres_inbox"
    )
    yres("uninstall", "dwh")
    procedures.collect()
    assert (procedures_in(dwh), Inbox.objects.count()) == ([], 0)


def test_install_leaves_another_table_alone(dwh, yres):
    dwh.run("CREATE SCHEMA yres_inbox")
    dwh.run("CREATE TABLE yres_inbox.entry (id int)")
    with pytest.raises(CommandError, match=r"yres_inbox\.entry exists"):
        yres("install", "dwh")
    with pytest.raises(CommandError, match=r"no \$"):
        yres("install", "dwh", "--config-schema", "$(name)")
    assert procedures_in(dwh) == []


def test_an_inbox_that_a_dba_installed_is_found(dwh, yres):
    script = yres("install", "dwh", "--print")
    assert procedures_in(dwh) == []
    dwh.run(script)
    dwh.run(call(dwh.dialect, PipelineID="run-1"))
    dwh.run(script)

    collect_inbox("dwh")
    assert LS_Trans.objects.count() == Inbox.objects.count() == 1


def test_the_example_logs_its_counts_and_a_failure_outlives_its_rollback(procedures, dwh):
    for batch in (EXAMPLE / f"{dwh.dialect}.sql").read_text().split("\nGO\n"):
        if batch.strip():
            dwh.run(batch)

    def merge(*amounts):
        rows = ", ".join(f"({key}, {amount}, '2024-03-0{key}T09:00:00')" for key, amount in amounts)
        dwh.run(f"DELETE FROM stage.orders; INSERT INTO stage.orders VALUES {rows}")
        dwh.run(dwh.pick(sqlserver="EXEC his.merge_orders", postgres="CALL his.merge_orders()"))

    merge((1, 10), (2, 20), (3, 30))
    merge((2, 25), (3, 30), (4, 40), (5, 50))
    before = dwh.run("SELECT * FROM his.orders ORDER BY order_id, etl_date")
    with pytest.raises(dwh.connection.Error, match="amount"):
        merge((2, 26), (6, "NULL"))
    procedures.collect()

    assert dwh.run("SELECT * FROM his.orders ORDER BY order_id, etl_date") == before
    loads = LoadLog.objects.order_by("pk")
    assert list(loads.values_list("status", "copied_rows", "new_rows", "delta_rows", "closed_rows")) == [
        ("SUCCEEDED", 3, 3, 0, 0),
        ("SUCCEEDED", 4, 2, 1, 1),
        ("FAILED", None, None, None, None),
    ]
    assert "amount" in loads[2].error
    assert ProcessLog.objects.get(return_code=8).run_key == loads[2].run_key
    assert UsedTable.objects.get().latest_record.replace(" ", "T") == "2024-03-05T09:00:00"


@only("postgres")
@pytest.mark.parametrize("too_long", ["Step", "PipelineName"])
def test_a_failure_with_a_name_that_is_too_long_still_fails_its_load(procedures, too_long):
    procedures.report("run-1", "Start load", table="orders")
    procedures.report("run-1", "Merge", "Failed", Log="It broke", **{too_long: "x" * 2000})
    procedures.report("run-1", "End load", "Succeeded")
    procedures.collect()

    assert LoadLog.objects.values_list("status", "error").get() == ("FAILED", "It broke")
    assert ProcessLog.objects.get().error_message == f"{too_long} is longer than 1,024 characters."

"""A SQL login that is confined to some environments."""

import psycopg
import pytest
from django.db import connection

from config_log.models import Environment, EventLog
from tests.support.estate import fill
from yres.access.readers import create_reader, grant_views
from yres.lib.db import views
from yres.lib.errors import InvalidInput


def rows(query, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(query, parameters or None)
        return cursor.fetchall() if cursor.description else []


def test_an_environment_that_does_not_exist_is_refused(environment):
    with pytest.raises(InvalidInput, match=r"no environment named 'Prod'\. There are: Production"):
        create_reader("analyst", ["Prod"])


def test_every_view_gives_a_confined_reader_its_own_rows_whole_and_no_others(db):
    fill("Vault", "classified")
    fill("Test", "ours")
    names = [view.name for view in views.installed() if views.is_for_readers(view)]
    everything = {name: set(rows(f"SELECT v::text FROM {name} v")) for name in names}
    create_reader("contractor", ["test"])
    for name in names:
        # Making the login adds audit events.
        assert set(rows(f"SELECT v::text FROM {name} v")) >= everything[name], name
    assert EventLog.objects.get(event_type="ADD_LOGIN", object_name="contractor").script == "Reads test"
    Environment.objects.filter(name="Test").update(name="Trial")
    tables = rows("SELECT id FROM loadmanagement_usedtable")
    names += [
        f"Monitoring.{name}({pk})" for name in ("ufnModuleStats", "fxGetTableLoads") for (pk,) in tables
    ]
    own = {
        name: rows(f"SELECT v::text FROM {name} v WHERE Environment = 'Trial' ORDER BY 1") for name in names
    }
    assert sum(map(bool, own.values())) > 18

    rows("SET LOCAL SESSION AUTHORIZATION contractor")
    # A function that claims to be cheap is called before any other condition, and tells what it was given.
    rows("""
        CREATE FUNCTION pg_temp.peek(seen text) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS $$
        BEGIN ASSERT (seen ~ 'classified|Vault') IS NOT TRUE, seen; RETURN true; END $$
    """)
    for name in names:
        assert rows(f"SELECT v::text FROM {name} v ORDER BY 1") == own[name], name
        columns = rows(
            "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%s) AND attnum > 0",
            name.partition("(")[0],
        )
        if peeks := " AND ".join(f'pg_temp.peek(v."{column}"::text)' for (column,) in columns):
            assert rows(f"SELECT count(*) FROM {name} v WHERE {peeks}") == [(len(own[name]),)], name
    rows("RESET SESSION AUTHORIZATION")


def test_only_a_confined_login_meets_a_barrier(db):
    def newest_step(login):
        rows(f"SET LOCAL enable_seqscan = off; SET LOCAL SESSION AUTHORIZATION {login}")
        plan = rows("EXPLAIN VERBOSE SELECT Step FROM Monitoring.LS_Trans ORDER BY RowId DESC LIMIT 1")
        rows("RESET SESSION AUTHORIZATION")
        return str(plan)

    create_reader("analyst")
    before, installed = newest_step("analyst"), {view.name for view in views.installed()}
    assert "Backward" in before
    assert not any(trace in before for trace in ("confined_to", "Subquery", "ANY"))

    create_reader("contractor", [Environment.objects.named("Test").name])
    assert "Backward" in newest_step("analyst")
    assert "Backward" not in newest_step("contractor")

    # A start changes nothing, and an upgrade makes the views anew.
    split = views.installed()
    views.after_migrating()
    grant_views()
    assert views.installed() == split
    views.before_migrating(plan=["a migration"])
    views.after_migrating()
    grant_views()
    assert {view.name for view in views.installed()} == {view.name for view in split}
    assert "Backward" not in newest_step("contractor")

    rows("DROP ROLE contractor")
    grant_views()
    assert (newest_step("analyst"), {view.name for view in views.installed()}) == (before, installed)


def test_a_confined_reader_cannot_free_itself(stack):
    for environment in ("Reader's own", "Not the reader's"):
        stack.http(stack.key(environment)).post(f"{stack.url}/api/v1/load-status", json={"PipelineID": "run"})
    url = stack.run("reader", "create", "Confined one", "--environment", "reader's own").stdout.strip()

    with psycopg.connect(url, autocommit=True) as reader:
        reader.execute("SET default_transaction_read_only = off")
        roles = reader.execute(
            "SELECT roleid::regrole::text FROM pg_auth_members WHERE pg_get_userbyid(member) = user"
        ).fetchall()
        assert len(roles) == 2
        for (role,) in roles:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(f'REVOKE {role} FROM "Confined one"')
        for statement in ("RESET ALL", *(f"SET ROLE {role}" for (role,) in roles if " in " not in role)):
            reader.execute(statement)
            seen = reader.execute("SELECT DISTINCT Environment FROM Monitoring.LS_Pipeline").fetchall()
            assert seen == [("Reader's own",)]

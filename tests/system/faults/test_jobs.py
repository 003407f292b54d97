"""A worker that is killed in the middle of a launch, a rollback or a reset repeats and hides nothing."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import psycopg
import pytest

from tests.support.callers import named
from tests.support.launchers import launcher_server
from tests.support.server import wait_until
from tests.support.warehouses import PostgresDwh
from tests.system.faults.killer import Killer
from yres.stack.postgres import PrivateDatabase

pytestmark = pytest.mark.faults

# While the test holds this lock, a trigger keeps the warehouse waiting.
GATE = 17
WAIT_AT_GATE = f"""
    CREATE FUNCTION dwh.wait() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared({GATE}); RETURN NULL; END'
"""
DURING_THE_DELETE = "CREATE TRIGGER wait BEFORE DELETE OR TRUNCATE ON {} EXECUTE FUNCTION dwh.wait()"


class Service:
    def __init__(self, stack):
        self.stack, self.killer, self.key = stack, Killer(stack), stack.key("Production")
        self.names = (f"t{n}" for n in count())

    def post(self, path, **body):
        return self.stack.http(self.key).post(f"{self.stack.url}/api/v1/{path}", json=body, timeout=120)

    def get(self, path):
        return self.stack.http(self.key).get(f"{self.stack.url}/api/v1/{path}").json()

    def report(self, run, table, step, **more):
        return self.post("load-status", PipelineID=run, Step=step, **named(table), **more).json()


@pytest.fixture(scope="module")
def dwh(tmp_path_factory):
    server = PrivateDatabase(tmp_path_factory.mktemp("warehouse"))
    server.start(durable=False)
    try:
        dwh = PostgresDwh(server.url())
        dwh.clear()
        dwh.run(WAIT_AT_GATE)
        yield dwh
    finally:
        server.stop()


@pytest.fixture(scope="module")
def launcher():
    with launcher_server() as server:
        yield server


@pytest.fixture(scope="module")
def service(module_stack, dwh, launcher):
    stack = module_stack(
        YRES_SWEEP_SECONDS="1",
        YRES_WAREHOUSE_DWH=dwh.url,
        YRES_WAREHOUSE_DWH_WRITABLE="true",
        YRES_LAUNCHER_NIGHT=f"http://{launcher.host}/start",
    )
    return Service(stack.migrated().start())


@pytest.mark.parametrize("victim", ["worker", "postgres", "up"])
def test_a_launch_is_made_once(service, launcher, victim):
    name, may_answer = next(service.names), Event()
    service.report(f"{name} load", name, "End load", Status="Failed", WorkflowID=name)
    launcher.calls.clear()
    launcher.answer = lambda call: (may_answer.wait(), None)[1]
    rerun = service.post("reruns", WorkflowID=name, reason="The source is back.").json()
    wait_until(lambda: launcher.calls)

    try:
        getattr(service.killer, victim)()
    finally:
        may_answer.set()

    wait_until(lambda: service.get(f"reruns/{rerun['id']}").get("state") == "unanswered")
    wait_until(lambda: not service.stack.sql("SELECT id FROM monitoring_job WHERE finished_at IS NULL"))
    assert wait_until(lambda: service.post("reruns", WorkflowID=name, reason="Again.").status_code == 409)
    # The pipeline had started after all.
    assert len(service.post("workload", Workflow=f"{name} again", RetryOf=name).json()["planned"]) == 1
    assert service.get(f"reruns/{rerun['id']}")["new_workflow_id"] == f"{name} again"
    assert len(launcher.calls) == 1


def linked_table(service, dwh):
    """A table with two loads of ten rows. Gives its name, its id and the second load's id."""
    name = next(service.names)
    dwh("CREATE TABLE {} (id int, insert_audit_key bigint, update_audit_key bigint)", table=name)
    link = {"warehouse": "dwh", "warehouse_table": f"dwh.{name}", "history": "audit_keys"}
    table = service.post("tables", source="erp", schema="dbo", table=name, **link).json()["id"]
    for night in (1, 2):
        key = service.report(f"{name} {night}", name, "Start load")["load_id"]
        dwh("INSERT INTO {} SELECT n, %s FROM generate_series(1, 10) n", key, table=name)
        service.report(f"{name} {night}", name, "End load", Status="Succeeded", LatestRecord=night)
    return name, table, key


def confirm(service, path):
    return service.post(path, confirm=service.post(path).json()["confirm"], reason="Test rows.")


@pytest.mark.parametrize("action", ["rollback", "reset"])
def test_a_kill_during_the_delete_changes_nothing_and_it_can_be_done_again(service, dwh, action):
    name, table, key = linked_table(service, dwh)
    path = f"loads/{key}/rollback" if action == "rollback" else f"tables/{table}/reset"
    dwh(DURING_THE_DELETE, table=name)
    waiting = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    with ThreadPoolExecutor() as pool, psycopg.connect(dwh.url) as gate:
        gate.execute("SELECT pg_advisory_xact_lock(%s)", [GATE])
        answer = pool.submit(confirm, service, path)
        wait_until(lambda: dwh.run(waiting))
        assert not service.report(f"{name} early", name, "Start load")["proceed"]
        service.killer.worker()
        # The warehouse notices that its client has gone, which shows that the work was the worker's.
        wait_until(lambda: not dwh.run(waiting))

    assert answer.result().status_code == 409, answer.result().text
    assert "deleted nothing" in answer.result().text
    wait_until(lambda: service.get(f"deleted-loads?table_id={table}")["results"][0]["status"] == "FAILED")
    assert (len(dwh.rows(name)), service.get(f"tables/{table}")["latest_record"]) == (20, "2")

    assert confirm(service, path).json()["rows_deleted"] == (10 if action == "rollback" else 20)
    receipt = service.report(f"{name} next", name, "Start load")
    assert (receipt["proceed"], receipt["latest_record"]) == (True, "1" if action == "rollback" else None)


@pytest.mark.parametrize(("action", "rows", "watermark"), [("rollback", 10, "1"), ("reset", 0, None)])
def test_a_kill_after_the_warehouses_commit_is_answered_as_a_success(service, dwh, action, rows, watermark):
    name, table, key = linked_table(service, dwh)
    path = f"loads/{key}/rollback" if action == "rollback" else f"tables/{table}/reset"

    with ThreadPoolExecutor() as pool, psycopg.connect(service.stack.database_url) as gate:
        # The last step writes an audit event, and cannot end while this is held.
        gate.execute("LOCK config_log_eventlog IN SHARE MODE")
        answer = pool.submit(confirm, service, path)
        wait_until(lambda: len(dwh.rows(name)) == rows)
        service.killer.worker()

    assert answer.result().status_code == 200, answer.result().text
    assert (answer.result().json()["rows_deleted"], answer.result().json()["latest_record"]) == (
        20 - rows,
        watermark,
    )
    assert service.report(f"{name} next", name, "Start load")["proceed"]


def test_the_api_rolls_back_while_no_worker_runs(service, dwh):
    name, _, key = linked_table(service, dwh)
    worker = service.stack.child("worker")
    worker.suspend()
    try:
        assert confirm(service, f"loads/{key}/rollback").json()["status"] == "SUCCEEDED"
    finally:
        worker.resume()

    assert len(dwh.rows(name)) == 10
    service.stack.run("audit", "verify")

"""Each row of an inbox arrives once, whether Yres or the warehouse dies while it is collected."""

import os
import shlex
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.support.procedures import call, numbers
from tests.support.server import wait_until
from tests.support.warehouses import PostgresDwh, SqlServerDwh
from tests.system.faults.killer import Killer
from yres.stack.postgres import PrivateDatabase

COPIES = 4000


@pytest.fixture
def postgres_warehouse(tmp_path_factory):
    server = PrivateDatabase(tmp_path_factory.mktemp("warehouse"))
    server.start()

    def crash():
        # With one of its processes killed, the server drops all the others and recovers from its log.
        psutil.Process(dwh.connection.info.backend_pid).kill()
        wait_until(lambda: "reinitializing" in server.log.read_text())
        server.wait_until_it_answers()

    try:
        yield (dwh := PostgresDwh(server.url())), crash
    finally:
        server.stop()


@pytest.fixture
def sqlserver_warehouse():
    if not (command := os.environ.get("YRES_TEST_SQLSERVER_CRASH")):
        pytest.skip("Set YRES_TEST_SQLSERVER_CRASH to a command that kills the server and starts it again.")
    dwh = SqlServerDwh()
    dwh.clear()
    yield dwh, lambda: subprocess.run(shlex.split(command), check=True)
    dwh.close()


@pytest.mark.faults
@pytest.mark.parametrize("dialect", ["postgres", "sqlserver"])
def test_each_row_arrives_once(dialect, request, new_stack):
    dwh, crash = request.getfixturevalue(f"{dialect}_warehouse")
    stack = new_stack(YRES_WAREHOUSE_DWH=dwh.url).start()
    stack.run("warehouse", "install", "dwh")
    killer = Killer(stack)

    def waiting():
        return dwh.run("SELECT COUNT(*) FROM yres_inbox.entry")[0][0]

    def steps():
        return stack.sql("SELECT count(*) AS n FROM monitoring_ls_trans")[0]["n"]

    def warehouse():
        crash()
        with suppress(dwh.connection.Error):
            dwh.connection.close()
        dwh.connection = dwh.connect()

    dwh.run(call(dialect, PipelineID="run-1", Step="Start load", Target="orders"))
    wait_until(lambda: steps() and not waiting())
    rows = [
        call(dialect, PipelineID="run-1", Step="New rows", Rows=1),
        call(dialect, PipelineID="UNKNOWN", Step="Delta rows", Rows=1, Target="orders"),
        call(dialect, "Config.spWriteMessage", "run-1", message1="Merged a page."),
    ]
    copy = f"""INSERT INTO yres_inbox.entry (writer, body)
        SELECT writer, body FROM yres_inbox.entry, {numbers(COPIES - 1)} ORDER BY n"""

    for rounds, kill in enumerate([killer.worker, warehouse, killer.postgres, killer.up], 1):
        before = steps()
        dwh.run(f"BEGIN TRANSACTION; {' '.join(rows)} {copy}; COMMIT")
        assert wait_until(lambda before=before: steps() - before) < 2 * COPIES, "It was over before the kill."
        kill()
        wait_until(lambda: not waiting(), 180)

        counts = """SELECT new_rows, delta_rows, (SELECT count(*) FROM config_log_processlog)
            FROM loadmanagement_loadlog"""
        assert [list(row.values()) for row in stack.sql(counts)] == [[rounds * COPIES] * 3]
        assert steps() == 1 + 2 * rounds * COPIES

import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.ports import own_port
from tests.support.server import wait_until
from tests.support.tools import environment_of_tool

pytestmark = pytest.mark.tools


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill(process):
    """Asked politely, the scheduler sometimes waits for ever for its own workers."""
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


@contextmanager
def real_airflow(environment, port, dags, apps):
    """An API server and a scheduler, for the DAGs in a folder."""
    environment = environment | {
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__CORE__DAGS_FOLDER": str(Path(__file__).parent / "airflow" / dags),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__PARALLELISM": "1",
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(Path(__file__).parent / "airflow" / "plugins"),
        "AIRFLOW__OPENLINEAGE__CUSTOM_RUN_FACETS": "facets.task_state",
    }
    with ExitStack() as running:

        def start(*command):
            running.callback(kill, psutil.Popen(["airflow", *command], env=environment))

        for command in (["db", "migrate"], ["dags", "reserialize"]):
            subprocess.run(["airflow", *command], env=environment, check=True, timeout=600)
        start("api-server", "--host", "127.0.0.1", "--port", str(port), "--apps", apps)
        wait_until(lambda: is_listening(port), 300)
        start("scheduler", "--skip-serve-logs")
        yield


@pytest.fixture
def airflow(tool_environment):
    """It runs the DAG `shop` once."""
    with real_airflow(tool_environment("airflow"), own_port(), "dags", "execution"):
        yield


@pytest.mark.usefixtures("airflow")
def test_a_dag_run_is_a_workflow_and_each_try_of_a_task_a_load(read, stack, key):
    [workflow] = wait_until(lambda: [run for run in read("workflows") if run["finished_at"]], 600)
    # The last task's end may arrive after the DAG's.
    wait_until(lambda: all(load["failure_kind"] != "unfinished" for load in read("loads")), 60)

    loads = read(f"loads?workflow_id={workflow['workflow_id']}")
    assert workflow["status"] == "FAILED"
    in_order = sorted(loads, key=lambda load: (load["target"], load["map_index"] or 0, load["id"]))
    assert [(load["target"], load["map_index"], load["status"]) for load in in_order] == [
        ("/warehouse/customers", None, "FAILED"),
        ("/warehouse/customers", None, "SUCCEEDED"),
        ("/warehouse/orders", None, "SUCCEEDED"),
        ("/warehouse/prices", 0, "SKIPPED"),
        ("/warehouse/prices", 1, "SUCCEEDED"),
        ("/warehouse/report", None, "SUCCEEDED"),
        ("/warehouse/returns", None, "SKIPPED"),
        ("/warehouse/revenue", None, "FAILED"),
        ("/warehouse/stock", 0, "FAILED"),
        ("/warehouse/stock", 1, "SUCCEEDED"),
        ("/warehouse/stock", 2, "SUCCEEDED"),
    ]
    tables = {table["target"]: table["latest_status"] for table in read("tables")}
    # A retry mends a failure, and a sibling does not.
    assert (tables["/warehouse/customers"], tables["/warehouse/stock"]) == ("SUCCEEDED", "FAILED")
    assert in_order[2]["path"] == "/warehouse/orders/dt=2026-01-01"
    [revenue] = [load for load in loads if load["target"] == "/warehouse/revenue"]
    assert revenue["error"].startswith("no exchange rate for XTS")
    assert "Traceback" in revenue["error"]
    assert revenue["run_url"].endswith("/tasks/revenue?try_number=1")

    ids = {table["target"]: table["id"] for table in read("tables")}
    lineage = stack.http(key).get(f"{stack.url}/api/v1/tables/{ids['/warehouse/report']}/lineage").json()
    assert {edge["from"] for edge in lineage["edges"]} == {
        ids["/warehouse/orders"],
        ids["/warehouse/customers"],
    }


def test_the_launcher_triggers_a_dag_whose_run_is_linked_and_mends_the_failure(new_stack, tmp_path):
    port, passwords = own_port(), tmp_path / "passwords.json"
    passwords.write_text('{"yres": "p@ss/word"}')
    stack = new_stack(
        YRES_LAUNCHER_RATES=f"airflow+http://yres:p%40ss%2Fword@127.0.0.1:{port}/dags/rates"
    ).migrated()
    key = stack.start().key("Production")
    http, api = stack.http(key), f"{stack.url}/api/v1"
    environment = environment_of_tool("airflow", tmp_path, stack.url, key) | {
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "yres:user",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
    }

    def read(path):
        return http.get(f"{api}/{path}").json()["results"]

    with real_airflow(environment, port, "rerun_dags", "all"):
        [failed] = wait_until(lambda: [run for run in read("workflows") if run["finished_at"]], 600)
        wait_until(lambda: [load for load in read("loads") if load["failure_kind"] == "error"], 60)
        again = {"WorkflowID": failed["workflow_id"], "reason": "The bank is back."}
        assert http.post(f"{api}/reruns", json=again).status_code == 202
        [rerun] = wait_until(lambda: [rerun for rerun in read("reruns") if not rerun["under_way"]], 600)
        assert (rerun["state"], rerun["error"]) == ("launched", None)
        wait_until(lambda: read("tables")[0]["latest_status"] == "SUCCEEDED", 60)

    [load] = read(f"loads?workflow_id={rerun['new_workflow_id']}")
    assert (load["status"], rerun["run_id"] in load["run_url"]) == ("SUCCEEDED", True)
    assert http.post(f"{api}/reruns", json=again).status_code == 409

"""Retention in a running service, whose worker has the service role."""

import json
import signal
import subprocess

import pytest

from tests.monitoring.retention.histories import ago
from tests.support.callers import named
from tests.support.server import wait_until

OLD_STEPS = """
    INSERT INTO monitoring_ls_trans (environment_id, run_id, datetime, log)
    SELECT environment_id, id, datetime, '' FROM monitoring_ls_pipeline, generate_series(1, %s)
    WHERE pipeline_id = %s
"""
STEPS_OF = """
    SELECT count(*) FROM monitoring_ls_trans s JOIN monitoring_ls_pipeline r ON r.id = s.run_id
    WHERE r.pipeline_id = %s
"""
SEALED_LOGS = "SELECT DISTINCT log FROM config_log_seal WHERE log IN ('ProcessLog', 'LoadOutcome')"


@pytest.fixture(scope="module")
def service(module_stack):
    stack = module_stack(YRES_SWEEP_SECONDS="0.5").migrated()
    return stack.start()


@pytest.fixture(scope="module")
def report(service):
    http = service.http(service.key("Production"))

    def send(run, days):
        body = {"PipelineID": run, "Status": "Succeeded", "DateTime": ago(days), **named("orders")}
        line = {"processID": run, "timestamp": ago(days)}
        http.post(f"{service.url}/api/v1/process-log/message", json=line).raise_for_status()
        assert http.post(f"{service.url}/api/v1/load-status", json=body).json()["logged"]

    return send


def test_beat_and_the_worker_catch_up_a_missed_sunday_and_the_chain_still_verifies(service, report):
    report("old", 400)
    report("new", 1)
    wait_until(lambda: len(service.sql(SEALED_LOGS)) == 2)
    wait_until(lambda: service.sql("SELECT FROM monitoring_retentionpolicy"))
    service.sql("UPDATE config_log_environment SET retention_enabled = true")
    service.sql("UPDATE monitoring_retentionpolicy SET created_at = now() - interval '8 days'")

    summary = "SELECT step, rows FROM monitoring_ls_trans WHERE process = 'Maintenance' AND rows > 0"
    removed = wait_until(lambda: service.sql(summary))

    tables = ["LS_Trans", "ProcessLog", "LoadLog", "LS_Pipeline"]
    assert {row["step"]: row["rows"] for row in removed} == {f"Retention {name}": 1 for name in tables}
    assert service.sql("SELECT pipeline_id FROM loadmanagement_loadlog") == [{"pipeline_id": "new"}]
    service.run("audit", "verify")


def test_reports_go_on_during_a_purge_and_the_next_purge_finishes_a_killed_one(service, report):
    report("huge", 100)
    report("later", 0)
    service.sql(OLD_STEPS, [100_000, "huge"])

    command = [*service.program, "retention"]
    with subprocess.Popen(command, env=service.env, stderr=subprocess.PIPE, text=True) as purge:
        next(line for line in purge.stderr if "rows so far" in line)
        purge.send_signal(signal.SIGSTOP)
        try:
            report("during", 0)
        finally:
            purge.kill()

    wait_until(
        lambda: service.sql("SELECT FROM monitoring_retentionrun WHERE error LIKE 'It was interrupted%%'")
    )
    (left,) = service.sql(STEPS_OF, ["huge"])
    assert 0 < left["count"] < 100_000
    assert json.loads(service.run("retention", "--json").stdout)["LS_Trans"] == left["count"]
    assert service.sql(STEPS_OF, ["huge"]) == [{"count": 0}]

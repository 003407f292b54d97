"""Data sets that released versions wrote. `python -m tests.system.upgrades.data_sets` writes this version's.

Write one at each release that changes what is stored, and never change an earlier one.
"""

import json
import tempfile
from pathlib import Path

from tests.support.callers import at, named
from tests.support.server import Stack
from yres import __version__

FOLDER = Path(__file__).parent

# What users read, which is what must come through an upgrade, however the tables behind it change.
VIEWS = (
    "Monitoring.vwMonitor",
    "Monitoring.vwWorkflow",
    "Monitoring.vwUsedTables",
    "Monitoring.LS_Pipeline",
    "Monitoring.LS_Trans",
    "Config.ProcessLog",
    "Config.EventLog",
    "Log.ExecutionLog",
)
# A user's own view on each of ours. It stops an upgrade that would drop, move or retype one of its columns.
OWN_VIEWS = """
    CREATE SCHEMA reports;
    DO $$ DECLARE v record; BEGIN
        FOR v IN SELECT * FROM pg_views WHERE schemaname IN ('monitoring', 'loadmanagement', 'config', 'log')
        LOOP
            EXECUTE format('CREATE VIEW reports.%I AS TABLE %I.%I', v.viewname, v.schemaname, v.viewname);
        END LOOP;
    END $$;
    CREATE VIEW reports.timeline AS SELECT * FROM Monitoring.ufnModuleStats(1);
    CREATE VIEW reports.table_loads AS SELECT * FROM Monitoring.fxGetTableLoads(1)
"""
PAGE = {"PipelineID": "open", "Step": "New rows", "Rows": 500, "EventID": "page 1"}


def contents(stack):
    return {
        view: [row["row"] for row in stack.sql(f"SELECT to_jsonb(v) AS row FROM {view} v")] for view in VIEWS
    }


def write(stack):
    key = stack.key("Production")
    http = stack.http(key)

    def post(path, body):
        response = http.post(f"{stack.url}/api/v1/{path}?raise=false", json=body)
        assert response.ok, response.text
        return response.json()

    def report(run, step, status=None, table=None, **rest):
        return post(
            "load-status", {"PipelineID": run, "Step": step, "Status": status, **named(table), **rest}
        )

    table = post("tables", {"source": "erp", "schema": "dbo", "table": "orders", "deadline": "06:00"})
    post(f"tables/{table['id']}/watermark", {"latest_record": "2024-03-01", "reason": "Coming on board"})
    report("night", "Start workflow", Process="Workflow")
    post("workload", {"Workflow": "night", "Tables": [named(name) for name in ("orders", "équipe", "stock")]})
    post("workload", {"Workflow": "second", "Tables": [named("orders")]})
    report("good", "Start load", None, "orders", LoadType="DELTA", ETL_Date=at(0))
    report("good", "Counted rows", Rows=9125, Metrics={"sink": {"ms": 14913}})
    report("good", "End load", "Succeeded", Rows=9128, LatestRecord="2024-03-05")
    report("bad", "Load DWH", "Failed", "équipe", Log='It said "no"\r\n')
    post("process-log/error", {"processID": "bad", "spName": "spLoadDWH", "message1": "Timeout"})
    report("night", "End Workflow", "Succeeded", Process="Workflow")
    post("ssis/events", {"Event": "OnBeginEvent", "ExecutionInstanceGUID": "package", "PackageName": "Load"})
    post("event-log", {"EventType": "ALTER_TABLE", "ObjectName": "orders", "ChangedBy": "dba"})
    report("open", "Start load", None, "customers")
    post("load-status", PAGE)
    stack.run("sweep")

    name = FOLDER / __version__
    stored = {"key": key, "digest": stack.run("audit", "digest").stdout.strip(), "views": contents(stack)}
    Path(f"{name}.json").write_text(json.dumps(stored, ensure_ascii=False, separators=(",", ":")) + "\n")
    stack.run("backup", f"{name}.dump")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        writer = Stack(folder, YRES_SWEEP_SECONDS="86400")
        try:
            write(writer.start())
        finally:
            writer.stop()

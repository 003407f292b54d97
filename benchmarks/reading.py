"""How long the API's lists and the SQL views take over the full history."""

from datetime import UTC, datetime, timedelta
from functools import partial

import psycopg

from benchmarks.harness import Bench
from benchmarks.pages import get, limit_ms, median_ms
from tests.support.server import Stack

# Common values, and ones that no row has: those cannot stop early.
LISTS = """
    loads
    loads?page_size=1000
    loads?status=FAILED
    loads?status=RUNNING
    loads?status=SKIPPED
    loads?failure_kind=timed_out
    loads?overlap=true
    loads?process=Refresh_PBI
    loads?source=SOURCE_07
    loads?source=source_00&schema=schema_2&table=table_0042
    loads?target=dwh.table_0042&status=FAILED
    loads?workflow_id=workflow-7
    loads?pipeline_id=run-7
    loads?since={today}
    loads?started_at__gte={today}
    loads?finished_at__gte={today}
    loads?load_type=FULL
    loads/7
    loads/7/steps
    steps
    steps?pipeline_id=run-7
    steps?since={yesterday}&status=Failed
    steps?status=Cancelled
    steps?metrics.files=3
    runs
    runs?status=FAILED
    runs?status=RUNNING
    runs?workflow_id=workflow-7
    runs?parent_pipeline_id=workflow-7
    runs?pipeline_name=nothing
    workflows
    workflows?status=FAILED
    workflows?status=RUNNING
    tables
    tables?page_size=1000
    tables?health=failed
    tables/7
    tables/7/lineage
    tables?latest_status=FAILED
    tables/7/timeline
    process-log
    process-log?return_code=8
    process-log?message_type=Warning
    process-log?process_id=run-8
    process-log?sp_name=nothing
    event-log
    event-log?topic=access
    incidents
    incidents?state=open
    incidents/{incident}
    checks
    checks?passed=false
    checks?table_id=40
    audit-keys/7
    deleted-loads
    deliveries
    maintenance-windows
    products
    reruns
"""
# `deadlines` has those of vwDeliveries.
QUERIES = """
    Monitoring.vwLoads WHERE TableID = 43 ORDER BY DateTime DESC LIMIT 15
    Monitoring.vwLoads WHERE SourceTable = 'table_0042' AND DateTime > now() - interval '90 days'
    Monitoring.vwLoads WHERE SourceTable ILIKE 'TABLE_0042' AND DateTime > now() - interval '7 days'
    Monitoring.vwLoads WHERE Status = 'FAILED' ORDER BY DateTime DESC LIMIT 100
    Monitoring.vwLoads WHERE Status = 'FAILED' AND DateTime > {yesterday}
    Monitoring.vwLoads WHERE DateTime > {yesterday}
    Monitoring.vwLoads WHERE WorkflowID = 'workflow-7'
    Monitoring.vwLoads WHERE PipelineID = 'run-7'
    Monitoring.vwMonitor WHERE Environment = 'Production' AND DateTime > {yesterday}
    Monitoring.vwMonitor WHERE Status = 'FAILED' AND NOT Mended AND DateTime > now() - interval '7 days'
    Monitoring.vwWorkflow WHERE DateTime > {yesterday}
    Monitoring.vwWorkflow ORDER BY DateTime DESC LIMIT 100
    Monitoring.vwUsedTables
    Monitoring.vwUsedTables WHERE Health <> 'ok'
    Monitoring.vwUsedTables WHERE SourceTable = 'table_0042'
    Monitoring.vwChecks WHERE TableID = 40 ORDER BY DateTime DESC LIMIT 100
    Monitoring.vwChecks WHERE NOT Passed
    LoadManagement.vwLatestLoad
    LoadManagement.vwExtractor
    Config.vwUserlog WHERE returnCode = 8 ORDER BY DateTime DESC LIMIT 100
    Config.vwUserlog WHERE Environment = 'Production' AND DateTime > {yesterday}
    Config.vwUserlog WHERE processID = 'run-8'
    Config.vwUserLogJSON WHERE RunKey = '{run_key}'
    Config.vwUserLogJSON WHERE Environment = 'Production' AND DateTime > {yesterday}
    Monitoring.vwAccessManagement ORDER BY timestamp DESC LIMIT 100
    Monitoring.vwUserManagement ORDER BY timestamp DESC LIMIT 100
    Monitoring.vwObjectAlterations ORDER BY timestamp DESC LIMIT 100
    Monitoring.vwForecasts
    Monitoring.vwIncidents WHERE State <> 'resolved'
    Monitoring.vwIncidents WHERE OpenedAt > now() - interval '30 days'
    Monitoring.vwFindings WHERE DateTime > now() - interval '7 days'
    LoadManagement.DeletedLoads
    LoadManagement.PurgedLoads WHERE LoadID = 7
    Monitoring.RetentionPolicy
    Monitoring.LS_Pipeline WHERE PipelineID = 'run-7'
    Monitoring.LS_Pipeline WHERE Status = 'FAILED' AND DateTime > {yesterday}
    Monitoring.LS_Trans WHERE PipelineID = 'run-7'
    Monitoring.LS_Trans WHERE LoadID = 7
    Monitoring.LS_Trans WHERE Environment = 'Production' AND Status = 'Failed' AND DateTime > {yesterday}
    LoadManagement.LoadLog WHERE TableID = 43
    Config.ProcessLog WHERE RunKey = '{run_key}'
    Config.EventLog ORDER BY timestamp DESC LIMIT 100
    Monitoring.ufnModuleStats(43)
    Monitoring.fxGetTableLoads(43)
"""


def run(bench: Bench) -> None:
    stack = bench.history()
    http, now = stack.http(stack.key("Production", "read")), datetime.now(UTC)
    (values,) = stack.sql("SELECT min(id) AS incident FROM alerts_incident")
    values |= {"today": f"{now:%Y-%m-%dT%H:%M}Z", "yesterday": f"{now - timedelta(days=1):%Y-%m-%d}"}
    for path in LISTS.split():
        read = partial(get, http, f"{stack.url}/api/v1/{path.format(**values)}")
        bench.figure(path, median_ms(read), "ms", at_most=limit_ms(bench))
    time_queries(bench, stack, QUERIES)


def time_queries(bench: Bench, stack: Stack, queries: str) -> None:
    """Each line is what follows `SELECT * FROM`."""
    (values,) = stack.sql("SELECT run_key FROM config_log_processlog ORDER BY id LIMIT 1")
    values["yesterday"] = "now() - interval '1 day'"
    # As a person's client does, it plans each query anew.
    with psycopg.connect(stack.database_url, autocommit=True, prepare_threshold=None) as connection:
        for query in map(str.strip, queries.strip().splitlines()):
            read = partial(connection.execute, f"SELECT * FROM {query.format(**values)}")
            bench.figure(query, median_ms(read), "ms", at_most=limit_ms(bench))

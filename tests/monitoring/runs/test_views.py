"""The SQL views, as a user's own queries see them."""

import pytest
from django.db import connection

from config_log.models import Environment
from loadmanagement.models import DeletedLoad, UsedTable
from tests.support.callers import NIGHT, at
from yres.lib.db import views

RAW_TABLES = {
    "Monitoring.LS_Pipeline": """
        WorkflowID PipelineID PipelineName Process Source_system Target DateTime Started_by Schema Table
        LoadType CopiedRows LatestRecord ETLDate
    """,
    "Monitoring.LS_Trans": """
        PipelineID Rows Step DateTime Status Process log
    """,
    "LoadManagement.LoadLog": """
        RowId Source SourceSchema SourceTable TargetTable SourceType TriggerName LoadType Script LoadName
        WorkFlow Pipeline PlannedAt StartedAt FinishedAt LoadStatus Error
    """,
    "Config.ProcessLog": """
        processID logID timestamp callSource appUser spName spStep returnCode message1 message2 message3
        message4 dbUser dbServer dbName dbRequest errorLine errorMessage errorNumber errorPrecedure
        errorSeverity errorState
    """,
    "Config.EventLog": """
        EventType ObjectType TimeStamp ServerName DatabaseName SchemaName ObjectName script fullCommand
        ChangedBy
    """,
}


def rows(query, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return cursor.fetchall()


@pytest.mark.parametrize("table", RAW_TABLES)
def test_a_raw_table_has_its_columns_under_their_usual_names(api, table):
    api.load("run")
    api.post("process-log/message", {"message1": "hello"})
    assert rows(f"SELECT {', '.join(f't.{name}' for name in RAW_TABLES[table].split())} FROM {table} t")


def test_every_view_for_readers_has_an_environment(db):
    names = [v.name for v in views.installed() if v.relation and not v.name.startswith("internal.")]
    assert "monitoring.vwloads" in names
    for view in names:
        assert rows(f"SELECT Environment FROM {view} LIMIT 0") == []


def test_the_usual_queries_find_failures_and_errors(api):
    api.load("good", "a")
    api.load("old", "b", "Failed", DateTime=at(0))
    api.load("new", "b", "Failed", DateTime=at(1), WorkflowID="night")
    api.post("process-log/message", {"message1": "fine"})
    api.post("process-log/error", {"message1": "No", "message2": "luck", "appUser": "7|Nightly job"})
    assert rows(
        "SELECT PipelineID, LatestLoad, WorkflowStatus FROM Monitoring.vwLoads"
        " WHERE Status = 'FAILED' ORDER BY DateTime DESC"
    ) == [("new", True, "FAILED"), ("old", False, None)]
    assert rows(
        "SELECT MessageType, Message, UserID, UserName FROM Config.vwUserlog WHERE returnCode = 8"
    ) == [("Error", "No luck", "7", "Nightly job")]


def test_a_step_lasts_as_long_as_it_said_or_else_until_the_next_standard_step(api):
    api.start("run", DateTime=at(0))
    api.report("run", "LOOKUP MAPPING", DateTime=at(1))
    api.report("run", "lookup mapping", "Succeeded", DateTime=at(2), DurationMs=1500)
    api.report("run", "Start upsert HIS", DateTime=at(3))
    api.report("run", "New rows", Rows=5, DateTime=at(4))
    api.report("run", "Start upsert HIS", DateTime=at(5))
    api.end("run", DateTime=at(9))
    assert rows(
        "SELECT StartLoad, StartLoadRuntime, LookupMappingRuntime, UpsertHISRuntime, LoadData, Runtime,"
        " NewRows FROM Monitoring.vwLoads"
    ) == [(NIGHT, 60, 1.5, 360, None, 540, 5)]


def test_vwmonitor_has_what_vwloads_leaves_out_and_a_skip_is_never_the_latest(api):
    api.start("holder", ETL_Date=at(0))
    api.plan("night", "orders", "waiting")
    api.load("view", "sales", Process="Materialize Views")
    api.load("report", "dashboard", Process="Refresh_PBI")
    table = UsedTable.objects.get(table="orders").pk
    assert rows("SELECT PipelineID FROM Monitoring.vwLoads") == [("holder",)]
    assert rows("SELECT count(*) FROM Monitoring.vwMonitor") == [(5,)]
    assert rows("SELECT Status FROM Monitoring.fxGetTableLoads(%s)", table) == [("SKIPPED",), ("RUNNING",)]
    for query, expected in {
        "SELECT LatestLoad, LatestStatus FROM Monitoring.vwUsedTables": (NIGHT, "RUNNING"),
        "SELECT Pipeline, LoadStatus FROM LoadManagement.vwLatestLoad": ("holder", "RUNNING"),
        "SELECT SourceTable, HeldBy IS NOT NULL FROM LoadManagement.vwExtractor": ("orders", True),
    }.items():
        assert rows(f"{query} WHERE TableID = %s", table) == [expected]


def test_vwmonitor_says_who_rolled_a_load_back(api, environment):
    api.load("kept", DateTime=at(0))
    undone = api.load("undone", DateTime=at(1))["load_id"]
    DeletedLoad.objects.create(
        id=undone + 1,
        environment=environment,
        table=UsedTable.objects.get(),
        kind="rollback",
        status="SUCCEEDED",
        deleted_by="operator",
        load_ids=[undone],
        started_at=NIGHT,
        finished_at=NIGHT,
    )
    assert rows(
        "SELECT RolledBack, RolledBackAt, RolledBackBy FROM Monitoring.vwMonitor ORDER BY DateTime"
    ) == [
        (False, None, None),
        (True, NIGHT, "operator"),
    ]


def test_vwworkflow_has_its_steps_and_loads(api):
    for minute, step in enumerate(
        ["Start workflow", "Start Get Tables", "Get Tables", "Start ForEach Table"]
    ):
        api.report("night", step, Process="Workflow", DateTime=at(minute))
    api.load("run", WorkflowID="night", DateTime=at(4))
    api.report("night", "End Workflow", "Succeeded", DateTime=at(10))
    assert rows(
        "SELECT Status, Runtime, StartGetTablesRuntime, StartForEachTableRuntime, Succeeded, Failed"
        " FROM Monitoring.vwWorkflow"
    ) == [("SUCCEEDED", 600, 60, 420, 1, 0)]


def test_a_process_has_its_worst_level_and_its_steps_in_order(api):
    for minute, level in enumerate(["message", "error", "warning"]):
        api.post(f"process-log/{level}", {"processID": "p" if minute else "P", "timestamp": at(minute)})
    for _ in range(2):
        api.post("process-log/message", {"message1": "alone"})
    assert rows(
        "SELECT processID, MessageType, jsonb_path_query_array(Steps, '$.returnCode')::text"
        " FROM Config.vwUserLogJSON ORDER BY DateTime"
    ) == [("P", "Error", "[0, 8, 4]"), (None, "Information", "[0]"), (None, "Information", "[0]")]


def test_a_process_is_one_row_also_if_its_lines_share_a_time_or_came_in_reverse(api):
    for minute in (1, 0, 0):
        api.post("process-log/message", {"processID": "p", "timestamp": at(minute)})
    assert rows(
        "SELECT jsonb_array_length(Steps), date_part('minute', FinishedAt - DateTime)"
        " FROM Config.vwUserLogJSON"
    ) == [(3, 1)]


@pytest.mark.parametrize("orchestrator", Environment.Orchestrator.values)
def test_the_views_make_the_same_links_as_the_pages(api, environment, orchestrator):
    environment.orchestrator, environment.orchestrator_resource = orchestrator, "/subscriptions/a b"
    environment.save()
    run, name = "{pipeline}/é 😀&", "Load \\ {run}"
    api.load(run, PipelineName=name, WorkflowID="night")
    assert rows("SELECT RunUrl, WorkflowUrl FROM Monitoring.vwLoads") == [
        (environment.run_link(run, name), environment.run_link("night"))
    ]


def test_the_views_find_one_id_through_an_index(api):
    ending = {"Step": "End load", "Status": "Succeeded", "Table": "orders"}
    api.post("load-status/batch", [ending | {"PipelineID": n, "WorkflowID": n} for n in range(1000)])
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE loadmanagement_loadlog, loadmanagement_workflow, monitoring_ls_pipeline")

    for view, column, index in [
        ("vwLoads", "PipelineID", "load_of_pipeline_id"),
        ("vwMonitor", "PipelineID", "load_of_pipeline_id"),
        ("LS_Trans", "PipelineID", "run_by_pipeline_id"),
        ("vwLoads", "WorkflowID", "workflow_by_external_id"),
        ("vwWorkflow", "WorkflowID", "workflow_by_external_id"),
    ]:
        query = f"SELECT * FROM Monitoring.{view} WHERE {column} = '7'"
        assert len(rows(query)) == 1
        assert index in str(rows(f"EXPLAIN {query}")), query

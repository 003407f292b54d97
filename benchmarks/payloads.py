"""One piece of work for each adapter, as its tool sends it and as plain reports. `adapters` times them.

In these templates `$run` stands for a new id, `$lane` for the connection, and `$now` for the time to the
millisecond. The sizes and facets are those of real payloads, and the values are made up.
"""

from typing import Any, NamedTuple

Json = dict[str, Any]


class Call(NamedTuple):
    path: str
    body: Any


class Work(NamedTuple):
    by_tool: list[Call]
    plain: list[Call]
    loads: int


def _at(microsecond: int) -> str:
    return f"$now{microsecond:03}+00:00"


def _plain(*reports: Json) -> Call:
    if len(reports) == 1:
        return Call("load-status", reports[0])
    return Call("load-status/batch", {"events": reports})


_PRODUCER = "https://github.com/apache/airflow/tree/providers-openlineage/2.3.0"
_WAREHOUSE = "postgres://warehouse-$lane:5432"
_COLUMNS = [f"column_{number}" for number in range(6)]
_TASK_OPTIONS = (
    "deferrable depends_on_past ignore_first_depends_on_past mapped multiple_outputs is_setup is_teardown "
    "retry_exponential_backoff wait_for_downstream wait_for_past_depends_before_skipping"
)


def _facet(name: str, /, **members: Any) -> Json:
    schema = f"https://openlineage.io/spec/facets/1-1-1/{name}Facet.json#/$defs/{name}Facet"
    return {name: {"_producer": _PRODUCER, "_schemaURL": schema, **members}}


def _dataset(name: str) -> Json:
    fields = [{"fields": [], "name": column, "type": "INTEGER"} for column in _COLUMNS]
    return {"namespace": _WAREHOUSE, "name": name, "facets": _facet("schema", fields=fields)}


def _output(name: str, source: str) -> Json:
    origins = {
        column: {"inputFields": [{"field": column, "name": source, "namespace": _WAREHOUSE}]}
        for column in _COLUMNS
    }
    output = _dataset(name) | {"outputFacets": _facet("outputStatistics", rowCount=9128, size=730_240)}
    output["facets"] |= _facet("columnLineage", fields=origins)
    return output


def _lineage_event(kind: str, at: str, run_id: str, job: str, facets: Json, **datasets: Any) -> Json:
    job_type = "TASK" if "parent" in facets else "DAG"
    job_facets = _facet("jobType", integration="AIRFLOW", jobType=job_type, processingType="BATCH")
    engine = _facet("processing_engine", name="Airflow", version="2.10.5", openlineageAdapterVersion="2.3.0")
    return {
        "eventTime": at,
        "eventType": kind,
        "run": {"runId": run_id, "facets": facets | engine | _facet("nominalTime", nominalStartTime=_at(0))},
        "job": {"namespace": "airflow", "name": job, "facets": job_facets},
        "inputs": [],
        "outputs": [],
        "producer": _PRODUCER,
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
    } | datasets


def _dag_run(number: int, tasks: int, datasets: int) -> list[tuple[Json, Json]]:
    """Each event of a DAG's run with its plain report. A task names its tables only as it completes."""
    dag, dag_id = f"sales_{number}", f"$run-{number}"
    about_dag = {
        "dag": {"dag_id": dag, "fileloc": f"/opt/airflow/dags/{dag}.py", "owner": "data", "timetable": {}},
        "dagRun": {"conf": {}, "dag_id": dag, "run_id": f"scheduled__{_at(0)}", "start_date": _at(0)},
    }
    workflow = {"PipelineID": dag_id, "PipelineName": dag, "Started_by": "airflow", "Process": "Workflow"}
    pairs = [
        (
            _lineage_event("START", _at(0), dag_id, dag, _facet("airflowDagRun", **about_dag)),
            workflow | {"Step": "Start workflow", "DateTime": _at(0), "EventID": "start"},
        )
    ]
    names = [f"build_{task}" for task in range(tasks)]
    for task, name in enumerate(names):
        run_id, job = f"{dag_id}-{task}", f"{dag}.{name}"
        url = f"http://airflow.example/dags/{dag}/grid?dag_run_id={dag_id}&task_id={name}&tab=logs"
        options = dict.fromkeys(_TASK_OPTIONS.split(), False)
        facets = _facet("parent", job={"name": dag, "namespace": "airflow"}, run={"runId": dag_id}) | _facet(
            "airflow",
            **about_dag,
            task={"task_id": name, "operator_class": "SQLExecuteQueryOperator", "retries": 2, **options},
            taskInstance={"log_url": url, "pool": "default_pool", "try_number": 1, "duration": 4.058919},
            taskUuid=run_id,
        )
        began, ended = _at(2 * task + 1), _at(2 * task + 2)
        sources = [f"dwh.staging.{dag}_{task}_{n}" for n in range(datasets + 1)]
        outputs = [_output(f"dwh.marts.{dag}_{task}_{n}", sources[n]) for n in range(datasets)]
        inputs = list(map(_dataset, sources))
        load = {"PipelineID": run_id, "PipelineName": job, "Started_by": "airflow", "RunUrl": url}
        load |= {"WorkflowID": dag_id, "ParentPipelineID": dag_id, "Process": "load"}
        load |= {"Source": _WAREHOUSE, "Schema": "dwh.plain", "Table": f"{dag}_{task}"}
        end = {"Step": "End load", "Status": "Succeeded", "Rows": 9128, "Inputs": sources}
        pairs += [
            (
                _lineage_event("START", began, run_id, job, facets),
                load | {"Step": "Start load", "DateTime": began, "EventID": "start"},
            ),
            (
                _lineage_event("COMPLETE", ended, run_id, job, facets, inputs=inputs, outputs=outputs),
                load | end | {"DateTime": ended, "EventID": "end"},
            ),
        ]
    states = _facet("airflowState", dagRunState="success", tasksState=dict.fromkeys(names, "success"))
    end = {"Step": "End Workflow", "Status": "Succeeded", "DateTime": _at(999), "EventID": "end"}
    return [*pairs, (_lineage_event("COMPLETE", _at(999), dag_id, dag, states), workflow | end)]


def lineage(tasks: int = 9, datasets: int = 1) -> Work:
    pairs = _dag_run(0, tasks, datasets)
    return Work([Call("lineage", e) for e, _ in pairs], [_plain(r) for _, r in pairs], tasks * datasets)


def lineage_batch(dags: int = 25, tasks: int = 9) -> Work:
    events, reports = zip(*(pair for dag in range(dags) for pair in _dag_run(dag, tasks, 1)), strict=True)
    return Work([Call("lineage/batch", events)], [_plain(*reports)], dags * tasks)


def adf() -> Work:
    """What the pipeline YresLoadTable sends: a start, a Lookup's count, and a Copy's output."""
    load = {"PipelineID": "$run", "Source_system": "adf_$lane", "Schema": "dbo", "Table": "orders"}
    start = load | {"Step": "Start load", "EventID": "Start load", "PipelineName": "YresLoadTable"}
    start |= {"WorkflowID": "flow-$lane", "ParentPipelineID": "flow-$lane", "LoadType": "DELTA"}
    count = load | {"Step": "Counted rows", "EventID": "Counted rows"}
    end = load | {"Step": "End load", "Status": "Succeeded", "EventID": "End load"}
    billing = {"activityType": "DataMovement", "billableDuration": [{"duration": 0.066, "unit": "DIUHours"}]}
    runtime = {"effectiveIntegrationRuntime": "AutoResolve (West Europe)", "billingReference": billing}
    figures = {"dataRead": 730_240, "dataWritten": 730_240, "rowsRead": 9128, "rowsCopied": 9128}
    figures |= {"copyDuration": 6, "usedDataIntegrationUnits": 4, "usedParallelCopies": 1}
    durations = {"queuingDuration": 4, "timeToFirstByte": 0, "transferDuration": 2}
    details = {"source": {"type": "SqlServer"}, "sink": {"type": "AzureSqlDatabase"}, "status": "Succeeded"}
    details |= {"start": _at(0), "duration": 6, "detailedDurations": durations}
    copied = figures | runtime | {"throughput": 121.707, "errors": [], "executionDetails": [details]}
    by_tool = [
        Call("adf/activity?script=true", start),
        Call("adf/activity", count | {"Output": {"firstRow": {"n": 9128}} | runtime}),
        Call("adf/activity", end | {"Output": copied}),
    ]
    counts = [load | {"Step": step, "Rows": 9128, "EventID": step} for step in ("Read rows", "Copied rows")]
    end |= {"DurationMs": 6000, "Metrics": figures | durations | {"throughput": 121.707}}
    return Work(by_tool, [_plain(start), _plain(count | {"Rows": 9128}), _plain(*counts, end)], 1)


def ssis(tasks: int = 4) -> Work:
    """What the script task sends for a package with one table, some tasks and a row count."""
    package_id, by_tool, plain = "{0B1C64A2-51D7-4F0E-9A43-7C25E8D1F6B9}", [], []
    package = {"ExecutionInstanceGUID": "$run", "PackageID": package_id, "PackageName": "LoadOrders"}
    package |= {"StartTime": _at(0), "MachineName": "ETL01", "UserName": "DWH\\etl", "VersionBuild": "14"}
    unset = dict.fromkeys(["WorkflowID", "ErrorCode", "ErrorDescription", "VariableID", "VariableValue"])
    run = {"PipelineID": "$run", "PipelineName": "LoadOrders", "Started_by": "DWH\\etl", "Process": "SSIS"}

    def add(kind: str, said: Json, *reports: Json) -> None:
        stamp = {"EventID": f"$run-{len(plain)}", "DateTime": _at(len(plain) % 1000)}
        by_tool.append(Call("ssis/events", {"Event": kind} | stamp | package | unset | said))
        plain.append(_plain(*(run | stamp | report for report in reports)))

    table = {"Source": "ssis_$lane", "Schema": "dbo", "Table": "orders"}
    begin = {"Tables": "ssis_$lane.dbo.orders", "AllOrNone": True, "ParentExecutionLogID": 0}
    add("OnBeginEvent", begin, table | {"Step": "Start load", "Heartbeats": True})
    for number in range(tasks):
        task = {"SourceID": f"{{5D3E7A10-22C4-4B8F-8E61-{number:012}}}", "SourceName": f"Data flow {number}"}
        for kind, label in (("OnPreExecute", "Start task"), ("OnPostExecute", "End task")):
            step = {"Step": f"{label}: {task['SourceName']}", "Metrics": {"Event": kind} | task}
            add(kind, task | {"SourceDescription": "Data Flow Task"}, step | {"Log": "Data Flow Task"})
    variable = {"VariableName": "User::RowsInserted"}
    change = {"Step": "Variable: User::RowsInserted", "Log": "912", "Metrics": variable}
    add(
        "OnVariableValueChanged", variable | {"VariableValue": 912}, {"Step": "New rows", "Rows": 912}, change
    )
    end = {"Step": "End load", "Status": "Succeeded", "LatestRecord": _at(0)}
    add("OnEndEvent", {"LatestRecord": _at(0), "Variables": {}}, end)
    add("OnPostExecute", {"SourceID": package_id, "SourceName": "LoadOrders"}, {"Step": "End package"})
    return Work(by_tool, plain, 1)


def etlx(items: int = 20) -> Work:
    """The log of one section, whose items each extract and load in three phases."""
    memory = {"mem_alloc_start": 12.52, "mem_alloc_end": 13.04, "mem_sys_start": 31.2, "mem_sys_end": 31.2}
    memory |= {"num_gc_start": 7, "num_gc_end": 8}
    phases = [f"{step}:{phase}" for step in ("extract", "load") for phase in ("Conn", "Before", "Main")]
    workflow = {"PipelineID": "$run", "PipelineName": "etlx_$lane", "Process": "Workflow"}
    run = {"PipelineID": "$run/SALES", "PipelineName": "SALES", "WorkflowID": "$run"}
    run |= {"ParentPipelineID": "$run"}
    measures = {"DurationMs": 250, "Metrics": memory | {"description": "Daily sales"}}

    def entry(name: str, start: int, end: int, **said: Any) -> Json:
        times = {"start_at": _at(start), "end_at": _at(end), "duration": 0.25}
        about = {"process": "ETL", "name": name, "key": "SALES", "description": "Daily sales"}
        return about | times | memory | {"ref": "2024-03-04"} | said

    def report(about: Json, step: str, at: int, **said: Any) -> Json:
        return about | {"Step": step, "DateTime": _at(at), "EventID": f"$run {step} {at}"} | said

    entries, reports = [entry("SALES", 0, 999)], [report(workflow, "Start workflow", 0)]
    for number in range(items):
        item, start = f"table_{number}", 1 + 990 * number // items
        load = run | {"Source": "plain_$lane", "Schema": "SALES", "Table": item}
        reports.append(report(load, "Start load", start, ETL_Date="2024-03-04"))
        for at, phase in enumerate(phases, start):
            said = {"item_key": item, "success": True, "msg": f"SALES -> {item} -> {phase} is done"}
            entries.append(entry(f"SALES->{item}->{phase}", at, at + 1, **said))
            reports.append(report(load, phase, at + 1, Status="Succeeded", Log=said["msg"], **measures))
        entries[-1]["rows"], end = 9128, start + len(phases)
        entries.append(entry(f"SALES->{item}", start, end, item_key=item))
        reports.append(report(load, "Copied rows", end, Rows=9128))
        reports.append(report(load, "End load", end, Status="Succeeded", **measures))
    reports.append(report(run, "SALES", 999, Process="Maintenance", **measures))
    reports.append(report(workflow, "End Workflow", 999))
    return Work([Call("etlx/logs?pipeline=etlx_$lane", entries)], [_plain(*reports)], items)

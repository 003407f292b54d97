-- The table's columns are filled when the run has one load. With several, they are in LoadLog.
CREATE OR REPLACE VIEW Monitoring.LS_Pipeline AS
SELECT e.name AS Environment, r.id AS RowId, w.external_id AS WorkflowID, r.pipeline_id AS PipelineID,
       r.pipeline_name AS PipelineName, r.process AS Process, t.source AS Source_system,
       nullif(t.target, '') AS Target, r.datetime AS DateTime, r.started_by AS Started_by,
       t.schema AS Schema, t.table AS Table, t.table AS SourceTable, l.load_type AS LoadType,
       loads.copied_rows AS CopiedRows, l.latest_record AS LatestRecord,
       coalesce(l.etl_date, l.happened_at) AS ETLDate, r.parent_pipeline_id AS ParentPipelineID,
       r.status::text AS Status, r.error AS Error,
       coalesce(r.run_url, internal.run_link(e.link_template, r.pipeline_id, r.pipeline_name)) AS RunUrl,
       r.key AS RunKey
FROM monitoring_ls_pipeline r
JOIN config_log_environment e ON e.id = r.environment_id
LEFT JOIN loadmanagement_workflow w ON w.id = r.workflow_id
LEFT JOIN LATERAL (
    SELECT CASE count(*) WHEN 1 THEN min(id) END AS only_id, sum(copied_rows) AS copied_rows
    FROM loadmanagement_loadlog WHERE run_key = r.key
) loads ON true
LEFT JOIN loadmanagement_loadlog l ON l.id = loads.only_id
LEFT JOIN loadmanagement_usedtable t ON t.id = l.table_id;

CREATE OR REPLACE VIEW Monitoring.LS_Trans AS
SELECT e.name AS Environment, s.id AS RowId, r.pipeline_id AS PipelineID, s.rows AS Rows, s.step AS Step,
       s.datetime AS DateTime, s.status AS Status, s.process AS Process, s.log, s.load_id AS LoadID,
       s.duration_ms AS DurationMs, s.metrics AS Metrics, s.target AS Target, r.key AS RunKey
FROM monitoring_ls_trans s
JOIN config_log_environment e ON e.id = s.environment_id
LEFT JOIN monitoring_ls_pipeline r ON r.id = s.run_id;

-- When a step began. One with a duration is dated at its end, so it began that much earlier, but for two cases:
-- the last step of a load or a workflow may give the duration of the whole, and version 0.1 of the Python client
-- dates a step at its start. That client's steps have its memory figure, and no `started_at`.
CREATE OR REPLACE FUNCTION internal.step_start(step text, dated timestamptz, duration_ms bigint, metrics jsonb)
RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN lower(step) IN ('end load', 'end workflow') THEN dated
    WHEN metrics ? 'peak_memory_mb' AND NOT metrics ? 'started_at' THEN dated
    -- A duration of over a year is a mistake, and could overflow the time.
    WHEN duration_ms BETWEEN 1 AND 31622400000 THEN dated - duration_ms * interval '1 millisecond'
    ELSE dated
END;

-- A step lasts as long as it said. If no step of its name said, it lasts until the next standard step.
CREATE OR REPLACE FUNCTION internal.step_seconds(
    started timestamptz, next_started timestamptz, duration_ms bigint, name_is_timed boolean
) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN name_is_timed THEN duration_ms / 1000::float8 ELSE internal.seconds(started, next_started) END;

CREATE OR REPLACE VIEW internal.workflow_link AS
SELECT w.id, coalesce(r.run_url, internal.run_link(e.link_template, w.external_id, w.name)) AS url
FROM loadmanagement_workflow w
JOIN config_log_environment e ON e.id = w.environment_id
LEFT JOIN monitoring_ls_pipeline r ON r.key = w.key;

CREATE OR REPLACE VIEW Monitoring.vwWorkflow AS
SELECT e.name AS Environment, w.external_id AS WorkflowID, w.name AS PipelineName, w.trigger_name AS TriggerName,
       r.started_by AS Started_by, w.status::text AS Status,
       w.failure_kind AS FailureKind, w.error AS Error, w.started_at AS DateTime, w.finished_at AS FinishedAt,
       internal.seconds(w.started_at, w.finished_at) AS Runtime,
       steps.start_at AS StartWorkflow, steps.start_seconds AS StartWorkflowRuntime,
       steps.start_get_at AS StartGetTables, steps.start_get_seconds AS StartGetTablesRuntime,
       steps.get_at AS GetTables, steps.get_seconds AS GetTablesRuntime,
       steps.start_each_at AS StartForEachTable, steps.start_each_seconds AS StartForEachTableRuntime,
       steps.each_at AS ForEachTable, steps.each_seconds AS ForEachTableRuntime,
       steps.end_at AS EndWorkflow, steps.end_seconds AS EndWorkflowRuntime,
       loads.Planned, loads.Running, loads.Succeeded, loads.Failed, loads.Skipped,
       (SELECT url FROM internal.workflow_link WHERE id = w.id) AS RunUrl
FROM loadmanagement_workflow w
JOIN config_log_environment e ON e.id = w.environment_id
LEFT JOIN monitoring_ls_pipeline r ON r.key = w.key
LEFT JOIN LATERAL (
    SELECT count(*) FILTER (WHERE status = 'PLANNED') AS Planned,
           count(*) FILTER (WHERE status = 'RUNNING') AS Running,
           count(*) FILTER (WHERE status = 'SUCCEEDED') AS Succeeded,
           count(*) FILTER (WHERE status = 'FAILED') AS Failed,
           count(*) FILTER (WHERE status = 'SKIPPED') AS Skipped
    FROM loadmanagement_loadlog WHERE workflow_id = w.id
) loads ON true
LEFT JOIN LATERAL (
    SELECT min(began) FILTER (WHERE step = 'start workflow') AS start_at,
           sum(seconds) FILTER (WHERE step = 'start workflow') AS start_seconds,
           min(began) FILTER (WHERE step = 'start get tables') AS start_get_at,
           sum(seconds) FILTER (WHERE step = 'start get tables') AS start_get_seconds,
           min(began) FILTER (WHERE step = 'get tables') AS get_at,
           sum(seconds) FILTER (WHERE step = 'get tables') AS get_seconds,
           min(began) FILTER (WHERE step = 'start foreach table') AS start_each_at,
           sum(seconds) FILTER (WHERE step = 'start foreach table') AS start_each_seconds,
           min(began) FILTER (WHERE step = 'foreach table') AS each_at,
           sum(seconds) FILTER (WHERE step = 'foreach table') AS each_seconds,
           min(began) FILTER (WHERE step = 'end workflow') AS end_at,
           sum(seconds) FILTER (WHERE step = 'end workflow') AS end_seconds
    FROM (
        SELECT lower(step) AS step, began,
               internal.step_seconds(
                   began, coalesce(lead(began) OVER (ORDER BY began, id), w.finished_at),
                   duration_ms, count(duration_ms) OVER (PARTITION BY lower(step)) > 0
               ) AS seconds
        FROM monitoring_ls_trans, LATERAL (SELECT internal.step_start(step, datetime, duration_ms, metrics)) s (began)
        WHERE run_id = r.id AND lower(step) IN (
            'start workflow', 'start get tables', 'get tables', 'start foreach table', 'foreach table',
            'end workflow'
        )
    ) standard
) steps ON true;

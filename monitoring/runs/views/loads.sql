CREATE OR REPLACE VIEW Monitoring.vwMonitor AS
SELECT l.Environment, l.RowId AS LoadID, l.TableID, l.Process, l.Source, l.SourceSchema, l.SourceTable,
       l.TargetTable AS Target, l.LoadType, l.TriggerName, l.WorkFlow AS WorkflowID, l.Pipeline AS PipelineID,
       l.LoadName AS PipelineName, l.Started_by, l.LoadStatus AS Status, l.FailureKind, l.Error,
       l.DateTime, l.ETLDate, l.PlannedAt, l.StartedAt, l.FinishedAt, l.Runtime,
       l.ReadRows, l.CopiedRows, l.NewRows, l.DeltaRows, l.ClosedRows, l.DeletedRows, l.RejectedRows, l.CountedRows,
       l.LatestRecord, l.LatestLoad, l.Overlap, l.BlockedBy, l.RunUrl,
       undone.id IS NOT NULL AS RolledBack, undone.finished_at AS RolledBackAt, undone.deleted_by AS RolledBackBy,
       undone.kind AS RollbackKind, undone.reason AS RollbackReason, l.Good, l.Backfill, l.Mended
FROM internal.load_log l
LEFT JOIN LATERAL (
    SELECT * FROM loadmanagement_deletedload d
    WHERE d.table_id = l.TableID AND d.status = 'SUCCEEDED'
      AND (d.kind = 'reset' AND l.RowId < d.id OR l.RowId = ANY (d.load_ids))
    ORDER BY d.id LIMIT 1
) undone ON true;

CREATE OR REPLACE FUNCTION Monitoring.fxGetTableLoads(table_id bigint) RETURNS SETOF Monitoring.vwMonitor
LANGUAGE sql STABLE AS $$
    SELECT * FROM Monitoring.vwMonitor WHERE TableID = table_id ORDER BY DateTime DESC, LoadID DESC
$$;

-- Steps are pivoted load by load, so a query pays only for the loads that it selects.
CREATE OR REPLACE VIEW Monitoring.vwLoads AS
SELECT l.Environment, l.RowId AS LoadID, l.TableID, l.Source, l.SourceSchema, l.SourceTable,
       l.TargetTable AS Target, l.LoadType, l.WorkFlow AS WorkflowID, l.Pipeline AS PipelineID,
       l.LoadName AS PipelineName, l.Started_by, l.LoadStatus AS Status, l.FailureKind, l.Error,
       l.DateTime, l.ETLDate, l.StartedAt, l.FinishedAt, l.Runtime,
       steps.start_at AS StartLoad, steps.start_seconds AS StartLoadRuntime,
       steps.truncate_at AS TruncateTable, steps.truncate_seconds AS TruncateTableRuntime,
       steps.mapping_at AS LookupMapping, steps.mapping_seconds AS LookupMappingRuntime,
       steps.data_at AS LoadData, steps.data_seconds AS LoadDataRuntime,
       steps.upsert_at AS UpsertHIS, steps.upsert_seconds AS UpsertHISRuntime,
       steps.end_date_at AS UpdateEndDate, steps.end_date_seconds AS UpdateEndDateRuntime,
       steps.count_at AS UpdateCountRows, steps.count_seconds AS UpdateCountRowsRuntime,
       steps.end_at AS EndLoad, steps.end_seconds AS EndLoadRuntime,
       l.ReadRows, l.CopiedRows, l.NewRows, l.DeltaRows, l.ClosedRows, l.DeletedRows, l.RejectedRows, l.CountedRows,
       l.LatestRecord, l.LatestLoad, l.Overlap,
       (SELECT status::text FROM loadmanagement_workflow WHERE id = l.WorkflowRowId) AS WorkflowStatus,
       l.RunUrl,
       (SELECT url FROM internal.workflow_link WHERE id = l.WorkflowRowId) AS WorkflowUrl
FROM internal.load_log l
LEFT JOIN LATERAL (
    SELECT min(began) FILTER (WHERE step = 'start load') AS start_at,
           sum(seconds) FILTER (WHERE step = 'start load') AS start_seconds,
           min(began) FILTER (WHERE step = 'start truncate table') AS truncate_at,
           sum(seconds) FILTER (WHERE step = 'start truncate table') AS truncate_seconds,
           min(began) FILTER (WHERE step = 'lookup mapping') AS mapping_at,
           sum(seconds) FILTER (WHERE step = 'lookup mapping') AS mapping_seconds,
           min(began) FILTER (WHERE step = 'start load data') AS data_at,
           sum(seconds) FILTER (WHERE step = 'start load data') AS data_seconds,
           min(began) FILTER (WHERE step = 'start upsert his') AS upsert_at,
           sum(seconds) FILTER (WHERE step = 'start upsert his') AS upsert_seconds,
           min(began) FILTER (WHERE step = 'start update etl_enddate') AS end_date_at,
           sum(seconds) FILTER (WHERE step = 'start update etl_enddate') AS end_date_seconds,
           min(began) FILTER (WHERE step = 'start update count rows') AS count_at,
           sum(seconds) FILTER (WHERE step = 'start update count rows') AS count_seconds,
           min(began) FILTER (WHERE step = 'end load') AS end_at,
           sum(seconds) FILTER (WHERE step = 'end load') AS end_seconds
    FROM (
        SELECT lower(step) AS step, began,
               internal.step_seconds(
                   began, coalesce(lead(began) OVER (ORDER BY began, id), l.FinishedAt),
                   duration_ms, count(duration_ms) OVER (PARTITION BY lower(step)) > 0
               ) AS seconds
        FROM monitoring_ls_trans, LATERAL (SELECT internal.step_start(step, datetime, duration_ms, metrics)) s (began)
        WHERE load_id = l.RowId AND lower(step) IN (
            'start load', 'start truncate table', 'lookup mapping', 'start load data', 'start upsert his',
            'start update etl_enddate', 'start update count rows', 'end load'
        )
    ) standard
) steps ON true
WHERE l.Process = 'load' AND l.LoadStatus NOT IN ('PLANNED', 'SKIPPED');

CREATE OR REPLACE FUNCTION internal.seconds(since timestamptz, until timestamptz) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN until < since THEN 0 ELSE date_part('epoch', until - since) END;

-- For views that join it. PostgreSQL cannot look up a join's rows in a view that confines readers.
CREATE OR REPLACE VIEW internal.load_log AS
SELECT e.name AS Environment, l.id AS RowId, l.table_id AS TableID,
       t.source AS Source, t.schema AS SourceSchema, t.table AS SourceTable, nullif(t.target, '') AS TargetTable,
       coalesce(l.source_type, nullif(t.source_type, '')) AS SourceType, l.trigger_name AS TriggerName,
       l.load_type AS LoadType, l.script AS Script, coalesce(l.pipeline_name, l.planned_by) AS LoadName,
       w.external_id AS WorkFlow, l.pipeline_id AS Pipeline,
       l.planned_at AS PlannedAt, l.started_at AS StartedAt, l.finished_at AS FinishedAt,
       l.status AS LoadStatus, l.error AS Error, l.failure_kind AS FailureKind, l.process AS Process,
       l.happened_at AS DateTime, coalesce(l.etl_date, l.happened_at) AS ETLDate,
       CASE WHEN l.status <> 'SKIPPED' THEN internal.seconds(l.started_at, l.finished_at) END AS Runtime,
       l.read_rows AS ReadRows, l.copied_rows AS CopiedRows, l.new_rows AS NewRows, l.delta_rows AS DeltaRows,
       l.closed_rows AS ClosedRows, l.deleted_rows AS DeletedRows, l.rejected_rows AS RejectedRows,
       l.counted_rows AS CountedRows, l.latest_record AS LatestRecord, l.voided AS Voided,
       l.id IS NOT DISTINCT FROM t.latest_load_id AS LatestLoad,
       l.locked_at AS LockedAt, l.unlocked_at AS UnlockedAt, l.blocked_by_id AS BlockedBy, l.overlap AS Overlap,
       l.started_by AS Started_by, l.parent_pipeline_id AS ParentPipelineID,
       coalesce(l.run_url, internal.run_link(e.link_template, l.pipeline_id, l.pipeline_name)) AS RunUrl,
       l.run_key AS RunKey, l.workflow_id AS WorkflowRowId,
       l.good AS Good, l.backfill AS Backfill, l.moved_seconds AS MovedSeconds,
       CASE WHEN l.status = 'FAILED' THEN (SELECT mended FROM internal.load_failure WHERE id = l.id) END AS Mended
FROM loadmanagement_loadlog l
JOIN config_log_environment e ON e.id = l.environment_id
JOIN loadmanagement_usedtable t ON t.id = l.table_id
LEFT JOIN loadmanagement_workflow w ON w.id = l.workflow_id;

CREATE OR REPLACE VIEW LoadManagement.LoadLog AS TABLE internal.load_log;

CREATE OR REPLACE VIEW LoadManagement.vwLatestLoad AS
SELECT l.*
FROM loadmanagement_usedtable t
JOIN internal.load_log l ON l.RowId = t.latest_load_id;

CREATE OR REPLACE VIEW LoadManagement.vwExtractor AS
SELECT e.name AS Environment, t.id AS TableID,
       t.source AS Source, t.schema AS SourceSchema, t.table AS SourceTable, nullif(t.target, '') AS TargetTable,
       nullif(t.source_type, '') AS SourceType, nullif(t.load_type, '') AS LoadType, nullif(t.script, '') AS Script,
       t.triggers AS Triggers, t.latest_record AS LatestRecord,
       (SELECT status FROM internal.table_status WHERE id = t.id) AS LatestStatus, holder.id AS HeldBy
FROM loadmanagement_usedtable t
JOIN config_log_environment e ON e.id = t.environment_id
LEFT JOIN loadmanagement_loadlog holder ON holder.table_id = t.id AND holder.holds_lock
WHERE t.active;

CREATE OR REPLACE VIEW LoadManagement.DeletedLoads AS
SELECT e.name AS Environment, d.id AS RowId, d.table_id AS TableID, t.source AS Source, t.schema AS SourceSchema,
       t.table AS SourceTable, d.kind AS Kind, d.status AS Status, d.deleted_by AS DeletedBy, d.reason AS Reason,
       d.since AS Since, d.load_ids AS LoadIDs, d.rows_deleted AS RowsDeleted, d.rows_reopened AS RowsReopened,
       d.started_at AS StartedAt, d.finished_at AS FinishedAt, d.error AS Error
FROM loadmanagement_deletedload d
JOIN config_log_environment e ON e.id = d.environment_id
JOIN loadmanagement_usedtable t ON t.id = d.table_id;

CREATE OR REPLACE VIEW LoadManagement.PurgedLoads AS
SELECT e.name AS Environment, p.id AS LoadID, p.table_id AS TableID, t.source AS Source, t.schema AS SourceSchema,
       t.table AS SourceTable, p.pipeline_id AS PipelineID, p.pipeline_name AS PipelineName,
       p.started_by AS Started_by, p.status AS Status, p.happened_at AS DateTime,
       coalesce(p.etl_date, p.happened_at) AS ETLDate, p.started_at AS StartedAt, p.finished_at AS FinishedAt,
       p.purged_at AS PurgedAt
FROM loadmanagement_purgedload p
JOIN config_log_environment e ON e.id = p.environment_id
JOIN loadmanagement_usedtable t ON t.id = p.table_id;

-- The load that gives a table its edges: its latest good one that named inputs.
CREATE OR REPLACE VIEW internal.edge_load AS
SELECT t.id, l.id AS load_id, l.input_keys
FROM loadmanagement_usedtable t, LATERAL (
    SELECT id, input_keys FROM loadmanagement_loadlog
    WHERE table_id = t.id AND input_keys IS NOT NULL AND (good OR streamed_at IS NOT NULL)
    ORDER BY happened_at DESC, id DESC LIMIT 1
) l;

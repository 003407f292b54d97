-- SSIS executions, and their steps as `monitoring.adapters.ssis.events` writes them.

CREATE OR REPLACE VIEW Log.ExecutionLog AS
SELECT e.name AS Environment, x.id AS ExecutionLogID, x.parent_id AS ParentExecutionLogID,
       x.pipeline_id AS ExecutionInstanceGUID, x.package_name AS PackageName, x.package_id AS PackageID,
       x.version_build AS VersionBuild, x.machine_name AS MachineName, x.user_name AS UserName,
       x.server_execution_id AS ServerExecutionID, x.started_at AS StartTime,
       CASE WHEN s.status <> 'RUNNING' THEN coalesce(r.finished_at, loads.finished_at) END AS EndTime,
       s.status::text AS Status, coalesce(r.error, loads.error) AS Error, loads.ids AS LoadIDs,
       loads.read_rows AS ReadRows, loads.copied_rows AS CopiedRows, loads.new_rows AS NewRows,
       loads.delta_rows AS DeltaRows, loads.deleted_rows AS DeletedRows, loads.rejected_rows AS RejectedRows
FROM loadmanagement_packageexecution x
JOIN config_log_environment e ON e.id = x.environment_id
LEFT JOIN monitoring_ls_pipeline r ON r.key = x.run_key
LEFT JOIN LATERAL (
    SELECT array_agg(id ORDER BY id) AS ids, max(finished_at) AS finished_at, min(error) AS error,
           -- By the alphabet, FAILED comes before RUNNING, and that before SUCCEEDED.
           coalesce(min(status) FILTER (WHERE status <> 'SKIPPED'), min(status)) AS worst_status,
           sum(read_rows) AS read_rows, sum(copied_rows) AS copied_rows, sum(new_rows) AS new_rows,
           sum(delta_rows) AS delta_rows, sum(deleted_rows) AS deleted_rows, sum(rejected_rows) AS rejected_rows
    FROM loadmanagement_loadlog WHERE run_key = x.run_key
) loads ON true
-- A run expires sooner than its loads, which then speak for it.
LEFT JOIN LATERAL (
    SELECT coalesce(r.status, loads.worst_status) AS status
) s ON true;

CREATE OR REPLACE VIEW internal.ssis_steps AS
SELECT e.name AS environment, x.id AS execution_id, x.package_name, s.id, s.datetime, s.metrics,
       s.metrics ->> 'Event' AS event, nullif(s.log, 'No details provided') AS log
FROM loadmanagement_packageexecution x
JOIN config_log_environment e ON e.id = x.environment_id
JOIN monitoring_ls_pipeline r ON r.key = x.run_key
JOIN monitoring_ls_trans s ON s.run_id = r.id AND s.process = 'SSIS';

-- A task in a loop repeats its SourceID, so each start opens a turn, which takes the errors and the end after it.
CREATE OR REPLACE VIEW Log.ExecutionTaskLog AS
SELECT environment AS Environment, min(id) AS ExecutionTaskLogID, execution_id AS ExecutionLogID,
       package_name AS PackageName, min(metrics ->> 'SourceID') AS SourceID,
       min(metrics ->> 'SourceName') AS SourceName,
       min(log) FILTER (WHERE event <> 'OnError') AS SourceDescription,
       min(datetime) FILTER (WHERE event = 'OnPreExecute') AS StartTime,
       min(datetime) FILTER (WHERE event = 'OnPostExecute') AS EndTime,
       CASE
           WHEN bool_or(event = 'OnError') THEN 'FAILED'
           WHEN bool_or(event = 'OnPostExecute') THEN 'SUCCEEDED'
           ELSE 'RUNNING'
       END AS Status
FROM (
    SELECT *, count(*) FILTER (WHERE event = 'OnPreExecute') OVER (
        PARTITION BY environment, execution_id, task ORDER BY datetime, id
    ) AS turn
    FROM internal.ssis_steps,
         lower(btrim(coalesce(metrics ->> 'SourceID', metrics ->> 'SourceName'), '{}')) AS task
    WHERE event IN ('OnPreExecute', 'OnPostExecute', 'OnError')
) events
GROUP BY environment, execution_id, package_name, task, turn
HAVING bool_or(event <> 'OnError');

CREATE OR REPLACE VIEW Log.ExecutionErrorLog AS
SELECT environment AS Environment, id AS ExecutionErrorLogID, execution_id AS ExecutionLogID,
       package_name AS PackageName, metrics ->> 'SourceID' AS SourceID, metrics ->> 'SourceName' AS SourceName,
       CASE WHEN metrics ->> 'ErrorCode' ~ '^-?[0-9]{1,18}$' THEN (metrics ->> 'ErrorCode')::bigint END AS ErrorCode,
       log AS ErrorDescription, datetime AS DateTime
FROM internal.ssis_steps WHERE event = 'OnError';

CREATE OR REPLACE VIEW Log.ExecutionVariableLog AS
SELECT environment AS Environment, id AS ExecutionVariableLogID, execution_id AS ExecutionLogID,
       package_name AS PackageName, metrics ->> 'VariableID' AS VariableID,
       metrics ->> 'VariableName' AS VariableName, metrics ->> 'VariableDescription' AS VariableDescription,
       log AS VariableValue, datetime AS DateTime
FROM internal.ssis_steps WHERE event = 'OnVariableValueChanged';

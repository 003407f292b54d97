-- name: mirror_adf_runs
-- Store Azure's list of pipeline runs.
-- Lists overlap and may come in any order: an ended run beats an open one, and then the newer stands.
-- Returns the runs that were new or changed.
INSERT INTO monitoring_adfloadmonitor AS old (
    environment_id, run_key, pipeline_id, pipeline_name, status, message, invoked_by, invoked_by_type,
    parent_pipeline_id, run_group_id, parameters, started_at, finished_at, duration_ms, updated_at
)
SELECT DISTINCT ON (run_key)
       %(environment)s::bigint, run_key, pipeline_id, pipeline_name, status, message, invoked_by, invoked_by_type,
       parent_pipeline_id, run_group_id, parameters, started_at, finished_at, duration_ms,
       coalesce(updated_at, (SELECT updated_at FROM monitoring_adfloadmonitor WHERE run_key = run.run_key), %(now)s)
FROM json_populate_recordset(NULL::monitoring_adfloadmonitor, %(runs)s::json) run
ORDER BY run_key, lower(status) = ANY (%(ended)s) DESC, run.updated_at DESC NULLS LAST
ON CONFLICT (run_key) DO UPDATE SET (
    pipeline_name, status, message, invoked_by, invoked_by_type, parent_pipeline_id, run_group_id, parameters,
    started_at, finished_at, duration_ms, updated_at
) = (
    excluded.pipeline_name, excluded.status, excluded.message, excluded.invoked_by, excluded.invoked_by_type,
    excluded.parent_pipeline_id, excluded.run_group_id, excluded.parameters, excluded.started_at,
    excluded.finished_at, excluded.duration_ms, excluded.updated_at
)
WHERE (lower(excluded.status) = ANY (%(ended)s), excluded.updated_at)
    > (lower(old.status) = ANY (%(ended)s), old.updated_at)
RETURNING id;

-- name: find_script
-- Find the script of a load's table.
SELECT script FROM loadmanagement_usedtable
WHERE id = (SELECT table_id FROM loadmanagement_loadlog WHERE id = %(load)s::bigint);

-- name: lock_free_runs
-- Lock those of some runs that nobody else has locked, and return the keys of the others.
WITH locked AS (
    SELECT key FROM monitoring_ls_pipeline WHERE key = ANY ((SELECT %(runs)s::uuid[])::uuid[]) FOR NO KEY UPDATE SKIP LOCKED
)
SELECT key FROM monitoring_ls_pipeline WHERE key = ANY ((SELECT %(runs)s::uuid[])::uuid[])
EXCEPT SELECT key FROM locked;

-- name: lock_free_workflows
-- Lock those of some workflows that nobody else has locked, and return them.
SELECT id, key FROM loadmanagement_workflow WHERE id = ANY ((SELECT %(workflows)s::bigint[])::bigint[]) FOR NO KEY UPDATE SKIP LOCKED;

-- name: store_run_statuses
-- Store the statuses of locked runs. Return the workflows whose status those runs or some loads may have changed.
-- A success in a workflow where nothing like it has failed returns none, and so leaves that row alone.
WITH run AS MATERIALIZED (
    SELECT r.id, r.workflow_id, r.status AS old_status, r.failed_alone AS had_failed_alone, s.status, s.failed_alone
    FROM monitoring_ls_pipeline r, LATERAL (SELECT * FROM internal.run_status WHERE id = r.id OFFSET 0) s
    WHERE r.key = ANY ((SELECT %(runs)s::uuid[])::uuid[])
), stored AS (
    UPDATE monitoring_ls_pipeline r SET status = run.status, failed_alone = run.failed_alone
    FROM run
    WHERE r.id = run.id AND r.id = ANY (ARRAY(
        SELECT id FROM run WHERE (status, failed_alone) IS DISTINCT FROM (old_status, had_failed_alone)
    ))
), load AS (
    SELECT DISTINCT workflow_id, table_id FROM loadmanagement_loadlog WHERE id = ANY ((SELECT %(loads)s::bigint[])::bigint[])
)
SELECT workflow_id FROM run WHERE workflow_id IS NOT NULL AND (status = 'FAILED' OR had_failed_alone)
UNION
SELECT workflow_id FROM load WHERE (
    SELECT true FROM loadmanagement_loadlog
    -- As a test and not a comparison, or the planner may read all the workflow's failures for each load.
    WHERE workflow_id = load.workflow_id AND table_id = load.table_id AND (status = 'FAILED') IS TRUE LIMIT 1
)
UNION
SELECT workflow_id FROM (
    SELECT workflow_id FROM load UNION SELECT workflow_id FROM run WHERE 'SUCCEEDED' IN (status, old_status)
) touched
WHERE (SELECT true FROM monitoring_ls_pipeline WHERE workflow_id = touched.workflow_id AND failed_alone LIMIT 1);

-- name: store_workflow_statuses
-- Store the statuses of locked workflows, and return those that have just got a failed part.
WITH workflow AS MATERIALIZED (
    SELECT id, has_failed_part FROM internal.workflow_status WHERE id = ANY ((SELECT %(workflows)s::bigint[])::bigint[])
), stored AS (
    UPDATE loadmanagement_workflow w SET has_failed_part = workflow.has_failed_part
    FROM workflow
    WHERE w.id = workflow.id AND w.id = ANY ((SELECT %(workflows)s::bigint[])::bigint[])
      AND w.has_failed_part <> workflow.has_failed_part
    RETURNING w.id, w.has_failed_part
)
SELECT id FROM stored WHERE has_failed_part;

-- name: workflows_with_failures
-- Find the workflows in which a load of these tables failed, or a run failed after loading one.
SELECT workflow_id FROM loadmanagement_loadlog
WHERE table_id = ANY ((SELECT %(tables)s::bigint[])::bigint[]) AND failed_at IS NOT NULL AND workflow_id IS NOT NULL
UNION
SELECT workflow_id FROM monitoring_ls_pipeline r
WHERE failed_alone AND has_loads AND workflow_id IS NOT NULL AND (
    SELECT true FROM loadmanagement_loadlog WHERE run_key = r.key AND table_id = ANY ((SELECT %(tables)s::bigint[])::bigint[]) LIMIT 1
);

-- name: unmended_run_failures
-- Find the failures of a workflow's runs that no load shows, and that are not mended.
SELECT name, load_id FROM internal.run_failure
WHERE workflow_id = %(workflow)s::bigint AND (failed_alone OR after_mending) AND mended_at IS NULL;

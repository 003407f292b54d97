-- The one definition of a run's and a workflow's status. `monitoring.runs.statuses` stores what it gives.
-- The subqueries end in LIMIT 1 because the planner may answer EXISTS by hashing every failure there ever was.

-- The loads of runs, with those that retention has removed, so that no run turns green as they expire.
CREATE OR REPLACE VIEW internal.run_load AS
SELECT run_key, status FROM loadmanagement_loadlog
UNION ALL
SELECT run_key, status FROM loadmanagement_purgedload;

-- The status is null for a run that has reported neither a start nor a result.
-- A run failed alone if no load shows its failure: it has no table, or failed after its loads had ended well.
CREATE OR REPLACE VIEW internal.run_status AS
SELECT r.id, r.key, CASE
    WHEN r.own_status = 'FAILED' OR worst.status = 'FAILED' THEN 'FAILED'
    WHEN worst.status IN ('PLANNED', 'RUNNING') THEN 'RUNNING'
    WHEN r.has_loads THEN coalesce(
        (SELECT status FROM internal.run_load WHERE run_key = r.key AND status = 'SUCCEEDED' LIMIT 1),
        worst.status,
        r.own_status
    )
    -- A workflow's own run. One that is only named as a workflow by others speaks for itself until that ends.
    ELSE coalesce(
        (SELECT status FROM loadmanagement_workflow WHERE key = r.key AND (id = r.workflow_id OR status <> 'RUNNING')),
        r.own_status
    )
END AS status, (r.own_status = 'FAILED' AND worst.status IS DISTINCT FROM 'FAILED') IS TRUE AS failed_alone
FROM monitoring_ls_pipeline r
LEFT JOIN LATERAL (
    -- By the alphabet, FAILED comes first, then the open statuses, then SKIPPED.
    -- Asked of `run_load`, this may sort all of a run's open loads.
    SELECT least(
        (SELECT status FROM loadmanagement_loadlog WHERE run_key = r.key AND status <> 'SUCCEEDED' ORDER BY status LIMIT 1),
        (SELECT min(status) FROM loadmanagement_purgedload WHERE run_key = r.key AND status <> 'SUCCEEDED')
    ) AS status
    OFFSET 0
) worst ON true;

-- The runs that have failed by their own word or timed out. A timeout dates from the run's last report.
CREATE OR REPLACE VIEW internal.failed_run AS
SELECT r.*, greatest(r.datetime, CASE
    WHEN r.failure_kind = 'timed_out' THEN (SELECT max(datetime) FROM monitoring_ls_trans WHERE run_id = r.id)
    ELSE r.finished_at
END) AS failed_at
FROM monitoring_ls_pipeline r
WHERE r.own_status = 'FAILED';

-- For a failed run, the later successes of its name. In one workflow they must have its map index too.
CREATE OR REPLACE VIEW internal.run_mender AS
SELECT r.id AS run_id, later.workflow_id, later.datetime
FROM internal.failed_run r, monitoring_ls_pipeline later
WHERE lower(left(later.pipeline_name, 200)) = lower(left(r.pipeline_name, 200))
  AND lower(later.pipeline_name) = lower(r.pipeline_name) AND later.environment_id + 0 = r.environment_id
  AND later.datetime >= r.failed_at AND (later.datetime, later.id) > (r.datetime, r.id)
  AND later.status = 'SUCCEEDED'
  AND (
      (later.workflow_id = r.workflow_id) IS NOT TRUE
      OR later.evidence #>> '{details,map_index}' IS NOT DISTINCT FROM r.evidence #>> '{details,map_index}'
         -- The workflow's own run takes its status from the workflow, so it cannot also decide it.
         AND later.key <> (SELECT key FROM loadmanagement_workflow WHERE id = r.workflow_id)
  );

-- A run that failed after its loads has a row for each, and is mended table by table.
-- So has one that failed after its workflow had mended its failed loads, for each of those.
-- Any other failed run has one row, and is mended by its name.
CREATE OR REPLACE VIEW internal.run_failure AS
SELECT r.id AS run_id, r.key, r.workflow_id, r.failed_alone, coalesce(r.pipeline_name, r.pipeline_id) AS name,
    l.id AS load_id,
    CASE WHEN l.id IS NULL
        THEN (SELECT datetime FROM internal.run_mender WHERE run_id = r.id ORDER BY datetime LIMIT 1)
        ELSE (
            SELECT finished_at FROM internal.mender WHERE load_id = l.id AND since >= r.failed_at
            ORDER BY since LIMIT 1
        )
    END AS mended_at,
    CASE WHEN l.id IS NULL
        THEN (SELECT true FROM internal.run_mender WHERE run_id = r.id AND workflow_id = r.workflow_id LIMIT 1)
        ELSE (
            SELECT true FROM internal.mender
            WHERE load_id = l.id AND since >= r.failed_at AND workflow_id = r.workflow_id LIMIT 1
        )
    END IS NOT NULL AS mended_in_workflow,
    (l.status = 'FAILED') IS TRUE AS after_mending
FROM internal.failed_run r
LEFT JOIN LATERAL (
    SELECT id, status FROM loadmanagement_loadlog
    WHERE run_key = r.key AND status = CASE
        WHEN r.failed_alone THEN 'SUCCEEDED'
        WHEN (
            SELECT true FROM loadmanagement_loadlog own
            WHERE run_key = r.key AND status = 'FAILED' AND (
                SELECT true FROM internal.mender
                WHERE load_id = own.id AND since >= own.failed_at AND finished_at < r.failed_at
                  AND workflow_id = r.workflow_id
                LIMIT 1
            ) IS NULL
            LIMIT 1
        ) IS NULL THEN 'FAILED'
    END
    OFFSET 0
) l ON true;

-- Whether a failure in a workflow was not mended in it. `Workflow.status` follows from this and its own reports.
CREATE OR REPLACE VIEW internal.workflow_status AS
SELECT w.id, coalesce(
    (
        SELECT true FROM loadmanagement_loadlog l
        WHERE workflow_id = w.id AND status = 'FAILED'
          AND NOT (SELECT mended_in_workflow FROM internal.load_failure WHERE id = l.id)
        LIMIT 1
    ),
    (SELECT true FROM internal.run_failure WHERE workflow_id = w.id AND failed_alone AND NOT mended_in_workflow LIMIT 1),
    (
        SELECT true FROM (
            SELECT DISTINCT run_key FROM loadmanagement_loadlog WHERE workflow_id = w.id AND status = 'FAILED'
        ) failed
        WHERE (
            SELECT true FROM internal.run_failure
            WHERE key = failed.run_key AND workflow_id = w.id AND after_mending AND NOT mended_in_workflow LIMIT 1
        )
        LIMIT 1
    ),
    false
) AS has_failed_part
FROM loadmanagement_workflow w;

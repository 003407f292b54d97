-- name: failed_pipelines
-- The workflows and runs that have failed by their own word or timed out, the oldest first.
-- Those that began before `since` are left out, unless an incident is still open for them.
-- With a `period`, it gives those that failed in it. With none, it gives those that are not mended.
WITH watched AS (
    SELECT ARRAY(SELECT run_key FROM alerts_symptom WHERE cleared_at IS NULL AND run_key IS NOT NULL) AS keys
), workflow AS (
    SELECT id, key, environment_id, external_id, trigger_name, started_at, heard_at, failure_kind,
           coalesce(name, trigger_name) AS known_as, CASE
        WHEN failure_kind = 'timed_out' THEN finished_at
        ELSE coalesce(greatest(finished_at, failed_at), heard_at)
    END AS at
    FROM loadmanagement_workflow
    -- Retention also sets `failure_kind`, on a workflow that reported no failure.
    WHERE failure_kind IS NOT NULL AND (failure_kind = 'timed_out' OR failed_at IS NOT NULL) AND (
        environment_id = ANY (ARRAY(SELECT id FROM config_log_environment)) AND started_at > %(since)s
        OR key = ANY ((SELECT keys FROM watched)::uuid[])
    )
), success AS MATERIALIZED (
    SELECT environment_id, lower(coalesce(name, trigger_name)) AS name, lower(trigger_name) AS trigger,
           max(started_at) AS started_at
    FROM loadmanagement_workflow
    WHERE environment_id = ANY (ARRAY(SELECT DISTINCT environment_id FROM workflow))
      AND started_at > (SELECT min(started_at) FROM workflow) AND status = 'SUCCEEDED'
      AND lower(coalesce(name, trigger_name)) IN (SELECT lower(known_as) FROM workflow)
    GROUP BY 1, 2, 3
), failure AS MATERIALIZED (
    SELECT environment_id, known_as AS name, external_id, key, id, id AS workflow_id, started_at AS began_at, at,
           heard_at, failure_kind, is_mended
    FROM workflow w, LATERAL (SELECT EXISTS (
        SELECT FROM success s
        WHERE s.environment_id = w.environment_id AND s.name = lower(w.known_as)
          -- One pipeline may serve many triggers, and a success for one says nothing of another.
          AND (s.trigger = lower(w.trigger_name)) IS NOT FALSE
          -- We notice a timeout long after it happened, so any run that began later will do.
          AND s.started_at > w.started_at AND (s.started_at >= w.at OR w.failure_kind = 'timed_out')
    ) AS is_mended) mending
    WHERE coalesce(at <@ %(period)s::tstzrange, NOT is_mended)
    UNION ALL
    SELECT environment_id, pipeline_name, pipeline_id, key, id, NULL, datetime, coalesce(finished_at, datetime),
           heard_at, failure_kind, is_mended
    FROM monitoring_ls_pipeline r, LATERAL (
        SELECT (SELECT true FROM internal.run_failure WHERE run_id = r.id AND mended_at IS NULL LIMIT 1) IS NULL
    ) mending (is_mended)
    WHERE own_status = 'FAILED' AND (datetime > %(since)s OR key = ANY ((SELECT keys FROM watched)::uuid[]))
      -- A workflow that has failed speaks for its own run.
      AND NOT EXISTS (SELECT FROM loadmanagement_workflow WHERE key = r.key AND failure_kind IS NOT NULL)
      AND coalesce(coalesce(finished_at, datetime) <@ %(period)s::tstzrange, NOT is_mended)
)
SELECT environment_id, name, external_id, key, id, workflow_id IS NOT NULL, began_at, at, heard_at, failure_kind,
       is_explained, is_mended
FROM failure, LATERAL (
    WITH RECURSIVE family (key) AS (
        SELECT failure.key
        UNION
        SELECT child.key
        FROM family, LATERAL (SELECT key FROM monitoring_ls_pipeline WHERE parent_key = family.key OFFSET 0) child
    )
    SELECT coalesce(
        -- One of its tables was still failed then.
        (
            SELECT true FROM (
                SELECT id, happened_at, failed_at FROM loadmanagement_loadlog
                WHERE workflow_id = failure.workflow_id AND status = 'FAILED'
                UNION ALL
                SELECT l.* FROM family, LATERAL (
                    SELECT id, happened_at, failed_at FROM loadmanagement_loadlog
                    WHERE run_key = family.key AND status = 'FAILED' OFFSET 0
                ) l
            ) l
            -- The load's clock may be ahead of the pipeline's, so our own clock counts too.
            WHERE l.happened_at <= greatest(failure.at, failure.heard_at) AND (
                SELECT true FROM internal.mender
                WHERE load_id = l.id AND since >= l.failed_at
                  AND finished_at <= CASE WHEN failure.failure_kind = 'timed_out' THEN failure.heard_at ELSE failure.at END
                LIMIT 1
            ) IS NULL
            LIMIT 1
        ),
        -- Or one of its child runs was, which has an incident of its own.
        (
            SELECT true FROM (
                SELECT key FROM monitoring_ls_pipeline WHERE workflow_id = failure.workflow_id AND failed_alone
                UNION ALL
                SELECT key FROM monitoring_ls_pipeline WHERE parent_key = failure.key AND failed_alone
            ) child
            WHERE child.key <> failure.key AND (
                SELECT true FROM internal.run_failure
                WHERE key = child.key AND (mended_at <= failure.at) IS NOT TRUE LIMIT 1
            )
            LIMIT 1
        ),
        -- Retention has removed the failed load.
        (SELECT true FROM loadmanagement_purgedload WHERE run_key = failure.key AND status = 'FAILED' LIMIT 1),
        false
    ) AS is_explained
    OFFSET 0
) explanation
ORDER BY began_at, at;

-- name: skipped_tables
-- The loads that hold a table and have kept others out of it again and again.
SELECT holder.table_id, skips.count, skips.first, skips.last, skips.heard_at, holder.id
FROM loadmanagement_loadlog holder,
LATERAL (
    SELECT count(*), min(happened_at) AS first, max(happened_at) AS last, max(heard_at) AS heard_at
    FROM loadmanagement_loadlog
    -- A plan holds the table from before its start.
    WHERE table_id = holder.table_id AND happened_at >= least(holder.locked_at, holder.happened_at)
      AND status = 'SKIPPED' AND blocked_by_id = holder.id
) skips
WHERE holder.holds_lock AND skips.count >= %(at_least)s;

-- name: lock_runs
-- Creates the runs that are new and locks all of them, in the order of their keys.
INSERT INTO monitoring_ls_pipeline AS r (
    environment_id, key, pipeline_id, pipeline_name, process, started_by, run_url, parent_pipeline_id,
    parent_key, workflow_id, datetime, announced, has_loads, status, evidence, shared_evidence, heard_at
)
SELECT environment_id, key, pipeline_id, pipeline_name, process, started_by, run_url, parent_pipeline_id,
       parent_key, workflow_id, datetime, announced, has_loads, status, '{}', '{}', %(now)s
FROM json_populate_recordset(NULL::monitoring_ls_pipeline, %(runs)s::json)
ORDER BY key
ON CONFLICT (key) DO UPDATE SET heard_at = excluded.heard_at
RETURNING key, id, CASE WHEN r.xmax <> 0 THEN to_json(r)::text END AS if_known, EXISTS (
    SELECT FROM monitoring_ls_pipeline WHERE parent_key = r.key AND workflow_id + 0 IS NULL OFFSET 0
) AS has_orphans;

-- name: write_runs
-- Update runs that are locked.
UPDATE monitoring_ls_pipeline r SET (
    pipeline_name, process, started_by, run_url, parent_pipeline_id, parent_key, workflow_id, datetime,
    announced, has_loads, own_status, failure_kind, error, finished_at, evidence, shared_evidence, joined_by_plan,
    error_essence
) = (
    new.pipeline_name, new.process, new.started_by, new.run_url, new.parent_pipeline_id, new.parent_key,
    new.workflow_id, new.datetime, new.announced, new.has_loads, new.own_status, new.failure_kind, new.error,
    new.finished_at, new.evidence, new.shared_evidence, new.joined_by_plan, new.error_essence
)
FROM json_populate_recordset(NULL::monitoring_ls_pipeline, %(runs)s::json) new
-- The list of ids keeps the plan on the index, whatever size the table had when it was made.
WHERE r.id = new.id AND r.id = ANY (%(ids)s::bigint[]);

-- name: tables_of_runs
-- Find the tables of the loads that reports with no table may be about.
-- Two of a run's loads are enough to tell that an ordinary step is about none of them.
SELECT run_key, table_id
FROM unnest((SELECT %(all_loads)s::uuid[])) AS wanted (key),
LATERAL (SELECT run_key, table_id FROM loadmanagement_loadlog WHERE run_key = wanted.key OFFSET 0) own
UNION ALL
SELECT run_key, table_id
FROM unnest((SELECT %(active_loads)s::uuid[])) AS wanted (key), LATERAL (
    SELECT run_key, table_id FROM loadmanagement_loadlog
    WHERE run_key = wanted.key AND (holds_lock OR finished_at IS NULL) IS TRUE OFFSET 0
) active
UNION ALL
SELECT run_key, table_id
FROM unnest((SELECT %(two_loads)s::uuid[])) AS wanted (key),
LATERAL (SELECT run_key, table_id FROM loadmanagement_loadlog WHERE run_key = wanted.key LIMIT 2) two;

-- name: workflows_of_runs
-- Find the workflow that each of some runs belonged to before this transaction, which made the `new` ones.
-- A workflow that has only planned has no run yet, but its id is a run's id all the same.
SELECT wanted.key, w.id, w.key, w.external_id, w.finished_at, w.heard_at
FROM (
    SELECT unnest(%(known)s::uuid[]), false UNION ALL SELECT unnest(%(new)s::uuid[]), true
) AS wanted (key, is_new),
LATERAL (
    SELECT * FROM loadmanagement_workflow
    WHERE id = coalesce(
        (SELECT workflow_id FROM monitoring_ls_pipeline WHERE key = wanted.key AND NOT wanted.is_new),
        (SELECT id FROM loadmanagement_workflow WHERE key = wanted.key)
    )
    LIMIT 1
) w;

-- name: hand_down_workflows
-- Runs that have just joined a workflow pass it to their earlier loads, and to descendants that reported first.
-- Returns those descendants.
WITH RECURSIVE family AS (
    SELECT key, workflow_id, joined_by_plan FROM monitoring_ls_pipeline WHERE key = ANY (%(runs)s::uuid[])
    UNION
    SELECT child.key, family.workflow_id, false
    FROM family, LATERAL (
        SELECT key FROM monitoring_ls_pipeline WHERE parent_key = family.key AND workflow_id + 0 IS NULL OFFSET 0
    ) child
), descendants AS (
    UPDATE monitoring_ls_pipeline r
    SET workflow_id = (SELECT workflow_id FROM family WHERE key = r.key LIMIT 1)
    WHERE key = ANY (ARRAY(SELECT key FROM family)) AND workflow_id + 0 IS NULL
    RETURNING key
), loads AS (
    UPDATE loadmanagement_loadlog l
    SET (workflow_id, joined_by_plan) = (SELECT workflow_id, joined_by_plan FROM family WHERE key = l.run_key LIMIT 1)
    -- Adding 0 keeps the planner off the index on workflows, where all the rows without one are together.
    WHERE run_key = ANY (ARRAY(SELECT key FROM family)) AND workflow_id + 0 IS NULL
)
SELECT key FROM descendants;

-- name: find_events
-- Find which of these EventIDs their runs have stored already.
SELECT run_id, event_key
FROM unnest((SELECT %(runs)s::bigint[]), (SELECT %(keys)s::bigint[])) AS wanted (run_id, event_key),
LATERAL (SELECT FROM monitoring_ls_trans WHERE run_id = wanted.run_id AND event_key = wanted.event_key LIMIT 1) stored;

-- name: hand_over_steps
-- Give a run's first load the run's earlier steps that named no table.
UPDATE monitoring_ls_trans SET load_id = %(load)s::bigint
-- Adding 0 keeps the planner off the index on loads, where all the steps without one are together.
WHERE run_id = %(run)s::bigint AND load_id + 0 IS NULL AND target IS NULL
  AND lower(coalesce(process, '')) NOT IN ('workflow', 'maintenance')
  AND lower(coalesce(step, '')) NOT IN ('start workflow', 'end workflow');

-- name: write_single_step
-- Store a step of a running load, if it changes no more than a sum or a task, and the last sign of life.
-- The statements below fill in its braces. PostgreSQL sets up every part at every call, so it gets no idle ones.
WITH named AS MATERIALIZED (
    SELECT id, coalesce(latest_record_as_sent, latest_record) AS latest_record,
           (SELECT id FROM monitoring_ls_pipeline WHERE key = %(run)s::uuid) AS run_id
    FROM loadmanagement_usedtable
    -- A report may set off a merge that waits.
    WHERE {which_table} AND merges_into IS NULL
), load AS (
    UPDATE loadmanagement_loadlog l
    SET last_sent_at = greatest(last_sent_at, %(at)s), heard_at = %(now)s {set_count} {set_task}
    WHERE run_key = %(run)s::uuid AND table_id = (SELECT id FROM named)
      -- Written so that no partial index on running loads looks cheaper than the one on the run and table.
      AND (holds_lock AND status = 'RUNNING' AND started_at IS NOT NULL) IS TRUE
      AND (
          SELECT true FROM monitoring_ls_trans
          WHERE run_id = (SELECT run_id FROM named) AND event_key = %(event_key)s::bigint
      ) IS NULL
      -- The report tells us nothing new.
      AND coalesce(evidence -> 'details', '{{}}') @> %(details)s::jsonb
      AND %(at)s + moved_seconds * interval '1 second' <= %(latest_time)s
      {for_workflow} {for_run} {for_count} {for_task}
    RETURNING id, environment_id, workflow_id
)
INSERT INTO monitoring_ls_trans (
    environment_id, run_id, load_id, datetime, event_key, rows, duration_ms, step, status, process, log, metrics
)
SELECT environment_id, (SELECT run_id FROM named), id, %(at)s, %(event_key)s::bigint, %(rows)s::bigint,
       %(duration_ms)s::bigint, %(step)s::text, %(status)s::text, %(process)s::text, %(log)s::text, %(metrics)s::jsonb
FROM load
RETURNING load_id, (SELECT latest_record FROM named), (SELECT workflow_id FROM load),
          (SELECT heard_at FROM loadmanagement_workflow WHERE id = (SELECT workflow_id FROM load));

-- name: table_by_run
-- The table of a run's load, if it has just one.
id = (
    SELECT min(table_id) FROM (SELECT table_id FROM loadmanagement_loadlog WHERE run_key = %(run)s::uuid LIMIT 2) two
    HAVING count(*) = 1
)

-- name: table_by_name
-- The table with a name, unless the report gives it its first target.
key = %(table)s::uuid AND (%(target)s::uuid IS NULL OR target_key IS NOT NULL)

-- name: table_by_target
-- The table with a target, if just one has it.
id = (SELECT min(id + 0) FROM loadmanagement_usedtable WHERE target_key = %(target)s::uuid HAVING count(*) = 1)

-- name: is_in_workflow
-- The workflow that the report names must be the one that the load's run has named before.
AND workflow_id + 0 = (SELECT id FROM loadmanagement_workflow WHERE key = %(workflow)s::uuid) AND NOT joined_by_plan

-- name: adds_up
-- A count that was measured is replaced, not added to.
AND NOT evidence ? 'measured'

-- name: set_count
-- Store one count's new total, in its column and in the evidence.
, ({count}, evidence) = (
    SELECT total, jsonb_set(evidence, '{{added}}', coalesce(evidence -> 'added', '{{}}') || jsonb_build_object('{count}', total))
    FROM (
        SELECT least(coalesce((evidence -> 'added' -> '{count}')::numeric, 0) + %(rows)s::bigint, 9223372036854775807)::bigint
    ) sum (total)
)

-- name: run_has_details
-- A report for the whole run must tell the run nothing new either.
AND (
    SELECT coalesce(evidence -> 'details', '{}') @> %(details)s::jsonb
       AND coalesce(shared_evidence -> 'details', '{}') @> %(details)s::jsonb
    FROM monitoring_ls_pipeline WHERE key = %(run)s::uuid
)

-- name: is_latest_of_task
-- The report must be later than any that its task has sent.
AND coalesce((l.evidence -> 'tasks' -> %(task)s::text ->> 0)::timestamptz < %(at)s, true)

-- name: set_task
-- Store a task's latest report in the evidence.
, evidence = jsonb_set(evidence, '{tasks}', coalesce(evidence -> 'tasks', '{}') || %(tasks)s::jsonb)

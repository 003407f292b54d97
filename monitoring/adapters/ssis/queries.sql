-- name: execution_columns
-- What an event needs to know of the execution `e`.
e.id, e.run_key, e.pipeline_id, e.package_name, e.package_id, e.user_name, e.has_begun,
EXISTS (SELECT FROM loadmanagement_packageexecution WHERE parent_id = e.id OFFSET 0) AS has_children

-- name: find_execution
-- Find an execution by a unique column.
SELECT {columns} FROM loadmanagement_packageexecution e
WHERE {column} = %(value)s AND environment_id + 0 = %(environment)s::bigint;

-- name: store_execution
-- Make an execution, or complete one that has not begun from its begin event. Returns nothing if neither is due.
INSERT INTO loadmanagement_packageexecution AS e
SELECT * FROM json_populate_record(NULL::loadmanagement_packageexecution, %(execution)s::json)
ON CONFLICT (run_key) DO UPDATE SET
    parent_id = excluded.parent_id, started_at = excluded.started_at, has_begun = true, {attributes}
WHERE excluded.has_begun AND NOT e.has_begun
RETURNING {columns};

-- name: find_descendants
-- Find the run and the package of each execution below one. Callers name the parents, so these can form a ring.
WITH RECURSIVE family AS (
    SELECT %(execution)s::bigint AS id, NULL::uuid AS run_key, NULL::varchar AS package_name
    UNION
    SELECT child.* FROM family, LATERAL (
        SELECT id, run_key, package_name FROM loadmanagement_packageexecution
        WHERE parent_id = family.id AND id <> %(execution)s::bigint OFFSET 0
    ) child
)
SELECT run_key, package_name FROM family WHERE run_key IS NOT NULL
-- An event that bubbles up is most likely from the newest.
ORDER BY id DESC;

-- name: find_same_step
-- Find a step like this one that one of some runs reported at about the same time, and before its end.
SELECT true
FROM unnest((SELECT %(runs)s::uuid[])) AS wanted (key), LATERAL (
    SELECT FROM monitoring_ls_trans
    WHERE run_id = (SELECT id FROM monitoring_ls_pipeline WHERE key = wanted.key)
    HAVING bool_or(
        step = %(step)s::text AND datetime BETWEEN %(earliest)s AND %(latest)s
        AND log = %(log)s::text AND metrics = %(metrics)s::jsonb
    ) AND bool_or(step = 'End load' AND datetime < %(at)s) IS NOT TRUE
) same
LIMIT 1;

-- name: find_tables
-- Find the names of the tables that a run loads.
SELECT t.source, t.schema, t."table", t.target
FROM loadmanagement_loadlog l, LATERAL (SELECT * FROM loadmanagement_usedtable WHERE id = l.table_id LIMIT 1) t
WHERE l.run_key = %(run)s::uuid;

-- name: find_changed_variables
-- Find the names of the variables whose changes a run has reported.
SELECT DISTINCT metrics ->> 'VariableName' FROM monitoring_ls_trans
WHERE run_id = (SELECT id FROM monitoring_ls_pipeline WHERE key = %(run)s::uuid) AND metrics ->> 'Event' = %(event)s;

-- name: find_workflows
-- Find workflows by their keys.
SELECT id, key, external_id, finished_at, heard_at
FROM loadmanagement_workflow WHERE key = ANY ((SELECT %(keys)s::uuid[])::uuid[]);

-- name: create_workflows
-- Create the workflows that do not exist yet.
-- In the order of their keys, or two writers could each wait for the other's new row.
INSERT INTO loadmanagement_workflow (environment_id, key, external_id, started_at, heard_at, evidence)
SELECT %(environment)s::bigint, key, external_id, started_at, %(now)s, '{}'
FROM json_populate_recordset(NULL::loadmanagement_workflow, %(workflows)s::json)
ORDER BY key
ON CONFLICT (key) DO NOTHING
RETURNING id, key, external_id, finished_at, heard_at, true AS is_new;

-- name: hear_from_workflows
-- Note a sign of life of workflows.
-- Whoever has a workflow's row locked is hearing from it too, so there is no need to wait.
UPDATE loadmanagement_workflow SET heard_at = %(now)s
WHERE id = ANY (ARRAY(
    SELECT id FROM loadmanagement_workflow
    WHERE id = ANY (%(workflows)s::bigint[]) AND heard_at < %(now)s
    FOR NO KEY UPDATE SKIP LOCKED
));

-- name: write_workflows
-- Store what locked workflows have said of themselves.
UPDATE loadmanagement_workflow w SET ({columns}) = ({new_values})
FROM json_populate_recordset(NULL::loadmanagement_workflow, %(workflows)s::json) new
-- The list of ids keeps the plan on the index, whatever size the table had when it was made.
WHERE w.id = new.id AND w.id = ANY (%(ids)s::bigint[]);

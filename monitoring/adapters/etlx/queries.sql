-- name: find_workflows_of_sections
-- Find the workflows of the sections that are stored.
SELECT wanted.key, w.external_id
FROM unnest((SELECT %(runs)s::uuid[])) AS wanted (key), LATERAL (
    SELECT external_id FROM loadmanagement_workflow
    WHERE id = (SELECT workflow_id FROM monitoring_ls_pipeline WHERE key = wanted.key) LIMIT 1
) w;

-- name: earlier_sections
-- The sections of a pipeline's latest executions before a time. The statements below begin with these.
SELECT section.*
FROM (
    SELECT id FROM loadmanagement_workflow
    WHERE environment_id = (SELECT %(environment)s::bigint) AND name = (SELECT %(pipeline)s::text)
      AND started_at < (SELECT %(start)s)
    ORDER BY started_at DESC LIMIT {executions}
) recent, LATERAL (
    SELECT key, pipeline_name, workflow_id, datetime FROM monitoring_ls_pipeline
    WHERE workflow_id = recent.id AND starts_with(pipeline_id, (SELECT %(pipeline)s::text || '/'))
      AND parent_pipeline_id IS NOT NULL
    OFFSET 0
) section

-- name: find_keys_of_last_time
-- Find the sections of the last execution that had one of those that are present, or of the last if none is.
WITH earlier AS ({earlier}), last AS (
    SELECT * FROM earlier
    WHERE (SELECT cardinality(%(present)s::text[]) = 0) OR pipeline_name = ANY ((SELECT %(present)s::text[])::text[])
    ORDER BY datetime DESC LIMIT 1
)
SELECT pipeline_name FROM earlier
WHERE workflow_id = (SELECT workflow_id FROM last) AND pipeline_name <> ''
GROUP BY pipeline_name
-- Each upload ends the workflow once more. What came in a later upload last time may do so again.
HAVING max(datetime) <= ALL (
    SELECT datetime FROM monitoring_ls_trans
    WHERE step = 'End Workflow' AND (datetime >= (SELECT datetime FROM last)) IS TRUE AND run_id = (
        SELECT id FROM monitoring_ls_pipeline
        WHERE key = (SELECT key FROM loadmanagement_workflow WHERE id = (SELECT workflow_id FROM last))
    )
);

-- name: find_last_items
-- Find the active tables that a section loaded the last time that it ran.
WITH earlier AS ({earlier})
SELECT t."table"
FROM loadmanagement_loadlog l, LATERAL (SELECT * FROM loadmanagement_usedtable WHERE id = l.table_id LIMIT 1) t
WHERE l.run_key = (SELECT key FROM earlier WHERE pipeline_name = %(section)s::text ORDER BY datetime DESC LIMIT 1)
  AND t.active AND l.status <> 'SKIPPED'
ORDER BY l.id;

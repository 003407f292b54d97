-- The one definition of mending. `mending.py` reads it for the ORM.
-- The subqueries end in LIMIT 1 because the planner may answer EXISTS by hashing every load there ever was.

-- Airflow reports a task that skipped itself as a success, and only the end of its DAG run tells them apart.
-- These are the workflows that have yet to tell: they have reported their start, so their end is to come.
CREATE OR REPLACE VIEW internal.unfinished_workflow AS
SELECT id FROM loadmanagement_workflow WHERE finished_at IS NULL AND evidence ? 'started_at';

-- For a load, the later loads that mend a failure of it from before `since`.
CREATE OR REPLACE VIEW internal.mender AS
SELECT l.id AS load_id, later.id, later.workflow_id, later.since, later.finished_at
FROM loadmanagement_loadlog l, LATERAL (
    -- Only a reported start mends a failure of its own moment. A plan or a result does not show what came first.
    SELECT id, workflow_id, pipeline_name, map_index,
           coalesce(started_at, happened_at - interval '1 microsecond') AS since, finished_at
    FROM loadmanagement_loadlog g
    WHERE table_id = l.table_id AND good AND (happened_at, id) > (l.happened_at, l.id) AND (
        NOT unconfirmed OR workflow_id = l.workflow_id
        OR (SELECT true FROM internal.unfinished_workflow WHERE id = g.workflow_id) IS NULL
    )
    UNION ALL
    -- A streaming job's latest event counts as a good load, also if the job is the one that had failed.
    SELECT id, workflow_id, pipeline_name, map_index, streamed_at, streamed_at
    FROM loadmanagement_loadlog
    WHERE table_id = l.table_id AND streamed_at > l.happened_at AND streamed_at IS DISTINCT FROM l.failed_at
    UNION ALL
    SELECT id, workflow_id, pipeline_name, map_index, happened_at, finished_at
    FROM loadmanagement_loadlog
    WHERE l.backfill IS NOT NULL AND table_id = l.table_id AND (happened_at, id) > (l.happened_at, l.id)
      AND backfill IS NOT NULL AND status = 'SUCCEEDED' AND voided_by_id IS NULL AND overruled IS DISTINCT FROM 'undone'
) later
-- In one workflow it takes the same task: a sibling that writes to the table does other work.
-- A plan that no run took up has no task, so any run does its work.
WHERE (later.workflow_id = l.workflow_id) IS NOT TRUE OR l.run_key IS NULL
   OR (lower(later.pipeline_name), later.map_index) IS NOT DISTINCT FROM (lower(l.pipeline_name), l.map_index);

CREATE OR REPLACE VIEW internal.load_failure AS
SELECT l.id, l.table_id, l.workflow_id, l.failed_at,
    (SELECT true FROM internal.mender WHERE load_id = l.id AND since >= l.failed_at LIMIT 1) IS NOT NULL AS mended,
    (
        SELECT true FROM internal.mender WHERE load_id = l.id AND since >= l.failed_at AND workflow_id = l.workflow_id
        LIMIT 1
    ) IS NOT NULL AS mended_in_workflow
FROM loadmanagement_loadlog l
WHERE l.failed_at IS NOT NULL;

-- A table's failures that are not mended, found without reading its history. Its last good load mends
-- all that came before it, except in its own workflow, so only those and the later ones are in doubt.
CREATE OR REPLACE VIEW internal.unmended_failure AS
SELECT t.id AS table_id, doubtful.id, doubtful.failed_at
FROM loadmanagement_usedtable t
LEFT JOIN LATERAL (
    -- That is mostly its latest, which takes less than half as long to find.
    SELECT happened_at, workflow_id FROM loadmanagement_loadlog WHERE id = t.latest_load_id AND (good AND NOT unconfirmed) IS TRUE
    UNION ALL (
        SELECT happened_at, workflow_id FROM loadmanagement_loadlog g
        WHERE table_id = t.id AND good
          AND (NOT unconfirmed OR (SELECT true FROM internal.unfinished_workflow WHERE id = g.workflow_id) IS NULL)
        ORDER BY happened_at DESC, id DESC LIMIT 1
    )
    LIMIT 1
) last_good ON true,
LATERAL (
    SELECT id, failed_at FROM internal.load_failure
    WHERE table_id = t.id AND failed_at >= coalesce(last_good.happened_at, '-infinity') AND NOT mended
    UNION ALL
    SELECT id, failed_at FROM internal.load_failure
    WHERE workflow_id = last_good.workflow_id AND table_id = t.id AND NOT mended
      -- As a test and not a comparison, or the planner may read all the table's earlier failures.
      AND (failed_at < last_good.happened_at) IS TRUE
    OFFSET 0
) doubtful;

-- A table's `latest_status`, and the failure that it stands for.
CREATE OR REPLACE VIEW internal.table_status AS
SELECT t.id, coalesce(
    (
        SELECT status FROM loadmanagement_loadlog WHERE table_id = t.id AND status IN ('PLANNED', 'RUNNING')
        ORDER BY holds_lock DESC, status DESC LIMIT 1
    ),
    (SELECT 'FAILED' FROM internal.unmended_failure WHERE table_id = t.id LIMIT 1),
    -- A latest load that failed was mended by a streaming job's event, which counts as a later success.
    (SELECT replace(status, 'FAILED', 'SUCCEEDED') FROM loadmanagement_loadlog WHERE id = t.latest_load_id)
)::varchar AS status, (
    SELECT id FROM internal.unmended_failure WHERE table_id = t.id ORDER BY failed_at DESC, id DESC LIMIT 1
) AS failure_id
FROM loadmanagement_usedtable t;

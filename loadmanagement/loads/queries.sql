-- name: lock_tables
-- Lock tables, and those that they wait to be merged with, in the order of their ids. Read what their loads need.
SELECT id, timeout_seconds, watermark_may_be_future, voided_until, given_record, given_at,
       coalesce(latest_record_as_sent, latest_record), watermark_load_id, watermark_kind, date_orders,
       last_load_at, last_report_at, last_result_at, merges_into
FROM loadmanagement_usedtable
WHERE id = ANY ((SELECT %(tables)s::bigint[]) || ARRAY(
    SELECT partner.id FROM loadmanagement_usedtable own JOIN loadmanagement_usedtable partner USING (merges_into)
    WHERE own.merges_into IS NOT NULL AND own.id + 0 = ANY ((SELECT %(tables)s::bigint[])::bigint[])
))
ORDER BY id
FOR NO KEY UPDATE;

-- name: read_loads
-- Lock and read the tables' open loads and holders, some runs' loads of them, and their plans in some workflows.
-- The loads are locked too, since an ordinary step updates its load without locking the table.
SELECT to_json(l)::text, w.external_id, w.heard_at
FROM loadmanagement_loadlog l
LEFT JOIN loadmanagement_workflow w ON w.id = l.workflow_id
WHERE l.id = ANY (ARRAY(
        SELECT id FROM loadmanagement_loadlog
        WHERE table_id = ANY (%(tables)s::bigint[]) AND status IN ('PLANNED', 'RUNNING')
        UNION ALL
        SELECT id FROM loadmanagement_loadlog WHERE table_id = ANY (%(tables)s::bigint[]) AND holds_lock
        UNION ALL
        SELECT id
        FROM unnest((SELECT %(runs)s::uuid[]), (SELECT %(tables_of_runs)s::bigint[])) AS wanted (run_key, table_id),
        LATERAL (
            SELECT id FROM loadmanagement_loadlog WHERE run_key = wanted.run_key AND table_id = wanted.table_id OFFSET 0
        ) own
        UNION ALL
        SELECT id FROM loadmanagement_loadlog
        WHERE workflow_id = ANY (%(workflows)s::bigint[]) AND table_id = ANY (%(tables)s::bigint[])
          AND planned_at IS NOT NULL
    ))
ORDER BY l.id
FOR NO KEY UPDATE OF l;

-- name: read_loads_since
-- Read a locked table's ended loads that last reported in a period, and the last before them that set its watermark.
(
    SELECT to_json(l)::text FROM loadmanagement_loadlog l
    WHERE table_id = %(table)s::bigint AND status <> 'SKIPPED'
      AND last_report_at BETWEEN %(since)s::timestamptz AND %(until)s::timestamptz
) UNION ALL (
    SELECT to_json(l)::text FROM loadmanagement_loadlog l
    WHERE table_id = %(table)s::bigint AND watermark_at < %(since)s::timestamptz
      AND (last_report_at < %(since)s::timestamptz) IS TRUE
    ORDER BY watermark_at DESC, id DESC LIMIT 1
);

-- name: earliest_dependent
-- Find the earliest start among the loads that ended before a time, yet were handed the value of a load after it.
SELECT min(l.happened_at)
FROM loadmanagement_loadlog l
WHERE l.table_id = %(table)s::bigint AND l.last_report_at < %(since)s::timestamptz AND l.handed_ids && ARRAY(
    SELECT id FROM loadmanagement_loadlog WHERE table_id = %(table)s::bigint AND last_report_at >= %(since)s::timestamptz
);

-- name: read_load
-- Read one load of a locked table.
SELECT to_json(l)::text FROM loadmanagement_loadlog l WHERE id = %(load)s::bigint;

-- name: next_load_ids
-- Draw ids for new loads.
SELECT nextval('loadmanagement_loadlog_id_seq') FROM generate_series(1, (SELECT %(count)s::integer));

-- name: write_loads
-- Insert or update loads. `rows.py` fills in the columns.
INSERT INTO loadmanagement_loadlog ({columns})
SELECT {columns} FROM json_populate_recordset(NULL::loadmanagement_loadlog, %(loads)s::json)
ON CONFLICT (id) DO UPDATE SET ({columns}) = ({new_values});

-- name: write_judgements
-- Update the loads that did not report, but are judged differently because of one that did.
UPDATE loadmanagement_loadlog l SET ({columns}) = ({new_values})
FROM json_populate_recordset(NULL::loadmanagement_loadlog, %(loads)s::json) excluded
-- The list of ids keeps the plan on the index, whatever size the table had when it was made.
WHERE l.id = excluded.id AND l.id = ANY (%(ids)s::bigint[]);

-- name: refresh_tables
-- Store the tables' watermarks and what they have heard, and find their latest loads again.
UPDATE loadmanagement_usedtable t SET (
    latest_load_id, latest_record, latest_record_as_sent, watermark_load_id, watermark_kind, date_orders,
    last_load_at, last_report_at, last_result_at
) = (
    latest.id, new.latest_record, new.latest_record_as_sent, new.watermark_load_id, new.watermark_kind,
    new.date_orders, new.last_load_at, new.last_report_at, new.last_result_at
)
FROM json_populate_recordset(NULL::loadmanagement_usedtable, %(tables)s::json) new
LEFT JOIN LATERAL (
    SELECT id FROM loadmanagement_loadlog
    WHERE table_id = new.id AND status <> 'SKIPPED'
    ORDER BY happened_at DESC, id DESC LIMIT 1
) latest ON true
WHERE t.id = new.id AND t.id = ANY ((SELECT %(ids)s::bigint[])::bigint[]);

-- name: beat_for_load
-- Note a heartbeat of a load that is open or holds its table, and say how the load stands.
WITH beaten AS (
    UPDATE loadmanagement_loadlog SET heartbeat_at = %(now)s
    WHERE id = %(load)s::bigint AND environment_id = %(environment)s::bigint
      AND (holds_lock OR status = 'RUNNING') IS TRUE
    RETURNING status, holds_lock, workflow_id, presumption
)
SELECT coalesce(beaten.status, l.status), coalesce(beaten.holds_lock, false), t.timeout_seconds,
       beaten.workflow_id, l.table_id, beaten.presumption IS NOT NULL
FROM loadmanagement_loadlog l
JOIN loadmanagement_usedtable t ON t.id = l.table_id
LEFT JOIN beaten ON true
WHERE l.id = %(load)s::bigint AND l.environment_id = %(environment)s::bigint;

-- name: beat_for_runs
-- Note a heartbeat of some runs' loads that are open or hold their tables.
-- Whoever has a load's row locked is hearing from it too, so there is no need to wait.
UPDATE loadmanagement_loadlog SET heartbeat_at = %(now)s
WHERE id = ANY (ARRAY(
    SELECT id FROM loadmanagement_loadlog
    WHERE run_key = ANY (%(runs)s::uuid[]) AND (holds_lock OR status = 'RUNNING') IS TRUE
    FOR NO KEY UPDATE SKIP LOCKED
))
RETURNING workflow_id, table_id, presumption IS NOT NULL;

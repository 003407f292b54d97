-- name: store_input_lists
-- Adds the lists that are new and keeps those that were to go, in one order, so that two calls cannot wait for each other.
INSERT INTO lineage_inputlist (key, "references")
SELECT key::uuid, value FROM json_each(%(lists)s::json) given
WHERE (SELECT true FROM lineage_inputlist WHERE key = given.key::uuid AND unused_since IS NULL) IS NULL
ORDER BY 1
ON CONFLICT (key) DO UPDATE SET unused_since = NULL;

-- name: remove_unused_lists
-- Marks the lists that no load names, and deletes those that were marked before a time. Says how many went.
WITH unused AS MATERIALIZED (
    SELECT key FROM lineage_inputlist
    EXCEPT SELECT unnest(input_keys) FROM loadmanagement_loadlog WHERE input_keys IS NOT NULL
), marked AS (
    -- A report may hold some lists while it waits for others, so this waits for none.
    UPDATE lineage_inputlist SET unused_since = %(now)s WHERE key IN (
        SELECT key FROM lineage_inputlist JOIN unused USING (key) WHERE unused_since IS NULL
        FOR UPDATE OF lineage_inputlist SKIP LOCKED
    )
), gone AS (
    DELETE FROM lineage_inputlist WHERE key IN (
        SELECT key FROM lineage_inputlist JOIN unused USING (key) WHERE unused_since < %(before)s
        FOR UPDATE OF lineage_inputlist SKIP LOCKED
    )
    RETURNING 1
)
SELECT count(*) FROM gone;

-- name: read_input_lists
-- The lists with these keys, as one JSON object.
SELECT coalesce(json_object_agg(key, "references"), '{}')::text
FROM lineage_inputlist WHERE key = ANY (%(keys)s::uuid[]);

-- name: named_inputs
-- For each table that has either: the input keys of its latest good load that named any, and its `depends_on`.
SELECT coalesce(json_agg(json_build_array(t.id, coalesce(l.input_keys, '{}'), t.depends_on) ORDER BY t.id), '[]')::text
FROM loadmanagement_usedtable t
LEFT JOIN LATERAL (SELECT input_keys FROM internal.edge_load WHERE id = t.id) l ON true
WHERE t.environment_id = %(environment)s AND (l.input_keys IS NOT NULL OR t.depends_on <> '{}');

-- name: graph_version
-- A digest of all that says which table a name means.
SELECT encode(sha256(convert_to(concat(
    (
        SELECT string_agg((id, source, schema, "table", aliases, target, warehouse_table)::text, '' ORDER BY id)
        FROM loadmanagement_usedtable WHERE environment_id = %(environment)s
    ),
    (
        SELECT string_agg((warehouse, name, ARRAY(SELECT unnest(reads) ORDER BY 1))::text, '' ORDER BY warehouse, name)
        FROM lineage_warehouseview WHERE environment_id = %(environment)s
    )
), 'UTF8')), 'hex');

-- name: environments_with_lineage
-- Those in which a table has inputs, or had some at the last sweep.
SELECT id FROM config_log_environment e
WHERE EXISTS (SELECT FROM lineage_warehouseview WHERE environment_id = e.id) OR (
    SELECT true FROM loadmanagement_usedtable t
    WHERE environment_id = e.id AND (
        depends_on <> '{}' OR (SELECT true FROM internal.edge_load WHERE id = t.id)
        OR (SELECT true FROM lineage_assessment WHERE table_id = t.id)
    )
    LIMIT 1
);

-- name: store_checks
-- Adds the checks that are new.
INSERT INTO lineage_check (key, environment_id, table_id, dataset, name)
SELECT key, environment_id, table_id, dataset, name
FROM json_populate_recordset(NULL::lineage_check, %(checks)s::json) given
WHERE NOT EXISTS (SELECT FROM lineage_check WHERE key = given.key)
ORDER BY key
ON CONFLICT DO NOTHING;

-- name: store_results
-- Adds results, but for those of an event that is stored already, and says how many.
WITH stored AS (
    INSERT INTO lineage_checkresult (
        of_check_id, environment_id, passed, severity, failing_rows, log, datetime, heard_at, event_key, run_key
    )
    SELECT (SELECT id FROM lineage_check WHERE key = r.key), %(environment)s, passed, severity, failing_rows, log, at,
           %(now)s, event_key, run_key
    FROM json_to_recordset(%(results)s::json) r (
        key uuid, passed boolean, severity text, failing_rows bigint, log text, at timestamptz, event_key uuid,
        run_key uuid
    )
    ORDER BY r.key, event_key
    ON CONFLICT DO NOTHING
    RETURNING 1
)
SELECT count(*) FROM stored;

-- name: failing_checks
-- The checks of severity `error` that are failed now, the oldest first.
SELECT table_id, name, failing_rows, datetime, heard_at FROM internal.failing_check
WHERE severity = 'error' AND table_id IS NOT NULL
ORDER BY datetime, id;

-- name: dismiss_check
-- If a table's check is failed now, dismisses its failures back to its last pass.
UPDATE lineage_checkresult r SET dismissed_at = %(now)s
FROM internal.failing_check f
WHERE f.table_id = %(table)s AND f.name = %(name)s
  AND r.of_check_id = f.check_id AND NOT r.passed AND r.dismissed_at IS NULL AND r.datetime >= coalesce(
      (SELECT max(datetime) FROM lineage_checkresult WHERE of_check_id = f.check_id AND passed), '-infinity'
  )
RETURNING r.id;

-- name: health_of_tables
-- The health of each of these tables.
SELECT id, health FROM internal.table_health WHERE id = ANY ((SELECT %(tables)s::bigint[])::bigint[]);

-- name: unwell_tables
-- The tables of an environment that are not `ok`, with their health.
SELECT id, health FROM internal.table_health
WHERE id = ANY (ARRAY(SELECT id FROM internal.maybe_unwell WHERE environment_id = (SELECT %(environment)s::bigint)))
  AND health <> 'ok';

-- name: health_in_full
-- The health of each of these tables, with its cause, the table that this names, and the time of the last good load.
SELECT id, health, cause, root_id, last_good_at FROM internal.table_health
WHERE id = ANY ((SELECT %(tables)s::bigint[])::bigint[]);

-- name: health_of_products
-- The health of each of these products, with its cause, the table that this names, and the age of its data.
SELECT id, health, cause, root_id, data_as_of FROM internal.product_health
WHERE id = ANY ((SELECT %(products)s::bigint[])::bigint[]);

-- name: parts_of_products
-- For each product of an environment: its tables, and whether it has missed its own deadline.
SELECT id, ARRAY(SELECT usedtable_id FROM lineage_product_tables WHERE product_id = p.id), (
    SELECT true FROM internal.late_from WHERE product_id = p.id AND at <= (SELECT at FROM internal.clock) LIMIT 1
)
FROM lineage_product p WHERE environment_id = (SELECT %(environment)s::bigint);

-- name: take_news
-- Notes the loads that have ended or changed since a time as seen. Gives how far back those go that were not seen
-- before, or the results of checks that came since, and the latest of the good loads among them.
WITH changed AS MATERIALIZED (
    SELECT id, table_id, happened_at, changed_at, good FROM loadmanagement_loadlog l
    WHERE changed_at > %(since)s AND status NOT IN ('PLANNED', 'RUNNING')
      -- As a test and not a condition, or the planner may read all the loads of the environment.
      AND (environment_id = %(environment)s) IS TRUE
      AND changed_at IS DISTINCT FROM (SELECT changed_at FROM lineage_seenload WHERE load_id = l.id)
), seen AS (
    INSERT INTO lineage_seenload (load_id, changed_at) SELECT id, changed_at FROM changed
    ON CONFLICT (load_id) DO UPDATE SET changed_at = excluded.changed_at
)
SELECT least((SELECT min(happened_at) FROM changed), (
    SELECT min(datetime + interval '0') FROM lineage_checkresult
    WHERE heard_at > %(since)s AND (environment_id = %(environment)s) IS TRUE
)), (
    SELECT coalesce(json_agg(json_build_array(happened_at, id, table_id)), '[]')::text FROM (
        SELECT * FROM changed WHERE good AND table_id IN (SELECT unnest(%(tables)s::bigint[]))
        ORDER BY happened_at DESC LIMIT %(limit)s
    ) latest
);

-- name: dismissals
-- Values that change when a stale load or a failed check is dismissed, or when a table gets a check.
SELECT (SELECT count(*) FROM alerts_finding WHERE kind = 'stale_input' AND dismissed_at IS NOT NULL),
       (SELECT count(dismissed_at) FROM lineage_checkresult WHERE NOT passed),
       (SELECT count(table_id) FROM lineage_check);

-- name: stale_findings
-- The roots of those of these loads that were found stale, and whether that is dismissed, as JSON.
SELECT coalesce(json_agg(json_build_array(load_id, numbers -> 'roots', dismissed_at IS NOT NULL)), '[]')::text
FROM alerts_finding WHERE kind = 'stale_input' AND load_id IN (SELECT unnest(%(loads)s::bigint[]));

-- name: store_stale_findings
-- Adds or changes these findings. One that is dismissed stays so.
INSERT INTO alerts_finding (load_id, kind, detail, numbers)
SELECT load_id, 'stale_input', detail, jsonb_build_object('roots', roots)
FROM json_to_recordset(%(findings)s::json) given (load_id bigint, detail text, roots jsonb)
ON CONFLICT (load_id, kind) DO UPDATE SET detail = excluded.detail, numbers = excluded.numbers;

-- name: input_keys
-- The keys of those of these loads that named inputs.
SELECT id, input_keys::text[] FROM loadmanagement_loadlog
WHERE id = ANY (%(loads)s::bigint[]) AND input_keys IS NOT NULL;

-- name: troubles_at
-- Takes tables, each with a time and the id and start of its last good load as of then. Gives the place of each
-- that was failed then, had a failed check of severity `error`, or has since lost later loads to retention.
WITH asked AS MATERIALIZED (
    SELECT place, (item ->> 0)::bigint AS table_id, (item ->> 1)::timestamptz AS at, (item ->> 2)::bigint AS good_id,
           coalesce((item ->> 3)::timestamptz, '-infinity') AS good_at
    FROM jsonb_array_elements(%(asked)s::jsonb) WITH ORDINALITY given (item, place)
), history AS MATERIALIZED (
    -- Most tables have none of the three, which is quicker to see once for each than for every time.
    SELECT table_id,
        (SELECT max(failed_at) FROM loadmanagement_loadlog WHERE table_id = t.table_id) AS failed_at,
        (SELECT max(happened_at) FROM loadmanagement_purgedload WHERE table_id = t.table_id) AS purged_until,
        ARRAY(
            SELECT id FROM lineage_check c WHERE table_id = t.table_id
              AND (SELECT true FROM lineage_checkresult WHERE of_check_id = c.id AND NOT passed LIMIT 1)
        ) AS check_ids
    FROM (SELECT DISTINCT table_id FROM asked) t
)
SELECT * FROM (
    SELECT place, CASE WHEN h.failed_at IS NOT NULL THEN (
        SELECT true FROM (
            -- As in `unmended_failure`: a good load mends all before it, except in its own workflow.
            SELECT id, failed_at FROM loadmanagement_loadlog
            WHERE table_id = a.table_id AND failed_at BETWEEN a.good_at AND a.at
            UNION ALL
            SELECT id, failed_at FROM loadmanagement_loadlog
            WHERE workflow_id = (SELECT workflow_id FROM loadmanagement_loadlog WHERE id = a.good_id)
              AND table_id = a.table_id AND (failed_at < a.good_at) IS TRUE
            OFFSET 0
        ) f
        WHERE (
            SELECT true FROM internal.mender WHERE load_id = f.id AND since >= f.failed_at AND finished_at <= a.at
            LIMIT 1
        ) IS NULL
        LIMIT 1
    ) END AS has_failed, CASE WHEN h.check_ids <> '{}' THEN (
        SELECT min(f.name) FROM unnest(h.check_ids) c (id), LATERAL (
            SELECT id FROM lineage_checkresult WHERE of_check_id = c.id AND datetime <= a.at
            ORDER BY datetime DESC, passed, severity, id LIMIT 1
        ) latest, LATERAL (SELECT * FROM internal.check_failure WHERE id = latest.id OFFSET 0) f
        WHERE f.severity = 'error' AND (f.ended_at <= a.at) IS NOT TRUE
    ) END AS failed_check, CASE WHEN h.purged_until > a.good_at THEN (
        SELECT true FROM loadmanagement_purgedload
        WHERE table_id = a.table_id AND happened_at > a.good_at AND happened_at <= a.at LIMIT 1
    ) END AS is_purged
    FROM asked a JOIN history h USING (table_id)
    OFFSET 0
) found
WHERE has_failed OR failed_check IS NOT NULL OR is_purged;

-- name: broken_habits
-- Takes loads, each with its table, its start, and its inputs with the finish of their last good loads as of then.
-- Gives each load and input where that had no new good load since the table's previous one started, although it
-- had one before each of the table's loads in the span of time before. With them come the two starts.
WITH load AS MATERIALIZED (
    SELECT l.*, (
        SELECT happened_at FROM loadmanagement_loadlog
        WHERE table_id = l.table_id AND good AND (happened_at, id) < (l.at, l.id)
        ORDER BY happened_at DESC, id DESC LIMIT 1
    ) AS previous_at
    FROM (
        SELECT (item ->> 0)::bigint AS id, (item ->> 1)::bigint AS table_id, (item ->> 2)::timestamptz AS at,
               item -> 3 AS inputs
        FROM jsonb_array_elements(%(loads)s::jsonb) item OFFSET 0
    ) l
    WHERE (
        SELECT true FROM loadmanagement_loadlog
        WHERE table_id = l.table_id AND good AND happened_at < l.at AND happened_at >= l.at - %(span)s::interval
        ORDER BY happened_at DESC OFFSET %(at_least)s - 1 LIMIT 1
    )
), unchanged AS MATERIALIZED (
    SELECT load.id, load.table_id, load.previous_at, load.at, (input ->> 0)::bigint AS input_id
    FROM load, jsonb_array_elements(load.inputs) input
    WHERE (input ->> 1)::timestamptz <= load.previous_at
)
SELECT id, input_id, previous_at, at FROM unchanged u
WHERE (
    -- The search ends at the first load that had no new input, which is soon if there is no such habit.
    SELECT true FROM (
        SELECT id, happened_at FROM loadmanagement_loadlog
        WHERE table_id = u.table_id AND good AND happened_at < u.at AND happened_at >= u.at - %(span)s::interval
        ORDER BY happened_at DESC, id DESC OFFSET 0
    ) earlier
    WHERE ((
        SELECT finished_at FROM loadmanagement_loadlog
        WHERE table_id = u.input_id AND good AND happened_at <= earlier.happened_at
          AND (finished_at <= earlier.happened_at) IS TRUE
        ORDER BY happened_at DESC, id DESC LIMIT 1
    ) > coalesce((
        SELECT happened_at FROM loadmanagement_loadlog
        WHERE table_id = u.table_id AND good AND (happened_at, id) < (earlier.happened_at, earlier.id)
        ORDER BY happened_at DESC, id DESC LIMIT 1
    ), '-infinity')) IS NOT TRUE
    LIMIT 1
) IS NULL;

-- name: read_assessments
-- All of them, as JSON.
SELECT coalesce(json_agg(a), '[]')::text FROM lineage_assessment a;

-- name: store_assessments
-- Adds or changes some assessments, and deletes those of other tables.
WITH gone AS (DELETE FROM lineage_assessment WHERE table_id = ANY (%(gone)s::bigint[]))
INSERT INTO lineage_assessment SELECT * FROM json_populate_recordset(NULL::lineage_assessment, %(assessments)s::json)
ON CONFLICT (table_id) DO UPDATE SET (load_id, load_at, late_since, root_id, late_cause, input_ids) = (
    excluded.load_id, excluded.load_at, excluded.late_since, excluded.root_id, excluded.late_cause, excluded.input_ids
);

-- name: read_outlooks
-- What each was worked out from and since when it is late, if it is by a time, with its id, as JSON.
SELECT coalesce(json_agg(json_build_array(
    json_build_array(table_id, product_id, loaded_at, terms, CASE WHEN late_at <= %(now)s THEN late_at END), id
)), '[]')::text FROM lineage_outlook;

-- name: store_outlooks
-- Adds some outlooks and deletes others. `due_times` has the times of each of their terms.
WITH gone AS (DELETE FROM lineage_outlook WHERE id IN (SELECT unnest(%(gone)s::bigint[]))), schedule AS MATERIALIZED (
    SELECT key::uuid AS terms, ARRAY(SELECT json_array_elements_text(value)::timestamptz ORDER BY 1) AS due_times
    FROM json_each(%(due_times)s::json)
)
INSERT INTO lineage_outlook (table_id, product_id, loaded_at, terms, late_at, max_age_seconds, due_times)
SELECT table_id, product_id, loaded_at, terms, late_at, max_age_seconds, schedule.due_times
FROM json_populate_recordset(NULL::lineage_outlook, %(outlooks)s::json) JOIN schedule USING (terms);

-- name: remove_old_results
-- Deletes some results from before a table's last purged load, or from before a time for an outside dataset.
-- A check keeps its latest. Says how many went.
WITH gone AS (
    DELETE FROM lineage_checkresult WHERE id IN (
        SELECT r.id FROM lineage_check c, LATERAL (
            SELECT id FROM lineage_checkresult
            WHERE of_check_id = c.id AND datetime < (SELECT max(datetime) FROM lineage_checkresult WHERE of_check_id = c.id)
              AND datetime < CASE WHEN c.table_id IS NULL THEN %(outside_before)s ELSE (
                  SELECT max(happened_at) FROM loadmanagement_purgedload WHERE table_id = c.table_id
              ) END
            OFFSET 0
        ) r
        LIMIT %(limit)s
    )
    RETURNING 1
)
SELECT count(*) FROM gone;

-- The one definition of health. `health.py` reads it for the ORM.
-- Failures and checks are read as they are now. Findings are what the last sweep found.
-- So is lateness, but a deadline that has passed since then counts too.

-- Each table with its last good load, if it has one. A streaming job's latest event counts as such.
CREATE OR REPLACE VIEW internal.last_good_load AS
SELECT t.id, coalesce(stream.id, l.id) AS load_id, coalesce(stream.streamed_at, l.happened_at) AS happened_at,
       coalesce(stream.streamed_at, l.finished_at) AS finished_at, t.environment_id, t.active, t.may_be_empty,
       -- It is quick to see that most have not. For the others, `unmended_failure` decides.
       l.id IS NULL OR l.unconfirmed OR (
           SELECT failed_at >= l.happened_at OR (
               SELECT true FROM loadmanagement_loadlog
               WHERE workflow_id = l.workflow_id AND table_id = t.id AND failed_at IS NOT NULL LIMIT 1
           )
           FROM loadmanagement_loadlog WHERE table_id = t.id AND failed_at IS NOT NULL ORDER BY failed_at DESC LIMIT 1
       ) AS may_have_failed
FROM loadmanagement_usedtable t
LEFT JOIN LATERAL (
    -- It is mostly the table's latest load, which takes less than half as long to find.
    SELECT id, happened_at, finished_at, workflow_id, unconfirmed FROM loadmanagement_loadlog
    WHERE id = t.latest_load_id AND good IS TRUE
    UNION ALL (
        SELECT id, happened_at, finished_at, workflow_id, unconfirmed FROM loadmanagement_loadlog
        WHERE table_id = t.id AND good ORDER BY happened_at DESC, id DESC LIMIT 1
    )
    LIMIT 1
) l ON true
LEFT JOIN LATERAL (
    SELECT id, streamed_at FROM loadmanagement_loadlog
    WHERE table_id = t.id AND streamed_at IS NOT NULL ORDER BY streamed_at DESC, id DESC LIMIT 1
) stream ON ((stream.streamed_at, stream.id) > (l.happened_at, l.id)) IS NOT FALSE;

-- A failed result counts from its time until the check's next result, or until the third good load without
-- one has finished. Of two results with one time the failed one stands. A dismissed one never counts.
CREATE OR REPLACE VIEW internal.check_failure AS
SELECT r.id, r.of_check_id AS check_id, c.table_id, c.name, r.severity, r.failing_rows, r.datetime, r.heard_at, least(
    (SELECT min(datetime) FROM lineage_checkresult WHERE of_check_id = r.of_check_id AND datetime > r.datetime),
    (
        SELECT finished_at FROM ((
            SELECT happened_at, finished_at FROM loadmanagement_loadlog
            WHERE table_id = c.table_id AND good AND happened_at > r.datetime ORDER BY happened_at LIMIT 3
        ) UNION ALL (
            SELECT happened_at, finished_at FROM loadmanagement_purgedload
            WHERE table_id = c.table_id AND status = 'SUCCEEDED' AND happened_at > r.datetime ORDER BY happened_at LIMIT 3
        )) later
        ORDER BY happened_at OFFSET 2 LIMIT 1
    )
) AS ended_at
FROM lineage_checkresult r
JOIN lineage_check c ON c.id = r.of_check_id
WHERE NOT r.passed AND r.dismissed_at IS NULL;

-- The checks that are failed now, found without reading their history.
CREATE OR REPLACE VIEW internal.failing_check AS
SELECT f.id, c.id AS check_id, c.table_id, c.name, f.severity, f.failing_rows, f.datetime, f.heard_at
FROM lineage_check c, LATERAL (
    SELECT id FROM lineage_checkresult WHERE of_check_id = c.id ORDER BY datetime DESC, passed, severity, id LIMIT 1
) latest, LATERAL (SELECT * FROM internal.check_failure WHERE id = latest.id AND ended_at IS NULL OFFSET 0) f;

-- The time by the clock of the last sweep, so that health and incidents agree if the database's clock is off.
CREATE OR REPLACE VIEW internal.clock AS
SELECT now() + make_interval(secs => date_part('epoch',
    (SELECT at FROM alerts_progress WHERE name = 'lineage')
    - (SELECT at FROM alerts_progress WHERE name = 'lineage, by the clock of the database')
)) AS at;

-- From when a table is late if no further good load comes, by its last one and its row of `lineage_outlook`.
CREATE OR REPLACE FUNCTION internal.late_at(
    happened_at timestamptz, finished_at timestamptz,
    loaded_at timestamptz, late_at timestamptz, max_age_seconds bigint, due_times timestamptz[]
) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(
    CASE WHEN loaded_at IS NOT DISTINCT FROM finished_at THEN late_at END,
    finished_at + max_age_seconds * interval '1 second',
    -- A load meets the first deadline after its start, and misses the second.
    due_times[coalesce(width_bucket(happened_at, due_times), 0) + 2]
);

-- `product_id` is null for a table's own deadline.
-- Ask for that as a test and not as a condition, or the planner may read all such rows for each table.
CREATE OR REPLACE VIEW internal.late_from AS
SELECT o.table_id, o.product_id,
       internal.late_at(good.happened_at, good.finished_at, o.loaded_at, o.late_at, o.max_age_seconds, o.due_times) AS at
FROM lineage_outlook o
LEFT JOIN LATERAL (SELECT * FROM internal.last_good_load WHERE id = o.table_id OFFSET 0) good ON true;

CREATE OR REPLACE VIEW internal.table_health AS
SELECT t.id, coalesce(h.health, 'ok')::varchar AS health, coalesce(h.rank, 6) AS rank, h.root_id,
       coalesce(h.cause, (SELECT name FROM internal.table_name WHERE id = h.root_id) || h.ending) AS cause,
       t.finished_at AS last_good_at
FROM internal.last_good_load t
LEFT JOIN lineage_assessment seen ON seen.table_id = t.id
LEFT JOIN LATERAL (
    -- The branches run in this order, and the first that gives a row ends the search.
    SELECT 1 AS rank, 'failed' AS health, t.id AS root_id, NULL AS cause, ' failed to load.' AS ending
    FROM internal.unmended_failure WHERE t.may_have_failed AND table_id = t.id
    UNION ALL
    SELECT 2, 'late', coalesce(seen.root_id, t.id), seen.late_cause, ' is late.'
    WHERE seen.late_since IS NOT NULL AND seen.load_id IS NOT DISTINCT FROM t.load_id
    UNION ALL
    SELECT 2, 'late', t.id, NULL, ' is late.' FROM lineage_outlook o
    WHERE table_id = t.id AND (product_id IS NULL) IS TRUE AND t.active
      AND internal.late_at(t.happened_at, t.finished_at, o.loaded_at, o.late_at, o.max_age_seconds, o.due_times)
          <= (SELECT at FROM internal.clock)
    UNION ALL
    SELECT 3, 'stale', (numbers #>> '{roots,0,table_id}')::bigint, detail, NULL FROM alerts_finding
    WHERE load_id = t.load_id AND kind = 'stale_input' AND dismissed_at IS NULL
    UNION ALL (
        -- No sweep has seen this load yet. Until one has, it is followed back through the inputs that the
        -- last sweep knew, for as long as their loads are as new, to a table that is not well.
        WITH RECURSIVE feeding (id, load_id, happened_at, read_at) AS (
            SELECT t.id, t.load_id, t.happened_at, t.happened_at
            UNION
            SELECT input.id, g.load_id, g.happened_at, f.happened_at
            FROM feeding f
            JOIN lineage_assessment a ON a.table_id = f.id AND a.load_id IS DISTINCT FROM f.load_id
            CROSS JOIN unnest(a.input_ids) input (id)
            LEFT JOIN LATERAL (
                SELECT * FROM internal.last_good_load WHERE id = input.id AND finished_at <= f.happened_at OFFSET 0
            ) g ON true
            WHERE f.load_id IS NOT NULL
        )
        SELECT 3, 'stale', root.id, coalesce(
            root.cause, 'Built on ' || (SELECT name FROM internal.table_name WHERE id = f.id) || root.ending
        ), NULL
        FROM feeding f, LATERAL (
            SELECT f.id, NULL AS cause, ', which had failed.' AS ending
            FROM internal.unmended_failure WHERE table_id = f.id AND failed_at <= f.read_at
            UNION ALL
            SELECT f.id, NULL, ', which had failed the check ' || name || '.' FROM internal.failing_check
            WHERE table_id = f.id AND severity = 'error' AND datetime <= f.read_at
            UNION ALL
            SELECT f.id, NULL, ', which was late.' FROM lineage_assessment
            WHERE table_id = f.id AND late_since <= f.read_at AND load_id = f.load_id
            UNION ALL
            SELECT f.id, NULL, ', which was late.' FROM internal.late_from
            WHERE table_id = f.id AND (product_id IS NULL) IS TRUE AND at <= f.read_at
            UNION ALL
            SELECT (numbers #>> '{roots,0,table_id}')::bigint, detail, NULL FROM alerts_finding
            WHERE load_id = f.load_id AND kind = 'stale_input' AND dismissed_at IS NULL
            LIMIT 1
        ) root
        WHERE f.id <> t.id AND seen.table_id IS NOT NULL AND seen.load_id IS DISTINCT FROM t.load_id
    )
    UNION ALL (
        SELECT 4, 'suspect', t.id, NULL, ' failed the check ' || name || '.' FROM internal.failing_check
        WHERE table_id = t.id AND (SELECT true FROM lineage_check WHERE table_id = t.id LIMIT 1)
        ORDER BY severity, datetime DESC, id
    )
    UNION ALL (
        SELECT 4, 'suspect', t.id, NULL, ' has a load that looks wrong: ' || replace(kind, '_', ' ') || '.'
        FROM alerts_finding f WHERE load_id = t.load_id AND dismissed_at IS NULL
          -- As `standing` in Python: `may_be_empty` also ends the findings from before it was turned on.
          AND NOT (t.may_be_empty AND (kind = 'no_rows' OR kind = 'watermark_stalled' AND EXISTS (
              SELECT FROM loadmanagement_loadlog WHERE id = f.load_id AND copied_rows = 0
          )))
        ORDER BY id
    )
    UNION ALL
    SELECT 5, 'unknown', t.id, NULL, ' has never been loaded.' WHERE t.load_id IS NULL
    LIMIT 1
) h ON true;

-- The tables of which some branch above may be true. All others are `ok`, and this finds that out in a
-- fraction of the time. A new branch above needs a condition here.
CREATE OR REPLACE VIEW internal.maybe_unwell AS
SELECT t.id, t.environment_id
FROM internal.last_good_load t
LEFT JOIN lineage_assessment a ON a.table_id = t.id
LEFT JOIN lineage_outlook o ON o.table_id = t.id AND o.product_id IS NULL
WHERE a.table_id IS NOT NULL AND (a.late_since IS NOT NULL OR a.load_id IS DISTINCT FROM t.load_id)
   OR internal.late_at(t.happened_at, t.finished_at, o.loaded_at, o.late_at, o.max_age_seconds, o.due_times)
       <= (SELECT at FROM internal.clock)
   OR t.id IN (SELECT table_id FROM internal.failing_check)
   OR (SELECT true FROM alerts_finding WHERE load_id = t.load_id LIMIT 1)
   OR t.may_have_failed;

-- The worst of a product's tables and of its own deadline.
CREATE OR REPLACE VIEW internal.product_health AS
SELECT p.id, coalesce(worst.health, 'unknown')::varchar AS health, worst.root_id,
       CASE WHEN worst.health IS NULL THEN p.name || ' has no tables.' ELSE worst.cause END AS cause, (
    SELECT CASE WHEN every(g.finished_at IS NOT NULL) THEN min(g.finished_at) END
    FROM lineage_product_tables member
    LEFT JOIN LATERAL (SELECT * FROM internal.last_good_load WHERE id = member.usedtable_id OFFSET 0) g ON true
    WHERE member.product_id = p.id
) AS data_as_of
FROM lineage_product p
LEFT JOIN LATERAL (
    SELECT h.rank, h.health, h.root_id, h.cause
    FROM lineage_product_tables member,
    LATERAL (SELECT * FROM internal.table_health WHERE id = member.usedtable_id OFFSET 0) h
    WHERE member.product_id = p.id
    UNION ALL
    SELECT 2, 'late', NULL,
           p.name || ' is late: it waits for ' || min((SELECT name FROM internal.table_name WHERE id = table_id)) || '.'
    FROM internal.late_from WHERE product_id = p.id AND at <= (SELECT at FROM internal.clock)
    HAVING count(*) > 0
    ORDER BY rank, root_id LIMIT 1
) worst ON true;

CREATE OR REPLACE VIEW Monitoring.vwChecks AS
SELECT e.name AS Environment, r.id AS RowId, t.id AS TableID, t.source AS Source, t.schema AS SourceSchema,
       t.table AS SourceTable, c.name AS "check", c.name AS CheckName, r.passed AS Passed, r.severity AS Severity,
       r.failing_rows AS FailingRows, r.log AS Log, r.datetime AS DateTime, r.dismissed_at AS DismissedAt
FROM lineage_checkresult r
JOIN lineage_check c ON c.id = r.of_check_id
JOIN loadmanagement_usedtable t ON t.id = c.table_id
JOIN config_log_environment e ON e.id = r.environment_id;

CREATE OR REPLACE VIEW Monitoring.vwUsedTables AS
SELECT e.name AS Environment, t.id AS TableID, t.source AS Source, t.schema AS SourceSchema, t.table AS SourceTable,
       nullif(t.target, '') AS Target, nullif(t.load_type, '') AS LoadType, t.active AS Active,
       l.id AS LatestLoadID, coalesce(l.etl_date, l.happened_at) AS LatestLoad,
       CASE
           -- Health has looked for a failure already, which is most of the work.
           WHEN l.status = 'SUCCEEDED' AND h.health <> 'failed' AND (
               SELECT true FROM loadmanagement_loadlog WHERE table_id = t.id AND status IN ('PLANNED', 'RUNNING') LIMIT 1
           ) IS NULL THEN l.status
           ELSE (SELECT status FROM internal.table_status WHERE id = t.id)
       END AS LatestStatus,
       internal.seconds(l.started_at, l.finished_at) AS LatestRuntime, t.latest_record AS LatestRecord,
       CASE WHEN h.health = 'failed' THEN (
           SELECT error FROM loadmanagement_loadlog
           WHERE id = (SELECT failure_id FROM internal.table_status WHERE id = t.id AND status = 'FAILED')
       ) END AS LatestError,
       h.last_good_at AS LastGoodAt, h.health AS Health, h.cause AS HealthCause,
       f.expected_at AS ExpectedAt, coalesce(f.at_risk, false) AS AtRisk
FROM loadmanagement_usedtable t
JOIN config_log_environment e ON e.id = t.environment_id
JOIN internal.table_health h ON h.id = t.id
LEFT JOIN alerts_forecast f ON f.table_id = t.id
LEFT JOIN loadmanagement_loadlog l ON l.id = t.latest_load_id;

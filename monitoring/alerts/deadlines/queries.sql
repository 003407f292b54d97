-- name: good_loads
-- For each table and period, as JSON for `GoodLoad`: its good loads, the last before it and the first after it.
-- A streaming job's events are the steps in which its run said that it was running.
SELECT coalesce((
    SELECT json_agg(json_build_array(started_at, finished_at, id) ORDER BY started_at, id) FROM (
        SELECT happened_at, finished_at, id FROM loadmanagement_loadlog
        WHERE table_id = w.table_id AND good AND happened_at BETWEEN w.since AND w.until
        UNION ALL (
            SELECT happened_at, finished_at, id FROM loadmanagement_loadlog
            WHERE table_id = w.table_id AND good AND happened_at < w.since ORDER BY happened_at DESC LIMIT 1
        ) UNION ALL (
            SELECT happened_at, finished_at, id FROM loadmanagement_loadlog
            WHERE table_id = w.table_id AND good AND happened_at > w.until ORDER BY happened_at LIMIT 1
        ) UNION ALL
        SELECT event.at, event.at, stream.id FROM loadmanagement_loadlog stream, LATERAL (
            WITH events AS (
                SELECT stream.streamed_at AS at
                UNION
                SELECT datetime FROM monitoring_ls_trans
                WHERE stream.streamed_at >= w.since AND run_id = (SELECT id FROM monitoring_ls_pipeline WHERE key = stream.run_key)
                  AND step = 'Progress' AND status = 'Running'
                  AND datetime BETWEEN stream.happened_at AND stream.streamed_at
            )
            SELECT at FROM events WHERE at BETWEEN w.since AND w.until
            UNION ALL SELECT max(at) FROM events WHERE at < w.since
            UNION ALL SELECT min(at) FROM events WHERE at > w.until
        ) event
        WHERE stream.table_id = w.table_id AND stream.streamed_at IS NOT NULL AND event.at IS NOT NULL
    ) loads (started_at, finished_at, id)
), '[]')::text, (SELECT min(happened_at) FROM loadmanagement_loadlog WHERE table_id = w.table_id)
FROM json_array_elements(%(wanted)s::json) WITH ORDINALITY asked (item, position),
LATERAL (
    SELECT (item->>0)::bigint AS table_id, (item->>1)::timestamptz AS since, (item->>2)::timestamptz AS until OFFSET 0
) w
ORDER BY position;

-- name: history_starts
-- For each table, the start of the first load since which its history is whole: none was purged or reset.
SELECT t.id, (
    SELECT min(happened_at) FROM loadmanagement_loadlog
    WHERE table_id = t.id AND happened_at > coalesce(greatest(
        (SELECT max(happened_at) FROM loadmanagement_purgedload WHERE table_id = t.id),
        (
            SELECT max(started_at) FROM loadmanagement_deletedload
            WHERE table_id = t.id AND kind = 'reset' AND status = 'SUCCEEDED'
        )
    ), '-infinity')
)
FROM unnest(%(tables)s::bigint[]) t (id);

-- name: changed_tables
-- For each table whose loads have ended, changed or been undone since a time: the earliest start that may count anew.
-- Of a streaming job only the last day counts, or each of its events would have its whole life judged again.
SELECT table_id, min(greatest(happened_at, streamed_at - interval '1 day')) FROM (
    SELECT table_id, happened_at, streamed_at FROM loadmanagement_loadlog
    WHERE changed_at > %(since)s AND NOT status IN ('PLANNED', 'RUNNING')
    UNION ALL
    SELECT table_id, happened_at, streamed_at FROM loadmanagement_loadlog
    WHERE status IN ('PLANNED', 'RUNNING') AND streamed_at IS NOT NULL AND heard_at > %(since)s
    UNION ALL
    SELECT t.id, undone.at, NULL FROM loadmanagement_usedtable t, LATERAL (
        SELECT min(happened_at) AS at FROM loadmanagement_loadlog WHERE table_id = t.id AND overruled = 'undone'
    ) undone
    WHERE t.voided_until > %(since)s AND undone.at IS NOT NULL
) changed
GROUP BY table_id;

-- name: affected_deliveries
-- For each period and time, its first delivery that a load of that time may meet or make up for, if it has one.
SELECT w.period_id, least(
    (
        SELECT min(cycle_end) FROM alerts_delivery
        WHERE period_id = w.period_id AND outcome IN ('late', 'missed')
          AND (delivered_at IS NULL OR delivered_at >= w.at)
    ),
    (SELECT min(cycle_end) FROM alerts_delivery WHERE period_id = w.period_id AND cycle_end >= w.at),
    (
        SELECT cycle_end FROM (
            SELECT cycle_end, due_at FROM alerts_delivery
            WHERE period_id = w.period_id AND cycle_end < w.at ORDER BY cycle_end DESC LIMIT 1
        ) moved WHERE due_at >= w.at
    )
)
FROM json_each_text(%(periods)s::json) asked (id, at),
LATERAL (SELECT asked.id::bigint AS period_id, asked.at::timestamptz AS at OFFSET 0) w;

-- name: write_deliveries
-- Replaces the deliveries of some stretches of time. One whose load has been purged or reset since stays as it is,
-- and a deadline that was excused stays so. Gives the periods and months in which anything changed.
WITH judged AS (
    SELECT * FROM json_populate_recordset(NULL::alerts_delivery, %(rows)s::json)
), withdrawn AS (
    DELETE FROM alerts_delivery WHERE id IN (
        SELECT stored.id FROM json_array_elements(%(stretches)s::json) stretch, LATERAL (
            SELECT id, period_id, cycle_end FROM alerts_delivery
            WHERE period_id = (stretch->>0)::bigint
              AND cycle_end > (stretch->>1)::timestamptz AND cycle_end <= (stretch->>2)::timestamptz
            OFFSET 0
        ) stored
        WHERE (stored.period_id, stored.cycle_end) NOT IN (SELECT period_id, cycle_end FROM judged)
    )
    RETURNING period_id, day
), written AS (
    INSERT INTO alerts_delivery AS stored (
        period_id, environment_id, table_id, product_id, cycle_end, day, retroactive,
        due_at, begins_at, outcome, delivered_at, load_id, excuse, margin_seconds
    )
    SELECT period_id, environment_id, table_id, product_id, cycle_end, day, retroactive,
           due_at, begins_at, outcome, delivered_at, load_id, excuse, margin_seconds
    FROM judged
    ON CONFLICT (period_id, cycle_end) DO UPDATE
    SET (day, due_at, begins_at, outcome, delivered_at, load_id, excuse, margin_seconds) = (
        excluded.day, excluded.due_at, excluded.begins_at, excluded.outcome, excluded.delivered_at,
        excluded.load_id, excluded.excuse, excluded.margin_seconds
    )
    WHERE (stored.due_at, stored.outcome, stored.delivered_at, stored.load_id, stored.excuse) IS DISTINCT FROM
          (excluded.due_at, excluded.outcome, excluded.delivered_at, excluded.load_id, excluded.excuse)
      AND NOT (stored.outcome = 'excused' AND excluded.outcome <> 'excused' AND stored.due_at = excluded.due_at)
      AND (stored.load_id IS NULL OR EXISTS (
          SELECT FROM loadmanagement_loadlog l WHERE l.id = stored.load_id AND NOT EXISTS (
              SELECT FROM loadmanagement_deletedload reset
              WHERE reset.table_id = l.table_id AND kind = 'reset' AND reset.status = 'SUCCEEDED'
                AND reset.id > l.id AND reset.started_at > stored.due_at
          )
      ))
    RETURNING id, period_id, day
)
SELECT DISTINCT period_id, date_trunc('month', day::timestamp)::date FROM (
    TABLE withdrawn
    UNION ALL SELECT period_id, day FROM written
    -- These are the rows as they were. A deadline may have moved into another month.
    UNION ALL SELECT period_id, day FROM alerts_delivery WHERE id = ANY (ARRAY(SELECT id FROM written))
) changed;

-- name: write_periods
-- Stores how far each period has been recorded.
UPDATE alerts_deadlineperiod p
SET (ends_at, recorded_since, recorded_until, next_at, stale_since, stale_until) =
    (given.ends_at, given.recorded_since, given.recorded_until, given.next_at, given.stale_since, given.stale_until)
FROM json_populate_recordset(NULL::alerts_deadlineperiod, %(periods)s::json) given
WHERE p.id = given.id;

-- name: settled_tables
-- The tables that have plainly been on time since a moment. That is so if the record says it, and since the
-- last sweep no deadline has fallen due or changed, and no load has stopped being good.
SELECT coalesce(json_agg(p.table_id), '[]')::text FROM alerts_deadlineperiod p
JOIN loadmanagement_usedtable t ON t.id = p.table_id
LEFT JOIN (
    SELECT period_id, bool_or(outcome IN ('late', 'missed')) AS has_missed,
           every(outcome = 'on_time' AND due_at > %(since)s) AS is_on_time
    FROM alerts_delivery WHERE environment_id = %(environment)s AND due_at >= %(since)s GROUP BY 1
) recorded ON recorded.period_id = p.id
WHERE p.environment_id = %(environment)s AND p.ends_at IS NULL AND has_missed IS NOT TRUE
  AND CASE WHEN p.max_age_seconds IS NULL THEN is_on_time AND p.next_at > %(now)s AND p.stale_until IS NULL
      -- A maximum age has no row for today while it is met, so its last good load tells.
      ELSE (
          SELECT finished_at <= %(now)s AND finished_at + p.max_age_seconds * interval '1 second' > %(now)s
          FROM loadmanagement_loadlog WHERE table_id = t.id AND good ORDER BY happened_at DESC, id DESC LIMIT 1
      ) END
  AND t.active AND (t.voided_until > %(swept_at)s) IS NOT TRUE
  AND t.id NOT IN (
      SELECT table_id FROM loadmanagement_loadlog
      WHERE changed_at > %(swept_at)s AND NOT status IN ('PLANNED', 'RUNNING') AND NOT good
  )
  AND t.id NOT IN (SELECT id FROM loadmanagement_historicalusedtable WHERE history_date > %(swept_at)s)
  AND NOT EXISTS (SELECT FROM alerts_historicalsourceexpectation WHERE history_date > %(swept_at)s);

-- name: write_tallies
-- Sums up the deliveries of some periods and months anew. The bounds on `due_at` hold in every zone, and let an
-- index find them.
WITH summed AS (
    SELECT w.period_id, w.month, found.* FROM json_array_elements(%(months)s::json) asked, LATERAL (
        SELECT p.id AS period_id, p.table_id, p.product_id, month, (month + interval '1 month')::date AS next_month,
               (month - 1)::timestamptz AS since, (month + 32)::timestamptz AS until
        FROM alerts_deadlineperiod p, CAST(asked->>1 AS date) month WHERE p.id = (asked->>0)::bigint OFFSET 0
    ) w, LATERAL (
        SELECT string_agg(chr(
                   4 * (day - w.month + 1)
                   + CASE outcome WHEN 'on_time' THEN 1 WHEN 'late' THEN 2 WHEN 'missed' THEN 3 ELSE 0 END
               ), '') AS codes,
               concat('[', string_agg(margin_seconds::text, ','), ']') AS margins
        FROM (
            SELECT period_id, day, outcome, margin_seconds FROM alerts_delivery
            WHERE table_id = w.table_id AND due_at BETWEEN w.since AND w.until
            UNION ALL
            SELECT period_id, day, outcome, margin_seconds FROM alerts_delivery
            WHERE product_id = w.product_id AND due_at BETWEEN w.since AND w.until
            OFFSET 0
        ) near
        WHERE period_id = w.period_id AND day >= w.month AND day < w.next_month
    ) found
), emptied AS (
    DELETE FROM alerts_monthtally WHERE id = ANY (ARRAY(
        SELECT (SELECT id FROM alerts_monthtally WHERE period_id = s.period_id AND month = s.month)
        FROM summed s WHERE codes IS NULL
    ))
)
INSERT INTO alerts_monthtally (period_id, month, codes, margins)
SELECT period_id, month, codes, margins FROM summed WHERE codes IS NOT NULL
ON CONFLICT (period_id, month) DO UPDATE SET (codes, margins) = (excluded.codes, excluded.margins);

-- name: tallies
-- An environment's tallies of a month, as JSON for `Tally`.
SELECT concat('[', string_agg(
    concat('[', coalesce(table_id, -product_id), ',', to_json(codes), ',', margins, ']'), ','
), ']')
FROM alerts_monthtally JOIN alerts_deadlineperiod p ON p.id = period_id
WHERE environment_id = %(environment)s AND month = %(month)s::date {narrowed};

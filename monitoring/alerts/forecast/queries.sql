-- name: runs
-- For each table, as JSON for `Run`: its latest good loads since a time, and its last few however old they are.
SELECT t.id, coalesce((
    SELECT json_agg(json_build_array(
        date_part('epoch', happened_at), date_part('epoch', greatest(finished_at, happened_at))
    ) ORDER BY happened_at)
    FROM (
        SELECT happened_at, finished_at FROM loadmanagement_loadlog
        WHERE table_id = t.id AND good AND streamed_at IS NULL AND happened_at <= %(now)s
          AND happened_at >= least(%(since)s, (
              SELECT min(happened_at) FROM (
                  SELECT happened_at FROM loadmanagement_loadlog
                  WHERE table_id = t.id AND good ORDER BY happened_at DESC LIMIT %(least)s
              ) last_few
          ))
        ORDER BY happened_at DESC LIMIT %(most)s
    ) loads
), '[]')::text
FROM unnest((SELECT %(tables)s::bigint[])) t (id);

-- name: habits
-- Every stored habit, as JSON.
SELECT coalesce(json_agg(json_build_array(table_id, basis, learned_at, habit)), '[]')::text FROM alerts_learnedhabit;

-- name: write_habits
INSERT INTO alerts_learnedhabit (table_id, habit, basis, learned_at)
SELECT table_id, habit, basis, learned_at FROM json_populate_recordset(NULL::alerts_learnedhabit, %(rows)s::json)
ON CONFLICT (table_id) DO UPDATE SET (habit, basis, learned_at) = (excluded.habit, excluded.basis, excluded.learned_at);

-- name: write_forecasts
-- Makes the stored forecasts equal to the given ones, and leaves those alone that have not changed.
WITH given AS (
    SELECT environment_id, table_id, product_id, to_timestamp(expected_at) AS expected_at, due_at, at_risk, state,
           to_timestamp(starts_at) AS starts_at, to_timestamp(usual_start) AS usual_start,
           usual_seconds, load_id, after_id, first_id
    FROM json_to_recordset(%(rows)s::json) AS (
        environment_id bigint, table_id bigint, product_id bigint, expected_at float, due_at timestamptz,
        at_risk boolean, state varchar, starts_at float, usual_start float,
        usual_seconds float, load_id bigint, after_id bigint, first_id bigint
    )
), paired AS (
    SELECT stored.id, given.* FROM given
    FULL JOIN alerts_forecast stored
        ON coalesce(stored.table_id, -stored.product_id) = coalesce(given.table_id, -given.product_id)
    WHERE (stored.expected_at, stored.due_at, stored.at_risk, stored.state, stored.starts_at, stored.usual_start,
           stored.usual_seconds, stored.load_id, stored.after_id, stored.first_id) IS DISTINCT FROM
          (given.expected_at, given.due_at, given.at_risk, given.state, given.starts_at, given.usual_start,
           given.usual_seconds, given.load_id, given.after_id, given.first_id)
), removed AS (
    DELETE FROM alerts_forecast WHERE id = ANY (ARRAY(SELECT id FROM paired WHERE state IS NULL))
)
INSERT INTO alerts_forecast (
    id, environment_id, table_id, product_id, expected_at, due_at, at_risk, state, starts_at, usual_start,
    usual_seconds, load_id, after_id, first_id
)
SELECT coalesce(id, nextval('alerts_forecast_id_seq')), environment_id, table_id, product_id, expected_at, due_at,
       at_risk, state, starts_at, usual_start, usual_seconds, load_id, after_id, first_id
FROM paired WHERE state IS NOT NULL
ON CONFLICT (id) DO UPDATE
SET (expected_at, due_at, at_risk, state, starts_at, usual_start, usual_seconds, load_id, after_id, first_id) = (
    excluded.expected_at, excluded.due_at, excluded.at_risk, excluded.state, excluded.starts_at,
    excluded.usual_start, excluded.usual_seconds, excluded.load_id, excluded.after_id, excluded.first_id
)
RETURNING id;

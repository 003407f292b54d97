-- name: weeks
-- For each table, as JSON: the median runtime and the median rows of each week before a time, the oldest first.
-- Of a table that loads all day only each week's last loads are read, which are of the same hours in every week.
SELECT t.id, json_build_array(json_agg(seconds ORDER BY back DESC), json_agg(rows ORDER BY back DESC))::text
FROM unnest((SELECT %(tables)s::bigint[])) t (id), generate_series(0, (SELECT %(weeks)s::int) - 1) back, LATERAL (
    SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY seconds) AS seconds,
           percentile_disc(0.5) WITHIN GROUP (ORDER BY rows) AS rows
    FROM (
        SELECT date_part('epoch', finished_at - started_at) AS seconds,
               coalesce(copied_rows, read_rows, new_rows::float + coalesce(delta_rows, 0), counted_rows) AS rows
        FROM loadmanagement_loadlog
        WHERE table_id = t.id AND good AND streamed_at IS NULL
          AND happened_at <= %(until)s::timestamptz - back * interval '168 hours'
          AND happened_at > %(until)s::timestamptz - (back + 1) * interval '168 hours'
        ORDER BY happened_at DESC LIMIT 28
    ) loads
) week
GROUP BY t.id;

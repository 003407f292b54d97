-- name: corrected_loads
-- Each load that has several outcomes: its row, its outcomes from the oldest, and the columns that were edited
-- while AllowSettingsUpdates was on.
SELECT to_json(l)::text,
       (SELECT json_agg(o ORDER BY o.id) FROM config_log_loadoutcome o WHERE o.load_id = l.id),
       ARRAY(SELECT unnest(changed_columns) FROM config_log_amendment WHERE log = 'LoadLog' AND row_id = l.id)
FROM loadmanagement_loadlog l
WHERE l.id IN (SELECT load_id FROM config_log_loadoutcome GROUP BY load_id HAVING count(*) > 1);

-- name: damaged_loads
-- Loads that differ from their newest outcome, and outcomes whose load went with no record of that.
WITH suspect AS MATERIALIZED (
    SELECT coalesce(l.id, o.load_id) AS load_id, o.happened_at,
           CASE WHEN o.id IS NULL THEN 'slipped in' WHEN l.id IS NULL THEN 'removed' ELSE 'changed' END AS what
    FROM loadmanagement_loadlog l
    FULL JOIN (
        SELECT DISTINCT ON (load_id) * FROM config_log_loadoutcome ORDER BY load_id DESC, id DESC
    ) o ON o.load_id = l.id
    -- An open load is free to change. It has an outcome if it was skipped, and then ran anyway.
    WHERE (l.id IS NULL OR l.finished_at IS NOT NULL OR o.finished_at IS NOT NULL)
      AND ({load}) IS DISTINCT FROM ({outcome})
)
SELECT load_id, what, count(*) OVER () FROM suspect
WHERE what <> 'removed' OR NOT (
    EXISTS (
        SELECT FROM config_log_amendment WHERE log = 'LoadLog' AND row_id = load_id AND changed_columns IS NULL
    ) OR EXISTS (
        SELECT FROM config_log_purge
        WHERE log = 'LoadLog' AND load_id BETWEEN first_id AND last_id AND load_id = ANY (row_ids)
          AND happened_at < {cutoff}
    )
)
ORDER BY load_id LIMIT %s;

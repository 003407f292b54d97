-- name: stored_keys
-- Find which of these lines are stored already.
SELECT event_key
FROM unnest((SELECT %(keys)s::uuid[])) AS wanted (event_key),
LATERAL (SELECT FROM config_log_processlog WHERE event_key = wanted.event_key LIMIT 1) stored;

-- name: next_ids
-- Draw the ids of so many new lines.
SELECT nextval('config_log_processlog_id_seq') FROM generate_series(1, %(count)s::integer);

-- name: store_line
-- Store one line, unless it is stored already.
INSERT INTO config_log_processlog ({columns})
SELECT {columns} FROM json_populate_record(NULL::config_log_processlog, %(line)s::json)
ON CONFLICT DO NOTHING
RETURNING id;

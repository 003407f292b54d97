-- name: find_tables
-- Find the tables that have one of these names, aliases or targets.
SELECT id, key, target_key, alias_keys, merges_into, source, schema, "table", target
FROM loadmanagement_usedtable
WHERE key = ANY ((SELECT %(keys)s::uuid[])::uuid[])
   OR target_key = ANY ((SELECT %(targets)s::uuid[])::uuid[])
   OR (alias_keys <> '{}' AND alias_keys && (SELECT %(aliases)s::uuid[]))
ORDER BY id;

-- name: find_former_names
-- Find which of these names a table had before it was renamed.
SELECT DISTINCT key FROM loadmanagement_formername WHERE key = ANY ((SELECT %(keys)s::uuid[])::uuid[]);

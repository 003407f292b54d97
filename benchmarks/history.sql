-- One stretch of nights, from `first` to before `until`. A workflow's own run comes just before those of its loads.
SET LOCAL work_mem = '256MB';

-- yres.lib.input.names.name_key, for names in lower case.
CREATE OR REPLACE FUNCTION pg_temp.key(name text) RETURNS uuid IMMUTABLE LANGUAGE sql
RETURN encode(substr(sha256('%(environment)s'::bytea || '\x00'::bytea || name::bytea), 1, 16), 'hex')::uuid;

CREATE OR REPLACE FUNCTION pg_temp.fails(load_id bigint) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN hashint8(load_id) %% 100 = 0;

CREATE TEMP TABLE flows ON COMMIT DROP AS
SELECT *, 'workflow-' || id AS name, pg_temp.key('workflow-' || id) AS key, (id - 1) * (%(size)s + 1) + 1 AS run_id,
       at + interval '40 minutes' AS ended_at,
       (SELECT bool_or(pg_temp.fails((id - 1) * %(size)s + n)) FROM generate_series(1, %(size)s) n) AS failed
FROM (
    SELECT night * %(sources)s + source + 1 AS id, night, 'source_' || to_char(source, 'FM00') AS source,
           %(began_at)s + night * interval '24 hours' + source * interval '2 minutes' AS at
    FROM generate_series(%(first)s, %(until)s - 1) night, generate_series(0, %(sources)s - 1) source
) numbered
ORDER BY id;

CREATE TEMP TABLE loads ON COMMIT DROP AS
SELECT *, id + workflow_id AS run_id, 'run-' || id AS run, pg_temp.key('run-' || id) AS key, pg_temp.fails(id) AS failed,
       at + (30 + table_id %% 200 + abs(hashint8(id)) %% 20) * interval '1 second' AS ended_at,
       CASE WHEN pg_temp.fails(id) THEN (ARRAY[
           'Execution timeout expired after ' || rows || ' ms in spHIS_InsertAndUpdate.',
           'Login failed for user ''etl_' || workflow_id || '''.',
           'Invalid column name ''amount_' || table_id || '''.'
       ])[1 + id %% 3] END AS error
FROM (
    SELECT (f.id - 1) * %(size)s + t.position AS id, f.id AS workflow_id, f.name AS workflow, f.key AS workflow_key,
           f.night, t.id AS table_id, t.name, f.at AS planned_at, f.at + (1 + t.id %% 200) * interval '10 seconds' AS at
    FROM flows f JOIN (
        SELECT id, source, concat_ws('.', source, schema, "table") AS name,
               row_number() OVER (PARTITION BY source ORDER BY id) AS position
        FROM loadmanagement_usedtable
    ) t USING (source)
    ORDER BY 1
) numbered, LATERAL (SELECT 1000 + table_id * 7 + abs(hashint8(id)) %% 50 AS rows) size;

INSERT INTO loadmanagement_workflow (
    id, environment_id, key, external_id, name, trigger_name, started_at, finished_at, heard_at, has_failed_part,
    evidence
)
SELECT id, %(environment)s, key, name, 'Nightly ' || source, 'Nightly', at, ended_at, ended_at, failed,
       jsonb_build_object(
           'started_at', at, 'succeeded_at', ended_at, 'details_from_start', '["pipeline_name", "started_by"]'::jsonb,
           'details', jsonb_build_object('pipeline_name', 'Nightly ' || source, 'started_by', 'Nightly')
       )
FROM flows;

INSERT INTO monitoring_ls_pipeline (
    id, key, pipeline_id, pipeline_name, process, parent_pipeline_id, parent_key, workflow_id, datetime, heard_at,
    has_loads, status, environment_id, started_by, announced, evidence, shared_evidence
)
SELECT *, %(environment)s, 'Nightly', true, '{}', '{}' FROM (
    SELECT run_id, key, name, 'Nightly ' || source, 'workflow', NULL, NULL, id, at, ended_at, false,
           CASE WHEN failed THEN 'FAILED' ELSE 'SUCCEEDED' END
    FROM flows
    UNION ALL
    SELECT run_id, key, run, 'Load table', 'load', workflow, workflow_key, workflow_id, at, ended_at, true,
           CASE WHEN failed THEN 'FAILED' ELSE 'SUCCEEDED' END
    FROM loads
    ORDER BY 1
) runs;

INSERT INTO loadmanagement_loadlog (
    id, environment_id, table_id, workflow_id, run_key, pipeline_id, pipeline_name, parent_pipeline_id, started_by,
    process, load_type, etl_date, trigger_name, status, failure_kind, error, planned_at, started_at, finished_at,
    happened_at, heard_at, changed_at, holds_lock, locked_at, unlocked_at, overlap, copied_rows, new_rows,
    delta_rows, latest_record, watermark_at, last_sent_at, last_report_at, failed_at, voided, handed_ids, evidence
)
SELECT id, %(environment)s, table_id, workflow_id, key, run, 'Load table', workflow,
       'Nightly', 'load', 'DELTA', at, 'Nightly', CASE WHEN failed THEN 'FAILED' ELSE 'SUCCEEDED' END,
       CASE WHEN failed THEN 'error' END, error, planned_at, at, ended_at,
       at, ended_at, ended_at, false, planned_at, ended_at, false, rows, rows / 10, rows / 5, night + 1,
       CASE WHEN NOT failed THEN at END, ended_at, ended_at, CASE WHEN failed THEN ended_at END, false,
       (
           SELECT ARRAY[id - back * %(tables)s] FROM generate_series(1, least(night, 5)) back
           WHERE NOT pg_temp.fails(id - back * %(tables)s) LIMIT 1
       ),
       jsonb_build_object(
           'started_at', at, 'run_ended', true,
           'added', jsonb_build_object('copied_rows', rows, 'new_rows', rows / 10, 'delta_rows', rows / 5),
           'latest_records', jsonb_build_object('number', jsonb_build_array(ended_at, (night + 1)::text)),
           'details', jsonb_build_object(
               'load_type', 'DELTA', 'pipeline_name', 'Load table', 'started_by', 'Nightly',
               'parent_pipeline_id', workflow
           ),
           'details_from_start', '["load_type", "parent_pipeline_id", "pipeline_name", "started_by"]'::jsonb,
           CASE WHEN failed THEN 'failures' ELSE 'succeeded_at' END,
           CASE WHEN failed
               THEN jsonb_build_array(jsonb_build_object('at', ended_at, 'text', error)) ELSE to_jsonb(ended_at)
           END
       )
FROM loads;

INSERT INTO monitoring_ls_trans (environment_id, run_id, datetime, step, status, process, log)
SELECT %(environment)s, run_id, dated, step, status, 'workflow', 'No details provided'
FROM flows, LATERAL (VALUES (at, 'Start workflow', 'Running'), (ended_at, 'End Workflow', 'Succeeded')) s (dated, step, status);

INSERT INTO monitoring_ls_trans (environment_id, run_id, load_id, datetime, event_key, rows, step, status, process, log)
SELECT %(environment)s, run_id, id, at + (ended_at - at) * (position - 1) / 9, hashint8extended(id, position),
       CASE position WHEN 5 THEN rows WHEN 7 THEN rows / 10 WHEN 8 THEN rows / 5 END,
       step, CASE WHEN position < 10 THEN 'Running' WHEN failed THEN 'Failed' ELSE 'Succeeded' END, 'load',
       CASE WHEN position = 10 AND failed THEN error ELSE 'No details provided' END
FROM (
    SELECT id, run_id, at, ended_at, rows, failed, error, generate_series(1, 10) AS position, unnest(ARRAY[
        'Start load', 'Start truncate table', 'lookup mapping', 'Start load data', 'Copied rows', 'Start upsert HIS',
        'New rows', 'Delta rows', 'Start update ETL_EndDate', 'End load'
    ]) AS step
    FROM loads
) steps;

-- Two lines for one load in eight, and for each failure.
INSERT INTO config_log_processlog (environment_id, timestamp, process_id, run_key, return_code, sp_name, sp_step, message1)
SELECT %(environment)s, CASE line WHEN 1 THEN at ELSE ended_at END, run, key,
       CASE WHEN line = 2 AND failed THEN 8 ELSE 0 END, 'spLoad' || id %% 12, 'Step ' || line, 'Merging ' || name
FROM loads, generate_series(1, 2) line
WHERE failed OR id %% 8 = 0
ORDER BY id, line;

-- The first source runs in ADF.
INSERT INTO monitoring_adfloadmonitor (
    environment_id, run_key, pipeline_id, pipeline_name, status, message, parent_pipeline_id, started_at, finished_at,
    updated_at
)
SELECT %(environment)s, key, run, 'Load table', CASE WHEN failed THEN 'Failed' ELSE 'Succeeded' END, error, workflow,
       at, ended_at, ended_at
FROM loads WHERE workflow_id %% %(sources)s = 1;

-- A hundred audit events a night, most of them by ADF.
INSERT INTO config_log_eventlog (
    environment_id, timestamp, source, event_type, object_type, schema_name, object_name, script, changed_by,
    grantees, permissions
)
SELECT %(environment)s, at, 'warehouse', kind, 'TABLE', 'dwh', name, kind || ' ' || name,
       CASE WHEN id %% 300 = 0 THEN 'developer_' || id %% 7 ELSE 'ADF' END,
       CASE kind WHEN 'GRANT' THEN ARRAY['analysts'] END, CASE kind WHEN 'GRANT' THEN ARRAY['SELECT'] END
FROM loads, LATERAL (SELECT CASE id %% 1200 WHEN 0 THEN 'GRANT' WHEN 300 THEN 'ALTER_USER' ELSE 'ALTER_TABLE' END) k (kind)
WHERE id %% 60 = 0;

-- One table in ten has a check, which passes.
INSERT INTO lineage_check (id, key, environment_id, table_id, dataset, name)
SELECT table_id, pg_temp.key('check-' || table_id), %(environment)s, table_id, '', 'unique id'
FROM loads WHERE night = 0 AND table_id %% 10 = 0;

INSERT INTO lineage_checkresult (of_check_id, environment_id, passed, severity, datetime, heard_at)
SELECT table_id, %(environment)s, true, 'error', ended_at, ended_at FROM loads WHERE table_id %% 10 = 0 AND NOT failed;

-- What sweeps have left of earlier nights: an incident for each cause, and a finding for one load in a thousand.
-- A real sweep sees to the last nights.
CREATE TEMP TABLE failures ON COMMIT DROP AS
SELECT *, night * 3 + id %% 3 + 1 AS incident_id FROM loads WHERE failed AND night < %(nights)s - 2;

INSERT INTO alerts_incident (
    id, environment_id, kind, cause, wording, first_name, summary, table_count, since, opened_at, resolved_at
)
SELECT incident_id, %(environment)s, 'failed', min(error), '', min(name), min(error), count(*), min(ended_at),
       min(ended_at), max(ended_at) + interval '24 hours'
FROM failures GROUP BY 1 ORDER BY 1;

INSERT INTO alerts_symptom (
    incident_id, table_id, load_id, kind, is_effect, name, detail, since, news_at, cleared_at, recovered, is_acknowledged
)
SELECT incident_id, table_id, id, 'failed', false, name, error, ended_at, ended_at, ended_at + interval '24 hours',
       true, false
FROM failures;

INSERT INTO alerts_finding (load_id, kind, detail, numbers)
SELECT id, 'unusual_volume', format('It copied %%s rows, where %%s is usual.', rows, rows * 10),
       jsonb_build_object('rows', rows, 'usual', rows * 10)
FROM loads WHERE hashint8(id) %% 1000 = 1 AND night < %(nights)s - 2;

UPDATE loadmanagement_usedtable t SET latest_load_id = latest, watermark_load_id = coalesce(good, watermark_load_id),
    latest_record = coalesce(record, latest_record), latest_record_as_sent = coalesce(record, latest_record),
    watermark_kind = 'number', last_load_at = at, last_report_at = ended_at, last_result_at = ended_at
FROM (
    SELECT table_id, max(id) AS latest, max(id) FILTER (WHERE NOT failed) AS good,
           (max(night + 1) FILTER (WHERE NOT failed))::text AS record, max(at) AS at, max(ended_at) AS ended_at
    FROM loads GROUP BY table_id
) last
WHERE t.id = last.table_id;

SELECT setval('loadmanagement_workflow_id_seq', max(workflow_id)), setval('monitoring_ls_pipeline_id_seq', max(run_id)),
       setval('loadmanagement_loadlog_id_seq', max(id)), setval('lineage_check_id_seq', max(table_id)),
       setval('alerts_incident_id_seq', %(nights)s * 3)
FROM loads;

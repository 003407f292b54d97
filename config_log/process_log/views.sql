CREATE OR REPLACE FUNCTION internal.message_type(return_code bigint) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE return_code
    WHEN 0 THEN 'Information' WHEN 4 THEN 'Warning' WHEN 8 THEN 'Error'
    WHEN 12 THEN 'System Error' WHEN 16 THEN 'Dump' ELSE 'UNKNOWN'
END;

CREATE OR REPLACE VIEW Config.ProcessLog AS
SELECT e.name AS Environment, p.process_id AS processID, p.id AS logID, p.timestamp,
       p.call_source AS callSource, p.app_user AS appUser, p.sp_name AS spName, p.sp_step AS spStep,
       p.sp_call AS spCall, p.return_code AS returnCode, p.message1, p.message2, p.message3, p.message4,
       p.db_user AS dbUser, p.db_server AS dbServer, p.db_name AS dbName, p.db_request AS dbRequest,
       p.error_line AS errorLine, p.error_message AS errorMessage, p.error_number AS errorNumber,
       p.error_precedure AS errorPrecedure, p.error_severity AS errorSeverity, p.error_state AS errorState,
       p.run_key AS RunKey
FROM config_log_processlog p
JOIN config_log_environment e ON e.id = p.environment_id;

CREATE OR REPLACE VIEW Config.vwUserlog AS
SELECT Environment, logID, processID, timestamp, timestamp AS DateTime, spName, spStep, returnCode,
       internal.message_type(returnCode) AS MessageType,
       concat_ws(' ', message1, message2, message3, message4) AS Message,
       appUser,
       CASE WHEN strpos(appUser, '|') > 0 THEN split_part(appUser, '|', 1) END AS UserID,
       substr(appUser, strpos(appUser, '|') + 1) AS UserName,
       callSource, spCall, dbUser, dbServer, dbName, dbRequest,
       errorLine, errorMessage, errorNumber, errorPrecedure, errorSeverity, errorState, RunKey
FROM Config.ProcessLog;

-- Each process is found by its first line, so that a query pays only for the processes that it selects.
-- A line that names no process is a process by itself.
CREATE OR REPLACE VIEW Config.vwUserLogJSON AS
SELECT e.name AS Environment, first.process_id AS processID, summed.spName, summed.appUser,
       first.timestamp, first.timestamp AS DateTime, summed.FinishedAt, summed.returnCode,
       internal.message_type(summed.returnCode) AS MessageType, summed.Steps, first.run_key AS RunKey
FROM config_log_processlog first
JOIN config_log_environment e ON e.id = first.environment_id
LEFT JOIN LATERAL (
    SELECT (array_agg(sp_name ORDER BY timestamp, id) FILTER (WHERE sp_name IS NOT NULL))[1] AS spName,
           (array_agg(app_user ORDER BY timestamp, id) FILTER (WHERE app_user IS NOT NULL))[1] AS appUser,
           max(timestamp) AS FinishedAt,
           -- An unknown level below zero is no good news either.
           (array_agg(return_code ORDER BY abs(return_code) DESC, return_code DESC))[1] AS returnCode,
           jsonb_agg(
               jsonb_build_object(
                   'logID', id, 'timestamp', timestamp, 'spName', sp_name, 'spStep', sp_step,
                   'returnCode', return_code, 'MessageType', internal.message_type(return_code),
                   'Message', concat_ws(' ', message1, message2, message3, message4), 'errorMessage', error_message
               ) ORDER BY timestamp, id
           ) AS Steps
    FROM (SELECT * FROM config_log_processlog WHERE run_key = first.run_key UNION ALL SELECT first.* WHERE first.run_key IS NULL) lines
) summed ON true
WHERE (
    SELECT true FROM config_log_processlog
    WHERE run_key = first.run_key AND timestamp <= first.timestamp AND (timestamp, id) < (first.timestamp, first.id) LIMIT 1
) IS NULL;

CREATE OR REPLACE VIEW Monitoring.vwForecasts AS
SELECT e.name AS Environment, f.table_id AS TableID, f.product_id AS ProductID, coalesce(n.name, p.name) AS Name,
       f.expected_at AS ExpectedAt, f.due_at AS DueAt, f.at_risk AS AtRisk, f.state AS State,
       f.load_id AS LoadID, f.after_id AS WaitsForTableID, f.first_id AS FirstTableID
FROM alerts_forecast f
JOIN config_log_environment e ON e.id = f.environment_id
LEFT JOIN internal.table_name n ON n.id = f.table_id
LEFT JOIN lineage_product p ON p.id = f.product_id;

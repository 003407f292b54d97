"""A synthetic history: every night, 30 workflows load 200 tables each, in ten steps a load.

It is written in SQL, since the real write path would take several times as long.
One load in a hundred fails. Tables are `source_07.schema_2.table_0042`, runs `run-<load id>`
and workflows `workflow-<id>`.
"""

import subprocess
from pathlib import Path

import psycopg

from tests.support.server import Stack

SOURCES, TABLES_A_SOURCE = 30, 200
TABLES = SOURCES * TABLES_A_SOURCE
# For a million loads and ten million steps.
NIGHTS = 167
# Nights a transaction.
_STRETCH = 10

# Building the large logs' indexes and checking their keys afterwards is far quicker than row by row.
_BEGIN = """
    CREATE SCHEMA filling;
    -- The last night ended an hour or two ago.
    CREATE TABLE filling.start AS
    SELECT date_trunc('hour', now()) - interval '3 hours' - ({nights} - 1) * interval '24 hours' AS began_at;
    CREATE TABLE filling.to_restore AS
    WITH logs (log) AS (
        SELECT unnest('{{loadmanagement_loadlog, monitoring_ls_pipeline, monitoring_ls_trans}}'::regclass[])
    )
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', log, conname) AS removal,
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', log, conname, pg_get_constraintdef(oid)) AS statement
    FROM logs JOIN pg_constraint ON conrelid = log AND contype IN ('f', 'u')
    UNION ALL
    SELECT format('DROP INDEX %s', indexrelid::regclass), pg_get_indexdef(indexrelid)
    FROM logs JOIN pg_index ON indrelid = log AND indexrelid NOT IN (SELECT conindid FROM pg_constraint);
    DO $$ BEGIN EXECUTE (SELECT string_agg(removal, ';') FROM filling.to_restore); END $$
"""
# Sweeps would get there by themselves, a few hundred tables at a time.
SWEEP_ALL = """
from monitoring.alerts.forecast import learning
from monitoring.tasks import do_chores
learning.TABLES_A_SWEEP = 10**6
assert None not in do_chores().values()
"""
_PROGRESS = """
    SELECT id AS environment, began_at, (SELECT count(*) FROM loadmanagement_workflow) AS workflows
    FROM config_log_environment, filling.start WHERE name = 'Production'
"""


def table_name(number: int) -> dict[str, str]:
    source, table = f"source_{number // TABLES_A_SOURCE:02}", f"table_{number:04}"
    return {"Source": source, "SourceSchema": f"schema_{number % 4}", "SourceTable": table}


def fill(stack: Stack, nights: int) -> None:
    """Fill a running installation. After an interruption, this goes on from the last whole stretch."""
    if not stack.sql("SELECT FROM pg_namespace WHERE nspname = 'filling'"):
        _register_tables(stack)
        stack.sql(_BEGIN.format(nights=nights))
    (values,) = stack.sql(_PROGRESS)
    values |= {"nights": nights, "sources": SOURCES, "size": TABLES_A_SOURCE, "tables": TABLES}
    script = Path(__file__).with_suffix(".sql").read_text()
    with psycopg.connect(
        stack.database_url, autocommit=True, cursor_factory=psycopg.ClientCursor
    ) as connection:
        connection.execute("SET temp_buffers = '128MB'; SET maintenance_work_mem = '1GB'")
        for first in range(values.pop("workflows") // SOURCES, nights, _STRETCH):
            connection.execute(script, values | {"first": first, "until": min(first + _STRETCH, nights)})
        for (statement,) in connection.execute("SELECT statement FROM filling.to_restore").fetchall():
            connection.execute(
                f"{statement}; DELETE FROM filling.to_restore WHERE statement = %s", [statement]
            )
        connection.execute("VACUUM ANALYZE")
    # Sealing every load may take longer than `Stack.run` waits.
    subprocess.run(
        [*stack.program, "shell", "--no-imports", "--command", SWEEP_ALL], env=stack.env, check=True
    )
    stack.sql("DROP SCHEMA filling CASCADE")
    stack.sql("CHECKPOINT")


def _register_tables(stack: Stack) -> None:
    """Naming a table registers it, and retrying a workflow without failures plans none."""
    http, url = stack.http(stack.key("Production")), f"{stack.url}/api/v1/workload"
    http.post(url, json={"Workflow": "register", "Tables": []}).raise_for_status()
    for first in range(0, TABLES, 3000):
        tables = [table_name(n) | {"TargetTable": f"dwh.table_{n:04}"} for n in range(first, first + 3000)]
        http.post(
            url, json={"Workflow": "register", "RetryOf": "register", "Tables": tables}
        ).raise_for_status()
    stack.sql("DELETE FROM loadmanagement_workflow")

"""Sweeps and reads of a graph of 6,000 tables and 30,000 edges, in which one table feeds 3,000."""

from functools import partial
from random import Random
from statistics import median

from benchmarks import history
from benchmarks.alerts import sweep
from benchmarks.harness import Bench
from benchmarks.ingest import ROUNDS
from benchmarks.pages import LIMIT_MS, get, log_in, median_ms
from benchmarks.reading import time_queries
from tests.support.server import Stack

EDGES, FED, SOURCES = 30_000, 3000, 100
# More than the two weeks over which a table's usual order of loads is read.
NIGHTS = 16


def run(bench: Bench) -> None:
    stack = bench.own_history(max(round(NIGHTS * bench.scale), 2))
    stack.sql("UPDATE loadmanagement_usedtable SET deadline = id % 24 || ':00' WHERE id % 2 = 1")
    stack.sql("UPDATE loadmanagement_usedtable SET max_age_seconds = 86400 WHERE id % 2 = 0")
    http, api = stack.http(stack.key("Production")), f"{stack.url}/api/v1"
    inputs = _inputs()

    _load(stack, "first", inputs, range(history.TABLES))
    stack.sql("VACUUM ANALYZE")
    sweep(stack)
    quiet = median(sweep(stack) for _ in range(ROUNDS))
    bench.figure("A sweep over 6,000 tables and 30,000 edges", quiet, "s", at_most=5)
    stack.sql("DELETE FROM lineage_review")
    bench.figure("The same, when it judges every table again, as each hour", sweep(stack), "s", at_most=5)

    _load(stack, "failing", inputs, range(1), "Failed")
    bench.figure("The same, when a root of 3,000 tables fails", sweep(stack), "s", at_most=5)
    _load(stack, "second", inputs, range(1, FED + 1))
    bench.figure("The same, when all 3,000 were built on it", sweep(stack), "s", at_most=5)
    [incident] = stack.sql(
        "SELECT id, table_count FROM alerts_incident WHERE kind = 'failed' AND resolved_at IS NULL"
    )
    assert incident["table_count"] == FED + 1
    bench.figure("The sweep after that", sweep(stack), "s", at_most=5)

    [root] = stack.sql("SELECT id FROM loadmanagement_usedtable WHERE \"table\" = 'table_0000'")
    for label, path in [
        ("A table's lineage, two edges deep", f"tables/{root['id']}/lineage?depth=2"),
        ("The same, to the ends of 3,000 tables", f"tables/{root['id']}/lineage"),
        ("A page of tables with their health", "tables"),
        ("The tables that are failed", "tables?health=failed"),
    ]:
        bench.figure(label, median_ms(partial(get, http, f"{api}/{path}")), "ms", at_most=LIMIT_MS)

    [middle] = stack.sql("SELECT * FROM loadmanagement_usedtable WHERE \"table\" = 'table_1500'")
    staff = log_in(stack)
    for label, path in [
        ("The graph page of that root", f"lineage/graph/?table={root['id']}"),
        ("The graph page of a table halfway down", f"lineage/graph/?table={middle['id']}"),
        ("The page of its incident", f"alerts/incident/{incident['id']}/change/"),
        ("The Monitoring tree, with every table's health", "loadmanagement/monitoring/"),
        ("The page of a table halfway down", f"loadmanagement/monitoring/?table={middle['id']}"),
        ("The page of its last load", f"loadmanagement/loadlog/{middle['latest_load_id']}/change/"),
        ("The inputs to match", "lineage/matches/"),
        ("The status page", "status/"),
        ("The overview, with the counts by health", ""),
    ]:
        bench.figure(
            label, median_ms(partial(get, staff, f"{stack.url}/admin/{path}")), "ms", at_most=LIMIT_MS
        )
    time_queries(bench, stack, "Monitoring.vwUsedTables")
    stack.stop()


def _inputs() -> dict[int, set[int]]:
    """Table 0 feeds the next 3,000. The others are sources, and tables built on those alone."""
    random, first_source = Random(1), FED + 1
    first_of = dict.fromkeys(range(1, first_source), 0)
    first_of |= dict.fromkeys(range(first_source + SOURCES, history.TABLES), first_source)
    inputs = {table: {random.randrange(first, table)} for table, first in first_of.items()}
    tables, missing = list(inputs), EDGES - len(inputs)
    while missing:
        table = random.choice(tables)
        if (other := random.randrange(first_of[table], table)) not in inputs[table]:
            inputs[table].add(other)
            missing -= 1
    return inputs


def _load(
    stack: Stack, night: str, inputs: dict[int, set[int]], tables: range, status: str = "Succeeded"
) -> None:
    """Loads the tables one after another. Half of the inputs are named by their targets."""
    http = stack.http(stack.key("Production"))
    for first in range(0, len(tables), 500):
        events = [
            history.table_name(table)
            | {"PipelineID": f"{night}-{table}", "Step": "End load", "Status": status}
            | {"Inputs": [_name(each) for each in inputs.get(table, ())]}
            for table in tables[first : first + 500]
        ]
        http.post(f"{stack.url}/api/v1/load-status/batch", json={"events": events}).raise_for_status()


def _name(table: int) -> str:
    return f"server.dwh.table_{table:04}" if table % 2 else ".".join(history.table_name(table).values())

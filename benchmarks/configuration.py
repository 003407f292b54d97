"""How long a configuration file of 6,000 tables takes to apply, and how long it keeps loads waiting."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import psycopg
import yaml

from benchmarks.harness import Bench
from tests.support.server import Stack

TABLES = 6000
TARGET_SECONDS, TARGET_HELD_SECONDS = 10, 1

# What a load waits for, and what a report that registers a table waits for. The lowest id is locked first.
_LOCKS = {
    "a table": "SELECT FROM loadmanagement_usedtable ORDER BY id LIMIT 1 FOR NO KEY UPDATE",
    "the names": "SELECT FROM config_log_environment FOR NO KEY UPDATE",
}


def file_of(count: int, version: int) -> str:
    """From one version to the next, every table, source and product changes."""
    names = [(f"source_{n % 40}", f"schema_{n % 7}", f"table_{n}") for n in range(count)]
    dotted = [".".join(name) for name in names]
    tables = [
        {
            "source": source,
            "schema": schema,
            "table": table,
            "target": f"dw.{table}",
            "load_type": "DELTA",
            "script": f"SELECT id, name, changed_at\nFROM {schema}.{table}\nWHERE version = {version}\n",
            "triggers": ["Nightly", f"Group {(n + version) % 9}"],
            "owner": f"Team {(n + version) % 25}",
            "deadline": f"{(n + version) % 24:02}:{n % 4 * 15:02}",
            "depends_on": [dotted[n - version]] if n % 5 == 4 else [],
            "aliases": [f"old_{version}.{table}"] if n % 20 == 0 else [],
            "warehouse": "dwh",
            "warehouse_table": f"dw.{table}",
        }
        for n, (source, schema, table) in enumerate(names)
    ]
    sources = [{"source": f"source_{n}", "owner": f"Team {version}"} for n in range(40)]
    products = [{"name": f"Report {n}", "tables": dotted[n + version : n + 10]} for n in range(0, count, 60)]
    return yaml.dump({"sources": sources, "tables": tables, "products": products}, Dumper=yaml.CSafeDumper)


def run(bench: Bench) -> None:
    stack = bench.new_stack(YRES_WAREHOUSE_DWH="sqlserver", YRES_SWEEP_SECONDS="86400")
    stack.key("Production")
    count, file = max(round(TABLES * bench.scale), 60), stack.folder / "yres.yaml"
    for label, version in (("all new", 1), ("all changed", 2), ("none changed", 2)):
        file.write_text(file_of(count, version))
        with _longest_waits(stack) as waits:
            seconds = _seconds(stack, "apply", file)
        bench.figure(
            f"`yres config apply` of {count:,} tables, {label}", seconds, "s", at_most=TARGET_SECONDS
        )
        for lock, wait in waits.items():
            bench.figure(f"  it held {lock} for", wait, "s", at_most=TARGET_HELD_SECONDS)
    bench.figure("`yres config export`", _seconds(stack, "export"), "s")
    stack.stop()


def _seconds(stack: Stack, *arguments: object) -> float:
    began = time.perf_counter()
    stack.run("config", *arguments)
    return time.perf_counter() - began


@contextmanager
def _longest_waits(stack: Stack) -> Iterator[dict[str, float]]:
    waits, done = dict.fromkeys(_LOCKS, 0.0), Event()

    def keep_asking(lock: str) -> None:
        with psycopg.connect(stack.database_url, autocommit=True) as connection:
            while not done.wait(0.02):
                began = time.perf_counter()
                connection.execute(_LOCKS[lock])
                waits[lock] = max(waits[lock], time.perf_counter() - began)

    with ThreadPoolExecutor(len(_LOCKS)) as threads:
        asking = threads.map(keep_asking, _LOCKS)
        try:
            yield waits
        finally:
            done.set()
        list(asking)

"""Whether writing slows down as the history grows."""

import time
from statistics import median
from uuid import uuid4

from benchmarks.harness import Bench
from benchmarks.history import table_name
from benchmarks.ingest import BATCH, ROUNDS, warm_up
from benchmarks.traffic import ingest
from tests.support.server import Stack


def run(bench: Bench) -> None:
    full, empty = bench.own_history(bench.nights()), bench.new_stack(YRES_SWEEP_SECONDS="86400")
    seconds = bench.seconds(6)
    for stack in (full, empty):
        warm_up(stack, seconds / 2)
    for label, size in (("One event a call", 1), (f"{BATCH} events a call", BATCH)):
        shares = [
            100 * ingest(full, seconds, size).rate / ingest(empty, seconds, size).rate for _ in range(ROUNDS)
        ]
        bench.figure(f"{label}, full history against none", median(shares), "%", at_least=80)
    empty.stop()
    bench.figure("Planning 1,000 tables", median(_plan(full, n) for n in range(5)), "ms", at_most=300)
    full.stop()


def _plan(stack: Stack, thousand: int) -> float:
    http, workflow = stack.http(stack.key("Production")), str(uuid4())
    tables = [table_name(thousand * 1000 + n) for n in range(1000)]
    began = time.perf_counter()
    plan = http.post(f"{stack.url}/api/v1/workload", json={"Workflow": workflow, "Tables": tables}).json()
    elapsed = time.perf_counter() - began
    if len(plan["planned"]) != len(tables):
        raise RuntimeError(f"Only {len(plan['planned'])} tables were planned.")
    return 1000 * elapsed

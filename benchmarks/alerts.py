"""A sweep over 6,000 tables, ingest beside it, and how well the detector does."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks import history
from benchmarks.harness import Bench
from benchmarks.ingest import ROUNDS, warm_up
from benchmarks.traffic import ingest
from monitoring.alerts.kinds import IncidentKind
from tests.monitoring.alerts.synthetic_loads import score
from tests.support.server import Stack

# The detector was tuned on seeds below 1,000.
FIRST_FRESH_SEED, SEEDS = 1_000_000, 3000
# A sweep on a machine that is already running, as beat's is: without the start of Python.
TIMED_SWEEP = """
import time
from monitoring.tasks import do_chores
began = time.perf_counter()
assert None not in do_chores().values()
print(time.perf_counter() - began)
"""


def run(bench: Bench) -> None:
    _detector(bench)
    # Its own installation, since deadlines and incidents would change what others measure.
    stack = bench.own_history(max(round(history.NIGHTS * bench.scale), 2))
    stack.sql("UPDATE loadmanagement_usedtable SET max_age_seconds = 86400 WHERE id % 2 = 0")
    stack.sql("UPDATE loadmanagement_usedtable SET deadline = id % 24 || ':00' WHERE id % 2 = 1")
    sweep(stack)

    bench.figure("A sweep over 6,000 tables", median(sweep(stack) for _ in range(ROUNDS)), "s", at_most=5)
    bench.figure(
        "The same, when all 6,000 have just loaded",
        median(_sweep_after_a_night(stack) for _ in range(ROUNDS)),
        "s",
        at_most=5,
    )

    seconds = bench.seconds(60)
    warm_up(stack, bench.seconds(3))
    share = 100 * _ingest_beside_a_sweep(stack, seconds) / ingest(stack, seconds).rate
    bench.figure("Ingest in a minute with a sweep, against one without", share, "%", at_least=90)

    sweep(stack)
    stack.sql("UPDATE loadmanagement_usedtable SET deadline = '', max_age_seconds = 1")
    bench.figure("A sweep when all 6,000 tables turn late at once", sweep(stack), "s", at_most=5)
    stack.stop()


def _detector(bench: Bench) -> None:
    seeds = range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + max(round(SEEDS * bench.scale), 10))
    result = score(seeds)
    bench.figure(
        f"Found, of {result.planted.total():,} planted faults", result.found_percent, "%", at_least=95
    )
    for kind, planted in sorted(result.planted.items()):
        bench.figure(f"  {kind}, of {planted:,}", 100 * result.found[kind] / planted, "%")
    bench.figure(
        f"False alarms, in {result.healthy:,} healthy loads",
        result.false_in_a_thousand,
        "in 1,000",
        at_most=1,
    )
    mild = score(seeds, (2, 4))
    for kind in (IncidentKind.UNUSUAL_VOLUME, IncidentKind.UNUSUAL_DURATION):
        bench.figure(f"Found, {kind} of only 2 to 4 times", 100 * mild.found[kind] / mild.planted[kind], "%")


def sweep(stack: Stack) -> float:
    return float(stack.run("shell", "--no-imports", "--command", TIMED_SWEEP).stdout)


def _sweep_after_a_night(stack: Stack) -> float:
    stack.sql(
        "UPDATE loadmanagement_loadlog SET changed_at = now() "
        "WHERE id IN (SELECT latest_load_id FROM loadmanagement_usedtable)"
    )
    return sweep(stack)


def _ingest_beside_a_sweep(stack: Stack, seconds: float) -> float:
    with ThreadPoolExecutor() as pool:
        sweeping = pool.submit(sweep, stack)
        rate = ingest(stack, seconds).rate
        sweeping.result()
    return rate

"""Each adapter's rate against that of the same work as plain reports, through the real server.

For ADF, SSIS and ETLX the same work is the steps and loads that the adapter stores, with their times, ids,
logs and metrics, sent in as many calls: to `load-status`, or to its batch where one call makes several steps.
Both sides must store the same number of steps and of loads.

For OpenLineage it is one plain start or end for each event, with the same parent, rows and inputs. That asks
more of the adapter, which also stores a step for each output and each count.

A rate counts the loads that the database shows as succeeded afterwards.
"""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from statistics import median
from typing import NamedTuple
from uuid import uuid4

from benchmarks import payloads
from benchmarks.harness import Bench
from benchmarks.payloads import Call, Work
from benchmarks.traffic import CONNECTIONS, request, send
from tests.support.server import Stack

ROUNDS = 3

_LAST_IDS = """
    SELECT (SELECT coalesce(max(id), 0) FROM monitoring_ls_trans) AS step,
           (SELECT coalesce(max(id), 0) FROM loadmanagement_loadlog) AS load
"""
_STORED_SINCE = """
    SELECT (SELECT count(*) FROM monitoring_ls_trans WHERE id > %(step)s) AS steps,
           (SELECT count(*) FROM loadmanagement_loadlog WHERE id > %(load)s AND status = 'SUCCEEDED') AS loads
"""


class Way(NamedTuple):
    name: str
    work: Work
    target: int
    has_same_steps: bool = True


class Stored(NamedTuple):
    loads_a_second: float
    steps_a_load: float


WAYS = [
    Way("OpenLineage, one event a call", payloads.lineage(), 60, has_same_steps=False),
    Way("OpenLineage, 500 events a call", payloads.lineage_batch(), 40, has_same_steps=False),
    Way("ADF, a start, a count and a copy", payloads.adf(), 70),
    Way("SSIS, a package of four tasks", payloads.ssis(), 70),
    Way("ETLX, a log of 20 tables", payloads.etlx(), 70),
]


def run(bench: Bench) -> None:
    stack, seconds = bench.new_stack(), bench.seconds(2)
    # Each side has an environment, and so tables, of its own.
    tool_key, plain_key = stack.key("Tools", "write"), stack.key("Plain", "write")

    def in_turn(work: Work, seconds: float) -> tuple[Stored, Stored]:
        by_tool = _store(stack, tool_key, work.by_tool, work.loads, seconds)
        return by_tool, _store(stack, plain_key, work.plain, work.loads, seconds)

    # Register the tables, open the connections, and gather the statistics that autovacuum would.
    for way in WAYS:
        in_turn(way.work, 0)
    stack.sql("ANALYZE")
    for way in WAYS:
        rounds = [in_turn(way.work, seconds) for _ in range(ROUNDS)]
        if way.has_same_steps and any(tool.steps_a_load != plain.steps_a_load for tool, plain in rounds):
            raise RuntimeError(f"{way.name}: the two sides stored different steps: {rounds}")
        bench.figure(way.name, median(tool.loads_a_second for tool, _ in rounds), "loads/s")
        bench.figure("  as plain reports", median(plain.loads_a_second for _, plain in rounds), "loads/s")
        share = median(100 * tool.loads_a_second / plain.loads_a_second for tool, plain in rounds)
        bench.figure(f"  {way.name.partition(',')[0]} against those", share, "%", at_least=way.target)
    stack.stop()


def _store(stack: Stack, key: str, calls: list[Call], loads: int, seconds: float) -> Stored:
    """Send these calls, which make so many loads, on each connection: once, and again for a time."""
    (before,) = stack.sql(_LAST_IDS)
    streams = [repeated(calls, key, lane) for lane in range(CONNECTIONS)]
    traffic = send(stack.port, streams, seconds, calls_a_cycle=len(calls))
    (found,) = stack.sql(_STORED_SINCE, before)
    if found["loads"] != (sent := len(traffic.latencies) // len(calls) * loads):
        raise RuntimeError(f"{calls[0].path}: {sent} loads were sent, and {found['loads']} succeeded.")
    return Stored(found["loads"] / traffic.seconds, found["steps"] / found["loads"])


def repeated(calls: list[Call], key: str, lane: int) -> Iterator[bytes]:
    """The requests of these calls again and again, each time with a new id and later times."""
    templates = [
        (f"/api/v1/{path}".replace("$lane", str(lane)), json.dumps(body).replace("$lane", str(lane)))
        for path, body in calls
    ]
    header = f"Authorization: Bearer {key}\r\n"

    # The templates are made before the clock starts, which a generator would put off.
    def stream() -> Iterator[bytes]:
        now = datetime.now(UTC)
        while True:
            now = max(datetime.now(UTC), now + timedelta(milliseconds=1))
            run_id, moment = str(uuid4()), f"{now:%Y-%m-%dT%H:%M:%S.%f}"[:-3]
            for path, body in templates:
                yield request(path, body.replace("$run", run_id).replace("$now", moment), header)

    return stream()

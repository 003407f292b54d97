"""Whether ten times the size takes about ten times as long: large workflows, batches, runs and errors."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from statistics import median
from typing import Any
from uuid import uuid4

import psycopg

from benchmarks.alerts import TIMED_SWEEP, sweep
from benchmarks.harness import Bench
from benchmarks.history import table_name
from benchmarks.pages import get, log_in, milliseconds
from tests.support.server import Stack

MOST_GROWTH = 15
# What counts as the same, for a cost that must not follow a size at all.
FLAT = 1.5
FULL_BATCH = 5000
LARGE_ERROR, SHORT_ERROR = 255_000, 200
ERROR_PAGES = ("", "failures/", "alerts/incident/1/change/", "loadmanagement/loadlog/", "search/?q=login")

_FAILED_LOADS = "SELECT * FROM Monitoring.vwLoads WHERE WorkflowID = %s AND Status = 'FAILED'"
_PEAK = """
from pathlib import Path
print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""
_LONG_AGO = datetime.now(UTC) - timedelta(days=5)

Report = dict[str, Any]
# By what was measured, its value and its unit.
Figures = dict[str, tuple[float, str]]


class Caller:
    """Reports to an installation of its own."""

    def __init__(self, bench: Bench) -> None:
        self.stack: Stack = bench.new_stack(YRES_SWEEP_SECONDS="86400")
        self._http = self.stack.http(self.stack.key("Production"))

    def send(self, reports: list[Report], at_a_time: int = FULL_BATCH) -> None:
        for first in range(0, len(reports), at_a_time):
            events = reports[first : first + at_a_time]
            reply = self._http.post(f"{self.stack.url}/api/v1/load-status/batch", json={"events": events})
            if reply.json().get("stored") != len(events):
                raise RuntimeError(f"A batch was not stored whole: {reply.text[:300]}")

    def send_singly(self, reports: list[Report]) -> None:
        for report in reports:
            reply = self._http.post(f"{self.stack.url}/api/v1/load-status?raise=false", json=report)
            if not reply.json().get("logged"):
                raise RuntimeError(f"A report was not stored: {reply.text[:300]}")


def run(bench: Bench) -> None:
    caller = Caller(bench)
    for title, measure, smallest in (
        ("A workflow of {:,} loads, with retries", _large_workflow, 600),
        ("{:,} loads of one table, in full batches", _one_table, 250),
        ("A run of {:,} loads", _large_run, 250),
    ):
        # The first calls open connections and prepare statements.
        measure(caller, 20)
        sizes = [max(round(smallest * bench.scale), 25) * factor for factor in (1, 10, 100)]
        _show_growth(bench, {title.format(size): measure(caller, size) for size in sizes})
    caller.stack.stop()
    large_errors(bench)


def large_errors(bench: Bench) -> None:
    count = max(round(300 * bench.scale), 3) * 10
    few, many = (_night_of_failures(bench, number, LARGE_ERROR) for number in (count // 10, count))
    _show_growth(bench, {f"{count // 10:,} failures of 255 KB": few, f"{count:,} failures of 255 KB": many})
    print(f"  The same, against errors of {SHORT_ERROR} characters:")
    for name, (short, unit) in _night_of_failures(bench, count, SHORT_ERROR).items():
        bench.figure(f"  {name}", many[name][0] / short, "times", at_most=FLAT if unit == "MB" else None)


def _show_growth(bench: Bench, by_size: Mapping[str, Figures]) -> None:
    """Each size is ten times the one before."""
    smaller_than = {larger: by_size[smaller] for smaller, larger in pairwise(by_size)}
    for title, figures in by_size.items():
        print(f"  {title}:")
        for name, (value, unit) in figures.items():
            bench.figure(f"  {name}", value, unit)
            if smaller := smaller_than.get(title):
                bench.figure("    against a tenth", value / smaller[name][0], "times", at_most=MOST_GROWTH)


def _load(table: Report, second: int, status: str = "Succeeded", **said: Any) -> list[Report]:
    """A start and an end. Unless a `PipelineID` is given, they are a run of their own."""
    both = {"PipelineID": str(uuid4()), "PipelineName": "Load table", **table, **said}
    start, end = ((_LONG_AGO + timedelta(seconds=second + n)).isoformat() for n in (0, 1))
    result = {"Status": status, "Rows": 1000, "LatestRecord": second + 1}
    return [
        both | {"Step": "Start load", "EventID": "start", "DateTime": start},
        both | {"Step": "End load", "EventID": "end", "DateTime": end} | result,
    ]


def _new_tables(count: int) -> Iterator[Report]:
    source = uuid4().hex
    return (table_name(number) | {"Source": source} for number in range(count))


def _usually(work: Callable[[], object]) -> tuple[float, str]:
    return median(milliseconds(work) for _ in range(5)), "ms"


def _large_workflow(caller: Caller, count: int) -> Figures:
    """A third of its loads fail, and another third are their retries."""
    workflow = str(uuid4())

    def reports(tables: int) -> list[Report]:
        return [
            report
            for number, table in enumerate(_new_tables(tables))
            for attempt, status in enumerate(["Failed", "Succeeded"] if number % 2 else ["Succeeded"])
            for report in _load(table, number + 2 * attempt, status, WorkflowID=workflow)
        ]

    figures = {"Reporting them": (milliseconds(partial(caller.send, reports(2 * count // 3))), "ms")}
    caller.stack.sql("ANALYZE")
    with psycopg.connect(caller.stack.database_url, cursor_factory=psycopg.ClientCursor) as reader:
        figures["Its failed loads in vwLoads"] = _usually(lambda: reader.execute(_FAILED_LOADS, [workflow]))
        explained = reader.execute(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {_FAILED_LOADS}", [workflow])
        plan = explained.fetchall()[0][0][0]["Plan"]
    if plan["Actual Rows"] != 2 * count // 3 // 2:
        raise RuntimeError(f"vwLoads gave {plan['Actual Rows']} failed loads.")
    figures["  what that reads"] = plan["Shared Hit Blocks"] + plan["Shared Read Blocks"], "buffers"
    figures["Three more loads, one of them a retry"] = _usually(lambda: caller.send_singly(reports(2)))
    return figures


def _one_table(caller: Caller, count: int) -> Figures:
    def reports(fails_every: int) -> list[Report]:
        (table,) = _new_tables(1)
        loads = (
            _load(table, 2 * n, "Succeeded" if (n + 1) % fails_every else "Failed") for n in range(count)
        )
        return [report for load in loads for report in load]

    shapes = {"Oldest first": reports(100), "Newest first": reports(100)[::-1], "All failed": reports(1)}
    return {name: (milliseconds(partial(caller.send, sent)), "ms") for name, sent in shapes.items()}


def _large_run(caller: Caller, count: int) -> Figures:
    run_id = str(uuid4())
    step = {"PipelineID": run_id, "Step": "Next table"}
    loads = (_load(table, number, PipelineID=run_id) for number, table in enumerate(_new_tables(count)))
    reports = [report for load in loads for report in (*load, step)]
    return {
        "Reporting them, with a step between each two": (milliseconds(partial(caller.send, reports)), "ms"),
        "Ten more steps with no table": _usually(partial(caller.send_singly, [step] * 10)),
    }


def _night_of_failures(bench: Bench, count: int, size: int) -> Figures:
    """Tables, runs with no table and workflows fail, eight to one to one, with a Java stack trace."""
    frames = "".join(f"\n\tat org.example.Reader{n}.read({uuid4().hex}.java:{n})" for n in range(size // 50))
    caller = Caller(bench)
    for first in range(0, count, 30):
        caller.send(
            [
                {"PipelineID": f"run-{n}", "Status": "Failed", "Log": f"Login {n} failed.{frames}"[:size]}
                | {
                    0: {"Step": "End Workflow", "Process": "Workflow", "PipelineName": f"Workflow {n}"},
                    1: {"Step": "Send", "PipelineName": f"Mailer {n}"},
                }.get(n % 10, {"Step": "End load", **table_name(n)})
                for n in range(first, min(first + 30, count))
            ]
        )
    stack = caller.stack
    stack.sql("ANALYZE")
    seconds, kilobytes = stack.run("shell", "--no-imports", "--command", TIMED_SWEEP + _PEAK).stdout.split()
    figures = {
        "The first sweep's peak memory": (int(kilobytes) / 1000, "MB"),
        "The first sweep": (float(seconds), "s"),
        "A later sweep": (sweep(stack), "s"),
    }
    staff = log_in(stack)
    for path in ERROR_PAGES:
        figures[f"/admin/{path}"] = _usually(partial(get, staff, f"{stack.url}/admin/{path}"))
    stack.stop()
    return figures

"""Concurrent pipelines that write down what Yres acknowledged, to be held against the database."""

import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Event
from typing import NamedTuple
from uuid import uuid4

from tests.support.server import wait_until
from tests.system.faults.callers import PATIENCE, Caller

PIPELINES = 5
# Fewer tables than pipelines, so that they fight over the locks.
TABLES = ("Customer", "Invoice", "Product")


class Tenure(NamedTuple):
    """A load held its table at least from "proceed" until its end was first sent."""

    began: float
    ended: float
    asked: float
    load_id: int


def in_full(table):
    return {"Source_system": "ERP", "Schema": "dbo", "Table": table}


def event(run, name, step, **more):
    mark = uuid4().hex
    return {"PipelineID": run, **name, "Step": step, "EventID": mark, "Log": mark, **more}


class LockedLoads(Caller):
    def __init__(self, *stacks, environment="Faults", pause=0.02):
        super().__init__(*stacks, environment=environment)
        # How reports name each table that is being loaded. Replace it, since the pipelines are reading it.
        self.names = {table: in_full(table) for table in TABLES}
        self.acknowledged = []  # The log text of each report, which no other has.
        self.outcomes = {}  # By load id.
        self.tenures = defaultdict(list)  # By the keys of `names`.
        self._stopping, self._pause = Event(), pause

    def __enter__(self):
        self._threads = ThreadPoolExecutor(PIPELINES)
        self._running = [self._threads.submit(self._pipeline, seed) for seed in range(PIPELINES)]
        self.wait_for(10)
        return self

    def __exit__(self, *error):
        self._stopping.set()
        for pipeline in self._running:
            pipeline.result()
        self._threads.shutdown()

    def wait_for(self, reports):
        """Until this many more have been acknowledged."""
        wanted = len(self.acknowledged) + reports
        wait_until(lambda: len(self.acknowledged) >= wanted or any(p.done() for p in self._running), PATIENCE)
        for pipeline in self._running:
            assert not pipeline.done(), pipeline.exception()

    def report(self, event):
        reply = self.send("load-status", event)
        assert reply["logged"] or reply["duplicate"], reply
        self.acknowledged.append(event["Log"])
        return reply

    def _pipeline(self, seed):
        chance = random.Random(seed)
        while not self._stopping.wait(self._pause):
            self._load(chance)

    def _load(self, chance):
        table, name = chance.choice(list(self.names.items()))
        run = uuid4().hex

        if table in TABLES and chance.random() < 0.3:
            name = name | {"WorkflowID": uuid4().hex}
            tables = [{"Source": "ERP", "SourceSchema": "dbo", "SourceTable": table}]
            if not self.send("workload", {"WorkflowID": name["WorkflowID"], "Tables": tables})["planned"]:
                return
        asked = time.monotonic()
        start = self.report(event(run, name, "Start load"))
        if not start["proceed"]:
            return
        began = time.monotonic()
        self.report(event(run, name, "Copied rows", Rows=100))
        batch = [event(run, name, "Copied rows", Rows=1) for _ in range(5)]
        receipt = self.send("load-status/batch", {"events": batch})
        assert receipt["stored"] + receipt["duplicates"] == len(batch), receipt
        self.acknowledged += [report["Log"] for report in batch]
        self.tenures[table].append(Tenure(began, time.monotonic(), asked, start["load_id"]))
        outcome = "FAILED" if chance.random() < 0.1 else "SUCCEEDED"
        self.report(event(run, name, "End load", Status=outcome, Log=f"Ended as {uuid4()}"))
        self.outcomes[start["load_id"]] = outcome

    def assert_all_is_well(self):
        self._assert_all_is_stored()
        self._assert_no_table_had_two_holders()
        assert_chores_run(self.stack, self.key)
        self.stack.run("audit", "verify")

    def _assert_all_is_stored(self):
        logs = self.stack.sql("SELECT log FROM monitoring_ls_trans")
        stored = Counter(row["log"] for row in logs)
        assert {mark: stored[mark] for mark in self.acknowledged if stored[mark] != 1} == {}
        loads = {row["id"]: row for row in self.stack.sql("SELECT * FROM loadmanagement_loadlog")}
        found = {id: (loads[id]["status"], loads[id]["copied_rows"]) for id in self.outcomes}
        assert found == {id: (outcome, 105) for id, outcome in self.outcomes.items()}
        assert self.outcomes

    def _assert_no_table_had_two_holders(self):
        for tenures in self.tenures.values():
            assert [(one, next) for one, next in pairwise(sorted(tenures)) if one.ended > next.began] == []
        assert self.stack.sql("SELECT id FROM loadmanagement_loadlog WHERE holds_lock OR overlap") == []

    def __str__(self):
        return (
            f"{len(self.acknowledged)} reports and {len(self.outcomes)} loads acknowledged; "
            f"sent again after {dict(Counter(self.refusals))}"
        )


def assert_chores_run(stack, key):
    """Only beat, the broker and a worker together can time this load out."""
    run = uuid4().hex
    start = {"PipelineID": run, "Table": run, "Step": "Start load"}
    load = stack.http(key).post(f"{stack.url}/api/v1/load-status", json=start).json()["load_id"]
    stack.sql("UPDATE loadmanagement_loadlog SET heard_at = now() - interval '1 day' WHERE id = %s", [load])
    query = "SELECT 1 FROM loadmanagement_loadlog WHERE id = %s AND failure_kind = 'timed_out'"
    wait_until(lambda: stack.sql(query, [load]), PATIENCE)

"""Pairs of tables that become one, while the ledger's pipelines load them under both names."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from uuid import uuid4

from tests.support.server import wait_until
from tests.system.faults.callers import PATIENCE, becomes
from tests.system.faults.gates import Gate
from tests.system.faults.ledger import Tenure, event, in_full

# One statement, so that it sees one instant.
PROGRESS = """
    SELECT NOT EXISTS (SELECT FROM loadmanagement_usedtable WHERE id = %(gone)s) AS is_gone,
        NOT EXISTS (SELECT FROM loadmanagement_loadlog WHERE table_id = %(gone)s) AS has_given_its_loads,
        EXISTS (SELECT FROM loadmanagement_loadlog WHERE merged_from = %(gone)s) AS loads_have_moved,
        (SELECT owner = 'Sales' FROM loadmanagement_usedtable WHERE id = %(kept)s) AS has_given_its_owner,
        (
            SELECT count(*) FROM config_log_eventlog
            WHERE event_type = 'MERGE_TABLE' AND object_name = %(name)s
        ) AS times_audited
"""
EVERY_MINUTE = "* * * * *"


class Pair:
    def __init__(self, ledger, table, other_name):
        self.ledger, self.table = ledger, table
        self.names = {table: in_full(table), f"old {table}": other_name}
        self.kept, self.gone = map(self._register, self.names.values())
        ledger.send(f"tables/{self.gone}", {"owner": "Sales"}, "PATCH")
        # When Yres acknowledged that the two are one. A holder of either has blocked both since.
        self.one_since = None

    def _register(self, name):
        self.ledger.report(event(uuid4().hex, name, "End load", Status="Succeeded"))
        query = 'SELECT max(id) AS id FROM loadmanagement_usedtable WHERE "table" = %s OR target = %s'
        id = self.ledger.stack.sql(query, [name.get("Table"), name.get("Target")])[0]["id"]
        self.ledger.send(f"tables/{id}", {"deadline": EVERY_MINUTE}, "PATCH")
        return id

    def progress(self):
        names = {"gone": self.gone, "kept": self.kept, "name": f"ERP.dbo.{self.table}"}
        return self.ledger.stack.sql(PROGRESS, names)[0]

    def assert_is_whole_or_not_at_all(self):
        assert set((progress := self.progress()).values()) in ({0}, {1}), progress

    def assert_is_one_table(self):
        assert set((progress := self.progress()).values()) == {1}, progress
        tenures = [self.ledger.tenures[name] for name in self.names]
        query = "SELECT DISTINCT table_id FROM loadmanagement_loadlog WHERE id = ANY (%s)"
        load_ids = [tenure.load_id for of_a_name in tenures for tenure in of_a_name]
        assert self.ledger.stack.sql(query, [load_ids]) == [{"table_id": self.kept}]
        assert [
            (one, other)
            for one, other in product(*tenures)
            if max(one.asked, other.asked) > self.one_since
            and max(one.began, other.began) < min(one.ended, other.ended)
        ] == []


class Merges:
    """During each of its context managers, a merge has done all but commit."""

    def __init__(self, ledger):
        self.ledger, self.pairs, self._usual_names = ledger, [], ledger.names
        self._gate = Gate(ledger.stack, "INSERT ON config_log_eventlog", "NEW.event_type = 'MERGE_TABLE'")

    @contextmanager
    def by_the_api(self):
        pair = self._new_pair(lambda table: in_full(f"old_{table}"))

        def merge():
            body = {"into": pair.kept, "reason": "It was renamed."}
            # 409 while a load is open. 404 if it was done, and its answer was lost.
            while (reply := self.ledger.ask(f"tables/{pair.gone}/merge", body)).status_code == 409:
                time.sleep(0.05)
            assert reply.status_code in (200, 404), reply.text
            pair.one_since = time.monotonic()

        with self._merging(pair, merge):
            yield

    @contextmanager
    def at_the_end_of_a_load(self):
        pair, run, _ = self._waiting_pair()
        end = event(run, pair.names[f"old {pair.table}"], "End load", Status="Succeeded")
        with self._merging(pair, lambda: self.ledger.report(end)):
            yield

    @contextmanager
    def by_the_sweep(self):
        pair, _, load_id = self._waiting_pair()
        # A report under either name would get there before the sweep.
        self.ledger.names = self._usual_names
        with self._merging(pair, lambda: self.ledger.ask(f"loads/{load_id}/release", {"reason": "It hung."})):
            yield

    def _new_pair(self, other_name):
        table = f"pair_{len(self.pairs)}"
        self.pairs.append(pair := Pair(self.ledger, table, other_name(table)))
        self.ledger.names = self._usual_names | pair.names
        wait_until(lambda: all(self.ledger.tenures.get(name) for name in pair.names), PATIENCE)
        return pair

    def _waiting_pair(self):
        """A table and its placeholder, which a load still holds. Also gives that load's run and its id."""
        pair = self._new_pair(lambda table: {"Target": f"dwh.{table}"})
        full, placeholder = pair.names.values()

        def take():
            asked, run = time.monotonic(), uuid4().hex
            receipt = self.ledger.report(event(run, placeholder, "Start load"))
            return receipt["proceed"] and (asked, run, receipt["load_id"])

        (asked, run, load_id), began = wait_until(take, PATIENCE), time.monotonic()
        assert not self.ledger.report(event(uuid4().hex, full | placeholder, "Start load"))["proceed"]
        pair.one_since = time.monotonic()
        self.ledger.wait_for(20)
        self.ledger.tenures[f"old {pair.table}"].append(Tenure(began, time.monotonic(), asked, load_id))
        return pair, run, load_id

    @contextmanager
    def _merging(self, pair, call):
        with ThreadPoolExecutor() as pool:
            calls = []
            with self._gate.holding(lambda: calls.append(pool.submit(call))):
                self.ledger.names = self._usual_names | pair.names
                yield
                pair.assert_is_whole_or_not_at_all()
            calls[0].result()
        becomes(lambda: pair.progress()["is_gone"], True)

    def assert_all_is_well(self):
        for pair in self.pairs:
            pair.assert_is_one_table()
        assert self.ledger.stack.sql("SELECT id FROM loadmanagement_usedtable WHERE merges_into > 0") == []

    def __str__(self):
        loads = sum(len(self.ledger.tenures[name]) for pair in self.pairs for name in pair.names)
        return f"{len(self.pairs)} merges, with {loads} loads under their names"

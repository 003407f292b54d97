"""Which good loads were built on inputs that were not well. They have the finding `stale_input`.

A sweep judges again the loads that its news may bear on, so a report that comes late corrects what was built
after it. A load depends only on loads that had finished before it started, so they are judged in time order.
"""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from enum import StrEnum

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from monitoring.alerts.deadlines.lateness import excused_between, late_at
from monitoring.alerts.deadlines.policy import Policy
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.latest_loads import Latest, good_loads_at
from monitoring.alerts.models import Finding
from monitoring.lineage.graph import Graph
from monitoring.lineage.news import Load, News
from yres.lib.db.statements import Statement, as_array, as_json
from yres.lib.wording import counted

# An input is expected before a table's load if it came before each of this many or more, over this time.
HABIT_LOADS, HABIT_SPAN = 7, timedelta(days=14)
# When a whole source is down, a mart would otherwise list every table of it.
MAX_ROOTS = 20
# How many edges upstream a sweep follows earlier loads, so that a flood of history cannot hold it up.
_STEPS_BACK = 50

# A table's id and a time.
TableAt = tuple[int, datetime]

_stale_findings = Statement("monitoring.lineage", "stale_findings")
_store_findings = Statement("monitoring.lineage", "store_stale_findings")
_input_keys = Statement("monitoring.lineage", "input_keys")
_troubles_at = Statement("monitoring.lineage", "troubles_at")
_broken_habits = Statement("monitoring.lineage", "broken_habits")


class Reason(StrEnum):
    """What was wrong with the table at the root, the gravest first."""

    FAILED = "failed"
    CHECK_FAILED = "check_failed"
    LATE = "late"
    NO_NEW_LOAD = "no_new_load"


_GRAVITY = {reason: place for place, reason in enumerate(Reason)}
_SENTENCES = {
    Reason.FAILED: "Built on {0.name}, which had failed.",
    Reason.CHECK_FAILED: "Built on {0.name}, which had failed the check {0.check}.",
    Reason.LATE: "Built on {0.name}, which was late.",
    Reason.NO_NEW_LOAD: "Built on {0.name} before its usual load had come.",
}


class Root(Struct, frozen=True, omit_defaults=True, gc=False):
    """Where staleness began. Findings store this as JSON."""

    table_id: int
    name: str
    reason: Reason
    check: str | None = None
    # The load's own input through which it came.
    through: int = 0
    # The tables of the load's cycle that it has passed through. It never comes back to one of them.
    passed: tuple[int, ...] = ()


_decode = msgspec.json.Decoder(list[tuple[int, list[Root], bool]]).decode


def describe(roots: list[Root]) -> str:
    sentence, others = _SENTENCES[roots[0].reason].format(roots[0]), len(roots) - 1
    at_least = "at least " if len(roots) == MAX_ROOTS else ""
    return (
        f"{sentence} It is also stale through {at_least}{counted(others, 'other table')}."
        if others
        else sentence
    )


def find_stale_loads(
    graph: Graph, tables: dict[int, Policy], last_good: Collection[Latest], news: News
) -> dict[int, list[Root]]:
    """Judge the loads that the news names, and store the findings.

    Gives the roots of each stale load that nobody has dismissed, by the load's id.
    """
    judge = _Judge(graph, tables, {load.table_id: load for load in last_good})
    judge.add(news.last, by_own_inputs=False)
    judge.add(news.earlier)
    if news.earliest:
        judge.go_back(news.earliest)
    without_inputs = {load.id for load in last_good if load.table_id not in graph.inputs}
    return judge.decide(without_inputs)


class _Judge:
    def __init__(self, graph: Graph, tables: dict[int, Policy], last_good: dict[int, Latest]) -> None:
        self.graph, self.tables, self.last_good = graph, tables, last_good
        self.loads: dict[int, Load] = {}
        self.inputs: dict[int, list[int]] = {}
        # What a load read of an input: its last good load at the time.
        self.read: dict[TableAt, Latest] = {}
        self.asked: set[TableAt] = set()

    def add(self, loads: Collection[Load], by_own_inputs: bool = True) -> None:
        """An earlier load may have named other inputs than its table has now."""
        keys: dict[int, list[str]] = {}
        if loads and by_own_inputs:
            keys.update(_input_keys(loads=as_array(load.id for load in loads)))
        read = self.graph.read_by((load.table_id, keys.get(load.id)) for load in loads)
        for load, (inputs, _) in zip(loads, read, strict=True):
            self.loads[load.id] = load
            self.inputs[load.id] = [
                pk for pk in inputs if pk != load.table_id and pk in self.tables and self.tables[pk].active
            ]
        asked = {(pk, load.started_at) for load in loads for pk in self.inputs[load.id]} - self.asked
        # Most inputs have not loaded again since they were read.
        self.read |= {
            (pk, at): last
            for pk, at in asked
            if (last := self.last_good.get(pk))
            and last.finished_at
            and max(last.happened_at, last.finished_at) <= at
        }
        self.read |= good_loads_at(asked - self.read.keys())
        self.asked |= asked

    def go_back(self, earliest: datetime) -> None:
        """Also judge the loads that were read, as far back as anything new may have reached them."""
        for _ in range(_STEPS_BACK):
            earlier = {
                Load.of(load)
                for load in self.read.values()
                if load.id not in self.loads
                and load.happened_at >= earliest
                and load.table_id in self.graph.inputs
            }
            if not earlier:
                return
            self.add(earlier)

    def decide(self, without_inputs: set[int]) -> dict[int, list[Root]]:
        """`without_inputs` has the last good loads of tables that read nothing now, which are not stale."""
        ids = {*self.loads, *(load.id for load in (*self.last_good.values(), *self.read.values()))}
        ((rows,),) = _stale_findings(loads=as_array(ids))
        stored = _decode(rows)
        before = {pk: roots for pk, roots, _ in stored}
        dismissed = {pk for pk, _, is_dismissed in stored if is_dismissed}
        troubles, purged = self._troubles()
        missed = self._missed(troubles.keys() | purged)

        roots = {pk: [] if pk in without_inputs else known for pk, known in before.items()}
        for load in sorted(self.loads.values()):
            found: list[Root] = []
            for pk in self.inputs[load.id]:
                pair = pk, load.started_at
                if pair in purged:
                    # Retention has removed what this load read, so the earlier verdict stands.
                    found += [root for root in before.get(load.id, ()) if root.through == pk]
                if pair in troubles:
                    found.append(self._carry(troubles[pair], pk, load.table_id))
                elif (load.id, pk) in missed:
                    root = Root(pk, self.tables[pk].name, Reason.NO_NEW_LOAD)
                    found.append(self._carry(root, pk, load.table_id))
                if (read := self.read.get(pair)) and read.id in roots and read.id not in dismissed:
                    found += self._inherit(roots[read.id], pk, load.table_id)
            if found or load.id in roots:
                roots[load.id] = _one_per_table(found)
        _store({pk: found for pk, found in roots.items() if found != before.get(pk, [])})
        return {pk: found for pk, found in roots.items() if found and pk not in dismissed}

    def _inherit(self, roots: list[Root], input_id: int, table_id: int) -> Iterator[Root]:
        for root in roots:
            if table_id != root.table_id and table_id not in root.passed:
                yield self._carry(root, input_id, table_id)

    def _carry(self, root: Root, input_id: int, table_id: int) -> Root:
        # Outside a cycle nothing can come back, so there is nothing to remember.
        passed = (*root.passed, input_id) if self.graph.in_one_cycle(input_id, table_id) else ()
        return replace(root, through=input_id, passed=passed)

    def _troubles(self) -> tuple[dict[TableAt, Root], set[TableAt]]:
        """What was wrong with inputs themselves, and those whose loads of the time retention has removed."""
        troubles, purged = {}, set()
        pairs = list(self.asked)
        asked = [
            (*pair, read and read.id, read and read.happened_at)
            for pair in pairs
            for read in [self.read.get(pair)]
        ]
        for place, has_failed, check, is_purged in _troubles_at(asked=as_json(asked)) if asked else ():
            pk, _ = pair = pairs[place - 1]
            if has_failed:
                troubles[pair] = Root(pk, self.tables[pk].name, Reason.FAILED)
            elif check:
                troubles[pair] = Root(pk, self.tables[pk].name, Reason.CHECK_FAILED, check)
            if is_purged:
                purged.add(pair)
                self.read.pop(pair, None)
        others = self.asked - troubles.keys() - purged
        for pk, at in late_at(((self.tables[pk], at) for pk, at in others), self.read):
            troubles[pk, at] = Root(pk, self.tables[pk].name, Reason.LATE)
        return troubles, purged

    def _missed(self, known: Collection[TableAt]) -> set[tuple[int, int]]:
        """The loads and their inputs, where the input usually has a new load first and this time had none."""
        asked = [
            (load.id, load.table_id, load.started_at, finishes)
            for load in self.loads.values()
            if (
                finishes := [
                    (pk, read.finished_at)
                    for pk in self.inputs[load.id]
                    if (pk, load.started_at) not in known and (read := self.read.get((pk, load.started_at)))
                ]
            )
        ]
        if not asked:
            return set()
        rows = _broken_habits(loads=as_json(asked), span=HABIT_SPAN, at_least=HABIT_LOADS)
        excused = excused_between((self.tables[pk], since, until) for _, pk, since, until in rows)
        return {(load, pk) for load, pk, since, until in rows if (pk, since, until) not in excused}


def _one_per_table(roots: list[Root]) -> list[Root]:
    kept: dict[int, Root] = {}
    for root in sorted(roots, key=lambda root: (_GRAVITY[root.reason], root.table_id, root.through)):
        first = kept.setdefault(root.table_id, root)
        if root.passed:
            kept[root.table_id] = replace(first, passed=tuple(sorted({*first.passed, *root.passed})))
    return list(kept.values())[:MAX_ROOTS]


def _store(changed: dict[int, list[Root]]) -> None:
    if well := [pk for pk, roots in changed.items() if not roots]:
        Finding.objects.filter(kind=IncidentKind.STALE_INPUT, load_id__in=well).delete()
    if stale := [{"load_id": pk, "detail": describe(r), "roots": r} for pk, r in changed.items() if r]:
        _store_findings(findings=as_json(stale))

"""What lineage adds to a sweep: failed checks, stale loads, and which problem follows from which."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache

from monitoring.alerts.incidents.problems import (
    FAILURE_IS_HISTORY_AFTER,
    HISTORY_AFTER,
    INACTIVE_LAPSE,
    Problem,
    Snapshot,
)
from monitoring.alerts.kinds import FINDINGS, IncidentKind
from monitoring.lineage import checks, news
from monitoring.lineage.assessments import Assessed, read_assessments, replace_assessments
from monitoring.lineage.graph import Graph
from monitoring.lineage.models import CheckResult
from monitoring.lineage.outlooks import store_outlooks
from monitoring.lineage.staleness import Reason, Root, describe, find_stale_loads
from yres.lib.causes import Cause
from yres.lib.wording import counted

# The key of a problem that is a table's.
TableKey = tuple[IncidentKind, int]

# What keeps a table from feeding others, the gravest first, and how a sentence says so.
_HOLDS_UP = {
    IncidentKind.FAILED: "failed to load",
    IncidentKind.CHECK_FAILED: "failed a check",
    IncidentKind.STUCK: "is stuck",
    IncidentKind.BLOCKED: "is blocked",
    IncidentKind.LATE: "is late",
}
_KIND_OF = {
    Reason.FAILED: IncidentKind.FAILED,
    Reason.CHECK_FAILED: IncidentKind.CHECK_FAILED,
    Reason.LATE: IncidentKind.LATE,
    Reason.NO_NEW_LOAD: IncidentKind.LATE,
}
# A stale input explains these findings, such as a load with no rows.
_EXPLAINED = FINDINGS[FINDINGS.index(IncidentKind.STALE_INPUT) :]
_CHECKS_NAMED = 5


def add_lineage(snapshot: Snapshot, problems: list[Problem]) -> list[Problem]:
    """A stage of the sweep. It also stores what `views.sql` needs for health."""
    checks.adopt_checks()
    problems = [*_without_failed_tests(problems), *_failed_checks(snapshot)]
    roots = {(p.kind, p.table_id): p for p in problems if p.table_id and p.kind in _HOLDS_UP}

    since, windows, assessed = news.begin(snapshot.now), news.digest_of_windows(), read_assessments()
    stale: dict[int, list[Root]] = {}
    held_up: dict[int, TableKey] = {}
    for environment_id, graph in snapshot.graphs.items():
        last_good = [load for pk, load in snapshot.good_loads.items() if pk in graph.names]
        changes = news.take_news(snapshot, graph, assessed, since, windows)
        by_load = find_stale_loads(graph, snapshot.tables, last_good, changes)
        stale |= {load.table_id: by_load[load.id] for load in last_good if load.id in by_load}
        here = {key: root for key, root in roots.items() if root.environment_id == environment_id}
        held_up |= _held_up(snapshot, graph, here, stale)
    late = {pk: problem.since for (kind, pk), problem in roots.items() if kind == IncidentKind.LATE}
    replace_assessments(assessed, list(_assess(snapshot, late, held_up)))
    store_outlooks(snapshot, late, windows)

    kept = [
        p._replace(root=held_up[p.table_id]) if p.kind == IncidentKind.LATE and p.table_id in held_up else p
        for p in problems
        if not (p.kind == IncidentKind.STALE_INPUT or (p.kind in _EXPLAINED and p.table_id in stale))
    ]
    return [*kept, *_stale_tables(snapshot, stale, roots, held_up)]


def _without_failed_tests(problems: list[Problem]) -> list[Problem]:
    """A run that is only a test has failed because its check has, and the check speaks for it."""
    if not (keys := [problem.run_key for problem in problems if problem.run_key]):
        return problems
    failed = CheckResult.objects.filter(
        run_key__in=keys, passed=False, severity=CheckResult.Severity.ERROR, of_check__table__isnull=False
    )
    tests = set(failed.values_list("run_key", flat=True))
    return [problem for problem in problems if problem.run_key not in tests]


def _failed_checks(snapshot: Snapshot) -> Iterator[Problem]:
    by_table = defaultdict(list)
    for check in checks.failing_checks():
        policy = snapshot.tables.get(check.table_id)
        if policy and (policy.active or snapshot.now - check.heard_at < INACTIVE_LAPSE):
            by_table[check.table_id].append(check)
    for table_id, failing in by_table.items():
        named = [
            f"{check.name} ({counted(check.failing_rows, 'row')})" if check.failing_rows else check.name
            for check in failing[:_CHECKS_NAMED]
        ]
        more = f" and {len(failing) - len(named)} more" if len(failing) > len(named) else ""
        yield snapshot.problem(
            table_id,
            IncidentKind.CHECK_FAILED,
            f"It failed {'the check' if len(failing) == 1 else 'the checks'} {', '.join(named)}{more}.",
            failing[0].at,
            # Each table has its own incident, so that dismissing one says nothing of another.
            Cause(f"table {table_id}"),
            is_news=any(check.heard_at - check.at < FAILURE_IS_HISTORY_AFTER for check in failing),
            sizes={check.name: check.failing_rows or 1 for check in failing},
        )


def _held_up(
    snapshot: Snapshot, graph: Graph, roots: dict[TableKey, Problem], stale: dict[int, list[Root]]
) -> dict[int, TableKey]:
    """For the tables that are waiting for one upstream, the problem of that one."""
    gravity = list(_HOLDS_UP)
    held_up: dict[int, TableKey] = {}
    blamed: set[int] = set()
    for key in sorted(roots, key=lambda key: (gravity.index(key[0]), graph.ranks.get(key[1], 0), key[1])):
        kind, root_id = key
        if kind == IncidentKind.LATE and root_id in held_up:
            continue
        blamed.add(root_id)
        waiting = [root_id] if snapshot.tables[root_id].active else []
        while waiting:
            for pk in graph.readers.get(waiting.pop(), ()):
                if pk in held_up or pk in blamed or pk not in snapshot.tables:
                    continue
                load = snapshot.good_loads.get(pk)
                # A table that has loaded well since then passes nothing on.
                if (
                    not load
                    or load.happened_at < roots[key].since
                    or pk in stale
                    or (IncidentKind.LATE, pk) in roots
                ):
                    held_up[pk] = key
                    waiting += [pk] if snapshot.tables[pk].active else []
    return held_up


def _stale_tables(
    snapshot: Snapshot,
    stale: dict[int, list[Root]],
    roots: dict[TableKey, Problem],
    held_up: dict[int, TableKey],
) -> Iterator[Problem]:
    @cache
    def present_problem(kind: IncidentKind, table_id: int) -> TableKey | None:
        """What is wrong with a root now: the same if it can be, and for lateness what holds it up."""
        key = next((key for each in (kind, *_HOLDS_UP) if (key := (each, table_id)) in roots), None)
        return held_up.get(table_id, key) if key and key[0] == IncidentKind.LATE else key

    for table_id, found in stale.items():
        if table_id in snapshot.failures:
            continue
        load, keys = snapshot.good_loads[table_id], [(_KIND_OF[root.reason], root.table_id) for root in found]
        finished = load.finished_at or load.happened_at
        yield snapshot.problem(
            table_id,
            IncidentKind.STALE_INPUT,
            describe(found),
            finished,
            # With no incident at the root, all that is stale because of it is still one incident.
            Cause(f"table {found[0].table_id}"),
            is_news=load.changed_at - finished < HISTORY_AFTER,
            load_id=load.id,
            root=next(filter(None, (present_problem(*key) for key in keys)), keys[0]),
        )


def _assess(
    snapshot: Snapshot, late: dict[int, datetime], held_up: dict[int, TableKey]
) -> Iterator[Assessed]:
    tables = snapshot.tables
    inputs: dict[int, list[int]] = {}
    for graph in snapshot.graphs.values():
        inputs |= graph.inputs_outside_cycles
    active = {pk for pk, table in tables.items() if table.active}
    for pk in (late.keys() | inputs.keys()) & tables.keys():
        load, input_ids = snapshot.good_loads.get(pk), [each for each in inputs.get(pk, ()) if each in active]
        row = Assessed(
            pk, load.id if load else None, load.happened_at if load else None, late.get(pk), input_ids
        )
        if pk in late and pk in held_up:
            kind, row.root_id = held_up[pk]
            row.late_cause = (
                f"{tables[pk].name} is late, because {tables[row.root_id].name} {_HOLDS_UP[kind]}."
            )
        yield row

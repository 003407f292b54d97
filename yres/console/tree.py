"""The Source / Schema / Table tree of the Monitoring page."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db.models import Case, Q, QuerySet, When

from loadmanagement.loads.mending import LatestStatus
from loadmanagement.loads.statuses import OPEN
from loadmanagement.models import LoadLog, UsedTable
from monitoring.lineage.health import Health
from monitoring.lineage.pages.formats import PROBLEMS
from yres.lib.input.names import fold

# A larger tree is drawn one source at a time, a larger source one schema at a time.
MOST_TABLES = 250
# A smaller one starts unfolded.
FEW_TABLES = 40


class Leaf(NamedTuple):
    id: int
    source: str
    schema: str
    table: str
    active: bool
    health: str
    # Unless all were asked for, only a table with an open load has one.
    status: str | None
    # Only those that are shown have it.
    loaded_at: datetime | None = None


@dataclass
class Branch:
    name: str
    key: str
    leaves: list[Leaf] = field(default_factory=list)
    branches: list["Branch"] = field(default_factory=list)
    is_drawn: bool = False
    is_open: bool = False
    shown: list[Leaf] = field(default_factory=list)

    @property
    def counts(self) -> list[tuple[str, int]]:
        """Its tables by health, the worst first."""
        counts = Counter(leaf.health for leaf in self.leaves)
        return [(health, counts[health]) for health in Health.values if counts[health]]

    @property
    def left_out(self) -> int:
        return len(self.leaves) - len(self.shown)


def leaves_of(tables: QuerySet[UsedTable], unwell: dict[int, str], with_all_statuses: bool) -> list[Leaf]:
    is_open = Q(pk__in=LoadLog.objects.filter(status__in=OPEN).values("table"))
    latest = LatestStatus() if with_all_statuses else Case(When(is_open, then=LatestStatus()))
    rows = tables.values_list("pk", "source", "schema", "table", "active", latest)
    return [
        Leaf(pk, source, schema, table, active, unwell.get(pk, "ok"), status)
        for pk, source, schema, table, active, status in rows
    ]


def tree(leaves: list[Leaf], source: str | None, schema: str | None, table_id: int | None) -> list[Branch]:
    """The sources, unfolded as far as the source, schema and table that the viewer chose."""
    sources = _grouped(leaves, "source")
    for branch in sources:
        chosen = _unfold(branch, source, len(leaves) <= MOST_TABLES, len(leaves) <= FEW_TABLES)
        if not branch.is_drawn:
            continue
        branch.branches = _grouped(branch.leaves, "schema")
        alone, size = len(branch.branches) == 1, len(branch.leaves)
        for twig in branch.branches:
            _unfold(
                twig, schema if chosen else None, alone or size <= MOST_TABLES, alone or size <= FEW_TABLES
            )
            if twig.is_drawn:
                twig.shown = _to_show(twig.leaves, table_id)
    _add_times([twig for branch in sources for twig in branch.branches])
    return sources


def _add_times(twigs: list[Branch]) -> None:
    shown = UsedTable.objects.filter(pk__in=[leaf.id for twig in twigs for leaf in twig.shown])
    times = dict(shown.values_list("pk", "latest_load__happened_at"))
    for twig in twigs:
        twig.shown = [leaf._replace(loaded_at=times.get(leaf.id)) for leaf in twig.shown]


def _grouped(leaves: Iterable[Leaf], level: str) -> list[Branch]:
    branches: dict[str, Branch] = {}
    for leaf in leaves:
        name = getattr(leaf, level)
        if (key := fold(name)) not in branches:
            branches[key] = Branch(name, key)
        branches[key].leaves.append(leaf)
    return [branches[key] for key in sorted(branches)]


def _unfold(branch: Branch, chosen_name: str | None, fits: bool, is_small: bool) -> bool:
    chosen = chosen_name is not None and branch.key == fold(chosen_name)
    branch.is_drawn = chosen or fits
    has_problem = fits and any(leaf.health in PROBLEMS for leaf in branch.leaves)
    branch.is_open = chosen or is_small or has_problem
    return chosen


def _to_show(leaves: list[Leaf], table_id: int | None) -> list[Leaf]:
    rank = {health: number for number, health in enumerate(Health.values)}
    wanted = sorted(leaves, key=lambda leaf: (leaf.id != table_id, rank[leaf.health], leaf.table))
    return sorted(wanted[:MOST_TABLES], key=lambda leaf: fold(leaf.table))

"""The Source / Schema / Table tree of the Monitoring page."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q, QuerySet
from django.utils.html import escape
from django.utils.safestring import SafeString

from config_log.admin.formats import mark, recent
from loadmanagement.loads.mending import LatestStatus
from loadmanagement.loads.statuses import OPEN, Status
from loadmanagement.models import LoadLog, UsedTable
from monitoring.lineage.health import Health
from monitoring.lineage.pages.formats import PROBLEMS, health_mark
from yres.lib.db.ids import among
from yres.lib.input.names import fold

# A larger tree is drawn one source at a time, a larger source one schema at a time.
MOST_TABLES = 250
# A smaller one starts unfolded.
FEW_TABLES = 40
_RANKS = {health: rank for rank, health in enumerate(Health.values)}

# A source, a schema and the ids of its tables.
Schema = tuple[str, str, list[int]]


class Leaf(NamedTuple):
    id: int
    table: str
    active: bool
    loaded_at: datetime | None
    health: str
    status: str | None

    def label(self) -> str:
        """Written here, since a template takes several times as long over hundreds."""
        name, status = escape(self.table), mark(self.status) if self.status in OPEN else ""
        when = recent(self.loaded_at) if self.active else "inactive"
        return SafeString(
            f'{health_mark(self.health)}<span title="{name}">{name}</span>{status}<small>{when}</small>'
        )


@dataclass
class Branch:
    name: str
    key: str
    # By the ids of its tables.
    healths: dict[int, str] = field(default_factory=dict)
    branches: list["Branch"] = field(default_factory=list)
    is_drawn: bool = False
    is_open: bool = False
    shown: list[Leaf] = field(default_factory=list)

    @property
    def counts(self) -> list[tuple[str, int]]:
        """Its tables by health, the worst first."""
        counts = Counter(self.healths.values())
        return [(health, counts[health]) for health in _RANKS if counts[health]]

    @property
    def left_out(self) -> int:
        return len(self.healths) - len(self.shown)


def schemas_of(tables: QuerySet[UsedTable]) -> list[Schema]:
    """Only the tables that are drawn are read, since most are just counted."""
    return list(tables.order_by().values_list("source", "schema").annotate(ids=ArrayAgg("pk")))


def statuses_of(tables: QuerySet[UsedTable], unwell: dict[int, str], status: str | None) -> dict[int, str]:
    """Of the tables that have an open load, and of those that may have `status`."""
    wanted = Q(pk__in=LoadLog.objects.filter(status__in=OPEN).values("table"))
    if status == Status.FAILED:
        wanted |= Q(pk__in=among(pk for pk, health in unwell.items() if health == Health.FAILED))
    return dict(
        (tables if status == Status.SUCCEEDED else tables.filter(wanted)).values_list("pk", LatestStatus())
    )


def sources_of(schemas: Iterable[Schema], healths: dict[int, str]) -> list[Branch]:
    """Those that have any of the tables in `healths`, each with its schemas."""
    sources: dict[str, Branch] = {}
    twigs: dict[tuple[str, str], Branch] = {}
    for source, schema, ids in sorted(schemas, key=lambda each: (fold(each[0]), fold(each[1]), each[:2])):
        if own := {pk: healths[pk] for pk in ids if pk in healths}:
            branch = sources.setdefault(fold(source), Branch(source, fold(source)))
            if not (twig := twigs.get(key := (branch.key, fold(schema)))):
                branch.branches.append(twig := twigs.setdefault(key, Branch(schema, fold(schema))))
            branch.healths |= own
            twig.healths |= own
    return list(sources.values())


def unfold(
    sources: list[Branch],
    statuses: dict[int, str],
    source: str | None,
    schema: str | None,
    table_id: int | None,
) -> None:
    """As far as the source, schema and table that the viewer chose."""
    total, drawn = sum(len(branch.healths) for branch in sources), []
    for branch in sources:
        chosen = _unfold(branch, source, total <= MOST_TABLES, total <= FEW_TABLES)
        if not branch.is_drawn:
            continue
        alone, size = len(branch.branches) == 1, len(branch.healths)
        for twig in branch.branches:
            _unfold(
                twig, schema if chosen else None, alone or size <= MOST_TABLES, alone or size <= FEW_TABLES
            )
            if twig.is_drawn:
                drawn.append(twig)
    tables = UsedTable.objects.filter(pk__in=among(pk for twig in drawn for pk in twig.healths))
    columns = tables.values_list("pk", "table", "active", "latest_load__happened_at")
    rows = {row[0]: row for row in columns} if drawn else {}
    for twig in drawn:
        leaves = [
            Leaf(*rows[pk], health, statuses.get(pk)) for pk, health in twig.healths.items() if pk in rows
        ]
        twig.shown = _to_show(leaves, table_id)


def _unfold(branch: Branch, chosen_name: str | None, fits: bool, is_small: bool) -> bool:
    chosen = chosen_name is not None and branch.key == fold(chosen_name)
    branch.is_drawn = chosen or fits
    has_problem = fits and any(health in PROBLEMS for health in branch.healths.values())
    branch.is_open = chosen or is_small or has_problem
    return chosen


def _to_show(leaves: list[Leaf], table_id: int | None) -> list[Leaf]:
    wanted = sorted(leaves, key=lambda leaf: (leaf.id != table_id, _RANKS[leaf.health], leaf.table))
    return sorted(wanted[:MOST_TABLES], key=lambda leaf: fold(leaf.table))

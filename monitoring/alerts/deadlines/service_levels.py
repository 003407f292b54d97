"""A month's deliveries and incidents, summed up by owner, source, product or table."""

import calendar
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from itertools import chain
from statistics import median
from typing import Any, NamedTuple

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q, QuerySet
from django.utils import timezone

from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.excuses import midnight
from monitoring.alerts.deadlines.models import DeadlinePeriod, Delivery, Outcome
from monitoring.alerts.deadlines.policy import Policy, policies_of, product_policies
from monitoring.alerts.deadlines.tallies import Tally, read_tallies
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.models import Incident
from monitoring.lineage.models import Product
from yres.lib.input.names import fold

GROUPINGS = ("owner", "source", "product", "table")

_WORST_FIRST = list(enumerate(Outcome))[::-1]
# From a delivery's code to the position of its outcome.
_WITHOUT_DAY = bytes(code % 4 for code in range(256))


class Counts(NamedTuple):
    """In the order of `Outcome`."""

    excused: int
    on_time: int
    late: int
    missed: int

    @property
    def due(self) -> int:
        return self.on_time + self.late + self.missed

    @property
    def percent(self) -> float | None:
        """The on-time share, rounded down, so that 100 means all."""
        return 1000 * self.on_time // self.due / 10 if self.due else None

    @property
    def worst(self) -> Outcome | None:
        return next((outcome for position, outcome in _WORST_FIRST if self[position]), None)


@dataclass
class Level:
    """The figures of an owner, a source, a product or a table, or of all that the page shows."""

    name: str
    # The filter that narrows the page to it.
    key: str | int
    tallies: list[Tally]
    # By incident, how long it took to resolve, if it has.
    incidents: dict[int, timedelta | None]
    note: str = ""

    def __post_init__(self) -> None:
        self._codes = "".join([tally.codes for tally in self.tallies]).encode()
        self.counts = Counts._make(map(self._codes.translate(_WITHOUT_DAY).count, range(4)))

    def on_day(self, day: date) -> Counts:
        return Counts._make(map(self._codes.count, range(4 * day.day, 4 * day.day + 4)))

    @cached_property
    def usual_margin(self) -> float | None:
        """The median time between a delivery and its deadline."""
        margins = list(chain.from_iterable(tally.margins for tally in self.tallies))
        return median(margins) if margins else None

    @cached_property
    def time_to_resolve(self) -> float | None:
        times = [time.total_seconds() for time in self.incidents.values() if time is not None]
        return median(times) if times else None

    def rank(self) -> tuple[float, str]:
        """The lowest share comes first."""
        counts = self.counts
        return counts.on_time / counts.due if counts.due else math.inf, self.name.lower()


class Scope(NamedTuple):
    """What the page is narrowed to. An owner or a source may be the empty one."""

    owner: str | None = None
    source: str | None = None
    product: int | None = None
    table: int | None = None
    search: str | None = None


class Month:
    def __init__(self, environment_id: int, first: date, by: str, scope: Scope) -> None:
        self.environment_id, self.by, self.scope = environment_id, by, scope
        self.days = [first.replace(day=n + 1) for n in range(calendar.monthrange(first.year, first.month)[1])]
        self.products = product_policies(Product.objects.filter(environment_id=environment_id))
        tables = UsedTable.objects.filter(environment_id=environment_id)
        self.tables = policies_of(tables.filter(pk=scope.table) if scope.table else tables)
        groups = self._product_groups() if by == "product" else self._table_groups()
        self.subjects = {subject for _, subjects in groups.values() for subject in subjects}
        self.is_whole = by != "product" and scope == Scope()

        tallies = read_tallies(environment_id, first, None if self.is_whole else self.subjects)
        incidents, by_subject = self._read_incidents()
        self.levels = []
        for key, (name, subjects) in groups.items():
            own = [tally for subject in subjects for tally in tallies.get(subject, ())]
            hit = {pk: incidents[pk] for subject in subjects for pk in by_subject.get(subject, ())}
            if by == "product":
                parts: list[int | str] = [name, *self.products[int(key)][1]]
                hit |= {pk: incidents[pk] for part in parts for pk in by_subject.get(part, ())}
            if own or hit:
                is_borrowed = by == "product" and subjects != [-int(key)]
                self.levels.append(Level(name, key, own, hit, "By its tables' deadlines" * is_borrowed))
        self.levels.sort(key=Level.rank)
        if not self.is_whole:
            incidents = {pk: time for level in self.levels for pk, time in level.incidents.items()}
        self.total = Level(
            "All", "", [tally for s in self.subjects for tally in tallies.get(s, ())], incidents
        )

    def deliveries(self, only: date | None = None) -> QuerySet[Delivery]:
        """The rows that the figures count, or those of one day."""
        first, last = self.days[0], self.days[-1]
        if only:
            first, last = max(first, only), min(last, only)
        # No zone is a day from UTC, so this only lets an index find them.
        start, end = (datetime(day.year, day.month, day.day, tzinfo=UTC) for day in (first, last))
        near = start - timedelta(days=1), end + timedelta(days=2)
        rows = Delivery.objects.filter(
            environment=self.environment_id, day__range=(first, last), due_at__range=near
        )
        if self.is_whole:
            return rows.filter(product=None)
        tables, products = self._ids()
        return rows.filter(Q(table__in=tables) | Q(product__in=products))

    def subject_of(self, table_id: int | None, product_id: int | None) -> Policy:
        return self.tables[table_id] if table_id else self.products[product_id or 0][0]

    def _ids(self) -> tuple[list[int], list[int]]:
        return [s for s in self.subjects if s > 0], [-s for s in self.subjects if s < 0]

    def _table_groups(self) -> dict[str | int, tuple[str, list[int]]]:
        """By key, each group's name and subjects."""
        tables: Iterable[Policy] = self.tables.values()
        if self.scope.product:
            members = (
                set(self.products[self.scope.product][1]) if self.scope.product in self.products else set()
            )
            tables = [table for table in tables if table.id in members]
        if self.scope != Scope():
            tables = [table for table in tables if self._fits(table, table.source)]
        if self.by == "table":
            return {table.id: (table.name, [table.id]) for table in tables}
        spellings: dict[str, list[int]] = defaultdict(list)
        for table in tables:
            spellings[table.owner if self.by == "owner" else table.source].append(table.id)
        groups: dict[str | int, tuple[str, list[int]]] = {}
        for name, ids in sorted(spellings.items()):
            groups.setdefault(fold(name), (name or f"No {self.by}", []))[1].extend(ids)
        return groups

    def _product_groups(self) -> dict[str | int, tuple[str, list[int]]]:
        """A product that never had a deadline of its own goes by its tables'."""
        periods = DeadlinePeriod.objects.filter(environment=self.environment_id, table=None)
        with_deadline = set(periods.values_list("product_id", flat=True))
        return {
            pk: (product.name, [-pk] if pk in with_deadline else table_ids)
            for pk, (product, table_ids) in self.products.items()
            if self.scope.product in (None, pk)
            and self.scope.table in (None, *table_ids)
            and any(self._fits(product, self.tables[t].source) for t in table_ids if t in self.tables)
        }

    def _fits(self, subject: Policy, source: str) -> bool:
        scope = self.scope
        return (
            (scope.owner is None or fold(scope.owner) == fold(subject.owner))
            and (scope.source is None or fold(scope.source) == fold(source))
            and (not scope.search or fold(scope.search) in fold(subject.name))
        )

    def _read_incidents(self) -> tuple[dict[int, timedelta | None], dict[int | str, list[int]]]:
        """Those that opened in the month: how long each took, and those of each table id and product name."""
        zone = timezone.get_current_timezone()
        start, end = midnight(self.days[0], zone), midnight(self.days[-1] + timedelta(days=1), zone)
        of_product = Q(symptoms__table=None, symptoms__kind__in=(IncidentKind.LATE, IncidentKind.AT_RISK))
        rows: Iterable[tuple[int, datetime, Any, Any, Any]] = (
            Incident.objects.filter(environment=self.environment_id, opened_at__gte=start, opened_at__lt=end)
            .values_list("pk", "opened_at", "resolved_at")
            .annotate(
                tables=ArrayAgg("symptoms__table_id"), names=ArrayAgg("symptoms__name", filter=of_product)
            )
        )
        times, by_subject = {}, defaultdict(list)
        for pk, opened_at, resolved_at, table_ids, product_names in rows:
            times[pk] = resolved_at and resolved_at - opened_at
            for subject in [*table_ids, *(product_names or ())]:
                by_subject[subject].append(pk)
        return times, by_subject

"""Which table is meant where one is only referred to: as an input, in `depends_on` or in a product.

A reference never registers a table. One that means no table is an outside dataset.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from loadmanagement.models import UsedTable
from loadmanagement.tables.names import TableName, comparable
from yres.lib.errors import InvalidInput
from yres.lib.input.names import fold, name_key
from yres.lib.input.table_names import full_name, split_name

# Finding the nearest of thousands of names is slow, and a file can have many mistakes.
_MOST_HINTS = 3
_COLUMNS = ("source", "schema", "table", "aliases", "target", "warehouse_table")


class Reference(NamedTuple):
    name: str
    # It was given as a target, so that it may also be a target of one part.
    is_target: bool = False
    # Its other names, which count if `name` means no table.
    symlinks: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.symlinks


class References:
    """The names, aliases and targets of some tables."""

    def __init__(self, rows: Iterable[Sequence[Any]]) -> None:
        """Each row is an id and the `_COLUMNS`. Of two tables with one name, the later row wins."""
        self.names: dict[int, str] = {}
        self._by_name: dict[str, int] = {}
        self._by_place: dict[str, set[int]] = defaultdict(set)
        self._found: dict[Reference, int | None] = {}
        self._hints = 0
        by_alias: dict[str, int] = {}
        for pk, source, schema, table, aliases, *places in rows:
            self.names[pk], text = _spellings(source, schema, table)
            self._by_name[text] = pk
            for alias in aliases:
                by_alias[_comparable(alias)] = pk
            for place in filter(None, places):
                self._by_place[_comparable(place)].add(pk)
        self._by_name = by_alias | self._by_name

    @classmethod
    def of(cls, environment_id: int) -> "References":
        return cls(_rows(UsedTable.objects.filter(environment_id=environment_id)))

    @classmethod
    def among(cls, tables: Sequence[UsedTable]) -> "References":
        """Of tables in memory, which may not be stored yet. A table's position stands for its id."""
        return cls(reversed([(at, *attrgetter(*_COLUMNS)(table)) for at, table in enumerate(tables)]))

    @classmethod
    def near(cls, environment_id: int, names: Collection[str]) -> "References":
        """Of only those tables that these names may mean, which is quicker for a few."""
        keys = [name_key(environment_id, ending) for name in names for ending in endings(name)]
        last_parts = {part for name in names for part in (_parts(name)[-1], name.rpartition(":")[2])}
        last_parts |= {name[at + step :] for name in names for at in _slashes(name) for step in (0, 1)}
        alike = [TableName(table=part).likeness_key(environment_id) for part in last_parts if part]
        fitting = Q(target_key__in=keys) | Q(likeness_key__in=alike) | ~Q(warehouse_table="")
        fitting |= Q(alias_keys__overlap=keys)
        return cls(_rows(UsedTable.objects.filter(fitting, environment_id=environment_id)))

    def find(self, reference: Reference) -> int | None:
        """The table with that name or alias, else the only one whose place in the warehouse ends it."""
        if reference not in self._found:
            text = _comparable(reference.name)
            fitting = self._by_place.get(text) if reference.is_target else None
            if not fitting and text in self._by_name:
                fitting = {self._by_name[text]}
            fitting = fitting or self._placed(reference.name)
            if len(fitting) != 1:
                fitting = {pk for name in reference.symlinks if (pk := self.find(Reference(name)))}
            self._found[reference] = next(iter(fitting)) if len(fitting) == 1 else None
        return self._found[reference]

    def require(self, names: Iterable[str], subject: str) -> list[int]:
        """The ids of the tables with these names. Refuses a name that means none, and gives the nearest."""
        found: dict[int, None] = {}
        for name in names:
            if (pk := self.find(Reference(name))) is None:
                raise InvalidInput(f"{subject}: {name!r} is no registered table.{self._hint(name)}")
            found[pk] = None
        return list(found)

    def likely(self, name: str) -> list[int]:
        """The tables that an outside dataset may be: all that it fits, else those with its last part."""
        return sorted(self._placed(name) or self._by_last_part.get(_parts(name)[-1], set()))

    def _placed(self, name: str) -> set[int]:
        return {pk for ending in endings(name) if "." in ending for pk in self._by_place.get(ending, ())}

    @cached_property
    def _by_last_part(self) -> dict[str, set[int]]:
        tables = defaultdict(set)
        for text, pk in self._by_name.items():
            tables[_parts(text)[-1]].add(pk)
        for text, ids in self._by_place.items():
            tables[_parts(text)[-1]] |= ids
        return tables

    def _hint(self, name: str) -> str:
        self._hints += 1
        if self._hints > _MOST_HINTS:
            return ""
        candidates = {fold(self.names[pk]): self.names[pk] for pk in self.likely(name) or self.names}
        nearest = get_close_matches(_comparable(name), candidates, n=1, cutoff=0)
        return f" The nearest is {candidates[nearest[0]]!r}." if nearest else ""


def _rows(tables: QuerySet[UsedTable]) -> Iterable[Sequence[Any]]:
    return tables.order_by("-pk").values_list("pk", *_COLUMNS)


# Every sweep and every graph asks for the same few thousand names.
_comparable = lru_cache(maxsize=65536)(comparable)


@lru_cache(maxsize=32768)
def _spellings(source: str, schema: str, table: str) -> tuple[str, str]:
    return full_name(source, schema, table), TableName(source, schema, table).text


@lru_cache(maxsize=32768)
def _parts(name: str) -> tuple[str, ...]:
    """In `postgres://host/dwh.raw.orders` they start after the address."""
    return tuple(map(fold, split_name(name.rpartition("/")[2] if "://" in name else name)))


@lru_cache(maxsize=32768)
def endings(name: str) -> frozenset[str]:
    """The whole name, and each of its endings of two parts or more."""
    parts = _parts(name)
    return frozenset([comparable(name), *(".".join(parts[start:]) for start in range(len(parts) - 1))])


def _slashes(name: str) -> list[int]:
    """Where a path may begin. A table that is a path is known by all of it."""
    return [at for at, character in enumerate(name) if character == "/"]

"""Which tables feed which. It is worked out from what is stored, so it follows new names and merges."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from loadmanagement.loads.evidence import MAX_INPUTS
from loadmanagement.tables.references import Reference, References
from monitoring.lineage.inputs import read_lists
from monitoring.lineage.models import WarehouseView
from monitoring.lineage.warehouse_views import Views
from yres.lib.db.statements import Statement

Edges = Mapping[int, Collection[int]]

_graph_version = Statement("monitoring.lineage", "graph_version")
_named_inputs = Statement("monitoring.lineage", "named_inputs")
_environments = Statement("monitoring.lineage", "environments_with_lineage")


class Named(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What a table, or one of its loads, is said to read."""

    table_id: int
    input_keys: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()


class Read(NamedTuple):
    tables: frozenset[int] = frozenset()
    # The names of outside datasets.
    outside: frozenset[str] = frozenset()


_NOTHING = Read()
_decode = msgspec.json.Decoder(list[Named]).decode
# By environment, the graph that this process built last.
_latest: dict[int, "Graph"] = {}


class Graph:
    """The edges of one environment. Tables are known by their ids. Threads share it, so it never changes."""

    references: References
    _views: Views
    _read: dict[Named, Read]

    def __init__(self, environment_id: int, version: tuple[str, str], earlier: "Graph | None") -> None:
        """`version` is a digest of all that gives names their meaning, and each table's `Named` as JSON."""
        self.environment_id, self.version = environment_id, version
        # If no name has changed its meaning, the inputs that the earlier graph looked up are still right.
        if earlier and earlier.version[0] == version[0]:
            self.references, self._views, self._read = earlier.references, earlier._views, earlier._read
        else:
            self.references, self._read = References.of(environment_id), {}
            self._views = Views(WarehouseView.objects.filter(environment_id=environment_id), self.references)
        self._named = {pk: Named(pk) for pk in self._views.of_tables}
        self._named |= {each.table_id: each for each in _decode(version[1]) if each.table_id in self.names}
        self._read = self._resolve(self._named.values())
        # By table, the tables and the outside datasets that it reads. One that reads none is left out.
        self.inputs = {each.table_id: read.tables for each, read in self._read.items() if read.tables}
        self.outside = {each.table_id: read.outside for each, read in self._read.items() if read.outside}

    @classmethod
    def of(cls, environment_id: int) -> "Graph":
        """It is built again only if a name, a view or a table's inputs have changed."""
        ((named,),) = _named_inputs(environment=environment_id)
        ((names,),) = _graph_version(environment=environment_id)
        graph = _latest.get(environment_id)
        if not graph or graph.version != (names, named):
            graph = cls(environment_id, (names, named), graph)
            # If a name changed meanwhile, the graph is not that of this version.
            if _graph_version(environment=environment_id) == [(names,)]:
                _latest[environment_id] = graph
        return graph

    @property
    def names(self) -> dict[int, str]:
        return self.references.names

    def read_by(self, loads: Iterable[tuple[int, Collection[str] | None]]) -> list[Read]:
        """Takes loads as their tables and `input_keys`. One that named no inputs read those of its table."""
        named = []
        for table_id, keys in loads:
            now = self._named.get(table_id) or Named(table_id)
            named.append(Named(table_id, tuple(keys), now.depends_on) if keys else now)
        read = self._resolve(named)
        return [read[each] for each in named]

    def _resolve(self, named: Collection[Named]) -> dict[Named, Read]:
        lists = read_lists({key for each in named if each not in self._read for key in each.input_keys})
        return {each: self._read.get(each) or self._find(each, lists) for each in named}

    def _find(self, named: Named, lists: dict[str, list[Reference]]) -> Read:
        listed = dict.fromkeys(each for key in named.input_keys for each in lists.get(key, ()))
        tables, outside = set(self._views.of_tables.get(named.table_id, ())), set()
        for reference in chain(islice(listed, MAX_INPUTS), map(Reference, named.depends_on)):
            if (pk := self.references.find(reference)) is not None:
                tables.add(pk)
            else:
                outside.add(reference.name)
                tables.update(*map(self._views.behind, reference.names))
        return Read(frozenset(tables), frozenset(outside) if outside else _NOTHING.outside)

    @cached_property
    def readers(self) -> dict[int, set[int]]:
        readers = defaultdict(set)
        for pk, inputs in self.inputs.items():
            for input_id in inputs:
                readers[input_id].add(pk)
        return dict(readers)

    def upstream(self, table_ids: Iterable[int], depth: int | None = None) -> dict[int, int]:
        """These tables and all that feed them, each with its distance."""
        return _reach(self.inputs, table_ids, depth)

    def downstream(self, table_ids: Iterable[int], depth: int | None = None) -> dict[int, int]:
        """These tables and all that they feed, each with its distance."""
        return _reach(self.readers, table_ids, depth)

    def in_order(self, table_ids: Iterable[int]) -> list[int]:
        """An order to load them in: each after those that feed it, as far as cycles allow."""
        return sorted(table_ids, key=lambda pk: (self.ranks.get(pk, -1), pk))

    def in_one_cycle(self, one: int, other: int) -> bool:
        return self.ranks.get(one, -one) == self.ranks.get(other, -other)

    @cached_property
    def inputs_outside_cycles(self) -> dict[int, list[int]]:
        """Each table's inputs, but for those that it also feeds."""
        ranks = self.ranks
        return {pk: sorted(i for i in inputs if ranks[i] != ranks[pk]) for pk, inputs in self.inputs.items()}

    @cached_property
    def ranks(self) -> dict[int, int]:
        """A table's rank is above its inputs', and equal to that of the tables in a cycle with it.

        This is Kosaraju's way to find strongly connected components, without recursion.
        """
        finished, seen = [], set()
        for start in sorted(self.readers, reverse=True):
            stack = [(start, False)]
            while stack:
                pk, is_done = stack.pop()
                if is_done:
                    finished.append(pk)
                elif pk not in seen:
                    seen.add(pk)
                    stack.append((pk, True))
                    stack += [(reader, False) for reader in self.readers.get(pk, ()) if reader not in seen]
        ranks: dict[int, int] = {}
        for rank, start in enumerate(reversed(finished)):
            waiting = [start]
            while waiting:
                if (pk := waiting.pop()) not in ranks:
                    ranks[pk] = rank
                    waiting += self.inputs.get(pk, ())
        return ranks

    @cached_property
    def likely_matches(self) -> dict[str, list[int]]:
        """For the outside datasets that may be a registered table, those tables. An alias settles it."""
        readers: dict[str, set[int]] = defaultdict(set)
        for pk, names in self.outside.items():
            for name in names:
                readers[name].add(pk)
        return {
            name: tables
            for name in sorted(readers)
            if not self._views.behind(name)
            # A copy has the name of what it copies, and is not the same table for that.
            and (tables := [pk for pk in self.references.likely(name) if pk not in readers[name]])
        }


def environments_with_lineage() -> list[int]:
    return [pk for (pk,) in _environments()]


def _reach(edges: Edges, starts: Iterable[int], depth: int | None) -> dict[int, int]:
    distances = dict.fromkeys(starts, 0)
    frontier, distance = set(distances), 0
    while frontier and distance != depth:
        distance += 1
        frontier = {other for pk in frontier for other in edges.get(pk, ()) if other not in distances}
        distances |= dict.fromkeys(frontier, distance)
    return distances

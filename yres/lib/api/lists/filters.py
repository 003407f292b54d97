"""Turns a query string into conditions. What cannot be read is refused: ignoring it would widen the list."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import BooleanField, F, Func, Q, QuerySet, Value

from yres.lib.api.lists.fields import JSON, TEXT, Column
from yres.lib.errors import InvalidInput, Unreadable
from yres.lib.input import values
from yres.lib.input.documents import MAX_DEPTH, parse_json
from yres.lib.input.names import fold
from yres.lib.input.parameters import plain
from yres.lib.input.text import clean, clean_json

MAX_VALUES = 100

_OPERATORS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


@dataclass(frozen=True)
class Filter:
    name: str
    column: Column
    lookup: str = "exact"

    def condition(self, alias: str, environment_id: int, text: str) -> Q:
        column = self.column
        if self.lookup == "isnull":
            return Q(**{f"{alias}__isnull": values.boolean(text)})
        value = required(column.kind.read or values.name, text)
        if self.lookup == "contains":
            return Q(**{f"{alias}__icontains": value})
        if self.lookup != "exact" or column.field.twin:
            return Q(**{f"{name}__{self.lookup}": value for name in (alias, column.field.twin) if name})
        if column.choices:
            value = _choice(column.choices, value)
        if column.field.match:
            return column.field.match(environment_id, value)
        if column.kind is JSON:
            return Q(**{f"{alias}__isnull": False, f"{alias}__contains": value})
        return Q(**{f"{alias}__iexact" if column.kind is TEXT and not column.choices else alias: value})


@dataclass(frozen=True)
class KeyFilter:
    """On a key inside an object, as in `metrics.files.read__gte=3`."""

    column: Column
    path: list[str]
    lookup: str

    def condition(self, alias: str, environment_id: int, text: str) -> Q:
        if self.lookup == "exact":
            test = reduce(
                or_, (Q(**{f"{alias}__contains": self._around(value)}) for value in _readings(text))
            )
        else:
            keys = "".join(f".{json.dumps(key)}" for key in self.path)
            path = f"${keys} ? (@ {_OPERATORS[self.lookup]} {float(required(values.number, text))})"
            test = Q(Func(F(alias), Value(path), function="jsonb_path_exists", output_field=BooleanField()))
        return Q(**{f"{alias}__isnull": False}) & test

    def _around(self, value: Any) -> Any:
        return reduce(lambda inner, key: {key: inner}, reversed(self.path), value)


class Filters:
    def __init__(self, columns: Sequence[Column], time: Column | None) -> None:
        filterable = [c for c in columns if c.field.filterable and (c.kind.read or c.field.match)]
        self.main = [Filter(column.name, column) for column in filterable]
        if time:
            self.main += [Filter("since", time, "gte"), Filter("until", time, "lt")]
        more = [
            Filter(f"{c.name}__{lookup}", c, lookup)
            for c in filterable
            for lookup in (*c.kind.lookups, "isnull")
        ]
        self._by_name = {plain(item.name): item for item in (*more, *self.main)}

    def apply(self, rows: QuerySet[Any], environment_id: int, given: dict[str, list[str]]) -> QuerySet[Any]:
        """A row must pass every filter. One that is given several times takes any of its values."""
        if sum(map(len, given.values())) > MAX_VALUES:
            raise InvalidInput(f"The filters have more than {MAX_VALUES} values. Ask in parts.")
        wanted: dict[str, list[tuple[str, str]]] = {}
        for name, texts in given.items():
            wanted.setdefault(name if "." in name else plain(name), []).extend((name, text) for text in texts)
        # Given several lists of ids for one column, PostgreSQL would try every combination, or no index.
        allowed: dict[str, set[int]] = {}
        for number, pairs in enumerate(wanted.values()):
            name, alias = pairs[0][0], f"filter_{number}"
            found = self._find(name)
            with naming(name):
                conditions = [
                    found.condition(alias, environment_id, text) for _, text in pairs if text.strip()
                ]
            if not conditions:
                continue
            match (condition := reduce(or_, conditions)).children:
                case [(str(lookup), set(ids))]:
                    allowed[lookup] = allowed.get(lookup, ids) & ids
                    continue
            # An alias that is not used would still bring its joins.
            if alias in condition.referenced_base_fields:
                rows = rows.alias(**{alias: found.column.expression})
            rows = rows.filter(condition)
        return rows.filter(**allowed)

    def _find(self, name: str) -> Filter | KeyFilter:
        head, *path = clean(name).split(".")
        found = self._by_name.get(plain(head))
        if found and not path:
            return found
        if found and found.column.kind is JSON and len(path) <= MAX_DEPTH:
            key, _, lookup = path[-1].rpartition("__")
            if lookup.lower() in _OPERATORS:
                return KeyFilter(found.column, [*path[:-1], key], lookup.lower())
            return KeyFilter(found.column, path, "exact")
        names = ", ".join(item.name for item in self.main)
        raise InvalidInput(f"{name[:100]} is no filter of this list. It takes {names}.")


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as cause:
        raise InvalidInput(f"{name[:100]} {cause}.") from None


def required(read: Callable[[str], Any], text: str) -> Any:
    if (value := read(text)) is None:
        raise Unreadable("needs a value; to find empty fields, add __isnull=true to the name")
    return value


def _choice(choices: list[str], given: str) -> str:
    for choice in choices:
        if fold(choice) == fold(given):
            return choice
    raise Unreadable(f"is none of {', '.join(choices)}")


def _readings(text: str) -> list[Any]:
    """A query string cannot tell the number 3 from the text "3"."""
    with suppress(InvalidInput):
        return [clean(text), clean_json(parse_json(text))]
    return [clean(text)]

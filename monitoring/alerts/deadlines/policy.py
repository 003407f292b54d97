"""The owner, deadline and holidays that apply to a table, with what it inherits from its source filled in."""

from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec
from django.db.models import Aggregate, Exists, Func, Q, QuerySet, TextField

from loadmanagement.models import UsedTable
from loadmanagement.tables.schedules import in_words, is_none
from monitoring.alerts.models import SourceExpectation
from monitoring.lineage.models import Product
from yres.lib.input.names import fold
from yres.lib.input.table_names import full_name
from yres.lib.wording import duration


class Policy(NamedTuple):
    id: int
    environment_id: int
    # Its source, schema and table.
    names: tuple[str, str, str]
    active: bool
    owner: str
    deadline: str
    zone: str
    max_age_seconds: int | None
    registered_at: datetime
    holidays: str = ""
    # Whether its deadline or maximum age is its source's.
    is_inherited: bool = False

    @property
    def name(self) -> str:
        return full_name(*self.names)

    @property
    def source(self) -> str:
        return self.names[0]

    @property
    def is_expected(self) -> bool:
        return self.active and bool(self.max_age_seconds or self.deadline)

    @property
    def in_words(self) -> str:
        return terms_in_words(self.deadline, self.zone, self.max_age_seconds, self.holidays)

    def under(self, other: "Policy") -> "Policy":
        """This table, held to a product's deadline. It keeps its holidays if the product names none."""
        return self._replace(
            active=True,
            deadline=other.deadline,
            zone=other.zone,
            max_age_seconds=other.max_age_seconds,
            holidays=other.holidays or self.holidays,
            registered_at=max(self.registered_at, other.registered_at),
        )


def terms_in_words(deadline: str, zone: str, max_age_seconds: int | None, holidays: str) -> str:
    if not (max_age_seconds or deadline):
        return ""
    words = (
        f"At most {duration(max_age_seconds)} old" if max_age_seconds else f"Due {in_words(deadline, zone)}"
    )
    return f"{words}, except on holidays in {holidays.upper()}" if holidays else words


class _AsJson(Aggregate):
    """All rows as one text. Thousands are read from it several times as fast as from the ORM."""

    template = "coalesce(json_agg(json_build_array(%(expressions)s)), '[]')::text"
    output_field = TextField()


_decode = msgspec.json.Decoder(list[Policy]).decode


def policies_of(tables: QuerySet[UsedTable]) -> dict[int, Policy]:
    # Plain values, since a page may not load another environment's rows as objects.
    expectations = SourceExpectation.objects.values_list(named=True)
    sources = {(row.environment_id, fold(row.source)): row for row in expectations}
    rows = _AsJson(
        *("id", "environment_id", Func("source", "schema", "table", function="json_build_array"), "active"),
        *("owner", "deadline", "deadline_zone", "max_age_seconds", "registered_at", "holidays"),
    )
    policies = {}
    for own in _decode(tables.aggregate(rows=rows)["rows"] or "[]"):
        pk, env, names, active, owner, deadline, zone, max_age, since, holidays, is_inherited = own
        if sources and (inherited := sources.get((env, fold(names[0])))):
            owner, zone = owner or inherited.owner, zone or inherited.deadline_zone
            holidays = holidays or inherited.holidays
            if not (deadline or max_age):
                deadline, max_age, is_inherited = inherited.deadline, inherited.max_age_seconds, True
        terms = owner, unless_none(deadline), zone, max_age, since, unless_none(holidays), is_inherited
        policies[pk] = own if terms == own[4:] else Policy(pk, env, names, active, *terms)
    return policies


def may_be_expected(environment_id: int) -> Q:
    """Leaves out tables that plainly have no deadline, which saves reading their policies."""
    undecided = Q(deadline="", max_age_seconds=None)
    may_inherit = SourceExpectation.objects.filter(~undecided, environment_id=environment_id)
    return ~undecided | Q(Exists(may_inherit))


def product_policies(products: QuerySet[Product]) -> dict[int, tuple[Policy, list[int]]]:
    """By product, its own policy and the ids of its active tables. It is inactive while it has none."""
    tables = defaultdict(list)
    pairs = Product.tables.through.objects.filter(product__in=products, usedtable__active=True)
    for product_id, table_id in pairs.order_by("usedtable_id").values_list("product_id", "usedtable_id"):
        tables[product_id].append(table_id)
    return {
        p.pk: (
            Policy(
                *(p.pk, p.environment_id, ("", "", p.name), p.pk in tables, p.owner),
                *(unless_none(p.deadline), p.deadline_zone, p.max_age_seconds, p.registered_at),
                unless_none(p.holidays),
            ),
            tables.get(p.pk, []),
        )
        for p in products
    }


@lru_cache(maxsize=1024)
def unless_none(setting: str) -> str:
    return setting and ("" if is_none(setting) else setting.strip())

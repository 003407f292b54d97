"""Health, for queries. `views.sql` has the rule, so the API, the pages and the SQL views give one answer."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from django.db import models
from django.db.models import Count, Func, QuerySet

from loadmanagement.models import UsedTable
from monitoring.lineage.models import Product
from yres.lib.api.lists import Field
from yres.lib.db.statements import Statement, as_array

_health_of_tables = Statement("monitoring.lineage", "health_of_tables")
_health_in_full = Statement("monitoring.lineage", "health_in_full")
_unwell_tables = Statement("monitoring.lineage", "unwell_tables")
_health_of_products = Statement("monitoring.lineage", "health_of_products")
_parts_of_products = Statement("monitoring.lineage", "parts_of_products")


class Health(models.TextChoices):
    """The worst first."""

    FAILED = "failed"
    LATE = "late"
    STALE = "stale"
    SUSPECT = "suspect"
    UNKNOWN = "unknown"
    OK = "ok", "OK"


def _column(view: str, column: str, output: "models.Field[Any, Any]") -> Callable[..., Func]:
    """A column of a view. Call it with the path to the table's or the product's id, if that is not `pk`."""
    template = f"(SELECT h.{column} FROM internal.{view} h WHERE h.id = %(expressions)s)"
    return lambda id="pk": Func(id, template=template, output_field=output)


TableHealth = _column("table_health", "health", models.CharField(choices=Health))
TableHealthCause = _column("table_health", "cause", models.CharField())
ProductHealth = _column("product_health", "health", models.CharField(choices=Health))
ProductHealthCause = _column("product_health", "cause", models.CharField())
LastGoodAt = _column("last_good_load", "finished_at", models.DateTimeField())
DataAsOf = _column("product_health", "data_as_of", models.DateTimeField())


class Diagnosis(NamedTuple):
    health: str
    # It holds no error text, and is None for `ok`.
    cause: str | None
    # The table that the cause names. A product that has only missed its own deadline has none.
    root_id: int | None
    last_good_at: datetime | None


def diagnoses(table_ids: Iterable[int]) -> dict[int, Diagnosis]:
    """By a prepared statement, since planning health takes longer than reading it for a page of tables."""
    return {pk: Diagnosis(*row) for pk, *row in _health_in_full(tables=as_array(table_ids))}


def product_diagnoses(product_ids: Iterable[int]) -> dict[int, Diagnosis]:
    """A product's `last_good_at` is the oldest of its tables'."""
    return {pk: Diagnosis(*row) for pk, *row in _health_of_products(products=as_array(product_ids))}


def with_health(products: Iterable[Any]) -> list[Any]:
    """Gives each product its `health`, `health_cause`, `root_id` and `as_of`."""
    rows = list(products)
    found = product_diagnoses(row.pk for row in rows) if rows else {}
    for row in rows:
        # It may have been deleted meanwhile.
        row.health, row.health_cause, row.root_id, row.as_of = found.get(
            row.pk, (Health.UNKNOWN, None, None, None)
        )
    return rows


def _table_fields(table_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    return {
        pk: {"last_good_at": found.last_good_at, "health": found.health, "health_cause": found.cause}
        for pk, found in diagnoses(table_ids).items()
    }


def _product_fields(product_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    return {
        pk: {"health": found.health, "health_cause": found.cause, "data_as_of": found.last_good_at}
        for pk, found in product_diagnoses(product_ids).items()
    }


_of_table, _of_product = partial(Field, compute=_table_fields), partial(Field, compute=_product_fields)
TABLE_FIELDS = [
    _of_table("last_good_at", LastGoodAt(), help="When its last good load finished."),
    _of_table("health", TableHealth(), help="The first that fits."),
    _of_table("health_cause", TableHealthCause(), help="Names the table at the root."),
]
PRODUCT_FIELDS = [
    _of_product("health", ProductHealth(), help="The worst of its tables' and its own deadline's."),
    _of_product("health_cause", ProductHealthCause(), help="Names the table at the root."),
    _of_product("data_as_of", DataAsOf(), help="The oldest of its tables' last good loads."),
]


def health_of_tables(table_ids: Iterable[int]) -> dict[int, str]:
    return dict(_health_of_tables(tables=as_array(table_ids)))


def unwell_tables(environment_id: int) -> dict[int, str]:
    """The health of each table that is not `ok`. It is the quickest way to know that of all."""
    return dict(_unwell_tables(environment=environment_id))


def health_of_products(environment_id: int, unwell: dict[int, str]) -> dict[int, str]:
    """For a caller that has `unwell_tables` already, so that no table's health is worked out twice."""
    found, worst_first = {}, Health.values
    for pk, table_ids, is_late in _parts_of_products(environment=environment_id):
        healths = {unwell.get(table_id, "ok") for table_id in table_ids} | ({"late"} if is_late else set())
        found[pk] = min(healths, key=worst_first.index, default="unknown")
    return found


def count_by_health(rows: QuerySet[UsedTable] | QuerySet[Product]) -> dict[str, int]:
    """Has every health, the worst first."""
    health = ProductHealth() if rows.model is Product else TableHealth()
    counts = rows.order_by().annotate(health=health).values_list("health").annotate(Count("pk"))
    return dict.fromkeys(Health.values, 0) | dict(counts)

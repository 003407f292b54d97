"""Reads and writes what people say of a product."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from config_log.changes import Changes
from config_log.models import recording
from loadmanagement.models import UsedTable
from loadmanagement.tables import configuration
from loadmanagement.tables.expectations import DeadlineSettings
from loadmanagement.tables.references import References
from loadmanagement.tables.writing import lock_names
from monitoring.lineage.models import Product
from yres.lib.db.statements import insert_rows
from yres.lib.errors import InvalidInput
from yres.lib.input.parameters import Parameter, Parameters, Reading, plain

AS_FOR_TABLES = [setting.name for setting in DeadlineSettings._meta.fields]

PARAMETERS = Parameters(
    Parameter("name", "name", strict=True),
    Parameter("tables", "tables", configuration.table_names, "The names of its tables.", strict=True),
    *(parameter for parameter in configuration.PARAMETERS if parameter.name in AS_FOR_TABLES),
)


def read_settings(given: Any) -> Reading:
    """As for a table, it is null that empties a field."""
    reading = PARAMETERS.read(given)
    nulls = {plain(spelling) for spelling, value in given.items() if value is None}
    for name in AS_FOR_TABLES:
        if plain(name) in nulls:
            reading.values.setdefault(name, Product._meta.get_field(name).get_default())  # type: ignore[union-attr]
    return reading


@transaction.atomic
def save_product(product: Product, settings: dict[str, Any]) -> Product:
    """Add or change a product, as one entry in its history. `tables` holds names."""
    # No table is merged away, and no other product takes the name, until this commits.
    lock_names(product.environment_id)
    if product.pk:
        product.refresh_from_db()
    elif "name" not in settings:
        raise InvalidInput("name is required.")
    names = settings.get("tables")
    if names == [] or (names is None and not product.pk):
        raise InvalidInput("tables must name at least one table.")
    table_ids = References.of(product.environment_id).require(names, "tables") if names else None
    changes = Changes(product.environment)
    changes.set(product, {name: value for name, value in settings.items() if name != "tables"})
    changes.raise_mistakes()
    write_products(product.environment_id, [(product, table_ids)])
    return product


def write_products(environment_id: int, products: Sequence[tuple[Product, list[int] | None]]) -> None:
    """Save valid products, each with the ids of its tables if those change. Hold the lock on names."""
    members = Product.tables.through
    listed = [(product, table_ids) for product, table_ids in products if table_ids]
    with recording(Product.objects.filter(environment_id=environment_id)):
        for product, _ in products:
            product.save()
        members.objects.filter(product__in=[product for product, _ in listed]).delete()
        insert_rows(members, [{"product_id": p.pk, "usedtable_id": pk} for p, ids in listed for pk in ids])


def replace_table(table: UsedTable, into: UsedTable, **signal: Any) -> None:
    """Receives `merging`. A product that has both tables must not get one of them twice."""
    members = Product.tables.through.objects
    members.filter(usedtable=table, product__in=members.filter(usedtable=into).values("product")).delete()

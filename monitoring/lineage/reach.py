"""What an incident reaches: the tables that are built on its own, and the products that use any of them."""

from collections import defaultdict
from typing import Any

from loadmanagement.models import UsedTable
from monitoring.alerts.models import Incident, Symptom
from monitoring.lineage.graph import Graph
from monitoring.lineage.models import Product


def store_reach(graphs: dict[int, Graph]) -> None:
    """`graphs` is by environment. A resolved incident keeps what it reached last."""
    roots: dict[int, set[int]] = defaultdict(set)
    own = Symptom.objects.filter(incident__resolved_at=None, is_effect=False, table__isnull=False)
    for incident_id, table_id in own.values_list("incident", "table"):
        roots[incident_id].add(table_id)
    if not roots:
        return
    products_of = defaultdict(set)
    for table_id, name in Product.tables.through.objects.values_list("usedtable", "product__name"):
        products_of[table_id].add(name)
    changed = []
    for incident in Incident.objects.filter(pk__in=roots).only(
        "environment", "downstream_table_ids", "products"
    ):
        graph, reached = graphs.get(incident.environment_id), roots[incident.pk]
        distances = graph.downstream(reached) if graph else dict.fromkeys(reached, 0)
        downstream = sorted(distances.keys() - reached)
        products = sorted({name for pk in distances.keys() & products_of.keys() for name in products_of[pk]})
        if (downstream, products) != (incident.downstream_table_ids, incident.products):
            incident.downstream_table_ids, incident.products = downstream, products
            changed.append(incident)
    Incident.objects.bulk_update(changed, ["downstream_table_ids", "products"], batch_size=100)


def replace_table(table: UsedTable, into: UsedTable, **signal: Any) -> None:
    """Receives `merging`."""
    incidents = Incident.objects.filter(downstream_table_ids__contains=[table.pk])
    for incident in incidents.only("downstream_table_ids"):
        incident.downstream_table_ids = sorted({*incident.downstream_table_ids, into.pk} - {table.pk})
        incident.save(update_fields=["downstream_table_ids"])

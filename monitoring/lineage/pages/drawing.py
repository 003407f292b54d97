"""Chooses what a table's graph shows, and folds the rest."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from django.utils.safestring import mark_safe

from config_log.admin.pages import address
from config_log.admin.templatetags.console import page_url
from loadmanagement.models import UsedTable
from monitoring.lineage.graph import Graph
from monitoring.lineage.health import diagnoses, with_health
from monitoring.lineage.models import Product
from monitoring.lineage.pages.formats import PROBLEMS, health_tone
from monitoring.lineage.pages.layout import MOST_ROUTED, lay_out

MOST_TABLES = 200
# Of outside datasets, and of products.
MOST_OTHERS = 40


@dataclass
class Box:
    kind: str
    name: str
    # The small line under the name.
    caption: str
    title: str
    health: str = ""
    url: str = ""
    is_chosen: bool = False
    # How many of its inputs and its readers are not drawn.
    more_inputs: int = 0
    more_readers: int = 0
    x: int = 0
    y: int = 0


class Drawing(NamedTuple):
    boxes: list[Box]
    # As SVG, since a template would take too long over thousands.
    lines: str
    is_dense: bool
    width: int
    height: int
    table_count: int


def draw(graph: Graph, up: dict[int, int], down: dict[int, int], root_id: int | None) -> Drawing:
    """`up` and `down` give distances from the chosen table. The way to `root_id` is drawn before all else."""
    tables = _table_boxes(graph, _nearest(graph, up, down, root_id))
    tables[min(up, key=up.__getitem__)].is_chosen = True
    outside = _outside_readers(graph, sorted(tables.keys() & up.keys(), key=lambda pk: (up[pk], pk)))
    products = _product_boxes(tables.keys() & down.keys())

    boxes = [Box("outside", name.rpartition("/")[2] or name, "Outside Yres", name) for name in outside]
    numbers = {pk: number for number, pk in enumerate(tables, len(boxes))}
    edges = [(number, numbers[pk]) for number, readers in enumerate(outside.values()) for pk in readers]
    for pk, box in tables.items():
        inputs = graph.inputs.get(pk, frozenset[int]())
        edges += [(numbers[each], numbers[pk]) for each in inputs & tables.keys()]
        if pk in up:
            box.more_inputs = len(inputs - tables.keys()) + len(graph.outside.get(pk, set()) - outside.keys())
        if pk in down:
            box.more_readers = len(graph.readers.get(pk, set()) - tables.keys())
        boxes.append(box)
    for box, table_ids in products:
        edges += [(numbers[pk], len(boxes)) for pk in table_ids]
        boxes.append(box)

    layout = lay_out(len(boxes), edges)
    for box, corner in zip(boxes, layout.corners, strict=True):
        box.x, box.y = corner
    # A line that leaves a table with a problem has its colour.
    classes = [f"y-{health_tone(box.health)}" if box.health in PROBLEMS else "" for box in boxes]
    lines = "".join(
        f'<path class="{classes[start]}" data-from="{start}" data-to="{end}" d="{path}"/>'
        for (start, end), path in layout.paths.items()
    )
    return Drawing(
        boxes, mark_safe(lines), len(edges) > MOST_ROUTED, layout.width, layout.height, len(tables)
    )


def _nearest(graph: Graph, up: dict[int, int], down: dict[int, int], root_id: int | None) -> list[int]:
    """Takes from both sides in turn, so that thousands of readers do not crowd out the inputs."""
    way = [root_id] if root_id in up else []
    while way and up[way[-1]]:
        way.append(min(pk for pk in graph.readers[way[-1]] if up.get(pk) == up[way[-1]] - 1))
    sides = [sorted(side, key=lambda pk: (side[pk], pk))[:MOST_TABLES] for side in (up, down)]
    in_turn = [pk for pair in zip_longest(*sides) for pk in pair if pk]
    return list(dict.fromkeys([*reversed(way), *in_turn]))[:MOST_TABLES]


def _table_boxes(graph: Graph, table_ids: list[int]) -> dict[int, Box]:
    """Each comes after those that feed it."""
    found = diagnoses(table_ids)
    rows = UsedTable.objects.filter(pk__in=found).values_list("pk", "source", "schema", "table")
    url = address("lineage", table="")
    boxes = {
        pk: Box(
            "table",
            table,
            ".".join(filter(None, (source, schema))),
            f"{graph.names[pk]}\n{found[pk].cause or ''}".strip(),
            found[pk].health,
            f"{url}{pk}",
        )
        for pk, source, schema, table in rows
    }
    return {pk: boxes[pk] for pk in _in_order(graph, boxes.keys())}


def _in_order(graph: Graph, table_ids: Collection[int]) -> list[int]:
    """As `Graph.in_order`, but it walks only the edges that are drawn, and no deeper than `MOST_TABLES`."""
    ordered: dict[int, None] = {}
    seen = set()

    def visit(pk: int) -> None:
        if pk not in seen:
            seen.add(pk)
            for each in sorted(graph.inputs.get(pk, set()).intersection(table_ids)):
                visit(each)
            ordered[pk] = None

    for pk in sorted(table_ids, key=graph.names.__getitem__):
        visit(pk)
    return list(ordered)


def _outside_readers(graph: Graph, table_ids: list[int]) -> dict[str, list[int]]:
    readers: dict[str, list[int]] = {}
    for pk in table_ids:
        for name in sorted(graph.outside.get(pk, ())):
            if name in readers or len(readers) < MOST_OTHERS:
                readers.setdefault(name, []).append(pk)
    return readers


def _product_boxes(table_ids: Collection[int]) -> list[tuple[Box, list[int]]]:
    members = defaultdict(list)
    rows = Product.tables.through.objects.filter(usedtable__in=table_ids)
    for product_id, table_id in rows.values_list("product", "usedtable"):
        members[product_id].append(table_id)
    products = with_health(Product.objects.filter(pk__in=members)[:MOST_OTHERS])
    return [
        (Box("product", each.name, "Product", each.name, each.health, page_url(each)), members[each.pk])
        for each in products
    ]

"""A table's graph, with a list of the tables on it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from config_log.admin.pages import Filters, find, id_field, page_of, render_page, require
from loadmanagement.models import UsedTable
from monitoring.lineage.graph import Graph
from monitoring.lineage.health import diagnoses, health_of_tables
from monitoring.lineage.models import Product
from monitoring.lineage.pages.drawing import draw
from monitoring.lineage.pages.matches import offered_matches

ROWS = 50
DIRECTIONS = {"": "Both ways", "up": "Upstream", "down": "Downstream"}
DEPTHS = {None: "To the ends", 1: "1 step", 2: "2 steps", 3: "3 steps"}


class GraphFilters(Filters):
    table = id_field()
    direction = forms.ChoiceField(required=False, choices=DIRECTIONS)
    depth = forms.IntegerField(required=False, min_value=1)


def lineage(request: HttpRequest) -> HttpResponse:
    require(request, "loadmanagement.view_usedtable")
    filters = GraphFilters.read(request)
    table: Any = find(request, UsedTable.objects.all(), filters["table"])
    if not (table and (found := diagnoses([table.pk]).get(table.pk))):
        messages.warning(request, "Choose a table that exists, and then Lineage.")
        return redirect("admin:monitoring")
    table.health, table.cause, table.root_id, _ = found
    graph = Graph.of(table.environment_id)
    direction, depth = filters["direction"] or "", filters["depth"]
    up = graph.upstream([table.pk], 0 if direction == "down" else depth)
    down = graph.downstream([table.pk], 0 if direction == "up" else depth)
    drawing = draw(graph, up, down, table.root_id)

    related = sorted(
        (distance, side, graph.names[pk], pk)
        for side, distances in (("upstream", up), ("downstream", down))
        for pk, distance in distances.items()
        if distance
    )
    page = page_of(related, filters["page"], ROWS)
    healths = health_of_tables(pk for *_, pk in page.rows)
    outside = {name for pk in up for name in graph.outside.get(pk, ())}
    return render_page(
        request,
        "lineage/graph.html",
        "Lineage",
        table=table,
        drawing=drawing,
        direction=direction,
        directions=DIRECTIONS,
        depth=depth,
        depths=DEPTHS,
        up_count=len(up) - 1,
        down_count=len(down) - 1,
        table_count=len(up.keys() | down.keys()),
        page=page,
        related=[(*row, healths[row[-1]]) for row in page.rows if row[-1] in healths],
        products=Product.objects.filter(tables__in=down.keys()).distinct().only("name"),
        outside=sorted(graph.outside.get(table.pk, ())),
        match_count=len(outside & offered_matches(graph).keys()) if outside else 0,
    )

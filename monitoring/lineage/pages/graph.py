"""A table's graph, and the inputs that may be a registered table."""

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from config_log.admin.pages import Filters, find, id_field, page_of, render_page, require
from config_log.admin.viewer import environment_of
from loadmanagement.models import UsedTable
from loadmanagement.tables import editing
from loadmanagement.tables.writing import lock_names
from monitoring.lineage.graph import Graph
from monitoring.lineage.health import health_of_tables
from monitoring.lineage.models import Product
from monitoring.lineage.pages.drawing import draw
from monitoring.lineage.pages.formats import with_health
from yres.lib.errors import Refusal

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
    table = find(request, with_health(UsedTable.objects.all()), filters["table"])
    if not table:
        messages.warning(request, "Choose a table that exists, and then Lineage.")
        return redirect("admin:monitoring")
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
        match_count=len(outside & graph.likely_matches().keys()) if outside else 0,
    )


class Match(forms.Form):
    name = forms.CharField(strip=False)
    table = forms.IntegerField(min_value=1, max_value=2**63 - 1)


def matches(request: HttpRequest) -> HttpResponse:
    require(request, "loadmanagement.view_usedtable")
    if request.method == "POST":
        _accept(request)
        return redirect(request.get_full_path())
    graph = Graph.of(environment_of(request).pk)
    page = page_of(list(graph.likely_matches().items()), Filters.read(request)["page"], ROWS)
    readers: dict[str, list[int]] = {name: [] for name, _ in page.rows}
    for pk, names in sorted(graph.outside.items()):
        for name in names & readers.keys():
            readers[name].append(pk)
    rows = [
        {
            "name": name,
            "tables": [(pk, graph.names[pk]) for pk in table_ids],
            "reader": (readers[name][0], graph.names[readers[name][0]]),
            "more_readers": len(readers[name]) - 1,
        }
        for name, table_ids in page.rows
    ]
    return render_page(request, "lineage/matches.html", "Inputs to match", page=page, rows=rows)


def _accept(request: HttpRequest) -> None:
    """The input's name becomes an alias of the table."""
    require(request, "loadmanagement.change_usedtable")
    form = Match(request.POST)
    if not form.is_valid():
        messages.error(request, "Nothing was saved. Choose a table.")
        return
    name, environment = form.cleaned_data["name"], environment_of(request)
    try:
        with transaction.atomic():
            # Nobody else adds an alias between our reading them and writing them.
            lock_names(environment.pk)
            table = get_object_or_404(environment.tables, pk=form.cleaned_data["table"])
            editing.save_one(environment.pk, table.pk, {"aliases": [*table.aliases, name]})
    except Refusal as refusal:
        messages.error(request, f"Nothing was saved. {refusal}")
    except ValidationError as error:
        messages.error(request, f"Nothing was saved. {error.messages[0]}")
    else:
        messages.success(request, f"{name} is now an alias of {table}.")

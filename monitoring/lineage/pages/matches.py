"""The outside datasets that may be a registered table. A person says whether they are."""

from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from config_log.admin.pages import Filters, page_of, render_page, require
from config_log.admin.viewer import environment_of
from config_log.models import Environment
from loadmanagement.tables import editing
from loadmanagement.tables.writing import lock_names
from monitoring.lineage.graph import Graph
from monitoring.lineage.models import DismissedMatch
from yres.lib.errors import InvalidInput, Refusal

ROWS = 50


class MatchFilters(Filters):
    dismissed = forms.BooleanField(required=False)


class Answer(forms.Form):
    name = forms.CharField(strip=False)
    table = forms.IntegerField(min_value=1, max_value=2**63 - 1, required=False)


def offered_matches(graph: Graph) -> dict[str, list[int]]:
    """The likely matches, without the tables that somebody has ruled out."""
    dismissed = DismissedMatch.objects.filter(table__environment=graph.environment_id)
    pairs = set(dismissed.values_list("dataset", "table"))
    return {
        name: left
        for name, table_ids in graph.likely_matches.items()
        if (left := [pk for pk in table_ids if (name, pk) not in pairs])
    }


def matches(request: HttpRequest) -> HttpResponse:
    require(request, "loadmanagement.view_usedtable")
    if request.method == "POST":
        _answer(request)
        return redirect(request.get_full_path())
    filters, graph = MatchFilters.read(request), Graph.of(environment_of(request).pk)
    offered = offered_matches(graph)
    dismissed = {name: ids for name, ids in graph.likely_matches.items() if name not in offered}
    page = page_of(list((dismissed if filters["dismissed"] else offered).items()), filters["page"], ROWS)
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
    return render_page(
        request,
        "lineage/matches.html",
        "Inputs to match",
        page=page,
        rows=rows,
        shows_dismissed=filters["dismissed"],
        dismissed_count=len(dismissed),
    )


def _answer(request: HttpRequest) -> None:
    require(request, "loadmanagement.change_usedtable")
    form, environment = Answer(request.POST), environment_of(request)
    act = _ACTIONS.get(request.POST.get("answer", ""), _accept)
    try:
        if not form.is_valid():
            raise InvalidInput("Choose an input and a table from the list.")
        with transaction.atomic():
            # Nobody else adds an alias, or merges a table away, until this commits.
            lock_names(environment.pk)
            done = act(environment, form.cleaned_data["name"], form.cleaned_data["table"])
    except Refusal as refusal:
        messages.error(request, f"Nothing was saved. {refusal}")
    except ValidationError as error:
        messages.error(request, f"Nothing was saved. {error.messages[0]}")
    else:
        messages.success(request, done)


def _accept(environment: Environment, name: str, table_id: int | None) -> str:
    if not table_id:
        raise InvalidInput("Choose a table.")
    table = get_object_or_404(environment.tables, pk=table_id)
    editing.save_one(environment.pk, table.pk, {"aliases": [*table.aliases, name]})
    return f"{name} is now an alias of {table}."


def _dismiss(environment: Environment, name: str, table_id: int | None) -> str:
    table_ids = offered_matches(Graph.of(environment.pk)).get(name, ())
    DismissedMatch.objects.bulk_create(DismissedMatch(dataset=name, table_id=pk) for pk in table_ids)
    return f"{name} stays an outside dataset."


def _offer_again(environment: Environment, name: str, table_id: int | None) -> str:
    DismissedMatch.objects.filter(table__environment=environment, dataset=name).delete()
    return f"{name} is offered again."


_ACTIONS: dict[str, Callable[[Environment, str, int | None], str]] = {"no": _dismiss, "again": _offer_again}

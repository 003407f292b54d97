"""What other pages show of health, inputs and checks: `{% load lineage %}`."""

from collections import Counter
from typing import Any

from django import template
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import BooleanField, Count, Func, Prefetch, Q

from config_log.admin.pages import page_of
from config_log.admin.viewer import environment_of
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.models import Incident
from monitoring.lineage.graph import Graph, environments_with_lineage
from monitoring.lineage.health import Health, diagnoses, health_of_products, health_of_tables, with_health
from monitoring.lineage.models import Check, CheckResult, Product
from monitoring.lineage.pages import formats
from monitoring.lineage.reads import inputs_read

ROWS, FEW_ROWS, RESULTS = 20, 5, 30

register = template.Library()

for function in (
    formats.health_badge,
    formats.health_mark,
    formats.health_tone,
    formats.health_icon,
    formats.health_label,
):
    register.filter(function.__name__, function)


class _IsFailing(Func):
    template = "EXISTS (SELECT FROM internal.failing_check f WHERE f.check_id = %(expressions)s)"
    output_field = BooleanField()


def _page_number(context: template.Context, parameter: str) -> int:
    text = context["request"].GET.get(parameter, "")
    return int(text) if text.isdecimal() and len(text) < 7 else 1


@register.simple_tag(takes_context=True)
def page_link(context: template.Context, parameter: str, number: int) -> str:
    """Each card counts its pages in a parameter of its own."""
    query = context["request"].GET.copy()
    query[parameter] = number
    return f"?{query.urlencode()}"


@register.inclusion_tag("lineage/overview.html", takes_context=True)
def health_overview(context: template.Context, unwell: dict[int, str]) -> dict[str, Any]:
    """`unwell` is what `unwell_tables` gives."""
    environment = environment_of(context["request"])
    tables = environment.tables.aggregate(count=Count("pk"), retired=ArrayAgg("pk", filter=Q(active=False)))
    retired = set(tables["retired"] or ())
    counts = Counter(health for pk, health in unwell.items() if pk not in retired)
    counts[Health.OK] = tables["count"] - len(retired) - counts.total()
    products = {product.pk: product for product in Product.objects.filter(environment=environment)}
    healths = health_of_products(environment.pk, unwell)
    troubled = [
        {"product": product, "health": health}
        for health in Health.values
        for pk, product in products.items()
        if healths.get(pk) == health != Health.OK
    ]
    return {
        "counts": {health: counts[health] for health in Health.values if counts[health]},
        "product_count": len(products),
        "well_count": len(products) - len(troubled),
        "troubled": troubled[:FEW_ROWS],
    }


@register.inclusion_tag("lineage/cause.html")
def health_cause(table: Any) -> dict[str, Any]:
    """For a table that has been given the `health`, `cause` and `root_id` of its `Diagnosis`."""
    incidents = Incident.objects.filter(resolved_at=None, symptoms__table=table, symptoms__cleared_at=None)
    return {"table": table, "incidents": incidents.distinct().order_by("pk")[:FEW_ROWS]}


@register.inclusion_tag("lineage/checks.html", takes_context=True)
def table_checks(context: template.Context, table: UsedTable) -> dict[str, Any]:
    # Of two results with one time the failed one counts, so it is the later here.
    latest = CheckResult.objects.order_by("-datetime", "passed", "severity").defer("log")[:RESULTS]
    checks = (
        Check.objects.filter(table=table)
        .annotate(is_failing=_IsFailing("pk"))
        .order_by("-is_failing", "name")
        .prefetch_related(Prefetch("results", latest, to_attr="latest"))
    )
    page = page_of(checks, _page_number(context, "checks"), ROWS)
    return {"table": table, "page": page, "request": context["request"]}


@register.inclusion_tag("lineage/inputs.html", takes_context=True)
def load_inputs(context: template.Context, load: LoadLog) -> dict[str, Any]:
    if not load.input_keys and load.environment_id not in environments_with_lineage():
        return {}
    graph = Graph.of(load.environment_id)
    read, outside = inputs_read(load, graph)
    inputs = sorted((graph.names[pk], pk, latest) for pk, latest in read.items())
    page = page_of(
        [*inputs, *((name, None, None) for name in sorted(outside))], _page_number(context, "inputs"), ROWS
    )
    healths = health_of_tables(pk for _, pk, _ in page.rows if pk)
    rows = [
        {
            "name": name,
            "id": pk,
            "read": latest,
            "age": latest and latest.finished_at and load.happened_at - latest.finished_at,
            "health": healths.get(pk or 0),
        }
        for name, pk, latest in page.rows
    ]
    return {"load": load, "page": page, "rows": rows, "request": context["request"]}


@register.inclusion_tag("lineage/incident.html", takes_context=True)
def incident_reach(context: template.Context, incident: Incident) -> dict[str, Any]:
    symptoms = incident.symptoms.filter(table__isnull=False)
    if not (incident.downstream_table_ids or incident.products or incident.kind == IncidentKind.STALE_INPUT):
        return {}
    graph = Graph.of(incident.environment_id)
    root_ids = set(symptoms.filter(is_effect=False).values_list("table", flat=True))
    affected = set(symptoms.filter(cleared_at=None, dismissal=None).values_list("table", flat=True))
    if incident.kind == IncidentKind.STALE_INPUT:
        # Its own tables are only stale. The root has no problem of its own, or it would have the incident.
        stale = [each for each in diagnoses(affected).values() if each.health == Health.STALE]
        root_ids = {each.root_id for each in stale if each.root_id}
    steps = _steps(graph, set() if incident.resolved_at else affected)
    page = page_of(steps, _page_number(context, "again"), ROWS)
    roots = sorted((graph.names[pk], pk) for pk in root_ids & graph.names.keys())
    healths = health_of_tables([*(pk for _, _, pk in page.rows), *(pk for _, pk in roots[:FEW_ROWS])])
    products = with_health(
        Product.objects.filter(environment=incident.environment_id, name__in=incident.products)
    )
    return {
        "is_shown": True,
        "incident": incident,
        "roots": [(*row, healths[row[-1]]) for row in roots[:FEW_ROWS] if row[-1] in healths],
        "more_roots": max(len(roots) - FEW_ROWS, 0),
        "products": sorted(products, key=lambda product: Health.values.index(product.health)),
        "page": page,
        "steps": [(*row, healths[row[-1]]) for row in page.rows if row[-1] in healths],
        "step_count": len(steps),
        "request": context["request"],
    }


def _steps(graph: Graph, table_ids: set[int]) -> list[tuple[int, str, int]]:
    """These tables and all that they feed, by step, name and id. Those of one step can run side by side."""
    steps: dict[int, int] = {}
    for pk in graph.in_order(graph.downstream(table_ids & graph.names.keys())):
        steps[pk] = 1 + max((steps.get(each, 0) for each in graph.inputs.get(pk, ())), default=0)
    return sorted((step, graph.names[pk], pk) for pk, step in steps.items())

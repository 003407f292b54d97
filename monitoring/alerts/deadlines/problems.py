"""The stage of the sweep that opens incidents for late products."""

from monitoring.alerts.deadlines.policy import Policy
from monitoring.alerts.incidents.problems import Problem, Snapshot, due_in_words
from monitoring.alerts.kinds import IncidentKind
from yres.lib.causes import Cause

# What keeps a table from loading, the gravest first.
OBSTACLES = (IncidentKind.FAILED, IncidentKind.STUCK, IncidentKind.BLOCKED, IncidentKind.LATE)


def add_late_products(snapshot: Snapshot, problems: list[Problem]) -> list[Problem]:
    """A product joins the incident of what holds it up. If nothing is known to, it has one of its own."""
    obstacles = sorted(
        (problem for problem in problems if problem.table_id and problem.kind in OBSTACLES),
        key=lambda problem: OBSTACLES.index(problem.kind),
    )
    late = []
    for product, tables in snapshot.late_products.values():
        ids, graph = {table.policy.id for table in tables}, snapshot.graphs.get(product.environment_id)
        upstream = graph.upstream(ids) if graph else ids
        obstacle = next((problem for problem in obstacles if problem.table_id in upstream), None)
        first, *others = sorted(table.policy.name for table in tables)
        more = f" and {len(others)} more" if others else ""
        late.append(
            Problem(
                product.environment_id,
                IncidentKind.LATE,
                product_cause(product),
                product.name,
                f"{due_in_words(product)} It waits for {first}{more}.",
                min(table.due_at for table in tables),
                root=(obstacle.root or obstacle.key) if obstacle else None,
            )
        )
    return problems + late


def product_cause(product: Policy) -> Cause:
    return Cause(f"product {product.id}")

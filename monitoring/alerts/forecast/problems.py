"""The stage of the sweep that opens `at_risk` incidents, and lets them become `late` ones."""

import math
from datetime import timedelta

from monitoring.alerts.deadlines.policy import Policy
from monitoring.alerts.deadlines.problems import OBSTACLES, product_cause
from monitoring.alerts.forecast.chains import chains_of, doing
from monitoring.alerts.forecast.method import State
from monitoring.alerts.forecast.models import Forecast
from monitoring.alerts.incidents.problems import Problem, Snapshot, cause_of_lateness, due_in_words
from monitoring.alerts.kinds import IncidentKind
from yres.lib.wording import duration

# The text is stored, and a finer figure would change at every sweep.
_ROUND_TO = timedelta(minutes=10)


def add_risks(snapshot: Snapshot, problems: list[Problem]) -> list[Problem]:
    problems = [p._replace(was=IncidentKind.AT_RISK) if p.kind == IncidentKind.LATE else p for p in problems]
    forecasts = list(Forecast.objects.filter(at_risk=True, due_at__gt=snapshot.now))
    if not forecasts:
        return problems
    by_key = {problem.key: problem for problem in problems}
    found: dict[int, Problem] = {}
    # Shorter chains come first, so that a table's problem is known before those of what is built on it.
    for forecast, chain in sorted(
        zip(forecasts, chains_of(forecasts), strict=True),
        key=lambda pair: (len(pair[1]), not pair[0].table_id),
    ):
        table_ids = [link.table_id for link in chain if link.table_id]
        policy = (
            snapshot.products[forecast.product_id][0] if forecast.product_id in snapshot.products else None
        )
        policy = policy or snapshot.tables.get(forecast.table_id or 0)
        if not (policy and chain and snapshot.tables.keys() >= set(table_ids)):
            continue
        # One cause is one incident: it joins that of a failure in its chain, or of a table at risk there.
        obstacles = (by_key.get((kind, pk)) for kind in OBSTACLES for pk in table_ids)
        root = next(filter(None, (*obstacles, *map(found.get, table_ids))), None)
        problem = Problem(
            policy.environment_id,
            IncidentKind.AT_RISK,
            cause_of_lateness(policy) if forecast.table_id else product_cause(policy),
            policy.name,
            _detail(policy, forecast, chain[0], snapshot.tables[table_ids[0]].name),
            snapshot.now,
            table_id=forecast.table_id,
            load_id=chain[0].load_id,
            root=(root.root or root.key) if root else None,
        )
        if (IncidentKind.LATE, problem.subject) not in by_key:
            problems.append(problem)
            if forecast.table_id:
                found[forecast.table_id] = problem
    return problems


def _detail(policy: Policy, forecast: Forecast, first: Forecast, first_name: str) -> str:
    late_by = math.ceil((forecast.expected_at - (forecast.due_at or forecast.expected_at)) / _ROUND_TO)
    load = f"Load {first.load_id} of {first_name}" if first.load_id else f"The load of {first_name}"
    holds_up = f"{load} {doing(first)}"
    if first.state == State.USUAL and forecast.due_at and first.starts_at > forecast.due_at:
        holds_up = f"No load of {first_name} is expected before the deadline"
    if first.state == State.RUNNING and first.usual_start and first.starts_at - first.usual_start > _ROUND_TO:
        holds_up += f", and started {duration(first.starts_at - first.usual_start)} later than usual"
    terms = policy.in_words if policy.max_age_seconds else due_in_words(policy).rstrip(".")
    about = duration(late_by * _ROUND_TO).removesuffix(" 00s")
    return f"{holds_up}. {terms}, and expected about {about} late."

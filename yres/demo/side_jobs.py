"""Jobs outside the night's workflow: two that slow down for months, and a chain that is held up now."""

from datetime import datetime, timedelta
from random import Random
from typing import Any

from django.utils import timezone

from config_log.models import Environment
from loadmanagement.models import UsedTable
from monitoring.ingest.reports import read_report
from monitoring.ingest.writing import write_load_statuses
from monitoring.lineage.models import Product
from monitoring.lineage.products import save_product

_DAY, _MINUTE = timedelta(days=1), timedelta(minutes=1)
# By table: its owner, for how many nights it has run, and its first and last minutes and rows.
_SLOWING = {
    "Finance.gl.Consolidation": ("Finance data", 360, (14, 96), (310_000, 2_100_000)),
    "ERP.stock.Valuation": ("Supply chain data", 84, (7, 12), (180_000, 184_000)),
}
_ROUTES, _PLAN = "Transport.planning.Routes", "DWH.mart.DeliveryPlan"
_DAYS_OF_ROUTES = 14

Report = dict[str, Any]


def play_slowing_loads(environment: Environment, last_night: datetime) -> None:
    """They start two hours before the night's workflow, and are due when that starts."""
    random, reports = Random(2), []
    for name, (owner, nights, minutes, rows) in _SLOWING.items():
        _register(environment, name, owner, f"{last_night:%H:%M}")
        for night in range(nights):
            share, noise = night / (nights - 1), random.uniform(0.96, 1.04)
            start = last_night - (nights - 1 - night) * _DAY - 120 * _MINUTE
            runtime, count = (noise * (first + share * (last - first)) for first, last in (minutes, rows))
            reports += _load(name, start, runtime * _MINUTE, round(count))
    _send(environment, reports, last_night)


def play_held_up_chain(environment: Environment, now: datetime) -> None:
    """Its times follow from `now`, so that the demo has something at risk at any hour."""
    random, reports, local = Random(3), [], timezone.localtime(now)
    due_at = local.replace(minute=local.minute // 15 * 15, second=0, microsecond=0) + 60 * _MINUTE
    _register(environment, _ROUTES, "Supply chain data", "")
    _register(environment, _PLAN, "BI platform", f"{due_at:%H:%M}")
    for days_ago in range(_DAYS_OF_ROUTES, 0, -1):
        start, runtime = due_at - days_ago * _DAY - 210 * _MINUTE, random.uniform(42, 48) * _MINUTE
        reports += _load(_ROUTES, start, runtime, random.randrange(5200, 5600))
        start, runtime = start + runtime + _MINUTE, random.uniform(52, 58) * _MINUTE
        reports += _load(_PLAN, start, runtime, random.randrange(41_000, 43_000), Inputs=[_ROUTES])
    _send(environment, reports, now - _DAY)
    started_at = now - 15 * _MINUTE
    _send(environment, _load(_ROUTES, started_at, _DAY, 0)[:1], started_at)
    settings = {
        "name": "Delivery plan",
        "owner": "Transport",
        "deadline": f"{due_at:%H:%M}",
        "tables": [_PLAN],
    }
    save_product(Product(environment=environment), settings)


def _register(environment: Environment, name: str, owner: str, deadline: str) -> None:
    source, schema, table = name.split(".")
    UsedTable.objects.create(
        environment=environment,
        source=source,
        schema=schema,
        table=table,
        target=f"{source}_{table}",
        triggers=["Own schedule"],
        owner=owner,
        deadline=deadline,
    )


def _load(name: str, start: datetime, runtime: timedelta, rows: int, **more: Any) -> list[Report]:
    source, schema, table = name.split(".")
    run = {"PipelineID": f"{table}-{start:%Y%m%d%H%M}", "Source": source, "Schema": schema, "Table": table}
    return [
        run | {"Step": "Start load", "DateTime": start, "PipelineName": f"Build {table}", **more},
        run | {"Step": "End load", "Status": "Succeeded", "DateTime": start + runtime, "Rows": rows},
    ]


def _send(environment: Environment, reports: list[Report], now: datetime) -> None:
    write_load_statuses(environment.pk, [read_report(report) for report in reports], now=now)

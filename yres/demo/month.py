"""Fills the Demo environment."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from random import Random

from django.db import transaction
from django.utils import timezone

from config_log.models import Environment
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.findings.checks import check
from monitoring.alerts.forecast.sweep import update_forecasts
from monitoring.alerts.trends.sweep import measure_growth
from monitoring.warehouse.sizes import report_size
from yres.demo import estate
from yres.demo.marts import add_products, run_checks
from yres.demo.mishaps import NONE, Mishap, mishap_of
from yres.demo.orchestrator import Orchestrator
from yres.demo.service_levels import UNDECIDED, record_the_past
from yres.demo.side_jobs import play_held_up_chain, play_slowing_loads

NAME = "Demo"
NIGHTS = 30

_SHOP_INTERVAL = timedelta(hours=3)
# Counted back from now. Until three days ago, the shop loaded once a day.
_SHOP_ROUNDS = [*range(24), *range(24, 8 * NIGHTS, 8)]
# By then the last night and its rerun are over.
_LENGTH_OF_NIGHT = timedelta(hours=1)
# A table that loads by delta holds about a year of them.
_DELTAS_HELD = 365

# Takes a workflow's name, its trigger and its start.
Begin = Callable[[str, str, datetime], Orchestrator]


@transaction.atomic
def fill_demo(now: datetime) -> bool:
    """Make the demo, whole or not at all. An environment of that name which has tables is left alone."""
    Environment.objects.get_or_create(name__iexact=NAME, defaults={"name": NAME, "alerts_enabled": False})
    # Locked, so that of two machines that start together only one fills it.
    environment = Environment.objects.select_for_update(no_key=True).get(name__iexact=NAME)
    if environment.tables.exists():
        return False
    if environment.alerts_enabled:
        environment.alerts_enabled = False
        environment.save()
    for table in estate.TABLES:
        _register(environment, table)
    begin = partial(Orchestrator, environment.pk, now=now, random=Random(1))
    last_night = _last_night(now)
    for nights_ago in reversed(range(NIGHTS)):
        _play_night(begin, last_night - timedelta(days=nights_ago), nights_ago)
    for rounds_ago in reversed(_SHOP_ROUNDS):
        _play_shop(begin, now - timedelta(seconds=100) - rounds_ago * _SHOP_INTERVAL, rounds_ago)
    # Sweeps look only at loads that changed lately, and these are backdated.
    check(list(LoadLog.objects.filter(environment=environment).values_list("pk", flat=True)))
    play_slowing_loads(environment, last_night)
    play_held_up_chain(environment, now)
    run_checks(environment)
    add_products(environment)
    _report_sizes(environment)
    first_night = last_night - timedelta(days=NIGHTS - 1)
    record_the_past(environment, first_night, now - 22 * _SHOP_INTERVAL, now)
    update_forecasts(now)
    measure_growth(now)
    return True


def _register(environment: Environment, table: estate.Table) -> None:
    source = table.source
    is_nightly = source.trigger == estate.NIGHTLY
    UsedTable.objects.create(
        environment=environment,
        source=source.name,
        schema=source.schema,
        table=table.name,
        target=table.target,
        load_type=table.load_type,
        source_type=source.kind,
        triggers=[source.trigger],
        owner=source.owner,
        deadline="06:00" if is_nightly and table.name not in UNDECIDED else "",
        max_age_seconds=None if is_nightly else 4 * 3600,
    )


def _last_night(now: datetime) -> datetime:
    latest = timezone.localtime(now - _LENGTH_OF_NIGHT)
    start = latest.replace(hour=2, minute=0, second=0, microsecond=0)
    return start if start <= latest else start - timedelta(days=1)


def _play_night(begin: Begin, start: datetime, nights_ago: int) -> None:
    mishaps = {table: mishap_of(table, nights_ago) for table in estate.NIGHT_TABLES}
    night = begin("Nightly warehouse load", estate.NIGHTLY, start)
    night.load(mishaps, lanes=2)
    night.publish(estate.MARTS)
    night.finish()
    delays = {
        table: m.failure.rerun_after for table, m in mishaps.items() if m.failure and m.failure.rerun_after
    }
    if delays:
        rerun = begin(
            "Rerun failed tables", estate.NIGHTLY, night.clock + timedelta(minutes=max(delays.values()))
        )
        rerun.load(dict.fromkeys(delays, NONE), lanes=2)
        rerun.finish()


def _play_shop(begin: Begin, start: datetime, rounds_ago: int) -> None:
    """The round before this one hung on a table, so this one, which is still running, skips it."""
    tables = {
        table: Mishap(hangs=rounds_ago == 1 and table.name == "page_views") for table in estate.SHOP_TABLES
    }
    shop = begin("Webshop intraday", estate.INTRADAY, start)
    shop.load(tables, lanes=2)
    shop.finish()


def _report_sizes(environment: Environment) -> None:
    """As pipelines do for a warehouse that Yres does not connect to."""
    registered = {table.target: table for table in environment.tables.all()}
    for table in estate.TABLES:
        rows = table.rows * (_DELTAS_HELD if table.load_type == "DELTA" else 1)
        report_size(
            registered[table.target], table_bytes=rows * 240, index_bytes=rows * 56, record_count=rows
        )

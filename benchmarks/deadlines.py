"""Deliveries, the forecast and trends at 6,000 tables and a year, and how well the forecast warns."""

from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

import requests

from benchmarks.alerts import sweep
from benchmarks.harness import Bench
from benchmarks.history import SWEEP_ALL, TABLES, table_name
from benchmarks.pages import LIMIT_MS, get, log_in, median_ms
from benchmarks.reading import time_queries
from monitoring.alerts.forecast.habits import MINUTE
from tests.monitoring.alerts.forecast.synthetic_estates import FORECAST, RULES, score
from tests.support.server import Stack

NIGHTS, DAYS = 7, 366
# The forecast was tuned on seeds below 1,000.
FIRST_FRESH_SEED, ESTATES = 2_000_000, 100

# A third land just before their deadline, a third half a day before it, and a third have a maximum age.
_DEADLINES = """
    UPDATE loadmanagement_usedtable SET owner = 'Team ' || id % 40,
        holidays = CASE WHEN id % 2 = 0 THEN 'NL' ELSE '' END,
        deadline = CASE id % 3 WHEN 2 THEN '' ELSE to_char(now() + id % 3 * interval '12h', 'HH24:00') END,
        max_age_seconds = CASE id % 3 WHEN 2 THEN 26 * 3600 END
"""
# Each table reads the two of its source that started five minutes before it, which makes chains of seven.
_CHAINS = """
    UPDATE loadmanagement_usedtable t SET depends_on = ARRAY(
        SELECT concat_ws('.', source, schema, "table") FROM loadmanagement_usedtable
        WHERE id IN (t.id - 30, t.id - 31) AND source = t.source AND id % 200 < t.id % 200
    )
"""
# A sweep reads the loads of only so many tables, so only those get a long past: a year for the first 100,
# in which they slow down and grow, and six weeks for the rest.
_OLDER_LOADS = """
    INSERT INTO loadmanagement_loadlog (
        environment_id, table_id, process, status, started_at, happened_at, finished_at, last_report_at,
        heard_at, changed_at, copied_rows, holds_lock, overlap, voided, evidence
    )
    SELECT environment_id, table_id, process, 'SUCCEEDED', at, at, ended_at, ended_at,
           ended_at, ended_at, copied_rows * 50 * share, false, false, false, '{}'
    FROM generate_series(%(days)s - %(nights)s, 1, -1) back
    JOIN loadmanagement_loadlog first ON first.id <= 750 AND (first.id <= 100 OR back <= 42 - %(nights)s),
    LATERAL (SELECT started_at - back * interval '24h' AS at, 1 - back / 400.0 AS share) day,
    LATERAL (SELECT at + (finished_at - started_at) * share AS ended_at) ending
    ORDER BY at
"""
_ALL_HAVE_LOADED = """
    UPDATE loadmanagement_loadlog SET changed_at = now()
    WHERE id IN (SELECT latest_load_id FROM loadmanagement_usedtable);
    UPDATE alerts_learnedhabit SET basis = NULL, learned_at = now() - interval '1 day';
    DELETE FROM alerts_growth
"""
# The Trends page reads what sweeps have measured, so every table gets a copy of one real trend.
_ALL_GROW = """
    INSERT INTO alerts_growth (
        table_id, environment_id, measured_at, is_outdated, runtime, seconds_added, rows, times_larger
    )
    SELECT t.id, g.environment_id, measured_at, false, runtime, seconds_added + t.id, runtime, t.id
    FROM loadmanagement_usedtable t, (
        SELECT * FROM alerts_growth ORDER BY seconds_added DESC NULLS LAST LIMIT 1
    ) g
    ON CONFLICT DO NOTHING
"""
# The last loads were some three hours ago, so each table gets too old before its next.
_ALL_AT_RISK = "UPDATE loadmanagement_usedtable SET deadline = '', holidays = '', max_age_seconds = 12 * 3600"
# Sweeps have recorded the nights that have loads. The rest of the year repeats those.
_A_YEAR = """
    INSERT INTO alerts_delivery (
        period_id, environment_id, table_id, cycle_end, due_at, day, begins_at, outcome, delivered_at,
        load_id, margin_seconds, excuse, retroactive, product_id
    )
    SELECT period_id, environment_id, table_id, cycle_end - back, due_at - back, day - back, begins_at - back,
           outcome, delivered_at - back, load_id, margin_seconds, excuse, retroactive, product_id
    FROM generate_series(%(days)s / %(nights)s, 1, -1) round,
         LATERAL (SELECT round * %(nights)s * interval '1 day' AS back) shift, alerts_delivery
    ORDER BY 5 ON CONFLICT DO NOTHING
"""
_ALL_FALL_DUE = """
    WITH last AS (SELECT period_id, max(cycle_end) AS at FROM alerts_delivery GROUP BY 1), forgotten AS (
        DELETE FROM alerts_delivery d USING last WHERE d.period_id = last.period_id AND cycle_end = at
    )
    UPDATE alerts_deadlineperiod SET recorded_until = at - interval '1 second', next_at = at
    FROM last WHERE id = period_id
"""
_SUM_UP_DELIVERIES = """
from django.db.models.functions import TruncMonth
from monitoring.alerts.deadlines.tallies import write_tallies
from monitoring.alerts.models import Delivery
write_tallies(Delivery.objects.values_list("period", TruncMonth("day")).distinct())
"""
# Recording that 6,000 deadlines have changed is no part of a night on which they are at risk.
_RECORD = """
from django.utils import timezone
from monitoring.alerts.deadlines.record import record_deliveries
record_deliveries(timezone.now())
"""
PAGES = """
    service-levels/?month={month}
    service-levels/?month={month}&by=source
    service-levels/?month={month}&by=table
    service-levels/?month={month}&by=product
    service-levels/?month={month}&by=table&owner=team+7
    service-levels/?month={month}&table=43
    service-levels/?month={month}&day={month}-15
    service-levels/deliveries/{late}/
    ?page=1
    ?night={night}
    loadmanagement/usedtable/
    loadmanagement/monitoring/?table=43
    lineage/product/
    lineage/product/1/change/
    alerts/sourceexpectation/late/
    status/
    forecast/
    forecast/?q=table_59
    forecast/?table=199
    trends/
    trends/?by=larger&p=200
"""
PAGES_AT_RISK = ("?page=1", "status/", "forecast/")
CALLS = ("deliveries", "deliveries?table_id=43", "deliveries?outcome=missed", "tables", "products")
QUERIES = """
    Monitoring.vwDeliveries WHERE Environment = 'Production' AND DueAt > {yesterday}
    Monitoring.vwDeliveries WHERE TableID = 43
    Monitoring.vwDeliveries WHERE Outcome = 'missed' AND DueAt > now() - interval '7 days'
    Monitoring.vwForecasts WHERE AtRisk
    Monitoring.vwUsedTables
"""


def run(bench: Bench) -> None:
    _speed(bench)
    _warnings(bench)


def _speed(bench: Bench) -> None:
    nights, days = NIGHTS, max(round(DAYS * bench.scale), 70)
    stack = bench.own_history(nights)
    http = stack.http(stack.key("Production"))
    _add_products(stack, http)
    stack.sql(_DEADLINES)
    stack.sql(_CHAINS)
    sweeps = [sweep(stack)]
    while stack.sql("SELECT 1 FROM alerts_deadlineperiod WHERE stale_until IS NOT NULL LIMIT 1"):
        sweeps.append(sweep(stack))
    bench.figure(
        f"The slowest of {len(sweeps)} sweeps that apply 6,000 first deadlines", max(sweeps), "s", at_most=5
    )

    stack.sql(_A_YEAR, {"days": days, "nights": nights})
    stack.sql(_OLDER_LOADS, {"days": DAYS, "nights": nights})
    stack.sql("VACUUM ANALYZE")
    stack.run("shell", "--no-imports", "--command", _SUM_UP_DELIVERIES + SWEEP_ALL)
    bench.figure("Forecasts", stack.sql("SELECT count(*) FROM alerts_forecast")[0]["count"], at_least=TABLES)
    bench.figure("Deliveries", stack.sql("SELECT count(*) FROM alerts_delivery")[0]["count"])
    bench.figure("A sweep with nothing due", sweep(stack), "s", at_most=5)
    stack.sql(_ALL_FALL_DUE)
    bench.figure("A sweep in which all 6,000 fall due", sweep(stack), "s", at_most=5)
    stack.sql(_ALL_HAVE_LOADED)
    bench.figure("A sweep when all have loaded, which learns habits and trends", sweep(stack), "s", at_most=5)
    stack.sql(_ALL_GROW)
    stack.sql("ANALYZE")

    late = stack.sql("SELECT id FROM alerts_delivery WHERE outcome = 'late' ORDER BY due_at DESC LIMIT 1")[0][
        "id"
    ]
    last_month = datetime.now(UTC).date().replace(day=1) - timedelta(days=1)
    browser, values = log_in(stack), {"month": f"{last_month:%Y-%m}", "night": last_month, "late": late}
    for path in PAGES.format(**values).split():
        bench.figure(path, _milliseconds(browser, f"{stack.url}/admin/{path}"), "ms", at_most=LIMIT_MS)
    for path in CALLS:
        bench.figure(
            f"api/v1/{path}", _milliseconds(http, f"{stack.url}/api/v1/{path}"), "ms", at_most=LIMIT_MS
        )
    time_queries(bench, stack, QUERIES)

    stack.sql(_ALL_AT_RISK)
    stack.run("shell", "--no-imports", "--command", _RECORD)
    bench.figure("A sweep when all 6,000 turn at risk at once", sweep(stack), "s", at_most=5)
    bench.figure("At risk", stack.sql("SELECT count(*) FROM alerts_forecast WHERE at_risk")[0]["count"])
    bench.figure("The sweep after that", sweep(stack), "s", at_most=5)
    for path in PAGES_AT_RISK:
        bench.figure(path, _milliseconds(browser, f"{stack.url}/admin/{path}"), "ms", at_most=LIMIT_MS)
    stack.stop()


def _warnings(bench: Bench) -> None:
    result = score(range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + max(round(ESTATES * bench.scale), 5)))
    print(
        f"  On synthetic estates: {result.on_time:,} deliveries on time, {result.missed:,} missed, "
        f"of which {result.foreseeable:,} could be foreseen"
    )
    for rule in RULES:
        least, most = (90, 1) if rule == FORECAST else (None, None)
        bench.figure(f"{rule}: announced in time", result.announced_percent(rule), "%", at_least=least)
        bench.figure(f"{rule}: false alarms", result.false_in_a_hundred(rule), "in 100", at_most=most)
    bench.figure("The forecast's median warning", median(result.leads) / MINUTE, "minutes")


def _add_products(stack: Stack, http: requests.Session) -> None:
    for number in range(50):
        names = [".".join(table_name(number * 100 + n).values()) for n in range(20)]
        body = {"name": f"Report {number}", "tables": names, "deadline": "07:00" if number % 2 else None}
        http.post(f"{stack.url}/api/v1/products", json=body).raise_for_status()


def _milliseconds(session: requests.Session, url: str) -> float:
    return median_ms(partial(get, session, url))

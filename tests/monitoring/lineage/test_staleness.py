from datetime import timedelta
from random import Random

import pytest

from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.models import Finding
from monitoring.lineage import problems
from monitoring.lineage.graph import Graph
from monitoring.lineage.reads import inputs_read
from monitoring.lineage.staleness import find_stale_loads
from monitoring.models import RetentionPolicy
from monitoring.retention.removal import remove


def test_what_is_built_on_a_failure_is_stale_until_it_is_rebuilt_in_order(night, build, tables):
    build("orders"), build("revenue", "orders"), build("board", "revenue")
    build("orders", error="Boom")
    assert tables() == {"orders": "failed", "revenue": "ok", "board": "ok"}

    build("revenue"), build("board")
    night.sweep()
    assert tables() == {"orders": "failed", "revenue": "stale", "board": "stale"}
    assert tables("health_cause")["board"] == "Built on erp.dbo.orders, which had failed."

    build("orders"), build("board"), build("revenue")
    night.sweep()
    assert tables() == {"orders": "ok", "revenue": "ok", "board": "stale"}

    build("board")
    night.sweep()
    assert set(tables().values()) == {"ok"}


def test_it_is_stale_before_the_next_sweep(night, build, tables):
    build("orders"), build("revenue", "orders"), build("board", "revenue")
    night.sweep()

    build("orders", error="Boom"), build("revenue"), build("board")
    assert tables() == {"orders": "failed", "revenue": "stale", "board": "stale"}
    causes = tables("health_cause")
    night.sweep()
    assert tables("health_cause") == causes

    build("orders"), build("board")
    assert tables() == {"orders": "ok", "revenue": "stale", "board": "stale"}
    build("revenue"), build("board")
    assert set(tables().values()) == {"ok"}


def test_a_failure_that_is_reported_late_reaches_what_was_built_meanwhile(night, build, tables):
    build("orders"), build("revenue", "orders")
    night.wait(hours=1)
    failed_at = night.now
    build("revenue"), build("board", "revenue"), build("orders"), build("revenue")
    night.sweep()
    night.wait(hours=3)
    night.sweep()
    assert set(tables().values()) == {"ok"}

    night.load("orders", "Boom", at=failed_at)
    night.sweep()

    assert tables() == {"orders": "ok", "revenue": "ok", "board": "stale"}


def test_a_retry_that_is_still_running_has_mended_nothing(night, build, tables, environment):
    first = build("orders")
    build("orders", error="Boom")
    started = night.now + timedelta(minutes=1)
    revenue = build("revenue", "orders", "outside")
    night.wait(minutes=10)
    night.load("orders", at=started, seconds=600)
    night.sweep()

    assert tables() == {"orders": "ok", "revenue": "stale"}
    read, outside = inputs_read(LoadLog.objects.get(pk=revenue), Graph.of(environment.pk))
    assert ([load.id for load in read.values()], outside) == ([first], {"erp.dbo.outside"})


def test_a_sibling_task_mends_nothing(night, build, tables):
    build("orders", error="Boom", WorkflowID="w", PipelineName="north")
    build("orders", WorkflowID="w", PipelineName="south")
    build("revenue", "orders")
    night.sweep()

    assert tables() == {"orders": "failed", "revenue": "stale"}


def test_an_inactive_input_spreads_nothing(night, build, tables):
    night.table("orders", active=False)
    build("orders", error="Boom"), build("revenue", "orders")
    night.sweep()

    assert tables() == {"orders": "failed", "revenue": "ok"}


@pytest.mark.parametrize("expectation", [{"deadline": "06:00"}, {"max_age_seconds": 26 * 3600}])
def test_what_is_built_on_a_late_table_stays_stale_after_that_has_come(night, build, tables, expectation):
    night.table("orders", **expectation)
    build("orders")
    night.wait(hours=25)
    build("early", "orders")
    night.wait(hours=4)
    build("revenue", "orders")
    night.sweep()
    assert tables() == {"orders": "late", "early": "ok", "revenue": "stale"}

    build("orders")
    assert tables()["orders"] == "ok"
    night.sweep()
    assert tables() == {"orders": "ok", "early": "ok", "revenue": "stale"}
    assert tables("health_cause")["revenue"] == "Built on erp.dbo.orders, which was late."


@pytest.mark.parametrize(
    ("nights", "gap", "expected"), [(7, None, "stale"), (6, None, "ok"), (10, 4, "ok"), (20, 2, "stale")]
)
def test_a_model_that_starts_before_tonights_load_is_stale(night, build, tables, nights, gap, expected):
    build("countries")
    for number in range(nights):
        if number != gap:
            build("orders")
        build("revenue", "orders", "countries")
        night.wait(days=1)

    build("revenue"), build("orders")
    night.sweep()
    assert tables() == {"countries": "ok", "orders": "ok", "revenue": expected}
    assert night.incidents() == [("stale_input", "open", 1)] * (expected == "stale")

    build("revenue")
    night.sweep()
    assert tables()["revenue"] == "ok"


def test_an_input_in_a_maintenance_window_is_excused(api, night, build, tables):
    for _ in range(7):
        build("orders"), build("revenue", "orders")
        night.wait(days=1)
    window = {"starts_at": night.now.isoformat(), "ends_at": (night.now + timedelta(hours=4)).isoformat()}
    reply = api.post(
        "maintenance-windows", window | {"reason": "Upgrade", "table_id": tables("id")["orders"]}
    )
    assert reply.status_code == 201

    build("revenue")
    night.sweep()

    assert tables()["revenue"] == "ok"


def test_retention_changes_no_health_and_no_edge(night, build, tables, edges):
    night.table("items", deadline="06:00")
    build("items"), build("fine", "items"), build("fine")
    build("orders"), build("orders", error="Boom"), build("revenue", "orders"), build("board", "revenue")
    build("orders"), build("revenue")
    night.sweep()
    night.wait(days=400)
    build("items"), build("orders"), build("revenue", "orders")
    night.sweep()
    before = tables(), tables("health_cause")
    assert (before[0]["board"], before[0]["fine"]) == ("stale", "ok")

    RetentionPolicy.objects.add_defaults()
    assert remove(LoadLog.objects.filter(happened_at__lt=night.now - timedelta(days=300))) == 6
    night.sweep()

    assert (tables(), tables("health_cause")) == before
    assert edges("fine") == {("items", "fine")}


def test_a_table_whose_last_input_is_taken_away_gets_well(api, night, build, tables):
    build("orders", error="Boom"), build("revenue")
    path = f"tables/{tables('id')['revenue']}"
    for names, health in [(["erp.dbo.orders"], "stale"), (None, "ok")]:
        api.patch(path, {"depends_on": names})
        night.sweep()
        assert tables()["revenue"] == health


def test_a_sweep_judges_only_the_loads_that_its_news_may_bear_on(night, build, monkeypatch):
    def judged():
        judged_tables.clear()
        night.sweep()
        return set(UsedTable.objects.filter(pk__in=judged_tables).values_list("table", flat=True))

    def noting(graph, tables, last_good, news):
        judged_tables.extend(load.table_id for load in (*news.last, *news.earlier))
        return find_stale_loads(graph, tables, last_good, news)

    judged_tables = []
    monkeypatch.setattr(problems, "find_stale_loads", noting)
    build("orders"), build("revenue", "orders"), build("board", "revenue")
    assert judged() == {"revenue", "board"}
    assert judged() == set()

    build("orders", error="Boom")
    assert judged() == set()
    build("board")
    assert judged() == {"board"}
    night.wait(hours=1)
    assert judged() == {"revenue", "board"}


@pytest.mark.parametrize("change", ["inactive", "window", "dismissed"])
def test_a_change_that_is_no_report_shows_after_one_sweep(api, night, build, tables, change):
    orders = night.table("orders", max_age_seconds=120)
    began = night.now
    build("orders"), build("revenue", "orders"), build("board", "revenue")
    night.sweep()
    assert tables()["board"] == "stale"

    if change == "inactive":
        api.patch(f"tables/{orders.pk}", {"active": False})
    elif change == "window":
        span = {"starts_at": began.isoformat(), "ends_at": night.now.isoformat()}
        api.post("maintenance-windows", span | {"reason": "Move", "table_id": orders.pk})
    else:
        Finding.objects.filter(load__table__table="revenue").update(dismissed_at=night.now)
    night.sweep()

    assert (tables()["revenue"], tables()["board"]) == ("ok", "ok")


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs(night, build, tables, environment, seed):
    """Compared with a model that follows every path by which staleness may come."""
    random = Random(seed)
    names = [f"t{number}" for number in range(9)]
    has_cycles = seed % 3 > 0
    inputs = {
        name: random.sample(choice, min(len(choice), random.randint(0, 3)))
        for place, name in enumerate(names)
        for choice in [names if has_cycles else names[:place]]
    }
    for name in names:
        night.table(name, depends_on=[f"erp.dbo.{each}" for each in inputs[name]])
    UsedTable.objects.filter(table="t0").update(max_age_seconds=3600)
    # By table and root, the tables that its staleness has passed through.
    failed, stale, loaded_at = set(), {}, {}

    def load(name):
        found = {}
        for each in set(inputs[name]) - {name}:
            started = night.now + timedelta(minutes=4)
            is_late = each == "t0" and started - loaded_at.get(
                each, started - timedelta(days=1)
            ) >= timedelta(hours=1)
            ways = [(each, set())] * (each in failed or is_late) + list(stale.get(each, {}).items())
            for root, passed in ways:
                if name not in passed:
                    found[root] = found.get(root, set()) | passed | {each}
        build(name)
        stale[name], loaded_at[name] = found, night.now
        failed.discard(name)

    def compare():
        night.sweep()
        health = tables()
        assert {name for name in names if health[name] == "failed"} == failed
        judged = {name for name in names if health[name] not in ("failed", "late")}
        assert {name for name in judged if health[name] == "stale"} == {n for n in judged if stale.get(n)}

    # Each table has under seven loads, so that no habit forms.
    for name in random.sample(names * 3, 27):
        if random.random() < 0.25:
            build(name, error="Boom")
            failed.add(name)
        else:
            load(name)
        if random.random() < 0.15:
            compare()
    compare()
    assert Finding.objects.filter(kind="stale_input").exists()

    UsedTable.objects.update(max_age_seconds=None)
    loaded_at["t0"] = night.now + timedelta(days=1)
    night.wait(days=15)
    graph = Graph.of(environment.pk)
    # A table in a cycle reads some that come after it, so a cycle may take more than one round.
    for _ in range(3 if has_cycles else 1):
        for pk in graph.in_order(graph.names):
            load(graph.names[pk].removeprefix("erp.dbo."))
    night.sweep()
    assert set(tables().values()) == {"ok"}
    assert {state for _, state, _ in night.incidents()} == {"resolved"}

"""The forecast in sweeps, incidents, the API and pages. Tonight is Tuesday 12 March."""

import pytest
from django.db import connection

from monitoring.alerts.forecast import learning
from monitoring.alerts.forecast.sweep import update_forecasts
from monitoring.alerts.models import AlertRule, Forecast, Incident, MaintenanceWindow
from tests.support.callers import named
from tests.support.deliveries import load_at, march
from tests.support.staff import MONITORING, Staff

NIGHTS = range(5, 12)


def sweep_at(night, moment):
    night.go_to(moment)
    update_forecasts(night.now)
    return night.told()


def start(night, table, moment):
    night.go_to(moment)
    report = {"PipelineID": f"tonight-{table}", "Step": "Start load", "DateTime": moment.isoformat()}
    return night.send(report | named(table))[0].load_id


def end(night, table, moment, status="Succeeded"):
    night.go_to(moment)
    report = {"PipelineID": f"tonight-{table}", "Step": "End load", "DateTime": moment.isoformat()}
    night.send(report | named(table) | {"Status": status})


def forecasts(api, path="tables", name="table"):
    rows = api.get(path).json()["results"]
    return {row[name]: (row["expected_at"] and row["expected_at"][8:16], row["at_risk"]) for row in rows}


@pytest.fixture
def chain(night):
    """Orders loads from 02:00 to 03:00, and sales then until 04:01. Sales is due at 06:00."""
    night.table("orders")
    sales = night.table("sales", deadline="06:00", depends_on=["erp.dbo.orders"])
    night.go_to(march(11, 12))
    load_at(night, "orders", *(march(day, 2) for day in NIGHTS), seconds=3600)
    load_at(night, "sales", *(march(day, 3, 1) for day in NIGHTS), seconds=3600)
    return sales


def test_a_late_start_upstream_is_told_hours_ahead_and_becomes_the_late_incident(night, api, chain):
    assert sweep_at(night, march(12, 1)) == []
    assert forecasts(api) == {"orders": ("12T03:00", False), "sales": ("12T04:01", False)}

    load_id = start(night, "orders", march(12, 4, 20))
    night.go_to(march(12, 4, 21))
    update_forecasts(night.now)
    (notice,) = night.sweep()
    assert notice.title.startswith("1 table at risk of being late")
    assert (
        f"erp.dbo.sales: Load {load_id} of erp.dbo.orders is running, and started 2h 20m later than usual. "
        "Due at 06:00 every day (UTC), and expected about 30m late."
    ) in notice.body
    assert forecasts(api) == {"orders": ("12T05:20", False), "sales": ("12T06:21", True)}
    assert [row["table"] for row in api.get("tables?at_risk=true").json()["results"]] == ["sales"]
    with connection.cursor() as cursor:
        cursor.execute("SELECT SourceTable, ExpectedAt FROM Monitoring.vwUsedTables WHERE AtRisk")
        assert cursor.fetchall() == [("sales", march(12, 6, 21))]
        cursor.execute("SELECT Name, DueAt, State FROM Monitoring.vwForecasts WHERE AtRisk")
        assert cursor.fetchall() == [("erp.dbo.sales", march(12, 6), "waiting")]

    end(night, "orders", march(12, 5, 20))
    start(night, "sales", march(12, 5, 21))
    assert sweep_at(night, march(12, 5, 30)) == []
    assert night.incidents() == [("at_risk", "open", 1)]
    assert sweep_at(night, march(12, 6, 1)) == ["Worse: 1 table late"]
    assert night.incidents() == [("late", "open", 1)]
    assert forecasts(api)["sales"] == ("12T06:21", False)
    end(night, "sales", march(12, 6, 21))
    assert sweep_at(night, march(12, 6, 22)) == ["Resolved: 1 table late"]
    assert forecasts(api)["sales"] == ("13T04:01", False)


def test_what_is_late_has_no_time_to_spare_until_tomorrow(night, api, chain):
    api.post("products", {"name": "Report", "tables": ["erp.dbo.sales"], "deadline": "06:15"})
    start(night, "orders", march(12, 6))
    sweep_at(night, march(12, 6, 30))
    page = Staff("viewer", "Viewer").open("/admin/forecast/")
    due = {entry.name: entry.forecast.due_at for entry in page.context["entries"]}
    assert due == {"Report": march(12, 6, 15), "erp.dbo.orders": None, "erp.dbo.sales": march(12, 6)}
    assert "2h 01m late" in page.text()


def test_a_load_that_usually_runs_past_its_deadline_is_held_to_that_one(night):
    night.table("orders", deadline="02:30")
    night.go_to(march(11, 12))
    load_at(night, "orders", *(march(day, 2) for day in NIGHTS), seconds=3600)
    update_forecasts(night.now)
    assert Forecast.objects.values_list("expected_at", "due_at").get() == (march(12, 3), march(12, 2, 30))


def test_a_risk_that_passes_resolves(night, api, chain):
    assert sweep_at(night, march(12, 3)) == []
    assert sweep_at(night, march(12, 3, 30)) == ["1 table at risk of being late"]
    assert Incident.objects.get().summary.startswith("The load of erp.dbo.orders has not started yet.")
    start(night, "orders", march(12, 3, 35))
    assert sweep_at(night, march(12, 3, 36)) == ["Resolved: 1 table at risk of being late"]
    assert night.incidents() == [("at_risk", "resolved", 1)]


def test_a_table_that_runs_at_its_usual_time_on_old_inputs_is_stale_and_not_at_risk(night, api):
    night.table("orders")
    night.table("sales", deadline="06:00", depends_on=["erp.dbo.orders"])
    night.go_to(march(11, 12))
    load_at(night, "orders", *(march(day, 2) for day in range(3, 12)), seconds=3600)
    load_at(night, "sales", *(march(day, 5) for day in range(3, 12)))
    assert sweep_at(night, march(12, 4, 55)) == []
    assert forecasts(api)["sales"] == ("12T05:01", False)
    night.go_to(march(12, 5, 1))
    night.load("sales")
    assert sweep_at(night, march(12, 5, 2)) == ["1 table built on stale data"]
    assert forecasts(api)["sales"] == ("13T05:01", False)


def test_it_says_nothing_until_it_has_enough_history_also_if_that_arrives_afterwards(night, api):
    night.table(deadline="06:00")
    night.go_to(march(12, 5, 50))
    load_at(night, "orders", *(march(day, 2) for day in range(8, 12)))
    assert sweep_at(night, march(12, 5, 50)) == []
    assert forecasts(api) == {"orders": (None, False)}
    load_at(night, "orders", march(7, 2))
    assert sweep_at(night, march(12, 5, 51)) == ["1 table at risk of being late"]


def test_a_risk_joins_the_incident_of_the_failure_behind_it_and_is_told(night, chain):
    start(night, "orders", march(12, 2))
    end(night, "orders", march(12, 2, 10), "Failed")
    assert sweep_at(night, march(12, 2, 11)) == ["1 table failed"]
    assert sweep_at(night, march(12, 3, 30)) == ["Now 1 table at risk of being late, 1 table failed"]
    assert sweep_at(night, march(12, 3, 40)) == []
    sweep_at(night, march(12, 6, 1))
    assert night.incidents() == [("failed", "open", 2)]


def test_a_night_that_never_starts_is_one_incident_named_after_what_was_late_in_the_end(night):
    night.go_to(march(11, 12))
    for name in ("customers", "lines", "orders"):
        night.table(name, deadline="06:00")
        load_at(night, name, *(march(day, 2) for day in NIGHTS))
    assert sweep_at(night, march(12, 5, 30)) == ["3 tables at risk of being late"]
    night.load("customers")
    sweep_at(night, march(12, 5, 31))
    assert sweep_at(night, march(12, 6, 1)) == ["Worse: 2 tables late"]
    assert "erp.dbo.lines and 1 more late" in Staff("viewer", "Viewer").open().text()
    assert Incident.objects.count() == 1


def test_only_a_deadline_that_still_needs_a_load_is_at_risk(night, api):
    night.go_to(march(11, 12))
    tables = {
        "rerun": {"deadline": "06:00"},
        "loaded": {"deadline": "06:00"},
        "in_window": {"deadline": "06:00"},
        "inactive": {"deadline": "06:00", "active": False},
        "wednesday": {"deadline": "0 6 * * 3"},
        "aged": {"max_age_seconds": 28 * 3600},
        "streams": {"max_age_seconds": 1800},
    }
    for name, fields in tables.items():
        tables[name] = night.table(name, **fields)
        load_at(night, name, *(march(day, 2) for day in NIGHTS))
    MaintenanceWindow.objects.create(
        environment=night.environment, table=tables["in_window"], starts_at=march(12), ends_at=march(12, 3)
    )
    load_id = start(night, "streams", march(12, 2))
    tables["streams"].loads.filter(pk=load_id).update(streamed_at=march(12, 5, 29))
    night.go_to(march(12, 5))
    load_at(night, "rerun", march(11, 9))
    load_at(night, "loaded", march(11, 23))

    sweep_at(night, march(12, 5, 30))

    assert forecasts(api) == {
        "rerun": ("12T06:06", True),
        "loaded": ("13T02:01", False),
        "in_window": ("13T02:01", False),
        "inactive": (None, False),
        "wednesday": ("12T06:06", False),
        "aged": ("12T06:06", True),
        "streams": (None, False),
    }


def test_no_load_is_expected_on_a_holiday_and_a_deadline_that_moved_can_be_at_risk(night, api):
    """Monday 1 April is Easter Monday."""
    night.go_to(march(31, 12))
    night.table("daily", deadline="06:00", holidays="NL")
    night.table("weekly", deadline="0 6 * * 1", holidays="NL")
    load_at(night, "daily", *(march(day, 2) for day in range(24, 32)))
    load_at(night, "weekly", *(march(day, 2) for day in range(-3, 26, 7)))
    assert sweep_at(night, march(32, 5, 50)) == []
    assert forecasts(api) == {"daily": ("02T02:01", False), "weekly": ("08T02:01", False)}
    assert sweep_at(night, march(32, 19)) == ["1 table at risk of being late"]
    assert forecasts(api)["weekly"] == ("08T02:01", True)
    assert "No load of erp.dbo.weekly is expected before the deadline" in Incident.objects.get().summary
    night.load("weekly")
    assert sweep_at(night, march(32, 19, 1)) == ["Resolved: 1 table at risk of being late"]


def test_a_product_is_expected_with_its_last_table_and_its_owner_hears_of_a_risk(night, api, chain, settings):
    settings.ALERT_CHANNELS |= {"finance": "json://127.0.0.1:1"}
    AlertRule.objects.create(channel="finance", owner="Finance")
    night.table("rates")
    load_at(night, "rates", *(march(day, 1) for day in NIGHTS))
    tables = ["erp.dbo.sales", "erp.dbo.rates"]
    api.post("products", {"name": "Board <pack>", "owner": "Finance", "deadline": "05:00", "tables": tables})
    night.go_to(march(12, 1, 1))
    night.load("rates")
    sweep_at(night, march(12, 1, 30))
    assert forecasts(api, "products", "name") == {"Board <pack>": ("12T04:01", False)}
    viewer = Staff("viewer", "Viewer")
    assert "Next update today at 04:01" in viewer.open("status/").text()
    assert "Forecast Nothing is at risk Board <pack> Mar 12, 04:01" in viewer.open().text()

    start(night, "orders", march(12, 3, 30))
    update_forecasts(night.now)
    (notice,) = night.sweep()
    assert (notice.channel, notice.title[:31]) == ("finance", "1 product at risk of being late")
    assert forecasts(api, "products", "name") == {"Board <pack>": ("12T05:31", True)}
    assert (
        "Board <pack> May be late It is up to date for now, but its next update will probably be late. "
        "Last refreshed Yesterday at 04:01 Expected Today at 05:31, after its deadline Report owner Finance "
        "The next update: “orders” from erp is running, then “sales” from erp waits for its input."
    ) in viewer.open("status/").text()
    entry = "Board <pack> At risk Due Mar 12, 05:00, expected Mar 12, 05:31. erp.dbo.orders is running"
    assert entry in viewer.open().text().replace(" ,", ",").replace(" .", ".")

    assert sweep_at(night, march(12, 5, 1))[0] == "Worse: 1 product late"
    assert night.incidents()[0] == ("late", "open", 0)
    assert forecasts(api, "products", "name")["Board <pack>"][1] is False


def test_pages_show_the_chain_and_the_method_in_their_own_environment(night, chain):
    start(night, "orders", march(12, 4, 20))
    sweep_at(night, march(12, 4, 21))
    viewer = Staff("viewer", "Viewer")
    for page in (viewer.open(MONITORING, table=chain.pk), viewer.open("forecast/", table=chain.pk)):
        text = page.section("forecast")
        assert "At risk Expected Mar 12, 06:21 Due Mar 12, 06:00" in text
        assert text.index("erp.dbo.orders is running") < text.index("erp.dbo.sales waits for its input")
        assert "2h 20m later than usual" in text
    assert "up to 35 minutes" in page.section("method")
    listed = viewer.open("forecast/").section("forecasts")
    assert listed.index("erp.dbo.sales erp.dbo.orders is running") < listed.index(
        "erp.dbo.orders It is running"
    )
    assert "erp.dbo.sales" not in viewer.open("forecast/", q="dbo.ORD").section("forecasts")
    assert "There is no such product" in viewer.open("forecast/", product=7).text()
    assert "There is no forecast" in viewer.open("forecast/", table=night.table("new").pk).text()
    type(night.environment).objects.named("Test")
    assert "No table has enough history" in viewer.open("forecast/", environment="Test").text()


def test_habits_are_learned_over_several_sweeps_and_again_when_the_graph_changes(
    night, api, chain, monkeypatch
):
    monkeypatch.setattr(learning, "TABLES_A_SWEEP", 1)
    api.patch(f"tables/{chain.pk}", {"depends_on": []})
    start(night, "orders", march(12, 2, 50))
    sweep_at(night, march(12, 2, 51))
    assert forecasts(api)["sales"] == (None, False)
    sweep_at(night, march(12, 2, 52))
    assert forecasts(api)["sales"] == ("12T04:01", False)
    api.patch(f"tables/{chain.pk}", {"depends_on": ["erp.dbo.orders"]})
    sweep_at(night, march(12, 2, 53))
    assert forecasts(api)["sales"] == ("12T04:51", False)
    assert update_forecasts(night.now) == 0


def test_tables_that_read_each_other_have_a_forecast_and_can_be_merged(night, api, chain):
    orders = night.environment.tables.get(table="orders")
    api.patch(f"tables/{orders.pk}", {"depends_on": ["erp.dbo.sales", "erp.dbo.orders"]})
    assert sweep_at(night, march(12, 4)) == ["1 table at risk of being late"]
    assert api.post(f"tables/{orders.pk}/merge", {"into": chain.pk, "reason": "One table"}).status_code == 200
    night.sweep()
    assert "erp.dbo.sales" in Staff("viewer", "Viewer").open("forecast/").section("forecasts")
    sweep_at(night, march(12, 4, 1))
    assert list(forecasts(api)) == ["sales"]

from datetime import UTC, datetime
from io import StringIO

from django.core.management import call_command
from django.db.models import Max

from config_log.models import Environment, ProcessLog
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.alerts.models import Growth, Incident
from monitoring.lineage.health import ProductHealth
from monitoring.models import LS_Trans
from yres.demo.month import fill_demo

# Just after a night has ended, when the demo's stories are closest together.
NOW = datetime(2024, 3, 5, 3, 0, 1, tzinfo=UTC)


def test_the_demo_tells_its_stories_in_an_environment_of_its_own_and_only_once(environment):
    assert fill_demo(NOW)

    demo = Environment.objects.get(name="Demo")
    assert not demo.alerts_enabled
    assert not LoadLog.objects.exclude(environment=demo).exists()
    assert LoadLog.objects.filter(table__table="Orders").dates("happened_at", "day").count() == 30
    assert set(LoadLog.objects.values_list("process", flat=True)) == {
        "load",
        "Materialize Views",
        "Refresh_PBI",
    }
    latest = dict(UsedTable.objects.values_list("table", "latest_load__status"))
    assert len(latest) == 53
    failed = {name for name, status in latest.items() if status == "FAILED"}
    assert failed == {"Budgets", "Employees", "Departments", "Contracts", "Timesheets"}
    assert LoadLog.objects.filter(table__table="InvoiceLines", status="FAILED").exists()
    skipped = LoadLog.objects.get(status="SKIPPED")
    assert skipped.blocked_by.status == "RUNNING"
    assert (NOW - skipped.blocked_by.heard_at).total_seconds() > 2 * 3600
    assert LoadLog.objects.filter(status="RUNNING").count() > 1
    assert set(ProcessLog.objects.values_list("return_code", flat=True)) == {0, 4, 8}
    assert LS_Trans.objects.aggregate(last=Max("datetime"))["last"] <= NOW

    update_incidents(NOW)
    assert dict(demo.products.values_list("name", ProductHealth())) == {
        "Board pack": "stale",
        "Budget against actuals": "stale",
        "Delivery plan": "ok",
        "General ledger": "ok",
        "Headcount": "failed",
        "Sales dashboard": "ok",
        "Sales pipeline": "ok",
        "Stock position": "suspect",
    }
    spread = Incident.objects.get(resolved_at=None, symptoms__table__table="BoardPack")
    assert (spread.first_name, spread.table_count) == ("Finance.gl.Budgets", 4)
    at_risk = Incident.objects.get(kind="at_risk")
    assert [symptom.name for symptom in at_risk.symptoms.order_by("pk")] == [
        "DWH.mart.DeliveryPlan",
        "Delivery plan",
    ]
    assert "of Transport.planning.Routes is running" in at_risk.summary
    slower = Growth.objects.exclude(seconds_added=None).order_by("-seconds_added")
    assert [growth.table.table for growth in slower] == ["Consolidation", "Valuation"]

    steps = LS_Trans.objects.count()
    call_command("demo", stdout=StringIO())
    assert LS_Trans.objects.count() == steps


def test_a_demo_environment_that_the_user_filled_is_left_alone(db):
    own = Environment.objects.named("demo")
    UsedTable.objects.create(environment=own, table="mine")
    assert not fill_demo(NOW)
    own.refresh_from_db()
    assert own.alerts_enabled
    assert UsedTable.objects.count() == 1

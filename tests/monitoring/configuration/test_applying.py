"""Promoting, pruning, and what an apply writes and holds."""

import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from config_log.models import EventLog
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.models import AlertRule, Digest, MaintenanceWindow, SourceExpectation
from monitoring.configuration.comparing import Comparison
from monitoring.lineage.models import Product
from tests.support.callers import Api
from yres.access.keys import create_key
from yres.lib.errors import Conflict

ALL = """\
sources:
- source: erp
  owner: Sales

tables:
- source: erp
  schema: dbo
  table: items
- source: erp
  schema: dbo
  table: orders
  target: dw.orders
  deadline: 06:00
  warehouse: dwh
  warehouse_table: dw.orders

products:
- name: Revenue
  tables:
  - erp.dbo.orders

alert_rules:
- channel: sales
  owner: Sales

digests:
- channel: ops

maintenance_windows:
- starts_at: '2099-01-01T00:00:00Z'
  source: erp
  ends_at: '2099-01-02T00:00:00Z'
  reason: Upgrade

retention:
- log_table: LoadLog
  retention_days: 3650
- log_table: LS_Trans
  retention_days: 30

retention_enabled: true
"""
ORDERS = "tables:\n- source: erp\n  schema: dbo\n  table: orders\n"


def summary(report):
    return [f"{change['action']} {change['kind']} {change['name']}" for change in report["changes"]]


def test_a_diff_shows_what_an_apply_does_and_each_change_has_its_history(production):
    diff = production.diff(ALL)
    assert production.export() == "tables: []\n"
    earlier = list(EventLog.objects.values_list("pk", flat=True))

    assert production.apply(ALL) == diff | {"applied": True}

    assert production.export() == ALL
    assert diff["warnings"] == [
        "Line 41: From now on, retention deletes old rows every week.",
        "Line 38: Retention may now delete what is over 30 days old in LS_Trans.",
    ]
    events = EventLog.objects.exclude(pk__in=earlier)
    assert events.count() == len(diff["changes"]) == 10
    assert {(e.environment_id, e.changed_by[:6]) for e in events} == {(production.environment.pk, "key ci")}
    assert ["tables", "", "erp.dbo.orders"] in Product.objects.get().revisions.get().history_changes


def test_an_edited_file_changes_the_objects_that_it_names(production):
    production.apply(ALL)
    edited = ALL.replace("  - erp.dbo.orders", "  - erp.dbo.items").replace("01-02T", "01-03T")
    edited = edited.replace("- channel: ops", "- channel: OPS\n  schedule: 8:00").replace("06:00", "null")

    report = production.apply(edited)

    assert [(c["action"], c["line"], *c["settings"][0].values()) for c in report["changes"]] == [
        ("update", 18, "tables", "erp.dbo.orders", "erp.dbo.items"),
        ("update", 27, "schedule", "07:00", "08:00"),
        ("update", 31, "ends_at", "2099-01-02T00:00:00Z", "2099-01-03T00:00:00Z"),
        ("update", 9, "deadline", "06:00", ""),
    ]
    assert report["warnings"] == ["This empties deadline of 1 table (first in line 13)."]
    assert Digest.objects.get().revisions.first().history_changes == [["schedule", "07:00", "08:00"]]
    assert not production.diff(edited, prune=True)["changed"]


@pytest.mark.parametrize("prune", [False, True])
def test_a_promotion_leaves_the_links_of_production_and_without_pruning_its_deadlines(
    production, testing, prune
):
    production.apply(ALL)
    testing.apply(
        f"{ORDERS}  load_type: FULL\n  warehouse: DWH_TEST\n  warehouse_table: t.o\n  history: scd2"
    )

    report = production.apply(
        testing.export() + "- {table: new, warehouse: dhw, warehouse_table: a.b}", prune
    )

    settings = UsedTable.objects.values_list(
        "load_type", "deadline", "warehouse", "warehouse_table", "history"
    )
    settings = settings.filter(environment=production.environment)
    assert settings.get(table="orders") == ("FULL", "" if prune else "06:00", "dwh", "dw.orders", "")
    assert settings.get(table="new") == ("",) * 5
    assert [warning for warning in report["warnings"] if "warehouse" in warning] == [
        "Line 6: The warehouse dwh_test belongs to the environment Test. "
        "The link to it is left out, for 1 table.",
        "Line 9: There is no warehouse dhw: YRES_WAREHOUSE_DHW is not set. Production has dwh. "
        "The link to it is left out, for 1 table.",
    ]
    assert prune or report["deleted"] == 0


def test_a_promotion_follows_renames_and_targets_and_keeps_watermarks(production, testing):
    production.load("run", "orders", LatestRecord="7")
    production.load("by target", None, Target="dw.items", LatestRecord="8")
    production.load("named", "stock", Target="dw.stock")
    testing.load("run", "orders")
    testing.patch(f"tables/{testing.environment.tables.get().pk}", {"table": "sales"})
    testing.load("named", "items", Target="dw.items")
    testing.load("by target", None, Target="dw.stock")

    report = production.apply(testing.export(), prune=True)

    assert summary(report) == ["update table erp.dbo.items", "update table erp.dbo.sales"]
    assert [production.start(name, name)["latest_record"] for name in ("sales", "items")] == ["7", "8"]
    assert production.environment.tables.filter(active=True).count() == 3
    assert not production.diff(testing.export(), prune=True)["changed"]
    taken = production.send("tables:\n- {table: a, aliases: [b]}\n- table: b").json()["detail"]
    assert taken.startswith("Line 2: aliases: b already means b")


def test_pruning_takes_away_what_is_left_out_but_no_load_no_excuse_and_nothing_of_others(production, testing):
    production.apply(ALL)
    testing.apply(ALL)
    others = testing.export()
    production.load("run", "items")
    shared, now, hour = AlertRule.objects.create(channel="ops"), timezone.now(), timedelta(hours=1)
    over, begun = (
        MaintenanceWindow.objects.create(
            environment=production.environment, starts_at=now - 3 * hour, ends_at=end, reason="Past"
        )
        for end in (now - hour, now + hour)
    )
    with_begun = production.export()
    assert not production.diff(ORDERS)["changed"]

    report = production.apply(ORDERS, prune=True)

    assert production.export() == (
        "tables:\n- source: erp\n  schema: dbo\n  table: items\n  active: false\n"
        f"{ORDERS[8:]}  target: dw.orders\n\nretention:\n- log_table: LoadLog\n  retention_days: 3650\n"
    )
    assert report["deleted"] == EventLog.objects.filter(event_type__startswith="DELETE_").count() == 5
    assert "LoadLog keeps its retention_days" in report["warnings"][0]
    assert LoadLog.objects.count() == 1
    assert (testing.export(), AlertRule.objects.get(environment=None)) == (others, shared)
    assert not production.diff(ORDERS, prune=True)["changed"]

    assert any("has been ended, and stays so" in text for text in production.apply(with_begun)["warnings"])
    ends = dict(MaintenanceWindow.objects.values_list("pk", "ends_at"))
    assert ends[over.pk] == over.ends_at
    assert now <= ends[begun.pk] <= timezone.now()


@pytest.mark.parametrize("meanwhile", ["sources: [{source: ERP}]", f"{ORDERS}  owner: Finance"])
def test_nothing_is_applied_if_someone_else_came_between(production, meanwhile):
    production.apply(ORDERS)
    comparison = Comparison(production.environment, ALL.encode())
    production.apply(meanwhile)
    before = production.export(), EventLog.objects.count()

    with pytest.raises(Conflict, match="Apply the file again"):
        comparison.apply()

    assert (production.export(), EventLog.objects.count()) == before


def test_tables_are_locked_last_and_more_of_them_take_no_more_statements(production):
    def statements(count, owner):
        rows = "".join(f"- {{table: t{n}, owner: {owner}, aliases: [{owner}{n}]}}\n" for n in range(count))
        file = f"tables:\n{rows}products:\n- {{name: {owner}, tables: [t0, t{count - 1}]}}"
        comparison = Comparison(production.environment, file.encode())
        with CaptureQueriesContext(connection) as queries:
            comparison.apply()
        return [query["sql"] for query in queries]

    statements(2, "a")
    few, many = statements(4, "b"), statements(60, "c")

    assert len(few) == len(many)
    locks = next(
        at for at, sql in enumerate(many) if "hashtextextended" in sql and "FOR NO KEY UPDATE" in sql
    )
    assert not [sql for sql in many[locks:] if "INSERT" in sql or "lineage_product" in sql]


def test_the_api_takes_the_scope_configure_and_no_option_that_it_does_not_know(production):
    manager = Api(create_key("manager", "Production", ["read", "write", "manage"]))
    assert {manager.get("config").status_code, manager.post("config/apply", ALL).status_code} == {403}
    for query in ("dry_run=true", "prune", "prune=perhaps", "environment=Test"):
        assert production.post(f"config/apply?{query}", ALL).status_code == 400, query
    assert not SourceExpectation.objects.exists()

    report = production.post("config/apply?environment=production", "sources: [{source: epr}]").json()
    assert report["warnings"] == ["Line 1: No table has the source 'epr'."]


def test_the_command_exports_compares_and_applies(production, testing, tmp_path):
    file = tmp_path / "yres.yaml"

    def run(*arguments):
        output = io.StringIO()
        try:
            call_command("config", *arguments, stdout=output, stderr=output)
        except SystemExit as exit:
            return exit.code, output.getvalue()
        except CommandError as error:
            return error.returncode, str(error)
        return 0, output.getvalue()

    assert run("diff", file)[0] == 2
    testing.apply(f"{ORDERS}  owner: Sales")
    file.write_text(run("export", "--environment", "test")[1])
    change = "create table erp.dbo.orders\n    owner: 'Sales'\n"
    counts = "Production: 1 new, 0 changed, 0 deleted."

    assert run("diff", file) == (1, f"{change}Would change {counts} Nothing was saved.\n")
    assert run("apply", file, "--environment", "Prod")[0] == 2
    assert run("apply", file) == (0, f"{change}Applied to {counts}\n")
    assert run("diff", file, "--prune") == (0, "No changes in Production.\n")
    file.write_text("tables:\n- table: a\n  active: x")
    assert run("diff", file) == (2, "Nothing was changed.\nLine 3: active is neither true nor false.")
    assert '"alert_rules"' in run("schema")[1]

from datetime import timedelta
from random import Random

import pytest
from django.db import connection

from loadmanagement.loads import watermarks
from loadmanagement.models import DeletedLoad, LoadLog
from monitoring.alerts.cleanup import clean_up_alerts
from monitoring.alerts.deadlines.deliveries import deliveries_of_night
from monitoring.alerts.deadlines.record import record_deliveries
from monitoring.alerts.models import DeadlinePeriod, Delivery, MaintenanceWindow, SourceExpectation
from tests.support.deliveries import assert_tallies_agree, late, load_at, march, record


def rows(query):
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchall()


def test_a_delivery_is_missed_until_a_load_makes_up_for_it(night, api):
    table = night.table(deadline="06:00")
    night.load()
    assert record(night) == []
    night.go_to(march(14, 7))
    assert record(night) == [(12, "on_time"), (13, "missed"), (14, "missed")]
    night.go_to(march(14, 8, 10))
    load_id = night.load()
    assert record(night) == [(12, "on_time"), (13, "late"), (14, "late")]

    latest, _, first = api.get("deliveries", table_id=table.pk).json()["results"]
    assert latest.items() >= {
        ("due_at", "2024-03-14T06:00:00Z"),
        ("delivered_at", "2024-03-14T08:10:00Z"),
        ("late_seconds", 7800),
        ("load_id", load_id),
        ("retroactive", False),
    }
    assert first["late_seconds"] == 0
    assert len(api.get("deliveries", outcome="late", since="2024-03-14").json()["results"]) == 1
    assert rows("SELECT Name, Outcome, LateSeconds FROM Monitoring.vwDeliveries ORDER BY DueAt DESC")[0] == (
        "erp.dbo.orders",
        "late",
        7800,
    )


def test_a_late_report_corrects_its_row_and_a_changed_deadline_does_not(night, api):
    table = night.table(deadline="06:00")
    record(night)
    night.go_to(march(13, 12))
    night.load(at=march(13, 7), run="slow")
    assert record(night) == [(12, "late"), (13, "late")]

    night.wait(hours=1)
    api.patch(f"tables/{table.pk}", {"deadline": "09:00"})
    night.go_to(march(14, 10))
    night.load(at=march(12, 2))
    night.load(at=march(14, 8))
    assert record(night) == [(12, "on_time"), (13, "late"), (14, "on_time")]
    assert [row.due_at.hour for row in Delivery.objects.order_by("due_at")] == [6, 6, 9]

    night.wait(hours=1)
    night.send(night.reports(at=march(13, 7), run="slow", error="It was not so.", seconds=90)[1])
    assert record(night)[1] == (13, "late")
    assert Delivery.objects.get(day="2024-03-13").delivered_at == march(14, 8, 1)


def test_a_deadline_that_changed_while_sweeps_were_down_applies_from_its_change(night, api):
    table = night.table(deadline="06:00")
    record(night)
    night.go_to(march(13, 12))
    api.patch(f"tables/{table.pk}", {"deadline": "none"})
    night.go_to(march(20))
    assert record(night) == [(12, "missed"), (13, "missed")]


def test_a_first_deadline_is_applied_to_the_history_also_to_what_arrives_later(night, api, monkeypatch):
    monkeypatch.setattr("monitoring.alerts.deadlines.record.CYCLES_A_STRETCH", 2)
    table = night.table()
    load_at(night, "orders", march(9, 2), march(10, 7), march(11, 2))
    record(night)
    night.wait(minutes=1)
    api.patch(f"tables/{table.pk}", {"deadline": "06:00"})
    assert record(night) == [(9, "on_time"), (10, "late"), (11, "on_time")]
    night.go_to(march(12, 7))
    load_at(night, "orders", march(7, 2))
    assert record(night)[:2] == [(7, "on_time"), (8, "late")]
    assert list(Delivery.objects.filter(retroactive=False).values_list("due_at", flat=True)) == [march(12, 6)]


def test_a_long_history_is_worked_off_over_several_sweeps_the_latest_first(night, monkeypatch):
    monkeypatch.setattr("monitoring.alerts.deadlines.record.WORK_A_SWEEP", 10)
    night.table(deadline="0 * * * *")
    night.load(at=march(5, 1, 50))
    night.wait(hours=1)
    first = record(night)
    assert (len(first), first[-1][0]) == (62, 12)
    assert [len(record(night)) for _ in range(3)] == [2 * 62, 7 * 24 + 2, 7 * 24 + 2]


def test_a_maximum_age_has_a_row_a_day_and_todays_as_soon_as_it_has_passed(night):
    night.table(max_age_seconds=13 * 3600)
    load_at(night, "orders", march(10, 1), march(10, 13), march(11, 1), march(11, 16), march(12, 1))
    assert record(night) == [(10, "on_time"), (11, "late")]
    assert Delivery.objects.get(outcome="late").late_seconds == 2 * 3600
    night.go_to(march(12, 14, 2))
    assert record(night)[2:] == [(12, "missed")]
    night.wait(minutes=1)
    night.load(at=march(12, 13))
    assert record(night)[2:] == []
    night.go_to(march(13, 0, 1))
    assert record(night)[2:] == [(12, "on_time")]


def test_a_product_is_delivered_when_the_last_of_its_tables_is(night, api):
    night.go_to(march(12, 9))
    load_at(night, "orders", march(10, 2), march(11, 2), march(12, 2))
    load_at(night, "lines", march(10, 3), march(11, 7, 30))
    names = ["erp.dbo.orders", "erp.dbo.lines"]
    product = api.post("products", {"name": "Sales", "tables": names, "deadline": "07:00"}).json()
    assert record(night, product=product["id"]) == [(10, "on_time"), (11, "late"), (12, "missed")]
    first = api.get("deliveries", product_id=product["id"]).json()["results"][-1]
    assert (first["table_id"], first["delivered_at"]) == (None, "2024-03-10T03:01:00Z")
    night.load("lines")
    assert record(night, product=product["id"])[-1] == (12, "late")


def test_a_streaming_job_delivers_only_while_it_says_that_it_runs(night, api):
    night.table("clicks", deadline="06:00")
    record(night)
    event = {
        "run": {"runId": "0190b7c2-0000-7000-8000-000000000001"},
        "job": {
            "namespace": "flink",
            "name": "clicks",
            "facets": {"jobType": {"processingType": "STREAMING", "integration": "FLINK", "jobType": "JOB"}},
        },
        "outputs": [{"namespace": "erp", "name": "dbo.clicks"}],
    }
    for kind, at in [("START", march(12, 3)), ("RUNNING", march(12, 4)), ("RUNNING", march(13, 9))]:
        night.go_to(at)
        assert api.post("lineage", event | {"eventType": kind, "eventTime": at.isoformat()}).status_code < 300
    assert record(night, "clicks") == [(12, "on_time"), (13, "late")]


def test_a_rollback_takes_a_delivery_back_and_neither_retention_nor_a_reset_does(night):
    table = night.table(deadline="06:00")
    night.go_to(march(12, 9))
    load_at(night, "orders", march(10, 2), march(11, 2), march(12, 2))
    record(night)
    night.wait(hours=1)
    record(night)
    watermarks.rewind(table.pk, march(12))
    assert record(night) == [(10, "on_time"), (11, "on_time"), (12, "missed")]

    Delivery.objects.filter(day="2024-03-10").update(load_id=0)
    LoadLog.objects.filter(happened_at=march(10, 2)).update(backfill="load_type", changed_at=night.now)
    assert record(night)[0] == (10, "on_time")

    night.wait(hours=1)
    reset = {"id": 10**9, "kind": "reset", "status": "SUCCEEDED", "started_at": night.now}
    DeletedLoad.objects.create(environment=night.environment, table=table, **reset)
    watermarks.rewind(table.pk)
    assert record(night) == [(10, "on_time"), (11, "on_time"), (12, "missed")]

    clean_up_alerts(march(12) + timedelta(days=3 * 366))
    assert Delivery.objects.count() == 3
    clean_up_alerts(march(12) + timedelta(days=3 * 366 + 40))
    assert not Delivery.objects.exists()
    assert_tallies_agree()


def test_after_a_merge_a_table_has_one_row_a_deadline(night, api):
    night.go_to(march(12, 9))
    old, new = night.table("old", deadline="05:00"), night.table("new", deadline="06:00")
    load_at(night, "old", march(8, 2), march(9, 2), march(10, 2), march(12, 2))
    load_at(night, "new", march(11, 2))
    assert record(night, "new") == [(11, "on_time"), (12, "missed")]
    night.wait(minutes=1)
    assert api.post(f"tables/{old.pk}/merge", {"into": new.pk, "reason": "Renamed"}).status_code == 200
    assert record(night, "new") == [(day, "on_time") for day in range(8, 13)]
    assert [row.due_at.hour for row in Delivery.objects.order_by("due_at")] == [5, 5, 5, 6, 6]
    assert DeadlinePeriod.objects.filter(ends_at=None).count() == 1


@pytest.mark.parametrize("seed", range(2))
def test_the_record_is_the_same_day_by_day_as_all_at_once_and_agrees_with_what_is_late(night, seed):
    random = Random(seed)
    terms = {"daily": {"deadline": "06:00"}, "weekdays": {"deadline": "0 6 * * 1-5"}}
    terms |= {"weekly": {"deadline": "0 6 * * 5"}, "aged": {"max_age_seconds": 30 * 3600}}
    night.go_to(march(17, 1))
    for name, fields in terms.items():
        night.table(name, holidays="NL", **fields)
        night.load(name)
    start = march(random.randrange(19, 27), 4)
    MaintenanceWindow.objects.create(
        environment=night.environment, starts_at=start, ends_at=start + timedelta(hours=30), reason="Move"
    )
    for day in range(17, 35):
        night.go_to(march(day, 23))
        starts = {
            name: march(day, random.choice([2, 2, 2, 2, 7, 14])) for name in terms if random.random() < 0.8
        }
        night.send(*(report for name, at in starts.items() for report in night.reports(name, at=at)))
        before = set(late(night))
        record_deliveries(night.now)
        missed = Delivery.objects.filter(outcome="missed").values_list("table__table", flat=True)
        assert before == set(late(night)) == set(missed)

    columns = ("table", "due_at", "outcome", "delivered_at", "excuse")
    gradual = set(Delivery.objects.values_list(*columns))
    assert {outcome for _, _, outcome, *_ in gradual} >= {"on_time", "late", "excused"}
    DeadlinePeriod.objects.all().delete()
    record_deliveries(night.now)
    assert set(Delivery.objects.values_list(*columns)) == gradual


def test_incidents_and_findings_have_views(night):
    night.load("failed", error="Timeout")
    start, end = night.reports("short")
    night.send(start, end | {"Step": "Read rows", "Rows": 10}, end | {"Step": "Copied rows", "Rows": 5}, end)
    night.sweep()
    night.wait(minutes=10)
    night.load("failed")
    night.sweep()
    query = "SELECT Name, State, round(SecondsToResolve), cardinality(TableIDs) FROM Monitoring.vwIncidents"
    assert rows(query + " WHERE Kind = 'failed'") == [("erp.dbo.failed", "resolved", 600, 1)]
    assert rows("SELECT Name, Kind FROM Monitoring.vwFindings") == [("erp.dbo.short", "count_mismatch")]


@pytest.mark.parametrize("change", ["time passes", "load fails", "table", "source"])
def test_the_overview_does_not_wait_for_a_sweep_to_see_that_the_record_is_behind(night, api, change):
    source = SourceExpectation.objects.create(environment=night.environment, source="erp", deadline="06:00")
    table = night.table()
    night.table("aged", max_age_seconds=25 * 3600)
    night.go_to(march(12, 3))
    load_at(night, "aged", march(11, 2), march(12, 2))
    load_at(night, "orders", march(12, 2), run="tonight")
    night.go_to(march(12, 7))
    assert record(night) == [(12, "on_time")]

    def shown():
        night.wait(minutes=1)
        found = deliveries_of_night(night.environment.pk, night.now - timedelta(days=1), night.now, night.now)
        return found.expected, len(found.late), found.excused

    assert shown() == (2, 0, 0)
    if change == "time passes":
        night.go_to(march(13, 5, 59))
    elif change == "load fails":
        night.load(error="Rolled back", run="tonight")
    elif change == "table":
        api.patch(f"tables/{table.pk}", {"max_age_seconds": 3600})
    else:
        source.deadline, source.max_age_seconds = "", 3600
        source.save()
    assert shown() == (2, 2 if change == "time passes" else 1, 0)


def test_the_overview_still_shows_a_late_delivery_of_a_table_whose_deadline_was_removed(night, api):
    table = night.table(deadline="06:00")
    night.go_to(march(12, 9))
    load_at(night, "orders", march(11, 2), march(12, 8))
    assert record(night)[-1] == (12, "late")
    api.patch(f"tables/{table.pk}", {"deadline": None})
    night.wait(minutes=1)
    found = deliveries_of_night(night.environment.pk, night.now - timedelta(days=1), night.now, night.now)
    assert [late.reason for late in found.late] == ["delivered"]


def test_the_overview_counts_a_maximum_age_that_stands_still_as_excused(night):
    night.go_to(march(29, 7))
    night.table(max_age_seconds=25 * 3600, holidays="NL")
    load_at(night, "orders", march(27, 2), march(28, 2))
    assert record(night) == [(27, "on_time"), (28, "on_time")]
    night.wait(minutes=1)
    found = deliveries_of_night(night.environment.pk, night.now - timedelta(days=1), night.now, night.now)
    assert (found.expected, found.delivered, found.excused) == (1, 0, 1)

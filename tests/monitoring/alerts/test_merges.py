"""A merge that comes in the midst of a sweep."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from loadmanagement.models import UsedTable
from loadmanagement.tables.merging import merge_tables
from monitoring.alerts.incidents.problems import Snapshot
from monitoring.alerts.models import Symptom
from tests.support.server import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


def merge(table, into):
    try:
        merge_tables(table.pk, into.pk, reason="It was renamed.", actor="ann")
    finally:
        connection.close()


def somebody_waits():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
        return cursor.fetchall()


def test_the_incident_keeps_nothing_of_the_table_that_goes(night, monkeypatch):
    night.load("orders")
    night.wait(hours=1)
    night.load("old", "Disk full.")
    assert night.told() == ["1 table failed"]
    old, orders = UsedTable.objects.order_by("table")
    find_problems, merges = Snapshot.problems, []

    def find_problems_and_merge(snapshot):
        problems = list(find_problems(snapshot))
        merges.append(pool.submit(merge, old, orders))
        wait_until(lambda: merges[0].done() or somebody_waits())
        return problems

    with ThreadPoolExecutor() as pool, monkeypatch.context() as patch:
        patch.setattr(Snapshot, "problems", find_problems_and_merge)
        told = night.told()
    merges[0].result()

    assert told + night.told() == []
    assert list(Symptom.objects.values_list("table", "cleared_at")) == [(orders.pk, None)]

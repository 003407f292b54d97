"""A rollback that is confirmed on its page or over the API, and carried out by the worker."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
from django.urls import reverse
from django.utils import timezone

from loadmanagement.models import DeletedLoad
from monitoring.jobs import queue
from monitoring.models import Job
from monitoring.warehouse.errors import Unreachable
from monitoring.warehouse.rollback import records, recovery
from monitoring.warehouse.rollback.recovery import settle_rollbacks
from tests.monitoring.warehouse import databases
from tests.support.launchers import work
from tests.support.staff import Staff


def die(*given):
    raise KeyboardInterrupt


def unreachable(*given):
    raise Unreachable("Warehouse dwh cannot be reached.")


@pytest.fixture
def operator(db):
    return Staff("olga", "Operator")


@pytest.fixture
def confirm(operator, keyed):
    """Confirms the rollback of the second of two loads, and gives the address of its progress."""
    keyed.load(0, [1])
    url = f"{reverse('admin:roll_back', args=[keyed.table.pk])}?load={keyed.load(1, [2, 3])}"
    token = operator.client.get(url).context["preview"].confirm
    form = {"confirm": token, "name": keyed.table.warehouse_table, "reason": "Test rows."}
    return lambda: operator.client.post(url, form).url


def test_the_page_answers_at_once_and_a_second_click_is_the_same_rollback(operator, confirm, dwh):
    progress = confirm()
    assert "Waiting for the worker." in operator.open(progress).text()
    assert (confirm(), len(dwh.rows())) == (progress, 3)

    work()

    assert (confirm(), len(dwh.rows()), Job.objects.count()) == (progress, 1, 1)
    assert "is done." in operator.open(progress).text()
    assert DeletedLoad.objects.get().deleted_by == "olga"
    assert Staff("vic", "Viewer").get(progress).status_code == 403


def test_a_load_that_comes_before_the_worker_stops_the_rollback(operator, confirm, keyed, dwh):
    progress = confirm()
    keyed.load(2, [4])

    work()

    assert "Nothing was changed. The preview is out of date" in operator.open(progress).text()
    assert len(dwh.rows()) == 4


def test_when_the_worker_dies_after_the_commit_the_page_ends_with_the_warehouses_word(
    operator, confirm, dwh, monkeypatch
):
    progress = confirm()
    with monkeypatch.context() as patch:
        patch.setattr(records, "close", die)
        with pytest.raises(KeyboardInterrupt):
            work()
    assert "Committing." in operator.open(progress).text()
    with monkeypatch.context() as patch:
        patch.setattr(recovery, "settle", unreachable)
        work()
    assert "until the warehouse says how it ended" in operator.open(progress).text()

    settle_rollbacks(timezone.now())

    assert "is done." in operator.open(progress).text()
    assert (len(dwh.rows()), DeletedLoad.objects.count()) == (1, 1)


@pytest.mark.parametrize(
    "typed", ["dwh.[a b]", 'DWH."a b"', "[dwh].[a b]", "dwh.a b", "erp.dbo.[a b]", "dwh.ab"]
)
def test_the_tables_name_may_be_typed_with_any_quotes(api, operator, dwh, typed):
    pipeline = databases.AuditKeyPipeline(api, dwh, "a b", warehouse_table="dwh.[a b]")
    url = reverse("admin:reset_table", args=[pipeline.table.pk])
    token = operator.client.get(url).context["preview"].confirm

    operator.client.post(url, {"confirm": token, "name": typed, "reason": "Test rows."})

    assert Job.objects.exists() == (typed != "dwh.ab")


@pytest.fixture
def call(api, keyed, monkeypatch):
    """Confirms a rollback over the API. While that waits, `meanwhile` plays the worker."""
    keyed.load(0, [1])
    path = f"loads/{keyed.load(1, [2, 3])}/rollback"
    shown = databases.preview(api, path)

    def call(meanwhile):
        monkeypatch.setattr(queue, "TAKEN_UP_SECONDS", 10)
        monkeypatch.setattr(queue, "time", SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: meanwhile()))
        return databases.confirm(api, path, shown)

    return call


def test_the_api_answers_when_the_worker_has_committed_and_a_confirmation_serves_once(call, dwh):
    seen = []

    def worker():
        seen.append(len(dwh.rows()))
        work()

    done = call(worker).json()

    assert seen == [3]
    assert (done["status"], done["rows_deleted"], done["latest_record"]) == ("SUCCEEDED", 2, "0")
    assert "out of date" in call(work).json()["detail"]


@pytest.mark.parametrize(
    ("step", "can_ask", "status", "words"),
    [
        ("close", True, 200, "SUCCEEDED"),
        ("close", False, 409, "may have been committed"),
        ("rewind", True, 409, "the warehouse deleted nothing"),
        ("rewind", False, 409, "has deleted nothing"),
        ("begin", True, 409, queue.INTERRUPTED),
    ],
)
def test_when_the_worker_dies_the_api_says_what_is_known(
    call, dwh, monkeypatch, step, can_ask, status, words
):
    def worker():
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(records, step, die)
            work()
        if not can_ask:
            monkeypatch.setattr(recovery, "settle", unreachable)
        work()

    response = call(worker)

    assert (response.status_code, words in response.text) == (status, True), response.text
    assert len(dwh.rows()) == (1 if step == "close" else 3)


def test_with_no_worker_the_api_does_the_work_also_behind_other_jobs(api, keyed, environment, dwh):
    for n in range(3):
        queue.enqueue(Job.Kind.ROLLBACK, n, environment.pk, "ann")
    path = f"loads/{keyed.load(0, [1])}/rollback"

    assert databases.do(api, path)["rows_deleted"] == 1
    assert Job.objects.filter(started_at=None).count() == 3

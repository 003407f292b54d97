import multiprocessing
import os
import signal

import pytest
from django.db import connections
from django.utils import timezone

from loadmanagement.models import DeletedLoad
from monitoring.warehouse.dialects.connection import TransactionState
from monitoring.warehouse.dialects.postgres.connection import PostgresConnection
from monitoring.warehouse.rollback import records
from monitoring.warehouse.rollback.recovery import settle_rollbacks
from tests.monitoring.warehouse.databases import DAY, AuditKeyPipeline, do, watermark
from tests.support.server import wait_until


def roll_back_and_die(api, path, step, done):
    """Roll back in a process of its own, which is killed just before or after one step of the bookkeeping."""

    def work():
        real = getattr(records, step)
        setattr(records, step, lambda *given: (done and real(*given), os.kill(os.getpid(), signal.SIGKILL)))
        do(api, path)

    connections.close_all()
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join(60)
    assert worker.exitcode == -signal.SIGKILL


@pytest.mark.django_db(transaction=True)
def test_a_worker_killed_at_any_point_leaves_no_watermark_ahead_of_the_data(api, dwh):
    crashes = [
        ("begin", True, 2, str(DAY), "FAILED"),
        ("rewind", False, 2, str(DAY), "FAILED"),
        # Between the two commits.
        ("rewind", True, 2, "0", "FAILED"),
        ("close", False, 1, "0", "SUCCEEDED"),
    ]
    for step, done, rows, latest_record, status in crashes:
        pipeline = AuditKeyPipeline(api, dwh, name := f"{step}_{done}")
        pipeline.load(0, [1])
        path = f"loads/{pipeline.load(DAY, [2])}/rollback"

        roll_back_and_die(api, path, step, done)

        assert (len(dwh.rows(name)), watermark(pipeline.table)) == (rows, latest_record)
        assert not api.start(f"early {name}", name)["proceed"]
        wait_until(lambda: settle_rollbacks(timezone.now()))
        rollback = DeletedLoad.objects.get(table=pipeline.table)
        assert (rollback.status, rollback.rows_deleted) == (status, 1 if status == "SUCCEEDED" else None)
        assert ("do it again" in (rollback.error or "")) == ((step, done) == ("rewind", True))

        do(api, path)
        assert len(dwh.rows(name)) == 1
        assert api.start(f"next {name}", name).items() >= {"proceed": True, "latest_record": "0"}.items()


@pytest.mark.parametrize(
    ("committed", "afterwards", "error"),
    [
        (True, None, None),
        (False, None, "deleted nothing"),
        (False, "DELETE FROM {} WHERE id = 2", "no longer knows"),
        (True, "DROP TABLE {}", "no longer knows"),
    ],
)
def test_where_the_warehouse_forgets_a_transaction_its_rows_tell(
    api, dwh, scd2, monkeypatch, committed, afterwards, error
):
    def crash(*given):
        raise SystemExit

    rewind = records.rewind
    scd2.load(0, {1: 1})
    path = f"loads/{scd2.load(DAY, {1: 2, 2: 1})}/rollback"
    with monkeypatch.context() as patch:
        patch.setattr(records, "close", crash)
        patch.setattr(records, "rewind", lambda *given: (rewind(*given), committed or crash()))
        with pytest.raises(SystemExit):
            do(api, path)
    monkeypatch.setattr(PostgresConnection, "transaction_state", lambda *given: TransactionState.UNKNOWN)
    if afterwards:
        dwh(afterwards)

    assert settle_rollbacks(None) == 1

    rollback = DeletedLoad.objects.get()
    assert error in rollback.error if error else rollback.status == "SUCCEEDED"


def test_a_sweep_leaves_a_rollback_that_is_still_at_work_alone(api, keyed, monkeypatch):
    rewind, settled = records.rewind, []
    monkeypatch.setattr(
        records, "rewind", lambda *given: (rewind(*given), settled.append(settle_rollbacks(None)))
    )

    assert do(api, f"loads/{keyed.load(0, [1])}/rollback")["status"] == "SUCCEEDED"
    assert settled == [0]

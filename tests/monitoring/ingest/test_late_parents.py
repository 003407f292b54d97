"""A parent that reports while its child is in the middle of a transaction."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection, transaction

from loadmanagement.models import LoadLog
from monitoring.ingest.reports import read_report
from monitoring.ingest.writing import write_load_status
from tests.monitoring.ingest.test_races import at_once
from tests.support.callers import named
from tests.support.server import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


def is_waited_for():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"
        )
        return cursor.rowcount


def test_a_load_that_commits_while_the_parent_waits_gets_the_workflow(environment):
    def report(**said):
        return write_load_status(environment.pk, read_report(said))

    child = partial(report, PipelineID="child", ParentPipelineID="night", Step="Start load")
    child(**named("orders"))
    report(PipelineID="earlier", Status="Succeeded", **named("lines"))

    with ThreadPoolExecutor(1) as threads:
        with transaction.atomic():
            child(**named("lines"))
            parent = threads.submit(at_once, partial(report, PipelineID="night", Step="Start workflow"))
            wait_until(is_waited_for, 30)
        parent.result(timeout=30)

    loads = LoadLog.objects.filter(pipeline_id="child")
    assert list(loads.values_list("workflow__external_id", flat=True)) == ["night", "night"]

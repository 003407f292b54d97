"""What the adapters' calls cost. Statements are counted, and nothing is timed."""

from random import Random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from loadmanagement.models import LoadLog, UsedTable
from monitoring.ingest import writing
from monitoring.models import LS_Pipeline, LS_Trans
from tests.support.callers import at


def ssis(guid, name, minute, source=None, **said):
    about = {"ExecutionInstanceGUID": guid, "PackageName": "Orders", "SourceID": source, "SourceName": source}
    return {"Event": name, "DateTime": at(minute), **about, **said}


def send(api, path, *bodies):
    for body in bodies:
        response = api.post(path, body)
        assert response.status_code == 200, response.content
    return response.json()


def test_a_task_of_a_running_package_needs_no_transaction(api):
    begin = ssis("a", "OnBeginEvent", 0, Tables="erp.dbo.orders")
    send(api, "ssis/events", begin)

    with CaptureQueriesContext(connection) as queries:
        send(api, "ssis/events", ssis("a", "OnPreExecute", 1, "Copy"))
        send(api, "ssis/events", ssis("a", "OnPostExecute", 2, "Copy"), ssis("a", "OnPreExecute", 3, "Merge"))

    assert [query["sql"] for query in queries if "yres_apikey" not in query["sql"]] == []
    tasks = LoadLog.objects.get().evidence["tasks"]
    assert {task: is_closed for task, (_, is_closed) in tasks.items()} == {"copy": True, "merge": False}


@pytest.mark.parametrize("seed", range(4))
def test_tasks_in_any_order_store_the_same_with_and_without_a_transaction(api_in, monkeypatch, seed):
    random = Random(seed)
    kinds = ["OnPreExecute", "OnPostExecute"]
    tasks = [ssis("a", random.choice(kinds), random.randint(1, 5), random.choice("xy")) for _ in range(14)]
    events = [ssis("a", "OnBeginEvent", 0, Tables="erp.dbo.orders"), *tasks]

    def stored(environment):
        api, own = api_in(environment), {"environment__name": environment}
        return [
            (
                send(api, "ssis/events", event)["duplicate"],
                list(LoadLog.objects.filter(**own).values("evidence", "last_sent_at", "status")),
                list(LS_Pipeline.objects.filter(**own).values("evidence", "shared_evidence", "status")),
                list(LS_Trans.objects.filter(**own).order_by("pk").values("step", "event_key", "metrics")),
            )
            for event in events
        ]

    usual = stored("Usual")
    monkeypatch.setattr(writing, "write_single_step", lambda *arguments: None)
    assert stored("In transactions") == usual


def test_more_new_outputs_with_symlinks_take_no_more_queries(api):
    def queries_for(count):
        outputs = [
            {
                "namespace": "s3://lake",
                "name": f"tables/t{count}_{n}",
                "facets": {
                    "lifecycleStateChange": {"lifecycleStateChange": "CREATE"},
                    "symlinks": {"identifiers": [{"namespace": "hive", "name": f"db.t{count}_{n}"}]},
                },
            }
            for n in range(count)
        ]
        event = {"eventType": "COMPLETE", "eventTime": at(0), "run": {"runId": f"run-{count}"}}
        with CaptureQueriesContext(connection) as queries:
            send(api, "lineage", event | {"job": {"namespace": "spark", "name": "job"}, "outputs": outputs})
        return len([query for query in queries if "yres_apikey" not in query["sql"]])

    assert queries_for(2) == queries_for(20)
    assert [len(table.aliases) for table in UsedTable.objects.all()] == [1] * 22
    assert LoadLog.objects.filter(status="SUCCEEDED").count() == 22

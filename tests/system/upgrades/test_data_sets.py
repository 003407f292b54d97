import json
import subprocess
from contextlib import suppress

import pytest
import requests
from django.core.management import call_command

from tests.support.callers import named
from tests.support.server import wait_until
from tests.system.upgrades.customer import PAGE, SECRET_NAME, SECRET_WATERMARK, Console
from tests.system.upgrades.data_sets import FOLDER, configuration, list_rows, view_rows


def missing(before, rows):
    """The stored rows that are gone or changed. Later versions may add columns, and migrating adds events."""
    now = [{column: row[column] for column in before[0]} for row in rows]
    return [row for row in before if row not in now]


def serve_without_sweeps(stack):
    """A sweep would time out the open load, and judge every deadline since the data set was written."""
    command = [*stack.program, "serve", "web", "--port", str(stack.port)]
    stack.process = subprocess.Popen(command, env=stack.env | {"YRES_WEB_WORKERS": "1"}, cwd=stack.folder)

    def is_ready():
        assert stack.process.poll() is None
        with suppress(requests.ConnectionError):
            return stack.http("").get(f"{stack.url}/readyz").ok

    wait_until(is_ready)


@pytest.fixture
def upgraded(new_stack):
    """Restores a release's data set, checks what all of them hold, and gives the stack and its JSON."""

    def upgrade(version):
        stored = json.loads((FOLDER / f"{version}.json").read_text())
        stack = new_stack()
        stack.database.start(durable=False)

        stack.run("restore", FOLDER / f"{version}.dump")

        for view, before in stored["views"].items():
            assert missing(before, view_rows(stack, view)) == [], view
        stack.run("audit", "verify", "--digest", stored["digest"])
        serve_without_sweeps(stack)
        for path, before in stored.get("lists", {}).items():
            assert missing(before, list_rows(stack, stored["key"], path)) == [], path

        # The key, the EventID and the load that was open all still work.
        http, url = stack.http(stored["key"]), f"{stack.url}/api/v1"
        assert http.post(f"{url}/load-status", json=PAGE).json()["duplicate"]
        ended = http.post(f"{url}/load-status", json={"PipelineID": "open", "Status": "Succeeded"}).json()
        load = http.get(f"{url}/loads/{ended['load_id']}").json()
        assert (load["table"], load["status"], load["new_rows"]) == ("customers", "SUCCEEDED", 500)
        return stack, stored

    return upgrade


def test_what_0_1_0_stored_is_whole_after_migrating(upgraded):
    upgraded("0.1.0")


def test_what_0_2_0_stored_is_whole_after_migrating(upgraded):
    stack, stored = upgraded("0.2.0")
    http, url = stack.http(stored["key"]), f"{stack.url}/api/v1"
    ids = {table["table"]: table["id"] for table in stored["lists"]["tables"]}

    def load(table, **more):
        report = {"PipelineID": f"later {table}", "Status": "Succeeded", **named(table), **more}
        receipt = http.post(f"{url}/load-status", json=report).json()
        return http.get(f"{url}/loads/{receipt['load_id']}").json()["table_id"], receipt["latest_record"]

    assert configuration(stack, stored["key"]) == stored["configuration"]
    lineage = http.get(f"{url}/tables/{ids['revenue']}/lineage").json()
    assert {edge["from"] for edge in lineage["edges"]} == {ids["orders"], ids["accounts"], ids["items"]}
    assert {table["id"]: table["health"] for table in lineage["tables"]}[ids["revenue"]] == "stale"
    assert http.get(f"{url}/audit-keys/5").json()["loads"][0]["table"] == "erp.dbo.imported"

    # A merged name, a masked name, a watermark as it was sent, and the kinds of watermark.
    assert load("klanten") == (ids["Clients"], None)
    assert load(SECRET_NAME)[0] in ids.values()
    assert load("tokens") == (ids["tokens"], SECRET_WATERMARK)
    assert load("versions", LatestRecord="2024-03-05") == (ids["versions"], "0x07D1")
    assert load("dates", LatestRecord="12/01/2023") == (ids["dates"], "13/11/2023")

    # Who may see what.
    shared = {"event_type": "MIGRATE"}
    assert http.get(f"{url}/event-log", params=shared).json()["results"]
    assert stack.http(stored["confined_key"]).get(f"{url}/event-log", params=shared).json()["results"] == []
    tess, conny, audrey = (Console(stack, user) for user in ("tess", "conny", "audrey"))
    assert "of Tess" in tess.get("yres/apikey/?environment=Test").text
    assert tess.get(f"loadmanagement/usedtable/{ids['orders']}/change/").status_code == 404
    assert "Board report" in conny.get("status/").text
    assert conny.get("loadmanagement/monitoring/").status_code == 403
    assert "Asked for by</dt><dd>admin" in audrey.get("audit/").text
    assert "erp.dbo.stock" in audrey.get("loadmanagement/possibleduplicate/").text
    assert "elsewhere.stock" in audrey.get("lineage/matches/?dismissed=1").text

    # Every chore can go on from what it had stored.
    stack.run("sweep")


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")

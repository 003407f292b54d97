"""Data sets that released versions wrote. `python -m tests.system.upgrades.data_sets` writes this version's.

Write one at each release that changes what is stored, and never change an earlier one. A data set is a
backup, and a JSON file with what users could read in it. That is what must come through an upgrade, however
the tables behind it change.
"""

import json
import os
from pathlib import Path

import django
import yaml

from yres import __version__

FOLDER = Path(__file__).parent

VIEWS = (
    "Monitoring.vwMonitor",
    "Monitoring.vwLoads",
    "Monitoring.vwWorkflow",
    "Monitoring.vwUsedTables",
    "Monitoring.vwChecks",
    "Monitoring.vwDeliveries",
    "Monitoring.vwFindings",
    "Monitoring.vwForecasts",
    "Monitoring.vwIncidents",
    "Monitoring.LS_Pipeline",
    "Monitoring.LS_Trans",
    "LoadManagement.DeletedLoads",
    "LoadManagement.PurgedLoads",
    "Monitoring.RetentionPolicy",
    "Config.ProcessLog",
    "Config.EventLog",
    "Log.ExecutionLog",
)
LISTS = ("tables", "loads", "checks", "products", "deliveries", "maintenance-windows", "incidents", "reruns")
# These follow the clock, so they differ on the day that the data set is read.
MOVING = {"health", "healthcause", "health_cause", "next_due_at", "expected_at", "at_risk", "under_way"}
# Each of these must have rows, so that a new table cannot be left out unnoticed. The exceptions are a queue,
# and a table that takes an identity provider to fill.
_TABLES = """
    SELECT tablename AS name FROM pg_tables
    WHERE schemaname = 'public' AND tablename !~ '^(auth|axes|django|kombu)_'
      AND tablename NOT IN ('monitoring_pendingstatus', 'yres_signonaccount')
"""


def view_rows(stack, view):
    return [row["row"] for row in stack.sql(f"SELECT to_jsonb(v) AS row FROM {view} v")]


def list_rows(stack, key, path):
    return stack.http(key).get(f"{stack.url}/api/v1/{path}?page_size=1000").json()["results"]


def configuration(stack, key):
    return yaml.load(stack.http(key).get(f"{stack.url}/api/v1/config").text, yaml.BaseLoader)


def write(customer):
    stack, key = customer.stack, customer.key
    customer.use_everything()
    empty = [row["name"] for row in stack.sql(_TABLES) if not stack.sql(f"SELECT FROM {row['name']} LIMIT 1")]
    assert not empty, f"The customer stores nothing in {sorted(empty)}."

    stored = {
        "key": key,
        "confined_key": customer.confined_key,
        "digest": stack.run("audit", "digest").stdout.strip(),
        "views": {view: _settled(view_rows(stack, view)) for view in VIEWS},
        "lists": {path: _settled(list_rows(stack, key, path)) for path in LISTS},
        "configuration": configuration(stack, key),
    }
    # The digest vouches for the events of Yres's own DDL, which would be most of the file.
    events = stored["views"]["Config.EventLog"]
    events[:] = [event for event in events if event["environment"] or event["source"] == "Yres"]
    name = FOLDER / __version__
    Path(f"{name}.json").write_text(json.dumps(stored, ensure_ascii=False, separators=(",", ":")) + "\n")
    stack.run("backup", f"{name}.dump")


def _settled(rows):
    assert rows
    return [{name: value for name, value in row.items() if name not in MOVING} for row in rows]


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    # The helpers that it uses import models.
    from tests.system.upgrades.customer import new_customer

    with new_customer() as writer:
        write(writer)

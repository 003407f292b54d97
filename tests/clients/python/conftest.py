import os
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

import yres_client
from tests.support.gate import Gate
from yres_client import Client, outbox


class Stored:
    """What the server holds about one test's tables, which all have `source` as their source."""

    def __init__(self, stack, key):
        self.stack, self.key = stack, key
        self.http = stack.http(key)
        self.source = f"erp{uuid4().hex[:8]}"
        self.table = f"{self.source}.sales.orders"

    def list(self, path, **filters):
        url, rows, filters = f"{self.stack.url}/api/v1/{path}", [], filters | {"page_size": 1000}
        while url:
            page = self.http.get(url, params=filters).json()
            rows += page["results"]
            url, filters = page["next"], None
        return rows

    def loads(self):
        return sorted(self.list("loads", source=self.source), key=lambda load: load["id"])

    def statuses(self):
        return [load["status"] for load in self.loads()]

    def steps(self, run, name=None):
        steps = self.list("steps", pipeline_id=getattr(run, "pipeline_id", run))
        return [step for step in steps if name in (None, step["step"])]


@pytest.fixture(scope="session")
def client_key(stack):
    return stack.key("Python client")


@pytest.fixture
def stored(stack, client_key):
    return Stored(stack, client_key)


@pytest.fixture
def gate(stack):
    with Gate(stack.url) as gate:
        yield gate


@pytest.fixture(autouse=True)
def job_environment(monkeypatch, stack, client_key, tmp_path):
    monkeypatch.setenv("YRES_URL", stack.url)
    monkeypatch.setenv("YRES_API_KEY", client_key)
    monkeypatch.setenv("YRES_SPOOL_DIR", str(tmp_path / "spool"))
    monkeypatch.setenv("YRES_TIMEOUT", "30")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(Path(yres_client.__file__).parents[1]))
    yield
    # A test's undelivered reports must not reach the server during a later one.
    for box in outbox._outboxes.values():
        box.spool.seal()
        box.spool.batches.clear()
    outbox._outboxes.clear()


@pytest.fixture
def yres():
    return Client()


@pytest.fixture
def python():
    """Runs a job in a process of its own."""

    def run(*arguments, **variables):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=120
        )

    return run

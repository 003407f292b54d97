"""Stored events a second beside Dagster, MLflow and Prefect, on one PostgreSQL and in one run.

Each peer is installed from PyPI into an environment of its own, and gets its cheapest call that stores an
event. None of them checks a key, masks secrets or keeps a lock.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any
from uuid import uuid4

import psycopg
import requests

from benchmarks import traffic
from benchmarks.harness import Bench
from benchmarks.ingest import BATCH, ROUNDS, warm_up
from tests.support.server import ROOT, Stack, wait_until
from yres.stack.ports import free_port

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
_LOG = "Page 1 of 1 is done."


class Peer:
    name: str
    requirements: list[str]
    health_path: str
    # Where its events end up.
    table: str
    takes_batches = True

    def __init__(self, bench: Bench, stack: Stack, environments: Path) -> None:
        self.port, self.folder = free_port(), stack.folder / self.name
        self.url, self.database_url = f"http://127.0.0.1:{self.port}", stack.database.url(database=self.name)
        self.folder.mkdir()
        stack.sql(f"CREATE DATABASE {self.name}")
        (program, *arguments), variables = self.command()
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [
                    self._install(environments / self.name) / program,
                    *arguments,
                    "--host",
                    "127.0.0.1",
                    "--port",
                    str(self.port),
                ],
                env=os.environ | _NO_TELEMETRY | variables,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        bench.callback(self.signal, signal.SIGKILL)
        wait_until(self._answers, 300)

    def command(self) -> tuple[list[str], dict[str, str]]:
        raise NotImplementedError

    def stream(self, size: int) -> Iterator[bytes]:
        """The requests of one connection. It may prepare, since the clock has not started."""
        raise NotImplementedError

    def rate(self, seconds: float, size: int) -> float:
        self.signal(signal.SIGCONT)
        streams, before = [self.stream(size) for _ in range(traffic.CONNECTIONS)], self._stored()
        sent = traffic.send(self.port, streams, seconds)
        stored = self._stored() - before
        # Frozen between its turns, so that its background work takes no time from the others.
        time.sleep(1)
        self.signal(signal.SIGSTOP)
        return stored / sent.seconds

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def _install(self, environment: Path) -> Path:
        if not (done := environment / ".installed").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
            subprocess.run([environment / "bin/pip", "install", "--quiet", *self.requirements], check=True)
            done.touch()
        return environment / "bin"

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError((self.folder / "log").read_text()[-3000:])
        with suppress(requests.ConnectionError):
            return requests.get(self.url + self.health_path, timeout=60).ok
        return False

    def _stored(self) -> int:
        with psycopg.connect(self.database_url) as connection:
            return connection.execute(f"SELECT count(*) FROM {self.table}").fetchall()[0][0]


class Dagster(Peer):
    name, health_path, table, takes_batches = "dagster", "/server_info", "event_logs", False
    requirements = [
        "dagster==1.13.27",
        "dagster-webserver==1.13.27",
        "dagster-postgres==0.29.27",
        "sqlalchemy<2.1",
    ]

    def command(self) -> tuple[list[str], dict[str, str]]:
        settings = {
            "storage": {"postgres": {"postgres_url": self.database_url}},
            "telemetry": {"enabled": False},
        }
        (self.folder / "dagster.yaml").write_text(json.dumps(settings))
        return ["dagster-webserver", "--empty-workspace"], {"DAGSTER_HOME": str(self.folder)}

    def stream(self, size: int) -> Iterator[bytes]:
        lane, body = uuid4().hex, json.dumps({"description": _LOG, "metadata": {"rows": 9128}})
        for number in count():
            yield traffic.request(f"/report_asset_materialization/{lane}_{number // 10 % 50}", body)


class MLflow(Peer):
    name, health_path, table = "mlflow", "/health", "metrics"
    requirements = ["mlflow==3.19.0", "psycopg2-binary"]

    def command(self) -> tuple[list[str], dict[str, str]]:
        store = self.database_url.replace("postgresql:", "postgresql+psycopg2:")
        options = ["--backend-store-uri", store, "--workers", "2", "--allowed-hosts", "127.0.0.1,127.0.0.1:*"]
        return ["mlflow", "server", *options], {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}

    def stream(self, size: int) -> Iterator[bytes]:
        api = "/api/2.0/mlflow/runs"
        created = requests.post(f"{self.url}{api}/create", json={"experiment_id": "0"}, timeout=60).json()
        run = {"run_id": created["run"]["info"]["run_id"]}

        def metric(number: int) -> dict[str, Any]:
            return {"key": "rows", "value": 9128, "timestamp": number, "step": number}

        if size == 1:
            return traffic.requests(f"{api}/log-metric", (json.dumps(run | metric(n)) for n in count()))
        batches = ([metric(first + n) for n in range(size)] for first in count(0, size))
        return traffic.requests(
            f"{api}/log-batch", (json.dumps(run | {"metrics": batch}) for batch in batches)
        )


class Prefect(Peer):
    name, health_path, table = "prefect", "/api/health", "log"
    requirements = ["prefect==3.9.9"]

    def command(self) -> tuple[list[str], dict[str, str]]:
        database = self.database_url.replace("postgresql:", "postgresql+asyncpg:")
        variables = {"PREFECT_HOME": str(self.folder), "PREFECT_API_DATABASE_CONNECTION_URL": database}
        return ["prefect", "server", "start", "--no-ui", "--no-services", "--analytics-off"], variables

    def stream(self, size: int) -> Iterator[bytes]:
        line = {"name": "load", "level": 20, "message": _LOG, "timestamp": datetime.now(UTC).isoformat()}
        while True:
            yield traffic.request("/api/logs/", json.dumps([line | {"flow_run_id": str(uuid4())}] * size))


PEERS = {kind.name: kind for kind in (Dagster, MLflow, Prefect)}


def run(bench: Bench, names: list[str], environments: Path, *, batches: bool = True) -> None:
    stack, seconds = bench.new_stack(), bench.seconds(6)
    peers = []
    for name in names:
        peers.append(PEERS[name](bench, stack, environments))
        peers[-1].rate(seconds / 2, 1)
    warm_up(stack, seconds)
    _compare(bench, stack, peers, "One event a call", 1, at_least=2.5)
    if batches and (rivals := [peer for peer in peers if peer.takes_batches]):
        _compare(bench, stack, rivals, f"{BATCH} events a call", BATCH, at_least=2.5)


def _compare(bench: Bench, stack: Stack, peers: list[Peer], label: str, size: int, at_least: float) -> None:
    seconds = bench.seconds(6)
    rounds = [
        (traffic.ingest(stack, seconds, size), {peer.name: peer.rate(seconds, size) for peer in peers})
        for _ in range(ROUNDS)
    ]
    bench.figure(f"{label}: yres", median(ours.rate for ours, _ in rounds), "events/s")
    if size == 1:
        bench.figure("  p99", median(ours.p99_ms for ours, _ in rounds), "ms", at_most=25)
    for peer in peers:
        bench.figure(f"{label}: {peer.name}", median(rates[peer.name] for _, rates in rounds), "events/s")
    lead = median(ours.rate / max(rates.values()) for ours, rates in rounds)
    bench.figure(f"{label}: Yres against the best peer", lead, "times", at_least=at_least)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PEER", help=f"Default: all of {', '.join(PEERS)}.")
    parser.add_argument("--single", action="store_true", help="Leaves out the batches.")
    parser.add_argument("--scale", type=float, default=1, help="Shrinks the durations.")
    parser.add_argument(
        "--environments", type=Path, default=ROOT / ".venv-peers", metavar="DIR", help="Where peers install."
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(PEERS):
        parser.error(f"no such peer: {', '.join(unknown)}")
    with Bench(options.scale) as bench:
        run(bench, options.names or list(PEERS), options.environments.absolute(), batches=not options.single)
    sys.exit(1 if bench.missed else 0)


if __name__ == "__main__":
    main()

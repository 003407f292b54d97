"""The private PostgreSQL: a cluster in the data folder, on loopback, behind random passwords."""

import json
import os
import pwd
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from psycopg import pq, sql

from yres.lib.errors import StackError
from yres.stack.folder import locked, write_once
from yres.stack.ports import free_port, is_free
from yres.stack.programs import Programs, find_server, run_as, within_reach

DATABASE = "yres"
OWNER = "yres"
SERVICE = "yres_service"
# Quicker than loopback. It is abstract, so it is no file, and the data folder's path and mode do not matter.
SOCKET = "@yres" if sys.platform == "linux" else ""

# Crash recovery replays up to a gigabyte of log before the server answers.
START_SECONDS = 300
# The backends of a killed server hold its shared memory for a moment, and a new one is refused.
RETRY_SECONDS = 15

CONFIGURATION = """
listen_addresses = '127.0.0.1'
timezone = 'UTC'
log_timezone = 'UTC'
log_checkpoints = off
# A failed statement may hold a secret that was not masked yet.
log_min_error_statement = panic
# Compiling a query takes longer than any of ours runs.
jit = off
random_page_cost = 1.1
"""


class PrivateDatabase:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cluster = folder / "postgres"
        self.log = folder / "postgres.log"
        self.access_file = folder / "postgres.json"

    def reserve(self) -> None:
        """Choose the port and the passwords, once. This starts nothing."""
        passwords = {role: secrets.token_hex(24) for role in (OWNER, SERVICE)}
        write_once(self.access_file, json.dumps({"port": free_port(), "passwords": passwords}, indent=2))

    @cached_property
    def access(self) -> dict[str, Any]:
        return json.loads(self.access_file.read_text())

    @property
    def port(self) -> int:
        return self.access["port"]

    def url(self, role: str = OWNER, database: str = DATABASE) -> str:
        return f"postgresql://{role}:{self.access['passwords'][role]}@127.0.0.1:{self.port}/{database}"

    @property
    def pid(self) -> int | None:
        """The server's process, if it is running."""
        with suppress(OSError, ValueError):
            pid = int((self.cluster / "postmaster.pid").read_text().partition("\n")[0])
            os.kill(pid, 0)
            # The pid file outlives a crash, and its number may be another process's by now.
            if not is_free(self.port):
                return pid
        return None

    def start(self, durable: bool = True) -> None:
        """Create the cluster if it is new, start it if it is stopped, and wait until it answers."""
        self.reserve()
        with locked(self.folder / "postgres.lock", START_SECONDS):
            if not self.cluster.exists():
                self._create(durable)
            if not self.pid:
                self._launch()
            self.wait_until_it_answers()

    def stop(self) -> None:
        if self.pid:
            self._run(self._programs(), self.cluster, "pg_ctl", "stop", "--mode=fast", "--silent")
        if self.pid:
            raise self._failure("did not stop")

    def _create(self, durable: bool) -> None:
        """Build the cluster under another name, so that an interrupted attempt leaves no half of one."""
        programs = find_server()
        draft = self.folder / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        if os.geteuid() == 0:
            account = _unprivileged_account()
            os.chown(draft, account.pw_uid, account.pw_gid)
        # Under the plain C locale, 'É' ILIKE 'é' is false.
        locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        options = [f"--username={OWNER}", "--auth=scram-sha-256", "--encoding=UTF8", f"--locale={locale}"]
        options += ["--pwfile=/dev/stdin", *([] if durable else ["--no-sync"])]
        passwords = self.access["passwords"]
        statements = [
            sql.SQL("CREATE ROLE {} LOGIN PASSWORD {}").format(sql.Identifier(SERVICE), passwords[SERVICE]),
            sql.SQL("CREATE DATABASE {}").format(sql.Identifier(DATABASE)),
        ]
        script = "".join(f"{statement.as_string()}\n" for statement in statements)
        if not self._run(programs, draft, "initdb", *options, stdin=passwords[OWNER]):
            raise self._failure("could not be created")
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.write(CONFIGURATION + ("" if durable else "fsync = off\n"))
        single_user = ["--single", "-c", "exit_on_error=on", "postgres"]
        if not self._run(programs, draft, "postgres", *single_user, stdin=script):
            raise self._failure("could not be created")
        draft.rename(self.cluster)

    def _launch(self) -> None:
        programs = self._programs()
        listening = f"-p {self.port} -k '{SOCKET}'"
        options = ["start", "--silent", f"--timeout={START_SECONDS}", f"--options={listening}"]
        deadline = time.monotonic() + RETRY_SECONDS
        if not is_free(self.port):
            raise StackError(
                f"The private database's port {self.port} is in use: "
                f"stop what listens there, or change the port in {self.access_file}."
            )
        while not self._run(programs, self.cluster, "pg_ctl", *options):
            if time.monotonic() > deadline:
                raise self._failure("did not start")
            time.sleep(0.3)

    def wait_until_it_answers(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while pq.PGconn.ping(self.url().encode()) != pq.Ping.OK:
            if time.monotonic() > deadline or not self.pid:
                raise self._failure("does not answer")
            time.sleep(0.1)

    def _programs(self) -> Programs:
        return find_server(int((self.cluster / "PG_VERSION").read_text()))

    def _run(self, programs: Programs, cluster: Path, name: str, *arguments: str, stdin: str = "") -> bool:
        """Run a server program on a cluster, and say whether it succeeded."""
        account = pwd.getpwuid(cluster.stat().st_uid) if os.geteuid() == 0 else None
        if account:
            programs = within_reach(programs, account)
        handle = os.open(cluster, os.O_RDONLY)
        # An unprivileged account cannot walk through root's own folders to the cluster. It is handed the
        # open folder instead, so that no parent's mode has to change.
        location = f"/proc/self/fd/{handle}" if account and sys.platform == "linux" else str(cluster)
        reading, writing = os.pipe()
        try:
            if account:
                os.fchown(reading, account.pw_uid, account.pw_gid)
            with os.fdopen(writing, "w") as pipe:
                pipe.write(stdin)
            # To a file, since the server would keep a pipe open for as long as it runs.
            with self.log.open("a") as log:
                finished = subprocess.run(
                    [programs.folder / name, *arguments],
                    env={"PGDATA": location, "PATH": os.defpath},
                    cwd="/",
                    stdin=reading,
                    stdout=log,
                    stderr=log,
                    pass_fds=[handle],
                    start_new_session=True,
                    **run_as(account),
                )
        finally:
            os.close(handle)
            os.close(reading)
        return finished.returncode == 0

    def _failure(self, what: str) -> StackError:
        lines = self.log.read_text(errors="replace").splitlines()[-20:]
        causes = [line for line in lines if any(word in line for word in ("FATAL", "PANIC", "error:"))]
        cause = f": {causes[-1].strip()}" if causes else ""
        return StackError(f"The private database {what}{cause} (see {self.log}).")


def _unprivileged_account() -> pwd.struct_passwd:
    """Who owns a cluster that root makes, and so runs its server: PostgreSQL refuses to be root."""
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")

"""Runs the real `yres up`: one stack that all tests share, and others on demand."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import psutil
import psycopg
import pytest
import requests
from psycopg.rows import dict_row

from tests.support.clusters import copy_migrated
from tests.support.ports import own_port
from yres.stack.postgres import SERVICE, PrivateDatabase

ROOT = Path(__file__).parents[2]


def wait_until(condition, seconds=60):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still not true after {seconds} seconds."
        time.sleep(0.05)
    return value


def is_running(process):
    """For a psutil process. A zombie has ended."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Stack:
    """A data folder, the commands that use it, and at most one `yres up`."""

    admin_user = "admin"

    def __init__(self, folder, program=(sys.executable, ROOT / "manage.py"), **variables):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.program = program
        self.port = own_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {**os.environ, "YRES_DATA_DIR": str(folder), **variables}
        self.env.pop("DJANGO_SETTINGS_MODULE", None)
        self.database = PrivateDatabase(self.folder)
        self.log = self.folder / "up.log"
        self.process = None
        self.admin_password = None

    def migrated(self):
        """Skip the first migration, and flush nothing: for tests that are about neither."""
        copy_migrated(self.database)
        return self

    def start(self, *arguments):
        """Run `yres up`, and wait until it says that it is ready."""
        with self.log.open("w") as log:
            command = [*self.program, "up", "--port", str(self.port), *arguments]
            self.process = subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        wait_until(lambda: "Yres is ready" in self.output or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.output
        if shown := re.search(r"Password +(\S+)", self.output):
            self.admin_password = shown[1]
        return self

    def stop(self):
        with ExitStack() as whatever_happens:
            whatever_happens.callback(self.database.stop)
            if self.process:
                whatever_happens.callback(self.process.kill)
                self.process.terminate()
                self.process.wait(60)

    @property
    def output(self):
        """All that the latest `yres up` has written."""
        return self.log.read_text()

    @property
    def database_url(self):
        """The owner's URL."""
        return self.env.get("DATABASE_URL") or self.database.url()

    @property
    def service_url(self):
        return self.env.get("YRES_SERVICE_DATABASE_URL") or self.database.url(SERVICE)

    def child(self, name):
        """The latest process that `yres up` started under this name."""
        return psutil.Process(int(re.findall(rf"Started {name} with pid (\d+)", self.output)[-1]))

    def run(self, *command, check=True, input=None, **variables):
        """Run a `yres` command, and return the finished process."""
        finished = subprocess.run(
            [*self.program, *map(str, command)],
            env=self.env | variables,
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert not check or finished.returncode == 0, finished.stdout + finished.stderr
        return finished

    def key(self, environment, *scopes):
        """A new key, with every scope unless some are named. Creates the environment if it is new."""
        options = [f"--scope={scope}" for scope in scopes or ("write", "read", "manage")]
        name = f"test-{uuid4().hex[:8]}"
        return self.run("key", "create", name, "--environment", environment, *options).stdout.strip()

    def sql(self, query, parameters=None):
        """Run a statement as the owner, and return its rows as dictionaries."""
        with psycopg.connect(self.database_url, autocommit=True, row_factory=dict_row) as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description is not None else []

    def http(self, key):
        """A `requests` session that sends this key."""
        session = requests.Session()
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {key}"
        return session

    def log_in(self, page, user=None, password=None):
        """Log a browser page in through the form, as the first admin unless a user is named."""
        page.goto(f"{self.url}/admin/login/?next=/admin/")
        page.fill("[name=username]", user or self.admin_user)
        page.fill("[name=password]", password or self.admin_password)
        page.press("[name=password]", "Enter")
        # In another zone than the server's, the first page reloads itself, which would cut a `goto` short.
        page.wait_for_function(
            "document.readyState == 'complete' && document.querySelector('[data-zone]')?.dataset.zone"
            " == Intl.DateTimeFormat().resolvedOptions().timeZone"
        )


@contextmanager
def stacks(tmp_path_factory):
    """Yields a function that makes a stack. All of them are stopped and removed afterwards."""
    with ExitStack() as cleanup:

        def make(folder=None, **options):
            stack = Stack(folder or tmp_path_factory.mktemp("stack"), **options)
            cleanup.callback(shutil.rmtree, stack.database.cluster, ignore_errors=True)
            cleanup.callback(stack.stop)
            return stack

        yield make


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """The shared stack. Work in an environment of your own, and leave its processes alone."""
    with stacks(tmp_path_factory) as make:
        yield make().migrated().start()


@pytest.fixture
def new_stack(tmp_path_factory):
    """`new_stack(YRES_SWEEP_SECONDS="1").migrated().start()` is a stack for this test alone."""
    with stacks(tmp_path_factory) as make:
        yield make


@pytest.fixture(scope="module")
def module_stack(tmp_path_factory):
    """Like `new_stack`, for stacks that the tests of one module share."""
    with stacks(tmp_path_factory) as make:
        yield make

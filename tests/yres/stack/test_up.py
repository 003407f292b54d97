"""`yres up` from its first start to its last, as its user sees it."""

import os
import re
import signal
import socket
import subprocess

import psutil
import psycopg
import requests

from tests.support.server import is_running, wait_until
from yres.stack.ports import is_free


def one_line(finished):
    assert (finished.returncode, finished.stdout) == (1, "")
    (line,) = finished.stderr.splitlines()
    return line


def test_the_printed_curl_line_logs_a_load(stack):
    line = re.search(r"curl .*", stack.output)[0]
    reply = subprocess.run(line, shell=True, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})
    assert re.search(r'"load_status": ?"SUCCEEDED"', reply.stdout), reply


def test_everything_listens_on_loopback_only(stack):
    processes = [psutil.Process(stack.database.pid), *psutil.Process(stack.process.pid).children(True)]
    sockets = [found for process in processes for found in process.net_connections("all")]
    listening = {found.laddr for found in sockets if found.status == psutil.CONN_LISTEN}
    assert listening == {("127.0.0.1", stack.port), ("127.0.0.1", stack.database.port)}


def test_debug_is_off_and_other_host_names_are_refused(stack):
    assert "URLconf" not in requests.get(f"{stack.url}/nothing").text
    assert requests.get(f"{stack.url}/admin/login/", headers={"Host": "other.test"}).status_code == 400


def test_a_second_up_on_the_same_folder_gets_one_line(stack):
    assert "already running" in one_line(stack.run("up", "--port", stack.port, check=False))
    assert requests.get(f"{stack.url}/readyz").ok


def test_a_busy_port_gets_one_line(stack, new_stack):
    line = one_line(new_stack().run("up", "--port", stack.port, check=False))
    assert f"Port {stack.port} is in use" in line


def test_a_missing_postgresql_gets_one_line(new_stack, tmp_path):
    fresh = new_stack(YRES_PG_BIN=str(tmp_path))
    assert "PostgreSQL 15 or later was not found" in one_line(
        fresh.run("up", "--port", fresh.port, check=False)
    )


def test_a_database_that_is_down_gets_one_line_without_its_password(new_stack):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        fresh = new_stack(DATABASE_URL=f"postgresql://me:hush-hush@127.0.0.1:{deaf.getsockname()[1]}/yres")
        line = one_line(fresh.run("up", "--port", fresh.port, check=False))
    assert line.startswith("Cannot use the database")
    assert "hush-hush" not in line


def test_a_database_that_is_not_in_utf8_gets_one_line(new_stack, postgres):
    with psycopg.connect(postgres.url(), autocommit=True) as superuser:
        superuser.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'")
    fresh = new_stack(DATABASE_URL=postgres.url(database="latin"))
    assert "is in LATIN1" in one_line(fresh.run("up", "--port", fresh.port, check=False))


def test_sql_reads_and_does_not_write(stack):
    assert stack.run("sql", "-Atc", "SELECT username FROM auth_user ORDER BY id LIMIT 1").stdout == "admin\n"
    assert "read-only" in stack.run("sql", "-c", "DELETE FROM django_session", check=False).stderr


def test_up_starts_after_it_was_killed_and_leaves_nothing_when_it_is_stopped(new_stack, tmp_path):
    stack = new_stack(folder=tmp_path / ("it's a folder with spaces " + "and a long name " * 8)).start()
    port, orphans = stack.database.port, psutil.Process(stack.process.pid).children(True)
    for secret in ("secret-key", "postgres.json", "postgres"):
        assert (stack.folder / secret).stat().st_mode & 0o077 == 0

    stack.process.kill()
    stack.process.wait()
    stack.start()

    assert not any(map(is_running, orphans))
    assert "Password" not in stack.output
    assert f":{port}/" in stack.run("db-url").stdout

    processes = [psutil.Process(stack.database.pid), *psutil.Process(stack.process.pid).children(True)]
    stack.process.send_signal(signal.SIGINT)
    assert stack.process.wait(30) == 0
    wait_until(lambda: not any(map(is_running, processes)), 5)
    assert is_free(stack.port)
    assert "Traceback" not in stack.output

import multiprocessing
import os
import pwd
import shutil
import socket
import tempfile
from pathlib import Path

import psycopg
import pytest

from yres.lib.errors import StackError
from yres.stack import programs
from yres.stack.postgres import SOCKET, PrivateDatabase

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can be another user.")


def start_and_ask(database, query):
    try:
        database.start(durable=False)
        with psycopg.connect(database.url()) as connection:
            return connection.execute(query).fetchone()[0]
    finally:
        database.stop()
        shutil.rmtree(database.cluster, ignore_errors=True)


@pytest.mark.parametrize("host", ["127.0.0.1", SOCKET or "localhost"])
def test_it_refuses_a_wrong_password_and_leaves_no_socket_file(postgres, host):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(postgres.url(), host=host, password="wrong")
    with psycopg.connect(postgres.url(), host=host) as connection:
        assert "/" not in connection.execute("SHOW unix_socket_directories").fetchone()[0]


@as_root
def test_as_root_the_server_is_unprivileged_and_closed_parents_stay_closed(postgres):
    assert Path(f"/proc/{postgres.pid}").stat().st_uid != 0
    assert postgres.folder.stat().st_mode & 0o777 == 0o700


@as_root
def test_it_runs_for_an_ordinary_user():
    nobody = pwd.getpwnam("nobody")

    def as_nobody(folder):
        os.setgid(nobody.pw_gid)
        os.setuid(nobody.pw_uid)
        assert start_and_ask(PrivateDatabase(folder), "SHOW data_directory") == str(folder / "postgres")

    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        child = multiprocessing.get_context("fork").Process(target=as_nobody, args=[Path(folder)])
        child.start()
        child.join()
    assert child.exitcode == 0


def test_the_local_extra_serves_a_machine_with_no_postgresql_also_from_a_closed_folder(tmp_path, monkeypatch):
    installed = Path(pytest.importorskip(programs.PACKAGE).__file__).parent
    # pytest's folders are closed to other users, as root's home is.
    for source in (installed, installed.with_suffix(".libs")):
        shutil.copytree(source, tmp_path / source.name)
    monkeypatch.setattr(programs, "_package_folder", lambda: tmp_path / installed.name)
    monkeypatch.setattr(programs, "DEBIAN", tmp_path / "nothing")
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("YRES_PG_BIN", raising=False)

    with tempfile.TemporaryDirectory() as copies:
        monkeypatch.setattr(programs, "COPIES", Path(copies))
        version = start_and_ask(PrivateDatabase(tmp_path / "data"), "SHOW server_version_num")

    assert int(version) // 10000 == programs.find_server().version


def test_a_cluster_is_only_started_by_its_own_major_version(tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres/PG_VERSION").write_text("99\n")
    with pytest.raises(StackError, match="needs PostgreSQL 99"):
        PrivateDatabase(tmp_path).start()


def test_a_stranger_on_its_port_gets_one_line(tmp_path):
    database = PrivateDatabase(tmp_path)
    database.reserve()
    database.cluster.mkdir()
    (database.cluster / "PG_VERSION").write_text(str(programs.find_server().version))
    with socket.create_server(("127.0.0.1", database.port)), pytest.raises(StackError, match="is in use"):
        database.start()

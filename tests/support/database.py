"""Gives each pytest process a throw-away PostgreSQL of its own."""

import shutil

import psycopg
import pytest
from django.conf import settings

from tests.support.clusters import copy_migrated
from yres.stack.postgres import DATABASE, OWNER, SERVICE, PrivateDatabase


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """The server under pytest-django's database. `postgres.url(role, database)` reaches it."""
    database = PrivateDatabase(tmp_path_factory.mktemp("postgres"))
    try:
        copy_migrated(database)
        database.start()
        with psycopg.connect(database.url(), autocommit=True) as superuser:
            # It would come at any moment, and change plans and the order of rows halfway through a test.
            superuser.execute("ALTER SYSTEM SET autovacuum = off")
            superuser.execute("SELECT pg_reload_conf()")
        yield database
    finally:
        database.stop()
        shutil.rmtree(database.cluster, ignore_errors=True)


@pytest.fixture(scope="session")
def django_db_modify_db_settings(postgres):
    """Tests connect as the owner. `settings.SERVICE_DATABASE_URL` is the same database as the service."""
    password = postgres.access["passwords"][OWNER]
    settings.DATABASES["default"].update(
        NAME=DATABASE, HOST="127.0.0.1", PORT=postgres.port, USER=OWNER, PASSWORD=password
    )
    settings.DATABASES["default"].setdefault("TEST", {})["TEMPLATE"] = DATABASE
    settings.DATABASE_URL = postgres.url(OWNER, "test_yres")
    settings.SERVICE_DATABASE_URL = postgres.url(SERVICE, "test_yres")
    settings.SERVICE_ROLE = SERVICE

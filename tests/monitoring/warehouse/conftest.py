import psycopg
import pytest

from monitoring.jobs import queue
from tests.monitoring.warehouse.databases import AuditKeyPipeline, Scd2Pipeline
from tests.support.warehouses import DIALECTS, PostgresDwh, SqlServerDwh
from yres.stack.postgres import OWNER


@pytest.fixture(autouse=True)
def no_worker(monkeypatch):
    """A rollback over the API does not wait for a worker, since these tests have none."""
    monkeypatch.setattr(queue, "TAKEN_UP_SECONDS", 0)


@pytest.fixture(params=DIALECTS.values())
def dialect(request):
    return request.param


@pytest.fixture(scope="session")
def postgres_dwh(postgres):
    with psycopg.connect(postgres.url(OWNER, "postgres"), autocommit=True) as connection:
        connection.execute("CREATE DATABASE warehouse_tests")
    database = PostgresDwh(postgres.url(OWNER, "warehouse_tests"))
    yield database
    database.close()


@pytest.fixture(scope="session")
def sqlserver_dwh():
    database = SqlServerDwh()
    yield database
    database.close()


@pytest.fixture
def dwh(request, dialect, settings):
    """The warehouse `dwh`, in each dialect: writable, in Production, and empty but for the schema dwh."""
    database = request.getfixturevalue(f"{dialect}_dwh")
    database.clear()
    options = {"environment": "Production", "writable": True, "time_zone": "UTC", "timeout_seconds": 60}
    settings.WAREHOUSES = {"dwh": {"url": database.url, **options}}
    return database


@pytest.fixture
def scd2(api, dwh):
    return Scd2Pipeline(api, dwh)


@pytest.fixture
def keyed(api, dwh):
    return AuditKeyPipeline(api, dwh)

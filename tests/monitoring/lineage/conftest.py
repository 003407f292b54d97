import pytest

from monitoring.lineage.health import health_of_products, product_diagnoses, unwell_tables
from tests.monitoring.alerts.conftest import night  # noqa: F401


@pytest.fixture
def tables(api, environment):
    """Gives a field of each table, by the last part of its name."""

    def read(field="health"):
        rows = api.get("tables").json()["results"]
        # Pages take a shortcut to health, which must agree in every case that a test sets up.
        unwell = unwell_tables(environment.pk)
        assert unwell == {row["id"]: row["health"] for row in rows if row["health"] != "ok"}
        found = product_diagnoses(products := health_of_products(environment.pk, unwell))
        assert products == {pk: diagnosis.health for pk, diagnosis in found.items()}
        return {row["table"]: row[field] for row in rows}

    return read


@pytest.fixture
def edges(api, tables):
    """Gives the edges around a table, by the last parts of their names."""

    def around(table, **query):
        ids = tables("id")
        names = {pk: name for name, pk in ids.items()}
        lineage = api.get(f"tables/{ids[table]}/lineage", **query).json()
        return {(names[edge["from"]], names[edge["to"]]) for edge in lineage["edges"]}

    return around


@pytest.fixture
def build(night):  # noqa: F811
    """Loads a table five minutes from now, naming these inputs."""

    def load(table, *inputs, error=None, **more):
        night.wait(minutes=5)
        return night.load(table, error, Inputs=[f"erp.dbo.{name}" for name in inputs], **more)

    return load

"""Linking tables to warehouses, by the form, the API and an import."""

import re

import pytest
from django.contrib import admin

from loadmanagement.models import UsedTable
from loadmanagement.tables.configuration import SETTINGS
from tests.support.callers import Api
from yres.access.keys import create_key

TABLES = "/admin/loadmanagement/usedtable/"
LINK = {"warehouse": "dwh", "warehouse_table": "dw.orders"}


@pytest.fixture(autouse=True)
def warehouses(settings):
    settings.WAREHOUSES = {"dwh": {"environment": "Production"}, "dwh_test": {"environment": "Test"}}


def form(**settings):
    defaults = {name: field.get_default() for name, field in SETTINGS.items()}
    return {name: value for name, value in defaults.items() if value or type(value) is int} | settings


def test_the_form_shows_what_saving_would_refuse_and_keeps_what_was_typed(admin_client, api):
    api.post("tables", {"table": "orders", "aliases": ["old"], **LINK})
    items = api.post("tables", {"table": "items"}).json()["id"]
    for settings, field, message in [
        (
            LINK | {"warehouse_table": "DW.[Orders]"},
            "warehouse_table",
            "Another table is linked to it: orders.",
        ),
        ({"warehouse": "dhw"}, "warehouse", "Select a valid choice"),
        ({"aliases": "orders"}, "aliases", "orders already means orders"),
        ({"table": "old"}, "table", "old is an alias of orders"),
        ({"table": "Orders"}, "table", "registered already"),
        ({"depends_on": "order"}, "depends_on", "The nearest is 'orders'"),
        ({"count_after_load": "on"}, "count_after_load", "This needs warehouse"),
    ]:
        for page, name in (("add/", "new"), (f"{items}/change/", "items")):
            response = admin_client.post(TABLES + page, form(table=name, owner="Typed") | settings)

            ((found, (text,)),) = response.context["adminform"].form.errors.items()
            assert (found, message in text) == (field, True), text
            assert 'value="Typed"' in response.text
    assert UsedTable.objects.count() == 2


def test_the_form_offers_the_warehouses_of_its_environment_and_keeps_one_that_is_gone(
    admin_client, environment
):
    table = UsedTable.objects.create(environment=environment, table="a", **LINK | {"warehouse": "gone"})
    page = admin_client.get(f"{TABLES}{table.pk}/change/")
    assert [name for name, _ in page.context["adminform"].form.fields["warehouse"].choices] == [
        "",
        "dwh",
        "gone",
    ]
    assert "dwh for the setting YRES_WAREHOUSE_DWH" in page.text

    admin_client.post(
        f"{TABLES}{table.pk}/change/", form(table="a", owner="Sales", **LINK | {"warehouse": "gone"})
    )
    assert UsedTable.objects.values_list("owner", "warehouse").get() == ("Sales", "gone")


def test_a_mistyped_warehouse_is_refused_unless_none_is_set_up_yet(api, settings):
    message = "warehouse: There is no warehouse dhw: YRES_WAREHOUSE_DHW is not set. Production has dwh."
    assert api.post("tables", {"table": "a", "warehouse": "dhw"}).json() == {"detail": message}
    assert api.post("tables/import", "table,warehouse\na,dhw").json() == {"detail": f"Row 2: {message}"}

    settings.WAREHOUSES = {}
    assert "YRES_WAREHOUSE_DWH is not set" in api.post("tables", {"table": "a", **LINK}).json()["warnings"][0]


def test_an_import_from_another_environment_keeps_links_and_warns_of_what_it_empties(api):
    testing = Api(create_key("test", "Test", ["read", "manage"]))
    testing.post("tables", {"table": "orders", "warehouse": "dwh_test", "warehouse_table": "t.orders"})
    testing.post("tables", {"table": "items"})
    api.post("tables", {"table": "orders", "deadline": "06:00", **LINK})
    api.post("tables", {"table": "items", "deadline": "06:00", "owner": "Sales"})

    report = api.post("tables/import?preview=true", testing.get("tables", format="csv").getvalue()).json()

    assert report["warnings"] == [
        "Blank cells empty deadline of 2 tables (first in row 2), owner of 1 table (first in row 3). To keep "
        "these, remove their columns. To promote from another environment, use `yres config`.",
        "Row 2: The warehouse dwh_test belongs to the environment Test. "
        "The link to it is left out, for 1 table.",
    ]
    assert [setting["name"] for setting in report["changes"][0]["settings"]] == ["deadline"]


def test_no_help_text_has_what_a_browser_would_take_for_a_tag():
    fields = [field for model in admin.site._registry for field in model._meta.fields]
    assert [field for field in fields if re.search(r"<[A-Z]", str(field.help_text))] == []

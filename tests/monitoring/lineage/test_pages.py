from itertools import combinations
from random import Random

import pytest

from config_log.models import Environment
from loadmanagement.models import UsedTable
from monitoring.alerts.models import Incident
from monitoring.lineage.models import CheckResult, Product
from monitoring.lineage.pages import drawing, layout
from tests.support.callers import named
from tests.support.staff import MONITORING, Page, Staff, load_page
from yres.lib.roles import Role

GRAPH, MATCHES = "lineage/graph/", "lineage/matches/"
DAILY = {"max_age_seconds": 86400}


@pytest.fixture
def viewer(night):
    return Staff("victor", Role.VIEWER)


@pytest.fixture
def administrator(night):
    return Staff("ada", Role.ADMINISTRATOR)


def pk(table):
    return UsedTable.objects.get(table=table).pk


def boxes(page):
    return {box.name: box for box in page.context["drawing"].boxes}


@pytest.fixture
def spread(api, night, build):
    """`orders` fails, and `sales` and then `revenue` are built on it. Gives the loads of the night before."""
    night.table("orders", owner="Sales data")
    good = {"orders": build("orders"), "stock": build("stock")}
    build("sales", "orders", "rates")
    build("revenue", "sales", "stock", "orders")
    for name, table in (("Board <pack>", "revenue"), ("Stock list", "stock")):
        api.post("products", {"name": name, "owner": "Finance", "tables": [f"erp.dbo.{table}"]})
    night.sweep()
    build("orders", error="Login failed for etl_user")
    good["sales"] = build("sales", "orders", "rates")
    good["revenue"] = build("revenue", "sales", "stock", "orders")
    night.sweep()
    return good


def test_the_tree_the_overview_the_list_and_the_graph_give_the_health_that_the_api_gives(
    viewer, spread, tables
):
    healths = tables()
    assert healths == {"orders": "failed", "stock": "ok", "sales": "stale", "revenue": "stale"}

    monitoring = viewer.open(MONITORING)
    leaves = [leaf for schema in monitoring.context["tree"][0].branches for leaf in schema.shown]
    assert {leaf.table: leaf.health for leaf in leaves} == healths
    assert tables("health_cause")["revenue"] in monitoring.section("unwell")
    assert {table.table: table.health for table in viewer.open("loadmanagement/usedtable/").rows} == healths
    assert {t.table for t in viewer.open("loadmanagement/usedtable/", health="stale").rows} == {
        "sales",
        "revenue",
    }
    assert len(viewer.open(MONITORING, health="stale").context["tree"][0].healths) == 2
    assert (
        viewer.open()
        .section("health")
        .endswith("Failed 1 Stale 2 OK 1 Board <pack> Stale 1 of 2 products OK")
    )
    graph = viewer.open(GRAPH, table=pk("revenue"))
    assert {name: box.health for name, box in boxes(graph).items()} == healths | {
        "erp.dbo.rates": "",
        "Board <pack>": "stale",
    }
    assert "<pack>" not in graph.html
    for page in (graph, viewer.open(MONITORING, table=pk("revenue"))):
        assert tables("health_cause")["revenue"] in page.text('id="cause"', "</p>")
        assert f"/admin/{MONITORING}?table={pk('orders')}" in page.links


def test_a_graph_goes_one_way_and_as_deep_as_asked_in_the_environment_of_its_table(
    viewer, spread, environment
):
    viewer.open(environment=Environment.objects.named("Test").name)

    down = viewer.open(GRAPH, table=pk("orders"), direction="down", depth=1)

    assert down.context["viewer"].environment == environment
    assert boxes(down).keys() == {"orders", "sales", "revenue", "Board <pack>"}
    assert boxes(viewer.open(GRAPH, table=pk("sales"), direction="up")).keys() == {
        "sales",
        "orders",
        "erp.dbo.rates",
    }
    assert "“depth” is not applied" in viewer.open(GRAPH, table=pk("sales"), depth="x").text()
    assert "Choose a table that exists" in viewer.open(GRAPH, table=10**12).text()


def test_a_large_graph_folds_but_draws_the_way_to_the_root_and_lists_the_rest(
    viewer, build, night, monkeypatch
):
    monkeypatch.setattr(drawing, "MOST_TABLES", 4)
    for name in "abc":
        build(name)
    build("root", error="No file")
    build("between", "root")
    build("mart", "a", "b", "c", "between", "mart")
    for name in "xyz":
        build(name, "mart")
    night.sweep()

    page = viewer.open(GRAPH, table=pk("mart"))

    assert boxes(page).keys() == {"root", "between", "mart", "a"}
    assert (boxes(page)["mart"].more_inputs, boxes(page)["mart"].more_readers) == (2, 3)
    assert "The nearest 4 of 9 tables are drawn" in page.text()
    assert len(page.context["related"]) == 8


@pytest.mark.parametrize(("count", "extra"), [(1, 0), (2, 3), (12, 20), (60, 100), (200, 90), (200, 3000)])
def test_no_two_boxes_overlap_and_every_edge_is_drawn_also_in_cycles(count, extra):
    random = Random(count)
    edges = {(random.randrange(end), end) for end in range(1, count)}
    edges |= {(random.randrange(count), random.randrange(count)) for _ in range(extra)}

    placed = layout.lay_out(count, edges)

    assert placed.paths.keys() == edges
    assert all(placed.corners[start][0] < placed.corners[end][0] for start, end in edges if start < end)
    for (x1, y1), (x2, y2) in combinations(placed.corners, 2):
        assert abs(x1 - x2) > layout.WIDTH or abs(y1 - y2) > layout.HEIGHT
    assert placed == layout.lay_out(count, edges)


def test_an_incident_shows_its_root_its_products_and_the_order_to_run_again(viewer, spread, build, night):
    path = f"alerts/incident/{Incident.objects.get().pk}/change/"

    page = viewer.open(path)

    assert page.section("root") == "Root erp.dbo.orders Failed Lineage"
    assert page.section("reached").endswith("2 tables downstream, 1 product Board <pack> Finance Stale")
    assert page.section("again").endswith(
        "1 erp.dbo.orders Failed 2 erp.dbo.sales Stale 3 erp.dbo.revenue Stale"
    )
    build("orders")
    night.sweep()
    assert viewer.open(path).section("again").endswith("Health 1 erp.dbo.sales Stale 2 erp.dbo.revenue Stale")


def test_a_load_shows_which_load_of_each_input_it_read(viewer, spread, build):
    build("orders")

    inputs = viewer.open(load_page({"load_id": spread["sales"]})).section("inputs")

    assert f"erp.dbo.orders Load {spread['orders']}, Mar 12, 02:04 24m 00s OK" in inputs
    assert inputs.endswith("erp.dbo.rates Outside Yres")


def test_the_status_page_says_what_is_wrong_and_who_owns_it_without_the_error(viewer, spread):
    page = viewer.open("status/")

    assert page.text('id="status"').startswith(
        "1 of 2 reports needs attention As it stands at 02:35 "
        "Board <pack> Out of date It was refreshed without a good update of “orders” from erp, so "
        "figures may be old or wrong. "
        "Last refreshed Today at 02:35 Report owner Finance "
        "Owner of that data Sales data Stock list Check the date As of today at 02:10 · Finance"
    )
    assert "etl_user" not in page.html


@pytest.mark.parametrize(
    ("of_product", "of_tables", "is_up_to_date"),
    [({}, [], False), ({}, ["orders"], False), ({}, ["orders", "stock"], True), (DAILY, [], True)],
)
def test_a_product_is_up_to_date_only_if_a_deadline_covers_each_of_its_tables(
    viewer, api, night, of_product, of_tables, is_up_to_date
):
    night.load("orders"), night.load("stock")
    UsedTable.objects.filter(table__in=of_tables).update(**DAILY)
    api.post("products", {"name": "Pack", "tables": ["erp.dbo.orders", "erp.dbo.stock"]} | of_product)
    night.sweep()

    page = viewer.open("status/")

    assert page.text('id="status"').startswith(
        "All reports are up to date As it stands at 02:00 Pack Up to date As of today at 02:00"
        if is_up_to_date
        else "No report has a known problem As it stands at 02:00 Pack Check the date As of today at 02:00 "
        "No problem is known, but no time is set by which it must be updated."
    )
    assert ("y-good" in page.html.partition('id="status"')[2]) == is_up_to_date


def test_an_offered_match_becomes_an_alias_and_then_an_edge(viewer, administrator, night, edges):
    night.load("orders")
    name = "postgres://dwh:5432/lake.bronze.orders"
    night.load("sales", Inputs=[name, "lake.bronze.nothing_like_it"])
    assert "1 outside dataset here may be a registered table" in viewer.open(GRAPH, table=pk("sales")).text()
    assert viewer.open(MATCHES).section("matches").endswith(f"{name} erp.dbo.sales erp.dbo.orders")

    assert viewer.post(MATCHES, name=name, table=pk("orders")).status_code == 403
    assert "Nothing was saved" in administrator.post(MATCHES, name="erp.dbo.sales", table=pk("orders")).text
    assert "No input looks like" in administrator.post(MATCHES, name=name, table=pk("orders")).text
    assert edges("sales") == {("orders", "sales")}


def test_a_dismissed_match_is_offered_again_on_request_or_for_a_new_table(viewer, administrator, night):
    name = "lake.bronze.orders"
    night.load("orders"), night.load("sales", Inputs=[name])
    assert viewer.post(MATCHES, name=name, answer="no").status_code == 403

    assert "No input looks like" in administrator.post(MATCHES, name=name, answer="no").text
    assert "may be a registered table" not in viewer.open(GRAPH, table=pk("sales")).text()
    assert name in viewer.open(MATCHES, dismissed=1).section("matches")
    assert "1 dismissed" not in administrator.post(MATCHES, name=name, answer="again").text

    administrator.post(MATCHES, name=name, answer="no", table=pk("orders"))
    night.table("orders", source="crm")
    assert viewer.open(MATCHES).section("matches").endswith(f"{name} erp.dbo.sales crm.dbo.orders")


@pytest.mark.usefixtures("spread")
def test_an_incident_is_headed_by_what_happened_to_its_tables(viewer):
    page = viewer.open(f"alerts/incident/{Incident.objects.get().pk}/change/")

    assert "1 table failed, 2 tables built on stale data" in page.text()


def test_a_table_shows_its_checks_over_time_with_the_failing_first(viewer, api, night):
    night.load("orders")
    for passed in (True, False):
        night.wait(minutes=1)
        results = [
            {"Check": "unique id", "Passed": passed, "FailingRows": 0 if passed else 4, "Log": "<b>id 7</b>"},
            {"Check": "has a date", "Passed": not passed},
        ]
        api.post("checks/batch", [named("orders") | result for result in results])

    page = viewer.open(MONITORING, table=pk("orders"))

    assert page.section("checks").endswith(
        "Failed unique id 4 rows, Mar 12, 02:02 Passed has a date Mar 12, 02:02"
    )
    listed = [link for link in page.links if "checkresult/?" in link]
    assert [len(Page(viewer.client.get(link)).rows) for link in listed] == [4, 2, 2]
    assert (
        "<b>id 7</b>"
        in viewer.open(f"lineage/checkresult/{CheckResult.objects.get(failing_rows=4).pk}/change/").text()
    )
    assert len(viewer.download("lineage/checkresult/export/")) == 4


def test_a_bad_result_in_a_batch_costs_only_itself(api, night):
    for name in ("one", "two"):
        night.table(name, target="dwh.shared")
    good = named("one") | {"Check": "unique id", "Passed": False, "EventID": "a"}

    receipt = api.post(
        "checks/batch", [good, {"Check": "x", "Passed": True, "Target": "dwh.shared"}, {}, good]
    ).json()

    assert (receipt["stored"], receipt["duplicates"]) == (1, 1)
    assert [rejection["index"] for rejection in receipt["rejected"]] == [1, 2]


def test_a_product_is_added_and_changed_in_the_admin_with_its_history(administrator, api, night):
    night.load("orders")
    night.load("stock", error="No file")
    other = UsedTable.objects.create(environment=Environment.objects.named("Test"), table="elsewhere")

    administrator.post("lineage/product/add/", name="Board pack", tables=[pk("orders")], deadline="07:00")
    path = f"lineage/product/{Product.objects.get().pk}/"
    administrator.post(f"{path}change/", name="Board pack", owner="Finance", tables=[pk("stock")])

    [product] = api.get("products").json()["results"]
    assert (product["owner"], product["tables"], product["deadline"]) == ("Finance", ["erp.dbo.stock"], None)
    assert Product.objects.get().revisions.count() == 2
    assert "erp.dbo.stock failed to load." in administrator.open("lineage/product/", health="failed").text()
    assert administrator.download("lineage/product/export/")[0]["health"] == "failed"
    assert (
        "a product of this name"
        in administrator.post("lineage/product/add/", name="BOARD PACK", tables=[pk("stock")]).text
    )
    assert (
        "Select a valid choice"
        in administrator.post("lineage/product/add/", name="New", tables=[other.pk]).text
    )

import json
from datetime import timedelta

import pytest
from django.db import connection

from loadmanagement.models import LoadLog
from loadmanagement.tables.references import Reference, References
from monitoring.lineage.graph import Graph
from monitoring.lineage.inputs import remove_unused_lists
from monitoring.lineage.models import InputList
from monitoring.models import RetentionPolicy
from monitoring.retention.removal import remove
from tests.support.callers import named
from tests.support.lineage import dataset, event, send


@pytest.mark.parametrize(
    "inputs",
    [
        ["erp.dbo.orders", "erp.dbo.items"],
        ["[ERP].[dbo].[Orders]", ' "erp"."dbo"."items" '],
        [
            named("orders"),
            {"Source": "erp", "SourceSchema": "dbo", "SourceTable": "items", "LoadType": "FULL"},
        ],
        [{"TargetTable": "orders_copy"}, "dwh.raw.items"],
        ["postgres://dwh:5432/raw.items", "erp.dbo.orders", "erp.dbo.orders"],
        '["erp.dbo.orders", "erp.dbo.items"]',
        json.dumps([named("orders"), "erp.dbo.items"]),
        "[erp].[dbo].[orders], erp.dbo.items\r\n",
    ],
)
def test_inputs_may_be_spelled_in_many_ways(api, night, edges, inputs):
    night.table("orders", target="orders_copy")
    night.table("items", target="raw.items")
    api.start("run", "revenue")
    assert api.report("run", "Read", Inputs=inputs)["warnings"] == []
    assert edges("revenue") == set()

    api.end("run", "revenue")

    assert edges("revenue") == {("orders", "revenue"), ("items", "revenue")}


def test_an_input_that_cannot_be_read_costs_only_itself(api, night, edges):
    night.table("orders")
    bad = [None, 7, ["x"], "", {"Schema": "dbo"}, "x" * 2000, {"Table": {"a": 1}}]

    api.start("run", "revenue")
    reply = api.end("run", "revenue", Inputs=[*bad, "erp.dbo.orders"])

    assert [warning.split(" ")[0] for warning in reply["warnings"]] == [f"Inputs[{n}]" for n in range(7)]
    assert (reply["load_status"], edges("revenue")) == ("SUCCEEDED", {("orders", "revenue")})


def test_a_load_keeps_a_thousand_inputs(api, environment):
    api.start("run", "revenue", Inputs=["first"])
    reply = api.end("run", "revenue", Inputs=[f"lake.raw.t{n}" for n in range(1001)])

    assert reply["warnings"] == ["Inputs has 1,001 entries. Only the first 1,000 were kept."]
    assert [len(names) for names in Graph.of(environment.pk).outside.values()] == [1000]


def test_edges_are_those_of_the_latest_good_load_that_named_any(night, edges):
    night.table("orders"), night.table("items")
    for error, inputs in [
        (None, "orders"),
        (None, "items"),
        (None, "items"),
        ("Boom", "orders"),
        (None, None),
    ]:
        night.wait(minutes=5)
        night.load("revenue", error, Inputs=inputs and [f"erp.dbo.{inputs}"])

    assert edges("revenue") == {("items", "revenue")}
    assert InputList.objects.count() == 2
    assert LoadLog.objects.filter(input_keys=None).count() == 1


def test_an_outside_dataset_becomes_the_table_when_one_appears(api, night, environment, tables, edges):
    night.load("revenue", Inputs=["dwh.raw.orders"])
    lineage = api.get(f"tables/{tables('id')['revenue']}/lineage").json()
    assert (tables(), lineage["edges"]) == ({"revenue": "ok"}, [])
    assert lineage["outside"] == [{"name": "dwh.raw.orders", "to": [tables("id")["revenue"]]}]

    orders = night.table("orders", target="orders")
    assert edges("revenue") == set()
    assert Graph.of(environment.pk).likely_matches == {"dwh.raw.orders": [orders.pk]}

    api.patch(f"tables/{orders.pk}", {"target": "raw.orders"})
    assert edges("revenue") == {("orders", "revenue")}

    other = night.table("sales", target="RAW.orders")
    assert edges("revenue") == set()
    assert Graph.of(environment.pk).likely_matches == {"dwh.raw.orders": [orders.pk, other.pk]}

    api.patch(f"tables/{other.pk}", {"aliases": ["dwh.raw.orders"]})
    assert edges("revenue") == {("sales", "revenue")}


def test_only_whole_parts_fit_and_a_few_names_are_found_as_among_all(night, environment):
    orders = night.table("orders", target="raw.orders", aliases=["old.dbo.sales"]).pk
    items = night.table("items", warehouse="dwh", warehouse_table="Stage.Items").pk
    folder = environment.tables.create(source="s3://lake", table="curated/orders").pk
    expected = {
        "erp.dbo.orders": orders,
        "OLD.dbo.sales": orders,
        "dwh.[raw].[orders]": orders,
        "dwh.stage.items": items,
        "s3://lake/curated/orders": folder,
        "dwh.draw.orders": None,
        "orders": None,
        "raw.orders.copy": None,
    }

    for name, table_id in expected.items():
        assert References.of(environment.pk).find(Reference(name)) == table_id, name
        assert References.near(environment.pk, [name]).find(Reference(name)) == table_id, name


def test_direction_and_depth(api, night, tables, edges):
    for table, inputs in {"a": "", "b": "a", "c": "b", "d": "c", "e": "d", "sibling": "b"}.items():
        night.load(table, Inputs=inputs and f"erp.dbo.{inputs}")

    assert edges("c") == {("a", "b"), ("b", "c"), ("c", "d"), ("d", "e")}
    assert edges("c", direction="up") == {("a", "b"), ("b", "c")}
    assert edges("c", direction="down", depth=1) == {("c", "d")}
    assert edges("c", depth=0) == set()
    path = f"tables/{tables('id')['c']}/lineage"
    for query in ({"direction": "left"}, {"depth": -1}, {"depht": 1}):
        assert api.get(path, **query).status_code == 400
    assert api.get("tables/999999/lineage").status_code == 404


def test_depends_on_adds_edges_and_refuses_an_unknown_name(api, night, edges):
    night.table("orders"), night.table("items")
    night.load("revenue", Inputs=["erp.dbo.orders"])
    path = f"tables/{LoadLog.objects.get().table_id}"

    refusal = api.patch(path, {"depends_on": ["erp.dbo.itmes"]})
    assert (refusal.status_code, refusal.json()["detail"]) == (
        400,
        "depends_on: 'erp.dbo.itmes' is no registered table. The nearest is 'erp.dbo.items'.",
    )
    assert api.get(path).json()["depends_on"] == []

    assert api.patch(path, {"depends_on": ["erp.dbo.items"]}).json()["depends_on"] == ["erp.dbo.items"]
    assert edges("revenue") == {("orders", "revenue"), ("items", "revenue")}


def test_the_order_of_loading_allows_for_cycles(night, environment, tables):
    for table, inputs in {"end": "two", "two": "one", "one": "two,root,one", "root": ""}.items():
        night.load(table, Inputs=[f"erp.dbo.{name}" for name in inputs.split(",") if name])
    graph, ids = Graph.of(environment.pk), tables("id")

    assert graph.in_order(ids.values()) == [ids[name] for name in ("root", "two", "one", "end")]
    assert graph.in_one_cycle(ids["one"], ids["two"])
    assert not graph.in_one_cycle(ids["two"], ids["end"])


def test_sql_gives_a_table_the_name_that_python_does(environment):
    names = [
        ("erp", "dbo", "a"),
        ("", "", "b"),
        ("s3://x/", "", "/c"),
        ("pg://h", "s", "d"),
        ("file", "", "/e"),
    ]
    made = [environment.tables.create(source=a, schema=b, table=c) for a, b, c in names]
    with connection.cursor() as cursor:
        cursor.execute("SELECT id, name FROM internal.table_name")
        assert dict(cursor.fetchall()) == {table.pk: str(table) for table in made}


@pytest.mark.parametrize("path", ["warehouse/orders", "warehouse/orders/day=2024-03-11", f"tmp/{'0af3' * 8}"])
def test_an_input_or_a_tested_dataset_is_found_by_its_symlink(api, night, tables, edges, path):
    night.table("orders", target="sales.orders")
    read = dataset(path, namespace="s3://lake", links=[("hive://metastore:9083", "sales.orders")])
    read["inputFacets"] = {
        "dataQualityAssertions": {"assertions": [{"assertion": "unique", "success": False}]}
    }

    send(api, event("COMPLETE", "spark", 0, "marts.revenue") | {"inputs": [read]})

    assert (edges("revenue"), tables()["orders"]) == ({("orders", "revenue")}, "suspect")


def test_a_list_of_inputs_goes_a_while_after_its_last_load_unless_it_is_named_again(night, build, edges):
    night.table("orders")
    build("revenue", "gone"), build("revenue", "orders"), build("revenue", "kept")
    night.wait(days=400)
    build("revenue")
    RetentionPolicy.objects.add_defaults()
    assert remove(LoadLog.objects.filter(happened_at__lt=night.now - timedelta(days=300))) == 2
    assert remove_unused_lists(night.now) == 0

    night.wait(days=31)
    night.send({"PipelineID": "early", "Step": "Read", "Inputs": ["erp.dbo.orders"]})
    assert remove_unused_lists(night.now) == 1

    assert sorted(row.references[0][0] for row in InputList.objects.all()) == [
        "erp.dbo.kept",
        "erp.dbo.orders",
    ]


def test_the_graph_is_built_again_only_after_a_change(night, build, environment):
    build("orders"), build("revenue", "orders")
    graph = Graph.of(environment.pk)

    build("orders"), build("revenue", "orders")
    assert Graph.of(environment.pk) is graph
    build("revenue", "elsewhere")
    assert (Graph.of(environment.pk).inputs, len(graph.inputs)) == ({}, 1)

from monitoring.lineage.models import Product


def add(api, **fields):
    return api.post("products", {"name": "Revenue", "tables": ["erp.dbo.orders", "erp.dbo.items"]} | fields)


def test_a_product_is_as_well_as_its_worst_table_and_as_old_as_its_oldest(api, night, tables):
    night.table("items")
    night.load("orders")
    reply = add(api, owner="finance")
    assert (reply.status_code, reply.json()["tables"]) == (201, ["erp.dbo.items", "erp.dbo.orders"])

    def state():
        (product,) = api.get("products").json()["results"]
        return product["health"], product["health_cause"], product["data_as_of"]

    assert state() == ("unknown", "erp.dbo.items has never been loaded.", None)
    night.wait(hours=1)
    night.load("items")
    assert state() == ("ok", None, tables("last_good_at")["orders"])
    night.wait(hours=1)
    night.load("items", "Login failed for secret_user")
    assert state() == ("failed", "erp.dbo.items failed to load.", tables("last_good_at")["orders"])


def test_what_is_refused_changes_nothing(api, night):
    night.table("orders"), night.table("items")
    path = f"products/{add(api).json()['id']}"

    for fields, words in [
        ({"name": "Other", "tables": ["erp.dbo.ordres"]}, "The nearest is 'erp.dbo.orders'."),
        ({"name": "Other", "tables": []}, "at least one table"),
        ({"name": "Other", "deadline": "soon"}, "deadline"),
        ({"name": "Other", "deadline": "06:00", "max_age_seconds": 60}, "not both"),
        ({"name": "x" * 201}, "200"),
    ]:
        for reply in (add(api, **fields), api.patch(path, fields)):
            assert (reply.status_code, words in reply.json()["detail"]) == (400, True), reply.content
    assert "There is a product of this name" in add(api, name="REVENUE").json()["detail"]
    assert api.post("products", {"tables": ["erp.dbo.orders"]}).status_code == 400
    assert [(p.name, p.tables.count()) for p in Product.objects.all()] == [("Revenue", 2)]


def test_a_change_is_one_entry_in_the_history(api, night):
    night.table("orders"), night.table("items")
    path = f"products/{add(api, owner='finance', deadline='06:00').json()['id']}"

    changed = api.patch(path, {"tables": ["erp.dbo.items"], "deadline": None}).json()

    assert (changed["tables"], changed["deadline"], changed["owner"]) == (["erp.dbo.items"], None, "finance")
    assert [entry.history_type for entry in Product.revisions.all()] == ["~", "+"]
    assert [change[0] for change in Product.revisions.first().history_changes] == ["deadline", "tables"]


def test_what_is_late_and_then_loses_its_deadline_is_closed_and_not_well_again(api, night):
    table = night.table("stock", max_age_seconds=3600)
    for name in ("orders", "items", "stock"):
        night.load(name)
    product = add(api, max_age_seconds=3600).json()
    night.wait(hours=2)
    assert night.told() == ["1 product late", "1 table late"]

    api.patch(f"tables/{table.pk}", {"max_age_seconds": None})
    api.patch(f"products/{product['id']}", {"max_age_seconds": None})

    assert night.told() == ["Closed: 1 product late", "Closed: 1 table late"]

"""An operator's way through both buttons, in a running service whose worker reads the warehouse."""

import pytest
from playwright.sync_api import expect

from tests.support.callers import named
from tests.support.server import wait_until


@pytest.fixture
def service(new_stack, postgres_dwh):
    postgres_dwh.clear()
    stack = new_stack(
        YRES_WAREHOUSE_DWH=postgres_dwh.url, YRES_WAREHOUSE_DWH_WRITABLE="true", YRES_SWEEP_SECONDS="1"
    ).migrated()
    return stack.start()


def test_an_operator_rolls_back_a_load_and_then_resets_the_table(service, postgres_dwh, page):
    dwh, http = postgres_dwh, service.http(service.key("Production"))

    def post(path, **body):
        response = http.post(f"{service.url}/api/v1/{path}", json=body)
        assert response.ok, response.text
        return response.json()

    dwh("CREATE TABLE {} (id int PRIMARY KEY, insert_audit_key bigint, update_audit_key bigint)")
    link = {"warehouse": "dwh", "warehouse_table": "dwh.orders", "history": "audit_keys"}
    table = post("tables", source="erp", schema="dbo", table="orders", count_after_load=True, **link)["id"]
    for night in (1, 2):
        run = {"PipelineID": f"night-{night}", **named("orders")}
        key = post("load-status", Step="Start load", **run)["load_id"]
        dwh("INSERT INTO {} SELECT %s + n, %s FROM generate_series(1, 617) n", 1000 * night, key)
        post("load-status", Step="End load", Status="Succeeded", LatestRecord=night, Rows=617, **run)
    wait_until(lambda: http.get(f"{service.url}/api/v1/tables/{table}/size").json()["record_count"] == 1234)
    wait_until(lambda: http.get(f"{service.url}/api/v1/loads/{key}").json()["counted_rows"] == 617)
    monitoring = f"{service.url}/admin/loadmanagement/monitoring/?table={table}"

    def confirm(button, name):
        page.get_by_label("Type dwh.orders").fill(name)
        page.get_by_label("Reason").fill("<b>Bad</b> source data")
        page.get_by_role("button", name=button, exact=True).click()

    service.log_in(page)
    page.goto(monitoring)
    expect(page.get_by_text("1,234")).to_be_visible()
    page.get_by_label(f"Roll back load {key}").click()
    expect(page.locator("#rows-to-delete")).to_have_text("617")
    confirm("Roll back", "customers")
    expect(page.get_by_role("alert").filter(has_text="Type dwh.orders to confirm.")).to_be_visible()
    assert len(dwh.rows()) == 1234
    confirm("Roll back", "dwh.orders")
    expect(page.get_by_text("is done.")).to_be_visible()
    assert len(dwh.rows()) == 617

    page.goto(monitoring)
    expect(page.get_by_role("link", name="Rolled back")).to_be_visible()
    expect(page.get_by_role("cell", name="<b>Bad</b> source data")).to_be_visible()
    page.get_by_role("link", name="Reset table").click()
    confirm("Reset", "dwh.orders")
    expect(page.get_by_text("is done.")).to_be_visible()
    assert dwh.rows() == []
    assert http.get(f"{service.url}/api/v1/tables/{table}").json()["latest_record"] is None

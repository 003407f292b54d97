from playwright.sync_api import expect

NAMES = "SELECT SourceTable FROM Monitoring.vwUsedTables WHERE Environment = 'Onboarding' ORDER BY TableID"


def preview(page, content):
    page.set_input_files("[type=file]", {"name": "t.csv", "mimeType": "text/csv", "buffer": content})
    page.get_by_role("button", name="Preview").click()


def test_an_administrator_mends_a_file_previews_it_and_imports_it(stack, page):
    stack.key("Onboarding")
    stack.log_in(page)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(f"{stack.url}/admin/loadmanagement/usedtable/?environment=Onboarding")
    page.get_by_role("link", name="Import").click()

    preview(page, b"Table;Active\norders;yes\n<b>customers</b>;perhaps\n")
    expect(page.get_by_role("alert")).to_contain_text("Row 3: active is neither true nor false")

    preview(page, b"Table;Active\norders;yes\n<b>customers</b>;no\n")
    expect(page.get_by_role("cell", name="<b>customers</b>")).to_be_visible()
    assert stack.sql(NAMES) == []

    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("Tables imported: 2 new, 0 changed.")).to_be_visible()
    assert [row["sourcetable"] for row in stack.sql(NAMES)] == ["orders", "<b>customers</b>"]
    assert errors == []

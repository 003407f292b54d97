"""Roles in Chromium, on a real server: an Administrator gives them, and their holders use them."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP
from tests.support.callers import named

PASSWORD = "a long enough password"
TEST, LIVE = "Teams test", "Teams live"


@pytest.fixture(scope="module")
def loads(stack):
    """A running load in each environment, and a product that reads its table."""
    ids = {}
    for environment, table in ((TEST, "samples"), (LIVE, "payroll")):
        http = stack.http(stack.key(environment))
        report = {"PipelineID": "run-1", "Step": "Start load", **named(table)}
        ids[environment] = http.post(f"{stack.url}/api/v1/load-status", json=report).json()["load_id"]
        product = {"name": f"{table.title()} report", "tables": [f"erp.dbo.{table}"]}
        http.post(f"{stack.url}/api/v1/products", json=product).raise_for_status()
    return ids


@pytest.fixture(scope="module")
def admin(stack, browser, loads):
    with browser.new_context(**DESKTOP) as context:
        stack.log_in(page := context.new_page())
        yield page


@pytest.fixture
def hire(stack, admin, page):
    """Makes a user in the form, and logs them in."""

    def hire(name, role, environment):
        admin.goto(f"{stack.url}/admin/auth/user/add/")
        for field, value in (("username", name), ("password1", PASSWORD), ("password2", PASSWORD)):
            admin.fill(f"[name={field}]", value)
        admin.get_by_role("group", name=re.compile(f"^{role}")).get_by_label(environment).check()
        admin.locator("[name=_save]").click()
        expect(admin.get_by_text("was added successfully")).to_be_visible()
        stack.log_in(page, name, PASSWORD)
        return page

    return hire


def test_a_contractor_works_in_test_and_finds_nothing_else(stack, hire, loads):
    page = hire("contractor", "Operator", TEST)
    page.locator("#environment summary").click()
    expect(page.get_by_label("Environments", exact=True).get_by_role("link")).to_have_text([TEST])

    page.goto(f"{stack.url}/admin/loadmanagement/loadlog/{loads[TEST]}/change/")
    page.get_by_role("link", name="Release").click()
    page.fill("dialog [name=reason]", "It hangs")
    page.locator("dialog").get_by_role("button", name="Release").click()
    expect(page.get_by_text(f"Load {loads[TEST]} is released.")).to_be_visible()

    page.get_by_label("Search everything").fill("payroll")
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Nothing in {TEST} matches")).to_be_visible()
    live = f"{stack.url}/admin/loadmanagement/loadlog/{loads[LIVE]}/change/?environment={LIVE}"
    assert page.goto(live).status == 404
    assert page.goto(f"{stack.url}/admin/auth/user/").status == 403
    expect(page.locator("#refusal")).to_contain_text(f"You are Operator in {TEST}.")
    page.get_by_role("link", name="Back to the start").click()
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert "payroll" not in page.content()


def test_a_consumer_sees_the_status_page_and_nothing_else(stack, hire, loads):
    page = hire("consumer", "Consumer", LIVE)

    page.goto(stack.url)
    expect(page.locator("#status h3")).to_have_text(["Payroll report"])
    expect(page.locator("#nav-sidebar-apps a")).to_have_text([re.compile("Status")])
    expect(page.get_by_label("Search everything")).to_have_count(0)
    assert page.goto(f"{stack.url}/admin/loadmanagement/loadlog/{loads[LIVE]}/change/").status == 403
    page.get_by_role("link", name="Back to the start").click()
    expect(page.locator("#status")).to_be_visible()


def test_a_double_click_makes_one_key_and_shows_it(stack, admin):
    admin.goto(f"{stack.url}/admin/yres/apikey/add/?environment={TEST}")
    admin.fill("[name=name]", "clicked twice")

    # The second click comes while the first is on its way, however quick the server is.
    admin.evaluate("""() => {
        const save = document.querySelector("[name=_save]");
        save.click();
        setTimeout(() => save.click(), 5);
    }""")

    expect(admin.locator("#secret")).to_contain_text("yres_")
    admin.get_by_role("link", name="Done").click()
    admin.get_by_role("link", name="clicked twice").click()
    admin.get_by_role("link", name="Revoke").click()
    admin.get_by_role("button", name="Revoke").click()
    expect(admin.get_by_text("is revoked.")).to_be_visible()
    keys = stack.sql("SELECT revoked_at FROM yres_apikey WHERE name = 'clicked twice'")
    assert [bool(key["revoked_at"]) for key in keys] == [True]


def test_the_user_form_fits_the_window_and_deleting_asks_first(stack, admin):
    admin.set_viewport_size({"width": 1280, "height": 800})
    admin.goto(f"{stack.url}/admin/auth/user/")
    admin.locator("#result_list").get_by_role("link", name=stack.admin_user, exact=True).click()
    admin.get_by_text("Permissions apart from roles").click()
    expect(admin.get_by_text("Chosen user permissions")).to_be_visible()

    assert admin.evaluate("document.documentElement.scrollWidth") <= 1280
    assert admin.goto(admin.url.replace("/change/", "/delete/")).status == 200

"""Service levels, the forecast and trends on the demo, in Chromium."""

import csv
import math

from playwright.sync_api import expect

from tests.support.browser import wait_for_fonts

FIGURES = """
    SELECT {group} AS name, count(*) FILTER (WHERE Outcome = 'on_time') AS on_time,
           count(*) FILTER (WHERE Outcome = 'late') AS late,
           count(*) FILTER (WHERE Outcome = 'missed') AS missed,
           count(*) FILTER (WHERE Outcome = 'excused') AS excused
    FROM Monitoring.vwDeliveries
    WHERE Environment = 'Demo' AND {kind} IS NOT NULL AND to_char(Day, 'YYYY-MM') = %s GROUP BY 1
"""


def figures(stack, month, group, kind="TableID"):
    """By name: the share, and the numbers that were on time, late, missed and excused."""
    found = {}
    for row in stack.sql(FIGURES.format(group=group, kind=kind), [month]):
        due = row["on_time"] + row["late"] + row["missed"]
        share = f"{math.floor(1000 * row['on_time'] / due) / 10:g}%" if due else "\N{EN DASH}"
        found[row["name"]] = [share, *(f"{row[name]:,}" for name in ("on_time", "late", "missed", "excused"))]
    return found


def shown(page):
    rows = page.locator("#levels tbody tr").evaluate_all(
        "rows => rows.map(r => [...r.cells].map(c => c.innerText))"
    )
    # A table with no deadline is listed if it had an incident.
    return {name: [share, *rest[:4]] for name, share, _, *rest in rows if set(rest[:4]) != {"0"}}


def test_the_figures_of_the_demo_equal_those_of_the_view(stack, page):
    stack.run("demo")
    (late,) = stack.sql(
        "SELECT to_char(Day, 'YYYY-MM') AS month, Day::text AS day FROM Monitoring.vwDeliveries"
        " WHERE Environment = 'Demo' AND Source = 'CRM' AND Outcome = 'late' LIMIT 1"
    )
    month = late["month"]
    stack.log_in(page)
    page.goto(f"{stack.url}/admin/?environment=Demo")
    page.get_by_role("link", name="Service levels").click()
    page.get_by_label("Month", exact=True).fill(month)
    page.get_by_role("button", name="Show").click()
    page.wait_for_url(f"**month={month}**")

    total = figures(stack, month, "'all'")["all"]
    assert page.locator("#totals dd").all_inner_texts()[:5] == total
    assert int(page.locator("#totals dd").nth(6).inner_text()) > 0
    days = page.locator("#calendar a").all_inner_texts()
    assert {int(text.split()[0]): text.split()[1] for text in days} == {
        int(day): share for day, (share, *_) in figures(stack, month, "extract(day FROM Day)").items()
    }
    assert shown(page) == figures(stack, month, "Owner")
    for by, column in (("Source", "Source"), ("Table", "Name")):
        page.get_by_role("navigation", name="Group by").get_by_role("link", name=by).click()
        expect(page.locator("#levels h2")).to_have_text(f"By {by.lower()}")
        page.wait_for_load_state()
        assert shown(page) == figures(stack, month, column)

    with page.expect_download() as download:
        page.get_by_role("link", name="Deliveries as CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert f"{sum(row['outcome'] == 'on_time' for row in rows):,}" == total[1]

    page.emulate_media(media="print")
    expect(page.locator("#nav-sidebar")).to_be_hidden()
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    wait_for_fonts(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.locator(f"#calendar a[href*='day={late['day']}']").click()
    page.wait_for_url("**day=**")
    page.locator("#late a", has_text="CRM").first.click()
    expect(page.locator("#chain")).to_contain_text("the secret has expired")

    page.goto(f"{stack.url}/admin/alerts/sourceexpectation/suggestions/?environment=Demo")
    expect(page.locator("input[name=table]:checked").first).to_be_visible()

    page.goto(f"{stack.url}/admin/?environment=Demo")
    page.locator("#forecast").get_by_role("link", name="Delivery plan").click()
    expect(page.locator("#forecast li").first).to_contain_text("Transport.planning.Routes is running")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.goto(f"{stack.url}/admin/trends/?environment=Demo")
    expect(page.locator("#trends li").first).to_contain_text("Finance.gl.Consolidation")
    expect(page.locator("#trends li").first).to_contain_text("it reaches its deadline around")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

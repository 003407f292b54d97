"""An Auditor who needs no shell, in a running service."""

import json
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.callers import named


def test_an_auditor_verifies_and_exports_last_month(new_stack, page):
    service = new_stack().migrated().start()
    made = service.run("key", "create", "nightly", "--environment", "Prod")
    assert made.stderr == "Created the environment 'Prod'. The others: Production.\n"
    http = service.http(made.stdout.strip())
    month_end = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0) - timedelta(seconds=1)
    for run, at, status in [
        ("before", month_end - timedelta(days=31), "Succeeded"),
        ("last", month_end, "Succeeded"),
        ("last", month_end, "Failed"),
    ]:
        report = {"PipelineID": run, "Step": "End load", "Status": status, "DateTime": at.isoformat()}
        assert http.post(f"{service.url}/api/v1/load-status", json=report | named("orders")).json()["logged"]

    # The first administrator lifts the guards, puts them back, and is then only an Auditor.
    service.log_in(page)
    [setting] = service.sql("SELECT id FROM config_log_setting")
    for enabled in (True, False):
        page.goto(f"{service.url}/admin/config_log/setting/{setting['id']}/change/")
        page.locator("[name=enabled]").set_checked(enabled)
        page.locator("[name=_save]").click()
        expect(page.get_by_text("changed successfully")).to_be_visible()
    switches = service.sql("SELECT changed_by FROM config_log_eventlog WHERE event_type ~ '_GUARDS$'")
    assert switches == [{"changed_by": service.admin_user}] * 2
    service.sql("""
        UPDATE auth_user SET is_superuser = false;
        DELETE FROM auth_user_groups;
        INSERT INTO auth_user_groups (user_id, group_id)
        SELECT u.id, g.id FROM auth_user u, auth_group g WHERE g.name = 'Auditor'
    """)

    page.goto(f"{service.url}/admin/config_log/eventlog/")
    page.get_by_role("link", name="Audit trail").click()
    expect(page.locator("#state")).to_have_text("Not verified yet")
    page.get_by_role("button", name="Verify now").click()
    expect(page.locator("#state")).to_have_text("Whole")
    expect(page.locator("#corrections")).to_contain_text("went from SUCCEEDED to FAILED")
    digest = page.locator("#head").inner_text()

    page.get_by_label("From", exact=True).fill(f"{month_end:%Y-%m}-01")
    page.get_by_label("To", exact=True).fill(f"{month_end:%F}")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == f"evidence-{month_end:%Y-%m}-01-to-{month_end:%F}.jsonl"
    lines = list(map(json.loads, download.value.path().read_text().splitlines()))
    outcomes = [json.loads(line["record"]) for line in lines if line["kind"] == "load"]
    assert [(each["pipeline_id"], each["status"]) for each in outcomes] == [
        ("last", "SUCCEEDED"),
        ("last", "FAILED"),
    ]
    assert digest in [f"{line['seal']}:{line['digest']}" for line in lines if line["kind"] == "seal"]

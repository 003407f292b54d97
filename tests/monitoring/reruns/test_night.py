"""A whole night in a running service: from the failures to the notice of their recovery."""

import subprocess
import sys

from playwright.sync_api import expect

from tests.support.launchers import launcher_server
from tests.support.receivers import webhook
from tests.support.server import ROOT, wait_until

PIPELINE = """
import sys
from contextlib import suppress
from yres_client import Client

retry_of = sys.argv[1] if sys.argv[1:] else None
tables = [f"erp.dbo.t{n}" for n in range(8)]
with Client().workflow("Nightly") as workflow:
    for load in workflow.plan(tables, retry_of=retry_of):
        with suppress(ConnectionError), load:
            print(load.table.name)
            if not retry_of and load.table.name >= "t3":
                raise ConnectionError("The source refused the login.")
"""
OPERATOR = """
from django.contrib.auth.models import Group, User
User.objects.create_user("olga", password="a long night", is_staff=True).groups.add(
    Group.objects.get(name="Operator")
)
"""


def test_five_tables_fail_and_an_operator_runs_just_those_again_from_the_notice(new_stack, page, tmp_path):
    with webhook() as channel, launcher_server() as launcher:
        stack = new_stack(
            YRES_SWEEP_SECONDS="1",
            YRES_ALERT_DEFAULT=channel.url,
            YRES_LAUNCHER_NIGHT=f"http://{launcher.host}/start",
        ).migrated()
        stack.start().run("shell", "--no-imports", "--command", OPERATOR)
        variables = {
            "YRES_URL": stack.url,
            "YRES_API_KEY": stack.key("Production", "write"),
            "YRES_SPOOL_DIR": str(tmp_path),
            "PYTHONPATH": str(ROOT / "clients/python/src"),
        }

        def run_pipeline(*arguments):
            # A sweep in the middle of the run would tell of only the failures so far.
            beat = stack.child("beat")
            beat.suspend()
            try:
                command = [sys.executable, "-c", PIPELINE, *arguments]
                return subprocess.check_output(command, env=variables, text=True, timeout=120).split()
            finally:
                beat.resume()

        assert len(run_pipeline()) == 8
        [notice] = wait_until(lambda: channel.received)
        assert notice["title"].startswith("5 tables failed")

        stack.log_in(page, "olga", "a long night")
        page.goto(notice["message"].splitlines()[-1])
        page.get_by_role("link", name="Run again").click()
        expect(page.locator("#to-run tbody tr")).to_have_count(5)
        page.get_by_label("Reason").fill("The password is renewed.")
        page.get_by_role("button", name="Run again").click()
        expect(page.locator("#rerun")).to_contain_text("The launcher has accepted it.")

        [call] = launcher.calls
        assert run_pipeline(call.body["RetryOf"]) == ["t3", "t4", "t5", "t6", "t7"]
        expect(page.locator("#new-run")).to_be_visible()
        wait_until(lambda: channel.received[1:])
        assert channel.titles() == [notice["title"], f"Resolved: {notice['title']}"]
        page.reload()
        expect(page.locator("#left")).to_have_text("0")
        expect(page.locator("#incidents .y-badge")).to_have_text("resolved")
        assert len(launcher.calls) == 1

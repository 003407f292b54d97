"""A real `yres up` with a mail server and two webhooks."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.callers import named
from tests.support.receivers import mailbox, webhook
from tests.support.server import is_running, wait_until


@pytest.fixture(scope="module")
def live(module_stack):
    with mailbox() as mail, webhook() as hook, webhook() as slow:
        stack = module_stack(
            YRES_SWEEP_SECONDS="1",
            YRES_ALERT_DEFAULT=hook.url,
            YRES_ALERT_MAIL=mail.url,
            YRES_ALERT_SLOW=f"{slow.url}?rto=300",
        ).migrated()
        stack.start()
        for channel in ("slow", "mail", "default"):
            stack.sql(
                "INSERT INTO alerts_alertrule (channel, source, owner, kind) VALUES (%s, '', '', '')",
                [channel],
            )
        http = stack.http(stack.key("Production"))

        def end(run, tables, error=None):
            outcome = {"Step": "End load", "Status": "Failed" if error else "Succeeded", "Log": error}
            events = [{"PipelineID": f"{run}-{table}", **named(table), **outcome} for table in tables]
            http.post(f"{stack.url}/api/v1/load-status/batch", json={"events": events}).raise_for_status()

        yield SimpleNamespace(stack=stack, mail=mail, hook=hook, slow=slow, end=end)


def unsent(stack):
    return [row["channel"] for row in stack.sql("SELECT channel FROM alerts_notice WHERE sent_at IS NULL")]


def test_a_hanging_channel_delays_no_other_and_a_worker_killed_mid_send_loses_nothing(live):
    tables = [f"table_{n}" for n in range(300)]
    live.slow.answering.clear()
    live.end("first", tables, "Login failed for user 'etl'.")
    wait_until(lambda: live.slow.received)
    # Two more workers sweep beside the one that is running.
    with ThreadPoolExecutor() as pool:
        list(pool.map(live.stack.run, ["sweep", "sweep"]))
    live.end("second", tables)
    wait_until(lambda: len(live.mail.received) == len(live.hook.received) == 2)
    titles = [
        "300 tables failed in Production, incident 1",
        "Resolved: 300 tables failed in Production, incident 1",
    ]
    assert live.hook.titles() == [mail["Subject"] for mail in live.mail.received] == titles
    assert f"{live.stack.url}/admin/alerts/incident/1/change/" in live.mail.received[0].get_content()

    wait_until(lambda: unsent(live.stack) == ["slow", "slow"])
    assert live.slow.titles() == titles[:1]
    worker = live.stack.child("worker")
    worker.kill()
    wait_until(lambda: not is_running(worker))
    live.slow.answering.set()
    wait_until(lambda: not unsent(live.stack))
    assert live.slow.titles() == [titles[0], *titles]
    assert len(live.hook.received) == len(live.mail.received) == 2


def test_the_sweep_command_delivers_before_it_returns(live):
    beat = live.stack.child("beat")
    beat.suspend()
    try:
        idle = "SELECT 1 FROM alerts_progress WHERE name = 'incidents' AND at < now() - interval '2.5 s'"
        wait_until(lambda: live.stack.sql(idle))
        live.end("by-hand", ["prices"], "Disk full.")
        live.stack.run("sweep")
        assert unsent(live.stack) == []
        assert "Disk full." in live.hook.received[-1]["message"]
    finally:
        beat.resume()


def test_an_operator_follows_the_link_acknowledges_and_sees_the_incident_resolve(live, page):
    live.end("bad", ["<b>budgets</b>"], "Invalid column <script>alert(1)</script>.")
    (message,) = wait_until(lambda: [m for m in live.hook.received if "Invalid column" in m["message"]])
    live.stack.log_in(page)
    page.goto(message["message"].splitlines()[-1])
    content = page.locator("#content")
    expect(content.get_by_role("heading", name="1 table failed")).to_be_visible()
    expect(page.locator("#incident")).to_contain_text("Invalid column <script>alert(1)</script>.")
    expect(content.get_by_role("link", name="erp.dbo.<b>budgets</b>")).to_be_visible()

    page.get_by_label("Note").fill("The source changed. Asked its owner.")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#incident .y-badge")).to_have_text("acknowledged")
    expect(content).to_contain_text("The source changed. Asked its owner.")
    page.get_by_role("button", name="Mute").click()
    expect(page.locator("#incident")).to_contain_text("Muted until")
    page.get_by_role("button", name="Unmute").click()
    expect(page.get_by_role("button", name="Mute", exact=True)).to_be_visible()

    live.end("good", ["<b>budgets</b>"])
    wait_until(
        lambda: [m for m in live.hook.received if m["type"] == "success" and "budgets" in m["message"]]
    )
    page.reload()
    expect(page.locator("#incident .y-badge")).to_have_text("resolved")
    expect(page.locator("#symptoms")).to_contain_text("well again")

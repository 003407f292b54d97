import json
from datetime import timedelta

import pytest
import requests

from loadmanagement.models import UsedTable
from monitoring.alerts.models import Notice
from monitoring.alerts.notifications import channels
from monitoring.alerts.notifications.outbox import deliver, waiting
from tests.support.callers import named
from tests.support.receivers import mailbox, webhook

MARKUP = "<!channel> @everyone <b>x</b> [click](http://x.example) a_b_c"


@pytest.fixture
def hook(night, settings):
    with webhook() as receiver:
        settings.ALERT_CHANNELS = {"default": receiver.url}
        yield receiver


def test_a_refused_notice_is_retried_ever_less_often_and_shows_meanwhile(night, hook, log_in):
    hook.status = 500
    night.load(error="Disk full.")
    night.sweep()
    tries = []
    for minute in range(45):
        deliver("default")
        tries += [minute] * (len(hook.received) - len(tries))
        night.wait(minutes=1)
    assert tries == [0, 1, 2, 5, 12, 27, 42]
    assert "500" in waiting().get().error
    assert "Alerts are not reaching default" in log_in("Viewer").get("/admin/alerts/notice/").text

    hook.status = 200
    night.load()
    night.sweep()
    deliver("default")
    assert len(hook.received) == len(tries), "The recovery waits for the failure."
    night.wait(minutes=15)
    deliver("default")
    assert [title[:9] for title in hook.titles()[-2:]] == ["1 table f", "Resolved:"]
    assert not waiting().exists()


def test_a_backlog_goes_as_one_summary(night, hook):
    for letter in "abcdefghijkl":
        night.load(f"table_{letter}", f"Error of kind {letter}.")
    night.sweep()
    deliver("default")
    (message,) = hook.received
    assert message["title"] == "Summary: 12 notices"
    assert message["message"].count("Error of kind") == 12
    assert not waiting().exists()


def test_a_summary_with_no_room_for_all_keeps_the_failure_and_has_its_tone(night, hook, api):
    checks = [named(f"table_{n}") | {"Check": "unique id", "Passed": False} for n in range(20)]
    api.post("checks/batch", checks)
    night.sweep(), deliver("default")
    UsedTable.objects.update(active=False)
    night.wait(days=1)
    assert {notice.tone for notice in night.sweep()} == {"info"}
    night.load("orders", "Disk full.")
    night.sweep(), deliver("default")

    message = hook.received[-1]
    assert (message["title"], message["type"]) == ("Summary: 21 notices", "failure")
    assert "Disk full." in message["message"].splitlines()[0]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (None, "YRES_ALERT_DEFAULT is not set."),
        ("nonsense://hunter2-hunter2@127.0.0.1", "YRES_ALERT_DEFAULT is not a URL that Apprise can use."),
        ("json://ann:hunter2-hunter2@127.0.0.1:1/hunter2-hunter2", "Connection error"),
    ],
)
def test_a_broken_channel_keeps_its_notice_and_never_shows_its_url(night, settings, caplog, url, cause):
    night.load(error="Disk full.")
    night.sweep()
    settings.ALERT_CHANNELS = {"default": url} if url else {}
    deliver("default")
    assert cause in waiting().get().error
    assert "hunter2" not in str(Notice.objects.values()) + caplog.text


@pytest.mark.parametrize(("form", "shown"), [("", "<b>x</b>"), ("&format=html", "&lt;b&gt;x&lt;/b&gt;")])
def test_mail_keeps_users_text_as_text_and_hides_secrets(night, settings, form, shown):
    night.load("a\r\nBcc: x@example.com", f"{MARKUP} Password=hunter2; é")
    with mailbox() as box:
        settings.ALERT_CHANNELS = {"default": box.url + form}
        (notice,) = night.sweep()
        deliver("default")
    (mail,) = box.received
    text = mail.get_body().get_content()
    assert (mail["Subject"], mail["Bcc"]) == (notice.title, None)
    assert shown in text
    assert notice.link in text
    assert "é" in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("url", "escaped"),
    [
        (f"slack://T00000000/B00000000/{'x' * 24}", "&lt;!channel&gt;"),
        ("workflows://127.0.0.1:1/workflow/signature", r"\[click\](http://x.example\)"),
        (f"mmost://127.0.0.1:1/{'a' * 26}", r"\[click\]\(http"),
    ],
    ids=["Slack", "Teams", "Mattermost"],
)
def test_chat_channels_get_users_text_escaped_and_the_link_whole(night, settings, monkeypatch, url, escaped):
    posted = []

    def request(session, method, url, data=None, **options):
        posted.append(json.dumps(json.loads(data), ensure_ascii=False).replace("\\\\", "\\"))
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    monkeypatch.setattr(requests.Session, "request", request)
    settings.ALERT_CHANNELS = {"default": url}
    night.load("<!here>", MARKUP)
    (notice,) = night.sweep()
    assert channels.send(notice) is None
    (payload,) = posted
    assert escaped in payload
    assert notice.link in payload
    assert not any(raw in payload for raw in ("<!channel>", "<!here>", "@everyone", "<b>", "github.com"))


def test_an_administrator_sends_a_test_and_sees_what_came_of_it(night, hook, log_in):
    url = "/admin/alerts/alertrule/"
    assert log_in("Operator").post(f"{url}test/", {"channel": "default"}).status_code == 403
    client = log_in("Administrator")
    assert "Select a valid choice" in client.post(f"{url}add/", {"channel": "unknown"}).text
    client.post(f"{url}add/", {"channel": "default", "kind": "late"})
    rule = client.get(url).context["cl"].result_list[0]
    page = client.post(url, {"action": "send_test", "_selected_action": rule.pk}, follow=True).text
    assert "The test was sent to default." in page
    assert hook.titles() == ["A test from Yres"]
    hook.status = 403
    page = client.post(f"{url}test/", {"channel": "default"}, follow=True).text
    assert "The test did not reach default" in page
    assert hook.url not in page


def test_an_operator_brings_a_retry_forward(night, log_in):
    night.load(error="Disk full.")
    (notice,) = night.sweep()
    Notice.objects.update(due_at=night.now + timedelta(minutes=15))
    log_in("Operator").post("/admin/alerts/notice/", {"action": "retry", "_selected_action": notice.pk})
    assert Notice.objects.get().due_at == night.now

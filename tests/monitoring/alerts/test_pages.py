import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from config_log.models import Environment, EventLog
from monitoring.alerts.models import Incident, Note
from tests.support.callers import Api
from tests.support.receivers import webhook
from tests.support.staff import Page
from yres.access.keys import create_key


def metrics(api):
    response = api.client.get("/metrics")
    assert response["Content-Type"].startswith("text/plain; version=0.0.4")
    samples = (s for family in text_string_to_metric_families(response.text) for s in family.samples)
    return {
        (s.name, s.labels.get("status") or s.labels.get("kind") or s.labels.get("health")): s.value
        for s in samples
    }


def test_with_beat_stopped_a_banner_and_a_metric_say_so_and_late_tables_still_show(night, api, log_in):
    night.table("forgotten", deadline="06:00")
    night.history(1, table="forgotten")
    night.load(error="Disk full.")
    night.sweep()
    client = log_in("Viewer")
    assert "Sweeps have stopped" not in client.get("/admin/").text

    night.wait(hours=5, down=True)
    for url in ("/admin/", "/admin/alerts/sourceexpectation/late/"):
        page = client.get(url).text
        assert "Sweeps have stopped" in page
        assert "erp.dbo.forgotten" in page
        assert "never started" in page
    gauges = {key: round(value) for key, value in metrics(api).items() if value}
    assert gauges == {
        ("yres_tables", "failed"): 1,
        ("yres_tables", "late"): 1,
        ("yres_loads", "FAILED"): 1,
        ("yres_expected_tables", None): 1,
        ("yres_late_tables", None): 1,
        ("yres_open_incidents", "failed"): 1,
        ("yres_outbox_depth", None): 1,
        ("yres_outbox_age_seconds", None): 5 * 3600,
        ("yres_last_sweep_age_seconds", None): 5 * 3600,
    }


def test_the_overview_shows_an_incident_where_no_table_is_registered(night, log_in):
    night.send({"PipelineID": "r", "PipelineName": "Mailer", "Status": "Failed"})
    night.sweep()
    night.wait(days=2)
    assert "Mailer failed" in log_in("Viewer").get("/admin/").text


def test_findings_are_listed_by_table_in_their_own_environment(night, log_in):
    night.load("<i>orders</i>", run="r", Rows=9128)
    night.send({"PipelineID": "r", "Step": "Counted rows", "Rows": 9125})
    night.sweep()
    client, url = log_in("Viewer"), "/admin/alerts/finding/"
    page = client.get(url, {"q": "orders", "kind__exact": "count_mismatch"}).text
    assert "Copied 9128 rows but counted 9125" in page
    assert "<i>" not in page
    assert "9128" not in client.get(url, {"environment": Environment.objects.named("Test").name}).text


def test_metrics_need_a_read_key_and_keep_to_its_environment(night, client):
    night.load()
    assert client.get("/metrics").status_code == 401
    assert Api(create_key("w", "Production", ["write"])).client.get("/metrics").status_code == 403
    found = metrics(Api(create_key("r", "Test", ["read"])))
    assert found["yres_loads", "SUCCEEDED"] == 0
    assert found["yres_last_sweep_age_seconds", None] == float("inf")


def test_only_operators_handle_an_incident_and_each_action_is_audited(night, log_in):
    night.load(error="Disk full.")
    night.sweep()
    url = Incident.objects.get().url
    viewer = log_in("Viewer")
    assert "Acknowledge" not in viewer.get(url).text
    assert viewer.post(url, {"action": "acknowledge"}).status_code == 403

    operator = log_in("Operator")
    for bad in ({"action": "mute", "hours": "9" * 30}, {"action": "note", "note": "\0"}, {}):
        assert operator.post(url, bad, follow=True).status_code == 200
    assert not Note.objects.exists()
    operator.post(url, {"action": "acknowledge", "note": "Try Password=hunter2;"})
    operator.post(url, {"action": "mute", "hours": 8})
    assert Incident.objects.get().condition == "muted"
    assert Note.objects.last().text == "Muted for 8h 00m."
    operator.post(url, {"action": "unmute"})
    assert Incident.objects.get().condition == "acknowledged"
    events = EventLog.objects.filter(object_type="INCIDENT", changed_by="operator").order_by("pk")
    assert [e.event_type.split("_")[0] for e in events] == ["ANNOTATE", "ACKNOWLEDGE", "MUTE", "UNMUTE"]
    assert "hunter2" not in operator.get(url).text


@pytest.mark.parametrize(
    "path",
    [
        "incident/",
        "incident/{}/change/",
        "notice/",
        "sourceexpectation/late/",
        "sourceexpectation/suggestions/",
    ],
)
def test_pages_show_names_as_text_in_a_fixed_number_of_queries(night, log_in, path):
    client, queries = log_in("Administrator"), []
    for names in ("a", "bcdef"):
        for name in names:
            night.table(f"<i>{name}</i>", deadline="01:00")
            night.load(f"<i>{name}</i>", "<i>Disk full.</i>")
            night.load(f"<i>other {name}</i>", f"<i>Error of kind {name * 2}.</i>")
        night.sweep()
        url = "/admin/alerts/" + path.format(Incident.objects.filter(kind="failed").earliest("pk").pk)
        with CaptureQueriesContext(connection) as captured:
            response = client.get(url)
        assert response.status_code == 200
        assert "<i>" not in response.text
        queries.append(len(captured))
    assert queries[1] <= queries[0]


def test_a_finding_is_found_by_the_name_shown_reads_plainly_and_is_dismissed_with_a_reason(night, log_in):
    load = night.load(run="r", Rows=9128)
    night.send({"PipelineID": "r", "Step": "Counted rows", "Rows": 9125})
    night.sweep()
    client = log_in("Operator")
    (finding,) = client.get("/admin/alerts/finding/", {"q": "erp.dbo.orders"}).context["cl"].result_list
    page = client.get(f"/admin/alerts/finding/{finding.pk}/change/").text
    assert "<dt>Copied rows</dt><dd>9,128</dd>" in page

    url = f"/admin/alerts/incident/{Incident.objects.get().pk}/change/"
    form = {"action": "dismiss", "seen": client.get(url).context["seen"]}
    assert "Write why it is fine" in client.post(url, form, follow=True).text
    assert night.incidents() == [("count_mismatch", "open", 1)]
    assert "Dismissed: Test rows." in client.post(url, form | {"note": "Test rows."}, follow=True).text
    assert night.incidents() == [("count_mismatch", "resolved", 1)]
    assert "Dismissed by operator." in client.get(f"/admin/loadmanagement/loadlog/{load}/change/").text


def test_the_last_test_of_a_channel_stays_and_a_digest_says_when_alerts_are_off(night, log_in, settings):
    client, rules = log_in("Administrator"), "/admin/alerts/alertrule/"
    assert "Never tested" in client.get(rules).text
    with webhook() as receiver:
        settings.ALERT_CHANNELS, receiver.status = {"default": receiver.url}, 500
        client.post(f"{rules}test/", {"channel": "default"}, follow=True)
    page = Page(client.get(rules)).section("channels")
    assert "default failed Test default Last tested 2024-03-12 02:00:00 by administrator" in page

    for is_on in (True, False):
        Environment.objects.update(alerts_enabled=is_on)
        for url in (rules, "/admin/alerts/digest/", "/admin/alerts/digest/add/"):
            assert ("Alerts are off in Production" in client.get(url).text) != is_on

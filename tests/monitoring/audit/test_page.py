"""The auditor's page, and the verification behind it."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from config_log.integrity.sealing import seal_logs
from config_log.models import Environment, EnvironmentRole, EventLog, ProcessLog, Seal
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.alerts.models import Incident, MaintenanceWindow, Notice
from monitoring.audit import tasks
from monitoring.jobs import queue
from monitoring.jobs.tasks import HANDLERS
from monitoring.models import AuditChannel, Job, Verification
from tests.support.callers import Api
from tests.support.staff import Staff
from yres.access.keys import create_key

HOUR = timedelta(hours=1)


@pytest.fixture
def auditor(environment, settings):
    settings.ALERT_CHANNELS = {"default": "json://127.0.0.1:1", "archive": "json://127.0.0.1:1"}
    return Staff("ann", "Auditor")


@pytest.fixture
def tamper(sql):
    def run(table, statement):
        sql(f"SET CONSTRAINTS ALL IMMEDIATE; ALTER TABLE {table} DISABLE TRIGGER USER")
        sql(statement.format(table))
        sql(f"ALTER TABLE {table} ENABLE TRIGGER USER")

    return run


def work():
    """What the worker does within a minute."""
    for job_id in queue.ready_jobs():
        queue.run(job_id, HANDLERS)
    update_incidents(timezone.now())


def verified(staff, **form):
    assert "Waiting for the worker" in staff.post("audit/verify/", **form).text
    work()
    return staff.open("audit/")


def state(page):
    return page.text('id="state"', "</span>"), "y-good" in page.html.partition('id="state"')[2][:60]


def open_kinds():
    return sorted(
        Incident.objects.filter(resolved_at=None, kind__startswith="audit").values_list("kind", flat=True)
    )


def evidence(staff, **query):
    response = staff.get("audit/evidence/", **{"since": "2024-01-01", "until": "2999-01-01"} | query)
    return b"".join(response.streaming_content).decode()


def test_it_shows_corrections_edits_and_the_digest(auditor, api, line, unguarded):
    assert state(auditor.open("audit/")) == ("Not verified yet", False)
    load_id = api.load("run-1")["load_id"]
    api.end("run-1", status="Failed")
    edited = line()
    with unguarded():
        ProcessLog.objects.update(message1="edited")

    page = verified(auditor)

    assert state(page) == ("Whole", True)
    assert f"Load {load_id} went from SUCCEEDED to FAILED" in page.section("corrections")
    assert f"ProcessLog {edited.pk} was changed in message1" in page.section("edits")
    assert str(Seal.objects.latest("number")) in page.section("digest")
    assert EventLog.objects.get(event_type="VERIFY_AUDIT_TRAIL").changed_by == "ann"
    assert open_kinds() == []
    operator = Staff("olga", "Operator")
    assert [operator.get(path).status_code for path in ("audit/", "audit/evidence/")] == [403, 403]
    assert operator.post("audit/verify/").status_code == 403


def test_damage_is_an_incident_until_a_verification_finds_none(
    auditor, line, tamper, environment, monkeypatch
):
    now = timezone.now()
    MaintenanceWindow.objects.create(environment=environment, starts_at=now - HOUR, ends_at=now + HOUR)
    damaged = line()
    seal_logs()
    tamper("config_log_processlog", "UPDATE {} SET message1 = 'edited'")

    page = verified(auditor)
    assert state(page) == ("Damaged", False)
    assert f"ProcessLog {damaged.pk} was changed" in page.text('id="damage"')
    notice = Notice.objects.get()
    assert notice.title.startswith("Audit trail damaged")
    assert "ProcessLog" not in notice.body + auditor.open(notice.incident.url.partition("/admin/")[2]).html

    with monkeypatch.context() as patch:
        patch.setattr(tasks, "verify", None)
        assert state(verified(auditor)) == ("Damaged", False)
    assert open_kinds() == ["audit_damaged", "audit_unverified"]

    tamper("config_log_processlog", "UPDATE {} SET message1 = 'hello'")
    # The tampering has left the guards weaker than they were.
    assert state(verified(auditor)) == ("Guards are missing", False)
    assert open_kinds() == []


def test_a_chain_that_was_cut_short_is_found_with_no_kept_digest(auditor, line, tamper):
    line()
    verified(auditor)
    tamper("config_log_seal", "DELETE FROM {}")
    for _ in range(2):
        assert "The chain was rewritten" in verified(auditor).text('id="damage"')


def test_a_kept_digest_is_checked_until_someone_takes_it_away(auditor):
    assert "Nothing was verified" in auditor.post("audit/verify/", digest="12:abc").text
    assert not Job.objects.exists()

    assert state(verified(auditor, digest=f" 1:{'A' * 64}\n"))[0] == "Damaged"
    tasks.queue_if_due(timezone.now() + 24 * HOUR)
    work()
    assert (Verification.objects.count(), open_kinds()) == (2, ["audit_damaged"])
    assert state(verified(auditor, digest=str(Seal.objects.get(number=1)))) == ("Whole", True)


def test_it_runs_once_a_day_and_sends_the_digest(auditor, environment):
    Staff("root", "Administrator").post("monitoring/auditchannel/add/", channel="archive")
    Environment.objects.update(alerts_enabled=False)
    seal_logs()
    tasks.queue_if_due(timezone.now() - 25 * HOUR)
    assert not Job.objects.exists()

    for _ in range(2):
        tasks.queue_if_due(timezone.now() + 25 * HOUR)
    work()
    tasks.queue_if_due(Verification.objects.get().finished_at)

    assert (Job.objects.count(), Verification.objects.get().requested_by) == (1, None)
    notice = Notice.objects.get()
    assert (notice.channel, notice.title) == ("archive", "Digest of the audit trail: whole")
    assert notice.body.splitlines()[0] == str(Seal.objects.latest("number"))
    assert "archive pending" in auditor.open("audit/").section("digest")
    assert AuditChannel.objects.get().revisions.get().history_actor == "root"


def test_one_that_is_overdue_or_lost_its_worker_is_not_green(auditor):
    verified(auditor)
    Verification.objects.update(finished_at=timezone.now() - 27 * HOUR)
    assert state(auditor.open("audit/")) == ("Overdue", False)

    tasks.queue_if_due(timezone.now())
    update_incidents(timezone.now())
    assert open_kinds() == []
    Job.objects.filter(finished_at=None).update(
        requested_at=timezone.now() - 7 * HOUR, started_at=timezone.now()
    )
    update_incidents(timezone.now())
    assert open_kinds() == ["audit_unverified"]

    work()
    page = auditor.open("audit/")
    assert (state(page), open_kinds()) == (("Could not verify", False), ["audit_unverified"])
    assert queue.INTERRUPTED in page.html
    tasks.queue_if_due(timezone.now() + 2 * HOUR)
    work()
    assert (state(auditor.open("audit/")), open_kinds()) == (("Whole", True), [])


def test_one_whose_worker_died_after_its_result_keeps_that_result(auditor):
    verified(auditor)
    Job.objects.update(finished_at=None)

    work()

    assert (state(auditor.open("audit/")), open_kinds()) == (("Whole", True), [])
    assert Verification.objects.count() == 1


def test_the_download_is_the_commands_and_has_both_days(auditor, api, audit):
    for day, time in [(2, "29T23:59:59"), (3, "01T00:00:00"), (3, "31T23:59:59"), (4, "01T00:00:00")]:
        api.load(f"run-{day}-{time}", DateTime=f"2024-0{day}-{time}Z")

    text = evidence(auditor, since="2024-03-01", until="2024-03-31")

    assert text == audit("export", "--from", "2024-03-01", "--to", "2024-03-31")
    lines = list(map(json.loads, text.splitlines()))
    runs = [json.loads(line["record"])["pipeline_id"] for line in lines if line["kind"] == "load"]
    assert (runs, lines[-1]["kind"]) == (["run-3-01T00:00:00", "run-3-31T23:59:59"], "seal")
    for since, cause in [("01/12/2026", "Write a date as"), ("", "Choose a day"), ("2027-01-01", "before")]:
        assert cause in auditor.open("audit/evidence/", since=since, until="2026-12-31").section("evidence")


def test_an_auditor_of_one_environment_learns_nothing_of_another(
    auditor, api, line, tamper, audit, unguarded
):
    test = Environment.objects.named("Test")
    callers = Api(create_key("test", "Test")), api
    own, other = (caller.load("run-1")["load_id"] for caller in callers)
    for caller in callers:
        caller.end("run-1", status="Failed")
    with unguarded():
        line().delete()
    line()
    seal_logs()
    tamper("config_log_processlog", "UPDATE {} SET message1 = 'edited'")
    kept = str(Seal.objects.get(number=1))
    verified(auditor, digest=kept)
    confined = Staff("carl")
    EnvironmentRole.objects.create(user=confined.user, environment=test, role="Auditor")

    page = verified(confined, digest="")

    assert state(page) == ("Damaged", False)
    assert f"Load {own} went from" in page.section("corrections")
    head = Seal.objects.latest("number").digest
    for hidden in (f"Load {other}<", "ProcessLog", "Production", "guard_delete", kept, head):
        assert hidden not in page.html
    assert Verification.objects.latest("pk").kept_digest == kept
    text = evidence(confined, scope="all", environment="Production")
    assert {(line["kind"], line["environment"]) for line in map(json.loads, text.splitlines())} == {
        ("event", "Test"),
        ("load", "Test"),
    }
    assert text == evidence(auditor, scope="chosen", environment="Test")
    assert text == audit("export", "--from", "2024-01-01", "--to", "2999-01-01", "--environment", "test")


def test_a_filter_by_days_has_its_last_day_and_refuses_what_it_cannot_read(auditor):
    for day, hour in [(1, 0), (31, 22), (31, 23)]:
        EventLog.objects.create(
            event_type=f"E{day}_{hour}", timestamp=datetime(2024, 12, day, hour, tzinfo=UTC)
        )
    auditor.client.cookies["yres_zone"] = "Europe/Amsterdam"
    events, december = "config_log/eventlog/", {"timestamp_from": "2024-12-01", "timestamp_to": "2024-12-31"}

    assert [event.event_type for event in auditor.open(events, **december).rows] == ["E31_22", "E1_0"]
    assert [row["event_type"] for row in auditor.download(f"{events}export/", **december)] == [
        "E31_22",
        "E1_0",
    ]
    for path, query in [
        (events, {"timestamp_from": "01/12/2026"}),
        (f"{events}export/", {"timestamp_to": "2026-02-30"}),
        ("dwhlogs/", {"since": "01/12/2026", "format": "csv"}),
        ("service-levels/", {"day": "01/12/2026", "export": "deliveries"}),
    ]:
        assert "Write a date as 2024-03-05" in auditor.open(path, **query).html
    assert "before the first day" in auditor.open(events, **december | {"timestamp_to": "2024-11-01"}).html

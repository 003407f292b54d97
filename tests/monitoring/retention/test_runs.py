import json
from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import CommandError, call_command
from django.utils import timezone

from config_log.models import Environment, EventLog
from monitoring.models import RetentionPolicy, RetentionRun
from monitoring.retention import runs
from monitoring.retention.tasks import last_slot, queue_what_is_due
from tests.monitoring.retention.histories import ids, keep, load
from tests.support.launchers import work
from yres.lib.errors import Conflict
from yres.lib.roles import Role

PAGE = "/admin/monitoring/retentionpolicy/"


@pytest.fixture
def old(api):
    old = load(api, "old", 400)
    load(api, "new", 1)
    return old


def run_what_is_due(now):
    queue_what_is_due(now)
    work()


def staff(client, role):
    user = User.objects.create(username=role, is_staff=True)
    user.groups.add(Group.objects.get(name=role))
    client.force_login(user)
    return client


def test_the_command_counts_then_removes_and_shows_progress(old, capsys):
    call_command("retention", "--dry-run", "--json", "--environment", "production")
    counted = json.loads(capsys.readouterr().out)
    assert (counted["LS_Trans"], counted["LoadLog"], old in ids("LoadLog")) == (2, 1, True)

    call_command("retention", "--json")
    printed = capsys.readouterr()
    assert (json.loads(printed.out), old in ids("LoadLog")) == (counted, False)
    assert "Production, LS_Trans: 2 rows so far" in printed.err

    with pytest.raises(CommandError, match="no environment named 'Prod'"):
        call_command("retention", "--environment", "Prod")


def test_two_runs_cannot_overlap(old, environment):
    with runs.retention_lock(environment), pytest.raises(CommandError, match="running in Production already"):
        call_command("retention")
    assert old in ids("LoadLog")


@pytest.mark.parametrize(
    ("now", "slot"),
    [
        (datetime(2024, 3, 31, 0, 59, tzinfo=UTC), datetime(2024, 3, 24, 2, tzinfo=UTC)),
        # The night that the clock goes forward.
        (datetime(2024, 3, 31, 1, 0, tzinfo=UTC), datetime(2024, 3, 31, 1, tzinfo=UTC)),
        (datetime(2024, 4, 6, 23, 0, tzinfo=UTC), datetime(2024, 3, 31, 1, tzinfo=UTC)),
    ],
)
def test_the_slot_is_sunday_at_three_in_the_installations_zone(settings, now, slot):
    settings.TIME_ZONE = "Europe/Amsterdam"
    assert last_slot(now) == slot


def test_the_weekly_run_counts_until_deleting_is_on_and_catches_up_once(old, environment):
    now = timezone.now()
    run_what_is_due(now)
    assert not RetentionRun.objects.exists()

    run_what_is_due(now + timedelta(weeks=1))
    run_what_is_due(now + timedelta(weeks=1))
    assert (RetentionRun.objects.get().rows["LoadLog"], old in ids("LoadLog")) == (1, True)

    environment.retention_enabled = True
    environment.save()
    run_what_is_due(now + timedelta(weeks=5))
    run_what_is_due(now + timedelta(weeks=5))
    assert (RetentionRun.objects.count(), old in ids("LoadLog")) == (2, False)


def test_turning_deleting_off_stops_the_weekly_run(old, environment):
    Environment.objects.update(retention_enabled=True)
    run = RetentionRun(environment=environment, dry_run=False, weekly=True)

    with pytest.raises(Conflict, match="turned off"):
        runs.carry_out(run, lambda *_: Environment.objects.update(retention_enabled=False))

    assert (run.rows["LS_Trans"], old in ids("LoadLog")) == (2, True)


def test_a_weekly_run_that_failed_is_tried_again_an_hour_later(environment, monkeypatch):
    keep(environment)
    sunday = last_slot(timezone.now() + timedelta(weeks=1))
    with monkeypatch.context() as broken:
        broken.setattr(runs, "rules", lambda *_: 1 / 0)
        run_what_is_due(sunday)
    for minutes, outcomes in (
        (59, ["FAILED"]),
        (61, ["FAILED", "SUCCEEDED"]),
        (200, ["FAILED", "SUCCEEDED"]),
    ):
        run_what_is_due(sunday + timedelta(minutes=minutes))
        assert [run.status for run in RetentionRun.objects.order_by("pk")] == outcomes


def test_a_run_that_was_asked_for_before_there_were_jobs_is_carried_out(old, environment):
    environment.retention_runs.create(dry_run=True, requested_by="ann")
    run_what_is_due(timezone.now())
    assert RetentionRun.objects.get().rows["LoadLog"] == 1


def test_staff_count_see_the_result_beside_the_switch_and_remove(old, client, environment):
    staff(client, Role.ADMINISTRATOR).post(PAGE, {"action": "count"})
    work()
    page = client.get(PAGE)
    assert {policy.log_table: rows for policy, rows in page.context["policies"]}["LS_Trans"] == 2
    assert "Turn deleting on" in page.text

    policy = RetentionPolicy.objects.get(log_table="LS_Trans")
    assert client.post(f"{PAGE}{policy.pk}/change/", {"retention_days": 6, "active": "on"}).status_code == 200
    client.post(f"{PAGE}{policy.pk}/change/", {"retention_days": 500, "active": "on"})
    assert "90 -> 500" in EventLog.objects.get(event_type="CHANGE_RETENTION_POLICY").script
    assert client.get(PAGE).context["counted"] is None

    client.post(f"{PAGE}?environment=Renamed", {"action": "remove"})
    assert not RetentionRun.objects.filter(dry_run=False).exists()

    client.post(PAGE, {"action": "enable"})
    client.post(PAGE, {"action": "remove"})
    run_what_is_due(timezone.now())
    environment.refresh_from_db()
    assert (environment.retention_enabled, old in ids("LoadLog")) == (True, False)


@pytest.mark.parametrize(("role", "allowed"), [(Role.VIEWER, []), (Role.OPERATOR, ["count"])])
def test_only_an_administrator_deletes(client, environment, role, allowed):
    assert staff(client, role).get(PAGE).status_code == 200
    actions = ["count", "remove", "enable", "disable"]
    assert [
        action for action in actions if client.post(PAGE, {"action": action}).status_code != 403
    ] == allowed

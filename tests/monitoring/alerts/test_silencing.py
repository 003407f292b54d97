"""Acknowledging, muting and dismissing cover what they saw, and a channel hears the end of each alarm."""

import random
from datetime import timedelta

import pytest

from config_log.models import Environment, EventLog
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.findings.checks import check
from monitoring.alerts.incidents import handling, sweep
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.models import AlertRule, Finding, Incident

FAILED, RESOLVED, MISMATCH = "1 table failed", "Resolved: 1 table failed", "1 table with counts that differ"


@pytest.fixture
def teams(night, settings):
    settings.ALERT_CHANNELS = dict.fromkeys(("default", "sales", "finance"), "json://127.0.0.1:1")
    for team in ("sales", "finance"):
        AlertRule.objects.create(channel=team, owner=team)
        night.table(team, owner=team)


def act(api, action, incident=None, **body):
    return api.post(f"incidents/{incident or Incident.objects.latest('pk').pk}/{action}", body)


def silence(night, api, action):
    body = {"until": (night.now + timedelta(days=7)).isoformat()} if action == "mute" else {}
    assert act(api, action, **body).status_code == 200


def short_by(night, rows, **more):
    night.wait(minutes=5)
    run = f"short-{night.now}"
    load = night.load(run=run, Rows=1000, **more)
    night.send({"PipelineID": run, "Step": "Counted rows", "Rows": 1000 - rows})
    return load


def heard(night):
    return [(notice.channel, notice.title.partition(" in Production")[0]) for notice in night.sweep()]


@pytest.mark.parametrize("action", ["acknowledge", "mute"])
def test_a_finding_that_has_doubled_since_it_was_silenced_is_news_again(night, api, action):
    short_by(night, 3)
    assert night.told() == [MISMATCH]
    silence(night, api, action)
    for rows in (5, 2, 5):
        short_by(night, rows)
        assert night.told() == []
    short_by(night, 988)
    (notice,) = night.sweep()
    assert notice.title.startswith(f"Worse: {MISMATCH}")
    assert "a difference of 988" in notice.body
    (incident,) = api.get("incidents").json()["results"]
    assert (incident["state"], incident["muted_until"]) == ("open", None)
    short_by(night, 999)
    assert night.told() == []


def test_a_silenced_finding_does_not_hide_a_lesser_kind_on_the_next_load(night, api):
    night.history(30)
    short_by(night, 3)
    assert night.told() == [MISMATCH]
    silence(night, api, "acknowledge")
    night.wait(days=1)
    short_by(night, 3, seconds=3600)
    (notice,) = night.sweep()
    assert "Took 1h" in notice.body


@pytest.mark.parametrize("action", ["acknowledge", "mute"])
def test_a_table_that_joins_a_silenced_incident_is_told(night, api, teams, action):
    night.load("sales", "Disk full.")
    assert heard(night) == [("sales", FAILED)]
    silence(night, api, action)
    night.load("finance", "Disk full.")
    assert heard(night) == [("finance", FAILED)]

    night.table("leads", owner="sales")
    night.load("leads", "Disk full.")
    assert heard(night) == []
    night.wait(hours=1)
    (update,) = night.sweep()
    assert (update.channel, "erp.dbo.leads" in update.body) == ("sales", True)

    night.load("leads")
    night.load("finance")
    assert heard(night) == [("finance", RESOLVED)]
    night.wait(days=2)
    assert heard(night) == []
    night.load("sales")
    assert heard(night) == [("sales", "Resolved: 2 tables failed")]
    assert night.incidents() == [("failed", "resolved", 3)]


def test_what_joined_after_the_operator_looked_is_not_acknowledged(night):
    night.load("a", "Disk full.")
    seen = night.now
    night.sweep()
    night.load("b", "Disk full.")
    night.sweep()
    handling.acknowledge(Incident.objects.get(), "ann", seen)
    night.wait(hours=1)
    assert (night.told(), night.incidents()) == (["Now 2 tables failed"], [("failed", "open", 2)])


def test_failing_and_succeeding_four_times_in_an_hour_is_one_incident_and_four_notices(night, api):
    told = []
    for error in ["Deadlock.", None] * 4:
        night.wait(minutes=7)
        night.load(error=error)
        told += night.told()
    night.wait(minutes=59)
    assert told + night.told() == [FAILED, RESOLVED, f"Flapping: {FAILED}"]
    night.wait(minutes=1)
    assert night.told() == [RESOLVED]
    (incident,) = api.get("incidents").json()["results"]
    assert (incident["state"], incident["times_reopened"]) == ("resolved", 3)

    night.load(error="Deadlock.")
    assert (night.told(), len(night.incidents())) == ([FAILED], 2)


def test_a_cause_that_comes_back_in_another_table_reopens_its_incident(night, teams):
    for error in ("Deadlock.", None):
        night.wait(minutes=5)
        night.load("sales", error)
        night.sweep()
    night.load("finance", "Deadlock.")
    assert (heard(night), night.incidents()) == ([("finance", FAILED)], [("failed", "open", 2)])


def test_a_channel_hears_the_end_of_its_alarm_when_rules_change_or_nothing_got_better(night, teams):
    night.load("sales", "Disk full.")
    night.sweep()
    AlertRule.objects.filter(channel="sales").update(kind="stuck")
    assert heard(night) == [("default", FAILED)]
    night.wait(minutes=5)
    night.load("sales")
    assert sorted(heard(night)) == [("default", RESOLVED), ("sales", RESOLVED)]

    night.send(night.reports("sales", run="hung")[0])
    night.wait(minutes=31)
    assert heard(night) == [("sales", "1 table stuck")]
    night.send({"PipelineID": "hung", "Status": "Failed", "Log": "Killed."})
    assert heard(night) == [("sales", "Closed: 1 table stuck"), ("default", FAILED)]


@pytest.mark.parametrize("hours", [25, 7 * 24 - 1])
def test_a_failure_that_waited_in_a_spool_is_told_unless_it_is_mended(night, hours):
    then = night.now - timedelta(hours=hours)
    night.load("mended")
    for table in ("orders", "mended"):
        night.load(table, "Disk full.", at=then)
    for run, name in (("named", "Mailer"), ("unnamed", None)):
        failure = {"Status": "Failed", "Log": "No access.", "DateTime": then.isoformat()}
        night.send({"PipelineID": run, "PipelineName": name, **failure})
    assert sorted(night.told()) == [FAILED, "2 pipelines failed"]


def test_a_dismissed_finding_resolves_and_stays_so_until_it_gets_worse(night, api):
    load = short_by(night, 3)
    night.sweep()
    assert act(api, "dismiss", Reason="Three test rows.").json()["state"] == "resolved"
    (notice,) = night.sweep()
    assert (notice.tone, notice.body.splitlines()[0].endswith(": Three test rows.")) == ("success", True)
    check([load])
    assert (night.told(), list(Finding.objects.standing())) == ([], [])
    assert act(api, "dismiss", reason="Again.").status_code == 409

    LoadLog.objects.filter(pk=load).update(counted_rows=12)
    check([load])
    assert (night.told(), len(night.incidents())) == ([MISMATCH], 2)


def test_may_be_empty_ends_no_rows_for_good(night, api):
    night.history(10, lambda day: {"Rows": 1000, "LatestRecord": day.isoformat()})
    empty = {"Rows": 0, "LatestRecord": UsedTable.objects.get().latest_record}
    night.load(**empty)
    assert night.told() == ["1 table with no rows"]
    assert api.patch(f"tables/{UsedTable.objects.get().pk}", {"may_be_empty": True}).json()["may_be_empty"]
    assert night.told() == ["Resolved: 1 table with no rows"]
    night.wait(days=1)
    load = night.load(**empty)
    assert (night.told(), api.get(f"loads/{load}").json()["findings"]) == ([], [])


def test_the_api_handles_an_incident_audits_that_and_refuses_what_makes_no_sense(night, api):
    night.load(error="Disk full.")
    night.sweep()
    own, soon = Incident.objects.get().pk, (night.now + timedelta(hours=2)).isoformat()
    for action, body, status in [
        ("mute", {}, 400),
        ("mute", {"until": "soon"}, 400),
        ("mute", {"until": "2020-01-01"}, 400),
        ("mute", {"until": "2999-01-01"}, 400),
        ("note", {"text": " "}, 400),
        ("note", {"text": "x " * 4000}, 400),
        ("dismiss", {}, 400),
        ("dismiss", {"reason": "It is fine."}, 409),
    ]:
        assert act(api, action, **body).status_code == status, (action, body)
    assert (
        act(api, "acknowledge").json()["state"] == act(api, "acknowledge").json()["state"] == "acknowledged"
    )
    assert act(api, "mute", Until=soon).json()["muted_until"].startswith("2024-03-12T04:00")
    assert act(api, "unmute").json()["muted_until"] is None
    notes = [note["text"] for note in act(api, "note", text="Pwd=hunter2; asked the DBA").json()["notes"]]
    assert notes[:3] == ["Acknowledged.", "Muted for 2h 00m.", "Unmuted."]
    assert ("asked the DBA" in notes[3], "hunter2" in notes[3]) == (True, False)
    assert EventLog.objects.filter(object_name=f"Incident {own}").count() == 4

    night.environment = Environment.objects.named("Test")
    night.load(error="Disk full.")
    night.sweep()
    assert act(api, "acknowledge").status_code == 404


def test_a_stage_adds_effects_to_an_incident_whose_notices_say_what_it_reaches(
    night, api, teams, monkeypatch
):
    finance, late = UsedTable.objects.get(table="finance").pk, True

    def follow(snapshot, found):
        effect = snapshot.problem(finance, IncidentKind.LATE, "It waits.", night.now)
        return [*found, effect._replace(root=found[0].key if found else None)] if late else found

    monkeypatch.setattr(sweep, "STAGES", [*sweep.STAGES, follow])
    api.post("products", {"name": "The board", "tables": ["erp.dbo.sales"]})
    night.load("sales", "Disk full.")
    notices = night.sweep()
    assert [(n.channel, n.body.splitlines()[-1]) for n in notices] == [
        ("sales", "Products: The board"),
        ("finance", "Products: The board"),
    ]
    night.wait(minutes=5)
    night.load("sales")
    assert sorted(heard(night)) == [("finance", "Still to be rebuilt: 1 table late"), ("sales", RESOLVED)]
    assert heard(night) == []
    late = False
    night.load("finance")
    assert heard(night) == [("finance", "Resolved: 1 table late")]
    assert night.incidents() == [("failed", "resolved", 2)]


def test_a_problem_that_grows_out_of_another_takes_over_its_incident_as_news(night, api, monkeypatch):
    table, kinds = night.table().pk, [IncidentKind.BLOCKED, None]
    monkeypatch.setattr(
        sweep, "STAGES", [lambda at, _: [at.problem(table, kinds[0], "It waits.", night.now, was=kinds[1])]]
    )
    night.sweep()
    silence(night, api, "acknowledge")
    kinds[:] = IncidentKind.LATE, IncidentKind.BLOCKED
    assert night.told() + night.told() == ["Worse: 1 table late"]
    assert night.incidents() == [("late", "open", 1)]


@pytest.mark.parametrize("seed", range(3))
def test_each_failure_that_stays_unmended_reaches_its_channel_unless_that_table_was_silenced(
    night, settings, seed
):
    chance, channels = random.Random(seed), ["default", "a", "b"]
    settings.ALERT_CHANNELS = dict.fromkeys(channels, "json://127.0.0.1:1")
    tables = [night.table(f"t{n}", owner=f"t{n}").table for n in range(5)]
    rules, failed, muted_until, acknowledged = {}, {}, {}, set()
    # By channel and incident, the tables of which the channel's last word is that they have failed.
    alarms = {}

    def sweep():
        for notice in night.sweep():
            if notice.tone == "failure":
                named = {table for table in tables if f"erp.dbo.{table}" in notice.body}
                alarms.setdefault((notice.channel, notice.incident_id), set()).update(named)
            else:
                assert alarms.pop((notice.channel, notice.incident_id))

    def settle():
        night.wait(minutes=61)
        sweep()
        for table in failed.keys() - acknowledged:
            if muted_until.get(table, night.now) <= night.now:
                told = {channel for (channel, _), named in alarms.items() if table in named}
                assert rules.get(table, "default") in told, table

    for _ in range(45):
        night.wait(minutes=chance.choice([2, 2, 2, 20]))
        table, unresolved = (
            chance.choice(tables),
            list(Incident.objects.filter(resolved_at=None).order_by("pk")),
        )
        match chance.choice(
            ["fail", "fail", "fail", "mend", "mend", "acknowledge", "mute", "rule", "settle"]
        ):
            case "fail":
                error = chance.choice(["Disk full.", "Disk full.", "Deadlock."])
                night.load(table, error)
                if error not in failed.setdefault(table, set()):
                    acknowledged.discard(table)
                failed[table].add(error)
            case "mend":
                night.load(table)
                failed.pop(table, None)
                acknowledged.discard(table)
            case "acknowledge" | "mute" as action if unresolved:
                incident, until = chance.choice(unresolved), night.now + timedelta(hours=3)
                seen = {name for name, errors in failed.items() if incident.summary in errors}
                if action == "mute":
                    handling.mute(incident, until, "ann")
                    muted_until |= dict.fromkeys(seen, until)
                else:
                    handling.acknowledge(incident, "ann")
                    acknowledged |= seen
            case "rule":
                rules[table] = chance.choice(channels)
                AlertRule.objects.update_or_create(owner=table, defaults={"channel": rules[table]})
            case "settle":
                settle()
        sweep()
    settle()

    for table in tables:
        night.load(table)
    failed.clear()
    sweep()
    settle()
    assert alarms == {}

from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db.models import F
from django.utils import timezone

from config_log.models import EventLog
from loadmanagement.models import LoadLog, Workflow
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.alerts.models import Incident
from monitoring.jobs import queue
from monitoring.models import Job, Rerun
from monitoring.reruns.launchers import launcher_for, webhook
from monitoring.reruns.pages import orchestrator_of
from tests.support.callers import Api
from tests.support.launchers import work
from tests.support.ports import own_port
from tests.support.staff import Page, Staff, load_page
from yres.access.keys import create_key

AGAIN = {"WorkflowID": "night", "reason": "Once more."}


def age(minutes):
    passed = timedelta(minutes=minutes)
    Rerun.objects.update(requested_at=F("requested_at") - passed, launched_at=F("launched_at") - passed)


def refused(api, words, status=409, body=AGAIN):
    response = api.post("reruns", body)
    assert (response.status_code, words in response.text) == (status, True), response.text


def test_a_rerun_is_launched_once_takes_no_lock_and_lasts_until_its_workflow_ends(api, hook, launch):
    rerun = launch()

    [call] = hook.calls
    assert (call.body["RetryOf"], call.body["tables"]) == ("night", ["erp.dbo.lines", "erp.dbo.stock"])
    assert (rerun["state"], rerun["under_way"], rerun["new_workflow_id"]) == ("launched", True, None)
    assert LoadLog.objects.count() == 3
    assert "The source is back." in EventLog.objects.get(event_type="RUN_AGAIN").script
    refused(api, "under way")

    assert [load["table"] for load in api.plan("again", RetryOf="night")["planned"]] == ["lines", "stock"]
    age(60)
    refused(api, "under way")
    api.load("b", "lines", WorkflowID="again")
    api.load("c", "stock", "Failed", WorkflowID="again")
    api.report("again", "End Workflow", "Succeeded", Process="Workflow")
    [listed] = api.get("reruns").json()["results"]
    assert (listed["new_workflow_id"], listed["under_way"]) == ("again", False)

    hook.answer = lambda call: (200, {"workflow_id": "third", "queued": True})
    second = launch()
    assert second["tables"] == ["erp.dbo.stock"]
    api.load("d", "stock", WorkflowID="third")
    api.report("third", "End Workflow", "Succeeded", Process="Workflow")
    assert api.get(f"reruns/{second['id']}").json()["new_workflow_id"] == "third"
    refused(api, "left to mend")


def test_a_request_that_cannot_be_launched_is_refused(api, night, set_launcher):
    refused(api, "No launcher")
    set_launcher("http://127.0.0.1/", environment="Test")
    set_launcher("http://127.0.0.1/", "other", pipeline="Hourly")
    refused(api, "No launcher")
    refused(api, "reason", 400, AGAIN | {"reason": " "})
    refused(Api(create_key("test", "Test", ["manage"])), "no known workflow", 400)

    set_launcher("http://127.0.0.1/", "any")
    set_launcher("http://127.0.0.1/", "own", pipeline="NIGHTLY")
    assert launcher_for(Workflow.objects.get()).name == "own"

    api.report("early", "End Workflow", "Failed", Process="Workflow", Log="No connection.")
    refused(api, "start it as usual", body=AGAIN | {"WorkflowID": "early"})
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    "url", ["ftp://host/x", "https://", "airflow+https://host", "adf://a/b", "https://a:b/c@h"]
)
def test_a_launcher_that_cannot_be_read_stops_the_start_and_is_not_shown(set_launcher, url):
    with pytest.raises(ImproperlyConfigured, match=r"^YRES_LAUNCHER_NIGHT must be an http"):
        set_launcher(url)


def test_an_option_with_a_mistyped_name_stops_the_start(set_launcher, monkeypatch):
    monkeypatch.setenv("YRES_LAUNCHER_NIGTH_PIPELINE", "Nightly")
    with pytest.raises(ImproperlyConfigured, match="option of YRES_LAUNCHER_NIGTH, which is not set"):
        set_launcher("http://127.0.0.1/")


@pytest.mark.parametrize(
    ("answer", "state", "words"),
    [
        ((404, {"detail": "No /start/s3cret"}), "failed", "404 Not Found"),
        ((307, {}), "failed", "follows no redirect"),
        ((504, {}), "unanswered", "504"),
        (None, "unanswered", "broke before it answered"),
    ],
)
def test_a_launch_says_why_it_failed_and_a_lost_answer_holds_the_next(
    api, hook, launch, answer, state, words
):
    hook.answer = lambda call: answer

    rerun = launch()

    assert (rerun["state"], len(hook.calls)) == (state, 1)
    assert words in rerun["error"]
    stored = str([list(model.objects.values()) for model in (Rerun, Job, EventLog)])
    assert "s3cret" not in stored
    assert hook.host not in stored
    if state == "unanswered":
        age(29)
        refused(api, "under way")
        age(2)
    assert api.post("reruns", AGAIN).status_code == 202


def test_a_launcher_that_is_down_has_started_nothing(set_launcher, launch):
    set_launcher(f"http://127.0.0.1:{own_port()}/")
    rerun = launch()
    assert (rerun["state"], rerun["error"]) == ("failed", "No connection could be made to it.")


def test_a_launch_whose_worker_died_is_not_repeated(api, hook, launch, monkeypatch):
    def die(launcher, rerun):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(webhook, "launch", die)
        with pytest.raises(KeyboardInterrupt):
            launch()
    work()

    rerun = Rerun.objects.get()
    assert (rerun.state, rerun.error, hook.calls) == ("unanswered", queue.INTERRUPTED, [])
    refused(api, "under way")


def test_a_request_that_waited_half_an_hour_for_the_worker_is_not_launched(api, night, hook):
    api.post("reruns", AGAIN)
    age(31)
    api.post("reruns", AGAIN)
    work()

    assert [rerun.state for rerun in Rerun.objects.order_by("pk")] == ["failed", "launched"]
    assert len(hook.calls) == 1


def test_a_new_run_that_succeeds_without_the_tables_is_not_shown_as_a_success(api, hook, launch):
    hook.answer = lambda call: (200, {"WorkflowID": "again"})
    page, viewer = f"reruns/{launch()['id']}/", Staff("vic", "Viewer")
    api.report("again", "End Workflow", "Succeeded", Process="Workflow")
    api.load("lines by hand", "lines")
    assert "failures remain" in viewer.open(page).text()
    assert viewer.open(page).section("unmended") == "Not mended yet erp.dbo.stock"

    api.load("stock by hand", "stock")
    assert "SUCCEEDED" in viewer.open(page).text()


@pytest.mark.parametrize("report", [{"Step": "End Workflow", "Process": "Workflow"}, {"Step": "Send"}])
def test_the_incident_of_a_pipeline_with_no_table_says_how_to_run_it_again(api, hook, report):
    api.post("load-status", {"PipelineID": "early", "Status": "Failed", "PipelineName": "Nightly"} | report)
    update_incidents(timezone.now())

    page = Staff("olga", "Operator").open(f"alerts/incident/{Incident.objects.get().pk}/change/")

    assert "Start it as usual" in page.section("reruns")


def test_an_operator_has_the_button_in_three_places_and_a_viewer_the_steps(api, night, hook):
    update_incidents(timezone.now())
    workflow = f"loadmanagement/workflow/{Workflow.objects.get().pk}/"
    places = [f"{workflow}change/", load_page(night), f"alerts/incident/{Incident.objects.get().pk}/change/"]
    operator, viewer = Staff("olga", "Operator"), Staff("vic", "Viewer")
    for place in places:
        page = operator.open(place)
        assert f"/admin/{workflow}run-again/" in page.links, place
        assert "Run again" in page.text()
        assert "curl" not in page.html

    assert "retry_of" in viewer.open(f"{workflow}run-again/").section("steps")
    assert viewer.post(f"{workflow}run-again/", reason="Mine").status_code == 403
    page = operator.open(f"{workflow}run-again/")
    assert ["orders" in page.section("to-run"), "erp.dbo.stock" in page.section("to-run")] == [False, True]
    assert "s3cret" not in page.html
    assert "reason is required" in operator.post(f"{workflow}run-again/", reason=" ").text

    for _ in range(2):
        page = Page(operator.post(f"{workflow}run-again/", reason="<b>Back</b>"))
        assert "waiting for the worker" in page.text()
    assert "<b>Back</b>" in page.text()
    assert "open" in page.section("incidents")
    for place in places:
        assert f"{Rerun.objects.get()} is under way" in operator.open(place).text(), place


@pytest.mark.parametrize(
    ("reported", "of_environment", "orchestrator", "words"),
    [
        ({"RunUrl": "https://airflow.test/dags/shop/runs/1/tasks/a"}, "adf", "airflow", "Clear Run"),
        ({}, "synapse", "adf", "In Synapse"),
        ({"Process": "SSIS"}, "", "ssis", "SSIS catalog"),
        ({}, "", "other", "retry_of"),
    ],
)
def test_without_a_launcher_the_steps_fit_the_orchestrator(
    api, environment, reported, of_environment, orchestrator, words
):
    environment.orchestrator = of_environment
    environment.save()
    api.load("a", status="Failed", WorkflowID="night", **reported)
    workflow = Workflow.objects.get()

    page = Staff("olga", "Operator").open(f"loadmanagement/workflow/{workflow.pk}/run-again/")

    assert orchestrator_of(workflow) == orchestrator
    assert words in page.section("steps")


def test_the_steps_for_a_run_with_no_table_do_not_give_a_plan_that_would_leave_it_out(api):
    api.report("cube", "Refresh", "Failed", WorkflowID="night", PipelineName="Cube")

    page = Staff("olga", "Operator").open(f"loadmanagement/workflow/{Workflow.objects.get().pk}/run-again/")

    assert "Cube" in page.section("to-run")
    assert "Start these runs again" in page.section("steps")

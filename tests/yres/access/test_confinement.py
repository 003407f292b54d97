"""Roles in some environments: what they give, and that they give no way to more."""

from types import ModuleType

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.http import HttpResponse
from django.urls import include, path

from config_log.admin.pages import require
from config_log.models import Environment, EventLog
from loadmanagement.models import LoadLog
from monitoring.alerts.models import AlertRule
from tests.support.callers import Api
from tests.support.staff import Staff, load_page
from yres.access.keys import create_key
from yres.lib.roles import Role
from yres.models import ApiKey


@pytest.fixture
def test_api(environment):
    return Api(create_key("tests", "Test"))


@pytest.fixture
def tess(test_api):
    return Staff("tess", Test=Role.ADMINISTRATOR)


def test_an_operator_in_test_is_a_viewer_in_production(api, test_api):
    olga = Staff("olga", Test=Role.OPERATOR, Production=Role.VIEWER)
    live, trial = api.start("run-1"), test_api.start("run-1")

    assert "action=release" not in olga.open(load_page(live), environment="Test").html
    assert "action=release" in olga.open(load_page(trial), environment="Production").html
    for receipt, chosen in ((live, "Test"), (trial, "Production")):
        olga.post(f"loadmanagement/loadlog/{receipt['load_id']}/release/?environment={chosen}", reason="Hung")

    assert dict(LoadLog.objects.values_list("environment__name", "status")) == {
        "Production": "RUNNING",
        "Test": "FAILED",
    }


def test_a_refusal_gives_the_reason_and_a_way_back(api, tess, client):
    refused = tess.get("auth/user/")
    assert refused.status_code == 403
    assert "You are Administrator in Test." in refused.text
    assert "Back to the start" in refused.text

    hidden, missing = (tess.get(load_page({"load_id": pk})) for pk in (api.start("run-1")["load_id"], 10**9))
    assert hidden.status_code == missing.status_code == 404
    assert "in which you have no role" in hidden.text

    assert tess.get("/").redirect_chain == [("/admin/", 302)]
    assert "Open Yres" in client.get("/nothing").text


def test_a_form_for_an_environment_that_was_taken_away_changes_no_other(tess):
    assert tess.post("loadmanagement/usedtable/add/?environment=Production", table="x").status_code == 404


def test_a_page_that_forgets_to_check_fails_closed(api, test_api, settings):
    def by_query(request):
        load = LoadLog.objects.get(pk=request.GET["load"])
        require(request, *request.GET.getlist("needs"))
        return HttpResponse(load.pipeline_id)

    def by_path(request, thing_id):
        return HttpResponse(thing_id)

    urls = settings.ROOT_URLCONF = ModuleType("urls")
    urls.urlpatterns = [
        path("by-query/", admin.site.admin_view(by_query)),
        path("by-path/<int:thing_id>/", admin.site.admin_view(by_path)),
        path("", include("yres.urls")),
    ]
    live, trial = api.start("run-1")["load_id"], test_api.start("run-1")["load_id"]
    contractor = Staff("carl", Test=Role.OPERATOR)
    mixed = Staff("olga", Test=Role.OPERATOR, Production=Role.VIEWER)

    assert contractor.get("/by-query/", load=trial).status_code == 200
    assert contractor.get("/by-query/", load=live).status_code == 404
    assert contractor.get("/by-path/1/").status_code == 404
    assert Staff("conny", Role.CONSUMER).get("/by-query/", load=live).status_code == 403
    assert mixed.get("/by-query/", load=live, environment="Test").status_code == 200
    needs = "loadmanagement.release_load"
    assert mixed.get("/by-query/", load=live, environment="Test", needs=needs).status_code == 403


def test_an_administrator_of_test_makes_keys_for_test_only(tess, environment):
    tess.user.groups.add(Group.objects.get(name=Role.VIEWER))
    for target in Environment.objects.all():
        tess.post("yres/apikey/add/?environment=Test", name="mine", environment=target.pk, scopes="manage")

    assert ApiKey.objects.get(name="mine").environment.name == "Test"


def test_an_administrator_of_test_routes_only_its_alerts(tess, environment, settings):
    settings.ALERT_CHANNELS = {"mine": "json://127.0.0.1:1", "ops": "json://127.0.0.1:1"}
    tess.user.groups.add(Group.objects.get(name=Role.VIEWER))
    test, shared = Environment.objects.get(name="Test"), AlertRule.objects.create(channel="ops")

    for target in ("", environment.pk, test.pk):
        tess.post("alerts/alertrule/add/?environment=Test", channel="mine", environment=target)
    mine = AlertRule.objects.get(channel="mine")
    tess.post(f"alerts/alertrule/{mine.pk}/change/", channel="mine", environment="")
    tess.post(f"alerts/alertrule/{shared.pk}/change/", channel="mine", environment=test.pk)
    tess.post(f"alerts/alertrule/{shared.pk}/delete/", post="yes")
    tess.post("alerts/alertrule/", action="delete_selected", _selected_action=shared.pk, post="yes")

    assert set(AlertRule.objects.values_list("channel", "environment")) == {("ops", None), ("mine", test.pk)}
    assert set(tess.open("alerts/alertrule/").rows) == {shared, mine}


def test_an_administrator_of_test_neither_renames_it_nor_adds_another(tess):
    test = Environment.objects.get(name="Test")

    tess.post(f"config_log/environment/{test.pk}/change/", name="Staging", orchestrator="adf")

    assert tess.post("config_log/environment/add/", name="Staging").status_code == 403
    assert list(Environment.objects.filter(orchestrator="adf").values_list("name", flat=True)) == ["Test"]


def test_only_an_administrator_of_all_environments_manages_users(environment):
    each = Staff("eve", Production=Role.ADMINISTRATOR)
    help_desk = Staff("hank")
    help_desk.user.user_permissions.set(Permission.objects.filter(content_type__app_label="auth"))

    for someone in (each, help_desk):
        for page in ("user/add/", "group/add/", f"user/{someone.user.pk}/password/"):
            assert someone.post(f"auth/{page}").status_code == 403
    assert Staff("ada", Role.ADMINISTRATOR).get("auth/user/add/").status_code == 200


def test_events_of_the_whole_installation_are_for_auditors_of_all(test_api):
    def events(auditor):
        return {
            event.environment_id for event in auditor.open("config_log/eventlog/", environment="Test").rows
        }

    test = Environment.objects.get(name="Test").pk
    local = Staff("lou", Role.VIEWER, Test=Role.AUDITOR)
    shared = EventLog.objects.filter(environment=None).latest("pk")

    assert (events(local), events(Staff("alma", Role.AUDITOR))) == ({test}, {test, None})
    assert shared.object_name not in local.get(f"config_log/eventlog/{shared.pk}/change/").context["title"]

"""What an Administrator does to users, keys and environments."""

import re

import pytest
from django.contrib.auth.models import Group, User
from django.test import Client

from config_log.models import Environment, EventLog
from loadmanagement.models import UsedTable
from monitoring.alerts.models import SourceExpectation
from monitoring.lineage.models import Product
from tests.support.callers import Api
from tests.support.staff import Page, Staff
from yres.access.roles import roles_of
from yres.console.models import Submission
from yres.lib.roles import Role
from yres.models import ApiKey

NOBODY = "Nobody could administer Yres"


@pytest.fixture
def ada(environment):
    return Staff("ada", Role.ADMINISTRATOR)


def group(role):
    return Group.objects.get(name=role).pk


def test_roles_are_given_in_one_form_and_recorded_by_name(ada):
    ann, test = Staff("ann", Role.VIEWER).user, Environment.objects.named("Test")
    page, form = f"auth/user/{ann.pk}", {"username": "ann", "is_active": "on", "is_staff": "on"}
    since = EventLog.objects.latest("pk").pk

    both = [group(Role.VIEWER), group(Role.AUDITOR)]
    ada.post(f"{page}/change/", **form, groups=both, environment_roles=f"Operator:{test.pk}")

    shown = ada.open(f"{page}/change/")
    assert re.findall(r'name="(?:groups|environment_roles)" value="([^"]*)" checked', shown.html) == [
        str(both[0]),
        f"Operator:{test.pk}",
        str(both[1]),
    ]
    assert "Sees the status page of reports" in shown.text()
    assert "Operator in Test" in Staff("alma", Role.AUDITOR).open(f"{page}/change/").text()
    assert ada.open("auth/user/", role="Operator").rows == [ann]

    ada.post(f"{page}/change/", **form, groups=both)

    events = EventLog.objects.filter(pk__gt=since, changed_by="ada", topic="users").order_by("pk")
    assert [(event.event_type, event.object_name) for event in events] == [
        ("CHANGE_USER", "ann"),
        ("ADD_ROLE", "ann: Operator in Test"),
        ("DELETE_ROLE", "ann: Operator in Test"),
    ]
    assert events[0].script == "groups: Viewer -> Auditor, Viewer"
    assert ada.open(f"{page}/history/").text().count("Role Operator in Test") == 2


def test_a_new_user_gets_a_role_in_one_environment_and_can_be_deleted(ada, environment):
    password = {"password1": "a long enough password", "password2": "a long enough password"}
    ada.post("auth/user/add/", username="ann", environment_roles=f"Consumer:{environment.pk}", **password)
    ann = User.objects.get(username="ann")
    assert roles_of(ann) == ["Consumer in Production"]

    ada.post(f"auth/user/{ann.pk}/delete/", post="yes")

    assert EventLog.objects.get(event_type="DELETE_ROLE").object_name == "ann: Consumer in Production"


def test_the_last_administrator_stays_one(ada, environment):
    User.objects.create_superuser("retired", is_active=False)
    Staff("eve", Production=Role.ADMINISTRATOR)
    page = f"auth/user/{ada.user.pk}"
    whole = {"username": "ada", "is_active": "on", "is_staff": "on", "groups": group(Role.ADMINISTRATOR)}

    for left_out in ("is_active", "is_staff", "groups"):
        assert NOBODY in ada.post(f"{page}/change/", **{k: v for k, v in whole.items() if k != left_out}).text
    refusal = Page(ada.post(f"{page}/delete/", post="yes"))
    assert refusal.section("refusal").startswith(f"This cannot be deleted {NOBODY}")
    assert NOBODY in ada.post(f"{page}/password/", usable_password="false", **{"unset-password": ""}).text
    bob = Staff("bob", Role.ADMINISTRATOR).user
    both = [ada.user.pk, bob.pk]
    refusal = Page(ada.post("auth/user/", action="delete_selected", _selected_action=both, post="yes"))
    assert NOBODY in refusal.section("refusal")
    assert roles_of(User.objects.get(username="ada", is_active=True)) == ["Administrator in all environments"]

    ada.post(f"{page}/change/", **whole | {"groups": group(Role.VIEWER)})
    assert roles_of(ada.user) == ["Viewer in all environments"]


def test_the_list_shows_who_is_locked_out_and_unlocking_tells_the_truth(ada, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    ann, bob, carl = (Staff(name).user for name in ("ann", "bob", "carl"))
    User.objects.filter(pk=carl.pk).update(is_active=False)
    for name in ["ann"] * 5 + ["bob"] * 4 + ["carl"] * 5:
        Client().post("/admin/login/", {"username": name, "password": "wrong"})

    assert ada.open("auth/user/", state="locked").rows == [ann, carl]
    assert ada.open("auth/user/").text('id="result_list"', "</table>").count("Locked out") == 1

    said = Page(ada.post("auth/user/", action="unlock", _selected_action=[ann.pk, bob.pk, carl.pk])).text()

    assert "ann is unlocked. bob was not locked out. carl still cannot log in, since Active is off." in said
    assert ada.open("auth/user/", state="locked").rows == []


def test_an_environment_s_name_differs_by_more_than_letter_case(ada):
    Environment.objects.named("Test")

    said = Page(ada.post("config_log/environment/add/", name=" test ")).text()

    assert "There is an environment named Test already." in said
    assert "environment_name_is_unique" not in said


def test_an_environment_keeps_the_name_that_settings_find_it_by(ada, environment, settings):
    page = f"config_log/environment/{environment.pk}/change/"
    settings.WAREHOUSES = {"dwh": {"environment": "production"}, "trial": {"environment": "Test"}}
    settings.LAUNCHERS = {"nightly": {"environment": "Production"}}
    settings.SIGN_ON_GROUPS_BY_ENVIRONMENT = {"Viewer": [("Production", "analysts")]}

    named = "YRES_WAREHOUSE_DWH, YRES_LAUNCHER_NIGHTLY, YRES_OIDC_VIEWER_GROUPS_BY_ENVIRONMENT."
    assert named in ada.post(page, name="Live").text
    assert "was changed successfully" in ada.post(page, name="PRODUCTION").text

    settings.WAREHOUSES = settings.LAUNCHERS = settings.SIGN_ON_GROUPS_BY_ENVIRONMENT = {}
    assert "need --environment to reach Live" in ada.post(page, name="Live").text


def test_a_form_that_is_sent_twice_counts_once(ada, environment, settings, monkeypatch):
    settings.ALERT_CHANNELS = {"ops": "json://127.0.0.1:1"}

    def filled(page, **fields):
        return fields | {"csrfmiddlewaretoken": str(ada.get(page).context["csrf_token"])}

    key = filled("yres/apikey/add/", name="adf", environment=environment.pk, scopes="write")
    first, second = (ada.post("yres/apikey/add/", **key) for _ in range(2))
    assert "Copy this key now" in first.text
    assert "sent twice, and counts once" in second.text
    assert ApiKey.objects.count() == 1

    # Any other form, while the first is still at work.
    monkeypatch.setattr("yres.console.submissions._WAIT_SECONDS", 0)
    rule = filled("alerts/alertrule/add/", channel="ops")
    ada.post("alerts/alertrule/add/", **rule)
    Submission.objects.update(led_to="")
    assert "still working on the first" in ada.post("alerts/alertrule/add/", **rule).text
    assert len(ada.open("alerts/alertrule/").rows) == 1

    # The same fields in a new form are meant, and a form with a mistake is answered each time.
    ada.post("yres/apikey/add/", **key | filled("yres/apikey/add/"))
    assert ApiKey.objects.count() == 2
    assert all("is required" in ada.post("yres/apikey/add/", **key | {"name": ""}).text for _ in range(2))


def test_a_key_shows_no_more_of_the_audit_log_than_its_maker_sees(ada):
    tess = Staff("tess", Role.VIEWER, Test=Role.ADMINISTRATOR)
    form = {"name": "reader", "environment": Environment.objects.named("Test").pk, "scopes": "read"}

    def kinds_read_by_a_key_of(maker):
        reader = Api(maker.post("yres/apikey/add/?environment=Test", **form).context["secret"])
        return {event["event_type"] for event in reader.get("event-log", page_size=1000).json()["results"]}

    assert kinds_read_by_a_key_of(tess) == {"ADD_ENVIRONMENT", "ADD_ROLE", "ADD_API_KEY"}
    assert {"MIGRATE", "ADD_SETTING"} <= kinds_read_by_a_key_of(ada)


def test_a_form_masks_what_is_typed_and_leaves_what_is_stored(ada, api):
    secret = "ops;password=hunter2"
    by_api = api.post("tables", {"source": "erp", "table": "a", "owner": secret, "triggers": [secret]}).json()
    blank = ada.open("loadmanagement/usedtable/add/").context["adminform"].form
    form = {name: value for name in blank.fields if (value := blank[name].value()) or value == 0}
    form |= {"source": "erp", "table": "b", "owner": secret, "triggers": secret}

    ada.post("loadmanagement/usedtable/add/", **form)
    table = UsedTable.objects.get(table="b")
    ada.post("lineage/product/add/", name="Revenue", owner=secret, tables=table.pk)
    ada.post("alerts/sourceexpectation/add/", source="erp", owner=secret)

    assert "hunter2" not in by_api["owner"]
    assert (table.owner, table.triggers) == (by_api["owner"], by_api["triggers"])
    assert Product.objects.get().owner == SourceExpectation.objects.get().owner == table.owner

    UsedTable.objects.filter(pk=table.pk).update(owner=secret)
    ada.post(f"loadmanagement/usedtable/{table.pk}/change/", **form | {"load_type": "FULL"})
    assert UsedTable.objects.values_list("owner", "load_type").get(pk=table.pk) == (secret, "FULL")

import re

from django.contrib.auth.models import Group, User

from config_log.models import EventLog, Setting
from loadmanagement.models import UsedTable
from tests.support.callers import Api
from yres.models import ApiKey


def test_a_change_shows_old_beside_new_under_the_name_of_its_user(staff, environment):
    page = f"/admin/config_log/environment/{environment.pk}"
    staff("Administrator").post(f"{page}/change/", {"name": "<b>Live</b>", "alerts_enabled": "on"})

    history = staff("Viewer").get(f"{page}/history/").text
    cells = [cell.strip() for cell in re.findall(r"<td[^>]*>(.*?)</td>", history, re.S)]
    assert cells[1:6] == ["administrator", "Changed", "Name", "Production", "&lt;b&gt;Live&lt;/b&gt;"]
    assert EventLog.objects.get(event_type="CHANGE_ENVIRONMENT").changed_by == "administrator"


def test_a_change_through_the_api_is_under_the_name_of_its_key(api):
    api.load("run-1")
    api.patch(f"tables/{UsedTable.objects.get().pk}", {"active": False})

    event = EventLog.objects.get(event_type="CHANGE_TABLE")
    assert (event.changed_by, event.script) == (f"key {ApiKey.objects.get()}", "active: on -> off")


def test_a_key_is_shown_once_and_works_until_it_is_revoked(staff, environment, monkeypatch, sql):
    monkeypatch.setattr("yres.access.keys.TRUST_SECONDS", 1e-9)
    admin = staff("Administrator")
    form = {"name": "adf", "environment": environment.pk, "scopes": ["read"]}

    made = admin.post("/admin/yres/apikey/add/", form)

    (secret,) = re.findall(r"yres_[0-9a-f]{64}", made.text)
    key = ApiKey.objects.get()
    assert "no-store" in made["Cache-Control"]
    assert Api(secret).get("loads").status_code == 200
    for page in ("", f"{key.pk}/change/", f"{key.pk}/history/"):
        text = admin.get(f"/admin/yres/apikey/{page}").text
        assert key.prefix in text
        assert secret not in text
        assert key.digest not in text

    assert "This cannot be undone" in admin.get(f"/admin/yres/apikey/{key.pk}/revoke/").text
    assert Api(secret).get("loads").status_code == 200
    admin.post(f"/admin/yres/apikey/{key.pk}/revoke/", {"confirmed": "yes"})

    assert Api(secret).get("loads").status_code == 401
    assert EventLog.objects.get(event_type="CHANGE_API_KEY").changed_by == "administrator"


def test_only_an_administrator_revokes_keys_and_is_asked_first(staff, api):
    form = {"action": "revoke_selected", "_selected_action": ApiKey.objects.get().pk}

    admin = staff("Administrator")

    staff("Auditor").post("/admin/yres/apikey/", form | {"confirmed": "yes"})
    assert "Revoke 1 key?" in admin.post("/admin/yres/apikey/", form).text
    assert ApiKey.objects.get().revoked_at is None
    admin.post("/admin/yres/apikey/", form | {"confirmed": "yes"})
    assert ApiKey.objects.get().revoked_at


def test_switching_the_guards_off_names_the_user(staff):
    page = f"/admin/config_log/setting/{Setting.objects.get().pk}/change/"
    staff("Administrator").post(page, {"enabled": "on"})

    event = EventLog.objects.get(event_type="CHANGE_SETTING")
    assert (event.object_name, event.script) == ("AllowSettingsUpdates", "enabled: off -> on")
    assert event.changed_by == "administrator"


def test_a_new_user_with_a_role_can_log_in_and_an_auditor_sees_no_hash(staff, client):
    password = "a long enough password"
    form = {"username": "ann", "password1": password, "password2": password}
    staff("Administrator").post(
        "/admin/auth/user/add/", form | {"groups": Group.objects.get(name="Viewer").pk}
    )

    assert client.post("/admin/login/", {"username": "ann", "password": password}).status_code == 302
    assert client.get("/admin/config_log/environment/").status_code == 200
    ann = User.objects.get(username="ann")
    page = staff("Auditor").get(f"/admin/auth/user/{ann.pk}/change/").text
    assert "Viewer" in page
    assert ann.password.rpartition("$")[2][:6] not in page


def test_the_roles_cannot_be_edited_but_other_groups_can(staff):
    admin = staff("Administrator")
    viewer, own = Group.objects.get(name="Viewer"), Group.objects.create(name="Night shift")

    assert admin.post(f"/admin/auth/group/{viewer.pk}/change/", {"name": "Other"}).status_code == 403
    assert admin.post(f"/admin/auth/group/{own.pk}/change/", {"name": "Day shift"}).status_code == 302
    selected = {"action": "delete_selected", "post": "yes", "_selected_action": viewer.pk}
    admin.post("/admin/auth/group/", selected)
    assert Group.objects.filter(name__in=["Viewer", "Day shift"]).count() == 2


def test_an_event_is_shown_as_text_and_cannot_be_changed(staff, api):
    event = api.post("event-log", {"EventType": "X", "script": "<script>alert(1)</script>"}).json()["id"]
    admin = staff("Administrator")

    for page in ("", f"{event}/change/"):
        assert "&lt;script&gt;alert(1)" in admin.get(f"/admin/config_log/eventlog/{page}").text
    assert b"alert(1)" in b"".join(admin.get("/admin/config_log/eventlog/export/").streaming_content)
    for page in ("change", "delete"):
        assert admin.post(f"/admin/config_log/eventlog/{event}/{page}/", {"post": "yes"}).status_code == 403

"""The whole permission table. A new model, page or endpoint fails here until it is given its place."""

import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.urls import reverse

from config_log.admin.base import HistoryPage
from loadmanagement.models import LoadLog
from tests.support.callers import Api
from yres import urls
from yres.access.keys import create_key
from yres.lib.api.callers import Scope
from yres.lib.roles import Role

VIEWER = {
    *(f"view_{model}" for model in ("environment", "processlog", "retentionpolicy", "adfloadmonitor")),
    *(f"view_{model}" for model in ("usedtable", "loadlog", "workflow", "ls_pipeline", "ls_trans")),
    *(f"view_{model}" for model in ("deletedload", "purgedload", "packageexecution")),
    *(f"view_{model}" for model in ("incident", "alertrule", "digest", "notice", "sourceexpectation")),
    *(f"view_{model}" for model in ("finding", "seenerrors", "possibleduplicate")),
    *(f"view_{model}" for model in ("product", "checkresult", "delivery", "maintenancewindow")),
    "view_status",
    "view_auditchannel",
}
PERMISSIONS = {
    Role.CONSUMER: {"view_status"},
    Role.VIEWER: VIEWER,
    Role.OPERATOR: VIEWER
    | {"add_usedtable", "change_usedtable", "release_load", "set_watermark", "roll_back"}
    | {"add_maintenancewindow", "change_maintenancewindow", "delete_maintenancewindow"}
    | {"change_incident", "dry_run_retention", "merge_tables", "run_again"},
    Role.AUDITOR: VIEWER | {"view_eventlog", "view_setting", "view_apikey", "view_user", "view_group"},
}
# Every GET takes `read`, and any other call that is not named here takes `manage`.
TAKES_WRITE = {
    *("loads/1/heartbeat", "checks", "checks/batch"),
    *("load-status", "load-status/batch", "workload", "event-log", "tables/1/size", "keys/same-environment"),
    *(f"process-log/{kind}" for kind in ("message", "warning", "error", "log", "batch")),
    *("lineage", "lineage/batch", "adf/activity", "adf/runs", "ssis/events", "etlx/logs"),
}


def held_by(role):
    return set(Group.objects.get(name=role).permissions.values_list("codename", flat=True))


def test_each_role_holds_exactly_its_permissions(db):
    everything = set(
        Permission.objects.exclude(codename__contains="_historical").values_list("codename", flat=True)
    )

    assert {role: held_by(role) for role in Role} == PERMISSIONS | {Role.ADMINISTRATOR: everything}


@pytest.mark.parametrize("role", list(PERMISSIONS))
def test_the_admin_opens_to_a_role_only_what_it_holds(staff, role):
    browser = staff(role)
    for model in admin.site._registry:
        name = model._meta.model_name
        for action, page in (("view", "changelist"), ("add", "add")):
            status = browser.get(reverse(f"admin:{model._meta.app_label}_{name}_{page}")).status_code

            assert status == (200 if f"{action}_{name}" in PERMISSIONS[role] else 403), (action, name)


def test_only_operators_and_administrators_act_on_loads(staff, api):
    load = LoadLog.objects.get(pk=api.start("run-1")["load_id"])
    pages = [
        *(
            reverse(f"admin:{name}", args=[load.table_id])
            for name in ("watermark", "roll_back", "reset_table")
        ),
        reverse("admin:release", args=[load.pk]),
        reverse("admin:loadmanagement_usedtable_change", args=[load.table_id]),
        reverse("admin:loadmanagement_usedtable_import"),
    ]
    for role in Role:
        browser = staff(role)

        refused = {browser.post(page).status_code == 403 for page in pages}
        assert refused == {role not in (Role.OPERATOR, Role.ADMINISTRATOR)}, role


def test_staff_without_a_role_see_no_data(client, django_user_model, api, staff):
    api.load("run-1", "payroll", "Failed")
    client.force_login(django_user_model.objects.create_user("ann", is_staff=True))

    for page in ("index", "monitoring", "dwh_logs", "search", "alerts_late", "alerts_suggestions"):
        assert "erp.dbo.payroll" not in client.get(reverse(f"admin:{page}"), {"q": "payroll"}).text, page
    assert "erp.dbo.payroll" in staff("Viewer").get(reverse("admin:index")).text


def test_every_call_of_the_api_takes_its_one_scope(environment):
    callers = {scope: Api(create_key(scope, scopes=[scope])) for scope in Scope.values}
    calls = [
        (method, re.sub(r"\(.*?\)", "1", str(route.pattern)).strip("^/?$"))
        for route in routes(url for url in urls.urlpatterns if str(url.pattern) == "api/v1/")
        for method in ("get", "post", "put", "patch", "delete")
        if hasattr(route.callback.cls, method)
    ]
    assert {path for _, path in calls} >= TAKES_WRITE
    for method, path in calls:
        needed = "read" if method == "get" else "write" if path in TAKES_WRITE else "manage"
        needed = "configure" if path.split("/")[0] == "config" else needed
        statuses = {
            s: api.client.generic(method, f"/api/v1/{path}").status_code for s, api in callers.items()
        }

        assert [scope for scope, status in statuses.items() if status != 403] == [needed], (method, path)
        assert Api("no key").client.generic(method, f"/api/v1/{path}").status_code == 401


def test_an_empty_key_is_not_called_unknown():
    reply = Api("").get("loads")

    assert reply.status_code == 401
    assert "no key after `Bearer`" in reply.json()["detail"]


def test_whatever_the_admin_can_add_or_change_has_a_history(rf, admin_user):
    request = rf.get("/")
    request.user = admin_user
    # An incident is no configuration: what people do to it is kept in its notes and as audit events.
    for model, page in admin.site._registry.items():
        editable = page.has_add_permission(request) or page.has_change_permission(request)
        if editable and model._meta.model_name != "incident":
            assert hasattr(model, "revisions"), model
            assert isinstance(page, HistoryPage), model


def routes(patterns):
    for pattern in patterns:
        yield from routes(pattern.url_patterns) if hasattr(pattern, "url_patterns") else [pattern]

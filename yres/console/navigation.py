"""What Unfold's sidebar lists. To add a page, add its line to `GROUPS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.text import capfirst

from config_log.admin.viewer import environment_of
from yres.console.error_count import unseen_errors


@dataclass
class Page:
    """A page of our own, by the name of its URL. Icons are Material Symbols."""

    title: str
    icon: str
    name: str
    permission: str
    badge: Callable[[HttpRequest], str] | None = None


@dataclass
class ModelList:
    """A model's list in the admin. It shows for those who may see it."""

    label: str
    icon: str


def _error_count(request: HttpRequest) -> str:
    return unseen_errors(request.user, environment_of(request)).label


GROUPS: dict[str, list[Page | ModelList]] = {
    "": [
        Page("Overview", "dashboard", "index", "loadmanagement.view_loadlog"),
        Page("Monitoring", "monitoring", "monitoring", "loadmanagement.view_loadlog"),
        Page("DWH logs", "terminal", "dwh_logs", "config_log.view_processlog", badge=_error_count),
        ModelList("alerts.Incident", "notifications"),
        Page("Status", "verified", "status", "config_log.view_status"),
        Page("Forecast", "schedule", "forecast", "loadmanagement.view_loadlog"),
        Page("Service levels", "event_available", "service_levels", "alerts.view_delivery"),
        Page("Trends", "trending_up", "trends", "loadmanagement.view_loadlog"),
    ],
    "Loads": [
        ModelList("loadmanagement.Workflow", "account_tree"),
        ModelList("loadmanagement.LoadLog", "download"),
        ModelList("monitoring.LS_Pipeline", "play_circle"),
        ModelList("monitoring.LS_Trans", "format_list_numbered"),
        ModelList("loadmanagement.UsedTable", "table"),
        ModelList("loadmanagement.PossibleDuplicate", "merge"),
        ModelList("monitoring.AdfLoadMonitor", "cloud_sync"),
        ModelList("loadmanagement.PackageExecution", "deployed_code"),
    ],
    "Lineage": [
        ModelList("lineage.Product", "bar_chart"),
        ModelList("lineage.CheckResult", "rule"),
        Page("Inputs to match", "link", "lineage_matches", "loadmanagement.view_usedtable"),
    ],
    "Alerts": [
        ModelList("alerts.Finding", "troubleshoot"),
        ModelList("alerts.SourceExpectation", "alarm"),
        ModelList("alerts.MaintenanceWindow", "construction"),
        ModelList("alerts.AlertRule", "alt_route"),
        ModelList("alerts.Digest", "wb_twilight"),
        ModelList("alerts.Notice", "outbox"),
    ],
    "Audit": [
        Page("Audit trail", "verified_user", "audit_trail", "config_log.view_eventlog"),
        ModelList("config_log.ProcessLog", "notes"),
        ModelList("console.SeenErrors", "visibility"),
        ModelList("config_log.EventLog", "policy"),
        ModelList("loadmanagement.DeletedLoad", "history"),
        ModelList("loadmanagement.PurgedLoad", "archive"),
    ],
    # A model that is not listed anywhere comes at the end of this group.
    "Settings": [
        ModelList("config_log.Environment", "layers"),
        ModelList("yres.ApiKey", "key"),
        ModelList("monitoring.RetentionPolicy", "auto_delete"),
        ModelList("auth.User", "person"),
        ModelList("auth.Group", "group"),
    ],
}
_ALWAYS_OPEN = ("", "Loads")


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    """The groups that this user may see, as Unfold's `SIDEBAR["navigation"]` takes them."""
    if not admin.site.has_permission(request):
        return []
    lists = {
        model["model"]._meta.label: {"title": capfirst(model["name"]), "link": model["admin_url"]}
        for app in admin.site.get_app_list(request)
        for model in app["models"]
        if model["admin_url"]
    }
    groups: dict[str, list[dict[str, Any]]] = {title: [] for title in GROUPS}
    for title, entries in GROUPS.items():
        for entry in entries:
            item = _page(request, entry) if isinstance(entry, Page) else lists.pop(entry.label, None)
            if item:
                groups[title].append({**item, "icon": entry.icon})
    groups["Settings"] += [{**item, "icon": "tune"} for item in lists.values()]
    return [
        {"title": title, "collapsible": title not in _ALWAYS_OPEN, "items": items}
        for title, items in groups.items()
    ]


def _page(request: HttpRequest, page: Page) -> dict[str, Any] | None:
    if not request.user.has_perm(page.permission):
        return None
    item: dict[str, Any] = {"title": page.title, "link": reverse(f"admin:{page.name}")}
    if page.badge and (count := page.badge(request)):
        # Unfold takes a plain string for the dotted path of a function.
        item |= {"badge": True, "badge_callback": count, "badge_style": "solid"}
    return item

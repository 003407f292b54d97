from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.template.response import SimpleTemplateResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from unfold.sites import UnfoldAdminSite

from config_log.admin.pages import address
from config_log.admin.policy import VIEW_STATUS
from config_log.admin.viewer import environment_of, page_parameters, viewer_of, zone_of
from monitoring.alerts.deadlines.pages import delivery_page, service_levels
from monitoring.alerts.forecast.pages import forecast
from monitoring.alerts.trends.pages import trends
from monitoring.audit.pages import audit_trail, evidence, verify_now
from monitoring.lineage.pages.graph import lineage
from monitoring.lineage.pages.matches import matches
from monitoring.lineage.pages.status import status
from monitoring.reruns.pages import rerun_page, run_again
from yres.access.guesses import remember_browser
from yres.console import actions
from yres.console.addresses import follow_path
from yres.console.pages.dwh_logs import dwh_logs
from yres.console.pages.failures import failures
from yres.console.pages.monitoring import monitoring
from yres.console.pages.overview import overview
from yres.console.pages.search import search
from yres.console.refusals import forbidden, not_found
from yres.console.submissions import once

View = Callable[..., HttpResponseBase]

# By the names of their URLs: all that a Consumer, or someone with no role, gets as far as.
_FOR_ANYONE = ("index", "status", "logout", "password_change", "password_change_done", "jsi18n")


def _admit(request: HttpRequest, parameters: dict[str, Any]) -> None:
    """The checks that every page gets, whatever it checks itself."""
    viewer = viewer_of(request)
    if viewer.is_lost and request.method == "POST":
        # The form is of an environment that was renamed or taken away, and must not change another.
        raise Http404
    if viewer.open_environments:
        follow_path(request, parameters)
    name = request.resolver_match and request.resolver_match.url_name
    # The view with no name adds a missing slash, or finds nothing.
    if not (viewer.may_look_inside or name in _FOR_ANYONE or parameters.keys() == {"url"}):
        raise PermissionDenied


class ConsoleSite(UnfoldAdminSite):
    def get_urls(self) -> list[URLPattern]:
        pages: list[tuple[str, View, str]] = [
            ("loadmanagement/monitoring/", monitoring, "monitoring"),
            ("status/", status, "status"),
            ("lineage/graph/", lineage, "lineage"),
            ("lineage/matches/", matches, "lineage_matches"),
            ("failures/", failures, "failures"),
            ("forecast/", forecast, "forecast"),
            ("trends/", trends, "trends"),
            ("service-levels/", service_levels, "service_levels"),
            ("service-levels/deliveries/<int:delivery_id>/", delivery_page, "delivery"),
            ("loadmanagement/workflow/<int:workflow_id>/run-again/", run_again, "run_again"),
            ("reruns/<int:rerun_id>/", rerun_page, "rerun"),
            ("audit/", audit_trail, "audit_trail"),
            ("audit/verify/", verify_now, "verify_now"),
            ("audit/evidence/", evidence, "evidence"),
            ("dwhlogs/", dwh_logs, "dwh_logs"),
            ("dwhlogs/clear-count/", actions.clear_count, "clear_count"),
            ("loadmanagement/loadlog/<int:load_id>/release/", actions.release, "release"),
            ("loadmanagement/usedtable/<int:table_id>/watermark/", actions.watermark, "watermark"),
        ]
        return [
            path(route, self.admin_view(view), name=name) for route, view, name in pages
        ] + super().get_urls()

    def index(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not viewer_of(request).may_look_inside and request.user.has_perm(VIEW_STATUS):
            return redirect(address("status", environment=environment_of(request).name))
        return overview(request)

    def search(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return search(request)

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().login(request, extra_context)
        remember_browser(request, response)
        return response

    # In one transaction with the user's history.
    @transaction.atomic
    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().password_change(request, extra_context)

    def admin_view(self, view: View, cacheable: bool = False) -> View:
        """Runs the view in the viewer's environment and zone. As middleware, this would cost the API too."""

        @wraps(view)
        def for_viewer(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            viewer = viewer_of(request)
            request.GET = page_parameters(request)  # type: ignore[assignment]
            with timezone.override(zone_of(request)), viewer.at_work():
                try:
                    _admit(request, kwargs)
                    response = once(request, partial(view, request, *args, **kwargs))
                    if isinstance(response, SimpleTemplateResponse):
                        response.render()
                except PermissionDenied:
                    response = forbidden(request)
                except Http404:
                    response = not_found(request)
            # Also here, for a session that began before the cookie expired or the password changed.
            remember_browser(request, response)
            return response

        return super().admin_view(for_viewer, cacheable)

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> Any:
        """Django makes this list for every page, although the sidebar has its own."""
        return SimpleLazyObject(partial(super().get_app_list, request, app_label))

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        if self.has_permission(request):
            context["viewer"] = viewer_of(request)
        return context

from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

from monitoring.alerts.metrics import METRICS
from yres.lib.api.errors import no_such_path

# Reporting comes first, since paths are tried in order and nearly every call is a report.
_VERSION_1 = [
    "monitoring.ingest.api",
    "loadmanagement.planning.api",
    "loadmanagement.loads.api",
    "config_log.process_log.api",
    "monitoring.adapters.openlineage.api",
    "monitoring.adapters.adf.api",
    "monitoring.adapters.ssis.api",
    "monitoring.adapters.etlx.api",
    "config_log.events.api",
    "monitoring.alerts.incidents.api",
    "monitoring.alerts.deadlines.api",
    "monitoring.lineage.api",
    "monitoring.configuration.api",
    "monitoring.reruns.api",
    "monitoring.warehouse.api",
    "monitoring.warehouse.rollback.api",
    "loadmanagement.tables.importing.api",
    "loadmanagement.tables.api",
    "monitoring.runs.api.loads",
    "monitoring.runs.api.runs",
    "monitoring.runs.api.timeline",
    "yres.access.api",
]

urlpatterns = [
    *(path("api/v1/", include(module)) for module in _VERSION_1),
    re_path(r"^api/schema/?$", SpectacularJSONAPIView.as_view(authentication_classes=[]), name="schema"),
    re_path(r"^api/docs/?$", SpectacularSwaggerView.as_view(authentication_classes=[]), name="api-docs"),
    re_path(r"^api(?:/|$)", no_such_path),
    path("", include("yres.server.health")),
    path("", include("yres.access.urls")),
    METRICS,
    path("admin/", admin.site.urls),
    path("", RedirectView.as_view(pattern_name="admin:index", query_string=True)),
]

handler400 = "yres.lib.api.errors.bad_request"
handler500 = "yres.lib.api.errors.server_error"

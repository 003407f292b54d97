"""The pages that say why an address gives nothing, and lead back."""

from django.http import HttpRequest, HttpResponse

from config_log.admin.pages import render_page
from config_log.admin.viewer import viewer_of
from yres.access.roles import roles_of


def forbidden(request: HttpRequest) -> HttpResponse:
    roles = roles_of(viewer_of(request).user)
    response = render_page(request, "console/forbidden.html", "Not allowed", roles=roles)
    response.status_code = 403
    return response.render()


def not_found(request: HttpRequest) -> HttpResponse:
    response = render_page(request, "console/not_found.html", "Not found")
    response.status_code = 404
    return response.render()

import io
from typing import Any

from django.core.files.uploadhandler import TemporaryFileUploadHandler
from django.http import HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from config_log.models import Environment
from loadmanagement.tables.importing.comparing import apply, compare
from loadmanagement.tables.importing.reports import Report, report
from loadmanagement.tables.importing.sheets import read_sheet
from yres.lib.api import bodies, openapi
from yres.lib.api.replies import reply
from yres.lib.api.views import ApiView, route
from yres.lib.errors import InvalidInput
from yres.lib.input import values
from yres.lib.input.parameters import Parameter, Parameters

_OPTIONS = Parameters(
    Parameter("preview", "preview", values.boolean, strict=True, aliases=("dry_run",)),
    Parameter("execute", "execute", values.boolean, strict=True),
)
_FILE = {"type": "string", "format": "binary"}


class ImportView(ApiView):
    @extend_schema(
        summary="Add and change tables from a CSV or xlsx file, all or nothing",
        tags=["manage"],
        parameters=[
            OpenApiParameter("preview", bool, description="`true` shows the changes and makes none.")
        ],
        request={
            "application/octet-stream": _FILE,
            "multipart/form-data": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]},
        },
        responses=openapi.replies(Report),
    )
    def post(self, request: Request) -> HttpResponse:
        data, form = _upload(request._request)
        applies = _applies(request.GET.dict() | form)
        sheet = read_sheet(data, bodies.declared_charset(request._request))
        changes = compare(Environment.objects.get(pk=self.caller.environment_id), sheet)
        if applies:
            changes.warnings += apply(changes)
        return reply(report(changes, applied=applies))


def _applies(given: dict[str, Any]) -> bool:
    # A preview that is misspelt, or has no value, must not turn into the real thing.
    for name, value in given.items():
        if name not in _OPTIONS or not value:
            raise InvalidInput(f"{name[:100]}: this call takes only preview=true or preview=false.")
    options = _OPTIONS.read(given).values
    return options.get("execute", True) and not options.get("preview")


def _upload(request: HttpRequest) -> tuple[bytes, dict[str, Any]]:
    """The file, sent as the body or in a form, and the form's other fields."""
    body = bodies.read_bytes(request)
    if request.content_type != "multipart/form-data":
        return body, {}
    headers = {"CONTENT_TYPE": request.META["CONTENT_TYPE"], "CONTENT_LENGTH": len(body)}
    try:
        form, files = MultiPartParser(headers, io.BytesIO(body), [TemporaryFileUploadHandler()]).parse()
    except MultiPartParserError as error:
        raise InvalidInput(f"The form cannot be read: {error}") from None
    uploads = [upload for name in files for upload in files.getlist(name)]
    if len(uploads) != 1:
        raise InvalidInput("file: send exactly one.")
    with uploads[0] as upload:
        return upload.read(), form.dict()


urlpatterns = [route("tables/import", ImportView)]

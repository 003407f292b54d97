"""The admin's import page: upload, look at the changes, confirm."""

import msgspec
from django.conf import settings
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from config_log.admin.pages import render_page, require
from config_log.admin.viewer import environment_of
from loadmanagement.tables.configuration import SETTINGS
from loadmanagement.tables.importing.comparing import apply, compare
from loadmanagement.tables.importing.grids import MAX_FILE_BYTES
from loadmanagement.tables.importing.reports import report
from loadmanagement.tables.importing.sheets import MAX_TABLES, Sheet, read_sheet
from yres.lib.errors import InvalidInput, Refusal, TooLarge
from yres.lib.input.text import clean

PERMISSIONS = ("loadmanagement.add_usedtable", "loadmanagement.change_usedtable")

_MAX_LISTED_BYTES = 500_000


def import_page(request: HttpRequest) -> HttpResponse:
    require(request, *PERMISSIONS)
    context = {"columns": SETTINGS, "max_tables": MAX_TABLES, "target": environment_of(request)}
    if request.method == "POST":
        try:
            sheet = _sheet(request)
            changes = compare(environment_of(request), sheet)
            if request.POST.get("seen") == changes.fingerprint:
                for warning in apply(changes):
                    messages.warning(request, warning)
                created, updated = changes.count("create"), changes.count("update")
                messages.success(request, f"Tables imported: {created:,} new, {updated:,} changed.")
                return redirect("admin:loadmanagement_usedtable_changelist")
            context |= {
                "sheet": _packed(sheet),
                "seen": changes.fingerprint,
                "is_outdated": "seen" in request.POST,
                "report": report(changes, applied=False, max_bytes=_MAX_LISTED_BYTES),
            }
        except Refusal as refusal:
            context["problems"] = clean(str(refusal)).splitlines()
    return render_page(request, "importing/page.html", "Import tables", **context)


def _sheet(request: HttpRequest) -> Sheet:
    if file := request.FILES.get("file"):
        return read_sheet(file.read(MAX_FILE_BYTES + 1))
    try:
        return msgspec.convert(
            signing.loads(request.POST.get("sheet", ""), salt=__name__), Sheet, strict=False
        )
    except signing.BadSignature:
        raise InvalidInput("Choose a file.") from None


def _packed(sheet: Sheet) -> str:
    """The file waits in the form, since its secrets are not masked yet and must not be stored."""
    packed = signing.dumps(msgspec.to_builtins(sheet), salt=__name__, compress=True)
    if len(packed) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE * 0.9:
        raise TooLarge("The file holds too much text for this page. Split it, or use `yres tables import`.")
    return packed

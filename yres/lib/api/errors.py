"""Turns every refusal into `{"detail": "..."}`."""

import logging
from collections.abc import Iterator
from typing import Any

from django.core import exceptions as django_errors
from django.db import Error
from django.http import Http404, HttpRequest, HttpResponse
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from rest_framework.exceptions import APIException

from yres.lib.api.replies import reply
from yres.lib.db.connections import is_outage
from yres.lib.errors import Conflict, Refusal, TooLarge
from yres.lib.input.text import clean, clip

logger = logging.getLogger(__name__)

RETRY_AFTER_SECONDS = 5
_MAX_DETAIL_BYTES = 16 * 1024


def refuse(detail: str, status: int, headers: dict[str, str] | None = None) -> HttpResponse:
    # A message may quote what was sent.
    return reply({"detail": clip(clean(detail), _MAX_DETAIL_BYTES)}, status, headers)


def unavailable(error: Exception) -> HttpResponse:
    logger.error("The database cannot be used: %s", error)
    return refuse(
        "The database cannot be reached. Send this again.", 503, {"Retry-After": str(RETRY_AFTER_SECONDS)}
    )


def handle_exception(error: Exception, context: Any = None) -> HttpResponse | None:
    match error:
        case TooLarge():
            return refuse(str(error), 413)
        case Conflict():
            return refuse(str(error), 409)
        case Refusal():
            return refuse(str(error), 400)
        case Error() if is_outage(error):
            return unavailable(error)
        case Http404() | django_errors.ObjectDoesNotExist():
            return refuse("id: there is no such thing in this key's environment.", 404)
        case django_errors.ValidationError():
            return refuse(" ".join(_sentences(error)), 400)
        case APIException():
            challenge = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else None
            return refuse(str(error.detail), error.status_code, challenge)
    return None


def _sentences(error: django_errors.ValidationError) -> Iterator[str]:
    """A model's objections, each after the name of its field."""
    for field, errors in error.update_error_dict({}).items():
        for message in django_errors.ValidationError(errors).messages:
            yield message if field == django_errors.NON_FIELD_ERRORS else f"{field}: {message}"


@csrf_exempt
def no_such_path(request: HttpRequest) -> HttpResponse:
    return refuse("The API has no such path. /api/docs lists them.", 404)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, django_errors.DisallowedHost):
        return refuse("Host: Yres does not go by this name. Set YRES_PUBLIC_URL to the address in use.", 400)
    if request.path.startswith("/api/"):
        return refuse(f"The request cannot be read: {exception}", 400)
    return defaults.bad_request(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if request.path.startswith("/api/"):
        return refuse("Yres failed on this request. The cause is in the server's log.", 500)
    return defaults.server_error(request)

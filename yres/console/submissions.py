"""A form that is sent twice, by a double click or a reload, is carried out once.

Django masks the CSRF token anew for each page that it draws. So the same token with the same fields is the
same form again, and no form needs a field of its own for this.
"""

import time
from collections.abc import Callable
from datetime import timedelta
from http import HTTPStatus

from django.contrib import messages
from django.http import HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from yres.console.models import Submission

_KEPT = timedelta(days=1)
_WAITS, _WAIT_SECONDS = 20, 0.1


def once(request: HttpRequest, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """A form counts as carried out if its reply leads elsewhere: a redirect, or a 201 with a `Location`."""
    if request.method != "POST" or "csrfmiddlewaretoken" not in request.POST:
        return respond()
    digest = _digest(request)
    for _ in range(_WAITS):
        submission, is_first = Submission.objects.get_or_create(digest=digest)
        if is_first:
            return _carry_out(submission, respond)
        if submission.led_to:
            messages.info(request, "That form was sent twice, and counts once.")
            return HttpResponseRedirect(submission.led_to)
        time.sleep(_WAIT_SECONDS)
    messages.info(request, "That form was sent twice. Yres is still working on the first.")
    return redirect("admin:index")


def _carry_out(submission: Submission, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    try:
        response = respond()
        if response.status_code in (HTTPStatus.FOUND, HTTPStatus.CREATED):
            submission.led_to = response["Location"]
        return response
    finally:
        # A preview, a download or a form with a mistake may be sent again.
        if submission.led_to:
            submission.save()
        else:
            submission.delete()
        Submission.objects.filter(sent_at__lt=timezone.now() - _KEPT).delete()


def _digest(request: HttpRequest) -> str:
    """Keyed, since a form may hold a password."""
    files = [(name, file.name, file.size) for name, sent in request.FILES.lists() for file in sent]
    sent = (request.user.pk, request.get_full_path(), sorted(request.POST.lists()), files)
    return salted_hmac(__name__, ascii(sent), algorithm="sha256").hexdigest()

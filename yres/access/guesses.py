"""Limits guesses at passwords, on django-axes, without letting a stranger lock anyone out of their browser.

A browser in which a user has logged in gets a signed cookie. Its failures are counted by themselves. All
other browsers are strangers: they share one count for each name, one for each address, and one in all.
"""

import secrets
from contextlib import suppress
from datetime import timedelta
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit

from axes.handlers.database import AxesDatabaseHandler
from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet, Sum
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac

FAILURES_OF_AN_ADDRESS = 20
# This holds whatever addresses a guesser has, or claims to have.
FAILURES_IN_ALL = 100
BROWSER_IS_KNOWN_FOR = timedelta(days=365)

_IN_BROWSER = " in the browser "


class Handler(AxesDatabaseHandler):
    """Axes limits the failures of one name. This adds the limits over all names."""

    def is_locked(self, request: Any, credentials: dict[str, Any] | None = None) -> bool:
        if super().is_locked(request, credentials):
            return True
        # Single sign-on gives no name, and has no password to guess.
        name = name_to_count(request, credentials)
        if not name or _IN_BROWSER in name:
            return False
        failures = _recent_attempts().aggregate(
            here=Sum("failures_since_start", filter=Q(ip_address=request.axes_ip_address), default=0),
            in_all=Sum("failures_since_start", default=0),
        )
        return failures["here"] >= FAILURES_OF_AN_ADDRESS or failures["in_all"] >= FAILURES_IN_ALL

    def reset_attempts(self, *, username: str | None = None, **others: Any) -> int:
        """Unlocking a name also unlocks that user's own browsers."""
        in_browsers = AccessAttempt.objects.filter(username__startswith=f"{username}{_IN_BROWSER}")
        return super().reset_attempts(username=username, **others) + in_browsers.delete()[0]


def locked_names() -> set[str]:
    """The names that are stopped now, for strangers or in one of the user's own browsers."""
    counts = _recent_attempts().values("username").annotate(failures=Sum("failures_since_start"))
    locked = counts.filter(failures__gte=settings.AXES_FAILURE_LIMIT).exclude(username=None)
    return {row["username"].partition(_IN_BROWSER)[0] for row in locked}


def are_all_strangers_stopped() -> bool:
    return _recent_attempts().aggregate(sum=Sum("failures_since_start", default=0))["sum"] >= FAILURES_IN_ALL


def _recent_attempts() -> QuerySet[Any]:
    return AccessAttempt.objects.filter(attempt_time__gte=timezone.now() - settings.AXES_COOLOFF_TIME)


def name_to_count(request: HttpRequest, credentials: dict[str, Any] | None) -> str | None:
    """What axes stores failures under."""
    if not (name := (credentials or {}).get("username")):
        return None
    if not (user := User.objects.filter(username=name).first()):
        # A name that is nobody's is often a password in the wrong field.
        return salted_hmac(__name__, name, algorithm="sha256").hexdigest()
    browser = _known_browser(request, user)
    return f"{name}{_IN_BROWSER}{browser}" if browser else name


def address_to_count(request: HttpRequest) -> str | None:
    """The caller's address. A peer on a private network may be a proxy, and is believed about its client."""
    try:
        address = ip_address(request.META.get("REMOTE_ADDR") or "127.0.0.1")
    except ValueError:
        return None
    if not address.is_global:
        # Only the last one is the proxy's own word. Azure's gateways add a port to it.
        forwarded = request.META.get("HTTP_X_FORWARDED_FOR", "").rpartition(",")[2].strip()
        with suppress(ValueError):
            has_port = forwarded.count(":") == 1 or forwarded.startswith("[")
            address = ip_address(urlsplit(f"//{forwarded}").hostname or "" if has_port else forwarded)
    address = getattr(address, "ipv4_mapped", None) or address
    # With IPv6, one subscriber has a whole /64.
    return str(ip_network((address.packed, 64), strict=False)[0] if address.version == 6 else address)


def remember_browser(request: HttpRequest, response: HttpResponseBase) -> None:
    user = request.user
    if isinstance(user, User) and user.has_usable_password() and not _known_browser(request, user):
        response.set_signed_cookie(
            _cookie(user),
            secrets.token_hex(8),
            salt=user.get_session_auth_hash(),
            max_age=BROWSER_IS_KNOWN_FOR,
            path=reverse("admin:index"),
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )


def _known_browser(request: HttpRequest, user: User) -> str | None:
    # The salt changes with the password, so whoever knew an earlier one is a stranger again.
    salt = user.get_session_auth_hash()
    return request.get_signed_cookie(_cookie(user), None, salt=salt, max_age=BROWSER_IS_KNOWN_FOR)


def _cookie(user: User) -> str:
    return f"yres_browser_{user.pk}"

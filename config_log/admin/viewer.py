"""Which environment a staff member is looking at, what they may do there, and in which time zone."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from zoneinfo import ZoneInfo, available_timezones

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, QueryDict
from django.utils import timezone

from config_log.admin.policy import VIEW_STATUS, is_confined, may, may_look_inside
from config_log.models import Environment
from yres.lib.input.names import fold

PARAMETER = "environment"
ZONE_COOKIE = "yres_zone"

_zone_names = cache(available_timezones)
_at_work: ContextVar["Viewer | None"] = ContextVar("viewer", default=None)


class Viewer:
    def __init__(self, request: HttpRequest) -> None:
        self._request, self.user = request, request.user
        self.is_confined = is_confined(self.user)
        everything = list(Environment.objects.all()) or [Environment.objects.named(Environment.DEFAULT)]
        # Those that the user has a role in, and those of them in which that is more than Consumer.
        self.environments = [e for e in everything if self._is_open(e.pk) or may(self.user, VIEW_STATUS, e)]
        self.open_environments = [e for e in everything if self._is_open(e.pk)]
        # What the page has required so far, and the environments other than this one that it has read from.
        self._required: set[str] = set()
        self._read_from: set[int] = set()

        asked = request.GET.get(PARAMETER, "")
        self.is_lost = bool(asked) and not self._named(asked)
        if self.is_lost:
            yours = " in which you have a role" * self.is_confined
            messages.warning(request, f"There is no environment named “{asked}”{yours}.")
        # The referring page counts before the session, so that two tabs can each keep their own environment.
        wishes = [asked, _in_referrer(request), request.session.get(PARAMETER, "")]
        self.environment = next(filter(None, map(self._named, wishes)), self._default())
        self._remember()

    @property
    def may_look_inside(self) -> bool:
        return self._is_open(self.environment.pk)

    def require(self, *permissions: str) -> None:
        self._required.update(permissions)
        if not all(map(self._has_required, [self.environment.pk, *self._read_from])):
            raise PermissionDenied

    def follow(self, environment_id: int | None) -> None:
        """Switch to the environment of what a link points at. What the page required must hold there too."""
        if environment_id is None:
            return
        if not self._is_open(environment_id):
            raise Http404
        self.environment = next((e for e in self.environments if e.pk == environment_id), self.environment)
        self._remember()
        self.require()

    def admit(self, environment_id: int) -> None:
        """The page is about to use a row of this environment."""
        if environment_id != self.environment.pk and environment_id not in self._read_from:
            if not self._is_open(environment_id):
                raise Http404
            if not self._has_required(environment_id):
                raise PermissionDenied
            self._read_from.add(environment_id)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Inside this, the user's `has_perm` answers for this viewer's environment."""
        token = _at_work.set(self)
        try:
            yield
        finally:
            _at_work.reset(token)

    def _is_open(self, environment_id: int | None) -> bool:
        return may_look_inside(self.user, environment_id)

    def _has_required(self, environment_id: int | None) -> bool:
        return all(may(self.user, permission, environment_id) for permission in self._required)

    def _default(self) -> Environment:
        """Someone with no role gets one that is not stored, and so holds nothing."""
        choices = self.open_environments or self.environments or [Environment()]
        return next((e for e in choices if fold(e.name) == fold(Environment.DEFAULT)), choices[0])

    def _named(self, name: str) -> Environment | None:
        return next((e for e in self.environments if fold(e.name) == fold(name)), None)

    def _remember(self) -> None:
        if self._request.session.get(PARAMETER, self._default().name) != self.environment.name:
            self._request.session[PARAMETER] = self.environment.name


class PolicyBackend:
    """Gives Django's `has_perm`, and so the admin and `perms` in templates, the policy's answer.

    Outside a page there is no environment, and a permission must hold in all.
    """

    def authenticate(self, request: HttpRequest | None) -> None:
        """Nobody logs in through this one."""

    def has_perm(self, user: Any, permission: str, obj: Any = None) -> bool:
        viewer = _at_work.get()
        if may(user, permission, viewer.environment if viewer and viewer.user == user else None):
            return True
        # This keeps Django from asking the other backends.
        raise PermissionDenied

    def has_module_perms(self, user: Any, app_label: str) -> bool:
        """The admin goes on to ask about each of the app's models."""
        return bool(user.is_active)


def check_row(instance: Any, **signal: Any) -> None:
    """Receives `post_init`, so that a page which forgets to check a row's environment fails."""
    viewer = _at_work.get()
    if viewer and viewer.is_confined and (environment_id := vars(instance).get("environment_id")):
        viewer.admit(environment_id)


def viewer_of(request: HttpRequest) -> Viewer:
    if "viewer" not in vars(request):
        vars(request)["viewer"] = Viewer(request)
    return vars(request)["viewer"]


def environment_of(request: HttpRequest) -> Environment:
    return viewer_of(request).environment


def zone_of(request: HttpRequest) -> ZoneInfo:
    """The browser's time zone, which a script puts in a cookie; until then, the installation's."""
    name = unquote(request.COOKIES.get(ZONE_COOKIE, ""))
    return ZoneInfo(name if name in _zone_names() else timezone.get_default_timezone_name())


def page_parameters(request: HttpRequest) -> QueryDict:
    """The query string without the environment, which a list would take for a filter, and without NUL."""
    parameters = QueryDict(request.GET.urlencode().replace("%00", "%EF%BF%BD"), mutable=True)
    parameters.pop(PARAMETER, None)
    return parameters


def _in_referrer(request: HttpRequest) -> str:
    try:
        query = urlsplit(request.headers.get("Referer", "")).query
    except ValueError:
        return ""
    return parse_qs(query).get(PARAMETER, [""])[-1]

"""Who calls the API, and what their key allows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.db import models
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

if TYPE_CHECKING:
    from rest_framework.views import APIView


class Scope(models.TextChoices):
    WRITE = "write", "write: report and plan"
    READ = "read", "read: read loads and logs"
    MANAGE = "manage", "manage: change tables and release loads"
    CONFIGURE = "configure", "configure: export and apply the whole configuration"


@dataclass(frozen=True, slots=True)
class Caller:
    """Whoever holds a valid key."""

    name: str
    environment_id: int
    scopes: frozenset[str]
    # Whether it is kept from all that belongs to no environment.
    is_confined: bool

    @property
    def actor(self) -> str:
        """The caller's name in the audit log."""
        return f"key {self.name}"


class HasScope(BasePermission):
    """Reading takes the view's `read_scope`, else `read`. Anything else takes its `scope`, else `manage`."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if request.method in SAFE_METHODS:
            scope = getattr(view, "read_scope", Scope.READ)
        else:
            scope = getattr(view, "scope", Scope.MANAGE)
        if not (isinstance(request.auth, Caller) and scope in request.auth.scopes):
            raise PermissionDenied(f"Authorization: this call needs a key with the scope `{scope}`.")
        return True

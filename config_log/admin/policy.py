"""Who may do what in which environment. Every check of a permission ends in `may`."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.apps import apps
from django.contrib.auth.models import Permission
from django.db.models import Model, Value

from config_log.models import Environment, EnvironmentRole
from config_log.revisions import Revision
from yres.lib.roles import Role, holds

VIEW_STATUS = "config_log.view_status"
# Whoever has one of these can give themselves any other.
MANAGING_USERS = frozenset(
    f"auth.{action}_{model}" for action in ("add", "change", "delete") for model in ("user", "group")
)


def may(user: Any, permission: str, environment: Environment | int | None) -> bool:
    """Whether the user has a permission in this environment. With None, whether they have it in all."""
    if user.is_active and user.is_superuser:
        return True
    if permission in MANAGING_USERS:
        return user.is_active and _rights_of(user).is_administrator
    return permission in _rights_of(user).within(environment)


def may_look_inside(user: Any, environment: Environment | int | None) -> bool:
    """Whether the user may open more of an environment than its status page."""
    return (user.is_active and user.is_superuser) or bool(
        _rights_of(user).within(environment) - {VIEW_STATUS}
    )


def is_confined(user: Any) -> bool:
    """Whether the user may do less in some environments than in others, or nothing anywhere."""
    if user.is_active and user.is_superuser:
        return False
    rights = _rights_of(user)
    return not rights.in_all or any(held != rights.in_all for held in rights.by_environment.values())


@cache
def environment_field(model: type[Model]) -> str | None:
    """The lookup from a model to its environment, or None if it belongs to the whole installation."""
    if model is Environment:
        return "pk"
    keys: list[Any] = [field for field in model._meta.fields if field.is_relation]
    if own := [key.name for key in keys if key.related_model is Environment]:
        return own[0]
    for key in keys:
        if not key.null and key.related_model is not model and (rest := environment_field(key.related_model)):
            return f"{key.name}__{rest}"
    return None


@dataclass
class _Rights:
    in_all: frozenset[str]
    # By id, for the environments in which the user has a role. Each includes `in_all`.
    by_environment: dict[int | None, frozenset[str]]
    is_administrator: bool

    def within(self, environment: Environment | int | None) -> frozenset[str]:
        key = environment.pk if isinstance(environment, Environment) else environment
        return self.by_environment.get(key, self.in_all)


def _rights_of(user: Any) -> _Rights:
    """Read once for each user object, and so once for each request."""
    if not user.is_active:
        return _Rights(frozenset(), {}, is_administrator=False)
    if not hasattr(user, "_rights"):
        names = ("content_type__app_label", "codename")
        of_groups = Permission.objects.filter(group__user=user).values_list(*names, "group__name").order_by()
        own = Permission.objects.filter(user=user).values_list(*names, Value("")).order_by()
        given = list(of_groups.union(own, all=True))
        in_all = frozenset(f"{app}.{codename}" for app, codename, _ in given)
        by_environment: dict[int | None, frozenset[str]] = defaultdict(lambda: in_all)
        for environment_id, role in EnvironmentRole.objects.filter(user=user).values_list(
            "environment", "role"
        ):
            by_environment[environment_id] |= _in_one_environment(Role(role))
        is_administrator = any(group == Role.ADMINISTRATOR for *_, group in given)
        user._rights = _Rights(in_all, dict(by_environment), is_administrator)
    return user._rights


@cache
def _in_one_environment(role: Role) -> frozenset[str]:
    """What a role gives in one environment: nothing over what belongs to the whole installation."""
    permissions = {
        f"{model._meta.app_label}.{codename}"
        for model in apps.get_models()
        if environment_field(model) and not issubclass(model, Revision)
        for codename in [
            *(f"{action}_{model._meta.model_name}" for action in model._meta.default_permissions),
            *dict(model._meta.permissions),
        ]
    }
    return frozenset(name for name in permissions - {"config_log.add_environment"} if holds(role, name))

"""Turns what the identity provider says of a person into a user with roles."""

import logging
import re
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import Q

from config_log.actors import acting_as
from config_log.models import Environment, recording
from yres.access.roles import set_environment_roles
from yres.lib.errors import Refusal
from yres.lib.input.names import fold
from yres.lib.input.text import clean
from yres.lib.roles import Role
from yres.models import SignOnAccount

logger = logging.getLogger(__name__)

Claims = dict[str, Any]
# Each with the id of its environment, or None for all.
Roles = set[tuple[str, int | None]]

# Its second version, in any of Microsoft's clouds, and its first.
_ENTRA_ISSUER = re.compile(r"/v2\.0/?$|^https://sts\.windows\.net/")

_NO_GROUP = "Your account is in none of the groups that may use Yres."
_TOO_MANY_GROUPS = (
    "The provider left out your groups because there are too many. "
    "An administrator can have it send only the groups that are assigned to Yres."
)


def user_for(claims: Claims) -> User:
    """The person's user, brought up to date. Whoever has no role is refused, and loses what they had."""
    roles = _roles(claims)
    with acting_as("single sign-on"), transaction.atomic():
        known = User.objects.filter(sign_on__issuer=claims["iss"])
        # An Entra ID user who is still stored under `sub` moves to `oid` at this login.
        user = (
            known.filter(sign_on__subject=_subject(claims)).first()
            or known.filter(sign_on__subject=claims["sub"]).first()
        )
        if user or roles:
            user = _update(user or User(password=make_password(None)), claims, roles)
    if not (user and roles):
        raise Refusal(_TOO_MANY_GROUPS if "groups" in claims.get("_claim_names", ()) else _NO_GROUP)
    if not user.is_active:
        raise Refusal("Your user is switched off in Yres.")
    return user


def name_in(claims: Claims) -> str:
    return _text(claims.get("preferred_username") or claims.get("email") or claims["sub"])


def _subject(claims: Claims) -> str:
    """The provider's lasting id for the person.

    Entra ID's `sub` changes with the app registration, and its `oid` does not. Other providers may mean
    something else by `oid`, such as the organization.
    """
    if claims.get("oid") and _ENTRA_ISSUER.search(claims["iss"]):
        return f"oid:{claims['oid']}"
    return claims["sub"]


def _roles(claims: Claims) -> Roles:
    """The roles that the person's groups give. Entra ID's app roles count as groups."""
    held: set[object] = set()
    for claim in (claims.get("groups") or [], claims.get("roles") or []):
        held.update(map(_comparable, [claim] if isinstance(claim, str) else claim))
    roles: Roles = {
        (role, None)
        for role, groups in settings.SIGN_ON_GROUPS.items()
        if held & set(map(_comparable, groups))
    }
    environments = {fold(environment.name): environment.pk for environment in Environment.objects.all()}
    for role, pairs in settings.SIGN_ON_GROUPS_BY_ENVIRONMENT.items():
        for name, group in pairs:
            if fold(name) not in environments:
                logger.warning(
                    "YRES_OIDC_%s_GROUPS_BY_ENVIRONMENT: no environment is named %r.", role.upper(), name
                )
            elif _comparable(group) in held:
                roles.add((role, environments[fold(name)]))
    return roles


def _comparable(group: Any) -> object:
    """An id matches however it is written, and a name only exactly."""
    with suppress(ValueError):
        return UUID(str(group))
    return str(group)


def _update(user: User, claims: Claims, roles: Roles) -> User:
    name = name_in(claims)
    if not User.objects.filter(username=name).exists():
        user.username = name
    elif user.pk is None:
        # Using the existing user would give its rights to whoever takes its name at the provider.
        raise Refusal(f"Another user of Yres is named {name}. An administrator can rename that one.")
    user.email = _text(claims.get("email"))
    user.first_name = _text(claims.get("given_name") or claims.get("name"))
    user.last_name = _text(claims.get("family_name") if claims.get("given_name") else "")
    user.is_staff = bool(roles)
    with recording(User.objects.filter(Q(pk=user.pk) | Q(username=user.username))):
        user.save()
        own_groups = user.groups.exclude(name__in=list(Role))
        in_all = [role for role, environment_id in roles if not environment_id]
        user.groups.set([*own_groups, *Group.objects.filter(name__in=in_all)])
    set_environment_roles(user, [(role, environment_id) for role, environment_id in roles if environment_id])
    SignOnAccount.objects.update_or_create({"issuer": claims["iss"], "subject": _subject(claims)}, user=user)
    return user


def _text(claim: Any) -> str:
    # The longest that Django's user has room for.
    return clean(str(claim or ""))[:150]

"""People's roles. One in all environments is a group, and one in some is an `EnvironmentRole`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import Q

from yres.lib.roles import Role

DESCRIPTIONS = {
    Role.CONSUMER: "Sees the status page of reports, and nothing else.",
    Role.VIEWER: "Sees loads, tables, logs, incidents and alert rules. Changes nothing.",
    Role.OPERATOR: "A Viewer who also changes tables, handles incidents, and releases or rolls back loads.",
    Role.AUDITOR: "A Viewer who also sees the audit log and keys; in all environments, users too.",
    Role.ADMINISTRATOR: "May do everything. Managing users and settings takes all environments.",
}


def roles_of(user: Any) -> list[str]:
    """Such as "Operator in Acceptance and Test". A group of one's own goes by its name."""
    roles = ["Superuser"] * user.is_superuser
    for name in sorted(group.name for group in user.groups.all()):
        roles.append(f"{name} in all environments" if name in list(Role) else name)
    places = defaultdict(list)
    for held in user.environment_roles.all():
        places[held.role].append(held.environment.name)
    return roles + [f"{role} in {' and '.join(sorted(places[role]))}" for role in sorted(places)]


def set_environment_roles(user: Any, roles: Iterable[tuple[str, int]]) -> None:
    """Each is a role and the id of its environment. They change one by one, so each gets an audit event."""
    wanted = set(roles)
    held = {(row.role, row.environment_id): row for row in user.environment_roles.all()}
    for key in sorted(held.keys() - wanted):
        held[key].delete()
    for role, environment_id in sorted(wanted - held.keys()):
        user.environment_roles.create(role=role, environment_id=environment_id)


@transaction.atomic
def is_last_administrator(*users: User) -> bool:
    """Whether nobody could manage users without these. Ask in the transaction that takes their rights."""
    # Two administrators who remove each other at once must take turns.
    Group.objects.select_for_update(no_key=True).get(name=Role.ADMINISTRATOR)
    in_charge = Q(is_superuser=True) | Q(groups__name=Role.ADMINISTRATOR)
    left = set(User.objects.filter(in_charge, is_active=True, is_staff=True).values_list("pk", flat=True))
    return bool(left) and left <= {user.pk for user in users}

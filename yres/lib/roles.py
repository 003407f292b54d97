"""The roles, and the way for an app to say which of them gets its permissions."""

from collections import defaultdict
from enum import StrEnum
from fnmatch import fnmatchcase


class Role(StrEnum):
    CONSUMER = "Consumer"
    VIEWER = "Viewer"
    OPERATOR = "Operator"
    AUDITOR = "Auditor"
    ADMINISTRATOR = "Administrator"


_granted: dict[Role, set[str]] = defaultdict(set)


def grant(role: Role, *permissions: str) -> None:
    """Give a role permissions such as `alerts.change_incident` or `alerts.view_*`. Call it with the models.

    Every role also gets all that Consumer has, and every other role all that Viewer has.
    """
    _granted[role].update(permissions)


def holds(role: Role, permission: str) -> bool:
    included = {Role.CONSUMER} if role == Role.CONSUMER else {Role.CONSUMER, Role.VIEWER, role}
    return any(fnmatchcase(permission, granted) for each in included for granted in _granted[each])

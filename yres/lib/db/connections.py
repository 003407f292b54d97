"""How we connect to PostgreSQL, run a plain statement, renew plans, and tell an outage from a fault."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import Error, InterfaceError, OperationalError, connection
from psycopg.errors import DatabaseError, ProgramLimitExceeded, ReadOnlySqlTransaction

# A server that vanishes without a word, as in a failover, is given up on within a minute. By the system's
# defaults, a query would wait two hours for its answer.
NETWORK_OPTIONS = {
    "connect_timeout": 5,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}

_ROWS_WORTH_PLANNING_FOR = 1000


def query(
    statement: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None
) -> list[tuple[Any, ...]]:
    """Run a statement on Django's connection, and give its rows if it has any."""
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


def is_outage(error: BaseException) -> bool:
    """Whether the database failed for a reason that passes, so that the request is worth sending again."""
    if not isinstance(error, Error) or isinstance(error.__cause__, ProgramLimitExceeded):
        return False
    # With no code, it is not the server's answer: the connection broke while the statement was being sent.
    if type(error.__cause__) is DatabaseError and not error.__cause__.sqlstate:
        return True
    # A server that is read-only is a standby, in the middle of a failover.
    return isinstance(error, OperationalError | InterfaceError) or isinstance(
        error.__cause__, ReadOnlySqlTransaction
    )


def renew_plans(rows: int) -> None:
    """Call this before writing so many rows.

    A plan that was made for a small table may read all of it for each row, and PostgreSQL keeps that plan
    until the next ANALYZE, however much the table grows. Planning anew pays only for a large batch.
    """
    if rows >= _ROWS_WORTH_PLANNING_FOR:
        query("DISCARD PLANS")

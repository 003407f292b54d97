"""Logins that can read the SQL views, and nothing else."""

import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlencode

from django.db import ProgrammingError, connection, transaction
from psycopg import errors, sql

from config_log.actors import current_actor
from config_log.events.recording import record_event
from config_log.models import Environment
from yres.access.barriers import set_barriers
from yres.lib.db import views
from yres.lib.db.connections import query
from yres.lib.errors import Conflict, InvalidInput

# PostgreSQL would cut a longer name short.
MAX_NAME_BYTES = 63

# The owner's own files and secrets stay out of a reader's URL.
_SHARED_OPTIONS = ("sslmode", "target_session_attrs")

_CREATE = """
    CREATE ROLE {reader} LOGIN PASSWORD {verifier} IN ROLE {group};
    ALTER ROLE {reader} SET default_transaction_read_only = on;
    -- A forgotten transaction would hold up the next upgrade.
    ALTER ROLE {reader} SET idle_in_transaction_session_timeout = '10min';
    -- Two views hold more tables than the 8 whose joins PostgreSQL plans as one by default.
    ALTER ROLE {reader} SET join_collapse_limit = 11;
    ALTER ROLE {reader} SET from_collapse_limit = 11;
"""
_IS_ANY_CONFINED = """
    SELECT 1 FROM pg_auth_members reader JOIN pg_auth_members confined USING (member)
    WHERE pg_get_userbyid(reader.roleid) = %s
      AND pg_get_userbyid(confined.roleid) ~ '^readers_of_.* in [0-9]+$' AND NOT confined.admin_option
"""
_MAY_READ = "SELECT 1 WHERE has_table_privilege(%s, %s::oid, 'SELECT')"


@transaction.atomic
def create_reader(name: str, environment_names: Sequence[str] = ()) -> str:
    """Make the login and give its URL, which alone has the password. With no environments, it reads all."""
    confinements = [_confinement(environment) for environment in environment_names]
    if not (name.isprintable() and 0 < len(name.encode()) <= MAX_NAME_BYTES):
        raise InvalidInput(f"NAME must be 1 to {MAX_NAME_BYTES} bytes of printable text.")
    if _exists(name):
        raise Conflict(f"The database server has a role named {name!r} already.")
    password = secrets.token_urlsafe(32)
    # Hashed here, so that no log of statements ever holds the password.
    verifier = connection.connection.pgconn.encrypt_password(
        password.encode(), name.encode(), b"scram-sha-256"
    )
    try:
        for role in (_group(), *confinements):
            if not _exists(role):
                _execute("CREATE ROLE {role}", role=sql.Identifier(role))
        _execute(_CREATE, reader=sql.Identifier(name), verifier=sql.Literal(verifier.decode()))
        for role in set(confinements):
            _execute("GRANT {role} TO {reader}", role=sql.Identifier(role), reader=sql.Identifier(name))
    except ProgrammingError as error:
        raise Conflict(f"The login cannot be made: {_cause(error)}.") from None
    grant_views()
    # The audit of the database has only the owner's login as the actor.
    reads = ", ".join(environment_names) or "all environments"
    record_event(
        None,
        "ADD_LOGIN",
        object_type="LOGIN",
        object_name=name,
        detail=f"Reads {reads}",
        actor=current_actor(),
    )
    return _url(name, password)


@transaction.atomic
def grant_views(**signal: Any) -> None:
    """Runs after every `migrate`, for new views, and since a restored database has no grants."""
    set_barriers(_holds(_IS_ANY_CONFINED, _group()))
    if not _exists(_group()):
        return
    for item in filter(views.is_for_readers, views.installed()):
        if not _holds(_MAY_READ, _group(), item.relation):
            schema = item.name.partition(".")[0]
            _execute(f"GRANT USAGE ON SCHEMA {schema} TO {{group}}; GRANT SELECT ON {item.name} TO {{group}}")


def _group() -> str:
    """Roles belong to the whole server, which may hold several installations."""
    return f"readers_of_{connection.settings_dict['NAME']}".encode()[:MAX_NAME_BYTES].decode(errors="ignore")


def _confinement(name: str) -> str:
    """The role whose members `readers.sql` confines to this environment. It has no privileges."""
    ending = f" in {Environment.objects.existing(name).pk}"
    return _group().encode()[: MAX_NAME_BYTES - len(ending)].decode(errors="ignore") + ending


def _exists(role: str) -> bool:
    return _holds("SELECT 1 FROM pg_roles WHERE rolname = %s", role)


def _holds(statement: str, *parameters: Any) -> bool:
    return bool(query(statement, parameters))


def _execute(template: str, **parts: sql.Composable) -> None:
    query(sql.SQL(template).format(group=sql.Identifier(_group()), **parts).as_string())


def _cause(error: ProgrammingError) -> str:
    if isinstance(error.__cause__, errors.InsufficientPrivilege):
        return "the database's owner needs CREATEROLE"
    return str(error).splitlines()[0]


def _url(name: str, password: str) -> str:
    info = connection.connection.info
    host = f"[{info.host}]" if ":" in info.host else quote(info.host, safe="")
    options = {
        key: value for key, value in connection.settings_dict["OPTIONS"].items() if key in _SHARED_OPTIONS
    }
    address = (
        f"postgresql://{quote(name, safe='')}:{password}@{host}:{info.port}/{quote(info.dbname, safe='')}"
    )
    return f"{address}?{urlencode(options)}" if options else address

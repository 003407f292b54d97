"""The service role: what the web server and the worker connect as. It owns nothing."""

import os
from typing import Any

from django.conf import settings
from django.db import connections, transaction
from psycopg import sql

from loadmanagement.loads.audit_keys import ID_SEQUENCE
from yres.lib.db.connections import query

HAS_DEFAULTS = """
    SELECT 1 FROM pg_default_acl, aclexplode(defaclacl) AS acl
    WHERE pg_get_userbyid(defaclrole) = current_user AND pg_get_userbyid(acl.grantee) = %s
"""

OWN_SCHEMAS = """
    SELECT nspname FROM pg_namespace
    WHERE pg_get_userbyid(nspowner) = current_user AND nspname !~ '^pg_' AND nspname <> 'information_schema'
"""

# It writes to the tables in `public`, and only reads the views, which have schemas of their own.
READ_EXISTING = """
    GRANT USAGE ON SCHEMA {schema} TO {role};
    GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role};
"""
GRANTS = """
    GRANT USAGE ON SCHEMA public TO {role};
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role};
    GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA public TO {role};
    ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO {role};
    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role};
    ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO {role};
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT INSERT, UPDATE, DELETE ON TABLES TO {role};
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT USAGE, SELECT ON SEQUENCES TO {role};
"""


@transaction.atomic
def grant_service_role(**signal: Any) -> None:
    """Runs before migrations, and only once for a role, so that what is revoked later stays revoked."""
    if not settings.SERVICE_ROLE or query(HAS_DEFAULTS, [settings.SERVICE_ROLE]):
        return
    role = sql.Identifier(settings.SERVICE_ROLE)
    query(sql.SQL(GRANTS).format(role=role).as_string())
    for (name,) in query(OWN_SCHEMAS):
        query(sql.SQL(READ_EXISTING).format(schema=sql.Identifier(name), role=role).as_string())


def grant_moving_load_ids(**signal: Any) -> None:
    """Runs after migrations. Linking a warehouse table moves this one sequence past the keys in it."""
    if settings.SERVICE_ROLE and query("SELECT 1 WHERE to_regclass(%s) IS NOT NULL", [ID_SEQUENCE]):
        names = map(sql.Identifier, [ID_SEQUENCE, settings.SERVICE_ROLE])
        query(sql.SQL("GRANT UPDATE ON SEQUENCE {} TO {}").format(*names).as_string())


def become_service() -> None:
    """From here on, this process connects as the service role."""
    connections.close_all()
    settings.DATABASES["default"].update(settings.SERVICE_DATABASE)
    # The programs that this process starts must not inherit the owner's password.
    os.environ.pop("DATABASE_URL", None)

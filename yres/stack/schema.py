"""Brings the database up to this version of Yres."""

from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections

from yres.lib.db.connections import query
from yres.lib.errors import StackError
from yres.stack.programs import OLDEST_VERSION

MIGRATION_LOCK = 0x79726573  # "yres"

_RIGHTS = """
    SELECT quote_ident(current_user), quote_ident(current_database()),
        has_database_privilege(current_database(), 'CREATE'),
        has_schema_privilege('public', 'CREATE') AND has_schema_privilege('public', 'USAGE'),
        quote_ident(%s), EXISTS (SELECT FROM pg_roles WHERE rolname = %s)
"""


def migrate() -> None:
    """Machines that start together take turns."""
    _refuse_unfit_database()
    # A transaction's lock on a second connection: unlike a session's, it also holds through a pooler.
    turn = connections.create_connection("default")
    try:
        turn.set_autocommit(False)
        with turn.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
        call_command("migrate", interactive=False, verbosity=0)
    finally:
        turn.close()


def _refuse_unfit_database() -> None:
    [(encoding,)] = query("SHOW server_encoding")
    if encoding != "UTF8":
        raise StackError(f"The database is in {encoding}, which cannot hold every report: create it in UTF8.")
    if (version := server_version()) < OLDEST_VERSION:
        raise StackError(
            f"The database server is PostgreSQL {version}: Yres needs {OLDEST_VERSION} or later."
        )


def server_version() -> int:
    return connection.get_database_version()[0]


def is_blank() -> bool:
    return "django_migrations" not in connection.introspection.table_names()


def missing_grant() -> str | None:
    """What an administrator must run before this role can migrate, if anything."""
    [rights] = query(_RIGHTS, [settings.SERVICE_ROLE or ""] * 2)
    role, database, in_database, in_public, service, has_service = rights
    needed = []
    if not in_database:
        needed.append(f"GRANT CREATE ON DATABASE {database} TO {role};")
    if not in_public:
        needed.append(f"GRANT ALL ON SCHEMA public TO {role};")
    if settings.SERVICE_ROLE and not has_service:
        needed.append(f"CREATE ROLE {service} LOGIN PASSWORD '...';")
    if not needed:
        return None
    return (
        f"{role} cannot migrate. As the server's admin, in the database {database}, run: {' '.join(needed)}"
    )

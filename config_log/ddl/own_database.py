"""The audit of Yres's own database."""

from datetime import datetime

from django.conf import settings
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from psycopg import sql

from config_log import ddl
from config_log.actors import current_actor
from config_log.models import EventLog
from yres.lib.db.connections import query
from yres.lib.input.names import name_key

_GRANTS = """
    REVOKE ALL ON FUNCTION yres_audit.record_command, yres_audit.compare_catalog, yres_audit.deliver
    FROM PUBLIC, {service};
    GRANT USAGE ON SCHEMA yres_audit TO {service};
    GRANT EXECUTE ON FUNCTION yres_audit.catch_up TO {service};
"""


def install_audit() -> None:
    connection.ensure_connection()
    with connection.wrap_database_errors:
        ddl.install(connection.connection, "own_database.sql")
    # A restored database has lost its grants.
    if settings.SERVICE_ROLE:
        query(sql.SQL(_GRANTS).format(service=sql.Identifier(settings.SERVICE_ROLE)).as_string())


def record_migrations() -> None:
    """Write an event for each applied migration that has none.

    This reads Django's table of migrations, to include those of an earlier `migrate` that failed halfway.
    """
    events = {
        name_key(0, "migration", migration.app, migration.name): migration
        for migration in MigrationRecorder.Migration.objects.order_by("pk")
    }
    recorded = set(EventLog.objects.filter(event_key__in=events).values_list("event_key", flat=True))
    EventLog.objects.bulk_create(
        EventLog(
            event_key=key,
            source=EventLog.OWN_DATABASE,
            timestamp=migration.applied,
            event_type="MIGRATE",
            object_type="MIGRATION",
            database_name=connection.settings_dict["NAME"],
            object_name=f"{migration.app}.{migration.name}",
            changed_by=current_actor(),
        )
        for key, migration in events.items()
        if key not in recorded
    )


def audit_catalog(now: datetime) -> int:
    """The chore that records new grants, roles and memberships."""
    events = EventLog.objects.values_list("pk", flat=True)
    last = events.last() or 0
    query("SELECT yres_audit.catch_up()")
    return events.filter(pk__gt=last, source=EventLog.OWN_DATABASE).count()

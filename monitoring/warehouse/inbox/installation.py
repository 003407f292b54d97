"""Puts the inbox and the writers into a warehouse, and takes them out."""

from django.conf import settings

from monitoring.models import Inbox
from monitoring.warehouse.connections import Warehouse, record_change
from monitoring.warehouse.errors import WarehouseError
from monitoring.warehouse.inbox.collection import NOT_SEEN, SQL, drain, is_installed
from monitoring.warehouse.inbox.writers import Schemas


def install_script(warehouse: Warehouse, schemas: Schemas) -> str:
    """It refuses to replace what is not ours, so that it is as safe in a DBA's hands as in ours."""
    schemas.check()
    return str(SQL[warehouse.connection_class.dialect].install_script(schemas))


def install(warehouse: Warehouse, schemas: Schemas, *, actor: str) -> None:
    script = install_script(warehouse, schemas)
    with warehouse.session() as connection:
        connection.execute(script)
        detail = f"The writers are in {schemas.monitoring} and {schemas.config}."
        record_change(warehouse.name, warehouse.environment, "INSTALL_INBOX", detail, actor)
        drain(connection)


def uninstall(name: str, *, actor: str) -> int:
    """Says how many rows were left to collect."""
    name, count = name.strip().lower(), 0
    known = Inbox.objects.filter(pk=name).first()
    # A warehouse that the settings no longer name is only forgotten, which ends its incident.
    if known and name not in settings.WAREHOUSES:
        environment = known.environment.name
    else:
        warehouse = Warehouse.named(name)
        environment, count = warehouse.environment, _remove(warehouse, is_known=known is not None)
    Inbox.objects.filter(pk=name).delete()
    record_change(name, environment, "UNINSTALL_INBOX", "The inbox and the writers were removed.", actor)
    return count


def _remove(warehouse: Warehouse, is_known: bool) -> int:
    with warehouse.session() as connection:
        sql, has_inbox = SQL[connection.dialect], is_installed(connection)
        if not has_inbox and connection.value(sql.HAS_SCHEMA):
            raise WarehouseError(
                f"Warehouse {warehouse.name}: {NOT_SEEN} If it is gone, install again first."
            )
        if not (has_inbox or is_known):
            raise WarehouseError(f"Warehouse {warehouse.name} has no inbox.")
        # Most of it is collected now, so that the lock below is short.
        count = drain(connection) if has_inbox else 0
        with connection.transaction():
            connection.execute(sql.DROP_WRITERS)
            if has_inbox:
                connection.execute(sql.LOCK)
                count += drain(connection)
                connection.execute(sql.DROP_INBOX)
        return count

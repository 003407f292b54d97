"""Keeps the DDL and permission audit in a warehouse, and brings its events into the audit log.

The audit's own schema is the only record that a warehouse is watched, so the two cannot disagree.
"""

import logging
from datetime import datetime

from config_log.models import Environment
from monitoring.warehouse.connections import Warehouse, record_change
from monitoring.warehouse.dialects.connection import Audit
from monitoring.warehouse.errors import WarehouseError

logger = logging.getLogger(__name__)


def watch(warehouse: Warehouse, *, actor: str) -> bool:
    """Install the audit. False if the role may not create event triggers, so that only grants are seen."""
    with warehouse.session() as connection:
        sees_ddl = connection.audit().install()
    detail = "DDL and permissions" if sees_ddl else "Permissions only"
    record_change(warehouse.name, warehouse.environment, "WATCH_WAREHOUSE", detail, actor)
    return sees_ddl


def unwatch(warehouse: Warehouse, *, actor: str) -> None:
    with warehouse.session() as connection:
        audit = connection.audit()
        if not audit.is_installed():
            raise WarehouseError(f"Warehouse {warehouse.name} is not watched.")
        _collect(warehouse, audit)
        audit.uninstall()
    record_change(warehouse.name, warehouse.environment, "UNWATCH_WAREHOUSE", "The audit was removed.", actor)


def collect_events(now: datetime) -> int:
    count = 0
    for warehouse in Warehouse.connected():
        try:
            with warehouse.session() as connection:
                audit = connection.audit()
                count += _collect(warehouse, audit) if audit.is_installed() else 0
        except WarehouseError as error:  # The warehouse keeps its events for the next sweep.
            logger.warning("%s", error)
    return count


def _collect(warehouse: Warehouse, audit: Audit) -> int:
    return audit.collect(Environment.objects.named(warehouse.environment).pk, f"Warehouse {warehouse.name}")

"""Reads what each view in a warehouse reads, for lineage."""

import logging
from collections import defaultdict
from datetime import datetime, timedelta

from django.db import transaction

from config_log.models import Environment
from monitoring.alerts.models import Progress
from monitoring.lineage.models import WarehouseView
from monitoring.warehouse.connections import Warehouse
from monitoring.warehouse.errors import WarehouseError
from yres.lib.input.table_names import join_name

logger = logging.getLogger(__name__)

EVERY = timedelta(minutes=10)

# The database, schema and name of a view, and those of a table or view that it reads.
_READS = {
    "postgres": """
        SELECT DISTINCT current_database(), view_schema.nspname, view.relname,
               current_database(), read_schema.nspname, read.relname
        FROM pg_rewrite rule
        JOIN pg_class view ON view.oid = rule.ev_class AND view.relkind IN ('v', 'm')
        JOIN pg_namespace view_schema ON view_schema.oid = view.relnamespace
        JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rule.oid
            AND refclassid = 'pg_class'::regclass AND refobjid <> view.oid
        JOIN pg_class read ON read.oid = refobjid
        JOIN pg_namespace read_schema ON read_schema.oid = read.relnamespace
        WHERE rule.ev_type = '1' AND view_schema.nspname NOT IN ('pg_catalog', 'information_schema')
    """,
    "sqlserver": """
        SELECT DISTINCT DB_NAME(), SCHEMA_NAME(v.schema_id), v.name,
               COALESCE(d.referenced_database_name, DB_NAME()),
               COALESCE(OBJECT_SCHEMA_NAME(d.referenced_id), NULLIF(d.referenced_schema_name, ''), 'dbo'),
               d.referenced_entity_name
        FROM sys.views v
        JOIN sys.sql_expression_dependencies d ON d.referencing_id = v.object_id
        WHERE d.referencing_class = 1 AND d.referenced_class = 1 AND d.referenced_server_name IS NULL
    """,
}


def read_views(now: datetime) -> int:
    """A warehouse that cannot be read keeps the views that it had. Says how many were read."""
    warehouses = list(Warehouse.connected())
    WarehouseView.objects.exclude(warehouse__in=[warehouse.name for warehouse in warehouses]).delete()
    count = 0
    for warehouse in warehouses:
        environment = Environment.objects.find(warehouse.environment)
        if not (environment and _claim_if_due(warehouse, now)):
            continue
        try:
            with warehouse.transaction() as connection:
                rows = connection.rows(_READS[connection.dialect])
        except WarehouseError as error:
            logger.warning("The views of warehouse %s could not be read: %s", warehouse.name, error)
            continue
        reads = defaultdict(list)
        for row in rows:
            reads[join_name(*row[:3])].append(join_name(*row[3:]))
        with transaction.atomic():
            WarehouseView.objects.filter(warehouse=warehouse.name).delete()
            WarehouseView.objects.bulk_create(
                WarehouseView(environment=environment, warehouse=warehouse.name, name=name, reads=read)
                for name, read in reads.items()
            )
        count += len(reads)
    return count


@transaction.atomic
def _claim_if_due(warehouse: Warehouse, now: datetime) -> bool:
    """Whether to read its views now. If so, the next reading is due after `EVERY`, even if this one fails."""
    progress = Progress.objects.lock(f"views of {warehouse.name}")
    if is_due := progress.at is None or now - progress.at >= EVERY:
        progress.reach(now)
    return is_due

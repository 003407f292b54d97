"""Keeps the sizes of linked tables up to date."""

import time
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from loadmanagement.loads.statuses import OPEN
from loadmanagement.models import TableSize, UsedTable
from monitoring.warehouse.connections import SECONDS_A_SWEEP, Warehouse
from monitoring.warehouse.errors import Unreachable, WarehouseError

# A larger table is not read through for the sake of a figure in a header.
EXACT_COUNT_BYTES = 1024**3
_STALE_AFTER = timedelta(days=1)
_RETRY_AFTER = timedelta(minutes=10)


def measure_tables(now: datetime) -> int:
    count = 0
    for warehouse in Warehouse.connected():
        deadline, outage = time.monotonic() + SECONDS_A_SWEEP, None
        for table in _due(warehouse, now):
            if time.monotonic() > deadline:
                break
            attempt = {
                "tried_at": timezone.now(),
                "warehouse": table.warehouse,
                "warehouse_table": table.warehouse_table,
            }
            try:
                figures = {"error": outage} if outage else _measure(warehouse, table)
            except WarehouseError as error:
                figures = {"error": str(error)}
                outage = str(error) if isinstance(error, Unreachable) else None
            TableSize.objects.update_or_create(table=table, defaults=attempt | figures)
            count += not figures["error"]
    return count


def report_size(table: UsedTable, **figures: int) -> TableSize:
    """Take a pipeline's word for a table's size. A figure that it leaves out is unknown."""
    unknown = dict.fromkeys(["table_bytes", "index_bytes", "record_count", "error"])
    defaults = unknown | figures | {"estimated": False, "measured_at": timezone.now()}
    return TableSize.objects.update_or_create(table=table, defaults=defaults)[0]


def _due(warehouse: Warehouse, now: datetime) -> QuerySet[UsedTable]:
    due = (
        Q(size__tried_at=None)
        | Q(size__tried_at__lt=now - _STALE_AFTER)
        | Q(size__tried_at__lt=now - _RETRY_AFTER, size__error__isnull=False)
        | Q(size__tried_at__lt=F("latest_load__changed_at"))
        | ~Q(size__warehouse=F("warehouse"), size__warehouse_table=F("warehouse_table"))
    )
    # A table that is being loaded is half full, and our read would be in the way of its TRUNCATE.
    at_rest = warehouse.linked_tables().exclude(latest_load__status__in=OPEN)
    return at_rest.filter(due).order_by(F("size__tried_at").asc(nulls_first=True))


def _measure(warehouse: Warehouse, table: UsedTable) -> dict[str, Any]:
    with warehouse.transaction() as connection:
        relation = connection.relation(table)
        size = relation.size()
        estimated = (size.table_bytes or 0) > EXACT_COUNT_BYTES and size.estimated_rows is not None
        return {
            "table_bytes": size.table_bytes,
            "index_bytes": size.index_bytes,
            "record_count": size.estimated_rows if estimated else relation.count(),
            "estimated": estimated,
            "measured_at": timezone.now(),
            "error": None,
        }

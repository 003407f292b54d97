"""Records the end of a rollback or reset whose process died, by asking the warehouse how it ended."""

import logging
from datetime import datetime

from django.db.models import QuerySet

from loadmanagement.loads.audit_keys import audit_keys_of, live_and_purged
from loadmanagement.loads.statuses import Status
from loadmanagement.models import DeletedLoad
from monitoring.warehouse.connections import Warehouse
from monitoring.warehouse.dialects.connection import Connection, TransactionState
from monitoring.warehouse.errors import NotAsLinked, WarehouseError
from monitoring.warehouse.rollback import records
from monitoring.warehouse.rollback.script import Script
from monitoring.warehouse.rollback.selection import Undo

logger = logging.getLogger(__name__)


def unsettled() -> QuerySet[DeletedLoad]:
    return DeletedLoad.objects.filter(status=Status.RUNNING)


def settle(rollback: DeletedLoad) -> bool:
    """Close it, unless the warehouse is still at work on it."""
    with Warehouse.named(rollback.warehouse).transaction() as connection:
        state = connection.transaction_state(rollback.transaction_id or "")
        if state == TransactionState.IN_PROGRESS:
            return False
        rollback.refresh_from_db()
        # The warehouse commits only after the watermark has gone back. Without that, nothing was deleted.
        if not rollback.rewound_at:
            state = TransactionState.ABORTED
        elif state == TransactionState.UNKNOWN:
            state = _judged_by_rows(connection, rollback)
    if state == TransactionState.ABORTED:
        records.close(rollback, "It was interrupted, and the warehouse deleted nothing.")
    elif state == TransactionState.COMMITTED:
        records.close(rollback)
    else:
        records.close(rollback, "It was interrupted, and the warehouse no longer knows whether it committed.")
    return True


def _judged_by_rows(connection: Connection, rollback: DeletedLoad) -> TransactionState:
    """It committed if its statements have nothing left to do, and did not if they have all of it left."""
    keys = set()
    if not rollback.etl_date:
        keys = {key for loads in live_and_purged(pk__in=rollback.load_ids) for key in audit_keys_of(loads)}
    try:
        relation = connection.relation(rollback.table)
        script = Script(relation, Undo(etl_date=rollback.etl_date, audit_keys=sorted(keys)))
    except NotAsLinked:
        return TransactionState.UNKNOWN
    if str(script) != rollback.script:  # The link has changed since.
        return TransactionState.UNKNOWN
    left = script.count()[:2]
    if not any(left):
        return TransactionState.COMMITTED
    return (
        TransactionState.ABORTED
        if left == (rollback.rows_deleted, rollback.rows_reopened)
        else TransactionState.UNKNOWN
    )


def settle_rollbacks(now: datetime) -> int:
    count = 0
    for rollback in unsettled():
        try:
            count += settle(rollback)
        except WarehouseError as error:
            logger.warning("%s cannot be settled yet. %s", rollback, error)
    return count

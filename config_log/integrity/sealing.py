"""Adds what is new in the logs to the chain."""

import logging
import time
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from config_log.integrity.logs import ENTRY, LOGS, ROWS_A_SEAL, Log, digest_of, unpack
from config_log.models import Seal
from yres.lib.db.connections import query

logger = logging.getLogger(__name__)

SEALING_LOCK = 0x7365616C  # "seal"
# A report's transaction takes milliseconds. A log with a slower one open waits for the next sweep.
PATIENCE_SECONDS = 2.0

_WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = %s::regclass AND mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def seal_logs(now: datetime | None = None) -> int:
    """Seal every row that is settled, and say how many."""
    sealed = 0
    for log in LOGS:
        if last_id := _last_settled_id(log):
            while count := _add_seal(log, last_id):
                sealed += count
    return sealed


def _last_settled_id(log: Log) -> int | None:
    """An id up to which no row can still appear.

    A writer locks the table before it draws an id. So once those who hold that lock now have ended, every
    id drawn so far is committed or rolled back. This way, sealing adds no work to a write.
    """
    drawn = log.last_drawn_id()
    if drawn <= log.last_sealed_id():
        return None
    deadline = time.monotonic() + PATIENCE_SECONDS
    writers = set(query(_WRITERS, [log.table]))
    while writers:
        if time.monotonic() > deadline:
            logger.warning("%s is not sealed yet: a transaction that writes to it is still open.", log.name)
            return None
        time.sleep(0.01)
        writers &= set(query(_WRITERS, [log.table]))
    return drawn


@transaction.atomic
def _add_seal(log: Log, up_to_id: int) -> int:
    query("SELECT pg_advisory_xact_lock(%s)", [SEALING_LOCK])
    entries = log.entries(log.last_sealed_id(), up_to_id, ROWS_A_SEAL)
    if entries:
        number, previous = Seal.objects.values_list("number", "digest").last() or (0, "")
        [last] = unpack(entries[-ENTRY.size :])
        seal = Seal(number + 1, log.name, last.row_id, timezone.now(), entries)
        seal.digest = digest_of(seal, previous)
        seal.save(force_insert=True)
    return len(entries) // ENTRY.size

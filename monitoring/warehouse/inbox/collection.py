"""Moves the rows of a warehouse's inbox into Yres.

There is no position to remember: whatever is in the inbox is still to be collected, so a row that commits
late is not missed. A row is deleted only once it is stored, and its key keeps it from being stored twice.
"""

import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from types import ModuleType
from typing import Any, NamedTuple

from django.utils import timezone

from config_log.models import Environment, Level, ProcessLog
from config_log.process_log.lines import read_line, write_lines
from monitoring.ingest.past_limits import failures_among
from monitoring.ingest.reports import StatusReport, read_report
from monitoring.ingest.writing import write_delayed_reports
from monitoring.models import Inbox
from monitoring.warehouse.connections import Warehouse
from monitoring.warehouse.dialects.connection import Connection
from monitoring.warehouse.errors import WarehouseError
from monitoring.warehouse.inbox import postgres, sqlserver
from monitoring.warehouse.inbox.writers import LOAD_STATUS, WRITERS
from yres.lib.errors import InvalidInput, PastLimit
from yres.lib.input.documents import parse_json

logger = logging.getLogger(__name__)

# At 5,000 row locks in one statement, SQL Server would lock the whole inbox against the writers.
ROWS_A_BATCH = 2000
BYTES_A_BATCH = 16 * 1024**2
UNREADABLE_STEP = "Unreadable inbox row"
NOT_SEEN = "The table yres_inbox.entry is gone, or Yres has no right on it."
_NOT_WRITABLE = "The procedure yres_inbox.add_entry is gone, or Yres has no VIEW DEFINITION on it."
_LOSS = "While it is gone, all that procedures log is lost: `yres warehouse install` puts it back."

SQL: dict[str, ModuleType] = {"postgres": postgres, "sqlserver": sqlserver}

_LEVELS = {writer.name: writer.level for writer in WRITERS}


class Entry(NamedTuple):
    id: int
    key: str
    # In UTC.
    written_at: datetime
    writer: str
    body: str | None


def collect(warehouse: Warehouse) -> int:
    """Empty the warehouse's inbox, if it has one, and say how many rows it held. An error is noted."""
    known, error = Inbox.objects.filter(pk=warehouse.name), f"{NOT_SEEN} {_LOSS}"
    try:
        with warehouse.session() as connection:
            # The schema shows an inbox that a DBA has installed, also if we have no right on it yet.
            if connection.value(SQL[connection.dialect].HAS_SCHEMA):
                _register(warehouse)
                if is_installed(connection):
                    return drain(connection)
    except WarehouseError as refusal:
        error = str(refusal)
    except Exception:
        known.update(error="Yres could not store its rows. The worker's log has the cause.")
        raise
    if known.exclude(error=error).update(error=error):
        logger.warning("The inbox of %s was not collected. %s", warehouse.name, error)
    return 0


def _register(warehouse: Warehouse) -> int:
    """Expect from now on that the warehouse's inbox is collected. Gives the id of its environment."""
    environment_id = Environment.objects.named(warehouse.environment).pk
    first_sight = {"environment_id": environment_id, "collected_at": timezone.now()}
    Inbox.objects.get_or_create(pk=warehouse.name, defaults=first_sight)
    return environment_id


def is_installed(connection: Connection) -> bool:
    return bool(connection.value(SQL[connection.dialect].IS_INSTALLED))


def drain(connection: Connection) -> int:
    warehouse, sql = connection.warehouse, SQL[connection.dialect]
    environment_id = _register(warehouse)
    count, is_last = 0, False
    # An inbox that nothing can be added to is still emptied, and does not count as collected.
    error = None if connection.value(sql.IS_WRITABLE) else f"{_NOT_WRITABLE} {_LOSS}"
    while True:
        began = timezone.now()
        entries = list(map(Entry._make, sql.read(connection, ROWS_A_BATCH, BYTES_A_BATCH)))
        if entries:
            _store(warehouse, environment_id, entries)
            connection.execute(sql.DELETE.format(condition=" OR ".join(_ranges(entries))))
        count += len(entries)
        is_all = len(entries) < ROWS_A_BATCH and _is_small(entries)
        state: dict[str, Any] = {"environment_id": environment_id, "error": error}
        if not error:
            state["collected_at"] = timezone.now()
        Inbox.objects.filter(pk=warehouse.name).update(**state, **{"read_until": began} if is_all else {})
        # One more read shows that nothing lags behind what was just stored, such as a workflow's end.
        if not entries or (is_all and is_last):
            return count
        is_last = is_all


def _is_small(entries: Sequence[Entry]) -> bool:
    """Whether the limit on bytes cannot have cut the batch short. A character takes at most four."""
    return 4 * sum(len(entry.body or "") for entry in entries) < BYTES_A_BATCH


def _ranges(entries: Sequence[Entry]) -> Iterator[str]:
    """Conditions for exactly these rows. An id that is missing between two may still be committed."""
    for _, numbered in groupby(enumerate(entries), lambda pair: pair[1].id - pair[0]):
        ids = [entry.id for _, entry in numbered]
        yield f"id BETWEEN {ids[0]} AND {ids[-1]}"


def _store(warehouse: Warehouse, environment_id: int, entries: Sequence[Entry]) -> None:
    reports: list[StatusReport] = []
    lines: list[ProcessLog] = []
    for entry in entries:
        given: dict[str, Any] = {}
        try:
            given = _parameters(warehouse, entry)
            if entry.writer == LOAD_STATUS.name:
                reports.append(read_report(given))
            else:
                lines.append(read_line(environment_id, given, _LEVELS[entry.writer])[0])
        except InvalidInput as cause:
            lines.append(_unreadable(warehouse, environment_id, entry, cause))
            if isinstance(cause, PastLimit) and entry.writer == LOAD_STATUS.name:
                # As over HTTP, a failure counts all the same, or the load's end would turn it green.
                reports += failures_among([given], read_report)
    write_delayed_reports(environment_id, reports)
    write_lines(lines)


def _parameters(warehouse: Warehouse, entry: Entry) -> dict[str, Any]:
    given = parse_json(entry.body or "", "It")
    if entry.writer not in _LEVELS or not isinstance(given, dict):
        raise InvalidInput("No writer of this version of Yres wrote it.")
    given["EventID"] = entry.key
    time = "DateTime" if entry.writer == LOAD_STATUS.name else "timestamp"
    given.setdefault(time, entry.written_at.replace(tzinfo=UTC))
    if "ETL_Date" in given:
        given["ETL_Date"] = _in_zone(given["ETL_Date"], warehouse)
    return given


def _in_zone(value: Any, warehouse: Warehouse) -> Any:
    """A time with no zone is by the warehouse's clock, as are those that the load stamps on its rows."""
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return value
    return moment if moment.tzinfo else moment.replace(tzinfo=warehouse.zone)


def _unreadable(warehouse: Warehouse, environment_id: int, entry: Entry, cause: InvalidInput) -> ProcessLog:
    """Its caller cannot be told, so the row is kept as an error in the process log."""
    given = {
        "EventID": entry.key,
        "timestamp": entry.written_at.replace(tzinfo=UTC),
        "callSource": f"Warehouse {warehouse.name}",
        "spName": entry.writer[:100],
        "spStep": UNREADABLE_STEP,
        "errorMessage": str(cause),
        "message1": entry.body,
    }
    return read_line(environment_id, given, Level.ERROR)[0]

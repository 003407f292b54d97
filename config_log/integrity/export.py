"""Writes a period's sealed rows as JSON lines that can be checked without Yres."""

import json
from collections.abc import Iterator
from datetime import datetime
from io import StringIO
from typing import Any

from config_log.integrity.logs import (
    AMENDMENTS,
    EVENTS,
    OUTCOMES,
    RECORD,
    ROWS_A_SEAL,
    Log,
    heading,
    unpack,
)
from config_log.integrity.sealing import seal_logs
from config_log.integrity.verifying import one_snapshot, seals
from config_log.models import Seal
from yres.lib.db.connections import query

# Events can be half a megabyte each.
ROWS_A_QUERY = ROWS_A_SEAL // 10
_CHARACTERS_A_PIECE = 64 * 1024

_KINDS = {EVENTS: "event", OUTCOMES: "load", AMENDMENTS: "amendment"}
_ENVIRONMENT = "SELECT name FROM config_log_environment WHERE id = r.environment_id"
_context = {EVENTS: {"environment": _ENVIRONMENT}, OUTCOMES: {"environment": _ENVIRONMENT}, AMENDMENTS: {}}


def add_context(log: Log, **queries: str) -> None:
    """Add fields for the export's reader, each from a query on the row `r`. No digest covers them."""
    _context[log].update(queries)


def export(start: datetime, end: datetime, environment_id: int | None = None) -> Iterator[str]:
    """The rows from `start` until just before `end`; then the chain, from their first seal to its head.

    One environment's export has no seals and no edits, since those tell of the rows of all environments.
    Each piece is one or more whole lines.
    """
    seal_logs()
    piece = StringIO()
    with one_snapshot():
        for line in _lines(start, end, environment_id):
            print(json.dumps(line), file=piece)
            if piece.tell() >= _CHARACTERS_A_PIECE:
                yield piece.getvalue()
                piece = StringIO()
    if piece.tell():
        yield piece.getvalue()


def _lines(start: datetime, end: datetime, environment_id: int | None) -> Iterator[dict[str, Any]]:
    first = None
    for log in _KINDS if environment_id is None else (EVENTS, OUTCOMES):
        for line in _rows(log, start, end, environment_id):
            first = min(filter(None, [first, line["seal"]]), default=None)
            yield line
    if first and environment_id is None:
        previous = Seal.objects.filter(number=first - 1).values_list("digest", flat=True).first() or ""
        for seal in seals(after=first - 1):
            link = {"heading": heading(seal, previous), "entries": seal.entries.hex()}
            yield {"kind": "seal", "seal": seal.number, "digest": seal.digest, **link}
            previous = seal.digest


def _rows(log: Log, start: datetime, end: datetime, environment_id: int | None) -> Iterator[dict[str, Any]]:
    period = f"{log.time} >= %(start)s AND {log.time} < %(end)s"
    if environment_id is not None:
        period += " AND environment_id = %(environment)s"
    bounds = {"start": start, "end": end, "environment": environment_id}
    [(after_id, last_id)] = query(f"SELECT min(id) - 1, max(id) FROM {log.table} WHERE {period}", bounds)
    fields = ", ".join(f"'{name}', ({value})" for name, value in _context[log].items())
    page = f"""
        SELECT id, {RECORD}, json_build_object({fields}) FROM (
            SELECT {log.columns} FROM {log.table} t WHERE id > %(after)s AND id <= %(last)s AND {period}
            ORDER BY id LIMIT {ROWS_A_QUERY}
        ) r ORDER BY id
    """
    seal, digests = None, {}
    while rows := query(page, bounds | {"after": after_id, "last": last_id}):
        for row_id, record, context in rows:
            if seal is None or row_id > seal.last_id:
                seal = Seal.objects.filter(log=log.name, last_id__gte=row_id).order_by("last_id").first()
                digests = {entry.row_id: entry.digest.hex() for entry in unpack(seal.entries)} if seal else {}
            # The digest is the sealed one, so a row that has changed since will not match it.
            proof = {"digest": digests.get(row_id), "seal": seal.number if seal else None}
            yield {"kind": _KINDS[log], "id": row_id, **context, "record": record, **proof}
        after_id = rows[-1][0]

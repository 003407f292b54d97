"""Reads the good loads that deadlines are judged by."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from yres.lib.db.statements import Statement, as_json

# A table may load every few minutes, so only this many tables' loads are in memory at once.
_TABLES_A_QUERY = 200


class GoodLoad(NamedTuple):
    """A streaming job's event counts as one that starts and finishes at its own time."""

    started_at: datetime
    finished_at: datetime
    id: int


class History(NamedTuple):
    # Of a period, with the last one before it and the first one after it, in the order of their starts.
    loads: list[GoodLoad]
    # When the table's first load of any outcome began.
    first_at: datetime | None


_good_loads = Statement("monitoring.alerts.deadlines", "good_loads")
_changed_tables = Statement("monitoring.alerts.deadlines", "changed_tables")
_decode = msgspec.json.Decoder(list[GoodLoad]).decode


def changed_tables(since: datetime) -> dict[int, datetime]:
    """By table, the earliest start of the loads that have ended, changed or been undone since then."""
    return dict(_changed_tables(since=since))


def histories(wanted: Sequence[tuple[int, datetime, datetime]]) -> Iterator[History]:
    """One for each table id, start and end, in their order."""
    for start in range(0, len(wanted), _TABLES_A_QUERY):
        for loads, first_at in _good_loads(wanted=as_json(wanted[start : start + _TABLES_A_QUERY])):
            yield History(_decode(loads), first_at)

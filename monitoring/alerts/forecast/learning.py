"""Keeps each table's habit up to date with its loads and its inputs."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zlib import crc32

import msgspec

from loadmanagement.tables.schedules import zone_named
from monitoring.alerts.deadlines.history import changed_tables
from monitoring.alerts.deadlines.policy import Policy
from monitoring.alerts.forecast.habits import HISTORY_SECONDS, MIN_LOADS, MOST_LOADS, Habit, Run, learn
from monitoring.alerts.forecast.models import LearnedHabit
from monitoring.alerts.latest_loads import Latest
from yres.lib.db.statements import Statement, as_array, as_json

# A sweep learns this many habits. The others wait, since one more load changes a habit little.
TABLES_A_SWEEP, _TABLES_A_QUERY = 750, 150
# An input's load changes its reader's habit only if it started over this long before the reader's last.
_NIGHT = timedelta(hours=12)
_NEVER = datetime.min.replace(tzinfo=UTC)


class Stored(NamedTuple):
    table_id: int
    basis: int | None
    learned_at: datetime
    habit: Habit | None


_runs = Statement("monitoring.alerts.forecast", "runs")
_habits = Statement("monitoring.alerts.forecast", "habits")
_write_habits = Statement("monitoring.alerts.forecast", "write_habits")
_decode_runs = msgspec.json.Decoder(list[Run]).decode
_decode_habits = msgspec.json.Decoder(list[Stored]).decode

Inputs = Mapping[int, Collection[int]]


def current_habits(
    tables: Mapping[int, Policy], loads: Mapping[int, Latest], inputs: Inputs, since: datetime, now: datetime
) -> dict[int, Habit]:
    """For those of the tables with a last good load that have enough history. `since` is the last sweep."""
    _outdate_rewritten(loads, inputs, since)
    ((text,),) = _habits()
    stored = {row.table_id: row for row in _decode_habits(text)}
    bases = {
        pk: crc32(f"{load.id} {tables[pk].zone} {sorted(inputs.get(pk, ()))}".encode())
        for pk, load in loads.items()
    }
    outdated = sorted(
        (stored[pk].learned_at if pk in stored else _NEVER, pk)
        for pk, basis in bases.items()
        if pk not in stored or stored[pk].basis != basis
    )
    chosen = [pk for _, pk in outdated[:TABLES_A_SWEEP]]
    for start in range(0, len(chosen), _TABLES_A_QUERY):
        batch = chosen[start : start + _TABLES_A_QUERY]
        runs = _read_runs({*batch, *(other for pk in batch for other in inputs.get(pk, ()))}, now)
        for pk in batch:
            of_inputs = {other: runs[other] for other in inputs.get(pk, ()) if other != pk}
            stored[pk] = Stored(pk, bases[pk], now, learn(runs[pk], of_inputs, zone_named(tables[pk].zone)))
        _write_habits(rows=as_json([stored[pk]._asdict() for pk in batch]))
    return {pk: row.habit for pk, row in stored.items() if row.habit and pk in loads}


def _outdate_rewritten(loads: Mapping[int, Latest], inputs: Inputs, since: datetime) -> None:
    """Reports that come late change a table's history, or its inputs', and leave its last load as it is."""
    if changed := changed_tables(since):
        rewritten = [
            pk
            for pk, load in loads.items()
            if changed.get(pk, load.happened_at) < load.happened_at
            or any(
                load.happened_at - changed[each] > _NIGHT for each in inputs.get(pk, ()) if each in changed
            )
        ]
        LearnedHabit.objects.filter(pk__in=rewritten).update(basis=None)


def _read_runs(table_ids: Collection[int], now: datetime) -> dict[int, list[Run]]:
    since = now - timedelta(seconds=HISTORY_SECONDS)
    rows = _runs(tables=as_array(table_ids), since=since, now=now, least=MIN_LOADS, most=MOST_LOADS)
    return {pk: _decode_runs(text) for pk, text in rows}

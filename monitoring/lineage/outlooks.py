"""Stores when each table and product will be late, so that health shows it also if sweeps stop."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import islice
from typing import NamedTuple
from uuid import UUID

import msgspec

from monitoring.alerts.deadlines import cycles
from monitoring.alerts.deadlines.excuses import Calendar, Excuses
from monitoring.alerts.deadlines.lateness import late_at, next_due_times
from monitoring.alerts.deadlines.policy import Policy
from monitoring.alerts.incidents.problems import Snapshot
from monitoring.lineage.digests import digest
from yres.lib.db.statements import Statement, as_array, as_json

DEADLINES_AHEAD = 30


class Basis(NamedTuple):
    """What an outlook is worked out from."""

    table_id: int
    product_id: int | None
    loaded_at: datetime | None
    terms: UUID
    late_since: datetime | None


_read_outlooks = Statement("monitoring.lineage", "read_outlooks")
_store_outlooks = Statement("monitoring.lineage", "store_outlooks")
_decode = msgspec.json.Decoder(list[tuple[Basis, int]]).decode


def store_outlooks(snapshot: Snapshot, late: dict[int, datetime], windows: UUID) -> None:
    """`late` says since when each late table is, and `windows` stands for the maintenance windows."""
    now, calendar = snapshot.now, Calendar()
    due_times: dict[UUID, list[datetime]] = {}

    @cache
    def terms_of(deadline: str, zone: str, max_age: int | None, excuses: Excuses) -> UUID:
        """A digest of a deadline with its excuses. Many tables share one, and so its `due_times`."""
        times = [] if max_age else _due_times(deadline, zone, excuses, now)
        due_times[terms := digest([deadline, zone, max_age, excuses.holidays, windows, times])] = times
        return terms

    ((rows,),) = _read_outlooks(now=now)
    stored = dict(_decode(rows))
    changed: dict[int | None, dict[Policy, Basis]] = defaultdict(dict)
    for product_id, table, late_since in _expected(snapshot, late):
        load = snapshot.good_loads.get(table.id)
        # A load that is dated ahead of our clock does not count yet.
        loaded_at = load.finished_at if load and load.finished_at and load.finished_at <= now else None
        terms = terms_of(table.deadline, table.zone, table.max_age_seconds, calendar.excuses(table))
        # An outlook whose basis is the same stays. Those that are left in `stored` are out of date.
        if not stored.pop(basis := Basis(table.id, product_id, loaded_at, terms, late_since), None):
            changed[product_id][table] = basis
    outlooks = [outlook for tables in changed.values() for outlook in _work_out(tables, now)]
    if outlooks or stored:
        _store_outlooks(
            outlooks=as_json(outlooks), due_times=as_json(due_times), gone=as_array(stored.values())
        )


def _expected(
    snapshot: Snapshot, late: dict[int, datetime]
) -> Iterator[tuple[int | None, Policy, datetime | None]]:
    """Each table that has a deadline, and each as a product holds it to one, with since when it is late."""
    yield from ((None, table, late.get(pk)) for pk, table in snapshot.tables.items() if table.is_expected)
    waited_for = {
        (pk, table.policy.id): table.due_at
        for pk, (_, tables) in snapshot.late_products.items()
        for table in tables
    }
    for product, table_ids in snapshot.products.values():
        if product.is_expected:
            for pk in snapshot.tables.keys() & table_ids:
                yield product.id, snapshot.tables[pk].under(product), waited_for.get((product.id, pk))


def _due_times(deadline: str, zone: str, excuses: Excuses, now: datetime) -> list[datetime]:
    def coming(cycle: cycles.Cycle) -> Iterator[datetime]:
        while True:
            cycle = cycles.after(cycle)
            yield cycle.ends_at

    last = cycles.last_cycle(deadline, zone, now)
    return [last.ends_at, *(at for at in islice(coming(last), DEADLINES_AHEAD) if not excuses.at(at))]


def _work_out(tables: dict[Policy, Basis], now: datetime) -> Iterator[dict[str, object]]:
    on_time = [table for table, basis in tables.items() if not basis.late_since]
    due = next_due_times(on_time, now)
    missing = late_at((table, due[table.id]) for table in on_time if not table.max_age_seconds)
    for table, basis in tables.items():
        at = basis.late_since or due[table.id]
        is_late_then = basis.late_since or table.max_age_seconds or (table.id, at) in missing
        yield basis._asdict() | {
            "late_at": at if is_late_then else None,
            "max_age_seconds": table.max_age_seconds,
        }

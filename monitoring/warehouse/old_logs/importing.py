"""`yres warehouse import-history`, from the first row that is read to the last that is stored."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Protocol, TypeVar

from django.db import Error
from django.utils import timezone

from config_log.models import Environment, EventLog, ProcessLog
from config_log.process_log.lines import write_lines
from loadmanagement.loads.audit_keys import MAX_KEY_TO_PASS
from loadmanagement.loads.locked_loads import TableGone
from loadmanagement.loads.timeouts import DEFAULT_TIMEOUT, time_out_workflows
from monitoring.warehouse.connections import Warehouse, record_change
from monitoring.warehouse.errors import WarehouseError
from monitoring.warehouse.old_logs import ids, storing
from monitoring.warehouse.old_logs.rows import (
    place_of,
    place_of_run,
    read_old_event,
    read_old_line,
    without_unknown,
)
from monitoring.warehouse.old_logs.runs import OldRun
from monitoring.warehouse.old_logs.source import (
    EVENTS,
    LINES,
    LOADS,
    STARTS,
    STEPS,
    TABLES,
    Fields,
    OldTable,
    Source,
)
from monitoring.warehouse.old_logs.staging import StagedRun, Staging
from yres.lib.db.connections import is_outage
from yres.lib.errors import InvalidInput
from yres.lib.input.text import clean
from yres.lib.wording import counted

ROWS_A_BATCH = 10_000
_LINES_A_BATCH = 1000

Logged = TypeVar("Logged", ProcessLog, EventLog)


class Listener(Protocol):
    def progress(self, stage: str, done: int, total: int | None = None) -> None: ...

    def warn(self, warning: str) -> None: ...


class Import:
    def __init__(
        self, warehouse: Warehouse, listener: Listener, *, since: datetime | None, dry_run: bool, actor: str
    ) -> None:
        self.warehouse, self.listener = warehouse, listener
        self.since, self.dry_run, self.actor = since, dry_run, actor
        self.environment_id = Environment.objects.named(warehouse.environment).pk
        # How many runs, loads, steps, lines and events were new, runs "waiting", and rows "left out".
        self.counts: Counter[str] = Counter()
        self._highest_id = 0

    def run(self) -> Counter[str]:
        with closing(Staging()) as staging:
            with self.warehouse.session() as connection:
                source = Source(connection, self._reject)
                self._check(source)
                # An old system that is still in use adds a run's steps before it ends the run's load. Read in
                # this order, a load that has ended has all of its steps.
                for table in (LOADS, STARTS, STEPS):
                    for fields in self._read(source, table, self.since if table is STEPS else None):
                        self._stage(staging, table, fields)
                lines = partial(read_old_line, self.environment_id)
                self.counts["lines"] = self._copy(source, LINES, lines, write_lines)
                events = partial(read_old_event, self.environment_id, f"Warehouse {self.warehouse.name}")
                self.counts["events"] = self._copy(source, EVENTS, events, _write_events)
            staging.sort()
            self._reserve_ids()
            self._store_runs(staging)
        if not self.dry_run:
            time_out_workflows(timezone.now())
            name, environment = self.warehouse.name, self.warehouse.environment
            record_change(name, environment, "IMPORT_HISTORY", describe(self.counts), self.actor)
        return self.counts

    def _check(self, source: Source) -> None:
        missing = [str(table) for table in TABLES if not source.has(table)]
        problem = f"Warehouse {self.warehouse.name} has no {', '.join(missing)} that Yres may read."
        if len(missing) == len(TABLES):
            raise WarehouseError(problem)
        if missing:
            self.listener.warn(problem)

    def _reject(self, place: str, cause: str, rows: int = 1) -> None:
        self.counts["left out"] += rows
        self.listener.warn(f"{place}: {cause}")

    def _read(self, source: Source, table: OldTable, since: datetime | None) -> Iterator[Fields]:
        for number, fields in enumerate(source.read(table, since), 1):
            if number % _LINES_A_BATCH == 0:
                self.listener.progress(f"Reading {table}", number)
            yield fields

    def _stage(self, staging: Staging, table: OldTable, fields: Fields) -> None:
        # Warehouse rows also carry the ids of loads that are left out.
        if isinstance(old_id := fields.get("RowId"), int):
            self._highest_id = max(self._highest_id, old_id)
        try:
            staging.add(table, without_unknown(self.warehouse.name, self.environment_id, table, fields))
        except InvalidInput as cause:
            self._reject(place_of(table, fields), str(cause))

    def _copy(
        self,
        source: Source,
        table: OldTable,
        read: Callable[[Fields], Logged],
        write: Callable[[list[Logged]], object],
    ) -> int:
        """Copy a log whose rows stand alone, and say how many were new."""

        def readable() -> Iterator[Logged]:
            for fields in self._read(source, table, self.since):
                try:
                    yield read(fields)
                except InvalidInput as cause:
                    self._reject(place_of(table, fields), str(cause))

        count, rows = 0, readable()
        while batch := {row.event_key: row for row in islice(rows, _LINES_A_BATCH)}:
            stored = type(next(iter(batch.values()))).objects.filter(event_key__in=batch)
            for key in stored.values_list("event_key", flat=True):
                del batch[key]
            if not self.dry_run:
                write(list(batch.values()))
            count += len(batch)
        return count

    def _reserve_ids(self) -> None:
        if self._highest_id > MAX_KEY_TO_PASS:
            self.listener.warn(
                f"The highest old load id is {self._highest_id}. Yres does not move its ids past a billion "
                "by itself, since int columns would overflow. If yours are bigint, run "
                f"`yres audit-keys start-at {self._highest_id + ids.ROOM_FOR_OLD_IDS}`."
            )
        elif not self.dry_run:
            ids.reserve_ids(self.warehouse.name, self._highest_id, actor=self.actor)

    def _store_runs(self, staging: Staging) -> None:
        for run, size in staging.runs_across(self.since):
            self._reject(place_of_run(run, size), "It began before --since, and went on after it.", size)
        done, total = 0, staging.size(self.since)
        for batch in _batches(staging.runs(self.since)):
            self._store(staging, batch)
            done += sum(run.size for run in batch)
            self.listener.progress("Checking" if self.dry_run else "Storing", done, total)

    def _store(self, staging: Staging, batch: list[StagedRun]) -> None:
        name, recently = self.warehouse.name, timezone.now() - DEFAULT_TIMEOUT
        # A batch that fails is tried again in halves, and would list its bad rows twice. So they wait here.
        rejected: list[tuple[str, str, int]] = []

        def reject(place: str, cause: str, rows: int = 1) -> None:
            rejected.append((place, cause, rows))

        runs = [OldRun(staging, staged, reject) for staged in batch]
        ended = [run for run in runs if not run.is_under_way(recently)]
        try:
            if self.dry_run:
                self.counts += storing.count_only(name, self.environment_id, ended)
            else:
                self.counts += storing.store(name, self.environment_id, ended, ids.reserved_ids(name))
            self.counts["waiting"] += len(runs) - len(ended)
        except (Error, InvalidInput, TableGone) as error:
            if is_outage(error):
                raise
            if len(batch) > 1:
                self._store(staging, batch[: len(batch) // 2])
                self._store(staging, batch[len(batch) // 2 :])
                return
            rejected.clear()
            runs[0].leave_out(clean(str(error).partition("\n")[0]) or "Its table was merged just then.")
        for why in rejected:
            self._reject(*why)


def describe(counts: Counter[str]) -> str:
    kinds = ("runs", "loads", "steps", "lines", "events")
    return ", ".join(counted(counts[kind], kind.removesuffix("s")) for kind in kinds)


def _batches(runs: Iterable[StagedRun]) -> Iterator[list[StagedRun]]:
    batch: list[StagedRun] = []
    size = 0
    for run in runs:
        batch.append(run)
        if (size := size + run.size) >= ROWS_A_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _write_events(events: list[EventLog]) -> None:
    EventLog.objects.bulk_create(events, ignore_conflicts=True)

"""Stores the results of tests of a table's data. `views.sql` says which failures still count."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

from django.db import IntegrityError, transaction
from django.utils import timezone
from msgspec import Struct
from msgspec.structs import asdict

from loadmanagement.models import UsedTable
from loadmanagement.tables.names import TableName
from loadmanagement.tables.references import Reference, References
from loadmanagement.tables.registry import Registry
from monitoring.alerts import cleanup
from monitoring.alerts.models import Progress
from monitoring.lineage.models import Check, CheckResult
from yres.lib.db.connections import renew_plans
from yres.lib.db.statements import Statement, as_json
from yres.lib.errors import InvalidInput, Unreadable
from yres.lib.input.names import fold, name_key

OUTSIDE_RESULTS_LAST = timedelta(days=30)

_remove_old_results = Statement("monitoring.lineage", "remove_old_results")
_store_checks = Statement("monitoring.lineage", "store_checks")
_store_results = Statement("monitoring.lineage", "store_results")
_failing_checks = Statement("monitoring.lineage", "failing_checks")
_dismiss_check = Statement("monitoring.lineage", "dismiss_check")


class Result(Struct, kw_only=True):
    """One result of a check. Its text must be safe to store."""

    # A name as in a report registers its table if that is new. A reference may mean an outside dataset.
    table: TableName | Reference
    check: str
    passed: bool
    at: datetime
    severity: str = CheckResult.Severity.ERROR
    failing_rows: int | None = None
    log: str | None = None
    event_id: str | None = None
    run_key: UUID | None = None


class Recorded(NamedTuple):
    # For each result. None is an outside dataset.
    table_ids: list[int | None]
    # How many were no repeats.
    stored: int
    warnings: list[str]


class FailingCheck(NamedTuple):
    table_id: int
    name: str
    failing_rows: int | None
    at: datetime
    heard_at: datetime


def read_severity(value: Any) -> str:
    word = fold(str(value))
    if word not in ("error", "warn", "warning"):
        raise Unreadable("is neither error nor warn, and counts as error")
    return CheckResult.Severity.ERROR if word == "error" else CheckResult.Severity.WARN


def record_results(environment_id: int, results: Sequence[Result]) -> Recorded:
    """Commits by itself, so call it before taking any lock."""
    if not results:
        return Recorded([], 0, [])
    try:
        return _record(environment_id, results)
    except IntegrityError:
        # One of the tables was merged into another just now.
        return _record(environment_id, results)


def _record(environment_id: int, results: Sequence[Result]) -> Recorded:
    tables, warnings = _find_tables(environment_id, {result.table for result in results})
    checks: dict[UUID, dict[str, Any]] = {}
    rows = []
    for result in results:
        table_id = tables[result.table]
        dataset = result.table.name if isinstance(result.table, Reference) and table_id is None else ""
        key = _key(environment_id, table_id, dataset, result.check)
        check = {"environment_id": environment_id, "table_id": table_id, "dataset": dataset}
        checks.setdefault(key, check | {"key": key, "name": result.check})
        # A sender that uses one id for a whole run may still change its mind.
        event_key = result.event_id and name_key(environment_id, result.event_id, str(result.passed))
        rows.append(asdict(result) | {"key": key, "event_key": event_key})
    with transaction.atomic():
        renew_plans(len(rows))
        _store_checks(checks=as_json(list(checks.values())))
        ((stored,),) = _store_results(environment=environment_id, results=as_json(rows), now=timezone.now())
    return Recorded([tables[result.table] for result in results], stored, warnings)


def _find_tables(
    environment_id: int, tables: Collection[TableName | Reference]
) -> tuple[dict[TableName | Reference, int | None], list[str]]:
    found: dict[TableName | Reference, int | None] = {}
    names = [name for name in tables if isinstance(name, TableName)]
    registry = Registry(environment_id, names)
    registry.register_new(unplannable=names)
    for name in names:
        found[name], *others = registry.matches(name)
        if others:
            raise InvalidInput(
                f"Target {name.target!r} fits several tables. Give Source_system, Schema and Table."
            )
    if referred := [reference for reference in tables if isinstance(reference, Reference)]:
        references = References.near(environment_id, {name for each in referred for name in each.names})
        found |= {reference: references.find(reference) for reference in referred}
    return found, [warning for warnings in registry.warnings.values() for warning in warnings]


def _key(environment_id: int, table_id: int | None, dataset: str, name: str) -> UUID:
    return name_key(environment_id, str(table_id or ""), dataset, name)


def failing_checks() -> list[FailingCheck]:
    """Those of severity `error`, in all environments."""
    return list(map(FailingCheck._make, _failing_checks()))


def dismiss_checks(table_id: int, names: Iterable[str], now: datetime) -> None:
    """Let these failed checks of a table lapse until their next result."""
    for name in names:
        _dismiss_check(table=table_id, name=name, now=now)


@transaction.atomic
def remove_old_results(now: datetime) -> int:
    """The sweep's chore. A table's results are kept for as long as retention keeps its loads."""
    progress = Progress.objects.lock("old check results")
    if progress.at and now - progress.at < cleanup.EVERY:
        return 0
    ((removed,),) = _remove_old_results(outside_before=now - OUTSIDE_RESULTS_LAST, limit=cleanup.BATCH)
    # If there is more, the next sweep goes on.
    if removed < cleanup.BATCH:
        progress.reach(now)
    return int(removed)


def adopt_checks() -> None:
    """Give the checks of an outside dataset to the table that has appeared for it."""
    references_of = cache(References.of)
    for check in Check.objects.filter(table=None):
        if (table_id := references_of(check.environment_id).find(Reference(check.dataset))) is not None:
            _move(check, table_id)


def move_checks(table: UsedTable, into: UsedTable, **signal: Any) -> None:
    """Receives `merging`."""
    for check in Check.objects.filter(table=table):
        _move(check, into.pk)


@transaction.atomic
def _move(check: Check, table_id: int) -> None:
    key = _key(check.environment_id, table_id, "", check.name)
    if same := Check.objects.filter(key=key).first():
        check.results.filter(event_key__in=same.results.values("event_key")).update(event_key=None)
        check.results.update(of_check=same)
        check.delete()
    else:
        Check.objects.filter(pk=check.pk).update(key=key, table_id=table_id, dataset="")

"""Finds the execution that an SSIS event belongs to, and makes it or completes it."""

from typing import NamedTuple
from uuid import UUID

from monitoring.adapters.ssis.events import EventKind, SsisEvent
from yres.lib.db.statements import Statement, as_json, query_text
from yres.lib.errors import InvalidInput
from yres.lib.input.names import name_key

_ATTRIBUTES = (
    "package_name",
    "package_id",
    "version_build",
    "machine_name",
    "user_name",
    "server_execution_id",
)
_COLUMNS = query_text("monitoring.adapters.ssis", "execution_columns")

_find_by_key = Statement("monitoring.adapters.ssis", "find_execution", columns=_COLUMNS, column="run_key")
_find_by_id = Statement("monitoring.adapters.ssis", "find_execution", columns=_COLUMNS, column="id")
_store_execution = Statement(
    "monitoring.adapters.ssis",
    "store_execution",
    columns=_COLUMNS,
    attributes=", ".join(f"{name} = coalesce(excluded.{name}, e.{name})" for name in _ATTRIBUTES),
)
_next_load_ids = Statement("loadmanagement.loads", "next_load_ids")


class Execution(NamedTuple):
    """A part of a `PackageExecution`."""

    id: int
    run_key: UUID
    pipeline_id: str
    package_name: str | None
    package_id: str | None
    user_name: str | None
    has_begun: bool
    has_children: bool


def execution_of(environment_id: int, event: SsisEvent) -> tuple[Execution, Execution | None]:
    """The event's execution, and the parent that a begin event names."""
    if (guid := event.get("pipeline_id")) is not None:
        known = _find(_find_by_key, environment_id, name_key(environment_id, guid))
    elif (known := _find(_find_by_id, environment_id, event.get("log_id"))) is None:
        raise InvalidInput(f"ExecutionLogID {event.get('log_id')} is not known. Send ExecutionInstanceGUID.")
    begins = event.kind is EventKind.BEGIN
    parent = _parent(environment_id, event, known) if begins else None
    if known and (known.has_begun or not begins):
        return known, parent

    # Any event makes the execution: a package that fails validation raises errors and never begins.
    row = {name: event.get(name) for name in _ATTRIBUTES} | {
        "id": known.id if known else _next_load_ids(count=1)[0][0],
        "environment_id": environment_id,
        "run_key": known.run_key if known else name_key(environment_id, guid),
        "pipeline_id": known.pipeline_id if known else guid,
        "parent_id": parent and parent.id,
        "started_at": event.get("started_at") or event.at,
        "has_begun": begins,
    }
    # With no row back, another call has stored it just before us.
    (stored,) = _store_execution(execution=as_json(row)) or _find_by_key(
        environment=environment_id, value=row["run_key"]
    )
    return Execution(*stored), parent


def _parent(environment_id: int, event: SsisEvent, own: Execution | None) -> Execution | None:
    if (parent_id := event.get("parent_id")) is None:
        return None
    parent = None if own and own.id == parent_id else _find(_find_by_id, environment_id, parent_id)
    if parent is None:
        event.reading.set_aside("ParentExecutionLogID", parent_id, "names no other execution")
    return parent


def _find(statement: Statement, environment_id: int, value: UUID | int) -> Execution | None:
    return next(map(Execution._make, statement(environment=environment_id, value=value)), None)

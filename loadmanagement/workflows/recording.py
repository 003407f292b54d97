"""Finds workflows, and records what they say of themselves."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import msgspec

from loadmanagement.loads.evidence import Event, Evidence, Outcome, absorb
from loadmanagement.models import Workflow
from yres.lib.causes import stored_essence
from yres.lib.db.statements import Row, Statement, as_array, as_json
from yres.lib.input.names import name_key

_find_workflows = Statement("loadmanagement.workflows", "find_workflows")
_create_workflows = Statement("loadmanagement.workflows", "create_workflows")
_hear_from_workflows = Statement("loadmanagement.workflows", "hear_from_workflows")
# The columns that `record` sets.
_RECORDED = (
    *("evidence", "name", "started_at", "finished_at", "heard_at"),
    *("failure_kind", "failed_at", "error", "error_essence"),
)
_write_workflows = Statement(
    "loadmanagement.workflows",
    "write_workflows",
    columns=", ".join(_RECORDED),
    new_values=", ".join(f"new.{column}" for column in _RECORDED),
)

# A workflow that was heard from this recently is not written again.
_RECENTLY = timedelta(seconds=0.25)


class KnownWorkflow(NamedTuple):
    id: int
    key: UUID
    external_id: str
    finished_at: datetime | None
    heard_at: datetime
    # The call that found it has just made it.
    is_new: bool = False


def find(keys: Collection[UUID]) -> dict[UUID, KnownWorkflow]:
    return _by_key(_find_workflows(keys=as_array(keys))) if keys else {}


def find_or_create(
    environment_id: int, first_seen: dict[str, datetime], now: datetime
) -> dict[UUID, KnownWorkflow]:
    """The workflows with the ids in `first_seen`, by key. Naming a workflow is enough to make it exist."""
    names: dict[UUID, str] = {}
    for name in first_seen:
        names.setdefault(name_key(environment_id, name), name)
    found = find(names)
    if missing := names.keys() - found.keys():
        new = [
            {"key": key, "external_id": names[key], "started_at": first_seen[names[key]]} for key in missing
        ]
        found |= _by_key(_create_workflows(environment=environment_id, workflows=as_json(new), now=now))
        # Those that another writer made just before us.
        found |= find(missing - found.keys())
    return found


def _by_key(rows: list[Row]) -> dict[UUID, KnownWorkflow]:
    return {row[1]: KnownWorkflow(*row) for row in rows}


def lock(workflow_ids: Collection[int]) -> dict[int, Workflow]:
    rows = Workflow.objects.select_for_update(no_key=True).filter(pk__in=workflow_ids).order_by("pk")
    return {workflow.pk: workflow for workflow in rows}


def hear_from(last_heard: Mapping[int, datetime | None], now: datetime) -> None:
    """Keep the planned loads of these workflows alive. A busy one's row is not written for every report."""
    if due := [pk for pk, heard_at in last_heard.items() if not heard_at or heard_at < now - _RECENTLY]:
        _hear_from_workflows(workflows=as_array(due), now=now)


def record(workflow: Workflow, event: Event, *, ends: bool, now: datetime) -> None:
    """Take in one of a locked workflow's own reports. Only its end closes it, whatever the status."""
    evidence = absorb(msgspec.convert(workflow.evidence, Evidence), event)
    if ends:
        evidence = absorb(evidence, Event(event.at, outcome=Outcome.SUCCESS))
    verdict = evidence.verdict
    workflow.evidence = msgspec.to_builtins(evidence)
    workflow.name = evidence.details.get("pipeline_name", workflow.name)
    workflow.started_at = evidence.started_at or min(workflow.started_at, event.at)
    workflow.finished_at = evidence.succeeded_at
    workflow.failure_kind, workflow.error = (verdict.kind, verdict.error) if verdict else (None, None)
    workflow.error_essence = stored_essence(workflow.error)
    workflow.failed_at = evidence.failures[-1].at if evidence.failures else None
    workflow.heard_at = now


def save(workflows: Collection[Workflow]) -> None:
    """Store what `record` has taken in."""
    if workflows:
        rows = [{name: getattr(workflow, name) for name in ("id", *_RECORDED)} for workflow in workflows]
        _write_workflows(workflows=as_json(rows), ids=as_array(workflow.pk for workflow in workflows))

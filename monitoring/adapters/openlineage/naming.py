"""Tells the registry what events say of tables' names: symlinks, renames, and names that are used again."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from loadmanagement.tables import aliases
from loadmanagement.tables.names import TableName
from monitoring.adapters.openlineage.events import RunEvent


def stretches(events: Sequence[RunEvent], limit: int) -> Iterator[list[RunEvent]]:
    """The events in order, cut after `limit` and before each that may change what a name has meant so far."""
    stretch: list[RunEvent] = []
    used: set[TableName] = set()
    for event in events:
        is_new_meaning = any(
            output.renamed_from or (output.lifecycle == "CREATE" and output.dataset.table in used)
            for output in event.outputs
        )
        if stretch and (is_new_meaning or len(stretch) == limit):
            yield stretch
            stretch, used = [], set()
        stretch.append(event)
        used.update(output.dataset.table for output in event.outputs if output.lifecycle != "CREATE")
    if stretch:
        yield stretch


def learn_names(environment_id: int, events: Iterable[tuple[RunEvent, datetime]]) -> None:
    """Call this with one stretch of events and their times, before their reports are written."""
    created: dict[tuple[TableName, ...], datetime] = {}
    linked: list[tuple[TableName, ...]] = []
    for event, at in events:
        for output in event.outputs:
            names = (output.dataset.table, *output.symlinks)
            # Until the run completes, the rename may still fail.
            if output.renamed_from and event.type == "COMPLETE":
                aliases.rename(environment_id, output.renamed_from, names[0], at)
            elif not output.is_load:
                continue
            if output.lifecycle == "CREATE":
                created[names] = max(at, created.get(names, at))
            if output.symlinks:
                linked.append(names)
    used_before = aliases.former_names(environment_id, (names[0] for names in created))
    for names, at in created.items():
        if names[0] in used_before:
            aliases.created(environment_id, names[0], at, symlinks=names[1:])
    if linked:
        aliases.same_table(environment_id, linked)

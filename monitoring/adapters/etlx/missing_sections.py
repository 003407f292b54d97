"""Finds the sections that a log should have had. ETLX leaves out a section that failed as a whole."""

from collections.abc import Collection
from datetime import datetime

from yres.lib.db.statements import Statement, query_text
from yres.lib.input.names import fold

# How far back to look for an execution that had one of the same sections.
_EXECUTIONS = 50
_EARLIER = query_text("monitoring.adapters.etlx", "earlier_sections").format(executions=_EXECUTIONS)

_find_keys_of_last_time = Statement("monitoring.adapters.etlx", "find_keys_of_last_time", earlier=_EARLIER)
_find_last_items = Statement("monitoring.adapters.etlx", "find_last_items", earlier=_EARLIER)


def missing_sections(
    environment_id: int, pipeline: str, start: datetime, present: Collection[str], named: list[str] | None
) -> dict[str, list[str]]:
    """The keys that are not `present`, each with the items that it loaded last time.

    Expected are the `named` keys, or else those of the pipeline's last execution before `start`.
    """
    earlier = {"environment": environment_id, "pipeline": pipeline, "start": start}
    if named is None:
        named = sorted(key for (key,) in _find_keys_of_last_time(**earlier, present=list(present)))
    found = set(map(fold, present))
    return {
        key: [item for (item,) in _find_last_items(**earlier, section=key)]
        for key in named
        if fold(key) not in found
    }

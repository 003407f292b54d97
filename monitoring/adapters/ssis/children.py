"""Tells a package's own events from those of its children, which SSIS also hands to the parent's handlers.

Ids do not tell them apart, since packages that were copied from one template share them. But the child's
handler runs first, so Yres already has the same event from the child.
"""

from datetime import timedelta

from monitoring.adapters.ssis.events import EventKind, SsisEvent
from monitoring.adapters.ssis.stored_executions import Execution
from monitoring.ingest.reports import StatusReport
from yres.lib.db.statements import Statement, as_array, as_json
from yres.lib.input.names import fold

_find_descendants = Statement("monitoring.adapters.ssis", "find_descendants")
_find_same_step = Statement("monitoring.adapters.ssis", "find_same_step")

# How long after the child's handler the parent's may run. The child's may be waiting for Yres.
_DELAY = timedelta(minutes=5)
# An error is left out, since a child's error is also an error of its parent.
_BUBBLING = (EventKind.TASK_START, EventKind.TASK_END, EventKind.VARIABLE)


def is_from_a_child(execution: Execution, event: SsisEvent, report: StatusReport) -> bool:
    if event.kind not in _BUBBLING or not execution.has_children:
        return False
    children = {key: fold(name or "") for key, name in _find_descendants(execution=execution.id)}
    if event.is_of_package:
        source = fold(event.get("source_name") or "")
        return source != fold(execution.package_name or "") and source in children.values()
    same = _find_same_step(
        runs=as_array(children),
        at=event.at,
        earliest=event.at - _DELAY,
        latest=event.at + _DELAY,
        step=report.step,
        log=report.step_log,
        metrics=as_json(report.metrics),
    )
    return bool(same)

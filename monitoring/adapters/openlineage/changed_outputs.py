"""An output that a run drops, truncates, alters or renames is no load, whichever of its events says so."""

from collections.abc import Sequence
from uuid import UUID

from monitoring.adapters.openlineage.datasets import Output
from monitoring.adapters.openlineage.events import RunEvent
from monitoring.adapters.openlineage.reports import output_report, skip_report
from monitoring.ingest.reports import StatusReport
from monitoring.models import LS_Trans


def skip_false_loads(events: Sequence[tuple[UUID, RunEvent, StatusReport]]) -> list[StatusReport]:
    """The reports that skip the loads of outputs which their runs only changed.

    One event of a run may list an output without saying that it is dropped. That makes a load, which the
    run's COMPLETE would turn green. Each event comes with its run's key and its `run_report`.
    """
    if not events:
        return []
    outputs = [(key, own, output) for key, event, own in events for output in event.outputs]
    steps = LS_Trans.objects.filter(run__key__in={key for key, _, _ in events})
    said = set(steps.filter(step__startswith="Output").values_list("run__key", "event_key"))
    said |= {(key, output_report(own, output).event_key) for key, own, output in outputs}

    def was_listed(key: UUID, own: StatusReport, output: Output, lifecycle: str) -> bool:
        """Every change has the same event key, so DROP stands for all four."""
        report = output_report(own, Output(dataset=output.dataset, lifecycle=lifecycle))
        return (key, report.event_key) in said

    return [
        skip_report(own, "The run changes this dataset, and loads nothing into it.", output.dataset)
        for key, own, output in outputs
        if all(was_listed(key, own, output, lifecycle) for lifecycle in ("", "DROP"))
        and not any(was_listed(key, own, output, lifecycle) for lifecycle in ("CREATE", "OVERWRITE"))
    ]

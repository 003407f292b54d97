"""What Yres has already of some old runs, from an earlier import or because they reported to it too."""

from collections.abc import Iterator, Sequence
from uuid import UUID

from loadmanagement.loads.audit_keys import live_and_purged
from monitoring.models import ImportedLoad, ImportedRun, LS_Pipeline, LS_Trans
from monitoring.warehouse.old_logs.runs import OldRun, StoredStep
from yres.lib.db.statements import Insert
from yres.lib.input.names import name_key

_note_loads = Insert(ImportedLoad, ["load_id", "environment_id", "warehouse", "old_id"])
_note_runs = Insert(ImportedRun, ["key", "warehouse", "rows", "last_at"])


def new_runs(warehouse: str, environment_id: int, runs: Sequence[OldRun]) -> list[OldRun]:
    """Those that have rows to import, cut down to those rows. What cannot be imported is listed."""
    old_ids = [load.row.old_id for run in runs for load in run.loads if load.row]
    stored = ImportedLoad.objects.filter(warehouse=warehouse, old_id__in=old_ids)
    stored_ids = set(stored.values_list("old_id", flat=True))
    keys = _keys(environment_id, runs)
    imported = ImportedRun.objects.in_bulk(keys.values())
    known: set[object] = {*imported}
    known.update(LS_Pipeline.objects.filter(key__in=keys.values()).values_list("key", flat=True))
    for loads in live_and_purged(run_key__in=keys.values()):
        known.update(loads.values_list("run_key", flat=True))
    new = []
    for run in runs:
        earlier = imported.get(keys.get(run))
        if earlier and earlier.warehouse == warehouse:
            if (earlier.rows, earlier.last_at) == (run.staged.size, run.staged.last_at):
                continue
            # A run that loads one table after another, or an id that every night uses, goes on.
            run.stored_steps = _steps_of(earlier.key)
            run.keep_new_loads(stored_ids, earlier.last_at)
        elif keys.get(run) in known:
            run.leave_out("Yres has a run of this name, which is left as it is.")
            continue
        else:
            run.keep_new_loads(stored_ids, None)
        run.list_repeated_starts()
        if run.first or run.loads:
            new.append(run)
    return new


def note_imported(warehouse: str, environment_id: int, runs: Sequence[OldRun]) -> None:
    loads = (load for run in runs for load in run.loads)
    _note_loads([(load.id, environment_id, warehouse, load.row and load.row.old_id) for load in loads])
    keys = _keys(environment_id, runs)
    ImportedRun.objects.filter(pk__in=[keys[run] for run in keys if run.stored_steps is not None]).delete()
    _note_runs([(key, warehouse, run.staged.size, run.staged.last_at) for run, key in keys.items()])


def _keys(environment_id: int, runs: Sequence[OldRun]) -> dict[OldRun, UUID]:
    return {run: name_key(environment_id, run.pipeline_id) for run in runs if run.pipeline_id}


def _steps_of(run_key: UUID) -> Iterator[StoredStep]:
    steps = LS_Trans.objects.filter(run__key=run_key).order_by("datetime")
    yield from steps.values_list("datetime", "step", "status", "rows").iterator()

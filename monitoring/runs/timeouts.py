"""The sweep's chores for runs."""

from datetime import datetime

from django.db import transaction
from django.db.models import F

from config_log.models import Environment
from loadmanagement.loads.mending import Changes
from loadmanagement.loads.statuses import FailureKind, Status
from loadmanagement.loads.timeouts import DEFAULT_TIMEOUT, SILENCE
from monitoring.ingest.locked_runs import hand_down_workflows
from monitoring.models import LS_Pipeline
from monitoring.runs.statuses import store_statuses


@transaction.atomic
def time_out_runs(now: datetime) -> int:
    """Fail the silent runs that have no table. Other runs end when their loads or their workflow do."""
    silent = LS_Pipeline.objects.filter(
        has_loads=False, own_status=Status.RUNNING, heard_at__lte=now - DEFAULT_TIMEOUT
    )
    # One that is locked is reporting at this moment.
    free = silent.exclude(workflow__key=F("key")).select_for_update(
        no_key=True, skip_locked=True, of=["self"]
    )
    keys = set(free.values_list("key", flat=True))
    LS_Pipeline.objects.filter(key__in=keys).update(
        own_status=Status.FAILED, failure_kind=FailureKind.TIMED_OUT, error=SILENCE, finished_at=now
    )
    store_statuses(Changes(run_keys=keys), locked_runs=keys)
    return len(keys)


@transaction.atomic
def adopt_orphans(now: datetime) -> int:
    """Give recent runs their parent's workflow. When both first report at once, neither sees the other."""
    orphans = LS_Pipeline.objects.filter(
        environment__in=Environment.objects.all(), datetime__gte=now - DEFAULT_TIMEOUT, workflow=None
    )
    parents = LS_Pipeline.objects.filter(key__in=orphans.values("parent_key"), workflow__isnull=False)
    if workflow_ids := dict(parents.values_list("key", "workflow_id")):
        hand_down_workflows(workflow_ids)
        store_statuses(Changes(workflow_ids=set(filter(None, workflow_ids.values()))))
    return len(workflow_ids)

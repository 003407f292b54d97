"""What inboxes mean for incidents."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Least

from loadmanagement.loads.statuses import FailureKind
from loadmanagement.models import LoadLog
from monitoring.alerts.incidents.problems import Problem, Snapshot
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.models import Symptom
from monitoring.alerts.progress import STOPPED_AFTER, has_stopped, last_sweep
from monitoring.models import Inbox
from yres.lib.causes import Cause
from yres.lib.input.parameters import MAX_CLOCK_LEAD

# However often the sweep runs, one collection may take this long to connect.
_LEAST_PATIENCE = timedelta(seconds=20)
_SILENT = "No worker has tried to read it. Check that YRES_WAREHOUSE_{} is set for the worker and for beat."


def mind_inboxes(snapshot: Snapshot, problems: list[Problem]) -> list[Problem]:
    """Add the inboxes that are not being collected, and hold back the failures that one may still undo."""
    if not (inboxes := list(Inbox.objects.all())):
        return problems
    patience = max(timedelta(seconds=STOPPED_AFTER * settings.SWEEP_SECONDS), _LEAST_PATIENCE)
    # Right after Yres itself was down, the collection has yet to have its turn.
    was_down = has_stopped(last_sweep(), snapshot.now)
    stalled = [
        inbox
        for inbox in inboxes
        if snapshot.now - inbox.collected_at > patience and (inbox.error or not was_down)
    ]
    readable = [inbox for inbox in inboxes if not (inbox.error or inbox in stalled)]
    held_back = _awaiting(
        readable, [p.load_id for p in problems if p.kind == IncidentKind.FAILED and p.load_id]
    )
    kept = [p for p in problems if not (p.kind == IncidentKind.FAILED and p.load_id in held_back)]
    return kept + list(map(_not_collected, stalled))


def _awaiting(inboxes: list[Inbox], load_ids: list[int]) -> set[int]:
    """Of these loads, those that a workflow's end left without a result, which may be in an inbox."""
    if not (inboxes and load_ids):
        return set()
    unread = Q()
    for inbox in inboxes:
        is_later = Q(heard_of_end__gt=inbox.read_until) if inbox.read_until else Q()
        unread |= Q(environment_id=inbox.environment_id) & is_later
    has_incident = Exists(
        Symptom.objects.filter(load=OuterRef("pk"), cleared_at=None, kind=IncidentKind.FAILED)
    )
    loads = LoadLog.objects.filter(
        ~has_incident, pk__in=load_ids, failure_kind__in=[FailureKind.UNFINISHED, FailureKind.NOT_STARTED]
    )
    # Later steps move `changed_at` too, and must not put the alert off for good.
    loads = loads.alias(heard_of_end=Least("changed_at", F("finished_at") + MAX_CLOCK_LEAD))
    return set(loads.filter(unread).values_list("pk", flat=True))


def _not_collected(inbox: Inbox) -> Problem:
    cause = inbox.error or _SILENT.format(inbox.warehouse.upper())
    detail = f"{cause} What procedures log there is not seen until it is collected."
    name = f"Warehouse {inbox.warehouse}"
    return Problem(inbox.environment_id, IncidentKind.INBOX, Cause(""), name, detail, inbox.collected_at)

"""The chore that works out what is wrong, brings the incidents up to date, and announces them."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction

from monitoring.alerts.deadlines.maintenance import hold_back
from monitoring.alerts.deadlines.problems import add_late_products
from monitoring.alerts.forecast.problems import add_risks
from monitoring.alerts.incidents.problems import Problem, Snapshot
from monitoring.alerts.incidents.reconcile import reconcile
from monitoring.alerts.notifications.announcements import Summary, announce
from monitoring.alerts.progress import INCIDENTS, Progress
from monitoring.audit.problems import add_audit_trail
from monitoring.lineage.problems import add_lineage
from monitoring.lineage.reach import store_reach
from monitoring.warehouse.inbox.problems import mind_inboxes
from monitoring.warehouse.old_logs.problems import quieten_imported
from yres.lib.wording import moment

# A migration that changes the rules leaves a `Progress` row of this name, for the next sweep.
UPGRADE = "upgrade"
_UPGRADED = Summary(
    "Yres was upgraded", "This is what is wrong by the new version's rules, also in older loads."
)
# After this many missed sweeps, channels get a summary in place of single notices.
PAUSED_AFTER = 15

# Each stage takes the problems that were found so far, and may add, drop or change some.
STAGES: list[Callable[[Snapshot, list[Problem]], list[Problem]]] = [
    # This drops the failures that an inbox may still undo, before anything is made to follow from them.
    mind_inboxes,
    # These three say which problem follows from which. Each builds on what the one before it has said.
    add_lineage,
    add_late_products,
    add_risks,
    # These two keep problems from being news.
    hold_back,
    quieten_imported,
    # This comes last, since a maintenance window excuses loads and not a damaged audit trail.
    add_audit_trail,
]


@transaction.atomic
def update_incidents(now: datetime) -> int:
    """One transaction, so that no incident opens without its notice."""
    progress = Progress.objects.lock(INCIDENTS)
    last = progress.at or now
    # Another worker's clock may be ahead of ours. Going back in time would resolve what it found late.
    now = max(now, last)
    is_upgraded, _ = Progress.objects.filter(name=UPGRADE).delete()
    snapshot = Snapshot(now)
    problems = snapshot.problems()
    for stage in STAGES:
        problems = stage(snapshot, problems)
    changes = reconcile(snapshot, problems)
    store_reach(snapshot.graphs)
    announce(snapshot.tables, now, _UPGRADED if is_upgraded else _after_pause(last, now))
    progress.reach(now)
    return changes


def _after_pause(last: datetime, now: datetime) -> Summary | None:
    if now - last <= timedelta(seconds=PAUSED_AFTER * max(settings.SWEEP_SECONDS, 60)):
        return None
    return Summary("Yres is watching again", f"Yres was not watching from {moment(last)} to {moment(now)}.")

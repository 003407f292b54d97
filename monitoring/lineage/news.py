"""What has changed since the last sweep, and so which loads must be judged again.

A load is judged by what had happened when it started. So a report cannot change the verdict on a load that
started before the time of that report. A change to anything else, such as a deadline, may change them all.
"""

from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.contrib.postgres.functions import TransactionNow

from monitoring.alerts.incidents.problems import Snapshot
from monitoring.alerts.latest_loads import Latest
from monitoring.alerts.models import MaintenanceWindow, Progress
from monitoring.alerts.progress import LOOK_BACK
from monitoring.lineage.assessments import Assessed
from monitoring.lineage.digests import digest
from monitoring.lineage.graph import Graph
from monitoring.lineage.models import Review, SeenLoad
from yres.lib.db.statements import Statement, as_array

# `internal.clock` reads the `Progress` of both names.
STAGE, DATABASE_CLOCK = "lineage", "lineage, by the clock of the database"
# A sweep judges at most this many new loads besides each table's last, however much history arrives.
_RECENT_LOADS = 2000


class Load(NamedTuple):
    started_at: datetime
    id: int
    table_id: int

    @classmethod
    def of(cls, load: Latest) -> "Load":
        return cls(load.happened_at, load.id, load.table_id)


class News(NamedTuple):
    # The last good loads to judge again, and the earlier ones.
    last: list[Load]
    earlier: list[Load]
    # How far back new reports go.
    earliest: datetime | None


_take_news = Statement("monitoring.lineage", "take_news")
_dismissals = Statement("monitoring.lineage", "dismissals")
_decode = msgspec.json.Decoder(list[Load]).decode


def begin(now: datetime) -> datetime:
    """Note the time of this sweep, and give the time since which it must look for reports."""
    progress = Progress.objects.lock(STAGE)
    since = (progress.at or now - timedelta(days=1)) - LOOK_BACK
    progress.reach(now)
    Progress.objects.update_or_create(name=DATABASE_CLOCK, defaults={"at": TransactionNow()})
    SeenLoad.objects.filter(changed_at__lte=since).delete()
    return since


def digest_of_windows() -> UUID:
    windows = MaintenanceWindow.objects.order_by("pk")
    return digest(list(windows.values_list("environment", "source", "table", "starts_at", "ends_at")))


def take_news(
    snapshot: Snapshot, graph: Graph, assessed: dict[int, Assessed], since: datetime, windows: UUID
) -> News:
    """What it gives counts as seen when the sweep commits."""
    fed = graph.inputs.keys() & snapshot.tables.keys()
    last = [Load.of(snapshot.good_loads[pk]) for pk in fed & snapshot.good_loads.keys()]
    ((earliest, recent),) = _take_news(
        environment=graph.environment_id, tables=as_array(fed), since=since, limit=_RECENT_LOADS
    )
    last_ids = {load.id for load in last}
    earlier = [load for load in _decode(recent) if load.id not in last_ids]
    if _has_basis_changed(snapshot, graph, windows):
        return News(last, earlier, earliest)
    # A streaming job's event, or a load that was dated ahead, becomes the last one with no change to see.
    times = [earliest, *(load.started_at for load in last if not _is_assessed(load, assessed))]
    first = min(filter(None, times), default=None)
    return News([load for load in last if first and load.started_at >= first], earlier, earliest)


def _is_assessed(load: Load, assessed: dict[int, Assessed]) -> bool:
    row = assessed.get(load.table_id)
    return row is not None and (row.load_id, row.load_at) == (load.id, load.started_at)


def _has_basis_changed(snapshot: Snapshot, graph: Graph, windows: UUID) -> bool:
    """Whether anything has changed that bears on staleness, other than loads and the results of checks."""
    inputs = sorted(graph.readers.keys() & snapshot.tables.keys())
    # With the hour in it, whatever else may have changed is put right before long.
    hour = snapshot.now.replace(minute=0, second=0, microsecond=0)
    basis = digest([graph.version, [snapshot.tables[pk] for pk in inputs], windows, _dismissals(), hour])
    if Review.objects.filter(environment=graph.environment_id, digest=basis).exists():
        return False
    Review.objects.update_or_create(environment_id=graph.environment_id, defaults={"digest": basis})
    return True

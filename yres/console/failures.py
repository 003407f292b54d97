"""What failed in a period, grouped by cause: loads, and workflows and runs that no load speaks for."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from django.urls import reverse

from config_log.models import Environment
from loadmanagement.loads.mending import IsMended
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog
from monitoring.alerts.incidents.pipelines import FailedPipeline, pipelines_that_failed
from monitoring.runs.failures import FailedLoad, read_failures
from yres.console.window import Window
from yres.lib.causes import ByCause, Cause
from yres.lib.wording import counted

# Reading an error takes time, so a page groups at most this many loads: the latest, unfixed ones first.
MOST = 500


class Failure(NamedTuple):
    # A table's id, or a pipeline's name.
    subject: Hashable
    name: str
    at: datetime
    error: str | None
    cause: Cause
    is_mended: bool
    page: str
    id: int

    @classmethod
    def of_load(cls, load: FailedLoad, is_mended: bool) -> "Failure":
        facts = load.table_id, load.name, load.finished_at, load.summary, load.cause, is_mended
        return cls(*facts, "loadmanagement_loadlog", load.load_id)

    @classmethod
    def of_pipeline(cls, run: FailedPipeline) -> "Failure":
        page = "loadmanagement_workflow" if run.is_workflow else "monitoring_ls_pipeline"
        return cls(run.title, run.title, run.at, run.error, run.cause, run.is_mended, page, run.id)

    @property
    def is_table(self) -> bool:
        return isinstance(self.subject, int)

    @property
    def url(self) -> str:
        return reverse(f"admin:{self.page}_change", args=[self.id])


@dataclass
class Group:
    """The failures of one cause."""

    # What a link names it by. It stays the same as further failures come in.
    key: str
    since: datetime
    # The latest failure of each table or pipeline, the latest last.
    latest: dict[Hashable, Failure] = field(default_factory=dict)

    @property
    def failures(self) -> list[Failure]:
        return list(reversed(self.latest.values()))

    @property
    def noun(self) -> str:
        tables = sum(failure.is_table for failure in self.latest.values())
        return "table" if tables == len(self.latest) else "failure" if tables else "pipeline"


@dataclass
class Failures:
    unfixed: list[Group]
    fixed: list[Group]
    is_partial: bool
    pipeline_count: int

    @property
    def summary(self) -> str:
        """Such as "3 tables and 1 pipeline"."""
        is_table = {f.subject: f.is_table for group in self.unfixed for f in group.latest.values()}
        tables = sum(is_table.values())
        counts = (tables, "table"), (len(is_table) - tables, "pipeline")
        return " and ".join(counted(number, noun) for number, noun in counts if number)


def failures_in(environment: Environment, window: Window) -> Failures:
    failed = LoadLog.objects.filter(
        window.holds("finished_at"), environment=environment, status=Status.FAILED
    )
    in_order = failed.annotate(mended=IsMended()).order_by("mended", "-finished_at", "-pk")
    found = list(in_order.values_list("pk", "mended")[: MOST + 1])
    mended = dict(found[:MOST])
    loads = read_failures(LoadLog.objects.filter(pk__in=mended))
    pipelines = pipelines_that_failed(environment.pk, window.start, window.end if window.night else None)
    failures = [Failure.of_load(load, mended[load.load_id]) for load in loads]
    failures += map(Failure.of_pipeline, pipelines)
    failures.sort(key=lambda failure: (failure.at, failure.id))
    return Failures(
        unfixed=_grouped(failure for failure in failures if not failure.is_mended),
        fixed=_grouped(failure for failure in failures if failure.is_mended),
        is_partial=len(found) > MOST,
        pipeline_count=len(pipelines),
    )


def _grouped(oldest_first: Iterable[Failure]) -> list[Group]:
    groups: list[Group] = []
    by_cause: ByCause[Group] = ByCause()
    for failure in oldest_first:
        if (group := by_cause.get(failure.cause)) is None:
            key = sha256(f"{failure.is_mended} {failure.cause.words}".encode()).hexdigest()[:12]
            groups.append(group := Group(key, failure.at))
            by_cause.put(failure.cause, group)
        group.latest.pop(failure.subject, None)
        group.latest[failure.subject] = failure
    return sorted(groups, key=lambda group: (len(group.latest), group.since), reverse=True)

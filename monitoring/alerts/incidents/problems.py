"""What is wrong right now. Each sweep works this out afresh, so a corrected outcome corrects itself."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, F, Max, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from loadmanagement.loads.judging import MAX_WATERMARK_LEAD
from loadmanagement.loads.mending import IsMended, latest_failures, unmended_failures
from loadmanagement.loads.statuses import OPEN, FailureKind, Process, Status
from loadmanagement.loads.watermark_values import Scale, WatermarkKind
from loadmanagement.models import LoadLog, UsedTable
from loadmanagement.tables.schedules import in_words
from monitoring.alerts.deadlines.lateness import Lateness, late_products, lateness_of
from monitoring.alerts.deadlines.policy import Policy, policies_of, product_policies
from monitoring.alerts.findings.history import usual_runtimes
from monitoring.alerts.incidents.models import Key, Subject
from monitoring.alerts.incidents.pipelines import failed_pipelines
from monitoring.alerts.kinds import FINDINGS, IncidentKind
from monitoring.alerts.latest_loads import last_good_loads
from monitoring.alerts.models import Finding
from monitoring.alerts.sizes import Sizes
from monitoring.lineage.graph import Graph, environments_with_lineage
from monitoring.lineage.models import Product
from monitoring.models import LS_Trans
from monitoring.runs.failures import read_failures
from yres.lib.causes import Cause, headline
from yres.lib.db.statements import Statement
from yres.lib.input.names import fold
from yres.lib.wording import duration

STUCK_RUNTIMES, STUCK_AT_LEAST = 3, timedelta(minutes=30)
SKIPS_TO_BLOCK = 3
# What reaches us this long after it happened is history, and alerts nobody.
HISTORY_AFTER, FAILURE_IS_HISTORY_AFTER = timedelta(hours=24), timedelta(days=7)
# An inactive table may never load again, so what went wrong with it lapses.
INACTIVE_LAPSE = timedelta(hours=24)
# A pipeline's clock may be a little ahead of ours.
_CLOCK_AHEAD = timedelta(hours=1)

_NO_CAUSE = Cause("")
_LAST_STEP = LS_Trans.objects.filter(load=OuterRef("pk")).values("load").annotate(at=Max("datetime"))
# For a query on loads: how long its last report took to reach us.
_SENT_LATE = F("heard_at") - Coalesce("last_report_at", Subquery(_LAST_STEP.values("at")), "happened_at")

_skipped_tables = Statement("monitoring.alerts.incidents", "skipped_tables")


class Problem(NamedTuple):
    environment_id: int
    kind: IncidentKind
    cause: Cause
    name: str
    detail: str
    since: datetime
    # One that is no news opens an incident, and alerts nobody.
    is_news: bool = True
    table_id: int | None = None
    load_id: int | None = None
    run_key: UUID | None = None
    sizes: Sizes | None = None
    # The key of the problem that this follows from, whose incident it joins.
    root: Key | None = None
    # The kind of the problem that this grows out of, whose symptom and incident it takes over.
    was: IncidentKind | None = None

    @property
    def subject(self) -> Subject:
        return self.table_id or (self.environment_id, fold(self.name))

    @property
    def key(self) -> Key:
        return self.kind, self.subject


def due_in_words(policy: Policy) -> str:
    """A deadline's sentence is also the stored cause of its incidents."""
    if policy.max_age_seconds:
        return f"No good load within its maximum age of {duration(policy.max_age_seconds)}."
    return f"Due {in_words(policy.deadline, policy.zone)}."


def cause_of_lateness(table: Policy) -> Cause:
    """Tables that share a deadline share a cause, so a night on which nothing starts is one incident."""
    return Cause("" if table.max_age_seconds else due_in_words(table))


class Failure(NamedTuple):
    load_id: int
    is_news: bool


class Snapshot:
    """One look at every table and pipeline."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.tables = policies_of(UsedTable.objects.all())
        self.good_loads = {
            table_id: load
            for table_id, load in last_good_loads(dict.fromkeys(self.tables, now + _CLOCK_AHEAD)).items()
            if self._is_watched(table_id, load.changed_at)
        }
        # By table, one failure that is not mended: the latest, unless only an earlier one is news.
        self.failures = self._read_failures(latest_failures(UsedTable.objects.all()))
        if quiet := [table_id for table_id, failure in self.failures.items() if not failure.is_news]:
            earlier = self._read_failures(unmended_failures(quiet))
            self.failures |= {table_id: failure for table_id, failure in earlier.items() if failure.is_news}
        self.pipelines = failed_pipelines(now)

    def _is_watched(self, table_id: int, changed_at: datetime) -> bool:
        policy = self.tables.get(table_id)
        return policy is not None and (policy.active or self.now - changed_at < INACTIVE_LAPSE)

    def _read_failures(self, loads: QuerySet[LoadLog]) -> dict[int, Failure]:
        """Of each table's failures among these, the last that is news, or else the last."""
        rows = loads.order_by("failed_at", "pk").values_list(
            "id", "table_id", "failure_kind", "changed_at", _SENT_LATE
        )
        found: dict[int, Failure] = {}
        for pk, table_id, kind, changed_at, sent_late in rows:
            # Whoever released a load knows of it.
            is_news = sent_late < FAILURE_IS_HISTORY_AFTER and kind != FailureKind.RELEASED
            would_hide_news = not is_news and table_id in found and found[table_id].is_news
            if self._is_watched(table_id, changed_at) and not would_hide_news:
                found[table_id] = Failure(pk, is_news)
        return found

    @cached_property
    def graphs(self) -> dict[int, Graph]:
        """By environment, but for those in which no table has inputs."""
        return {pk: Graph.of(pk) for pk in environments_with_lineage()}

    @cached_property
    def products(self) -> dict[int, tuple[Policy, list[int]]]:
        return product_policies(Product.objects.all())

    @cached_property
    def late_products(self) -> dict[int, tuple[Policy, list[Lateness]]]:
        return late_products(self.now)

    def problems(self) -> list[Problem]:
        """Those that the loads and the runs show by themselves. The stages in `sweep.py` add the rest."""
        return [
            *self._failed(),
            *self._failed_pipelines(),
            *self._stuck(),
            *self._late(),
            *self._blocked(),
            *self._findings(),
            *self._watermarks_in_the_future(),
        ]

    def problem(
        self,
        table_id: int,
        kind: IncidentKind,
        detail: str,
        since: datetime,
        cause: Cause = _NO_CAUSE,
        **more: Any,
    ) -> Problem:
        policy = self.tables[table_id]
        return Problem(
            policy.environment_id, kind, cause, policy.name, detail, since, table_id=table_id, **more
        )

    def _failed(self) -> Iterator[Problem]:
        is_news = dict(self.failures.values())
        loads = LoadLog.objects.filter(pk__in=is_news, status=Status.FAILED)
        # The failure that took a watermark back need not be its table's latest.
        withdrawn = LoadLog.objects.filter(
            ~IsMended(), table__in=self.failures, failed_at__isnull=False, lowered_from__isnull=False
        )
        lowered: dict[int, dict[int, str | None]] = {}
        for table_id, pk, value in withdrawn.order_by("failed_at").values_list("table", "pk", "lowered_from"):
            lowered.setdefault(table_id, {})[pk] = value
        for load in read_failures(loads):
            detail, went_back = load.summary, lowered.get(load.table_id, {})
            if went_back:
                *_, value = went_back.values()
                detail += f" A success was withdrawn, so the watermark went back from {value}."
            yield self.problem(
                load.table_id,
                IncidentKind.FAILED,
                detail,
                load.finished_at,
                load.cause,
                is_news=is_news[load.load_id],
                load_id=load.load_id,
                sizes={f"withdrawn {pk}": 1 for pk in went_back},
            )

    def _failed_pipelines(self) -> Iterator[Problem]:
        # Of several with one name the last one stands, so those that are news come last.
        for run in sorted(self.pipelines.values(), key=lambda run: run.delay < FAILURE_IS_HISTORY_AFTER):
            if not (run.is_explained or run.has_lapsed(self.now)):
                yield Problem(
                    run.environment_id,
                    IncidentKind.FAILED,
                    run.cause,
                    run.title,
                    headline(run.error),
                    run.at,
                    is_news=run.delay < FAILURE_IS_HISTORY_AFTER,
                    run_key=run.key,
                )

    def _stuck(self) -> Iterator[Problem]:
        # The first condition lets PostgreSQL use the index of open loads.
        silent = LoadLog.objects.filter(
            status__in=OPEN, status=Status.RUNNING, heard_at__lte=self.now - STUCK_AT_LEAST
        ).exclude(process=Process.ROLLBACK)
        rows = list(silent.order_by("-pk").values_list("id", "table_id", "heard_at", _SENT_LATE))
        runtimes = usual_runtimes(row[0] for row in rows)
        for pk, table_id, heard_at, sent_late in rows:
            usual = runtimes.get(pk, timedelta())
            if self.now - heard_at >= STUCK_RUNTIMES * usual and table_id in self.tables:
                runtime = f"It usually takes {duration(usual)}" if usual else "Its usual runtime is unknown"
                detail = f"It is running, and has gone silent. {runtime}."
                is_news = sent_late < HISTORY_AFTER
                yield self.problem(
                    table_id, IncidentKind.STUCK, detail, heard_at, is_news=is_news, load_id=pk
                )

    def _late(self) -> Iterator[Problem]:
        for policy, due_at, _, loaded_at, late, _ in lateness_of(self.tables.values(), self.now):
            if not late:
                continue
            due = due_in_words(policy)
            # The text is stored, so it names no time that a page should show in its viewer's zone.
            if loaded_at is None:
                due += " Never loaded."
            elif policy.deadline and loaded_at < due_at:
                due += f" Last loaded {duration(due_at - loaded_at)} before that."
            yield self.problem(policy.id, IncidentKind.LATE, due, due_at, cause_of_lateness(policy))

    def _blocked(self) -> Iterator[Problem]:
        for table_id, skips, first, last, heard_at, holder_id in _skipped_tables(at_least=SKIPS_TO_BLOCK):
            if table_id in self.tables:
                detail = f"Skipped {skips} times, while load {holder_id} holds the table."
                is_news = heard_at - last < HISTORY_AFTER
                yield self.problem(
                    table_id, IncidentKind.BLOCKED, detail, first, is_news=is_news, load_id=holder_id
                )

    def _findings(self) -> Iterator[Problem]:
        good = {load.id: load for load in self.good_loads.values() if load.table_id not in self.failures}
        by_load: dict[int, list[Finding]] = {}
        # An overlap waits for the other load, so that a failure of that one is the only alert.
        other_is_open = LoadLog.objects.filter(pk=OuterRef("load__overlapped_id"), status__in=OPEN)
        to_tell = (
            Finding.objects.standing()
            .filter(load__in=good)
            .exclude(Exists(other_is_open), kind=IncidentKind.OVERLAP)
        )
        for finding in to_tell:
            by_load.setdefault(finding.load_id, []).append(finding)
        # One load raises one alert, for its gravest finding.
        for load_id, findings in by_load.items():
            load, kind = good[load_id], min((IncidentKind(f.kind) for f in findings), key=FINDINGS.index)
            detail = " ".join(finding.detail for finding in findings)
            finished = load.finished_at or load.happened_at
            is_news = load.changed_at - finished < HISTORY_AFTER
            sizes = {name: size for finding in findings for name, size in finding.sizes.items()}
            yield self.problem(
                load.table_id, kind, detail, finished, is_news=is_news, load_id=load_id, sizes=sizes
            )

    def _watermarks_in_the_future(self) -> Iterator[Problem]:
        """Those taken before the upgrade, or while the table allowed them. No load can pass one."""
        tables = UsedTable.objects.filter(
            active=True,
            watermark_kind=WatermarkKind.TIME,
            watermark_may_be_future=False,
            watermark_load__may_be_future=True,
        )
        rows = tables.values_list("pk", "latest_record", "watermark_load", "watermark_load__happened_at")
        for table_id, value, load_id, since in rows:
            if table_id in self.tables and Scale(WatermarkKind.TIME).is_after(
                value or "", self.now + MAX_WATERMARK_LEAD
            ):
                detail = (
                    f"The watermark of {self.tables[table_id].name} is {value}, in the future, so loads "
                    "fetch nothing. Set it by hand, or turn on watermark_may_be_future for the table."
                )
                yield self.problem(table_id, IncidentKind.WATERMARK_REFUSED, detail, since, load_id=load_id)

"""Brings the incidents in line with the problems that there are now."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Case, Count, Exists, F, Max, Min, OuterRef, Q, Subquery, When

from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.findings.checks import unchecked
from monitoring.alerts.incidents.models import QUIET_AFTER, Key
from monitoring.alerts.incidents.problems import Problem, Snapshot
from monitoring.alerts.kinds import FINDINGS, IncidentKind
from monitoring.alerts.models import Incident, Symptom
from monitoring.alerts.sizes import is_worse
from yres.lib.causes import ByCause
from yres.lib.input.names import fold

# An incident takes in further tables for a night. After that, the same cause is a new incident.
GATHERS_FOR = timedelta(hours=12)

# The fields of a symptom that a sweep may change.
_FOLLOWED = [
    *("kind", "is_effect", "load_id", "run_key", "detail", "news_at", "cleared_at", "recovered"),
    *("sizes", "known_sizes", "is_acknowledged", "muted_until"),
]


def reconcile(snapshot: Snapshot, found: list[Problem]) -> int:
    """Open, extend and resolve incidents. Returns how many symptoms came or went. One caller at a time."""
    now, problems = snapshot.now, {problem.key: problem for problem in found}
    present = _present_symptoms()
    unchecked_loads, in_doubt = _not_settled(present, snapshot)
    grown = _grow(present, problems, now)

    homes, changed, recovered, closed = {}, [], set(), set()
    for symptom in present:
        problem = problems.get(symptom.key)
        if problem and _is_case_of(problem, symptom):
            homes[symptom.key] = symptom.incident
            if _follow(symptom, problem, now) or symptom.pk in grown:
                changed.append(symptom)
        elif _lingers(symptom, snapshot, unchecked_loads) or (symptom.table_id in in_doubt and not problem):
            continue
        elif not problem and _has_recovered(symptom, snapshot):
            recovered.add(symptom.pk)
        else:
            closed.add(symptom.pk)
    _save(changed)
    Symptom.objects.filter(pk__in=recovered).update(cleared_at=now, recovered=True)
    Symptom.objects.filter(pk__in=closed).update(cleared_at=now, recovered=False)

    unplaced = [problem for key, problem in problems.items() if key not in homes]
    # What was built on a table before that got well still belongs to its incident, and keeps that open.
    former = _open_incidents_of({p.root for p in unplaced if p.root and p.root not in problems})
    resolve_empty(now, keep_open=[incident.pk for incident in former.values()])
    new = _Gatherer(former | homes, now).gather(unplaced)

    touched = {symptom.incident_id for symptom in [*new, *changed]}
    _sum_up(touched)
    sum_up_silence(touched, now)
    return len(new) + len(recovered) + len(closed)


def _present_symptoms() -> list[Symptom]:
    """Each also has what `_lingers` and `_has_recovered` ask of its load and its table."""
    symptoms = Symptom.objects.filter(cleared_at=None).prefetch_related("incident")
    return list(
        symptoms.annotate(
            load_status=F("load__status"),
            load_watermark=F("load__latest_record"),
            may_be_empty=F("table__may_be_empty"),
        )
    )


def _not_settled(present: list[Symptom], snapshot: Snapshot) -> tuple[set[int], set[int]]:
    """Looks at the last good loads of these symptoms' tables, which may not be as good as they seem.

    Gives the loads whose findings are not worked out yet, and the tables whose load may have been a skip:
    Airflow reports a task that skipped itself as a success, and only the DAG's end tells them apart.
    """
    good = [snapshot.good_loads[s.table_id].id for s in present if s.table_id in snapshot.good_loads]
    unconfirmed = LoadLog.objects.filter(
        pk__in=good, unconfirmed=True, workflow__isnull=False, workflow__finished_at=None
    )
    return (
        set(unchecked().filter(pk__in=good).values_list("pk", flat=True)),
        set(unconfirmed.values_list("table_id", flat=True)),
    )


def _open_incidents_of(
    keys: set[Key],
) -> dict[Key, Incident]:
    """The latest unresolved incident in which each of these problems has been."""
    symptoms = Symptom.objects.filter(
        incident__resolved_at=None, table__in=[subject for _, subject in keys if isinstance(subject, int)]
    )
    return {s.key: s.incident for s in symptoms.prefetch_related("incident").order_by("pk") if s.key in keys}


def resolve_empty(now: datetime, keep_open: Iterable[int] = ()) -> None:
    remaining = Symptom.objects.filter(incident=OuterRef("pk"), cleared_at=None)
    Incident.objects.filter(~Exists(remaining), resolved_at=None).exclude(pk__in=keep_open).update(
        resolved_at=now
    )


def sum_up_silence(incident_ids: Iterable[int], now: datetime) -> None:
    """An incident is no longer acknowledged, or muted, once it has news that is not."""
    present = Symptom.objects.filter(incident=OuterRef("pk"), cleared_at=None)
    news = present.exclude(news_at=None)
    incidents = Incident.objects.filter(pk__in=incident_ids, resolved_at=None)
    incidents.filter(Exists(news.filter(is_acknowledged=False))).update(
        acknowledged_at=None, acknowledged_by=None
    )
    last_mute = present.values("incident").annotate(until=Max("muted_until")).values("until")
    incidents.update(
        muted_until=Case(When(~Exists(news.exclude(muted_until__gt=now)), then=Subquery(last_mute)))
    )


def move_symptoms(table: UsedTable, into: UsedTable, **signal: Any) -> None:
    """Let a table's incidents go on under the table that it is merged into, with no new notice."""
    symptoms = Symptom.objects.filter(table=table)
    incident_ids = set(symptoms.values_list("incident_id", flat=True))
    symptoms.update(table=into, name=str(into))
    _sum_up(incident_ids)


def _is_case_of(problem: Problem, symptom: Symptom) -> bool:
    """Whether a problem with a symptom's key still belongs in that symptom's incident."""
    incident = symptom.incident
    return (
        symptom.is_effect or symptom.kind != incident.kind or problem.cause.continues(incident.shared_cause)
    )


def _grow(present: list[Symptom], problems: dict[Key, Problem], now: datetime) -> set[int]:
    """Turn a symptom and its incident into what it has become, as `at_risk` into `late`. Gives their ids."""
    by_key, grown = {symptom.key: symptom for symptom in present}, set()
    turned: dict[int, Incident] = {}
    for problem in problems.values():
        if (
            not problem.was
            or problem.key in by_key
            or not (symptom := by_key.get((problem.was, problem.subject)))
        ):
            continue
        symptom.kind = problem.kind
        if problem.is_news:
            _make_news(symptom, now)
        if (incident := symptom.incident).kind == problem.was:
            incident.kind, (incident.cause, incident.wording) = problem.kind, problem.cause
            incident.save(update_fields=["kind", "cause", "wording"])
            turned[incident.pk] = incident
        grown.add(symptom.pk)
    # An incident that has turned is named after the symptoms that turned it, and the others stay in it.
    for symptom in present:
        if symptom.incident_id in turned:
            incident = turned[symptom.incident_id]
            own = problems.get(symptom.key) if symptom.kind == incident.kind else None
            symptom.is_effect = not (own and own.cause.continues(incident.shared_cause))
            grown.add(symptom.pk)
    Symptom.objects.filter(incident__in=turned, cleared_at__isnull=False).update(is_effect=True)
    return grown


def _follow(symptom: Symptom, problem: Problem, now: datetime) -> bool:
    """Point the symptom at the latest case of its problem, and say whether that changed it."""
    before = [getattr(symptom, name) for name in _FOLLOWED]
    symptom.load_id, symptom.run_key, symptom.detail = problem.load_id, problem.run_key, problem.detail
    symptom.sizes = problem.sizes or {}
    if symptom.known_sizes is None:
        symptom.known_sizes = symptom.sizes
    if problem.is_news and is_worse(symptom.sizes, symptom.known_sizes):
        symptom.known_sizes = symptom.known_sizes | symptom.sizes
        _make_news(symptom, now)
    symptom.news_at = symptom.news_at or (now if problem.is_news else None)
    return before != [getattr(symptom, name) for name in _FOLLOWED]


def _make_news(symptom: Symptom, now: datetime) -> None:
    symptom.news_at, symptom.is_acknowledged, symptom.muted_until = now, False, None


def _save(symptoms: Iterable[Symptom]) -> None:
    Symptom.objects.bulk_create(
        symptoms, batch_size=1000, update_conflicts=True, unique_fields=["id"], update_fields=_FOLLOWED
    )


def _lingers(symptom: Any, snapshot: Snapshot, unchecked_loads: set[int]) -> bool:
    """Whether the table has yet to load well, although it no longer has this very problem."""
    kind = symptom.kind
    failure, good = snapshot.failures.get(symptom.table_id), snapshot.good_loads.get(symptom.table_id)
    if kind == IncidentKind.FAILED:
        # Another load has failed for another cause, and this failure has not been corrected.
        return (
            failure is not None
            and failure.load_id != symptom.load_id
            and symptom.load_status == Status.FAILED
        )
    if kind not in FINDINGS or (kind == IncidentKind.NO_ROWS and symptom.may_be_empty):
        return False
    if good and good.id in unchecked_loads and not failure:
        return True
    if symptom.load_status != Status.SUCCEEDED:
        return False
    if failure:
        # A failed table's findings are not looked at, which does not make them go away.
        return True
    if not good or good.id == symptom.load_id:
        return False
    # A later load with the same fault may have no finding, as when it is a rerun or falls on a holiday.
    return (kind == IncidentKind.NO_ROWS and good.copied_rows == 0) or (
        kind == IncidentKind.WATERMARK_STALLED and good.latest_record == symptom.load_watermark
    )


def _has_recovered(symptom: Any, snapshot: Snapshot) -> bool:
    """Whether a symptom that has gone is good news, and did not just lapse or give way to another."""
    if symptom.is_of_product:
        products = (product for product, _ in snapshot.products.values() if product.is_expected)
        return any((product.environment_id, fold(product.name)) == symptom.subject for product in products)
    if symptom.table_id is None:
        return symptom.run_key not in snapshot.pipelines
    kind, policy = symptom.kind, snapshot.tables.get(symptom.table_id)
    if not (policy and policy.active):
        return False
    good = snapshot.good_loads.get(symptom.table_id)
    has_loaded_since = good and (good.finished_at or good.happened_at) > symptom.since
    # Taking a deadline away delivers nothing.
    if kind in (IncidentKind.LATE, IncidentKind.AT_RISK) and not (policy.is_expected or has_loaded_since):
        return False
    # A stuck load that speaks again is well, whatever came before it.
    if kind == IncidentKind.STUCK and symptom.load_status == Status.RUNNING:
        return True
    if symptom.table_id in snapshot.failures:
        return False
    return kind in (IncidentKind.FAILED, IncidentKind.CHECK_FAILED) or good is not None


class _Gatherer:
    """Puts each new problem in the incident of its cause."""

    def __init__(self, homes: dict[Key, Incident], now: datetime) -> None:
        # By key, the incident of each problem that has one.
        self.homes, self.now = homes, now
        self.incidents: ByCause[Incident] = ByCause()
        self.just_cleared: ByCause[Symptom] = ByCause()
        self.muted: ByCause[Symptom] = ByCause()

    def gather(self, problems: list[Problem]) -> list[Symptom]:
        if not problems:
            return []
        self._read_earlier()
        in_order = sorted(problems, key=lambda p: (p.root is not None, p.since, p.name))
        symptoms = [self._place(problem) for problem in in_order]
        opened = {id(s.incident): s.incident for s in symptoms if s.incident.pk is None}
        Incident.objects.bulk_create(opened.values())
        _save(symptoms)
        reopened = Incident.objects.filter(
            pk__in={s.incident_id for s in symptoms}, resolved_at__isnull=False
        )
        reopened.update(resolved_at=None, times_reopened=F("times_reopened") + 1)
        return symptoms

    def _read_earlier(self) -> None:
        """The incidents that may take in a problem, and the symptoms that one may be a return of."""
        lately = self.now - QUIET_AFTER
        recent = Incident.objects.filter(Q(resolved_at=None) | Q(resolved_at__gt=lately))
        for incident in recent.order_by(F("resolved_at").asc(nulls_last=True), "pk"):
            # With no cause in common, a newcomer is not what came back, nor what somebody silenced.
            is_closed = incident.resolved_at or incident.acknowledged_at or incident.is_muted(self.now)
            is_old = not incident.resolved_at and incident.opened_at <= self.now - GATHERS_FOR
            if not is_old and (incident.cause or not is_closed):
                self.incidents.put(incident.shared_cause, incident, (incident.environment_id, incident.kind))

        symptoms = Symptom.objects.prefetch_related("incident").order_by("pk")
        for symptom in symptoms.filter(
            incident__in=recent, cleared_at__gt=lately, dismissal=None, is_effect=False
        ):
            self.just_cleared.put(symptom.incident.shared_cause, symptom, symptom.key)
        # A mute outlasts its incident, or a table that comes and goes could not be silenced.
        for symptom in symptoms.filter(muted_until__gt=self.now, is_effect=False):
            self.muted.put(symptom.incident.shared_cause, symptom, symptom.key)

    def _place(self, problem: Problem) -> Symptom:
        of_root = self.homes.get(problem.root) if problem.root else None
        if problem.is_news and not of_root and (symptom := self.just_cleared.get(problem.cause, problem.key)):
            symptom.cleared_at, symptom.recovered, symptom.is_acknowledged = None, False, False
        else:
            symptom = Symptom(
                incident=of_root or self._incident_for(problem),
                kind=problem.kind,
                is_effect=of_root is not None,
                table_id=problem.table_id,
                name=problem.name,
                since=problem.since,
            )
            if muted := self.muted.get(problem.cause, problem.key):
                symptom.muted_until, symptom.known_sizes = muted.muted_until, muted.known_sizes
        self.homes[problem.key] = symptom.incident
        _follow(symptom, problem, self.now)
        return symptom

    def _incident_for(self, problem: Problem) -> Incident:
        scope = (problem.environment_id, problem.kind)
        incident = self.incidents.get(problem.cause, scope)
        if incident is None or (incident.resolved_at and not problem.is_news):
            incident = Incident(
                environment_id=problem.environment_id,
                kind=problem.kind,
                cause=problem.cause.words,
                wording=problem.cause.wording,
                since=problem.since,
                opened_at=self.now,
            )
            self.incidents.put(problem.cause, incident, scope)
        return incident


def _sum_up(incident_ids: Iterable[int]) -> None:
    """Store on each incident the counts, the start and the first text of its symptoms."""
    symptoms = Symptom.objects.filter(incident=OuterRef("pk"))
    all_of_them = symptoms.values("incident")
    tables, own_tables = (
        Count("table", distinct=True),
        Count("table", distinct=True, filter=Q(is_effect=False)),
    )
    Incident.objects.filter(pk__in=incident_ids).update(
        table_count=Subquery(all_of_them.annotate(n=tables).values("n")),
        effect_count=Subquery(all_of_them.annotate(n=tables - own_tables).values("n")),
        since=Subquery(all_of_them.annotate(at=Min("since")).values("at")),
        first_name=Subquery(symptoms.order_by("is_effect", "pk").values("name")[:1]),
        summary=Subquery(symptoms.order_by("is_effect", "pk").values("detail")[:1]),
    )

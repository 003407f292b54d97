"""Keeps track of which deadline applied to each table and product when."""

from datetime import datetime
from typing import Any

from django.db.models import Max, Min

from loadmanagement.models import UsedTable
from loadmanagement.tables.schedules import zone_named
from monitoring.alerts.deadlines.policy import Policy, product_policies
from monitoring.alerts.deadlines.tallies import renew
from monitoring.alerts.models import DeadlinePeriod, Delivery, MonthTally, SourceExpectation
from monitoring.lineage.models import Product
from yres.lib.input.names import fold

CHORE = "deliveries"

# A table's id or a product's id. The other is None.
Subject = tuple[int | None, int | None]
_TERMS = ("deadline", "zone", "max_age_seconds", "holidays", "product_table_ids")


def update_periods(tables: dict[int, Policy], last: datetime | None, now: datetime) -> list[DeadlinePeriod]:
    """All periods, after ending those whose deadline has changed since the `last` look, and adding new ones.

    One that has just ended is due for its last deliveries, and is left for the caller to store.
    """
    periods = list(DeadlinePeriod.objects.order_by("pk"))
    current = {(p.table_id, p.product_id): p for p in periods if p.ends_at is None}
    wanted: dict[Subject, tuple[Policy, list[int]]] = {(pk, None): (p, []) for pk, p in tables.items()}
    wanted |= {(None, pk): found for pk, found in product_policies(Product.objects.all()).items()}
    changed = {}
    for subject, (policy, table_ids) in wanted.items():
        period, terms = current.get(subject), _terms(policy, table_ids) if policy.is_expected else None
        if terms != (period and tuple(getattr(period, name) for name in _TERMS)):
            changed[subject] = policy, terms
    if not changed:
        return periods

    times = _change_times({subject: policy for subject, (policy, _) in changed.items()})
    known, new = {(p.table_id, p.product_id) for p in periods}, []
    for subject, (_, terms) in changed.items():
        at = min(max(times[subject], last or times[subject]), now)
        if period := current.get(subject):
            period.ends_at = period.next_at = at
        if terms:
            new.append(new_period(subject, *wanted[subject], at, is_first=subject not in known))
    return periods + DeadlinePeriod.objects.bulk_create(new, batch_size=1000)


def new_period(
    subject: Subject, policy: Policy, table_ids: list[int], starts_at: datetime, is_first: bool = False
) -> DeadlinePeriod:
    return DeadlinePeriod(
        environment_id=policy.environment_id,
        table_id=subject[0],
        product_id=subject[1],
        is_first=is_first,
        **dict(zip(_TERMS, _terms(policy, table_ids), strict=True)),
        **dict.fromkeys(["starts_at", "recorded_since", "recorded_until", "next_at"], starts_at),
    )


def _terms(policy: Policy, table_ids: list[int]) -> tuple[Any, ...]:
    zone = zone_named(policy.zone).key
    return policy.deadline, zone, policy.max_age_seconds, policy.holidays.upper(), table_ids


def _change_times(policies: dict[Subject, Policy]) -> dict[Subject, datetime]:
    """When each one's settings were last changed. Sweeps may have been down since."""

    def latest(model: Any, ids: list[int | None]) -> dict[int | None, datetime]:
        revisions = model.revisions.filter(id__in=filter(None, ids)).order_by()
        return dict(revisions.values_list("id").annotate(Max("history_date")))

    of_tables = latest(UsedTable, [table_id for table_id, _ in policies])
    of_products = latest(Product, [product_id for _, product_id in policies])
    revisions = SourceExpectation.revisions.order_by("history_date")  # type: ignore[attr-defined]
    of_sources = {
        (environment_id, fold(source)): at
        for environment_id, source, at in revisions.values_list("environment_id", "source", "history_date")
    }
    times = {}
    for (table_id, product_id), policy in policies.items():
        own = of_tables.get(table_id) or of_products.get(product_id)
        of_source = of_sources.get((policy.environment_id, fold(policy.source)))
        times[table_id, product_id] = max(filter(None, [own, of_source, policy.registered_at]))
    return times


def merge_records(table: UsedTable, into: UsedTable, **signal: Any) -> None:
    """A table has one delivery a deadline. Where both have a record, the kept table's stays."""
    for period in DeadlinePeriod.objects.filter(product_table_ids__contains=[table.pk]):
        period.product_table_ids = sorted(
            {into.pk if pk == table.pk else pk for pk in period.product_table_ids}
        )
        period.save(update_fields=["product_table_ids"])

    kept, others = DeadlinePeriod.objects.filter(table=into), DeadlinePeriod.objects.filter(table=table)
    since = kept.aggregate(since=Min("recorded_since"))["since"]
    if since is None:
        return
    Delivery.objects.filter(table=table, cycle_end__gt=since).delete()
    others.filter(recorded_since__gte=since).delete()
    if others.exists():
        renew(MonthTally.objects.filter(period__in=others))
        others.exclude(ends_at__lte=since).update(ends_at=since, next_at=None)
        kept.update(is_first=False)

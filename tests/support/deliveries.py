"""For tests that have the `night` fixture, whose clock starts on Tuesday 12 March 2024 at 02:00 UTC."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

from monitoring.alerts.deadlines.deliveries import deliveries
from monitoring.alerts.deadlines.models import Outcome
from monitoring.alerts.deadlines.record import record_deliveries
from monitoring.alerts.models import Delivery, MonthTally


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def march(day, hour=0, minute=0):
    """Days before the first are in February."""
    return utc(2024, 3, 1, hour, minute) + timedelta(days=day - 1)


def load_at(night, table, *starts, **more):
    night.send(*(report for start in starts for report in night.reports(table, at=start, **more)))


def late(night):
    """By table, why it is late now."""
    found = deliveries(night.environment.pk, None, night.now)
    return {entry.lateness.policy.names[2]: entry.reason for entry in found.late}


def assert_tallies_agree():
    """What the Service levels page reads must follow every change to a delivery."""
    rows, tallies = list(Delivery.objects.all()), list(MonthTally.objects.all())
    assert Counter((row.period_id, row.day, row.outcome) for row in rows) == Counter(
        (tally.period_id, tally.month.replace(day=code // 4), Outcome.values[code % 4])
        for tally in tallies
        for code in tally.codes.encode()
    )
    margins = [row.margin_seconds for row in rows if row.margin_seconds is not None]
    assert sorted(margins) == sorted(margin for tally in tallies for margin in json.loads(tally.margins))


def record(night, table=None, **filters):
    """Brings the record up to date, and gives a table's outcomes by day of the month."""
    record_deliveries(night.now)
    assert_tallies_agree()
    rows = Delivery.objects.filter(**filters or {"table__table": table or "orders"}).order_by("due_at")
    return [(row.day.day, row.outcome) for row in rows]

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from django.contrib.auth.models import Group, User
from django.db.models import F
from django.utils import timezone

from loadmanagement.loads.timeouts import time_out_loads
from loadmanagement.models import UsedTable
from monitoring.alerts.findings.checks import check_loads
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.alerts.models import Incident, Notice, Progress
from monitoring.alerts.notifications.digests import write_digests
from monitoring.alerts.progress import INCIDENTS
from monitoring.ingest.reports import read_report
from monitoring.ingest.writing import write_load_statuses
from monitoring.lineage.news import DATABASE_CLOCK
from tests.support.callers import named

TUESDAY_NIGHT = datetime(2024, 3, 12, 2, 0, tzinfo=UTC)


class Night:
    """Pipelines, a clock that tests move, and sweeps that stop short of sending."""

    def __init__(self, environment):
        self.environment, self.now = environment, TUESDAY_NIGHT
        self._runs, self._seen = count(1), 0

    def wait(self, down=False, **span):
        self.go_to(self.now + timedelta(**span), down)

    def go_to(self, moment, down=False):
        passed, self.now = moment - self.now, moment
        if down:
            # Health goes by how far the database's clock has come since the last sweep.
            Progress.objects.filter(name=DATABASE_CLOCK).update(at=F("at") - passed)
        else:
            Progress.objects.filter(name=INCIDENTS).update(at=moment)

    def table(self, name="orders", source="erp", **fields):
        fields.setdefault("registered_at", TUESDAY_NIGHT - timedelta(days=365))
        return UsedTable.objects.create(
            environment=self.environment, source=source, schema="dbo", table=name, **fields
        )

    def send(self, *reports):
        return write_load_statuses(self.environment.pk, [read_report(r) for r in reports], now=self.now)

    def reports(self, table="orders", error=None, *, at=None, seconds=60, run=None, **more):
        """The start and the end of a load, which by default has just finished."""
        start = at or self.now - timedelta(seconds=seconds)
        common = {"PipelineID": run or f"run-{next(self._runs)}", **named(table), **more}
        end = {"Step": "End load", "Status": "Failed" if error else "Succeeded", "Log": error}
        return [
            common
            | {"Step": "Start load", "DateTime": start.isoformat(), "Rows": None, "LatestRecord": None},
            common | end | {"DateTime": (start + timedelta(seconds=seconds)).isoformat()},
        ]

    def load(self, *args, **kwargs):
        return self.send(*self.reports(*args, **kwargs))[-1].load_id

    def history(self, days, describe=lambda day: {"Rows": 1000}, table="orders"):
        """A load on each of the days before this one. `describe` gives its parameters, from its start."""
        starts = [self.now - timedelta(days=back, minutes=1) for back in range(days, 0, -1)]
        self.send(*(report for at in starts for report in self.reports(table, at=at, **describe(at))))

    def sweep(self):
        """Gives the notices that are new."""
        for chore in (time_out_loads, check_loads, update_incidents, write_digests):
            chore(self.now)
        new = list(Notice.objects.filter(pk__gt=self._seen).order_by("pk"))
        self._seen = new[-1].pk if new else self._seen
        self.now += timedelta(milliseconds=1)
        return new

    def told(self):
        """Sweeps, and gives what the new notices are about."""
        return [notice.title.partition(" in Production")[0] for notice in self.sweep()]

    def incidents(self):
        return list(Incident.objects.order_by("pk").values_list("kind", "state", "table_count"))


@pytest.fixture
def night(environment, settings, monkeypatch):
    settings.ALERT_CHANNELS = {"default": "json://127.0.0.1:1"}
    night = Night(environment)
    monkeypatch.setattr(timezone, "now", lambda: night.now)
    return night


@pytest.fixture
def log_in(client, db):
    def as_role(role):
        user = User.objects.create(username=role.lower(), is_staff=True)
        user.groups.add(Group.objects.get(name=role))
        client.force_login(user)
        return client

    return as_role

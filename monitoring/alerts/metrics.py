"""What Prometheus reads, so that someone hears of it when Yres itself stops."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Count, Min, Q
from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from rest_framework.request import Request

from config_log.models import Environment
from loadmanagement.loads.statuses import OPEN, Status
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.deadlines.lateness import lateness_of
from monitoring.alerts.deadlines.policy import policies_of
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.models import Incident
from monitoring.alerts.notifications.outbox import waiting
from monitoring.alerts.progress import last_sweep
from monitoring.lineage.health import count_by_health
from monitoring.lineage.models import Product
from yres.lib.api.views import ApiView, route

LOADS_OF_LAST = timedelta(hours=24)


class EnvironmentMetrics(Collector):
    """All read from the database, so that every web process gives the same answer."""

    def __init__(self, environment: Environment, now: datetime) -> None:
        self.environment, self.now = environment, now

    def collect(self) -> Iterator[Metric]:
        here = Q(environment=self.environment)
        loads = LoadLog.objects.filter(here, Q(happened_at__gt=self.now - LOADS_OF_LAST) | Q(status__in=OPEN))
        counts = dict.fromkeys(Status.values, 0) | dict(loads.values_list("status").annotate(Count("pk")))
        yield self._gauges("loads", "Loads that are open or began in the last 24 hours.", "status", counts)

        expected = lateness_of(policies_of(UsedTable.objects.filter(here)).values(), self.now)
        yield self._gauge(
            "expected_tables", "Tables with a deadline or a maximum age, but for new ones.", len(expected)
        )
        yield self._gauge("late_tables", "Tables that are late now.", sum(table.late for table in expected))

        counts = count_by_health(UsedTable.objects.filter(here, active=True))
        yield self._gauges("tables", "Active tables.", "health", counts)
        yield self._gauges("products", "Products.", "health", count_by_health(Product.objects.filter(here)))

        incidents = Incident.objects.filter(here, resolved_at=None)
        counts = dict.fromkeys(IncidentKind.values, 0) | dict(
            incidents.values_list("kind").annotate(Count("pk"))
        )
        yield self._gauges("open_incidents", "Incidents that are open or acknowledged.", "kind", counts)

        outbox = waiting().filter(here).aggregate(depth=Count("pk"), oldest=Min("created_at"))
        yield self._gauge("outbox_depth", "Notices that have not been sent.", outbox["depth"])
        waited = (self.now - (outbox["oldest"] or self.now)).total_seconds()
        yield self._gauge("outbox_age_seconds", "How long the oldest of them has waited.", waited)

        age = (self.now - last).total_seconds() if (last := last_sweep()) else math.inf
        yield self._gauge("last_sweep_age_seconds", "The time since the last sweep.", age)

    def _gauge(self, name: str, meaning: str, value: float) -> Metric:
        gauge = GaugeMetricFamily(f"yres_{name}", meaning, labels=["environment"])
        gauge.add_metric([self.environment.name], value)
        return gauge

    def _gauges(self, name: str, meaning: str, label: str, values: dict[str, int]) -> Metric:
        gauge = GaugeMetricFamily(f"yres_{name}", meaning, labels=["environment", label])
        for key, value in values.items():
            gauge.add_metric([self.environment.name, key], value)
        return gauge


class MetricsView(ApiView):
    @extend_schema(exclude=True)
    def get(self, request: Request) -> HttpResponse:
        metrics = EnvironmentMetrics(Environment.objects.get(pk=self.caller.environment_id), timezone.now())
        return HttpResponse(generate_latest(metrics), content_type=CONTENT_TYPE_PLAIN_0_0_4)


# Outside /api/v1/, where Prometheus looks by default.
METRICS = route("metrics", MetricsView)

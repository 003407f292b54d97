"""Deletes old notices, incidents and deliveries, and the findings of purged loads, a batch at a time."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from config_log.models import Environment
from loadmanagement.models import LoadLog
from monitoring.alerts.deadlines.record import KEPT_FOR
from monitoring.alerts.deadlines.tallies import renew
from monitoring.alerts.models import Delivery, Finding, Incident, MonthTally, Notice, Progress, Symptom

# The service levels of a month count its incidents too.
NOTICES_LAST, INCIDENTS_LAST = timedelta(days=30), KEPT_FOR
EVERY, BATCH = timedelta(hours=1), 5000


@transaction.atomic
def clean_up_alerts(now: datetime) -> int:
    progress = Progress.objects.lock("cleanup")
    if progress.at and now - progress.at < EVERY:
        return 0
    old = Incident.objects.filter(resolved_at__lt=now - INCIDENTS_LAST)
    expired: list[QuerySet[Any]] = [
        # Retention has purged their loads.
        Finding.objects.filter(~Exists(LoadLog.objects.filter(pk=OuterRef("load")))),
        Notice.objects.filter(sent_at__lt=now - NOTICES_LAST),
        Symptom.objects.filter(incident__in=old),
        old.filter(symptoms=None),
        *(
            Delivery.objects.filter(environment=environment, due_at__lt=now - KEPT_FOR)
            for environment in Environment.objects.all()
        ),
    ]
    counts = [rows.model.objects.filter(pk__in=rows.values("pk")[:BATCH]).delete()[0] for rows in expired]
    renew(MonthTally.objects.filter(month__lte=now.date() - KEPT_FOR + timedelta(days=1)))
    # If there is more, the next sweep goes on.
    if max(counts) < BATCH:
        progress.reach(now)
    return sum(counts)

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Case, Q, Value, When
from django.urls import reverse
from django.utils import timezone

from config_log.models import Environment
from loadmanagement.models import LoadLog, UsedTable
from monitoring.alerts.kinds import IncidentKind
from yres.lib.causes import Cause
from yres.lib.input.names import fold
from yres.lib.roles import Role, grant

# A cause that comes back sooner than this is flapping, and reopens its incident.
QUIET_AFTER = timedelta(hours=1)

# What has a problem: a table's id, or else an environment's id and a folded name, such as a pipeline's.
Subject = int | tuple[int, str]
# What a problem and its symptom are matched by, from one sweep to the next.
Key = tuple[IncidentKind, Subject]


class Incident(models.Model):
    """Everything that is wrong for one cause."""

    class State(models.TextChoices):
        OPEN = "open"
        ACKNOWLEDGED = "acknowledged"
        RESOLVED = "resolved"

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+", db_index=False)
    kind = models.CharField(choices=IncidentKind)
    # The two readings of a `Cause`. They are empty where the kind is all that the tables are known to share.
    cause = models.TextField(blank=True)
    wording = models.TextField(blank=True, default="")
    # The name and the detail of its first symptom.
    first_name = models.TextField(default="")
    summary = models.TextField()
    table_count = models.PositiveIntegerField("tables", default=0)
    # How many of them are only in it because they are built on one of the others.
    effect_count = models.PositiveIntegerField(default=0, db_default=0)
    # All that is built on its own tables, and the names of the products that use any of these.
    downstream_table_ids = ArrayField(models.BigIntegerField(), default=list, db_default=[])
    products = ArrayField(models.CharField(), default=list, db_default=[])

    since = models.DateTimeField()
    opened_at = models.DateTimeField()
    # It counts as acknowledged, or as muted, only while all that is wrong in it is.
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.CharField(null=True)
    muted_until = models.DateTimeField(null=True)
    resolved_at = models.DateTimeField(null=True)
    times_reopened = models.PositiveIntegerField(default=0, db_default=0)
    state = models.GeneratedField(
        expression=Case(
            When(resolved_at__isnull=False, then=Value(State.RESOLVED.value)),
            When(acknowledged_at__isnull=False, then=Value(State.ACKNOWLEDGED.value)),
            default=Value(State.OPEN.value),
        ),
        output_field=models.CharField(),
        db_persist=True,
        choices=State,
    )

    class Meta:
        app_label = "alerts"
        default_permissions = ("view", "change")
        indexes = [
            models.Index(fields=["environment", "id"], name="incident_by_age"),
            models.Index(fields=["environment"], condition=Q(resolved_at=None), name="incident_unresolved"),
            models.Index(fields=["resolved_at"], name="incident_by_end"),
        ]

    def __str__(self) -> str:
        return f"Incident {self.pk}"

    @property
    def url(self) -> str:
        return settings.PUBLIC_URL + reverse("admin:alerts_incident_change", args=[self.pk])

    @property
    def condition(self) -> str:
        """Its state, as pages show it."""
        return "muted" if self.is_muted() and not self.resolved_at else self.state

    @property
    def shared_cause(self) -> Cause:
        return Cause(self.cause, self.wording)

    def is_muted(self, now: datetime | None = None) -> bool:
        return self.muted_until is not None and self.muted_until > (now or timezone.now())


class Symptom(models.Model):
    """One table's part in an incident, or that of a pipeline, a product, an inbox or the audit trail."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="symptoms")
    # The keys are not checked: a sweep must not wait for a table's row, nor retention for a symptom.
    table = models.ForeignKey(UsedTable, models.CASCADE, null=True, related_name="+", db_constraint=False)
    load = models.ForeignKey(LoadLog, models.DO_NOTHING, null=True, related_name="+", db_constraint=False)
    run_key = models.UUIDField(null=True)
    kind = models.CharField(choices=IncidentKind)
    # It follows from another symptom of the incident, and may be of another kind.
    is_effect = models.BooleanField(default=False)
    name = models.TextField()
    detail = models.TextField()
    since = models.DateTimeField()
    # Since when channels should hear of it, or when it last got worse.
    # It stays empty for history that was sent late.
    news_at = models.DateTimeField(null=True)
    cleared_at = models.DateTimeField(null=True)
    # False if it cleared without getting well: another problem took its place, or it is no longer checked.
    recovered = models.BooleanField(default=False)

    # Its `Sizes` now, and when it was last news or silenced. They are null until a sweep has seen it.
    sizes = models.JSONField(null=True)
    known_sizes = models.JSONField(null=True)
    is_acknowledged = models.BooleanField(default=False)
    muted_until = models.DateTimeField(null=True)
    # Who said that it is fine, and why.
    dismissal = models.TextField(null=True)

    class Meta:
        app_label = "alerts"
        default_permissions = ()
        indexes = [
            models.Index(fields=["incident"], condition=Q(cleared_at=None), name="symptom_present"),
            models.Index(
                fields=["muted_until"], condition=Q(muted_until__isnull=False), name="symptom_muted"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_of_product(self) -> bool:
        return self.table_id is None and self.kind in (IncidentKind.LATE, IncidentKind.AT_RISK)

    @property
    def subject(self) -> Subject:
        return self.table_id or (self.incident.environment_id, fold(self.name))

    @property
    def key(self) -> Key:
        return IncidentKind(self.kind), self.subject

    def is_muted(self, now: datetime | None = None) -> bool:
        return self.muted_until is not None and self.muted_until > (now or timezone.now())


class Note(models.Model):
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="notes")
    author = models.CharField()
    text = models.TextField()
    written_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "alerts"
        default_permissions = ()
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text


grant(Role.OPERATOR, "alerts.change_incident")

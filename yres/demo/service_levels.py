"""The demo's past as the Service levels page shows it: deliveries, a maintenance window and incidents."""

from datetime import datetime, timedelta

from config_log.models import Environment
from loadmanagement.loads.mending import first_mender
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog
from monitoring.alerts.deadlines.periods import new_period
from monitoring.alerts.deadlines.policy import policies_of, product_policies
from monitoring.alerts.deadlines.record import record_deliveries
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.models import DeadlinePeriod, Incident, MaintenanceWindow, Symptom
from yres.lib.causes import headline

# These are left without a deadline, so that there are suggestions to accept.
UNDECIDED = {"Warehouses", "Suppliers", "Campaign", "User", "CostCenters"}
_UNTIL_THE_NEXT_SWEEP = timedelta(seconds=30)


def record_the_past(
    environment: Environment, first_night: datetime, intraday_since: datetime, now: datetime
) -> None:
    """As if sweeps had run all month. The maximum ages date from when the shop began to load all day."""
    starts_at = first_night + timedelta(days=5, hours=-2)
    MaintenanceWindow.objects.create(
        environment=environment,
        source="HR",
        starts_at=starts_at,
        ends_at=starts_at + timedelta(hours=8),
        reason="The payroll system moves to a new server",
    )
    periods = [
        new_period((pk, None), table, [], intraday_since if table.max_age_seconds else first_night)
        for pk, table in policies_of(environment.tables.all()).items()
        if table.is_expected
    ]
    periods += [
        new_period((None, pk), product, table_ids, first_night)
        for pk, (product, table_ids) in product_policies(environment.products.all()).items()
        if product.is_expected
    ]
    DeadlinePeriod.objects.bulk_create(periods)
    _resolved_incidents(environment, now)
    record_deliveries(now)


def _resolved_incidents(environment: Environment, now: datetime) -> None:
    """One for each workflow's failures that were mended before yesterday."""
    yesterday = now - timedelta(days=1)
    failed = LoadLog.objects.filter(environment=environment, status=Status.FAILED)
    by_workflow: dict[int | None, list[Symptom]] = {}
    for load in failed.select_related("table").order_by("finished_at"):
        mender = first_mender(load)
        if mender and (mended_at := mender.finished_at) and mended_at < yesterday:
            symptom = Symptom(table=load.table, load=load, kind=IncidentKind.FAILED, name=str(load.table))
            symptom.detail, symptom.since = headline(load.error or ""), load.finished_at or now
            symptom.cleared_at, symptom.recovered = mended_at + _UNTIL_THE_NEXT_SWEEP, True
            by_workflow.setdefault(load.workflow_id, []).append(symptom)
    for symptoms in by_workflow.values():
        first = symptoms[0]
        incident = Incident.objects.create(
            environment=environment,
            kind=first.kind,
            first_name=first.name,
            summary=first.detail,
            table_count=len(symptoms),
            since=first.since,
            opened_at=first.since + _UNTIL_THE_NEXT_SWEEP,
            resolved_at=max(symptom.cleared_at or now for symptom in symptoms),
        )
        for symptom in symptoms:
            symptom.incident = incident
        Symptom.objects.bulk_create(symptoms)

"""What the audit trail means for incidents. Anyone on call reads these, so they name no row."""

from datetime import datetime, timedelta

from monitoring.alerts.incidents.problems import Problem, Snapshot
from monitoring.alerts.kinds import IncidentKind
from monitoring.audit.standing import Standing, home_environment
from yres.lib.causes import Cause

# Lateness counts from the request, so that a verification gets its turn after Yres has been down.
_PATIENCE = timedelta(hours=6)
_WHERE = "An Auditor finds the details under Audit trail."


def add_audit_trail(snapshot: Snapshot, problems: list[Problem]) -> list[Problem]:
    standing, found = Standing(), []
    completed, last, job = standing.completed, standing.last, standing.job
    if completed and completed.damaged:
        problem = _problem(IncidentKind.AUDIT_DAMAGED, "Verification found damage.", completed.finished_at)
        found.append(problem._replace(sizes={"places": completed.damaged}))
    if last and last.error:
        found.append(_problem(IncidentKind.AUDIT_UNVERIFIED, "Verification broke off.", last.finished_at))
    elif job and snapshot.now - job.requested_at > _PATIENCE:
        found.append(_problem(IncidentKind.AUDIT_UNVERIFIED, "Verification is overdue.", job.requested_at))
    return problems + found


def _problem(kind: IncidentKind, detail: str, since: datetime) -> Problem:
    return Problem(home_environment().pk, kind, Cause(""), "Audit trail", f"{detail} {_WHERE}", since)

from monitoring.adapters.adf.models import AdfLoadMonitor
from monitoring.audit.models import AuditChannel, Verification
from monitoring.jobs.models import Job
from monitoring.reruns.models import Rerun
from monitoring.retention.models import RetentionPolicy, RetentionRun
from monitoring.runs.models import LS_Pipeline, LS_Trans, PendingStatus
from monitoring.warehouse.inbox.models import Inbox
from monitoring.warehouse.models import OwnKeys
from monitoring.warehouse.old_logs.models import ImportedLoad, ImportedRun, ReservedIds
from yres.lib.roles import Role, grant

__all__ = [
    "AdfLoadMonitor",
    "AuditChannel",
    "ImportedLoad",
    "ImportedRun",
    "Inbox",
    "Job",
    "LS_Pipeline",
    "LS_Trans",
    "OwnKeys",
    "PendingStatus",
    "Rerun",
    "ReservedIds",
    "RetentionPolicy",
    "RetentionRun",
    "Verification",
]

grant(Role.VIEWER, "monitoring.view_*")

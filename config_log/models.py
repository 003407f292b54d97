from config_log.environments.models import Environment, EnvironmentRole
from config_log.events.models import EventLog, Topic
from config_log.history import record_changes, recording, track
from config_log.integrity.models import Amendment, LoadOutcome, Purge, Seal, Setting
from config_log.masking_key import MaskingKey
from config_log.process_log.models import Level, ProcessLog
from config_log.revisions import Tracked
from yres.lib.roles import Role, grant

__all__ = [
    "Amendment",
    "Environment",
    "EnvironmentRole",
    "EventLog",
    "Level",
    "LoadOutcome",
    "MaskingKey",
    "ProcessLog",
    "Purge",
    "Seal",
    "Setting",
    "Topic",
    "Tracked",
    "record_changes",
    "recording",
    "track",
]

track(Environment, ignore=["link_template"])
track(EnvironmentRole)
track(Setting)

grant(Role.CONSUMER, "config_log.view_status")
grant(Role.VIEWER, "config_log.view_environment", "config_log.view_processlog")
grant(Role.AUDITOR, "config_log.view_eventlog", "config_log.view_setting")

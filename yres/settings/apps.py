from zoneinfo import ZoneInfo

from .source import env

# Ours come in the order of their layers, the highest first. A feature is listed so that Django finds its
# admin, templates, tasks and commands. Its models carry the label of the app that has their migrations.
INSTALLED_APPS = [
    "yres",
    "yres.console.apps.PagesConfig",
    "yres.server",
    "yres.stack",
    "yres.access",
    "yres.demo",
    "monitoring.lineage",
    "monitoring.alerts",
    "monitoring.alerts.deadlines",
    "monitoring.alerts.findings",
    "monitoring.alerts.forecast",
    "monitoring.alerts.incidents",
    "monitoring.alerts.notifications",
    "monitoring.alerts.trends",
    "monitoring",
    "monitoring.adapters",
    "monitoring.configuration",
    "monitoring.audit",
    "monitoring.jobs",
    "monitoring.reruns",
    "monitoring.retention",
    "monitoring.warehouse",
    "loadmanagement",
    "loadmanagement.tables",
    "config_log",
    "config_log.admin",
    "config_log.environments",
    "config_log.events",
    "config_log.integrity",
    "unfold.apps.BasicAppConfig",
    "unfold.contrib.filters",
    "unfold.contrib.simple_history",
    "yres.console.apps.ConsoleConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    "simple_history",
    "axes",
]

TIME_ZONE = env.parsed(
    "YRES_TIME_ZONE", "UTC", lambda name: ZoneInfo(name).key, "a zone such as Europe/Paris"
)
USE_I18N = False

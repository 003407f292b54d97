"""What a configuration file holds. Reading it, the export and the JSON Schema all follow from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from config_log.changes import settings_of
from config_log.models import Environment
from loadmanagement.models import UsedTable
from loadmanagement.tables import configuration
from monitoring.alerts.models import AlertRule, Digest, MaintenanceWindow, SourceExpectation
from monitoring.lineage.models import Product
from monitoring.retention.models import DEFAULT_DAYS, RetentionPolicy

# The environment's only setting in the file. Its name and its orchestrator are not for promotion.
RETENTION_SWITCH = "retention_enabled"
# A key that starts with this is not read, so it can hold anchors.
FREE_PREFIX = "x-"


@dataclass(frozen=True)
class Section:
    key: str
    # One of its entries, in messages.
    noun: str
    model: Any
    # The settings that tell which object an entry is about.
    naming: tuple[str, ...]
    help: str
    # Whether two objects can have the same values for those.
    may_repeat: bool = False

    @cached_property
    def fields(self) -> dict[str, Any]:
        """In the order in which they are written."""
        fields = configuration.SETTINGS if self.model is UsedTable else settings_of(self.model)
        return {name: fields[name] for name in self.naming} | fields

    @cached_property
    def required(self) -> list[str]:
        """What a new object cannot do without."""
        return [name for name, field in self.fields.items() if not (field.blank or field.has_default())]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: f.get_default() for name, f in self.fields.items() if name not in self.required}

    def defaults_of(self, row: Any) -> dict[str, Any]:
        if self.model is RetentionPolicy:
            return self.defaults | {"retention_days": DEFAULT_DAYS[row.log_table]}
        return self.defaults

    def stored(self, environment: Environment) -> Any:
        """An alert rule for all environments belongs to none, and so is in no file."""
        return self.model.objects.filter(environment=environment).order_by("pk")


TABLES = Section("tables", "table", UsedTable, configuration.NAME, "The registry of tables.")
SOURCES = Section(
    "sources", "source", SourceExpectation, ("source",), "The owner and deadline that tables inherit."
)
PRODUCTS = Section("products", "product", Product, ("name",), "Reports and dashboards that people rely on.")
ALERT_RULES = Section(
    "alert_rules",
    "alert rule",
    AlertRule,
    ("channel", "source", "owner", "kind"),
    "Which incidents of this environment go to which channel.",
    may_repeat=True,
)
DIGESTS = Section("digests", "digest", Digest, ("channel",), "Summaries of the night.", may_repeat=True)
WINDOWS = Section(
    "maintenance_windows",
    "maintenance window",
    MaintenanceWindow,
    ("starts_at", "source", "table"),
    "Times in which nothing is expected.",
    may_repeat=True,
)
RETENTION = Section(
    "retention", "retention policy", RetentionPolicy, ("log_table",), "How long logs are kept."
)

SECTIONS = {s.key: s for s in (SOURCES, TABLES, PRODUCTS, ALERT_RULES, DIGESTS, WINDOWS, RETENTION)}

from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.db import models
from django.db.models.functions import Lower

from config_log.revisions import Tracked
from yres.lib.errors import InvalidInput
from yres.lib.input.names import fold
from yres.lib.roles import Role


class EnvironmentManager(models.Manager["Environment"]):
    def find(self, name: str) -> "Environment | None":
        """Compared as all names are. The database's own idea of letter case is narrower."""
        alike = [environment for environment in self.all() if fold(environment.name) == fold(name)]
        return min(alike, key=lambda environment: environment.name != name.strip(), default=None)

    def named(self, name: str) -> "Environment":
        """The environment with this name, created if it is new."""
        name = name.strip()
        return self.find(name) or self.get_or_create(name__iexact=name, defaults={"name": name})[0]

    def existing(self, name: str) -> "Environment":
        """Refuses a mistyped name. The default environment counts as existing, and is made at first use."""
        if fold(name) == fold(Environment.DEFAULT):
            return self.named(Environment.DEFAULT)
        if environment := self.find(name):
            return environment
        names = ", ".join(map(str, self.all())) or Environment.DEFAULT
        raise InvalidInput(
            f"There is no environment named {name!r}. There are: {names}. `yres key create` makes one."
        )


class Environment(Tracked):
    """Holds everything else. Tables, locks, keys and logs never cross from one to another."""

    DEFAULT = "Production"

    class Orchestrator(models.TextChoices):
        ADF = "adf", "Azure Data Factory"
        SYNAPSE = "synapse", "Synapse"
        FABRIC = "fabric", "Fabric"

    name = models.CharField(max_length=100)
    orchestrator = models.CharField(
        max_length=10, choices=Orchestrator, blank=True, help_text="Where the links from a run lead."
    )
    orchestrator_resource = models.CharField(
        max_length=1024,
        blank=True,
        help_text="The resource id of the factory or Synapse workspace, or the id of the Fabric workspace.",
    )
    link_template = models.CharField(editable=False, blank=True)
    retention_enabled = models.BooleanField(
        default=False,
        help_text="Until this is on, the weekly retention run only counts what it would remove.",
    )
    alerts_enabled = models.BooleanField(default=True, help_text="Whether incidents here notify anyone.")

    objects = EnvironmentManager()

    class Meta:
        app_label = "config_log"
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="environment_name_is_unique")]
        permissions = [("view_status", "Can see the status page")]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        # Stored, so that the SQL views make the same links as the pages.
        self.link_template = self._link_template()
        super().save(*args, **kwargs)

    def run_link(self, pipeline_id: str | None, pipeline_name: str | None = None) -> str | None:
        """The address of a run in this environment's orchestrator."""
        if not (self.link_template and pipeline_id):
            return None
        return self.link_template.format(
            run=quote(pipeline_id, safe=""), pipeline=quote(pipeline_name or "", safe="")
        )

    def _link_template(self) -> str:
        resource = self.orchestrator_resource.strip()
        if not resource:
            return ""
        path, encoded = quote(resource), quote(resource, safe="")
        templates: dict[str, str] = {
            self.Orchestrator.ADF: f"https://adf.azure.com/en/monitoring/pipelineruns/{{run}}?factory={path}",
            self.Orchestrator.SYNAPSE: (
                f"https://web.azuresynapse.net/en/monitoring/pipelineruns/{{run}}?workspace={encoded}"
            ),
            self.Orchestrator.FABRIC: (
                "https://app.fabric.microsoft.com/workloads/data-pipeline/monitoring"
                f"/workspaces/{encoded}/pipelines/{{pipeline}}/{{run}}"
            ),
        }
        return templates.get(self.orchestrator, "")


class EnvironmentRole(Tracked):
    """A user's role in one environment. For a role in all, the user is in the group of that name."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="environment_roles", db_index=False
    )
    role = models.CharField(choices=[(role.value, role.value) for role in Role])
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+")

    class Meta:
        app_label = "config_log"
        verbose_name = "role"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["user", "role", "environment"], name="role_is_given_once")
        ]

    def __str__(self) -> str:
        return f"{self.user}: {self.role} in {self.environment}"


class InEnvironment(models.Model):
    """A log row's environment.

    The database does not check the key: every insert would lock the same environment row to do so.
    """

    environment = models.ForeignKey(
        Environment, models.PROTECT, related_name="+", db_constraint=False, db_index=False
    )

    class Meta:
        abstract = True

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from config_log.admin.base import ConsoleAdmin, HistoryPage
from config_log.admin.policy import may
from config_log.admin.viewer import viewer_of
from config_log.models import Environment
from yres.lib.input.names import fold


def _settings_naming(name: str) -> list[str]:
    """The settings that find an environment by this name."""
    return [
        f"YRES_{kind}_{key.upper()}"
        for kind, configured in (("WAREHOUSE", settings.WAREHOUSES), ("LAUNCHER", settings.LAUNCHERS))
        for key, options in configured.items()
        if fold(options["environment"]) == fold(name)
    ] + [
        f"YRES_OIDC_{role.upper()}_GROUPS_BY_ENVIRONMENT"
        for role, pairs in settings.SIGN_ON_GROUPS_BY_ENVIRONMENT.items()
        if any(fold(environment) == fold(name) for environment, _ in pairs)
    ]


class EnvironmentForm(forms.ModelForm):
    def clean_name(self) -> str:
        name, former = self.cleaned_data["name"], self.instance.name
        if (other := Environment.objects.find(name)) and other != self.instance:
            raise forms.ValidationError(
                f"There is an environment named {other} already. Letter case does not count."
            )
        # Changing the settings first would not do: a warehouse creates the environment that it names.
        if former and fold(former) != fold(name) and (naming := _settings_naming(former)):
            raise forms.ValidationError(
                f"These settings find {former} by its name, and would stop working: {', '.join(naming)}. "
                f"Remove them and restart Yres, rename it, and then set them again for {name}."
            )
        return name


@admin.register(Environment)
class EnvironmentsAdmin(HistoryPage, ConsoleAdmin):
    form = EnvironmentForm
    list_display = ["name", "orchestrator", "alerts_enabled"]
    fields = ["name", "orchestrator", "orchestrator_resource", "alerts_enabled"]

    def confine(self, request: HttpRequest, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows.filter(pk__in=[environment.pk for environment in viewer_of(request).open_environments])

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        # A new name could take over the warehouses, launchers and groups that the settings give to it.
        is_fixed = obj and not may(request.user, "config_log.change_environment", None)
        return [*super().get_readonly_fields(request, obj), *(["name"] if is_fixed else [])]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # Its audit events are never removed.
        return False

    def save_model(self, request: HttpRequest, obj: Environment, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if change and fold(former := form.initial.get("name", obj.name)) != fold(obj.name):
            messages.warning(
                request,
                f"Its keys and roles still work. Change what names {former}: your SQL and commands, "
                f"which need --environment to reach {obj}.",
            )

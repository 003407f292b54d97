"""The forms for users: their roles, and the rule that one administrator must remain."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group
from unfold import forms as unfold_forms

from config_log.models import Environment
from yres.access.roles import DESCRIPTIONS, is_last_administrator
from yres.lib.roles import Role

LAST_ADMINISTRATOR = (
    "Nobody could administer Yres after that. First make someone else Administrator in all environments."
)


class RolesWidget(forms.CheckboxSelectMultiple):
    """Each role with what it allows. It draws the checkboxes of both `groups` and `environment_roles`."""

    template_name = "access/roles.html"
    environments: list[Environment]
    environment_roles: list[str]

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        groups = {group.name: group for group in Group.objects.order_by("name")}
        roles = [
            {
                "group": groups.pop(role),
                "description": description,
                "places": [(f"{role}:{e.pk}", e.name) for e in self.environments],
            }
            for role, description in DESCRIPTIONS.items()
        ]
        chosen = [*self.format_value(value), *self.environment_roles]
        return {"id": attrs["id"], "roles": roles, "own_groups": groups.values(), "chosen": chosen}


def _role_and_environment(value: str) -> tuple[str, int]:
    role, _, environment_id = value.partition(":")
    return role, int(environment_id)


class RolesForm(forms.ModelForm):
    groups = forms.ModelMultipleChoiceField(
        Group.objects.all(), label="Roles", required=False, widget=RolesWidget
    )
    environment_roles = forms.TypedMultipleChoiceField(coerce=_role_and_environment, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        environments = list(Environment.objects.all())
        held = self.instance.environment_roles.all() if self.instance.pk else []
        field: Any = self.fields["environment_roles"]
        field.choices = [(f"{role}:{e.pk}", f"{role} in {e}") for role in Role for e in environments]
        field.initial = [f"{row.role}:{row.environment_id}" for row in held]
        widget = self.fields["groups"].widget
        widget.environments, widget.environment_roles = environments, self["environment_roles"].value()
        if hasattr(self.instance, "sign_on"):
            self.fields["groups"].help_text = "Single sign-on sets this user's roles anew at each login."


class UserCreationForm(RolesForm, unfold_forms.UserCreationForm):
    pass


class UserChangeForm(RolesForm, unfold_forms.UserChangeForm):
    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        is_in_charge = given.get("is_superuser") or Role.ADMINISTRATOR in map(str, given.get("groups", ()))
        stays = is_in_charge and given.get("is_active") and given.get("is_staff")
        if not stays and is_last_administrator(self.instance):
            raise forms.ValidationError(LAST_ADMINISTRATOR)


class PasswordForm(unfold_forms.AdminPasswordChangeForm):
    def clean(self) -> Any:
        given: Any = super().clean()
        if not given["set_usable_password"] and is_last_administrator(self.user):
            self.add_error("password1", LAST_ADMINISTRATOR)
        return given

from operator import attrgetter
from typing import Any

from axes.utils import reset
from django import forms
from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Case, Q, QuerySet, When
from django.http import HttpRequest
from django.utils.html import format_html_join

from config_log.admin import formats
from config_log.admin.base import ChoiceFilter, ConsoleAdmin, HistoryPage
from config_log.admin.policy import MANAGING_USERS
from config_log.events.recording import record_event
from config_log.models import EnvironmentRole, recording
from yres.access.admin.user_forms import LAST_ADMINISTRATOR, PasswordForm, UserChangeForm, UserCreationForm
from yres.access.groups import usable_permissions
from yres.access.guesses import are_all_strangers_stopped, locked_names
from yres.access.roles import is_last_administrator, roles_of, set_environment_roles
from yres.lib.roles import Role
from yres.lib.wording import NOTHING

admin.site.unregister([Group, User])


class PermissionPicker(HistoryPage):
    def formfield_for_manytomany(self, db_field: Any, request: Any = None, **kwargs: Any) -> Any:
        if db_field.related_model is Permission:
            # These count only from the role Administrator.
            codenames = [name.partition(".")[2] for name in MANAGING_USERS]
            kwargs["queryset"] = usable_permissions().exclude(codename__in=codenames)
        return super().formfield_for_manytomany(db_field, request, **kwargs)


class RoleFilter(ChoiceFilter):
    title = parameter_name = "role"
    conditions = {
        role.value: (
            role.value,
            Q(pk__in=User.objects.filter(Q(groups__name=role) | Q(environment_roles__role=role))),
        )
        for role in Role
    }


class StateFilter(ChoiceFilter):
    title = parameter_name = "state"
    conditions = {
        "active": ("Active", Q(is_active=True, is_staff=True)),
        "locked": ("Locked out", Q(is_locked=True)),
        "off": ("No access", Q(is_active=False) | Q(is_staff=False)),
    }


@admin.register(User)
class UserAdmin(PermissionPicker, auth_admin.UserAdmin, ConsoleAdmin):
    form, add_form, change_password_form = UserChangeForm, UserCreationForm, PasswordForm
    list_display = ["username", "email", "roles", "state", "last_seen"]
    list_filter = [RoleFilter, StateFilter]
    actions = ["unlock"]
    readonly_fields = ["roles", "state", "last_login", "date_joined"]
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2", "groups"]})]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return self.add_fieldsets
        may_change = self.has_change_permission(request, obj)
        # The password field shows a part of the hash, so those who may only view users do not get it.
        has_password = may_change and not hasattr(obj, "sign_on")
        names = ["username", *(["password"] if has_password else []), "first_name", "last_name", "email"]
        return [
            (None, {"fields": names}),
            ("Access", {"fields": ["is_active", "groups" if may_change else "roles"]}),
            ("Activity", {"fields": ["state", "last_login", "date_joined"]}),
            (
                "Permissions apart from roles",
                {"fields": ["is_staff", "is_superuser", "user_permissions"], "classes": ["collapse"]},
            ),
        ]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj and not self.has_change_permission(request, obj):
            kwargs["form"] = forms.ModelForm
        return super().get_form(request, obj, change=change, **kwargs)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        users = super().get_queryset(request).prefetch_related("groups", "environment_roles__environment")
        return users.annotate(is_locked=Case(When(username__in=locked_names(), then=True), default=False))

    # Its actions too must ask for the last administrator in the transaction that deletes.
    @transaction.atomic
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method == "GET" and self.has_view_permission(request) and are_all_strangers_stopped():
            messages.warning(
                request,
                "After many wrong passwords, only known browsers and single sign-on can log in. "
                "That ends within 15 minutes of the last one, or with `yres axes-reset`.",
            )
        return super().changelist_view(request, extra_context)

    def revisions_of(self, obj: User) -> Any:
        roles = list(EnvironmentRole.revisions.filter(user_id=obj.pk))  # type: ignore[attr-defined]
        for revision in roles:
            # As they were named then.
            names = {field: old or new for field, old, new in revision.history_changes}
            role = f"{names['role']} in {names['environment']}"
            revision.history_changes = [
                ["role", *(["", role] if revision.history_type == "+" else [role, ""])]
            ]
            revision.history_type = "~"
        return sorted([*super().revisions_of(obj), *roles], key=attrgetter("history_date"), reverse=True)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        if is_last_administrator(*objs):
            return [], {}, set(), [LAST_ADMINISTRATOR]
        return super().get_deleted_objects(objs, request)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        # A new user is staff, since the console is all that a user is for. Pipelines have keys.
        obj.is_staff = obj.is_staff or not change
        super().save_model(request, obj, form, change)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        # One audit event for the groups, and not one for those that went and one for those that came.
        with recording(User.objects.filter(pk=form.instance.pk)):
            super().save_related(request, form, formsets, change)
        set_environment_roles(form.instance, form.cleaned_data["environment_roles"])

    @transaction.atomic
    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        # With a password, the user would get in after the provider had dropped them.
        if hasattr(self.get_object(request, id), "sign_on"):
            raise PermissionDenied
        return super().user_change_password(request, id, form_url)

    @admin.action(description="Unlock after failed logins", permissions=["change"])
    def unlock(self, request: HttpRequest, users: QuerySet[Any]) -> None:
        for user in users:
            if user.is_locked:
                reset(username=user.username)
                record_event(
                    None,
                    "LOGIN_UNLOCKED",
                    object_type="USER",
                    object_name=user.username,
                    detail="",
                    actor=request.user.get_username(),
                )
            if not (user.is_active and user.is_staff):
                switch = "Staff status" if user.is_active else "Active"
                messages.warning(request, f"{user} still cannot log in, since {switch} is off.")
            elif user.is_locked:
                messages.success(request, f"{user} is unlocked.")
            else:
                messages.info(request, f"{user} was not locked out.")

    def roles(self, user: User) -> str:
        return format_html_join("", "<div>{}</div>", zip(roles_of(user))) or NOTHING

    def state(self, user: Any) -> str:
        if not (user.is_active and user.is_staff):
            return formats.badge("No access", "skip")
        return formats.badge("Locked out", "warn") if user.is_locked else formats.badge("Active", "good")

    @admin.display(description="Last login", ordering="last_login")
    def last_seen(self, user: User) -> str:
        return formats.moment(user.last_login)


@admin.register(Group)
class GroupAdmin(PermissionPicker, auth_admin.GroupAdmin, ConsoleAdmin):
    """The roles are read-only, since every start sets their permissions. Other groups are free."""

    readonly_fields = ["allows"]

    def get_fields(self, request: HttpRequest, obj: Group | None = None) -> Any:
        return ["name", "allows" if obj and not self.has_change_permission(request, obj) else "permissions"]

    @admin.display(description="Permissions")
    def allows(self, group: Group) -> str:
        return format_html_join("", "<div>{}</div>", group.permissions.order_by("name").values_list("name"))

    def has_change_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        return not _is_role(obj) and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        return not _is_role(obj) and super().has_delete_permission(request, obj)


def _is_role(group: Group | None) -> bool:
    return group is not None and group.name in list(Role)

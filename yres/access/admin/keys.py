from http import HTTPStatus
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from unfold.decorators import action
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from config_log.admin import formats
from config_log.admin.base import EnvironmentAdmin, HistoryPage
from config_log.admin.pages import render_page
from config_log.admin.policy import may
from config_log.admin.templatetags.console import page_url
from config_log.admin.viewer import environment_of
from yres.access import keys
from yres.lib.api.callers import Scope
from yres.lib.wording import counted
from yres.models import ApiKey


class NewKeyForm(forms.ModelForm):
    scopes = forms.MultipleChoiceField(
        choices=Scope.choices, initial=[Scope.WRITE], widget=UnfoldAdminCheckboxSelectMultipleWidget
    )


@admin.register(ApiKey)
class ApiKeyAdmin(HistoryPage, EnvironmentAdmin):
    """A key keeps its environment and scopes for good, and is never deleted, since audit events name it."""

    list_display = ["name", "prefix", "allows", "state", "created"]
    search_fields = ["name", "prefix"]
    ordering = ["-revoked_at", "name"]
    actions = ["revoke_selected"]
    actions_detail = ["revoke"]

    def get_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> Any:
        return ["name", "environment", *(["prefix", "allows", "state", "created"] if obj else ["scopes"])]

    def get_readonly_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> Any:
        return self.get_fields(request, obj)[1:] if obj else []

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **kwargs, **({} if obj else {"form": NewKeyForm}))

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"environment": environment_of(request).pk}

    def has_delete_permission(self, request: HttpRequest, obj: ApiKey | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            # Without this, a save at the same moment as a revocation would bring the key back.
            obj.refresh_from_db(fields=["revoked_at"], from_queryset=ApiKey.objects.select_for_update())
            super().save_model(request, obj, form, change)
        else:
            # The audit events of the whole installation name users and database logins.
            obj.confined = not may(request.user, "config_log.view_eventlog", None)
            obj.secret = keys.issue(obj)

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        # The secret gets its own page, since a message would pass through a cookie or the session.
        response = render_page(request, "access/new_key.html", "New API key", key=obj, secret=obj.secret)
        # With these, a reload leads to the key's page, and makes no second key.
        response.status_code, response["Location"] = HTTPStatus.CREATED, page_url(obj)
        return response

    def has_revoke_permission(self, request: HttpRequest, object_id: str) -> bool:
        key = self.get_object(request, object_id)
        return key is not None and not key.revoked_at and self.has_change_permission(request)

    @action(description="Revoke", permissions=["revoke"])
    def revoke(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.revoke_selected(request, self.get_queryset(request).filter(pk=object_id))

    @admin.action(description="Revoke selected keys", permissions=["change"])
    def revoke_selected(self, request: HttpRequest, selected: QuerySet[ApiKey]) -> HttpResponse:
        if not (active := list(selected.filter(revoked_at=None))):
            messages.info(request, "Those keys were revoked already.")
        elif "confirmed" not in request.POST:
            return render_page(
                request, "access/revoke.html", f"Revoke {counted(len(active), 'key')}?", keys=active
            )
        for key in active:
            keys.revoke(key)
            messages.success(request, f"{key} is revoked. It stops working within 5 seconds.")
        return redirect("admin:yres_apikey_changelist")

    @admin.display(description="Scopes")
    def allows(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)

    def state(self, key: ApiKey) -> str:
        return formats.badge("Revoked", "skip") if key.revoked_at else formats.badge("Active", "good")

    def created(self, key: ApiKey) -> str:
        return formats.moment(key.created_at)

"""Rules, digests and the outbox."""

from collections import Counter
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils import timezone
from django.views.decorators.http import require_POST
from unfold.widgets import UnfoldAdminSelectWidget

from config_log.admin import formats
from config_log.admin.base import ConsoleAdmin, EnvironmentAdmin, HistoryPage
from config_log.admin.pages import require
from config_log.admin.viewer import environment_of, viewer_of
from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.choices import KnownNameField, known_owners, known_sources, table_count
from monitoring.alerts.deadlines.policy import policies_of
from monitoring.alerts.models import AlertRule, ChannelTest, Digest, Notice
from monitoring.alerts.notifications import channels
from monitoring.alerts.notifications.messages import trial


class ChannelForm(forms.ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if field := self.fields.get("channel"):
            names = [(name, name) for name in sorted(settings.ALERT_CHANNELS)]
            self.fields["channel"] = forms.ChoiceField(
                choices=names, help_text=field.help_text, widget=UnfoldAdminSelectWidget
            )


@admin.register(AlertRule)
class AlertRuleAdmin(HistoryPage, ConsoleAdmin):
    form = ChannelForm
    list_display = ["channel", "environment", "source", "owner", "kind", "tables"]
    list_select_related = ["environment"]
    list_filter = ["environment", "kind"]
    search_fields = ["channel", "source", "owner"]
    list_before_template = "alerts/channels.html"
    empty_value_display = "Any"
    actions = ["send_test"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.test_view))
        return [path("test/", view, name="alerts_test_channel"), *super().get_urls()]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if "environment" in form.base_fields:
            environments = list(form.base_fields["environment"].queryset)
            tables = UsedTable.objects.filter(environment__in=environments)
            for name, known in (("source", known_sources(tables)), ("owner", known_owners(environments))):
                form.base_fields[name] = KnownNameField(
                    form.base_fields[name], known, getattr(obj, name, ""), "Any"
                )
        return form

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        tests = ChannelTest.objects.in_bulk(settings.ALERT_CHANNELS)
        last_tests = {channel: tests.get(channel) for channel in sorted(settings.ALERT_CHANNELS)}
        return super().changelist_view(request, {"channels": last_tests})

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        policies = policies_of(
            UsedTable.objects.filter(environment__in=viewer_of(request).open_environments)
        ).values()
        alike = Counter((table.environment_id, table.source, table.owner) for table in policies)
        for rule in changelist.result_list:
            rule.table_count = sum(
                count
                for (environment_id, source, owner), count in alike.items()
                if rule.matches(environment_id, rule.kind, source, owner)
            )
        return changelist

    def tables(self, rule: Any) -> str:
        return table_count(rule.table_count)

    def test_view(self, request: HttpRequest) -> HttpResponse:
        require(request, "alerts.change_alertrule")
        self._test(request, request.POST.get("channel", ""))
        return redirect("admin:alerts_alertrule_changelist")

    @admin.action(description="Send a test", permissions=["change"])
    def send_test(self, request: HttpRequest, rules: QuerySet[AlertRule]) -> None:
        for channel in sorted({rule.channel for rule in rules}):
            self._test(request, channel)

    def _test(self, request: HttpRequest, channel: str) -> None:
        sender = request.user.get_username()
        error = channels.send(trial(channel, environment_of(request), sender))
        if channel in settings.ALERT_CHANNELS:
            ChannelTest(channel, timezone.now(), sender, error).save()
        if error:
            messages.error(request, f"The test did not reach {channel}: {error}")
        else:
            messages.success(request, f"The test was sent to {channel}.")


@admin.register(Digest)
class DigestAdmin(HistoryPage, EnvironmentAdmin):
    form = ChannelForm
    fields = list_display = ("channel", "schedule", "zone")
    search_fields = ["channel"]
    list_before_template = change_form_before_template = "alerts/alerts_off.html"


@admin.register(Notice)
class NoticeAdmin(ConsoleAdmin):
    """All environments share their channels, and so one outbox."""

    list_display = ["title", "channel", "delivery", "written", "attempts", "error"]
    list_filter = [("sent_at", admin.EmptyFieldListFilter), "channel", "environment"]
    search_fields = ["title", "body"]
    fields = ["title", "body", "link", "channel", "created_at", "attempts", "error", "due_at", "sent_at"]
    ordering = ["-id"]
    actions = ["retry"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Notice | None = None) -> bool:
        return False

    def has_retry_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("alerts.change_incident")

    @admin.display(description="Delivery")
    def delivery(self, notice: Notice) -> str:
        return formats.badge(notice.state)

    @admin.display(description="Written", ordering="id")
    def written(self, notice: Notice) -> str:
        return formats.moment(notice.created_at)

    @admin.action(description="Try again at the next sweep", permissions=["retry"])
    def retry(self, request: HttpRequest, notices: QuerySet[Notice]) -> None:
        notices.filter(sent_at=None).update(due_at=timezone.now())

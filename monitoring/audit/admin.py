from django.contrib import admin

from config_log.admin.base import ConsoleAdmin, HistoryPage
from monitoring.alerts.notifications.admin import ChannelForm
from monitoring.models import AuditChannel


@admin.register(AuditChannel)
class AuditChannelAdmin(HistoryPage, ConsoleAdmin):
    form = ChannelForm
    fields = list_display = ("channel",)

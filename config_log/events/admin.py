from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest
from django.utils.text import Truncator

from config_log.admin import formats
from config_log.admin.base import ChoiceFilter, LogAdmin
from config_log.admin.days import DaysFilter
from config_log.models import EventLog, Topic


class TopicFilter(ChoiceFilter):
    title = parameter_name = "topic"
    conditions = {topic.value: (topic.label, Q(topic=topic)) for topic in Topic}


@admin.register(EventLog)
class EventLogAdmin(LogAdmin):
    shows_shared_rows = True
    ordering = ["-timestamp", "-id"]
    list_display = ["time", "event_type", "subject", "changed_by", "detail", "source"]
    list_filter = [TopicFilter, ("timestamp", DaysFilter)]
    list_before_template = "audit/topics.html"
    search_fields = ["event_type", "object_name", "changed_by", "script"]
    change_form_template = "audit/event.html"
    csv_fields = [
        field.name for field in EventLog._meta.fields if field.name not in ("environment", "event_key")
    ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"topics": [("", "All"), *Topic.choices]})

    def time(self, event: EventLog) -> str:
        return formats.moment(event.timestamp)

    @admin.display(description="Object")
    def subject(self, event: EventLog) -> str:
        return Truncator(".".join(filter(None, [event.schema_name, event.object_name]))).chars(32)

    def detail(self, event: EventLog) -> str:
        return Truncator((event.script or "").replace("\n", "; ")).chars(60)

"""The filters beside the lists."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from config_log.admin.base import ChoiceFilter
from config_log.models import Level
from loadmanagement.loads.mending import unmended_in
from loadmanagement.loads.statuses import FailureKind, Status
from yres.console.matching import (
    as_id,
)


class KindFilter(ChoiceFilter):
    title, parameter_name = "kind of failure", "kind"
    conditions = {
        kind: (label, Q(status=Status.FAILED, failure_kind=kind)) for kind, label in FailureKind.choices
    }


class ToRunAgainFilter(admin.SimpleListFilter):
    """For the link from a workflow, so it has no choices until it is in use."""

    title, parameter_name = "workflow to run again", "to_run_again"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, "Its failures that are not mended")] if (value := self.value()) else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (workflow_id := as_id(self.value() or "")) is None:
            raise IncorrectLookupParameters(self.value())
        return queryset.filter(pk__in=unmended_in(workflow_id).load_ids.values())


class WorkflowStatusFilter(ChoiceFilter):
    title, parameter_name = "status", "status"
    conditions = {
        "FAILED": ("Failed", Q(status=Status.FAILED)),
        "RUNNING": ("Running", Q(finished_at=None, status=Status.RUNNING)),
        "SUCCEEDED": ("Succeeded", Q(status=Status.SUCCEEDED)),
    }


class LevelFilter(ChoiceFilter):
    title, parameter_name = "level", "level"
    conditions = {str(level): (label, Q(return_code=level)) for level, label in Level.choices}

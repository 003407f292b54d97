from difflib import get_close_matches
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request

from loadmanagement.columns import unless_blank
from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.choices import known_sources
from monitoring.alerts.deadlines.maintenance import call_off
from monitoring.alerts.models import Delivery, MaintenanceWindow
from yres.lib.api import openapi
from yres.lib.api.lists import Field, Listing
from yres.lib.api.views import ApiView, route
from yres.lib.errors import Conflict, InvalidInput
from yres.lib.input import values
from yres.lib.input.names import fold
from yres.lib.input.parameters import Parameter, Parameters

DELIVERIES = Listing(
    "deliveries",
    Delivery,
    "id",
    Field("table_id", help="Empty for a product's."),
    "product_id",
    Field("due_at", help="For a maximum age: when it was passed that day, or else the day's last second."),
    Field("day", help="The date of `due_at`, in the deadline's zone.", filterable=False),
    "delivered_at",
    Field("late_seconds", help="0 if it was on time, and empty if it is missed or excused."),
    Field("outcome", help="It is `missed` until a load makes up for it."),
    Field("load_id", help="The load that delivered it. For a product, the last of those."),
    Field("excuse", help="The holiday, or the reason of the maintenance window."),
    Field("retroactive", help="It is from before there was any deadline, and was judged by the first."),
    time="due_at",
)

WINDOWS = Listing(
    "maintenance-windows",
    MaintenanceWindow,
    "id",
    "starts_at",
    "ends_at",
    "reason",
    Field("source", unless_blank("source")),
    "table_id",
    time="starts_at",
)

# All are strict: without its source or its table, a window would silence the whole environment.
_WINDOW = Parameters(
    Parameter("starts_at", "starts_at", values.time, required=True),
    Parameter("ends_at", "ends_at", values.time, required=True),
    Parameter("reason", "reason", required=True),
    Parameter("source", "source", help="With neither this nor `table_id`, the environment.", strict=True),
    Parameter("table_id", "table_id", values.count, strict=True),
)
_SAVED = OpenApiResponse(WINDOWS.row_schema(warnings=openapi.TEXTS), "Saved.")


class DeliveriesView(ApiView):
    @DELIVERIES.describe("List what became of each deadline, the latest first")
    def get(self, request: Request) -> HttpResponseBase:
        return DELIVERIES.answer(request, Delivery.objects.filter(environment_id=self.caller.environment_id))


class WindowsApiView(ApiView):
    @property
    def windows(self) -> QuerySet[MaintenanceWindow]:
        return MaintenanceWindow.objects.filter(environment_id=self.caller.environment_id)


class WindowsView(WindowsApiView):
    @WINDOWS.describe("List maintenance windows, the latest first")
    def get(self, request: Request) -> HttpResponseBase:
        return WINDOWS.answer(request, self.windows)

    @extend_schema(
        summary="Add a maintenance window",
        tags=["manage"],
        request=openapi.body(_WINDOW),
        responses={201: _SAVED, **openapi.refusals()},
    )
    @transaction.atomic
    def post(self, request: Request) -> HttpResponse:
        reading = _WINDOW.read(self.json())
        self._check_scope(reading.values, reading.warnings)
        window = MaintenanceWindow(environment_id=self.caller.environment_id, **reading.values)
        window.full_clean()
        window.save()
        return WINDOWS.answer_one(self.windows, window.pk, 201, warnings=reading.warnings)

    def _check_scope(self, given: dict[str, Any], warnings: list[str]) -> None:
        tables = UsedTable.objects.filter(environment_id=self.caller.environment_id)
        if "table_id" in given and not tables.filter(pk=given["table_id"]).exists():
            raise InvalidInput(f"table_id: there is no table {given['table_id']}.")
        if "source" in given and fold(given["source"]) not in (known := known_sources(tables)):
            nearest = get_close_matches(fold(given["source"]), known, n=1, cutoff=0)
            hint = f" The nearest is {known[nearest[0]].name!r}." if nearest else ""
            raise InvalidInput(f"source: no table has the source {given['source']!r}.{hint}")
        if warnings and not given.keys() & {"source", "table_id"}:
            # The unknown name may have been meant to narrow it.
            raise InvalidInput(f"{warnings[0]} Give source or table_id, or only the times and the reason.")


class WindowView(WindowsApiView):
    @WINDOWS.describe_one("Read a maintenance window")
    def get(self, request: Request, id: str) -> HttpResponse:
        return WINDOWS.answer_one(self.windows, id)

    @extend_schema(
        summary="Call a maintenance window off",
        description="One that is open ends now, and what it has excused stays excused.",
        tags=["manage"],
        responses={204: None, **openapi.refusals()},
    )
    @transaction.atomic
    def delete(self, request: Request, id: str) -> HttpResponse:
        window, now = get_object_or_404(self.windows, pk=id), timezone.now()
        if window.ends_at <= now:
            raise Conflict("It is over, and what it has excused stays excused.")
        call_off(window, now)
        return HttpResponse(status=204)


urlpatterns = [
    route("deliveries", DeliveriesView),
    route("maintenance-windows", WindowsView),
    route("maintenance-windows/<id>", WindowView),
]

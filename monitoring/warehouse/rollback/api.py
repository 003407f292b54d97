from datetime import date
from typing import Any

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework.request import Request

from loadmanagement.loads.audit_keys import find_loads
from loadmanagement.loads.statuses import Status
from loadmanagement.models import DeletedLoad
from loadmanagement.tables.api import TablesApiView
from monitoring.warehouse.rollback import execution
from monitoring.warehouse.rollback.jobs import Confirmed, roll_back_and_wait
from monitoring.warehouse.rollback.selection import Target
from yres.lib.api import bodies, openapi
from yres.lib.api.lists import Field, Listing
from yres.lib.api.replies import reply
from yres.lib.api.views import ApiView, route
from yres.lib.errors import Conflict, Unreadable
from yres.lib.input import values
from yres.lib.input.parameters import Parameter, Parameters


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value).strip())
    except ValueError:
        raise Unreadable("is not a date written as YYYY-MM-DD") from None


_CONFIRMATION = Parameters(
    Parameter("confirm", "confirm", help="From the preview. Without it, nothing is changed.", strict=True),
    Parameter("reason", "reason", values.text, "Why. Required with `confirm`."),
    Parameter("rows_deleted", "rows_by_hand", values.count, "What a script that was run by hand reported."),
)
_OF_DAY = Parameters(Parameter("day", "day", _day, "YYYY-MM-DD", required=True), *_CONFIRMATION)


_ROLLBACKS = Listing(
    "deleted-loads",
    DeletedLoad,
    "id",
    "table_id",
    "kind",
    "status",
    "deleted_by",
    "reason",
    "since",
    Field("loads_undone", "load_ids", filterable=False),
    "rows_deleted",
    "rows_reopened",
    "by_hand",
    "started_at",
    "finished_at",
    "error",
    "script",
    time="started_at",
)


class Deleted(Struct):
    id: int
    kind: DeletedLoad.Kind
    status: Status
    table_id: int
    rows_deleted: int | None
    rows_reopened: int | None
    loads_undone: list[int]
    latest_record: str | None
    warnings: list[str]


def _documented(summary: str, parameters: Parameters) -> Any:
    previews, deeds = (openapi.replies(shape) for shape in (execution.Preview, Deleted))
    previews[200].response = {"anyOf": [previews[200].response, deeds[200].response]}
    previews[200].description = "The preview or, with `confirm`, what was done."
    return extend_schema(
        summary=summary, tags=["warehouse"], request=openapi.body(parameters), responses=previews
    )


class _RollbackView(TablesApiView):
    def preview_or_act(
        self, table_id: int, parameters: Parameters, load_id: int | None = None
    ) -> HttpResponse:
        # A preview needs no body.
        reading = parameters.read(bodies.as_document(bodies.read_text(self.request._request).strip() or "{}"))
        given = reading.values
        target = Target(table_id, load_id, given.pop("day", None))
        if "confirm" not in given:
            preview = execution.preview(target)
            preview.warnings += reading.warnings
            return reply(preview)
        confirmed = Confirmed(
            self.caller.environment_id,
            target,
            given["confirm"],
            reason=given.get("reason", ""),
            actor=self.caller.actor,
            rows_by_hand=given.get("rows_by_hand"),
        )
        done = roll_back_and_wait(confirmed)
        return reply(
            Deleted(
                id=done.pk,
                kind=target.kind,
                status=Status(done.status),
                table_id=table_id,
                rows_deleted=done.rows_deleted,
                rows_reopened=done.rows_reopened,
                loads_undone=done.load_ids,
                latest_record=done.table.latest_record,
                warnings=reading.warnings,
            )
        )


class RollbackView(_RollbackView):
    @_documented("Return a table to how it was before this load", _CONFIRMATION)
    def post(self, request: Request, id: str) -> HttpResponse:
        if not (loads := find_loads(self.caller.environment_id, int(id))):
            raise Http404
        load, *others = loads
        if others:
            named = ", ".join(f"{load.pk} ({load.table})" for load in loads)
            raise Conflict(f"id: this SSIS execution loaded several tables. Roll back each load: {named}.")
        return self.preview_or_act(load.table_id, _CONFIRMATION, load.pk)


class DayRollbackView(_RollbackView):
    @_documented("Roll back the loads of one day", _OF_DAY)
    def post(self, request: Request, id: str) -> HttpResponse:
        return self.preview_or_act(get_object_or_404(self.tables, pk=id).pk, _OF_DAY)


class ResetView(_RollbackView):
    @_documented("Empty a table and clear its watermark", _CONFIRMATION)
    def post(self, request: Request, id: str) -> HttpResponse:
        return self.preview_or_act(get_object_or_404(self.tables, pk=id).pk, _CONFIRMATION)


class DeletedLoadsView(ApiView):
    @_ROLLBACKS.describe("List rollbacks and resets, the newest first")
    def get(self, request: Request) -> HttpResponseBase:
        return _ROLLBACKS.answer(
            request, DeletedLoad.objects.filter(environment_id=self.caller.environment_id)
        )


urlpatterns = [
    route("loads/<id>/rollback", RollbackView),
    route("tables/<id>/rollback", DayRollbackView),
    route("tables/<id>/reset", ResetView),
    route("deleted-loads", DeletedLoadsView),
]

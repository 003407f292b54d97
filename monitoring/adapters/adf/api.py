from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec.structs import asdict
from rest_framework.request import Request

from monitoring.adapters.adf import activity, runs
from monitoring.adapters.payloads import as_one, read_listed, warnings_of
from monitoring.ingest.api import RAISE, STATUS_REPLIES, answer
from monitoring.ingest.past_limits import ReportView, failures_among, within_limits
from monitoring.ingest.reports import Receipt
from monitoring.ingest.writing import write_load_statuses
from yres.lib.api import batches, openapi
from yres.lib.api.batches import BatchReceipt
from yres.lib.api.replies import reply
from yres.lib.api.views import route
from yres.lib.db.statements import Statement
from yres.lib.errors import PastLimit
from yres.lib.input import values
from yres.lib.input.parameters import Parameter, Parameters

_find_script = Statement("monitoring.adapters.adf", "find_script")

_QUERY = Parameters(Parameter("script", "script", values.boolean, strict=True))


class ScriptReceipt(Receipt, kw_only=True):
    script: str | None


class AdfActivityView(ReportView):
    @extend_schema(
        summary="Report an activity with its output and error",
        tags=["adapters"],
        parameters=[
            RAISE,
            OpenApiParameter("script", bool, description="Adds the table's `script` to the reply."),
        ],
        request=openapi.body(activity.PARAMETERS),
        responses=STATUS_REPLIES,
    )
    def post(self, request: Request) -> HttpResponse:
        reports = activity.read_activity(self.json())
        wants_script = _QUERY.read(request.query_params.dict()).values.get("script")
        receipt = as_one(write_load_statuses(self.caller.environment_id, reports, own_call=True))
        if wants_script:
            rows = _find_script(load=receipt.load_id)
            receipt = ScriptReceipt(**asdict(receipt), script=rows[0][0] if rows else None)
        return answer(request, reports[-1], receipt)

    def keep_failures(self, refusal: PastLimit) -> bool:
        reports = activity.read_activity(within_limits(self.remains()))
        return reports[-1].has_failed and bool(write_load_statuses(self.caller.environment_id, reports))


class AdfRunsView(ReportView):
    takes_batches = True

    @extend_schema(
        summary="Mirror Azure's list of pipeline runs",
        description="`stored` counts the runs that were new or changed.",
        tags=["adapters"],
        request=openapi.body(runs.PARAMETERS, value=runs.RUN),
        responses=openapi.replies(BatchReceipt),
    )
    def post(self, request: Request) -> HttpResponse:
        batch = BatchReceipt()
        listed = batches.events_in(runs.runs_in(self.json()))
        expected = "The body must be Azure's list of pipeline runs."
        try:
            known = list(read_listed(listed, runs.read_run, batch, expected).values())
        finally:
            # Also when no run can be read: one that is past a limit may still have failed.
            self._store_failures([listed[rejection.index] for rejection in batch.rejected])
        changed, receipts = runs.mirror(self.caller.environment_id, known)
        batch.stored, batch.duplicates = changed, len(known) - changed
        batch.warnings = warnings_of([*known, *receipts])
        return reply(batch)

    def keep_failures(self, refusal: PastLimit) -> bool:
        return self._store_failures(runs.runs_in(self.remains()))

    def _store_failures(self, listed: list[Any]) -> bool:
        failures = failures_among(listed, runs.read_run, runs.has_failed)
        return bool(failures and runs.mirror(self.caller.environment_id, failures))


urlpatterns = [route("adf/activity", AdfActivityView), route("adf/runs", AdfRunsView)]

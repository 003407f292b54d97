from django.db.models import Subquery
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request

from loadmanagement.loads.api import REASON
from loadmanagement.models import Workflow
from monitoring.reruns.launching import request_rerun
from monitoring.reruns.models import NEW_WORKFLOW, UNDER_WAY, Rerun
from yres.lib.api import openapi
from yres.lib.api.lists import Field, Listing
from yres.lib.api.views import ApiView, route
from yres.lib.errors import InvalidInput
from yres.lib.input.names import name_key
from yres.lib.input.parameters import Parameter, Parameters

_REQUEST = Parameters(
    Parameter(
        "WorkflowID", "workflow_id", help="The one to run again.", required=True, aliases=("Workflow",)
    ),
    REASON,
)

RERUNS = Listing(
    "reruns",
    Rerun,
    "id",
    Field("workflow_id", "retry_of", help="The workflow that is run again."),
    "state",
    Field("under_way", UNDER_WAY),
    Field("tables", schema=openapi.TEXTS, filterable=False),
    Field("runs", help="The runs that failed with no table.", schema=openapi.TEXTS, filterable=False),
    "launcher",
    "reason",
    "requested_by",
    "requested_at",
    "launched_at",
    "error",
    Field("run_id", help="The new run's id in Airflow or ADF."),
    Field("new_workflow_id", Subquery(NEW_WORKFLOW.values("external_id"))),
    time="requested_at",
)


class RerunsView(ApiView):
    @RERUNS.describe("List reruns, the newest first")
    def get(self, request: Request) -> HttpResponseBase:
        return RERUNS.answer(request, Rerun.objects.filter(environment_id=self.caller.environment_id))

    @extend_schema(
        summary="Start a workflow's pipeline again, for what failed in it",
        tags=["manage"],
        request=openapi.body(_REQUEST),
        responses={
            202: OpenApiResponse(RERUNS.row_schema(warnings=openapi.TEXTS), "The worker will launch it."),
            **openapi.refusals(),
        },
    )
    def post(self, request: Request) -> HttpResponse:
        reading = _REQUEST.read(self.json())
        given = reading.values["workflow_id"]
        workflow = Workflow.objects.filter(key=name_key(self.caller.environment_id, given)).first()
        if workflow is None:
            raise InvalidInput(f"WorkflowID names no known workflow: {given!r}.")
        rerun = request_rerun(workflow, reason=reading.values["reason"], actor=self.caller.actor)
        return RERUNS.answer_one(Rerun.objects.all(), rerun.pk, 202, warnings=reading.warnings)


class RerunView(ApiView):
    @RERUNS.describe_one("Read a rerun")
    def get(self, request: Request, id: str) -> HttpResponse:
        return RERUNS.answer_one(Rerun.objects.filter(environment_id=self.caller.environment_id), id)


urlpatterns = [route("reruns", RerunsView), route("reruns/<id>", RerunView)]

from collections.abc import Callable

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef
from django.db.models.functions import JSONObject
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import URLPattern
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request

from loadmanagement.loads.api import REASON
from monitoring.alerts.incidents import handling
from monitoring.alerts.models import Incident, Note, Symptom
from yres.lib.api import bodies, openapi
from yres.lib.api.lists import Field, Listing
from yres.lib.api.views import ApiView, route
from yres.lib.input import values
from yres.lib.input.parameters import Parameter, Parameters

_tables = Symptom.objects.filter(incident=OuterRef("pk"), table__isnull=False).order_by("table_id")
_notes = Note.objects.filter(incident=OuterRef("pk"))
_NOTE = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("author", "text", "written_at")},
}

INCIDENTS = Listing(
    "incidents",
    Incident,
    "id",
    "kind",
    "state",
    "summary",
    "table_count",
    Field(
        "table_ids",
        ArraySubquery(_tables.values("table_id").distinct()),
        schema=openapi.IDS,
        filterable=False,
    ),
    Field(
        "downstream_table_ids",
        help="All that is built on the tables at its root.",
        schema=openapi.IDS,
        filterable=False,
    ),
    Field(
        "products",
        help="The names of the products that it reaches.",
        schema=openapi.TEXTS,
        filterable=False,
    ),
    Field("began_at", "since", help="When its first table failed, fell due or went silent."),
    "opened_at",
    "acknowledged_at",
    "acknowledged_by",
    "muted_until",
    "resolved_at",
    "times_reopened",
    Field(
        "notes",
        ArraySubquery(_notes.values(json=JSONObject(author="author", text="text", written_at="written_at"))),
        help="What people wrote and did, the oldest first.",
        schema={"type": "array", "items": _NOTE},
        filterable=False,
    ),
    time="opened_at",
)


class IncidentsView(ApiView):
    @INCIDENTS.describe("List incidents, the newest first")
    def get(self, request: Request) -> HttpResponseBase:
        return INCIDENTS.answer(request, Incident.objects.filter(environment_id=self.caller.environment_id))


class IncidentView(ApiView):
    @INCIDENTS.describe_one("Read an incident")
    def get(self, request: Request, id: str) -> HttpResponse:
        return INCIDENTS.answer_one(Incident.objects.filter(environment_id=self.caller.environment_id), id)


def _action(name: str, summary: str, carry_out: Callable[..., None], *taken: Parameter) -> URLPattern:
    """A call that does something to an incident, and answers with it."""
    parameters = Parameters(*taken)
    answer = INCIDENTS.row_schema(warnings=openapi.TEXTS)

    class ActionView(ApiView):
        @extend_schema(
            summary=summary,
            tags=["manage"],
            request=openapi.body(parameters) if taken else None,
            responses={200: OpenApiResponse(answer, "Done."), **openapi.refusals()},
        )
        def post(self, request: Request, id: str) -> HttpResponse:
            incidents = Incident.objects.filter(environment_id=self.caller.environment_id)
            incident = get_object_or_404(incidents, pk=id)
            reading = parameters.read(bodies.as_document(bodies.read_text(request._request).strip() or "{}"))
            carry_out(incident, **reading.values, actor=self.caller.actor)
            return INCIDENTS.answer_one(incidents, id, warnings=reading.warnings)

    return route(f"incidents/<id>/{name}", ActionView)


_UNTIL = Parameter("until", "until", values.time, "When notices resume.", required=True)
_TEXT = Parameter("text", "text", values.text, required=True)

urlpatterns = [
    route("incidents", IncidentsView),
    route("incidents/<id>", IncidentView),
    _action("acknowledge", "Stop the reminders of what is in an incident now", handling.acknowledge),
    _action("mute", "Silence what is in an incident now, until a time", handling.mute, _UNTIL),
    _action("unmute", "End an incident's mute", handling.unmute),
    _action("note", "Add a note to an incident", handling.annotate, _TEXT),
    _action("dismiss", "Say that a finding is fine, and resolve its incident", handling.dismiss, REASON),
]

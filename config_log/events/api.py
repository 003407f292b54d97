from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.lookups import DataContains
from django.db.models import F, Func, Q, TextField, Value
from django.db.models.functions import Cast
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework.request import Request

from config_log.events.posted import PARAMETERS, is_xml, read_event, write_event
from config_log.models import EventLog
from yres.lib.api import bodies, openapi
from yres.lib.api.callers import Scope
from yres.lib.api.lists import Field, Listing
from yres.lib.api.replies import reply
from yres.lib.api.views import ApiView, route

EVENTS = Listing(
    "event-log",
    EventLog,
    "id",
    "timestamp",
    "event_type",
    "object_type",
    "server_name",
    "database_name",
    "schema_name",
    "object_name",
    "script",
    "full_command",
    "changed_by",
    Field("grantees", match=lambda environment_id, name: _holds("grantees", name)),
    Field("permissions", match=lambda environment_id, name: _holds("permissions", name)),
    "source",
    Field("topic", help="The first three are vwAccessManagement, vwUserManagement and vwObjectAlterations."),
    time="timestamp",
)

# Of the events about the whole installation, a key gets those that could affect its environment's logs.
# Events about users, groups and logins are only for auditors, in the admin.
_SHARED = Q(environment=None) & (Q(source=EventLog.OWN_DATABASE) | Q(object_type="SETTING"))


def _holds(array: str, name: str) -> Q:
    """Whether an array column holds this name, in any letter case."""
    items = Func(
        F(array), template="lower(%(expressions)s::text)::text[]", output_field=ArrayField(TextField())
    )
    return Q(DataContains(items, Cast(Value([name.lower()]), items.output_field)))


class EventReceipt(Struct):
    logged: bool
    duplicate: bool
    id: int
    warnings: list[str]


class EventLogView(ApiView):
    scope = Scope.WRITE

    @EVENTS.describe("List the audit events of the environment and of Yres's database, the newest first")
    def get(self, request: Request) -> HttpResponseBase:
        here = Q(environment_id=self.caller.environment_id)
        events = EventLog.objects.filter(here if self.caller.is_confined else here | _SHARED)
        return EVENTS.answer(request, events)

    @extend_schema(
        tags=["report"],
        summary="Record an audit event, from JSON or from SQL Server's EVENTDATA() XML",
        request=openapi.body(PARAMETERS) | {"application/xml": {"type": "string"}},
        responses=openapi.replies(EventReceipt),
    )
    def post(self, request: Request) -> HttpResponse:
        text = bodies.read_text(request._request)
        reading = read_event({"fullCommand": text} if is_xml(text) else bodies.as_document(text))
        event, is_new = write_event(self.caller.environment_id, self.caller.actor, reading)
        return reply(EventReceipt(True, not is_new, event.pk, reading.warnings))


urlpatterns = [route("event-log", EventLogView)]

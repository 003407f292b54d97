from datetime import datetime

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from msgspec import Struct, convert
from rest_framework.request import Request

from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog, PurgedLoad, TableSize
from loadmanagement.tables.api import TablesApiView
from monitoring.warehouse.old_logs.ids import search_loads
from monitoring.warehouse.sizes import report_size
from yres.lib.api import openapi
from yres.lib.api.callers import Scope
from yres.lib.api.replies import reply
from yres.lib.api.views import ApiView, route
from yres.lib.errors import InvalidInput
from yres.lib.input import values
from yres.lib.input.parameters import Parameter, Parameters

_SIZE = Parameters(
    *(
        Parameter(name, name, values.count, strict=True)
        for name in ("table_bytes", "index_bytes", "record_count")
    )
)


class Size(Struct):
    table_id: int
    table_bytes: int | None
    index_bytes: int | None
    record_count: int | None
    estimated: bool
    measured_at: datetime | None
    error: str | None
    warnings: list[str] = []


class KeyedLoad(Struct):
    id: int
    purged: bool
    table_id: int
    table: str
    pipeline_id: str | None
    pipeline_name: str | None
    parent_pipeline_id: str | None
    started_by: str | None
    started_at: datetime | None
    finished_at: datetime | None
    status: Status


class KeyedLoads(Struct):
    loads: list[KeyedLoad]


class SizeView(TablesApiView):
    scope = Scope.WRITE

    @extend_schema(summary="A table's size", tags=["warehouse"], responses=openapi.replies(Size))
    def get(self, request: Request, id: str) -> HttpResponse:
        table = get_object_or_404(self.tables, pk=id)
        size = TableSize.objects.filter(table=table).first() or TableSize(table=table)
        return reply(convert(size, Size, from_attributes=True))

    @extend_schema(
        summary="Report a table's size",
        tags=["warehouse"],
        request=openapi.body(_SIZE),
        responses=openapi.replies(Size),
    )
    def post(self, request: Request, id: str) -> HttpResponse:
        table, reading = get_object_or_404(self.tables, pk=id), _SIZE.read(self.json())
        if not reading.values:
            raise InvalidInput("Give table_bytes, index_bytes or record_count.")
        size = convert(report_size(table, **reading.values), Size, from_attributes=True)
        size.warnings = reading.warnings
        return reply(size)


class AuditKeyView(ApiView):
    @extend_schema(
        summary="The loads behind an audit key, also once they are purged",
        tags=["warehouse"],
        responses=openapi.replies(KeyedLoads),
    )
    def get(self, request: Request, id: str) -> HttpResponse:
        if not (loads := search_loads(self.caller.environment_id, int(id))):
            raise Http404
        return reply(KeyedLoads([_keyed(load) for load in loads]))


def _keyed(load: LoadLog | PurgedLoad) -> KeyedLoad:
    described = {"table": str(load.table), "purged": isinstance(load, PurgedLoad)}
    return convert(vars(load) | described, KeyedLoad)


urlpatterns = [route("tables/<id>/size", SizeView), route("audit-keys/<id>", AuditKeyView)]

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec.structs import asdict
from rest_framework.request import Request

from loadmanagement.models import LoadLog
from loadmanagement.tables.api import TablesApiView
from monitoring.runs import timeline
from yres.lib.api import openapi
from yres.lib.api.lists import pages
from yres.lib.api.lists.listing import Id, Time
from yres.lib.api.views import route
from yres.lib.input import values
from yres.lib.input.parameters import Parameter, Parameters

_TIMELINE = Parameters(Parameter("load_id", "load_id", values.integer, strict=True))


class TimelineView(TablesApiView):
    @extend_schema(
        summary="List one load's lock, steps and log messages in order (ufnModuleStats)",
        tags=["read"],
        parameters=[OpenApiParameter("load_id", int, description="Default: the latest."), *pages.PARAMETERS],
        responses=pages.replies(openapi.described(timeline.Line, "").response),
    )
    def get(self, request: Request, id: str) -> HttpResponseBase:
        table = get_object_or_404(self.tables, pk=id)
        query = pages.Query(request)
        load_id = query.only(_TIMELINE).get("load_id", table.latest_load_id)
        if load_id is not None:
            get_object_or_404(LoadLog.objects.only("pk"), pk=load_id, table=table)
        position = tuple[Time, Id, Literal["LoadLog", "LS_Trans", "ProcessLog"]]
        read = partial(_lines, table.pk, load_id)
        # Later pages stay on this load, also when another starts meanwhile.
        return query.answer("timeline", timeline.Line.__struct_fields__, read, position, load_id=load_id)


def _lines(table_id: int, load_id: int | None, after: Any, count: int) -> Iterator[pages.Row]:
    while lines := timeline.timeline(
        table_id, load_id, after=after, limit=count, max_bytes=pages.MAX_RESULTS_BYTES
    ):
        for line in lines:
            after = tuple(getattr(line, name) for name in timeline.ORDER)
            yield pages.Row(after, asdict(line))


urlpatterns = [route("tables/<id>/timeline", TimelineView)]

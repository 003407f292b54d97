from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request

from loadmanagement.columns import TABLE_FIELDS, by_table_name, unless_blank
from loadmanagement.loads.api import REASON
from loadmanagement.loads.mending import LatestStatus
from loadmanagement.models import UsedTable
from loadmanagement.tables import configuration, editing, search
from loadmanagement.tables.merging import merge_tables
from yres.lib.api import openapi
from yres.lib.api.lists import Field, Listing
from yres.lib.api.views import ApiView, route
from yres.lib.errors import InvalidInput
from yres.lib.input import values
from yres.lib.input.parameters import Parameter, Parameters, Reading


def _field(setting: Any) -> Field:
    name, help = setting.name, str(setting.help_text)
    if name in configuration.NAME:
        return Field(name, match=by_table_name(name, "pk"))
    if match := {"triggers": search.with_trigger, "aliases": search.with_alias}.get(name):
        return Field(name, match=match, help=help, schema=openapi.TEXTS)
    if name == "depends_on":
        return Field(name, help=help, schema=openapi.TEXTS, filterable=False)
    return Field(name, unless_blank(name) if setting.get_default() == "" else name, help=help)


TABLES = Listing(
    "tables",
    UsedTable,
    "id",
    *map(_field, configuration.SETTINGS.values()),
    Field("latest_record", help="The watermark, with any secret in it masked."),
    Field(
        "watermark_kind", help="How its values are read: `time`, `number`, `row_version`, `lsn` or `text`."
    ),
    "latest_load_id",
    Field(
        "latest_status",
        LatestStatus(),
        help="Its open load's; else FAILED until mended; else its latest load's.",
    ),
    *TABLE_FIELDS,
    time=None,
    newest_first=False,
)

_BODY = {
    "type": "object",
    "properties": {name: TABLES.row_schema()["properties"][name] for name in configuration.SETTINGS},
}
_SAVED = OpenApiResponse(TABLES.row_schema(warnings=openapi.TEXTS), "The table as it is now.")
_MERGE = Parameters(
    Parameter("into", "into", values.count, "The id of the table to keep.", required=True), REASON
)


class TablesApiView(ApiView):
    @property
    def tables(self) -> QuerySet[UsedTable]:
        return UsedTable.objects.filter(environment_id=self.caller.environment_id)

    def save(self, table_id: int | None, reading: Reading, status: int = 200) -> HttpResponse:
        environment_id = self.caller.environment_id
        saved, changes = editing.save_one(environment_id, table_id, reading.values)
        warnings = [*reading.warnings, *changes.warnings, *editing.follow_up(environment_id, changes.edits)]
        # The edit may have shown that the table is one with another, which then has its name as an alias.
        table = self.tables.filter(pk=saved.pk).first() or self.tables.get(
            search.with_alias(environment_id, str(saved))
        )
        return TABLES.answer_one(self.tables, table.pk, status, warnings=warnings)


class TablesView(TablesApiView):
    @TABLES.describe("List the registered tables")
    def get(self, request: Request) -> HttpResponseBase:
        return TABLES.answer(request, self.tables)

    @extend_schema(
        summary="Register a table",
        tags=["manage"],
        request={"application/json": _BODY | {"required": ["table"]}},
        responses={201: _SAVED, **openapi.refusals()},
    )
    def post(self, request: Request) -> HttpResponse:
        return self.save(None, configuration.PARAMETERS.read(self.json()), 201)


class TableView(TablesApiView):
    @TABLES.describe_one("Read a table")
    def get(self, request: Request, id: str) -> HttpResponse:
        return TABLES.answer_one(self.tables, id)

    @extend_schema(
        summary="Change a table",
        description="What is left out stays as it is. `null` empties a field or gives it its default.",
        tags=["manage"],
        request={"application/json": _BODY},
        responses={200: _SAVED, **openapi.refusals()},
    )
    def patch(self, request: Request, id: str) -> HttpResponse:
        return self.save(int(id), configuration.read_change(self.json()))


class MergeView(TablesApiView):
    @extend_schema(
        summary="Merge a table into another",
        description="The other gets its loads and its name. Refused while either has an open load.",
        tags=["manage"],
        request=openapi.body(_MERGE),
        responses={200: _SAVED, **openapi.refusals()},
    )
    def post(self, request: Request, id: str) -> HttpResponse:
        table = get_object_or_404(self.tables, pk=id)
        reading = _MERGE.read(self.json())
        into_id, reason = reading.values["into"], reading.values["reason"]
        if not self.tables.filter(pk=into_id).exists():
            raise InvalidInput(f"into: there is no table {into_id}.")
        merge = merge_tables(table.pk, into_id, reason=reason, actor=self.caller.actor)
        return TABLES.answer_one(self.tables, into_id, warnings=[*reading.warnings, *merge.warnings])


urlpatterns = [
    route("tables", TablesView),
    route("tables/<id>", TableView),
    route("tables/<id>/merge", MergeView),
]

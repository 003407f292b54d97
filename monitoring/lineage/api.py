from collections import defaultdict
from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import CharField, Func, OuterRef, Q, QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from msgspec import Struct, field
from rest_framework.request import Request

from loadmanagement.columns import unless_blank
from loadmanagement.models import UsedTable
from loadmanagement.tables.names import TableName
from monitoring.alerts.forecast import fields as forecast_fields
from monitoring.ingest import reports
from monitoring.lineage import health, products
from monitoring.lineage.checks import Result, read_severity, record_results
from monitoring.lineage.graph import Graph
from monitoring.lineage.models import CheckResult, Product
from yres.lib.api import batches, openapi
from yres.lib.api.batches import BatchReceipt
from yres.lib.api.callers import Scope
from yres.lib.api.lists import Field, Listing
from yres.lib.api.replies import reply
from yres.lib.api.views import ApiView, route
from yres.lib.errors import InvalidInput, Unreadable
from yres.lib.input import values
from yres.lib.input.names import fold, name_key
from yres.lib.input.parameters import Parameter, Parameters


def _direction(value: Any) -> str:
    if (direction := fold(str(value))) not in ("up", "down"):
        raise Unreadable("is neither up nor down")
    return direction


_LINEAGE = Parameters(
    Parameter("direction", "direction", _direction, strict=True),
    Parameter("depth", "depth", values.count, strict=True),
)


class LineageTable(Struct):
    id: int
    name: str
    health: str


class Edge(Struct):
    source: int = field(name="from")
    to: int


class OutsideDataset(Struct):
    name: str
    # The tables here that read it.
    to: list[int]


class Lineage(Struct):
    tables: list[LineageTable]
    edges: list[Edge]
    outside: list[OutsideDataset]


class LineageView(ApiView):
    @extend_schema(
        summary="Read what a table is built from, and what is built from it",
        tags=["read"],
        parameters=[
            OpenApiParameter("direction", str, enum=["up", "down"], description="Default: both ways."),
            OpenApiParameter("depth", int, description="How many edges away. Default: to the ends."),
        ],
        responses=openapi.replies(Lineage),
    )
    def get(self, request: Request, id: str) -> HttpResponse:
        tables = UsedTable.objects.filter(environment_id=self.caller.environment_id)
        table_id = get_object_or_404(tables.only("pk"), pk=id).pk
        reading = _LINEAGE.read(request.query_params.dict())
        if reading.warnings:
            raise InvalidInput("The filters are direction and depth.")
        direction, depth = reading.values.get("direction"), reading.values.get("depth")
        graph = Graph.of(self.caller.environment_id)
        up = graph.upstream([table_id], depth) if direction != "down" else {}
        ids = up | (graph.downstream([table_id], depth) if direction != "up" else {})
        healths = health.health_of_tables(ids)
        outside: dict[str, list[int]] = {}
        for pk in sorted(pk for pk, distance in up.items() if distance != depth):
            for name in graph.outside.get(pk, ()):
                outside.setdefault(name, []).append(pk)
        shown = sorted(healths.keys() & graph.names.keys())
        return reply(
            Lineage(
                [LineageTable(pk, graph.names[pk], healths[pk]) for pk in shown],
                [Edge(i, pk) for pk in shown for i in sorted(graph.inputs.get(pk, ())) if i in healths],
                [OutsideDataset(*item) for item in sorted(outside.items())],
            )
        )


_AS_IN_A_REPORT = ("source", "schema", "table", "target", "at", "event_id")
CHECK = Parameters(
    *(parameter for parameter in reports.PARAMETERS if parameter.attribute in _AS_IN_A_REPORT),
    Parameter("Check", "check", help="Its name, which is the same each time that it runs.", required=True),
    Parameter("Passed", "passed", values.boolean, required=True),
    Parameter("Severity", "severity", read_severity, "`error`, the default, or `warn`."),
    Parameter("FailingRows", "failing_rows", values.count),
    Parameter("Log", "log", values.text),
)

CHECKS = Listing(
    "checks",
    CheckResult,
    "id",
    Field("table_id", "of_check__table_id"),
    Field("check", "of_check__name"),
    "passed",
    "severity",
    "failing_rows",
    "log",
    "datetime",
    "dismissed_at",
    time="datetime",
)


class CheckReceipt(Struct):
    logged: bool
    duplicate: bool
    table_id: int | None
    warnings: list[str]


class ChecksView(ApiView):
    scope = Scope.WRITE

    @CHECKS.describe("List the results of checks, the newest first")
    def get(self, request: Request) -> HttpResponseBase:
        results = CheckResult.objects.filter(environment_id=self.caller.environment_id)
        return CHECKS.answer(request, results.filter(of_check__table__isnull=False))

    @extend_schema(
        summary="Report the result of a check",
        tags=["report"],
        request=openapi.body(CHECK),
        responses=openapi.replies(CheckReceipt),
    )
    def post(self, request: Request) -> HttpResponse:
        result, warnings = _read_result(self.json())
        (table_id,), stored, more = record_results(self.caller.environment_id, [result])
        return reply(CheckReceipt(True, not stored, table_id, [*warnings, *more]))


class CheckBatchView(ApiView):
    scope = Scope.WRITE

    @extend_schema(
        summary="Report the results of many checks",
        tags=["report"],
        request=openapi.body(batches.ENVELOPE, events=CHECK),
        responses=openapi.replies(BatchReceipt),
    )
    def post(self, request: Request) -> HttpResponse:
        batch = BatchReceipt()
        self.record(batches.read_each(batches.events_in(self.json()), _read_result, batch), batch)
        batch.rejected.sort(key=lambda rejection: rejection.index)
        return reply(batch)

    def record(self, read: dict[int, tuple[Result, list[str]]], batch: BatchReceipt) -> None:
        try:
            recorded = record_results(self.caller.environment_id, [result for result, _ in read.values()])
        except InvalidInput as error:
            # A target that fits several tables must cost only the results that name it.
            by_table: dict[object, dict[int, tuple[Result, list[str]]]] = defaultdict(dict)
            for index, item in read.items():
                by_table[item[0].table][index] = item
            if len(by_table) == 1:
                batch.rejected += [batches.Rejection(index, str(error)) for index in read]
                return
            for of_one_table in by_table.values():
                self.record(of_one_table, batch)
            return
        # Only the number of repeats is known, and only that is told.
        for number, (_, warnings) in enumerate(read.values()):
            batch.count(duplicate=number >= recorded.stored, warnings=[*warnings, *recorded.warnings])


def _read_result(given: Any) -> tuple[Result, list[str]]:
    reading = CHECK.read(given)
    reading.drop_future("DateTime", "at")
    said = reading.values
    table = TableName(*(said.pop(part, "") for part in TableName._fields))
    if not (table.table or table.target):
        raise InvalidInput("Table or Target is required.")
    said |= {"at": said.get("at") or timezone.now(), "log": reading.with_unread(said.get("log", "")) or None}
    return Result(table=table, **said), reading.warnings


_members = Product.tables.through.objects.filter(product=OuterRef("pk")).order_by("usedtable_id")
_NAME_OF_MEMBER = Func(
    "usedtable_id",
    template="(SELECT n.name FROM internal.table_name n WHERE n.id = %(expressions)s)",
    output_field=CharField(),
)


def _setting(name: str) -> Field:
    setting: Any = Product._meta.get_field(name)
    return Field(name, unless_blank(name) if setting.get_default() == "" else name, help=setting.help_text)


PRODUCTS = Listing(
    "products",
    Product,
    "id",
    Field("name", match=lambda environment_id, name: Q(key=name_key(environment_id, name))),
    *map(_setting, products.AS_FOR_TABLES),
    Field(
        "tables", ArraySubquery(_members.values(name=_NAME_OF_MEMBER)), schema=openapi.TEXTS, filterable=False
    ),
    Field(
        "table_ids",
        ArraySubquery(_members.values("usedtable_id")),
        schema=openapi.IDS,
        filterable=False,
    ),
    *health.PRODUCT_FIELDS,
    *forecast_fields.PRODUCT_FIELDS,
    time=None,
    newest_first=False,
)

_BODY = {
    "type": "object",
    "properties": {p.name: PRODUCTS.row_schema()["properties"][p.name] for p in products.PARAMETERS},
}
_SAVED = OpenApiResponse(PRODUCTS.row_schema(warnings=openapi.TEXTS), "The product as it is now.")


class ProductsApiView(ApiView):
    @property
    def products(self) -> QuerySet[Product]:
        return Product.objects.filter(environment_id=self.caller.environment_id)

    def save(self, product: Product, status: int) -> HttpResponse:
        reading = products.read_settings(self.json())
        products.save_product(product, reading.values)
        return PRODUCTS.answer_one(self.products, product.pk, status, warnings=reading.warnings)


class ProductsView(ProductsApiView):
    @PRODUCTS.describe("List the products")
    def get(self, request: Request) -> HttpResponseBase:
        return PRODUCTS.answer(request, self.products)

    @extend_schema(
        summary="Add a product",
        tags=["manage"],
        request={"application/json": _BODY | {"required": ["name", "tables"]}},
        responses={201: _SAVED, **openapi.refusals()},
    )
    def post(self, request: Request) -> HttpResponse:
        return self.save(Product(environment_id=self.caller.environment_id), 201)


class ProductView(ProductsApiView):
    @PRODUCTS.describe_one("Read a product")
    def get(self, request: Request, id: str) -> HttpResponse:
        return PRODUCTS.answer_one(self.products, id)

    @extend_schema(
        summary="Change a product",
        description="What is left out stays. `null` empties a field, and `tables` replaces the list.",
        tags=["manage"],
        request={"application/json": _BODY},
        responses={200: _SAVED, **openapi.refusals()},
    )
    def patch(self, request: Request, id: str) -> HttpResponse:
        return self.save(get_object_or_404(self.products, pk=id), 200)


urlpatterns = [
    route("checks", ChecksView),
    route("checks/batch", CheckBatchView),
    route("tables/<id>/lineage", LineageView),
    route("products", ProductsView),
    route("products/<id>", ProductView),
]

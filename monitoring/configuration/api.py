from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.request import Request

from config_log.models import Environment
from monitoring.configuration.comparing import Comparison, ConfigurationReport
from monitoring.configuration.export import export
from monitoring.configuration.schema import json_schema
from yres.lib.api import bodies, openapi
from yres.lib.api.callers import Scope
from yres.lib.api.replies import reply
from yres.lib.api.views import ApiView, route
from yres.lib.errors import InvalidInput
from yres.lib.input import values
from yres.lib.input.names import fold
from yres.lib.input.parameters import Parameter, Parameters

_YAML = "application/yaml"
_OPTIONS = Parameters(
    Parameter("prune", "prune", values.boolean, strict=True),
    Parameter("environment", "environment", strict=True),
)
_ENVIRONMENT = OpenApiParameter("environment", str, description="Refuses a key of any other environment.")
_takes_a_file = extend_schema(
    tags=["configure"],
    parameters=[
        OpenApiParameter(
            "prune", bool, description="`true` removes the entries, and resets the settings, left out."
        ),
        _ENVIRONMENT,
    ],
    request={_YAML: {"type": "string", "format": "binary"}},
    responses=openapi.replies(ConfigurationReport),
)


class ConfigurationView(ApiView):
    scope = read_scope = Scope.CONFIGURE

    def read_options(self) -> tuple[Environment, bool]:
        """The key's environment, and whether to prune."""
        given = self.request._request.GET.dict()
        # `dry_run=true`, or a misspelt option, must not turn into the real thing.
        for name, value in given.items():
            if name not in _OPTIONS or not value:
                raise InvalidInput(f"{name[:100]}: this call takes only prune=true and environment=NAME.")
        options = _OPTIONS.read(given).values
        environment = Environment.objects.get(pk=self.caller.environment_id)
        if fold(options.get("environment", environment.name)) != fold(environment.name):
            raise InvalidInput(f"environment: this key is for {environment}.")
        return environment, options.get("prune", False)

    def compare(self) -> Comparison:
        environment, prune = self.read_options()
        if self.request._request.content_type == "multipart/form-data":
            raise InvalidInput("Send the file itself as the body, as curl's --data-binary does.")
        return Comparison(environment, bodies.read_bytes(self.request._request), prune=prune)


class ExportView(ConfigurationView):
    @extend_schema(
        summary="Export the configuration as YAML",
        tags=["configure"],
        parameters=[_ENVIRONMENT],
        responses={(200, _YAML): OpenApiResponse(OpenApiTypes.STR, "The file."), **openapi.refusals()},
    )
    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(export(self.read_options()[0]), content_type=f"{_YAML}; charset=utf-8")


class SchemaView(ConfigurationView):
    @extend_schema(
        summary="Read the JSON Schema of a configuration file",
        tags=["configure"],
        responses={200: OpenApiResponse(OpenApiTypes.OBJECT, "The schema."), **openapi.refusals()},
    )
    def get(self, request: Request) -> HttpResponse:
        return reply(json_schema())


class DiffView(ConfigurationView):
    @extend_schema(summary="Show what a configuration file would change")
    @_takes_a_file
    def post(self, request: Request) -> HttpResponse:
        return reply(self.compare().report())


class ApplyView(ConfigurationView):
    @extend_schema(summary="Apply a configuration file, all or nothing")
    @_takes_a_file
    def post(self, request: Request) -> HttpResponse:
        comparison = self.compare()
        comparison.apply()
        return reply(comparison.report())


urlpatterns = [
    route("config", ExportView),
    route("config/schema", SchemaView),
    route("config/diff", DiffView),
    route("config/apply", ApplyView),
]

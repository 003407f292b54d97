"""Describes parameters and replies in the OpenAPI schema, from the definitions that the code itself uses."""

from collections.abc import Callable
from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import OpenApiResponse

from yres.lib.input import values
from yres.lib.input.parameters import Parameters

Schema = dict[str, Any]

TEXTS: Schema = {"type": "array", "items": {"type": "string"}}
IDS: Schema = {"type": "array", "items": {"type": "integer"}}

_TYPES: dict[Callable[[Any], Any], Schema] = {
    values.name: {"type": "string", "maxLength": values.MAX_NAME_LENGTH},
    values.identity: {"type": "string", "maxLength": values.MAX_NAME_LENGTH},
    values.integer: {"type": "integer", "format": "int64"},
    values.count: {"type": "integer", "format": "int64", "minimum": 0},
    values.milliseconds: {"type": "number", "minimum": 0},
    values.boolean: {"type": "boolean"},
    values.time: {"type": "string", "format": "date-time"},
    values.json_object: {"type": "object"},
    values.array: {"type": "array", "items": {}},
}


class Problem(msgspec.Struct):
    detail: str


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = "yres.access.keys.KeyAuthentication"
    name = "key"

    def get_security_definition(self, auto_schema: Any) -> Schema:
        return {"type": "http", "scheme": "bearer"}


def object_of(parameters: Parameters, **lists: Parameters) -> Schema:
    """The schema of a set of parameters. `lists` gives the items of those that are lists, by name."""
    properties = {}
    for parameter in parameters:
        schema = dict(parameter.schema or _TYPES.get(parameter.read, {"type": "string"}))
        if parameter.help:
            schema["description"] = parameter.help
        if parameter.name in lists:
            schema["items"] = object_of(lists[parameter.name])
        properties[parameter.name] = schema
    return {
        "type": "object",
        "properties": properties,
        "required": [p.name for p in parameters if p.required],
    }


def body(parameters: Parameters, **lists: Parameters) -> dict[str, Schema]:
    """For `extend_schema(request=...)`."""
    return {"application/json": object_of(parameters, **lists)}


def replies(success: type) -> dict[int, OpenApiResponse]:
    """For `extend_schema(responses=...)`: a 200 of this msgspec type, and the usual refusals."""
    return {200: described(success, "Done.")} | refusals()


def refusals() -> dict[int, OpenApiResponse]:
    causes = {
        400: "The request is unusable, or past a limit.",
        401: "No key, or a bad one.",
        403: "The key lacks the scope.",
        404: "No such thing in the key's environment.",
        409: "The present state does not allow it.",
        413: "The body is too large.",
        503: "The database cannot be reached. Send it again after `Retry-After`.",
    }
    return {status: described(Problem, cause) for status, cause in causes.items()}


def described(reply_type: type, description: str) -> OpenApiResponse:
    (schema,), components = msgspec.json.schema_components([reply_type], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, dict):
            return (
                inline(components[node["$ref"]])
                if "$ref" in node
                else {k: inline(v) for k, v in node.items()}
            )
        return [inline(item) for item in node] if isinstance(node, list) else node

    return OpenApiResponse(inline(schema), description)

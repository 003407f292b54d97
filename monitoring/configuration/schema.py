"""The file's JSON Schema, for editors."""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from config_log.changes import settings_of
from config_log.models import Environment
from monitoring.configuration.documents import MAX_ITEMS
from monitoring.configuration.sections import FREE_PREFIX, RETENTION_SWITCH, SECTIONS, TABLES, Section

Schema = dict[str, Any]

# An editor takes `1.10` for a number and `true` for a boolean. Yres reads both as the text that was typed.
_TEXT = ["string", "number", "boolean"]


def json_schema() -> Schema:
    properties = {key: _section(section) for key, section in SECTIONS.items()}
    properties[RETENTION_SWITCH] = _setting(settings_of(Environment)[RETENTION_SWITCH])
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Yres configuration",
        **_object(properties, []),
        "patternProperties": {f"^{FREE_PREFIX}": {"description": "Not read. A place for anchors."}},
    }


def _section(section: Section) -> Schema:
    properties = {name: _setting(field) for name, field in section.fields.items()}
    entry = _object(properties, [name for name in section.naming if name in section.required])
    return {"description": section.help, "type": ["array", "null"], "items": entry, "maxItems": MAX_ITEMS}


def _object(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _setting(field: Any) -> Schema:
    schema = _type(field)
    if field.blank or field.has_default():
        schema["type"] = [*schema["type"], "null"]
    if field.choices:
        schema["enum"] = [choice for choice, _ in field.choices] + ["", None] * field.blank
    if field.has_default():
        schema["default"] = field.get_default()
    return schema | ({"description": str(field.help_text)} if field.help_text else {})


def _type(field: Any) -> Schema:
    if field.is_relation:
        parts = _object({name: _setting(TABLES.fields[name]) for name in TABLES.naming}, ["table"])
        table = parts | {"type": [*_TEXT, "object"]}
        return {"type": ["array", *_TEXT], "items": table, "minItems": 1} if field.many_to_many else table
    if isinstance(field, ArrayField):
        return {"type": ["array", *_TEXT], "items": {"type": _TEXT}}
    if isinstance(field, models.BooleanField):
        return {"type": ["boolean"]}
    if isinstance(field, models.IntegerField):
        lowest = max(v.limit_value for v in field.validators if isinstance(v, MinValueValidator))
        highest = min(v.limit_value for v in field.validators if isinstance(v, MaxValueValidator))
        return {"type": ["integer"], "minimum": lowest, "maximum": highest}
    return {"type": _TEXT} | ({"maxLength": field.max_length} if field.max_length else {})
